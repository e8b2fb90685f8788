// A kernel's body as C++: control flow and assignment. instructions.hpp has what only a GPU does.
#pragma once

#include <set>

#include "backend/cuda/expressions.hpp"
#include "backend/cuda/writer.hpp"

namespace kv::cuda {

class Statements {
 public:
  Statements(Expressions& expressions, Writer& out);

  void list(const std::vector<ir::Stmt>& body);

  // What goes before the symbol's declaration, so that compilers do not warn if nothing reads it.
  const char* attribute(ir::SymbolId id) const { return read_.contains(id) ? "" : "[[maybe_unused]] "; }

 private:
  void statement(const ir::Stmt& stmt);
  void mark(const ir::Span& span);
  void declare(const ir::Stmt& stmt);
  void assign(const ir::Stmt& stmt);
  void move(const ir::Place& to, const ir::Place& from);
  void branch(const ir::Stmt& stmt);
  void for_loop(const ir::Stmt& stmt);
  std::optional<Integer> shared_trip_count(const ir::Stmt& stmt) const;
  void counted_loop(const ir::Stmt& stmt, const Integer& trips);
  void unroll_advice(const ir::Stmt& stmt);
  bool is_stable(const ir::Expr& expr) const;

  static const ir::Place& target(const ir::Stmt& stmt) { return stmt.target.value(); }

  Expressions& expr_;
  Writer& out_;
  std::set<ir::SymbolId> read_;                // by what is compiled, so not by assertions
  std::set<ir::SymbolId> multiplied_;          // the locals that a Wgmma uses
  std::vector<ir::SymbolId> multiplied_here_;  // those in scope
  std::set<ir::SymbolId> unrolled_;            // the counters that index them
  std::pair<int, int> marked_ = {0, 0};
};

// "[16][17]"
std::string extents_text(const ir::Symbol& symbol, size_t first = 0);

}  // namespace kv::cuda
