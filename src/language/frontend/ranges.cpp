#include "language/frontend/ranges.hpp"

#include <algorithm>
#include <vector>

#include "checker/ir/evaluate.hpp"
#include "checker/ir/query.hpp"
#include "language/frontend/values.hpp"

namespace kv::frontend {
namespace {

using Bounds = std::optional<Interval>;

Interval whole(ir::Type type) { return {ir::lowest(type), ir::highest(type)}; }

bool within(const Bounds& bounds, const Integer& low, const Integer& high) {
  return bounds && bounds->low >= low && bounds->high <= high;
}

// Whether the divisor or the shift count is sure to be valid.
bool is_defined(const ir::Expr& expr, const Bounds& left, const Bounds& right) {
  using enum ir::Op;
  if (expr.op == ShiftLeft || expr.op == ShiftRight) return within(right, 0, ir::longest_shift(expr.type));
  if (expr.op != Divide && expr.op != Remainder && expr.op != CeilDivide) return true;
  const bool negatable = expr.type == ir::Type::Exact || (left && left->low > ir::lowest(expr.type));
  return right && (right->low > 0 || right->high < (negatable ? 0 : -1));
}

bool can_overflow(const ir::Expr& expr) {
  using enum ir::Op;
  if (!ir::is_signed(expr.type)) return false;
  if (expr.op == Convert) return ir::is_integer(expr.args[0].type);
  return std::ranges::count(std::array{Negate, Abs, Add, Subtract, Multiply, ShiftLeft}, expr.op) > 0;
}

// The results of a defined operation, before its type's range is considered.
Bounds unbounded_values(const ir::Expr& expr, const std::vector<Bounds>& operands) {
  using enum ir::Op;
  const Bounds &a = operands[expr.op == Select ? 1 : 0], &b = operands.back();
  if (!a || !b) return std::nullopt;
  if (expr.op == Select) return Interval{std::min(a->low, b->low), std::max(a->high, b->high)};
  if (expr.op == BitAnd && b->low >= 0) return Interval{0, b->high};
  if (expr.op == Remainder && b->low > 0) return Interval{a->low >= 0 ? Integer(0) : 1 - b->high, b->high - 1};
  // These are monotonic in each operand, so the extremes lie at the corners.
  constexpr std::array kMonotonic = {Convert,    Negate, Add, Subtract,  Multiply,  Divide,
                                     CeilDivide, Min,    Max, ShiftLeft, ShiftRight};
  if (std::ranges::count(kMonotonic, expr.op) == 0) return std::nullopt;
  std::vector<Integer> corners;
  for (const Integer* x : {&a->low, &a->high}) {
    for (const Integer* y : {&b->low, &b->high}) {
      std::optional<Integer> corner = ir::integer_result(expr.op, ir::Type::Exact, *x, *y);
      if (!corner) return std::nullopt;
      corners.push_back(std::move(*corner));
    }
  }
  return Interval{std::ranges::min(corners), std::ranges::max(corners)};
}

}  // namespace

Interval Ranges::of(const ir::Expr& expr) const { return facts(expr).values.value_or(whole(expr.type)); }

void Ranges::fix(ir::SymbolId variable, const ir::Expr& value) {
  if (ir::is_integer(value.type)) confine(variable, of(value));
}

Integer Ranges::at_most(const ir::Expr& extent, int64_t limit) const {
  if (extent.type != ir::Type::Exact) return limit;  // not lowered yet
  const auto [entry, added] = extents_.try_emplace(&extent, limit);
  if (const Bounds bounds = added ? facts(extent).values : std::nullopt) {
    entry->second = std::clamp(bounds->high, Integer(1), Integer(limit));
  }
  return entry->second;
}

std::optional<Interval> Ranges::leaf(const ir::Expr& expr) const {
  using enum ir::Op;
  if (expr.op == Constant) return Interval{expr.value, expr.value};
  if (expr.op == Read) {
    if (kernel_.symbols[expr.symbol].space == ir::Space::Size)
      return Interval{kernel_.symbols[expr.symbol].least_size(), ir::kMaxSize};
    const auto found = known_.find(expr.symbol);
    return found == known_.end() ? std::nullopt : Bounds(found->second);
  }
  const size_t axis = expr.value.get_ui();
  if (expr.op == Extent) return Interval{0, at_most(kernel_.symbols[expr.symbol].shape[axis], ir::kMaxBufferBytes)};
  const Integer count = expr.op == ThreadIdx || expr.op == BlockDim
                            ? at_most(kernel_.block.at(axis), ir::kMaxBlock.at(axis))
                            : at_most(kernel_.grid.at(axis), ir::kMaxGrid.at(axis));
  return expr.op == ThreadIdx || expr.op == BlockIdx ? Interval{0, count - 1} : Interval{1, count};
}

Ranges::Facts Ranges::facts(const ir::Expr& expr) const {
  Facts result;
  std::vector<Bounds> operands;
  for (const ir::Expr& arg : expr.args) {
    Facts part = facts(arg);
    result.may_fault = result.may_fault || part.may_fault;
    operands.push_back(std::move(part.values));
  }
  for (size_t i = 0; expr.op == ir::Op::Read && i < operands.size(); ++i) {
    const ir::Symbol& array = kernel_.symbols[expr.symbol];
    result.may_fault = result.may_fault || ir::is_memory(array) || !within(operands[i], 0, array.shape[i].value - 1);
  }
  if (!ir::is_integer(expr.type)) return result;

  const bool defined = operands.empty() || is_defined(expr, operands.front(), operands.back());
  if (defined) result.values = operands.empty() ? leaf(expr) : unbounded_values(expr, operands);
  result.may_fault = result.may_fault || !defined;
  if (result.values && fits(result.values->low, expr.type) && fits(result.values->high, expr.type)) return result;
  result.may_fault = result.may_fault || can_overflow(expr);
  result.values = expr.type == ir::Type::Exact ? std::nullopt : Bounds(whole(expr.type));
  return result;
}

}  // namespace kv::frontend
