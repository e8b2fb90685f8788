#include <algorithm>

#include "checker/logic/traversal.hpp"
#include "prove/safety/recurrences.hpp"

namespace kv::prover {

using checker::Loop;
using logic::Atom;
using logic::AtomKind;
using logic::Term;

namespace {

bool mentions(Term term, Term atom) {
  return logic::contains(term, [&](Atom each) { return each == atom.as_atom(); });
}

// values[min(index, last)]
Term table(Term index, const std::vector<Term>& values) {
  Term result = values.back();
  for (size_t i = values.size() - 1; i > 0; --i) result = choice(nonnegative(index - i), result, values[i - 1]);
  return result;
}

Term periodic(Term k, const std::vector<Term>& values) {
  const size_t period = values.size();
  const Term modulus = k->store->constant(period);
  const auto lowest = std::ranges::min_element(values, {}, [](Term value) { return value->constant; });
  const auto start = static_cast<size_t>(lowest - values.begin());
  const Term stride = values[(start + 1) % period] - *lowest;
  for (size_t i = 0; i < period; ++i) {
    if (values[(start + i) % period] != *lowest + stride * i) return table(remainder(k, modulus), values);
  }
  return *lowest + stride * remainder(k + (period - start) % period, modulus);
}

// Runs the variables that start as constants until their values repeat: ring positions, toggles and flags.
std::optional<Term> simulated(const Loop& loop, size_t wanted) {
  constexpr size_t kMaxSteps = 40;
  constexpr size_t kMaxLeadIn = 12;
  std::vector<size_t> group = {wanted};
  for (size_t i = 0; i < group.size(); ++i) {
    for (size_t other = 0; other < loop.variables.size(); ++other) {
      const Atom head = loop.variables[other].head.as_atom();
      const bool opaque = head != nullptr && head->kind == AtomKind::Apply && !head->args.empty();
      if (opaque && std::ranges::count(group, other) == 0 &&
          mentions(loop.variables[group[i]].next, loop.variables[other].head)) {
        group.push_back(other);
      }
    }
  }
  std::vector<std::vector<Term>> states(1);
  for (const size_t member : group) states[0].push_back(loop.variables[member].initial);
  while (states.size() <= kMaxSteps && std::ranges::all_of(states.back(), &Term::is_constant)) {
    logic::Substitution current;
    for (size_t i = 0; i < group.size(); ++i) current.bind(loop.variables[group[i]].head, states.back()[i]);
    std::vector<Term> next;
    next.reserve(group.size());
    for (const size_t member : group) next.push_back(current(loop.variables[member].next));
    const auto repeat = static_cast<size_t>(std::ranges::find(states, next) - states.begin());
    if (repeat == states.size()) {
      if (abs(next[0]->constant) > highest(ir::Type::U64)) break;
      states.push_back(std::move(next));
      continue;
    }
    std::vector<Term> values;
    values.reserve(states.size());
    for (const std::vector<Term>& state : states) values.push_back(state[0]);
    if (repeat == 0) return periodic(loop.iteration, values);
    if (repeat + 1 == states.size() && repeat <= kMaxLeadIn) return table(loop.iteration, values);
    break;
  }
  return std::nullopt;
}

// How many of the iterations before `k` meet all the conditions, each of which turns at most once.
std::optional<Term> iterations_that_meet(Term k, const std::vector<logic::Formula>& conditions) {
  const Term zero = k * 0;
  Term from = zero, to = k;
  logic::Formula steady = k->store->truth(true);
  for (const logic::Formula condition : conditions) {
    if (!logic::contains(condition, [&](Atom atom) { return atom == k.as_atom(); })) {
      steady = steady && condition;
      continue;
    }
    const std::optional<Term> turn = condition.is_inequality() ? turning_point(condition, k) : std::nullopt;
    if (!turn) return std::nullopt;
    const Term before = choice(at_most(k, *turn), k, choice(nonnegative(*turn), *turn, zero));
    if (slope(condition.nonnegative_term(), k) > 0) {
      from = from == zero ? before : choice(at_most(from, before), before, from);
    } else {
      to = to == k ? before : choice(at_most(to, before), to, before);
    }
  }
  return choice(steady, from == zero || to == k ? to - from : choice(at_most(from, to), to - from, zero), zero);
}

// The sum of `step` over those iterations, as for commits in the first tile alone, or in all but the last.
std::optional<Term> summed(Term k, Term step, const std::vector<logic::Formula>& conditions, int& budget) {
  Term total = k * 0, steady = step;
  for (const auto& [monomial, coefficient] : step->summands) {
    const Term summand = k->store->sum(0, {{monomial, coefficient}});
    if (!mentions(summand, k)) continue;
    const Atom branch = monomial->factors[0];
    if (monomial->factors.size() > 1 || branch->kind != AtomKind::Choice || --budget < 0) return std::nullopt;
    std::vector<logic::Formula> taken = conditions;
    if (branch->condition.is_conjunction()) {
      taken.insert(taken.end(), branch->condition->parts.begin(), branch->condition->parts.end());
    } else {
      taken.push_back(branch->condition);
    }
    const std::optional<Term> always = summed(k, branch->args[1], conditions, budget);
    const std::optional<Term> extra = summed(k, branch->args[0] - branch->args[1], taken, budget);
    if (!always || !extra) return std::nullopt;
    total = total + (*always + *extra) * coefficient;
    steady = steady - summand;
  }
  if (steady == k * 0) return total;
  const std::optional<Term> count = iterations_that_meet(k, conditions);
  return count ? std::optional(total + steady * *count) : std::nullopt;
}

// Whether the variable is only ever added to, by amounts and under conditions that do not depend on it.
bool accumulates(Term next, Term head, int& budget) {
  if (!mentions(next - head, head)) return true;
  for (const auto& [monomial, coefficient] : next->summands) {
    const Atom branch = monomial->factors[0];
    if (coefficient != 1 || monomial->factors.size() > 1 || branch->kind != AtomKind::Choice) continue;
    if (mentions(next - next->store->term(branch), head) || --budget < 0) continue;
    return !logic::contains(branch->condition, [&](Atom atom) { return atom == head.as_atom(); }) &&
           accumulates(branch->args[0], head, budget) && accumulates(branch->args[1], head, budget);
  }
  return false;
}

// A bit that flips, whatever it starts as.
bool toggles(const Loop::Variable& variable) {
  return variable.head.as_atom() != nullptr && std::ranges::all_of(std::array{0, 1}, [&](int bit) {
           logic::Substitution set;
           set.bind(variable.head, variable.head * 0 + bit);
           return set(variable.next) == variable.head * 0 + (1 - bit);
         });
}

constexpr int kMostBranches = 128;

std::optional<Term> counted_by_thresholds(Term k, const Loop::Variable& variable) {
  int budget = kMostBranches;
  const Term step = increment_of(variable);
  const std::optional<Term> sum = step ? summed(k, step, {}, budget) : std::nullopt;
  return sum ? std::optional(variable.initial + *sum) : std::nullopt;
}

}  // namespace

Term increment_of(const Loop::Variable& variable) {
  int budget = kMostBranches;
  if (variable.head.as_atom() == nullptr || !accumulates(variable.next, variable.head, budget)) return {};
  logic::Substitution from_zero;
  from_zero.bind(variable.head, variable.head * 0);
  return from_zero(variable.next);
}

Integer slope(Term term, Term k) {
  const auto found = std::ranges::find(term->summands, k->summands[0].monomial, &logic::Summand::monomial);
  return found == term->summands.end() ? 0 : found->coefficient;
}

std::optional<Term> turning_point(logic::Formula inequality, Term k) {
  Term term = inequality->term;
  if (slope(term, k) > 0) term = -term - 1;
  const Integer fall = -slope(term, k);
  const Term at_first = term + k * fall;
  if (fall == 0 || mentions(at_first, k)) return std::nullopt;
  return quotient(at_first, k->store->constant(fall)) + 1;
}

std::vector<Term> closed_forms(const Loop& loop, size_t variable) {
  const Term k = loop.iteration;
  const auto [symbol, initial, head, next, uniform] = loop.variables[variable];
  const auto is_steady = [&](Term term) { return !mentions(term, k); };
  if (is_steady(next - head)) return {initial + k * (next - head)};

  if (const std::optional<Term> count = counted_by_thresholds(k, loop.variables[variable])) return {*count};

  // Unsigned counters, and rings with a symbolic start or length.
  const Atom wrap = (next - next->constant).as_atom();
  if (wrap != nullptr && wrap->kind == AtomKind::Remainder && is_steady(wrap->args[0] - head) &&
      is_steady(wrap->args[1])) {
    const Term modulus = wrap->args[1];
    Term step = wrap->args[0] - head + next->constant;
    if (step.is_constant() && modulus.is_constant() && step->constant * 2 > modulus->constant) step = step - modulus;
    const Term wrapped = remainder(initial + k * step - next->constant, modulus) + next->constant;
    if (modulus->constant > highest(ir::Type::U32)) return {initial + k * step, wrapped};
    return {wrapped};
  }
  if (const std::optional<Term> orbit = simulated(loop, variable)) return {*orbit};
  if (is_steady(next + head)) return {table(remainder(k, k->store->constant(2)), {initial, next + head - initial})};

  if (toggles(loop.variables[variable])) return {remainder(initial + k, k->store->constant(2))};

  // Set afresh in each iteration, from the counter and from what the loop does not change.
  const bool from_counter = !logic::contains(next, [&](Atom atom) {
    return atom->kind == AtomKind::Apply && !atom->args.empty() && !atom->function.is_pure() &&
           !is_steady(k->store->term(atom));
  });
  if (!from_counter) return {};
  logic::Substitution previous;
  previous.bind(k, k - 1);
  return {table(k, {initial, previous(next)})};
}

}  // namespace kv::prover
