#include "language/imported/ranges.hpp"

#include <algorithm>

#include "language/imported/specifications.hpp"
#include "passes/rewrite/build.hpp"

namespace kv::imported {
namespace {

using ir::Op;
using ir::Type;

// An end at or past this stands for none.
const Integer kFar = Integer(1) << 200;

Range everything() { return {-kFar, kFar}; }
bool is_bounded(const Range& range) { return range.low > -kFar && range.high < kFar; }

bool is_machine_integer(Type type) { return ir::is_signed(type) || ir::is_unsigned(type); }

Type unsigned_like(Type type) {
  constexpr std::array kTypes = {Type::U8, Type::U16, Type::U32, Type::U64};
  return *std::ranges::find(kTypes, ir::bytes(type), ir::bytes);
}

Range hull(std::initializer_list<Integer> values) { return {std::min(values), std::max(values)}; }

Range arithmetic_range(Op op, const Range& a, const Range& b) {
  const Integer largest = std::max<Integer>(abs(a.low), abs(a.high));
  if (op == Op::Add) return {a.low + b.low, a.high + b.high};
  if (op == Op::Subtract) return {a.low - b.high, a.high - b.low};
  if (op == Op::Negate) return {-a.high, -a.low};
  if (op == Op::Abs) return {0, largest};
  if (op == Op::Multiply) return hull({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  if (op == Op::Min) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (op == Op::Max) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (op == Op::Divide && b.low > 0) return hull({a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high});
  if (op == Op::Divide || op == Op::CeilDivide) return {a.low >= 0 && b.low >= 0 ? Integer(0) : -largest, largest};
  if (op == Op::Remainder) {
    const Integer most = std::min<Integer>(largest, std::max<Integer>(abs(b.low), abs(b.high)) - 1);
    return {a.low >= 0 ? Integer(0) : -most, most};
  }
  if (op == Op::BitAnd && (a.low >= 0 || b.low >= 0)) return {0, b.low >= 0 ? b.high : a.high};
  const bool is_shift = (op == Op::ShiftLeft || op == Op::ShiftRight) && b.low >= 0 && b.high <= 64;
  if (!is_shift) return everything();
  const auto shifted = [&](const Integer& value, const Integer& count) {
    return op == Op::ShiftLeft ? Integer(value << count.get_ui()) : Integer(value >> count.get_ui());
  };
  return hull({shifted(a.low, b.low), shifted(a.low, b.high), shifted(a.high, b.low), shifted(a.high, b.high)});
}

// The Exact operand of `T(e)` or `bitcast<T>(U(e))` that is read as Exact again, or null.
const ir::Expr* wrapped_operand(const ir::Expr& expr) {
  if (expr.op != Op::Convert || expr.type != Type::Exact || !is_machine_integer(expr.args[0].type)) return nullptr;
  const ir::Expr& inner = expr.args[0].op == Op::Bitcast ? expr.args[0].args[0] : expr.args[0];
  const bool wraps = inner.op == Op::Convert && ir::is_unsigned(inner.type) && inner.args[0].type == Type::Exact;
  return wraps ? inner.args.data() : nullptr;
}

}  // namespace

const ir::Expr& unwrapped(const ir::Expr& expr, int bytes) {
  const ir::Expr* operand = wrapped_operand(expr);
  return operand != nullptr && ir::bytes(expr.args[0].type) >= bytes ? unwrapped(*operand, bytes) : expr;
}

void Ranges::learn(const ir::Expr& condition) {
  for (const ir::Expr& part : conjuncts(condition)) {
    if (part.op < Op::Equal || part.op > Op::GreaterEqual || part.op == Op::NotEqual) continue;
    if (part.args[0].type != Type::Exact) continue;
    const bool is_reversed = part.op == Op::Greater || part.op == Op::GreaterEqual;
    const ir::Expr &lower = part.args[is_reversed ? 1 : 0], &upper = part.args[is_reversed ? 0 : 1];
    const int gap = part.op == Op::Less || part.op == Op::Greater ? 1 : 0;
    const Range below = of(lower), above = of(upper);
    const auto note = [&](const ir::Expr& expr, const Range& other, Range range) {
      if (!rewrite::is_constant(expr) && is_bounded(other)) known_.emplace_back(expr, std::move(range));
    };
    note(lower, above, {part.op == Op::Equal ? above.low : -kFar, above.high - gap});
    note(upper, below, {below.low + gap, part.op == Op::Equal ? below.high : kFar});
  }
}

Range Ranges::of(const ir::Expr& expr) const {
  Range range = of_form(expr);
  for (const auto& [other, bounds] : known_) {
    if (rewrite::same(expr, other)) range = {std::max(range.low, bounds.low), std::min(range.high, bounds.high)};
  }
  // Facts that contradict each other are left for the prover to find.
  return is_bounded(range) && range.low <= range.high ? range : everything();
}

Range Ranges::of_form(const ir::Expr& expr) const {
  if (expr.op == Op::Constant) return {expr.value, expr.value};
  if (expr.op == Op::GridDim) return {1, ir::kMaxGrid.at(expr.value.get_ui())};
  if (expr.op == Op::BlockDim) return {1, ir::kMaxBlock.at(expr.value.get_ui())};
  if (expr.type != Type::Exact) return {ir::lowest(expr.type), ir::highest(expr.type)};
  if (expr.op == Op::Convert) return of(expr.args[0]);
  if (expr.args.empty() || expr.op == Op::Read || ir::is_fold(expr.op) || expr.op == Op::Old) return everything();
  const Range a = of(expr.args[expr.op == Op::Select ? 1 : 0]), b = expr.args.size() > 1 ? of(expr.args.back()) : a;
  if (!is_bounded(a) || !is_bounded(b)) return everything();
  return expr.op == Op::Select ? hull({a.low, a.high, b.low, b.high}) : arithmetic_range(expr.op, a, b);
}

bool Ranges::shows(const ir::Expr& condition) const {
  if (rewrite::is_constant(condition)) return condition.value != 0;
  if (condition.op == Op::And) return shows(condition.args[0]) && shows(condition.args[1]);
  if (condition.op <= Op::Equal || condition.op > Op::GreaterEqual || condition.args[0].type != Type::Exact)
    return false;
  const Range a = of(condition.args[0]), b = of(condition.args[1]);
  if (!is_bounded(a) || !is_bounded(b)) return false;
  if (condition.op == Op::NotEqual) return a.high < b.low || b.high < a.low;
  if (condition.op == Op::Less) return a.high < b.low;
  if (condition.op == Op::LessEqual) return a.high <= b.low;
  return condition.op == Op::Greater ? a.low > b.high : a.low >= b.high;
}

ir::Expr Ranges::wrapped(const ir::Expr& expr, Type type) const {
  const ir::Expr& inner = unwrapped(expr, ir::bytes(type));
  if (of(inner).fits(type)) return inner;
  if (of(expr).fits(type)) return expr;
  ir::Expr bits = rewrite::convert(inner, unsigned_like(type));
  if (ir::is_signed(type)) bits = rewrite::make(Op::Bitcast, type, expr.span, std::move(bits));
  return rewrite::convert(std::move(bits), Type::Exact);
}

ir::Expr Ranges::tidied(const ir::Expr& expr) const {
  return rewritten(expr, [&](ir::Expr part) {
    const ir::Expr* operand = wrapped_operand(part);
    return operand == nullptr ? std::move(part) : wrapped(*operand, part.args[0].type);
  });
}

}  // namespace kv::imported
