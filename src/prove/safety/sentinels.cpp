// Loops that end on a special value, as in `for (t = next(); t >= 0; t = next())`.
#include <algorithm>
#include <utility>

#include "checker/logic/traversal.hpp"
#include "checker/safety/rings.hpp"
#include "prove/safety/recurrences.hpp"

namespace kv::prover {

using checker::Loop;
using logic::Atom;
using logic::Formula;
using logic::Term;

namespace {

// `subject` has the value of the choice. If a constant arm of that makes `test` fail: when the other is taken.
std::optional<Formula> avoids_sentinel(Formula test, Term subject, Atom branch) {
  if (branch == nullptr || branch->kind != logic::AtomKind::Choice) return std::nullopt;
  for (const size_t arm : {0U, 1U}) {
    logic::Substitution taken;
    taken.bind(subject, branch->args[arm]);
    if (branch->args[arm].is_constant() && taken(test).is_false())
      return arm == 0 ? !branch->condition : branch->condition;
  }
  return std::nullopt;
}

// The form of a variable that changes by a steady amount for as long as no sentinel comes.
Term steady_form(const Loop& loop, const Loop::Variable& variable, Formula starts, Formula goes_on) {
  const Term step = checker::given(goes_on, variable.next) - variable.head;
  const bool varies = logic::contains(step, [&](Atom atom) { return atom == loop.iteration.as_atom(); });
  return varies ? Term() : checker::given(starts, variable.initial) + loop.iteration * step;
}

// While the variables were opaque, each signed division had to provide for negative numbers.
Term within_ranges(Term term, logic::Arithmetic ranges) {
  for (Term before; std::exchange(before, term) != term;) {
    logic::Substitution decided;
    logic::AtomWalk([&](Atom atom) {
      if (atom->kind != logic::AtomKind::Choice || !atom->condition.is_inequality()) return true;
      const logic::Interval range = ranges.range(atom->condition.nonnegative_term());
      if (range.low < 0 && range.high >= 0) return true;
      decided.bind(term->store->term(atom), atom->args[range.low >= 0 ? 0 : 1]);
      return false;
    })(term);
    term = decided(term);
  }
  return term;
}

// The iteration fetches the value for the next one, so the last head differs from the others.
std::vector<Term> fetched_ahead(const checker::Model& model, const Loop& loop, const Loop::Variable& wanted,
                                Formula starts, Formula goes_on) {
  logic::Substitution so_far, previous;
  for (const Loop::Variable& each : loop.variables) {
    const Atom head = each.head.as_atom();
    if (head == nullptr || !head->has_role(logic::Role::Carried)) continue;
    if (const Term form = steady_form(loop, each, starts, goes_on)) so_far.bind(each.head, form);
  }
  previous.bind(loop.iteration, loop.iteration - 1);
  const Term form = within_ranges(previous(so_far(wanted.next)), model.arithmetic);
  const auto is_carried = [&](Atom atom) {
    return atom->has_role(logic::Role::Carried) && atom->function.owner == loop.statement;
  };
  if (logic::contains(form, is_carried)) return {};
  return {form, choice(nonnegative(loop.iteration - 1), form, wanted.initial)};
}

}  // namespace

std::vector<Term> sentinel_forms(const checker::Model& model, const Loop& loop, size_t variable) {
  const Loop::Variable& wanted = loop.variables[variable];
  if (!loop.has_open_exit || wanted.symbol < 0) return {};
  const Formula always = loop.iteration->store->truth(true);
  for (const Loop::Variable& tested : loop.variables) {
    if (tested.head.as_atom() == nullptr) continue;
    const std::optional<Formula> goes_on = avoids_sentinel(loop.condition, tested.head, tested.next.as_atom());
    if (!goes_on || checker::given(*goes_on, wanted.next) == wanted.next) continue;
    const Formula starts = avoids_sentinel(loop.condition, tested.head, tested.initial.as_atom()).value_or(always);
    return fetched_ahead(model, loop, wanted, starts, *goes_on);
  }
  std::vector<Term> forms;
  logic::AtomWalk([&](Atom atom) {
    if (atom->kind != logic::AtomKind::Choice) return true;
    const std::optional<Formula> goes_on = avoids_sentinel(loop.continues, always->store->term(atom), atom);
    if (!goes_on || checker::given(*goes_on, wanted.next) == wanted.next) return true;
    if (const Term form = steady_form(loop, wanted, always, *goes_on)) forms.push_back(form);
    return true;
  })(loop.continues);
  return forms;
}

std::vector<Formula> sentinel_tests(const Loop& loop) {
  std::vector<Formula> tests;
  logic::AtomWalk([&](Atom atom) {
    if (atom->kind != logic::AtomKind::Choice || atom->args[0].is_constant() == atom->args[1].is_constant())
      return true;
    const Formula goes_on = atom->args[0].is_constant() ? !atom->condition : atom->condition;
    std::ranges::copy(inequalities_of(goes_on), std::back_inserter(tests));
    return false;
  })(loop.continues);
  return tests;
}

}  // namespace kv::prover
