// The walk behind validate(), for the files that define it.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <map>
#include <set>
#include <utility>

#include "checker/ir/validate.hpp"

namespace kv::ir::validation {

// Where an expression stands. All but Code are specifications; Geometry is a shape, a stride, the grid or the block.
enum class Context { Code, Assertion, Geometry, Precondition, Postcondition };

template <typename T>
bool one_of(T value, std::initializer_list<T> choices) {
  return std::ranges::find(choices, value) != choices.end();
}

inline bool is_register_count(int64_t count) { return count >= 24 && count <= 256 && count % 8 == 0; }

class Validator {
 public:
  explicit Validator(const Kernel& kernel)
      : kernel_(kernel), introduced_(kernel.symbols.size()), in_scope_(kernel.symbols.size()) {}

  void run();

 private:
  // Counts one node while it is being checked, and makes its place the one that errors name.
  class Node {
   public:
    Node(Validator& owner, const Span& span) : owner_(owner), outer_line_(owner.line_) {
      const bool in_file = span.file >= 0 && std::cmp_less(span.file, owner.kernel_.files.size());
      owner.need(span.line >= 0 && span.column >= 0 && span.length >= 0, "a span is negative");
      owner.need(in_file || (span.line == 0 && span.file == 0), "a span names no file");
      if (span.line > 0) owner.line_ = span.line;
      owner.need(++owner.depth_ <= kMaxDepth, "nested too deeply");
      owner.need(++owner.nodes_ <= kMaxNodes, "too many nodes");
    }
    ~Node() {
      --owner_.depth_;
      owner_.line_ = outer_line_;
    }

   private:
    Validator& owner_;
    int outer_line_;
  };

  // What a statement's own scope has introduced so far.
  struct Scope {
    std::vector<SymbolId> locals;
    std::set<SymbolId> slots;
    bool takes_invariant = false;
  };

  void need(bool holds, const char* problem) const;
  void need_target(int version) const { need(kernel_.target.version >= version, "the target lacks this feature"); }
  void need_warpgroups() const { need(kernel_.target.has_warpgroups, "the target lacks this feature"); }

  const Symbol& symbol(SymbolId id) const;
  const Symbol& visible(SymbolId id) const;
  void introduce(SymbolId id, Space space);

  // Symbols.

  void declaration(const Symbol& s);
  void layout(const Symbol& slot) const;
  void fragment(const Fragment& f, Type type) const;
  // Alignments are powers of two, so checking each access checks required_alignments().
  void need_aligned(const Symbol& s, int64_t size) const { need(s.offset % size == 0, "a slot is misaligned"); }

  // Expressions.

  void typed(const Expr& e, Type type, Context context);
  void expr(const Expr& e, Context context);
  static bool only_stores_byte_floats(const Expr& e);
  bool well_typed(const Expr& e, Context context) const;
  const Symbol& readable(SymbolId id, Context context) const;

  // Places.

  enum class Sort { Plain, Barrier, MayHaveBox };

  const Symbol& place(const Place& p, Sort sort = Sort::Plain);
  const Symbol& written(const Place& p, Sort sort = Sort::Plain);
  const Symbol& named(const Place& p, Space space, int64_t width = 1);
  Type local_scalar(const Place& p);
  Type registers(const Place& p);
  Fragment one_fragment(const Place& p);
  int64_t size(const Place& p) const { return int64_t{p.width} * bytes(symbol(p.symbol).type); }

  // Statements.

  void list(const std::vector<Stmt>& body, bool of_loop);
  void form(const Stmt& s, bool target, size_t sources, size_t values,
            std::initializer_list<Mode> modes = {Mode::None}) const;
  void statement(const Stmt& s, Scope& scope);
  void copy(const Place& target, const Place& source);
  void elements(const Place& held, const Place& array);
  void atomic(const Stmt& s);
  size_t team(const Stmt& s, size_t other_values);
  void vote(const Stmt& s, Type result);
  void warp(const Stmt& s);
  void tile(const Stmt& s);
  void mma(const Stmt& s);

  // Those of a pipeline: validate_pipelines.cpp.

  void pipeline_statement(const Stmt& s);
  void mbarrier(const Stmt& s);
  void bulk_copy(const Stmt& s);
  void wgmma(const Stmt& s);
  void pipeline();

  const Kernel& kernel_;
  // The width of an array's sums and the bytes of a factor, which give n and k. Both are 0 for an operand.
  std::map<SymbolId, std::pair<int, int>> product_uses_;
  bool sets_registers_ = false;
  std::vector<bool> introduced_, in_scope_;
  std::set<std::string> arguments_;
  std::set<SymbolId> alive_;
  int depth_ = 0, nodes_ = 0, slots_ = 0, loops_ = 0, line_ = 0;
};

}  // namespace kv::ir::validation
