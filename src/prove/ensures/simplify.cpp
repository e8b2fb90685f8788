#include "prove/ensures/simplify.hpp"

#include <algorithm>

#include "checker/logic/traversal.hpp"

namespace kv::ensures_prover {

using logic::Atom;
using logic::AtomKind;
using logic::Formula;
using logic::Term;

namespace {

const Integer* constant_divisor(Atom atom, AtomKind kind) {
  const bool is_constant = atom->kind == kind && atom->args[1].is_constant() && atom->args[1]->constant > 1;
  return is_constant ? &atom->args[1]->constant : nullptr;
}

Atom sole_factor(const logic::Summand& summand) {
  return summand.monomial->factors.size() == 1 ? summand.monomial->factors[0] : nullptr;
}

// Toggles the bits whose exclusive or the bit is.
void toggle(std::map<int, Term>& bits, Term bit) {
  if (const Atom atom = bit.as_atom(); atom != nullptr && atom->kind == AtomKind::BitXor) {
    for (const Term operand : atom->args) toggle(bits, operand);
  } else if (bit != bit->store->constant(0) && bits.erase(bit.id()) == 0) {
    bits[bit.id()] = bit;
  }
}

}  // namespace

std::vector<Formula> parts_of(Formula formula) {
  return formula.is_conjunction() ? formula->parts : std::vector<Formula>{formula};
}

bool mentions(Term term, const std::vector<Term>& variables) {
  return logic::contains(term, [&](Atom atom) { return std::ranges::count(variables, atom, &Term::as_atom) > 0; });
}

size_t size_of(Formula formula) {
  size_t atoms = 0;
  logic::AtomWalk([&](Atom) { return ++atoms > 0; })(formula);
  return atoms;
}

bool is_bound(Formula formula) {
  if (!formula.is_inequality() || formula->term->summands.size() != 1) return false;
  const Atom atom = sole_factor(formula->term->summands[0]);
  return atom != nullptr && atom->kind == AtomKind::Apply;
}

logic::Arithmetic ranges_under(logic::Arithmetic& model, Formula known, Formula guard, const std::vector<Term>& terms) {
  logic::Arithmetic ranges;
  logic::AtomWalk copy([&](Atom atom) {
    const Term term = atom->store->term(atom);
    if (atom->kind == AtomKind::Apply) ranges.narrow(term, model.range(term));
    return true;
  });
  copy(known);
  copy(guard);
  for (const Term term : terms) copy(term);
  for (const Formula part : parts_of(known && guard)) {
    if (is_bound(part)) ranges.learn(part);
  }
  ranges.learn(known);
  return ranges;
}

Term Simplifier::rebuilt(Atom atom) {
  if (const auto found = atoms_.find(atom); found != atoms_.end()) return found->second;
  std::vector<Term> args;
  args.reserve(atom->args.size());
  for (const Term arg : atom->args) args.push_back((*this)(arg));
  Term result;
  switch (atom->kind) {
    case AtomKind::Apply: result = atom->store->apply(atom->function, std::move(args)); break;
    case AtomKind::Quotient: result = divided(args[0], args[1]).first; break;
    case AtomKind::Remainder: result = divided(args[0], args[1]).second; break;
    case AtomKind::Choice: result = choice((*this)(atom->condition), args[0], args[1]); break;
    case AtomKind::BitAnd: result = bit_and(args[0], args[1]); break;
    case AtomKind::BitXor: result = exclusive_or(args[0], args[1]); break;
  }
  return atoms_[atom] = result;
}

// For b = c * stride and a = stride * whole + rest, with rest below the stride, only `whole` is left to divide by c.
Simplifier::Division Simplifier::divided(Term a, Term b) {
  if (b.is_constant() && b->constant > 0) return by_constant(a, b->constant);
  logic::Store& store = *a->store;
  if (holds_ && b->constant == 0 && b->summands.size() == 1 && b->summands[0].coefficient > 0) {
    const logic::Monomial divisor = b->summands[0].monomial;
    const Term stride = store.sum(0, {{divisor, 1}});
    Term whole = store.constant(0);
    for (const logic::Summand& summand : a->summands) {
      std::vector<Atom> others = summand.monomial->factors;
      for (const Atom factor : divisor->factors) {
        if (const auto found = std::ranges::find(others, factor); found != others.end()) others.erase(found);
      }
      if (others.size() + divisor->factors.size() != summand.monomial->factors.size()) continue;
      Term multiple = store.constant(summand.coefficient);
      for (const Atom factor : others) multiple = multiple * store.term(factor);
      whole = whole + multiple;
    }
    const Term rest = a - whole * stride;
    if (holds_(below(rest, stride))) {
      const Term count = store.constant(b->summands[0].coefficient);
      return {math_.floor_quotient(whole, count), math_.floor_remainder(whole, count) * stride + rest};
    }
  }
  return {math_.floor_quotient(a, b), math_.floor_remainder(a, b)};
}

Simplifier::Division Simplifier::by_constant(Term a, const Integer& b) {
  const Term divisor = a->store->constant(b);
  if (b == 1 || a.is_constant() || logic::Arithmetic::is_table(a))
    return {math_.floor_quotient(a, divisor), math_.floor_remainder(a, divisor)};
  const std::pair key(a.id(), b);
  if (const auto found = divisions_.find(key); found != divisions_.end()) return found->second;
  if (const std::optional<Division> division = by_digits(a, b)) return divisions_[key] = *division;
  // The digits carry, but the lowest ones may still stay out of it.
  for (const logic::Summand& each : a->summands) {
    const Integer unit = gcd(b, each.coefficient);
    if (unit == 1 || unit == b) continue;
    if (const std::optional<Division> low = by_digits(a, unit)) {
      const auto [whole, rest] = by_constant(low->first, b / unit);
      return divisions_[key] = {whole, rest * unit + low->second};
    }
  }
  return divisions_[key] = {math_.floor_quotient(a, divisor), math_.floor_remainder(a, divisor)};
}

// Divides each summand by itself, which is right if what is left of them cannot add up to a carry.
std::optional<Simplifier::Division> Simplifier::by_digits(Term a, const Integer& b) {
  logic::Store& store = *a->store;
  Term whole = store.constant(0), rest = store.constant(a->constant);
  for (const logic::Summand& summand : a->summands) {
    const auto& [monomial, weight] = summand;
    const Atom atom = sole_factor(summand);
    if (weight % b == 0) {
      whole = whole + store.sum(0, {{monomial, weight / b}});
    } else if (atom != nullptr && weight > 0 && b % weight == 0) {
      const auto [high, low] = split(atom, b / weight);
      whole = whole + high;
      rest = rest + low * weight;
    } else {
      rest = rest + store.sum(0, {summand});
    }
  }
  const logic::Interval range = math_.range(rest);
  const Integer carry = logic::floor_divide(range.low, b);
  if (carry != logic::floor_divide(range.high, b)) return std::nullopt;
  return Division{with_digits_joined(whole + carry), with_digits_joined(rest - carry * b)};
}

Simplifier::Division Simplifier::split(Atom atom, const Integer& b) {
  const Term term = atom->store->term(atom), divisor = atom->store->constant(b);
  const Division plain = {math_.floor_quotient(term, divisor), math_.floor_remainder(term, divisor)};
  if (plain.first.is_constant()) return plain;
  if (const Integer* first = constant_divisor(atom, AtomKind::Quotient)) {
    const Term dividend = atom->args[0];
    const bool is_plain = dividend.as_atom() == nullptr;
    return {is_plain ? math_.floor_quotient(dividend, divisor * *first) : by_constant(dividend, b * *first).first,
            plain.second};
  }
  if (const Integer* modulus = constant_divisor(atom, AtomKind::Remainder); modulus != nullptr && *modulus % b == 0) {
    const auto [high, low] = by_constant(atom->args[0], b);
    return {by_constant(high, *modulus / b).second, low};
  }
  if (atom->kind == AtomKind::BitXor && mpz_popcount(b.get_mpz_t()) == 1) {
    const Division left = by_constant(atom->args[0], b), right = by_constant(atom->args[1], b);
    const Term high = exclusive_or(left.first, right.first);
    return {high, exclusive_or(left.second, right.second)};
  }
  return plain;
}

// A swizzle that is applied twice cancels bit by bit.
Term Simplifier::exclusive_or(Term a, Term b) {
  constexpr int kMostBits = 12;
  const Term plain = bit_xor(a, b);
  const logic::Interval range = math_.range(plain);
  if (plain.as_atom() == nullptr || plain == a || plain == b || !range.within({0, (1 << kMostBits) - 1})) return plain;
  Term total = a->store->constant(0);
  for (int weight = 1; weight <= range.high; weight *= 2) {
    std::map<int, Term> bits;
    for (const Term operand : {a, b}) toggle(bits, by_constant(by_constant(operand, weight).first, 2).second);
    if (bits.size() > 1) return with_high_bits_apart(a, b);
    if (!bits.empty()) total = total + bits.begin()->second * weight;
  }
  return with_digits_joined(total);
}

// The bits that only one operand has pass through.
Term Simplifier::with_high_bits_apart(Term a, Term b) {
  if (math_.range(a).high < math_.range(b).high) std::swap(a, b);
  const Integer span = Integer(1) << mpz_sizeinbase(math_.range(b).high.get_mpz_t(), 2);
  const auto [high, low] = by_constant(a, span);
  return high * span + bit_xor(low, b);
}

// Two neighbouring runs of a number's digits make one.
Term Simplifier::with_digits_joined(Term term) {
  logic::Store& store = *term->store;
  for (const logic::Summand& lower : term->summands) {
    const Atom low = sole_factor(lower);
    // A number without its high digits.
    for (const logic::Summand& upper : term->summands) {
      const Atom high = sole_factor(upper);
      const Integer* unit = high != nullptr ? constant_divisor(high, AtomKind::Quotient) : nullptr;
      if (unit == nullptr || low == nullptr || high->args[0].as_atom() != low ||
          upper.coefficient != -lower.coefficient * *unit)
        continue;
      const Term rest = remainder(high->args[0], high->args[1]);
      return with_digits_joined(term - store.sum(0, {lower, upper}) + rest * lower.coefficient);
    }
    const Integer* span = low != nullptr ? constant_divisor(low, AtomKind::Remainder) : nullptr;
    for (size_t i = 0; span != nullptr && i < term->summands.size(); ++i) {
      const logic::Summand& upper = term->summands[i];
      const Atom high = sole_factor(upper);
      if (high == nullptr || upper.coefficient != lower.coefficient * *span) continue;
      const Term number = low->args[0], above = by_constant(number, *span).first;
      Term joined = store.term(high) == above ? number : Term();
      if (const Integer* more = constant_divisor(high, AtomKind::Remainder); more != nullptr && high->args[0] == above)
        joined = math_.floor_remainder(number, store.constant(*span * *more));
      if (joined) return with_digits_joined(term - store.sum(0, {lower, upper}) + joined * lower.coefficient);
    }
  }
  return term;
}

// b * (a div b) + a mod b is a.
Term Simplifier::recombined(Term term) {
  logic::Store& store = *term->store;
  const auto count = [](Term sum, Atom atom) {
    return std::ranges::count_if(sum->summands, [&](const logic::Summand& summand) {
      return std::ranges::count(summand.monomial->factors, atom) > 0;
    });
  };
  for (const auto& [monomial, coefficient] : term->summands) {
    for (const Atom rest : monomial->factors) {
      if (rest->kind != AtomKind::Remainder) continue;
      const Term whole = quotient(rest->args[0], rest->args[1]);
      if (whole.as_atom() == nullptr || count(term, whole.as_atom()) == 0) continue;
      Term weight = store.constant(coefficient);
      for (const Atom factor : monomial->factors) weight = factor == rest ? weight : weight * store.term(factor);
      const Term joined = term + weight * (rest->args[0] - rest->args[1] * whole - store.term(rest));
      const auto pieces = [&](Term sum) { return count(sum, whole.as_atom()) + count(sum, rest); };
      if (pieces(joined) + 1 < pieces(term)) return recombined(joined);
    }
  }
  return term;
}

Term Simplifier::operator()(Term term) {
  Term total = term->store->constant(term->constant);
  for (const auto& [monomial, coefficient] : term->summands) {
    Term product = term->store->constant(coefficient);
    for (const Atom factor : monomial->factors) product = product * rebuilt(factor);
    total = total + product;
  }
  return recombined(with_digits_joined(total));
}

Formula Simplifier::operator()(Formula formula) {
  if (formula.negated()) return !(*this)(!formula);
  if (formula.is_inequality()) return math_.nonnegative((*this)(formula->term));
  std::vector<Formula> parts = formula->parts;
  for (Formula& part : parts) part = (*this)(part);
  return formula->store->all(parts);
}

}  // namespace kv::ensures_prover
