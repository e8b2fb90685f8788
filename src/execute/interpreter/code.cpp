#include "execute/interpreter/code.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"

namespace kv::interpreter {
namespace {

using ir::StmtKind;

bool involves_other_threads(StmtKind kind) {
  constexpr std::array kKinds = {StmtKind::Allocate, StmtKind::Free,      StmtKind::Sync,
                                 StmtKind::WarpSync, StmtKind::Warp,      StmtKind::LoadTile,
                                 StmtKind::Mma,      StmtKind::StoreTile, StmtKind::LoadMatrix};
  return std::ranges::count(kKinds, kind) > 0;
}

// Columns are handed out like a stack: a list's locals, then a statement's operands above them.
class Compiler {
 public:
  Compiler(const ir::Kernel& kernel, Code& code) : kernel_(kernel), code_(code) {}

  std::vector<Instruction> list(const std::vector<ir::Stmt>& body) {
    const int outer = next_;
    std::vector<Instruction> instructions;
    instructions.reserve(body.size());
    for (const ir::Stmt& stmt : body) instructions.push_back(instruction(stmt));
    next_ = outer;
    return instructions;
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
    Node made{.kind = kind_of(expr), .column = take(1), .source = &expr};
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
    Instruction made{.kind = stmt.kind, .source = &stmt};
    if (stmt.target && (stmt.kind == StmtKind::Declare || stmt.kind == StmtKind::For)) {
      Storage& storage = code_.storage[stmt.target->symbol];
      storage.column = take(ir::element_count(kernel_.symbols[stmt.target->symbol]) * storage.element_columns);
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
    made.body = list(stmt.body);
    made.otherwise = list(stmt.otherwise);
    made.solitary = !involves_other_threads(stmt.kind) && std::ranges::all_of(made.body, &Instruction::solitary) &&
                    std::ranges::all_of(made.otherwise, &Instruction::solitary);
    next_ = outer;
    return made;
  }

  const ir::Kernel& kernel_;
  Code& code_;
  int next_ = 0;
};

}  // namespace

Code::Code(const ir::Kernel& kernel) : storage(kernel.symbols.size()) {
  std::vector<ir::SymbolId> slots;
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (symbol.space != ir::Space::Slot && symbol.space != ir::Space::Local) continue;
    Storage& own = storage[id];
    if (symbol.fragment) own.element_columns = symbol.fragment->rows() * symbol.fragment->columns() / 32;
    int64_t stride = ir::element_count(symbol) * own.element_columns;
    for (const ir::Expr& extent : symbol.shape) {
      own.extents.push_back(extent.value.get_si());
      own.strides.push_back(stride /= own.extents.back());
    }
    if (symbol.space != ir::Space::Slot) continue;
    for (const ir::SymbolId other : slots) {
      if (!ir::share_bytes(symbol, kernel.symbols[other])) continue;
      own.overlaid.push_back(other);
      storage[other].overlaid.push_back(id);
    }
    slots.push_back(id);
  }
  body = Compiler(kernel, *this).list(kernel.body);
}

}  // namespace kv::interpreter
