#include "execute/interpreter/steering.hpp"

#include <algorithm>
#include <map>

#include "checker/ir/query.hpp"

namespace kv::interpreter {
namespace {

using ir::Op;
using ir::StmtKind;

bool divides(Op op) { return op == Op::Divide || op == Op::Remainder || op == Op::CeilDivide; }
bool shifts(Op op) { return op == Op::ShiftLeft || op == Op::ShiftRight; }

bool can_overflow(const ir::Expr& expr) {
  if (!ir::is_signed(expr.type)) return false;
  if (expr.op == Op::Convert) {
    const ir::Type from = expr.args[0].type;
    return ir::is_integer(from) && (from == ir::Type::Exact || ir::highest(from) > ir::highest(expr.type));
  }
  return (expr.op >= Op::Negate && expr.op <= Op::Multiply) || divides(expr.op) || expr.op == Op::ShiftLeft;
}

// Follows values from symbol to symbol, with no regard to the order of statements.
class Flow {
 public:
  Flow(const ir::Kernel& kernel, Outcome outcome) : faults_(outcome == Outcome::Faults) {
    for (const ir::Clause& clause : kernel.preconditions) steer(clause.condition);
    for (const ir::Expr& extent : kernel.grid) steer(extent);
    for (const ir::Expr& extent : kernel.block) steer(extent);
    for (const ir::Symbol& symbol : kernel.symbols) {
      for (const ir::Expr& extent : symbol.shape) steer(extent);
      for (const ir::Expr& stride : symbol.strides) steer(stride);
    }
    ir::walk(kernel.body, [&](const ir::Stmt& stmt) { follow(stmt); });
    std::vector<ir::SymbolId> waiting(steering.begin(), steering.end());
    while (!waiting.empty()) {
      const ir::SymbolId id = waiting.back();
      waiting.pop_back();
      for (const ir::SymbolId source : sources_[id]) {
        if (steering.insert(source).second) waiting.push_back(source);
      }
    }
  }

  std::set<ir::SymbolId> steering;

 private:
  void steer(const ir::Expr& expr) { steering.merge(symbols_in(expr)); }

  // Tells whether evaluating the expression can be at fault, or does work.
  bool inspect(const ir::Expr& expr) {
    bool operands_matter = false;
    for (size_t i = 0; i < expr.args.size(); ++i) {
      const bool matters = inspect(expr.args[i]);
      const bool chosen = i > 0 && (expr.op == Op::Select || expr.op == Op::And || expr.op == Op::Or);
      if (matters && chosen) steer(expr.args[0]);
      operands_matter = operands_matter || matters;
    }
    const bool indexes = expr.op == Op::Read && !expr.args.empty();
    if (indexes || (faults_ && can_overflow(expr))) {
      for (const ir::Expr& arg : expr.args) steer(arg);
      return true;
    }
    if (!faults_) return !expr.args.empty();
    if (ir::is_integer(expr.type) && (divides(expr.op) || shifts(expr.op))) {
      steer(expr.args[1]);
      return true;
    }
    return operands_matter;
  }

  void follow(const ir::Stmt& stmt) {
    const StmtKind kind = stmt.kind;
    const bool controls = kind == StmtKind::If || kind == StmtKind::For || kind == StmtKind::While;
    const bool picks_cells = kind == StmtKind::CopyAsync || kind == StmtKind::LoadTile || kind == StmtKind::StoreTile ||
                             (kind >= StmtKind::InitBarrier && kind <= StmtKind::BulkCopy);
    if (kind == StmtKind::Assert && faults_) steer(stmt.values[0]);
    if (kind == StmtKind::Assert) return;
    std::set<ir::SymbolId> inputs;
    for (const ir::Expr& value : stmt.values) {
      inspect(value);
      if (controls || picks_cells) steer(value);
      inputs.merge(symbols_in(value));
    }
    if (kind == StmtKind::Warp || kind == StmtKind::WarpSync) {
      // The lane operand and the mask.
      for (size_t i = kind == StmtKind::Warp ? 1 : 0; i < stmt.values.size(); ++i) steer(stmt.values[i]);
    }
    for (const ir::Place& source : stmt.sources) {
      std::ranges::for_each(source.indices, [&](const ir::Expr& index) { steer(index); });
      inputs.insert(source.symbol);
    }
    if (kind == StmtKind::Atomic) sources_[stmt.sources[0].symbol].insert(inputs.begin(), inputs.end());
    if (!stmt.target) return;
    for (const ir::Expr& index : stmt.target->indices) steer(index);
    sources_[stmt.target->symbol].merge(inputs);
  }

  bool faults_;
  std::map<ir::SymbolId, std::set<ir::SymbolId>> sources_;
};

}  // namespace

std::set<ir::SymbolId> symbols_in(const ir::Expr& expr) {
  std::set<ir::SymbolId> symbols;
  ir::walk(expr, [&](const ir::Expr& part) {
    if (part.op == Op::Read) symbols.insert(part.symbol);
  });
  return symbols;
}

std::set<ir::SymbolId> steering_symbols(const ir::Kernel& kernel, Outcome outcome) {
  return Flow(kernel, outcome).steering;
}

}  // namespace kv::interpreter
