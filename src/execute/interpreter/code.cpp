#include "execute/interpreter/code.hpp"

#include <algorithm>

#include "checker/ir/asynchronous.hpp"
#include "checker/ir/query.hpp"
#include "execute/interpreter/domain.hpp"
#include "execute/interpreter/steering.hpp"

namespace kv::interpreter {
namespace {

using ir::StmtKind;

Together together_in(const ir::Stmt& stmt) {
  const StmtKind kind = stmt.kind;
  if (kind >= StmtKind::Wgmma || stmt.mode == ir::Mode::Products) return Together::Warpgroup;
  if (kind == StmtKind::NamedSync) return Together::Team;
  if (kind == StmtKind::Sync) return Together::Block;
  return kind == StmtKind::WarpSync || kind == StmtKind::Warp || ir::uses_tensor_cores(kind) ? Together::Team
                                                                                             : Together::Nobody;
}

// Columns are handed out like a stack: a list's locals, then a statement's operands above them.
class Compiler {
 public:
  Compiler(const ir::Kernel& kernel, Code& code) : kernel_(kernel), code_(code) {}

  // Compiles one of the owner's lists.
  void add_list(Instruction& owner, std::vector<Instruction>& list, const std::vector<ir::Stmt>& body) {
    const int outer = next_;
    list.reserve(body.size());
    for (const ir::Stmt& stmt : body) {
      list.push_back(instruction(stmt));
      owner.allocates = owner.allocates || stmt.kind == StmtKind::Allocate;
      owner.polls = owner.polls || list.back().polls;
    }
    next_ = outer;
  }

 private:
  int take(int64_t count) {
    const int first = next_;
    next_ += static_cast<int>(count);
    code_.columns = std::max<int64_t>(code_.columns, next_);
    return first;
  }

  Node::Kind kind_of(const ir::Expr& expr) const {
    using Kind = Node::Kind;
    if (expr.op == ir::Op::Constant) return Kind::Constant;
    if (expr.op == ir::Op::Extent) return Kind::Extent;
    if (expr.op == ir::Op::And || expr.op == ir::Op::Or || expr.op == ir::Op::Select) return Kind::Choice;
    if (expr.op != ir::Op::Read) return expr.args.empty() ? Kind::Position : Kind::Compute;
    const ir::Symbol& symbol = kernel_.symbols[expr.symbol];
    if (ir::is_memory(symbol)) return Kind::Load;
    if (symbol.space == ir::Space::Size || symbol.space == ir::Space::Scalar) return Kind::Argument;
    return symbol.shape.empty() ? Kind::Scalar : Kind::Element;
  }

  Node node(const ir::Expr& expr) {
    Node made{.kind = kind_of(expr), .of_floats = involves_floats(expr), .column = take(1), .source = &expr};
    made.constant = expr.value < 0 ? static_cast<Bits>(expr.value.get_si()) : expr.value.get_ui();
    if (made.kind == Node::Kind::Compute) made.operation = operation_for(expr);
    made.args = nodes(expr.args);
    next_ = made.column + 1;
    return made;
  }

  std::vector<Node> nodes(const std::vector<ir::Expr>& exprs) {
    std::vector<Node> made;
    made.reserve(exprs.size());
    for (const ir::Expr& expr : exprs) made.push_back(node(expr));
    return made;
  }

  Site site(const ir::Place& place) {
    Site made{.symbol = place.symbol, .width = place.width, .column = take(1), .span = place.span};
    made.indices = nodes(place.indices);
    // A statement may locate this place while it holds its other operands, so those lie above all its scratch columns.
    for (const ir::Expr& index : place.indices) ir::walk(index, [&](const ir::Expr&) { take(1); });
    return made;
  }

  Instruction instruction(const ir::Stmt& stmt) {
    Instruction made{.kind = stmt.kind, .number = count_++, .together = together_in(stmt), .source = &stmt};
    const bool joins_blocks =
        stmt.mode == ir::Mode::Grid || (stmt.mode == ir::Mode::Cluster && kernel_.cluster_size() > 1);
    made.may_block = joins_blocks || stmt.kind == StmtKind::Await || stmt.kind == StmtKind::NamedSync ||
                     stmt.kind == StmtKind::SetRegisters;
    if (stmt.kind == StmtKind::WarpSync || stmt.kind == StmtKind::Warp) {
      const size_t operands = stmt.kind == StmtKind::WarpSync ? 0 : ir::is_shuffle(stmt.mode) ? 2 : 1;
      made.masked = stmt.values.size() > operands;
      if (stmt.count != 0) made.width = static_cast<unsigned>(stmt.count);
      if (stmt.kind == StmtKind::WarpSync && !made.by_whole_warps()) code_.splits_warps = true;
    }
    made.polls = stmt.kind == StmtKind::Atomic && stmt.target && code_.storage[stmt.target->symbol].steers;
    if (stmt.target && (stmt.kind == StmtKind::Declare || stmt.kind == StmtKind::For)) {
      Storage& storage = code_.storage[stmt.target->symbol];
      storage.columns = ir::element_count(kernel_.symbols[stmt.target->symbol]) * storage.element_columns;
      storage.column = take(storage.columns);
    }
    const int outer = next_;
    made.scratch = take(2);
    if (stmt.target) made.target = site(*stmt.target);
    for (const ir::Place& source : stmt.sources) made.sources.push_back(site(source));
    if (made.target.span.line == 0) made.target.span = stmt.span;
    for (Site& source : made.sources) {
      if (source.span.line == 0) source.span = stmt.span;
    }
    if (stmt.kind != StmtKind::Assert) made.values = nodes(stmt.values);
    add_list(made, made.body, stmt.body);
    add_list(made, made.otherwise, stmt.otherwise);
    next_ = outer;
    return made;
  }

  const ir::Kernel& kernel_;
  Code& code_;
  int next_ = 0, count_ = 0;
};

}  // namespace

Code::Code(const ir::Kernel& kernel) : storage(kernel.symbols.size()) {
  std::vector<ir::SymbolId> slots;
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (symbol.space != ir::Space::Slot && symbol.space != ir::Space::Local) continue;
    Storage& own = storage[id];
    if (symbol.fragment) own.element_columns = symbol.fragment->elements(symbol.type);
    own.extents = own.strides = std::vector<int64_t>(symbol.shape.size());
    int64_t stride = own.element_columns;
    for (size_t d = symbol.shape.size(); d-- > 0;) {
      own.extents[d] = d == 0 && ir::is_dynamic(symbol) ? 0 : symbol.shape[d].value.get_si();
      own.strides[d] = stride;
      stride *= own.extents[d];
    }
    if (symbol.space != ir::Space::Slot) continue;
    for (const ir::SymbolId other : slots) {
      if (!ir::share_bytes(symbol, kernel.symbols[other])) continue;
      own.overlaid.push_back(other);
      storage[other].overlaid.push_back(id);
    }
    slots.push_back(id);
  }
  bool may_wait = false;
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    may_wait = may_wait || stmt.kind == StmtKind::While || (stmt.kind == StmtKind::Atomic && stmt.target);
    if (stmt.kind == StmtKind::Atomic &&
        (stmt.mode == ir::Mode::AtomicStore ||
         (stmt.reach == ir::Reach::Block && kernel.symbols[stmt.sources[0].symbol].space == ir::Space::Buffer)))
      storage[stmt.sources[0].symbol].has_one_chain = false;
    if (stmt.kind == StmtKind::BulkCopy && ir::fills_slot(stmt)) storage[stmt.target->symbol].lasts = true;
    if (stmt.kind != StmtKind::Wgmma) return;
    storage[stmt.target->symbol].holds_products = true;
    if (!stmt.sources[0].box) storage[stmt.sources[0].symbol].holds_products = true;
  });
  is_pipelined = ir::is_pipelined(kernel);
  hands_over = ir::hands_over(kernel);
  is_cooperative = ir::is_cooperative(kernel);
  if (may_wait) {
    for (const ir::SymbolId id : steering_symbols(kernel, Outcome::Faults)) storage[id].steers = true;
  }
  Compiler(kernel, *this).add_list(body, body.body, kernel.body);
}

}  // namespace kv::interpreter
