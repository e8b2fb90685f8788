#include "checker/logic/arithmetic.hpp"

#include <algorithm>

#include "checker/logic/traversal.hpp"

namespace kv::logic {
namespace {

bool is_infinite(const Integer& bound) { return mpz_cmpabs(bound.get_mpz_t(), Interval::infinity().get_mpz_t()) >= 0; }

// Widens, so that a low bound is never +infinity and a high bound never -infinity.
Interval saturated(Interval interval) {
  const Integer& infinity = Interval::infinity();
  if (is_infinite(interval.low)) interval.low = interval.low < 0 ? Integer(-infinity) : Integer(infinity - 1);
  if (is_infinite(interval.high)) interval.high = interval.high > 0 ? infinity : Integer(1 - infinity);
  return interval;
}

Interval plus(const Interval& a, const Interval& b) {
  return saturated({is_infinite(a.low) || is_infinite(b.low) ? Integer(-Interval::infinity()) : Integer(a.low + b.low),
                    is_infinite(a.high) || is_infinite(b.high) ? Interval::infinity() : Integer(a.high + b.high)});
}

// An infinite bound times a non-zero integer saturates to infinity again.
Interval times(const Interval& a, const Interval& b) {
  const std::array<Integer, 4> corners = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  return saturated({*std::ranges::min_element(corners), *std::ranges::max_element(corners)});
}

Interval meet(const Interval& a, const Interval& b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }

Interval quotient_range(const Interval& a, const Interval& b) {
  if (b.low < 1 || b.high < 1) return {};
  Interval result;
  if (!is_infinite(a.low)) result.low = floor_divide(a.low, a.low < 0 ? b.low : b.high);
  if (!is_infinite(a.high)) result.high = floor_divide(a.high, a.high < 0 ? b.high : b.low);
  return result;
}

// Bit operations need no more bits than their operands have.
Interval bitwise_range(const Interval& a, const Interval& b) {
  const Integer largest = std::max<Integer>({a.high, b.high, ~a.low, ~b.low, 0});
  if (is_infinite(largest + 1)) return {};
  const Integer power = Integer(1) << mpz_sizeinbase(largest.get_mpz_t(), 2);
  return saturated({a.low >= 0 && b.low >= 0 ? Integer(0) : Integer(-power), power - 1});
}

// The choice in `a * choice + b`, if the term has that form.
Atom sole_choice(Term term) {
  const bool is_single = term->summands.size() == 1 && term->summands[0].monomial->factors.size() == 1;
  const Atom atom = is_single ? term->summands[0].monomial->factors[0] : nullptr;
  return atom != nullptr && atom->kind == AtomKind::Choice ? atom : nullptr;
}

bool has_few_cases(Term term, int& cases_left) {
  if (term.is_constant()) return --cases_left >= 0;
  const Atom branch = sole_choice(term);
  const auto is_foreign = [](Atom atom) { return atom->kind == AtomKind::Apply && !atom->has_role(Role::Iteration); };
  return branch != nullptr && !contains(branch->condition, is_foreign) && has_few_cases(branch->args[0], cases_left) &&
         has_few_cases(branch->args[1], cases_left);
}

}  // namespace

bool Arithmetic::is_table(Term term) {
  int cases_left = 130;
  return !term.is_constant() && has_few_cases(term, cases_left);
}

Term Arithmetic::by_cases(Term table, const std::function<Term(Term)>& operation) {
  const Atom branch = sole_choice(table);
  if (branch == nullptr) return operation(table);
  const auto arm = [&](size_t which) {
    return by_cases(branch->args[which] * table->summands[0].coefficient + table->constant, operation);
  };
  const Term then = arm(0);
  return choice(branch->condition, then, arm(1));
}

const Integer& Interval::infinity() {
  static const Integer value = Integer(1) << 250;
  return value;
}

Interval Interval::of(ir::Type type) {
  return type == ir::Type::Exact ? Interval{} : Interval{ir::lowest(type), ir::highest(type)};
}

Formula inside(Term term, const Interval& interval) {
  const Formula always = term->store->truth(true);
  const Formula above = is_infinite(interval.low) ? always : nonnegative(term - interval.low);
  return above && (is_infinite(interval.high) ? always : nonnegative(-term + interval.high));
}

Interval Arithmetic::declared(const Function& function) const {
  const auto found = functions_.find(function);
  return found == functions_.end() ? Interval{} : found->second;
}

Interval Arithmetic::atom_range(Atom atom) {
  if (const auto found = atoms_.find(atom); found != atoms_.end()) return found->second;
  if (atom->kind == AtomKind::Apply) return declared(atom->function);
  const Interval a = range(atom->args[0]);
  const Interval b = range(atom->args[1]);
  Interval result;
  switch (atom->kind) {
    case AtomKind::Quotient: result = quotient_range(a, b); break;
    case AtomKind::Remainder:
      if (b.low >= 1) result = plus({0, b.high}, {0, -1});
      if (b.low >= 1 && a.low >= 0) result.high = std::min(result.high, a.high);
      break;
    case AtomKind::Choice: result = {std::min(a.low, b.low), std::max(a.high, b.high)}; break;
    case AtomKind::BitAnd:
      result = bitwise_range(a, b);
      if (a.low >= 0) result = meet(result, {0, a.high});
      if (b.low >= 0) result = meet(result, {0, b.high});
      break;
    case AtomKind::BitXor: result = bitwise_range(a, b); break;
    case AtomKind::Apply: break;
  }
  return atoms_[atom] = result;
}

Interval Arithmetic::range(Term term) {
  term->store->spend(term->summands.size());
  Interval total = saturated({term->constant, term->constant});
  for (const auto& [monomial, coefficient] : term->summands) {
    Interval summand = saturated({coefficient, coefficient});
    for (const Atom factor : monomial->factors) summand = times(summand, atom_range(factor));
    total = plus(total, summand);
  }
  const auto narrowed = narrowed_terms_.find(term.id());
  return narrowed == narrowed_terms_.end() ? total : meet(total, narrowed->second);
}

void Arithmetic::narrow(Term term, const Interval& interval) {
  if (term.is_constant()) return;
  const Interval narrower = meet(range(term), saturated(interval));
  const auto& [monomial, coefficient] = term->summands[0];
  if (term->summands.size() == 1 && monomial->factors.size() == 1 && ::abs(coefficient) == 1) {
    const Interval shifted = plus(narrower, saturated({-term->constant, -term->constant}));
    atoms_[monomial->factors[0]] = meet(atom_range(monomial->factors[0]), times(shifted, {coefficient, coefficient}));
  } else {
    narrowed_terms_[term.id()] = narrower;
  }
}

void Arithmetic::learn(Formula formula) {
  if (formula.is_inequality()) {
    const Term whole = formula.nonnegative_term();
    narrow(whole, {.low = 0});
    for (const Summand& summand : whole->summands) {
      const Term part = whole->store->sum(0, {summand});
      narrow(part, {.low = -range(whole - part).high});
    }
  }
  if (!formula.is_conjunction()) return;
  for (const Formula part : formula->parts) learn(part);
}

Formula Arithmetic::nonnegative(Term term) {
  const Interval interval = range(term);
  if (interval.low >= 0 || interval.high < 0) return term->store->truth(interval.low >= 0);
  return logic::nonnegative(term);
}

Formula Arithmetic::fits(Term term, const Interval& interval) {
  const Interval known = range(term);
  Interval open;
  if (known.low < interval.low) open.low = interval.low;
  if (known.high > interval.high) open.high = interval.high;
  return inside(term, open);
}

Term Arithmetic::min(Term a, Term b) {
  const Term result = choice(at_most(a, b), a, b);
  if (result != a && result != b) narrow(result, {.high = std::min(range(a).high, range(b).high)});
  return result;
}

// Cancels a factor that a constant divisor shares with the dividend, and a quotient that the ranges decide.
std::pair<Term, Term> Arithmetic::divide(Term a, Term b) {
  Store& store = *a->store;
  if (b.is_constant() && is_table(a)) {
    const Term whole = by_cases(a, [&](Term each) { return quotient(each, b); });
    return {whole, by_cases(a, [&](Term each) { return remainder(each, b); })};
  }
  const Term rest = remainder(a, b);
  if (!b.is_constant() || b->constant <= 1 || rest.is_constant()) return {quotient(a, b), rest};
  const Term dividend = rest.as_atom()->args[0];
  const Term whole = quotient(a - dividend, b);
  Integer common = gcd(b->constant, dividend->constant);
  for (const Summand& summand : dividend->summands) common = gcd(common, summand.coefficient);
  if (common > 1) {
    const auto [more, left] = divide(quotient(dividend, store.constant(common)), store.constant(b->constant / common));
    return {whole + more, left * common};
  }
  const Interval carry = quotient_range(range(dividend), range(b));
  if (carry.low == carry.high) return {whole + carry.low, dividend - carry.low * b->constant};
  return {quotient(a, b), rest};
}

Term Arithmetic::truncated_quotient(Term a, Term b) {
  const auto by_positive = [&](Term divisor) {
    return cases(
        nonnegative(a), [&] { return floor_quotient(a, divisor); }, [&] { return -floor_quotient(-a, divisor); });
  };
  return cases(
      nonnegative(b), [&] { return by_positive(b); }, [&] { return -by_positive(-b); });
}

Term Arithmetic::truncated_remainder(Term a, Term b) {
  const Term divisor = abs(b);
  return cases(
      nonnegative(a), [&] { return floor_remainder(a, divisor); }, [&] { return -floor_remainder(-a, divisor); });
}

Term Arithmetic::ceiling_quotient(Term a, Term b) {
  return cases(
      nonnegative(b), [&] { return floor_quotient(a - 1, b) + 1; }, [&] { return -floor_quotient(a, -b); });
}

Term Arithmetic::wrap(Term term, ir::Type type) {
  const Interval bounds = Interval::of(type);
  if (range(term).within(bounds)) return term;
  return floor_remainder(term - bounds.low, term->store->constant(bounds.high - bounds.low + 1)) + bounds.low;
}

Term Arithmetic::bit_and(Term a, Term b) {
  if (a.is_constant()) std::swap(a, b);
  if (!b.is_constant()) return logic::bit_and(a, b);
  const auto is_power_of_two = [](const Integer& number) { return mpz_popcount(number.get_mpz_t()) == 1; };
  if (is_power_of_two(b->constant + 1)) return floor_remainder(a, b + 1);
  if (is_power_of_two(-b->constant)) return floor_quotient(a, -b) * -b;
  return logic::bit_and(a, b);
}

Term Arithmetic::bit_or(Term a, Term b) {
  const auto fills_low_zeros = [&](Term low, Term high) {
    const Term power = low->store->constant(bitwise_range(range(low), range(low)).high + 1);
    return nonnegative(low).is_true() && less(low, power).is_true() && is_zero(floor_remainder(high, power)).is_true();
  };
  if (fills_low_zeros(a, b) || fills_low_zeros(b, a)) return a + b;
  return a.is_constant() || b.is_constant() ? a + b - bit_and(a, b) : bit_xor(a, b) + bit_and(a, b);
}

Term Arithmetic::shift(Term value, Term count, int max_count, bool left) {
  const Interval counts = range(count);
  const auto clamped = [&](const Integer& bound) { return std::clamp<Integer>(bound, 0, max_count).get_ui(); };
  const auto by = [&](unsigned long bits) {
    const Term power = value->store->constant(Integer(1) << bits);
    return left ? value * power : floor_quotient(value, power);
  };
  Term result = by(clamped(counts.high));
  for (unsigned long bits = clamped(counts.high); bits > clamped(counts.low); --bits) {
    result = choice(logic::nonnegative(count - bits), result, by(bits - 1));
  }
  return result;
}

}  // namespace kv::logic
