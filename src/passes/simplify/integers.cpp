// Chooses the type in which each integer operation is done: i32 or i64 wherever that gives the same value.
#include <algorithm>

#include "checker/ir/evaluate.hpp"
#include "checker/ir/query.hpp"
#include "passes/simplify/ranges.hpp"

namespace kv::simplify {
namespace {

bool is_shift(Op op) { return op == Op::ShiftLeft || op == Op::ShiftRight; }
bool is_division(Op op) { return op == Op::Divide || op == Op::Remainder || op == Op::CeilDivide; }

Op without_wrapping(Op op) {
  if (op == Op::WrappingAdd) return Op::Add;
  if (op == Op::WrappingSubtract) return Op::Subtract;
  return op == Op::WrappingMultiply ? Op::Multiply : op;
}

bool may_wrap(const Expr& expr) {
  constexpr std::array kGrowing = {Op::Negate, Op::Add, Op::Subtract, Op::Multiply, Op::BitNot, Op::ShiftLeft};
  return without_wrapping(expr.op) != expr.op ||
         (ir::is_unsigned(expr.type) && std::ranges::count(kGrowing, expr.op) > 0);
}

Expr operation_in(Type type, const Expr& old, Op op, const Value& a, const Value& b, bool is_safe) {
  Expr result = {.op = op, .type = type, .span = old.span};
  result.args.push_back(exactly_as(a.expr, type));
  if (old.args.size() > 1) result.args.push_back(is_shift(op) ? b.expr : exactly_as(b.expr, type));
  // LLVM writes `x - 1` as `x + -1`.
  Expr& last = result.args.back();
  if (op == Op::Add && is_constant(last) && last.value < 0 && rewrite::fits(-last.value, type)) {
    result.op = Op::Subtract;
    last.value = -last.value;
  }
  if (is_safe && can_be_marked(result)) result.value = 1;
  return rewrite::fold(std::move(result));
}

// Divides the factors and summands of an expression whose own arithmetic cannot overflow. The parts get no larger.
std::optional<Expr> divided_exactly(const Expr& expr, const Integer& divisor, const Faults& faults) {
  if (is_constant(expr)) {
    if (expr.value % divisor != 0) return std::nullopt;
    return rewrite::constant(expr.type, expr.value / divisor, expr.span);
  }
  const bool adds = expr.op == Op::Add || expr.op == Op::Subtract;
  const bool widens = expr.op == Op::Convert && is_marked(expr);
  if (!(adds || widens || expr.op == Op::Multiply) || !ir::is_signed(expr.type) || faults.at_root(expr)) {
    return std::nullopt;
  }
  Expr result = expr;
  for (Expr& arg : result.args) {
    std::optional<Expr> part = divided_exactly(arg, divisor, faults);
    if (part) arg = std::move(*part);
    if (part && !adds) return rewrite::fold(std::move(result));
    if (!part && adds) return std::nullopt;
  }
  return adds ? std::optional(rewrite::fold(std::move(result))) : std::nullopt;
}

bool is_choice_of_constants(const Expr& expr) {
  return expr.op == Op::Select && is_constant(expr.args[1]) && is_constant(expr.args[2]);
}

// The operation `old` inside each arm of the choice that is its last operand.
Expr in_each_arm(const Expr& old, const Expr& choice, const std::optional<Expr>& first = {}) {
  Expr result = {.op = Op::Select, .type = old.type, .args = {choice.args[0]}, .span = choice.span};
  for (size_t arm = 1; arm < 3; ++arm) {
    Expr& part = result.args.emplace_back(Expr{.op = old.op, .type = old.type, .span = old.span});
    if (first) part.args.push_back(exactly_as(*first, old.type));
    part.args.push_back(exactly_as(choice.args[arm], old.args[0].type));
  }
  return result;
}

// `a / c + (a % c != 0)`, for a variable and a positive constant.
bool rounds_quotient_up(const Expr& sum) {
  if (sum.op != Op::Add || sum.args[0].op != Op::Divide || sum.args[1].op != Op::Convert) return false;
  const Expr &a = sum.args[0].args[0], &c = sum.args[0].args[1], &test = sum.args[1].args[0];
  if (a.op != Op::Read || !a.args.empty() || c.op != Op::Constant || c.value < 1 || test.op != Op::NotEqual)
    return false;
  const Expr& rest = test.args[0];
  return rewrite::is_constant(test.args[1], 0) && rest.op == Op::Remainder && rest.args[0].op == Op::Read &&
         rest.args[0].symbol == a.symbol && rewrite::is_constant(rest.args[1]) && rest.args[1].value == c.value;
}

bool is_short(const Expr& expr) {
  int nodes = 0;
  ir::walk(expr, [&](const Expr& /*part*/) { ++nodes; });
  return nodes <= 16;
}

}  // namespace

Interval Ranges::range(const Value& value) {
  Interval known = facts_.range(value.term);
  if (value.expr.type == Type::Exact) return known;
  const Interval both = meet(known, Interval::of(value.expr.type));
  return both.low <= both.high ? both : Interval::of(value.expr.type);
}

bool Ranges::fits(const Value& value, Type type, Effort effort) {
  const Interval known = range(value), wanted = Interval::of(type);
  const bool searches = effort == Effort::Search;
  return (known.low >= wanted.low || (searches && facts_.is_nonnegative(value.term - wanted.low))) &&
         (known.high <= wanted.high || (searches && facts_.is_nonnegative(-value.term + wanted.high)));
}

// A narrower type than the original's would give the prover a harder obligation, so it must be evident.
std::optional<Type> Ranges::signed_type(std::initializer_list<const Value*> values, Term result, Type original) {
  for (const Type type : {Type::I32, Type::I64}) {
    const Effort effort = bytes(type) < bytes(original) ? Effort::Ranges : Effort::Search;
    const Value whole = {rewrite::constant(Type::Exact, 0, {}), result};
    if (std::ranges::all_of(values, [&](const Value* each) { return fits(*each, type, effort); }) &&
        fits(whole, type, effort)) {
      return type;
    }
  }
  return std::nullopt;
}

Type Ranges::common_type(std::initializer_list<const Value*> values, Type original) {
  const auto all_fit = [&](Type type) {
    return std::ranges::all_of(values, [&](const Value* each) { return fits(*each, type, Effort::Ranges); });
  };
  const auto is_unchanged = [&](const Value* each) { return each->expr.type == original; };
  if (original == Type::Exact) return original;
  if (all_fit(Type::I32)) return Type::I32;
  return std::ranges::all_of(values, is_unchanged) || !all_fit(Type::I64) ? original : Type::I64;
}

// Whether the divisor or the shift count is known to be in order. From here on it is.
bool Ranges::assume_defined(const Expr& old, const Value& a, const Value& b) {
  if (is_shift(old.op)) {
    const Interval counts = {0, ir::longest_shift(old.type)};
    const bool known = facts_.is_within(b.term, counts);
    facts_.learn(b.term, counts);
    return known;
  }
  if (!is_division(old.op)) return true;
  const Formula nonzero = !is_zero(b.term);
  const bool known = facts_.is_evident(nonzero);
  facts_.learn(nonzero);
  return known &&
         (!ir::is_signed(old.type) || range(b).low >= 0 || range(b).high < -1 || range(a).low > ir::lowest(old.type));
}

Value Ranges::integer_operation(const Expr& old) {
  if (rounds_quotient_up(old) && range(value(old.args[0].args[0])).low >= 0)
    return integer_operation({.op = Op::CeilDivide, .type = old.type, .args = old.args[0].args, .span = old.span});
  Value a = value(old.args[0]);
  Value b = old.args.size() > 1 ? value(old.args[1]) : a;
  // The prover knows the bits of `x & constant`, and not those of `x & y`.
  if (old.op == Op::BitAnd && is_choice_of_constants(b.expr) && is_short(a.expr) && !faults_.within(a.expr)) {
    return value(in_each_arm(old, b.expr, a.expr));
  }
  const bool is_defined = assume_defined(old, a, b);
  const Op op = without_wrapping(old.op);
  if (old.type == Type::Exact) {
    return {operation_in(old.type, old, op, a, b, false), exact_result(facts_, op, a.term, b.term)};
  }
  Value result =
      may_wrap(old) ? wrapping_operation(old, op, a, b, is_defined) : checked_operation(old, op, a, b, is_defined);
  if (faults_.at_root(result.expr)) return result;
  if (result.term == a.term && !faults_.within(b.expr)) return a;
  if (result.term == b.term && !faults_.within(a.expr)) return b;
  if (op == Op::Divide && is_constant(b.expr) && b.expr.value > 0) {
    if (std::optional<Expr> part = divided_exactly(a.expr, b.expr.value, faults_)) result.expr = std::move(*part);
  }
  return result;
}

// The operation in a signed type in which it gives `result` and has no fault of its own, if there is one.
std::optional<Value> Ranges::plain_operation(const Expr& old, Op op, const Value& a, const Value& b, Term result,
                                             bool is_defined) {
  std::optional<Type> type = signed_type({&a, is_shift(op) ? &a : &b}, result, old.type);
  if (!type) return std::nullopt;
  if (*type == Type::I32 && is_shift(op) && range(b).high > ir::longest_shift(Type::I32)) type = Type::I64;
  if (bytes(*type) != bytes(old.type)) {
    // Each width has its own shift counts, and its own lowest value to divide by -1.
    if (is_shift(op) && !is_defined && faults_.checks(Property::Overflow)) return std::nullopt;
    if (is_division(op) && range(b).low < 0) return std::nullopt;
  }
  return Value{operation_in(*type, old, op, a, b, is_defined), result};
}

Value Ranges::checked_operation(const Expr& old, Op op, const Value& a, const Value& b, bool is_defined) {
  const Term term = exact_result(facts_, op, a.term, b.term);
  const Interval allowed = Interval::of(old.type);
  const bool grows = ir::is_signed(old.type) && (op <= Op::Multiply || op == Op::ShiftLeft);
  const bool is_safe = !grows || (faults_.checks(Property::Overflow) ? facts_.is_within(term, allowed)
                                                                     : facts_.range(term).within(allowed));
  facts_.learn(term, allowed);
  if (is_safe && old.type != Type::I32) {
    if (std::optional<Value> plain = plain_operation(old, op, a, b, term, is_defined)) return std::move(*plain);
  }
  return {operation_in(old.type, old, op, a, b, is_safe && is_defined), term};
}

// Another value that a wrapping operation of this type cannot tell from it.
std::optional<Value> Ranges::congruent(const Value& value, Type type) {
  if (value.unwrapped && bytes(value.expr.type) >= bytes(type)) return *value.unwrapped;
  if (!is_constant(value.expr) || !ir::is_unsigned(type) || value.expr.value <= ir::highest(type) / 2) {
    return std::nullopt;
  }
  const Integer negative = value.expr.value - ir::highest(type) - 1;
  return Value{rewrite::constant(Type::I64, negative, value.expr.span), facts_.constant(negative)};
}

Value Ranges::wrapping_operation(const Expr& old, Op op, const Value& a, const Value& b, bool is_defined) {
  Value result = {operation_in(old.type, old, old.op, a, b, is_defined)};
  const auto fits_with = [&](const Value& x, const Value& y) {
    result.term = exact_result(facts_, op, x.term, y.term);
    const bool is_inside = facts_.is_within(result.term, Interval::of(old.type));
    std::optional<Value> plain = plain_operation(old, op, x, y, result.term, is_defined);
    if (plain && is_inside) result.expr = std::move(plain->expr);
    result.unwrapped = plain && !is_inside ? std::make_shared<const Value>(std::move(*plain)) : nullptr;
    return is_inside;
  };
  if (fits_with(a, b)) return result;
  const std::optional<Value> first = congruent(a, old.type);
  const std::optional<Value> second = is_shift(op) ? std::nullopt : congruent(b, old.type);
  if ((first || second) && fits_with(first.value_or(a), second.value_or(b))) return result;
  result.term = wrapped_term(facts_, result.term, old.type);
  return result;
}

Value Ranges::integer_conversion(const Expr& old) {
  Value operand = value(old.args[0]);
  if (old.type == Type::Exact) return {rewrite::convert(std::move(operand.expr), old.type), operand.term};
  if (fits(operand, old.type, Effort::Search)) return operand;
  if (is_choice_of_constants(operand.expr) && old.args[0].type != Type::Exact) {
    return value(in_each_arm(old, operand.expr));
  }
  if (old.op == Op::Convert && ir::is_signed(old.type)) {
    facts_.learn(operand.term, Interval::of(old.type));
    return {rewrite::convert(std::move(operand.expr), old.type), operand.term};
  }
  Value inner = congruent(operand, old.type).value_or(operand);
  if (inner.term != operand.term && fits(inner, old.type, Effort::Search)) return inner;
  Expr expr = std::move(operand.expr);
  if (old.op == Op::Convert || bytes(expr.type) != bytes(old.type)) {
    expr = old.op == Op::Convert
               ? rewrite::convert(std::move(expr), old.type)
               : rewrite::make(old.op, old.type, old.span, exactly_as(std::move(expr), old.args[0].type));
  } else {
    expr = rewrite::make(old.op, old.type, old.span, std::move(expr));
  }
  const Term raw = before_wrapping(inner.term, old.type);
  const bool is_inside = raw != inner.term && facts_.is_within(raw, Interval::of(old.type));
  const Term term = is_inside ? raw : wrapped_term(facts_, raw, old.type);
  return {std::move(expr), term, {}, std::make_shared<const Value>(std::move(inner))};
}

}  // namespace kv::simplify
