#include "passes/simplify/numbers.hpp"

#include <algorithm>

namespace kv::simplify {
namespace {

using ir::Op;
using ir::Type;

enum class Rounding { TowardsZero, Down };

Integer magnitude(const Interval& interval) { return std::max<Integer>(abs(interval.low), abs(interval.high)); }
bool is_power_of_two(const Integer& number) { return number > 0 && mpz_popcount(number.get_mpz_t()) == 1; }

// The least power of two above each of the numbers, and above the complement of each.
Integer bit_limit(const Interval& interval) {
  const Integer largest = std::max<Integer>(interval.high, ~interval.low);
  return largest == 0 ? Integer(1) : Integer(Integer(1) << mpz_sizeinbase(largest.get_mpz_t(), 2));
}

// Hashing adds and multiplies over and over. Past these sizes only the range is kept.
Term kept_small(Facts& facts, Term term) {
  constexpr size_t kMaxSummands = 24, kMaxDegree = 5, kMaxBits = 128;
  const auto is_long = [](const Integer& number) { return mpz_sizeinbase(number.get_mpz_t(), 2) > kMaxBits; };
  const bool large = term->summands.size() > kMaxSummands || degree(term) > kMaxDegree || is_long(term->constant) ||
                     std::ranges::any_of(term->summands, is_long, &logic::Summand::coefficient);
  return large ? facts.unknown(facts.range(term)) : term;
}

// The floor quotient, if the summands that the divisor does not divide lie between two of its multiples.
std::optional<Term> evident_quotient(Facts& facts, Term a, const Integer& divisor) {
  std::vector<logic::Summand> others = a->summands;
  std::erase_if(others, [&](const logic::Summand& summand) { return summand.coefficient % divisor == 0; });
  const Term rest = a->store->sum(a->constant, std::move(others));
  const Interval range = facts.range(rest);
  const Integer carry = logic::floor_divide(range.low, divisor);
  if (carry != logic::floor_divide(range.high, divisor)) return std::nullopt;
  return exact_quotient(a - rest + Integer(carry * divisor), divisor);
}

Term quotient_term(Facts& facts, Term a, Term b, Rounding rounding) {
  if (b.is_constant() && b->constant != 0) {
    if (const std::optional<Term> whole = exact_quotient(a, b->constant)) return *whole;
  }
  const Interval dividend = facts.range(a), divisor = facts.range(b);
  if (divisor.low < 1) {
    const Integer most = magnitude(dividend);
    const Interval range = {dividend.low >= 0 && divisor.low >= 0 ? 0 : Integer(-most), most};
    return rounding == Rounding::Down ? facts.unknown(range) : facts.applied(Op::Divide, Type::Exact, {a, b}, range);
  }
  const bool is_natural = facts.is_nonnegative(a);
  if (b.is_constant() && (is_natural || rounding == Rounding::Down)) {
    if (const std::optional<Term> whole = evident_quotient(facts, a, b->constant)) return *whole;
  }
  if (is_natural) rounding = Rounding::TowardsZero;
  const auto divided = [&](const Integer& x, const Integer& y) {
    return rounding == Rounding::Down ? logic::floor_divide(x, y) : Integer(x / y);
  };
  const Integer least = is_natural ? std::max<Integer>(dividend.low, 0) : dividend.low;
  const Interval range = {divided(least, least < 0 ? divisor.low : divisor.high),
                          divided(dividend.high, dividend.high < 0 ? divisor.high : divisor.low)};
  const Term q = facts.applied(rounding == Rounding::Down ? Op::ShiftRight : Op::Divide, Type::Exact, {a, b}, range);
  if (q.is_constant()) return q;
  const Term rest = a - q * b;
  facts.learn(less(rest, b));
  facts.learn(is_natural || rounding == Rounding::Down ? nonnegative(rest) : less(-b, rest));
  if (is_natural && !b.is_constant()) facts.learn(at_most(q, a));
  return q;
}

Term remainder_term(Facts& facts, Term a, Term b, Rounding rounding) {
  if (b.is_constant() && b->constant != 0 && exact_quotient(a, b->constant)) return facts.constant(0);
  const Interval divisor = facts.range(b);
  const Integer most = std::max<Integer>(magnitude(divisor) - 1, 0);
  const bool is_natural = facts.is_nonnegative(a);
  if (b.is_constant() && b->constant > 0 && (is_natural || rounding == Rounding::Down)) {
    if (const std::optional<Term> whole = evident_quotient(facts, a, b->constant)) return a - *whole * b;
  }
  if (!is_natural && rounding == Rounding::Down) return facts.applied(Op::BitAnd, Type::Exact, {a, b - 1}, {0, most});
  const Term q = quotient_term(facts, a, b, Rounding::TowardsZero);
  if (q.is_constant()) return a - q * b;
  const Term r = facts.applied(Op::Remainder, Type::Exact, {a, b}, {is_natural ? 0 : Integer(-most), most});
  if (divisor.low >= 0) facts.learn(less(r, b));
  if (is_natural && divisor.low >= 1) facts.learn(at_most(r, a - q * b));
  return r;
}

Term least_term(Facts& facts, Term a, Term b) {
  const Interval difference = facts.range(a - b);
  if (difference.high <= 0 || difference.low >= 0) return difference.high <= 0 ? a : b;
  const Interval first = facts.range(a), second = facts.range(b);
  const Term result =
      facts.applied(Op::Min, Type::Exact, {a, b}, {std::min(first.low, second.low), std::min(first.high, second.high)});
  facts.learn(at_most(result, a) && at_most(result, b));
  return result;
}

Term power_term(Facts& facts, Term count) {
  const Interval counts = facts.range(count);
  const auto power = [](const Integer& n) { return Integer(Integer(1) << std::clamp<Integer>(n, 0, 64).get_ui()); };
  return facts.applied(Op::ShiftLeft, Type::Exact, {count}, {power(counts.low), power(counts.high)});
}

Term bitwise_term(Facts& facts, Op op, Term a, Term b) {
  if (a.is_constant()) std::swap(a, b);
  if (a.is_constant()) {
    const Integer &x = a->constant, &y = b->constant;
    return facts.constant(op == Op::BitAnd ? Integer(x & y) : op == Op::BitOr ? Integer(x | y) : Integer(x ^ y));
  }
  const Interval first = facts.range(a), second = facts.range(b);
  if (op == Op::BitAnd && b.is_constant()) {
    if (is_power_of_two(b->constant + 1)) return remainder_term(facts, a, b + 1, Rounding::Down);
    // A mask that keeps all the high bits that `a` can have.
    const Integer mask = first.low >= 0 ? Integer(b->constant | -bit_limit(first)) : b->constant;
    if (is_power_of_two(-mask)) return quotient_term(facts, a, facts.constant(-mask), Rounding::Down) * Integer(-mask);
  }
  const auto lies_below = [&](const Interval& low, Term high) {
    return low.low >= 0 && exact_quotient(high, bit_limit(low));
  };
  if (lies_below(first, b) || lies_below(second, a)) return op == Op::BitAnd ? facts.constant(0) : a + b;
  const Integer limit = bit_limit(hull(first, second));
  Interval range = {first.low >= 0 && second.low >= 0 ? 0 : Integer(-limit), limit - 1};
  if (op == Op::BitAnd && first.low >= 0) range = meet(range, {0, first.high});
  if (op == Op::BitAnd && second.low >= 0) range = meet(range, {0, second.high});
  return facts.applied(op, Type::Exact, {a, b}, range);
}

Term unbounded_term(Facts& facts, Op op, Term a, Term b) {
  switch (op) {
    case Op::Negate: return -a;
    case Op::BitNot: return -a - 1;
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Min: return least_term(facts, a, b);
    case Op::Max: return -least_term(facts, -a, -b);
    case Op::Abs: {
      const Term result = -least_term(facts, -a, a);
      facts.learn(nonnegative(result));
      return result;
    }
    case Op::Divide: return quotient_term(facts, a, b, Rounding::TowardsZero);
    case Op::Remainder: return remainder_term(facts, a, b, Rounding::TowardsZero);
    case Op::CeilDivide:
      if (facts.range(b).low >= 1) return quotient_term(facts, a + b - 1, b, Rounding::Down);
      return -quotient_term(facts, -a, b, Rounding::Down);
    case Op::ShiftLeft: return a * power_term(facts, b);
    case Op::ShiftRight: return quotient_term(facts, a, power_term(facts, b), Rounding::Down);
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return bitwise_term(facts, op, a, b);
    default: throw std::logic_error("not an operation on integers");
  }
}

}  // namespace

Term exact_result(Facts& facts, Op op, Term a, Term b) { return kept_small(facts, unbounded_term(facts, op, a, b)); }

Term wrapped_term(Facts& facts, Term term, Type type) {
  const Interval range = Interval::of(type);
  const Integer modulus = range.high - range.low + 1;
  if (const Interval known = facts.range(term); known.high - known.low < modulus) {
    const Integer turns = logic::floor_divide(known.low - range.low, modulus);
    if (known.high - turns * modulus <= range.high) return term - Integer(turns * modulus);
  }
  return facts.applied(Op::Convert, type, {term}, range);
}

Term before_wrapping(Term term, Type type) {
  const logic::Atom atom = term.as_atom();
  const bool wraps = atom != nullptr && atom->function.op == Op::Convert && bytes(atom->function.type) >= bytes(type);
  return wraps ? before_wrapping(atom->args[0], type) : term;
}

std::optional<Term> exact_quotient(Term term, const Integer& divisor) {
  if (term->constant % divisor != 0) return std::nullopt;
  std::vector<logic::Summand> summands = term->summands;
  for (logic::Summand& summand : summands) {
    if (summand.coefficient % divisor != 0) return std::nullopt;
    summand.coefficient /= divisor;
  }
  return term->store->sum(term->constant / divisor, std::move(summands));
}

}  // namespace kv::simplify
