#include "passes/simplify/facts.hpp"

#include <algorithm>
#include <span>

namespace kv::simplify {

using logic::Atom;
using logic::Monomial;
using logic::Summand;

namespace {

constexpr int kSearchSteps = 48;
constexpr size_t kFactsTried = 16;
constexpr int kLearningDepth = 3;

Interval scaled(const Interval& a, const Integer& factor) {
  return factor < 0 ? Interval{a.high * factor, a.low * factor} : Interval{a.low * factor, a.high * factor};
}

// The part of a term that is neither its constant nor its common factor.
Term primitive(Term term) {
  const Term normal = nonnegative(term)->term;
  return normal - normal->constant;
}

// The x for which `factor * x >= least`, among `known`.
Interval solved(const Integer& factor, const Integer& least, Interval known) {
  if (factor > 0) {
    known.low = -logic::floor_divide(-least, factor);
  } else {
    known.high = logic::floor_divide(least, factor);
  }
  return known;
}

}  // namespace

Interval meet(const Interval& a, const Interval& b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }
Interval hull(const Interval& a, const Interval& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Facts::Scope::~Scope() {
  for (; facts_.undo_.size() > size_; facts_.undo_.pop_back()) facts_.undo_.back()();
}

Term Facts::unknown(const Interval& interval) {
  const Term term = store_.apply({logic::Role::Value, ++unknowns_});
  atoms_.emplace(term.as_atom(), AtomFacts{interval, unknowns_});
  return term;
}

Term Facts::applied(ir::Op op, ir::Type type, std::vector<Term> args, const Interval& interval) {
  static const Interval widest = {-(Integer(1) << 128), Integer(1) << 128};
  if (interval.low == interval.high) return constant(interval.low);
  if (!interval.within(widest)) return unknown(interval);
  int newest = 0;
  for (const Term arg : args) {
    if (!arg.is_constant()) newest = std::max(newest, atoms_.at(newest_first(leading(arg).monomial)[0]).age);
  }
  const Term term = store_.apply(logic::Function::operation(logic::Role::Operation, op, type), std::move(args));
  narrow(atoms_.try_emplace(term.as_atom(), AtomFacts{widest, newest}).first->second.range, interval);
  return term;
}

bool Facts::is_settled(Term term, int age) const {
  return term.is_constant() || atoms_.at(newest_first(leading(term).monomial)[0]).age <= age;
}

bool Facts::is_newer(Atom a, Atom b) const {
  return std::pair(atoms_.at(a).age, a->id) > std::pair(atoms_.at(b).age, b->id);
}

std::vector<Atom> Facts::newest_first(Monomial monomial) const {
  std::vector<Atom> factors = monomial->factors;
  std::ranges::sort(factors, [&](Atom a, Atom b) { return is_newer(a, b); });
  return factors;
}

const Summand& Facts::leading(Term term) const {
  const Summand* best = nullptr;
  std::vector<Atom> best_factors;
  for (const Summand& summand : term->summands) {
    std::vector<Atom> factors = newest_first(summand.monomial);
    if (std::ranges::lexicographical_compare(best_factors, factors, [&](Atom a, Atom b) { return is_newer(b, a); })) {
      best = &summand;
      best_factors = std::move(factors);
    }
  }
  return *best;
}

Interval Facts::range(Monomial monomial) const {
  Interval result = atoms_.at(monomial->factors[0]).range;
  for (const Atom factor : std::span(monomial->factors).subspan(1)) {
    const Interval& other = atoms_.at(factor).range;
    result = hull(scaled(result, other.low), scaled(result, other.high));
  }
  const auto known = monomial->factors.size() > 1 ? products_.find(monomial) : products_.end();
  if (known == products_.end()) return result;
  const Interval both = meet(result, known->second);
  return both.low <= both.high ? both : result;
}

Interval Facts::range(const Summand& summand) const { return scaled(range(summand.monomial), summand.coefficient); }

Interval Facts::range(Term term) {
  Interval total = {term->constant, term->constant};
  for (const Summand& summand : term->summands) {
    const Interval part = range(summand);
    total.low += part.low;
    total.high += part.high;
  }
  if (term->summands.size() < 2) return total;
  const Term core = primitive(term);
  const auto known = sums_.find(core.id());
  if (known == sums_.end()) return total;
  const Interval part = scaled(known->second, term->summands[0].coefficient / core->summands[0].coefficient);
  const Interval both = meet(total, {part.low + term->constant, part.high + term->constant});
  return both.low <= both.high ? both : total;
}

bool Facts::is_evident(Formula formula) {
  store_.spend(1);
  if (formula.is_inequality()) return range(formula.nonnegative_term()).low >= 0;
  if (!formula.negated()) return std::ranges::all_of(formula->parts, [&](Formula part) { return is_evident(part); });
  return formulas_[formula.id()] ||
         std::ranges::any_of(formula->parts, [&](Formula part) { return is_evident(!part); });
}

// Each step cancels the leading monomial against a nonnegative multiple of a fact, or against its own bound.
bool Facts::search(Term term, int& fuel) {
  const Interval known = range(term);
  if (known.low >= 0) return true;
  if (known.high < 0 || --fuel < 0 || --searches_left_ < 0) return false;
  const Summand& lead = leading(term);
  const Atom newest = newest_first(lead.monomial)[0];
  const AtomFacts& about = atoms_.at(newest);
  const auto reduces_by = [&](Term fact) {
    const Summand& other = leading(fact);
    const std::vector<Atom>&whole = lead.monomial->factors, &part = other.monomial->factors;
    if (sgn(other.coefficient) != sgn(lead.coefficient)) return false;
    if (!std::ranges::includes(whole, part, {}, &logic::AtomNode::id, &logic::AtomNode::id)) return false;
    std::vector<Atom> rest;
    std::ranges::set_difference(whole, part, std::back_inserter(rest), {}, &logic::AtomNode::id, &logic::AtomNode::id);
    const Term multiplier = rest.empty() ? constant(1) : store_.sum(0, {{store_.monomial(std::move(rest)), 1}});
    if (range(multiplier).low < 0) return false;
    const Integer scale = abs(other.coefficient);
    return search(term * scale - fact * multiplier * Integer(abs(lead.coefficient)) + Integer(scale - 1), fuel);
  };
  for (size_t tried = 0; tried < std::min(about.led.size(), kFactsTried) && fuel > 0; ++tried) {
    if (reduces_by(about.led[about.led.size() - 1 - tried])) return true;
  }
  const Term atom = store_.term(newest);
  if (lead.monomial->factors.size() > 1 &&
      reduces_by(lead.coefficient > 0 ? atom - about.range.low : -atom + about.range.high)) {
    return true;
  }
  return search(term - store_.sum(-range(lead).low, {lead}), fuel);
}

bool Facts::is_nonnegative(Term term) {
  int fuel = kSearchSteps;
  try {
    return search(term, fuel);
  } catch (const logic::TooLarge&) {
    return false;
  }
}

bool Facts::is_within(Term term, const Interval& interval) {
  return range(term).within(interval) || (is_nonnegative(term - interval.low) && is_nonnegative(-term + interval.high));
}

void Facts::narrow(Interval& known, const Interval& interval) {
  Interval both = meet(known, interval);
  if (both.low > both.high || known.within(both)) return;
  undo_.emplace_back([&known, old = std::exchange(known, std::move(both))] { known = old; });
}

void Facts::narrow(Monomial monomial, const Interval& interval, int depth) {
  const Interval before = range(monomial);
  if (before.within(interval)) return;
  const std::vector<Atom>& factors = monomial->factors;
  if (factors.size() == 1) {
    narrow(atoms_.at(factors[0]).range, interval);
    for (const Monomial product : std::vector(atoms_.at(factors[0]).products)) {
      if (interval.low > std::max<Integer>(before.low, -1)) narrow_factors(product, depth + 1);
    }
    return learn_dividend(factors[0], depth);
  }
  const auto [product, is_new] = products_.try_emplace(monomial, before);
  if (is_new) {
    for (const Atom factor : factors) atoms_.at(factor).products.push_back(monomial);
    undo_.emplace_back([this, monomial] {
      products_.erase(monomial);
      for (const Atom factor : monomial->factors) atoms_.at(factor).products.pop_back();
    });
  }
  narrow(product->second, interval);
  narrow_factors(monomial, depth);
}

void Facts::narrow_factors(Monomial product, int depth) {
  const std::vector<Atom>& factors = product->factors;
  const auto may_be_negative = [&](Atom factor) { return atoms_.at(factor).range.low < 0; };
  if (depth > kLearningDepth || std::ranges::any_of(factors, may_be_negative)) return;
  const Interval interval = range(product);
  for (size_t i = 0; i < factors.size(); ++i) {
    Integer others = 1;
    for (size_t j = 0; j < factors.size(); ++j) others *= j == i ? 1 : atoms_.at(factors[j]).range.low;
    Interval bound = atoms_.at(factors[i]).range;
    if (interval.low > 0 && bound.low == 0) bound.low = 1;
    if (others > 0) bound.high = interval.high / others;
    narrow(store_.monomial({factors[i]}), bound, depth);
  }
}

// A grid of `n / 256` blocks that runs says much about n.
void Facts::learn_dividend(Atom quotient, int depth) {
  if (quotient->function.op != ir::Op::Divide && quotient->function.op != ir::Op::ShiftRight) return;
  const Term dividend = quotient->args[0], divisor = quotient->args[1];
  if (range(divisor).low < 1) return;
  const Interval known = atoms_.at(quotient).range;
  if (known.high >= 0) learn_nonnegative(divisor * Integer(known.high + 1) - 1 - dividend, depth + 1);
  if (known.low < 1) return;
  learn_nonnegative(dividend - divisor * known.low, depth + 1);
  learn_nonnegative(dividend - divisor * store_.term(quotient), depth + 1);
}

void Facts::learn_nonnegative(Term term, int depth) {
  const Interval before = range(term);
  if (before.low >= 0 || before.high < 0 || depth > kLearningDepth) return;
  term = nonnegative(term).nonnegative_term();
  if (term->summands.size() > 1) {
    const Term core = primitive(term);
    const auto [sum, is_new] = sums_.try_emplace(core.id(), range(core));
    if (is_new) undo_.emplace_back([this, core] { sums_.erase(core.id()); });
    narrow(sum->second, solved(sgn(term->summands[0].coefficient), -term->constant, sum->second));
  }
  const Summand& lead = leading(term);
  if (term->summands.size() > 1 || lead.monomial->factors.size() > 1) {
    std::vector<Term>& led = atoms_.at(newest_first(lead.monomial)[0]).led;
    led.push_back(term);
    undo_.emplace_back([&led] { led.pop_back(); });
  }
  std::vector<Integer> most;
  Integer total = term->constant;
  for (const Summand& summand : term->summands) total += most.emplace_back(range(summand).high);
  for (size_t i = 0; i < most.size(); ++i) {
    const Summand& summand = term->summands[i];
    narrow(summand.monomial, solved(summand.coefficient, most[i] - total, range(summand.monomial)), depth);
  }
  // A search uses a fact only for its leading monomial, so the others get a weaker one of their own.
  if (term->summands.size() > 2) learn_nonnegative(term - store_.sum(-range(lead).high, {lead}), depth);
}

void Facts::learn(Formula formula) {
  if (formula.is_inequality()) return learn_nonnegative(formula.nonnegative_term(), 0);
  if (formula.is_conjunction()) {
    for (const Formula part : formula->parts) learn(part);
    return;
  }
  if (bool& holds = formulas_[formula.id()]; !std::exchange(holds, true))
    undo_.emplace_back([&holds] { holds = false; });
  std::vector<Formula> open = formula->parts;
  std::erase_if(open, [&](Formula part) { return is_evident(part); });
  if (open.size() == 1) learn(!open[0]);
}

void Facts::learn(Term term, const Interval& interval) {
  if (range(term).within(interval)) return;
  learn_nonnegative(term - interval.low, 0);
  learn_nonnegative(-term + interval.high, 0);
}

}  // namespace kv::simplify
