#include "backend/cuda/ranges.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"

namespace kv::cuda {
namespace {

using ir::Op;

// An Exact range that reaches this has no bound on that side.
Integer unbounded() { return Integer(1) << 256; }

Range type_range(ir::Type type) {
  return type == ir::Type::Exact ? Range{-unbounded(), unbounded()} : Range{ir::lowest(type), ir::highest(type)};
}

Range clamped(const Range& range, const Range& limits) {
  return {std::clamp(range.low, limits.low, limits.high), std::clamp(range.high, limits.low, limits.high)};
}

}  // namespace

Ranges::Ranges(const ir::Kernel& kernel) {
  for (size_t id = 0; id < kernel.symbols.size(); ++id) {
    if (kernel.symbols[id].space == ir::Space::Size) symbols_[static_cast<ir::SymbolId>(id)] = {1, ir::kMaxSize};
  }
  for (size_t axis = 0; axis < 3; ++axis) {
    grid_[axis] = clamped(of(kernel.grid[axis]), {1, ir::kMaxGrid[axis]});
    block_[axis] = clamped(of(kernel.block[axis]), {1, ir::kMaxBlock[axis]});
  }
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    if (stmt.kind == ir::StmtKind::Declare || stmt.kind == ir::StmtKind::For) return;
    if (stmt.target) changing_.insert(stmt.target->symbol);
    if (stmt.kind == ir::StmtKind::Atomic) changing_.insert(stmt.sources[0].symbol);
  });
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    if (stmt.kind == ir::StmtKind::For) {
      const Integer first = of(stmt.values[0]).low;
      symbols_[stmt.target->symbol] = {first, std::max<Integer>(first, of(stmt.values[1]).high - 1)};
    } else if (stmt.kind == ir::StmtKind::Declare && !changes(stmt.target->symbol)) {
      symbols_[stmt.target->symbol] = of(stmt.values[0]);
    }
  });
}

Range Ranges::of(const ir::Expr& expr) const {
  Range whole = type_range(expr.type);
  const std::optional<Range> exact = ir::is_integer(expr.type) ? unclamped(expr) : std::nullopt;
  if (!exact) return whole;
  const bool may_wrap = ir::is_unsigned(expr.type) && (exact->low < 0 || exact->high > whole.high);
  return may_wrap ? whole : clamped(*exact, whole);
}

std::optional<Range> Ranges::unclamped(const ir::Expr& expr) const {
  const auto axis = [&](const std::array<Range, 3>& all) { return all.at(expr.value.get_ui()); };
  if (expr.op == Op::Constant) return Range{expr.value, expr.value};
  if (expr.op == Op::Extent) return Range{0, ir::kMaxBufferBytes};
  if (expr.op == Op::ThreadIdx) return Range{0, axis(block_).high - 1};
  if (expr.op == Op::BlockIdx) return Range{0, axis(grid_).high - 1};
  if (expr.op == Op::BlockDim) return axis(block_);
  if (expr.op == Op::GridDim) return axis(grid_);
  if (expr.op == Op::Read && symbols_.contains(expr.symbol)) return symbols_.at(expr.symbol);
  if (expr.op == Op::Convert && ir::is_integer(expr.args[0].type)) return of(expr.args[0]);
  if (expr.op == Op::Read || expr.args.size() != 2) return std::nullopt;
  return of_binary(expr.op, of(expr.args[0]), of(expr.args[1]));
}

std::optional<Range> Ranges::of_binary(Op op, const Range& a, const Range& b) {
  if (std::max(a.high, b.high) >= unbounded() || std::min(a.low, b.low) <= -unbounded()) return std::nullopt;
  if (op == Op::Add) return Range{a.low + b.low, a.high + b.high};
  if (op == Op::Subtract) return Range{a.low - b.high, a.high - b.low};
  if (op == Op::Min) return Range{std::min(a.low, b.low), std::min(a.high, b.high)};
  if (op == Op::Max) return Range{std::max(a.low, b.low), std::max(a.high, b.high)};
  if (a.low < 0 || b.low < 0) return std::nullopt;
  if (op == Op::Multiply) return Range{a.low * b.low, a.high * b.high};
  if (op == Op::BitAnd) return Range{0, std::min(a.high, b.high)};
  if (op == Op::BitOr || op == Op::BitXor) return Range{0, a.high + b.high};
  if (op == Op::ShiftRight) return Range{0, a.high};
  if (op == Op::ShiftLeft && b.high <= 64) return Range{a.low, a.high << b.high.get_ui()};
  if (b.low == 0) return std::nullopt;
  if (op == Op::Divide) return Range{a.low / b.high, a.high / b.low};
  if (op == Op::CeilDivide) return Range{a.low / b.high, (a.high + b.low - 1) / b.low};
  if (op == Op::Remainder) return Range{0, std::min<Integer>(a.high, b.high - 1)};
  return std::nullopt;
}

}  // namespace kv::cuda
