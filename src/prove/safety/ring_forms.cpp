// Closed forms for the variables that tell a kernel where it is in a ring.
#include <algorithm>

#include "checker/logic/traversal.hpp"
#include "checker/safety/rings.hpp"
#include "prove/safety/recurrences.hpp"
#include "prove/safety/samples.hpp"

namespace kv::prover {

using logic::Term;

namespace {

// The stage and the parity at a position, also for a stage that is wrapped only when it is next used.
std::vector<Term> readings_of(Term position, int64_t stages) {
  logic::Store& store = *position->store;
  const Term length = store.constant(stages), two = store.constant(2), zero = store.constant(0);
  std::vector<Term> forms = {remainder(position, length),
                             choice(nonnegative(position - 1), remainder(position - 1, length) + 1, zero)};
  for (const int flip : {0, 1}) {
    forms.push_back(remainder(quotient(position, length) + flip, two));
    forms.push_back(
        choice(nonnegative(position - 1), remainder(quotient(position - 1, length) + flip, two), zero + flip));
  }
  return forms;
}

// It must be right on entry, and not wrong where the next value is known.
bool fits_samples(const checker::Model& model, const checker::Loop& loop, const checker::Loop::Variable& variable,
                  Term form) {
  constexpr int kIterations = 20;
  logic::Substitution guessed;
  guessed.bind(variable.head, form);
  const Term next = guessed(variable.next);
  Sample sample(model, Sample::Size::Larger);
  for (int outer = 0; outer < 4; ++outer) {
    for (const checker::Loop& each : model.loops) sample.set(each.iteration, outer);
    std::optional<Integer> expected = sample.value(variable.initial);
    if (!expected) return false;
    for (int iteration = 0; iteration < kIterations && expected; ++iteration) {
      sample.set(loop.iteration, iteration);
      if (sample.value(form) != expected) return false;
      expected = sample.value(next);
    }
  }
  return true;
}

}  // namespace

std::vector<Term> ring_forms(const checker::Model& model, const checker::Loop& loop, size_t variable) {
  std::vector<Term> forms;
  for (const auto& [ring, counter] : loop.waits) {
    const int64_t stages = model.pipeline.rings[ring].length;
    const Term waits = loop.variables[counter].head;
    if (loop.variables[variable].symbol < 0 || loop.variables[counter].next == waits) continue;
    for (const int ahead : {0, 1, -1}) {
      for (const Term form : readings_of(waits + ahead, stages)) {
        if (std::ranges::count(forms, form) == 0 && fits_samples(model, loop, loop.variables[variable], form))
          forms.push_back(form);
      }
    }
  }
  return forms;
}

Term without_idle_choices(Term count, logic::Arithmetic ranges) {
  logic::Substitution simpler;
  logic::AtomWalk([&](logic::Atom atom) {
    if (atom->kind != logic::AtomKind::Choice || !atom->condition.is_inequality()) return true;
    // The range of an iteration leaves out the one that ends its loop.
    if (logic::contains(atom->condition, [](logic::Atom part) { return part->has_role(logic::Role::Iteration); }))
      return true;
    const Term tested = atom->condition->term, gap = atom->args[0] - atom->args[1];
    const logic::Interval range = ranges.range(tested);
    const auto is_multiple = [&](Term of) { return gap == of || gap == -of; };
    const bool takes_first = range.low >= 0 || (range.low == -1 && is_multiple(tested + 1));
    const bool takes_second = range.high < 0 || (range.high == 0 && is_multiple(tested));
    if (takes_first || takes_second) simpler.bind(count->store->term(atom), atom->args[takes_first ? 0 : 1]);
    return !takes_first && !takes_second;
  })(count);
  return simpler(count);
}

Term by_roles(Term count, int most_splits) {
  const auto tells_role = [](logic::Atom atom) {
    if (atom->kind != logic::AtomKind::Choice ||
        logic::contains(atom->condition, [](logic::Atom part) { return part->has_role(logic::Role::Iteration); }))
      return false;
    return (atom->args[0].is_constant() && atom->args[1].is_constant()) ||
           logic::contains(atom->condition, [](logic::Atom part) {
             return part->has_role(logic::Role::Thread) || part->has_role(logic::Role::Peer);
           });
  };
  for (const logic::Summand& summand : count->summands) {
    const auto found = std::ranges::find_if(summand.monomial->factors, tells_role);
    if (found == summand.monomial->factors.end() || most_splits == 0) continue;
    const logic::Formula role = (*found)->condition;
    const Term then = by_roles(checker::given(role, count), most_splits - 1);
    return choice(role, then, by_roles(checker::given(!role, count), most_splits - 1));
  }
  return count;
}

}  // namespace kv::prover
