#include "backend/cuda/ranges.hpp"

#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/evaluate.hpp"
#include "checker/ir/query.hpp"

namespace kv::cuda {
namespace {

using ir::Op;

Range clamped(const Range& range, const Range& limits) {
  return {std::clamp(range.low, limits.low, limits.high), std::clamp(range.high, limits.low, limits.high)};
}

// For an operation that is monotone in each operand while the other is fixed.
Range from_corners(Op op, const Range& a, const Range& b) {
  const auto at = [&](const Integer& x, const Integer& y) {
    return ir::integer_result(op, ir::Type::Exact, x, y).value();
  };
  const auto [low, high] = std::minmax({at(a.low, b.low), at(a.low, b.high), at(a.high, b.low), at(a.high, b.high)});
  return {low, high};
}

std::optional<Range> of_binary(Op op, ir::Type type, const Range& a, const Range& b) {
  if (std::max(a.high, b.high) >= Range::infinity() || std::min(a.low, b.low) <= -Range::infinity())
    return std::nullopt;
  if (op == Op::Add || op == Op::Subtract || op == Op::Multiply || op == Op::Min || op == Op::Max)
    return from_corners(op, a, b);
  if (op == Op::ShiftLeft || op == Op::ShiftRight) return from_corners(op, a, clamped(b, {0, ir::longest_shift(type)}));
  if ((op == Op::Divide || op == Op::CeilDivide) && b.low > 0) return from_corners(op, a, b);
  if (a.low < 0 || b.low < 0) return std::nullopt;
  if (op == Op::BitAnd) return Range{0, std::min(a.high, b.high)};
  if (op == Op::BitOr || op == Op::BitXor) return Range{0, a.high + b.high};
  if (op == Op::Remainder && b.low > 0) return Range{0, std::min<Integer>(a.high, b.high - 1)};
  return std::nullopt;
}

}  // namespace

Ranges::Ranges(const ir::Kernel& kernel) {
  for (size_t id = 0; id < kernel.symbols.size(); ++id) {
    if (kernel.symbols[id].space == ir::Space::Size)
      symbols_[static_cast<ir::SymbolId>(id)] = {kernel.symbols[id].least_size(), ir::kMaxSize};
  }
  for (size_t axis = 0; axis < 3; ++axis) {
    grid_[axis] = clamped(of(kernel.grid[axis]), {1, ir::kMaxGrid[axis]});
    block_[axis] = clamped(of(kernel.block[axis]), {1, ir::kMaxBlock[axis]});
  }
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    if (stmt.kind == ir::StmtKind::Declare) return;
    for (const ir::SymbolId id : ir::written_symbols(kernel, stmt)) changing_.insert(id);
  });
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    if (stmt.kind == ir::StmtKind::For) {
      const Integer first = of(stmt.values[0]).low;
      symbols_[stmt.target->symbol] = {first, std::max<Integer>(first, of(stmt.values[1]).high - 1)};
    } else if (stmt.kind == ir::StmtKind::Declare && !changes(stmt.target->symbol)) {
      symbols_[stmt.target->symbol] = of(stmt.values[0]);
      if (is_thread_x(stmt.values[0])) thread_x_.insert(stmt.target->symbol);
    }
  });
}

bool Ranges::is_thread_x(const ir::Expr& expr) const {
  return expr.op == Op::ThreadIdx ? expr.value == 0 : expr.op == Op::Read && thread_x_.contains(expr.symbol);
}

Range Ranges::of(const ir::Expr& expr) const {
  Range whole = Range::of(expr.type);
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
  return of_binary(expr.op, expr.type, of(expr.args[0]), of(expr.args[1]));
}

int64_t Ranges::most_threads() const {
  return std::min(Integer(block_[0].high * block_[1].high * block_[2].high).get_si(), ir::kMaxThreads);
}

bool Ranges::has_whole_warps() const {
  Integer factor = 1;  // of the number of threads
  for (const Range& extent : block_) {
    if (extent.low == extent.high) factor *= extent.low;
  }
  return factor % ir::kWarpSize == 0;
}

}  // namespace kv::cuda
