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

// The first lane of the last warp that waits in the loop, since others may start it with values that mean nothing.
int64_t some_waiter(const checker::Model& model, const checker::Loop& loop) {
  if (model.skips.empty()) return 0;
  Sample sample(model, Sample::Size::Larger);
  for (const checker::Loop& each : model.loops) sample.set(each.iteration, 0);
  const auto waits_here = [&](const checker::Signal& signal) {
    return signal.is_wait() && signal.event >= loop.first_event && sample.holds(model.events[signal.event].guard);
  };
  int64_t found = 0;
  for (int64_t thread = 0; thread < model.thread_count()->constant; thread += ir::kWarpSize) {
    sample.move_to(thread);
    if (std::ranges::any_of(model.signals, waits_here)) found = thread;
  }
  return found;
}

// Where the ring may stand at the head of an iteration, for a thread that has waited or skipped so far.
std::vector<Term> positions_at(const checker::Model& model, const checker::Loop& loop, int ring, Term waits) {
  std::vector<Term> positions;
  for (const auto& [event, skip] : model.skips) {
    if (event >= loop.first_event && skip.ring == ring && skip.of_waits) positions.push_back(skip.count);
  }
  positions.insert(positions.end(), {waits, waits + 1, waits - 1});
  return positions;
}

// It must be right on entry, and not wrong where the next value is known.
bool fits_samples(const checker::Model& model, const checker::Loop& loop, const checker::Loop::Variable& variable,
                  Term form, int64_t thread) {
  constexpr int kIterations = 20;
  logic::Substitution guessed;
  guessed.bind(variable.head, form);
  const Term next = guessed(variable.next);
  Sample sample(model, Sample::Size::Larger);
  sample.move_to(thread);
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
  const int64_t thread = some_waiter(model, loop);
  for (const auto& [ring, counter] : loop.waits) {
    const int64_t stages = model.pipeline.rings[ring].length;
    const Term waits = loop.variables[counter].head;
    if (loop.variables[variable].symbol < 0 || loop.variables[counter].next == waits) continue;
    for (const Term position : positions_at(model, loop, ring, waits)) {
      for (const Term form : readings_of(position, stages)) {
        if (std::ranges::count(forms, form) == 0 && fits_samples(model, loop, loop.variables[variable], form, thread))
          forms.push_back(form);
      }
    }
  }
  return forms;
}

Term without_exits(const checker::Model& model, Term term) {
  logic::Substitution counted;
  logic::AtomWalk([&](logic::Atom atom) {
    if (!atom->has_role(logic::Role::Exit)) return true;
    const checker::Loop& loop = *std::ranges::find(model.loops, atom->function.owner, &checker::Loop::statement);
    logic::Substitution place;
    for (size_t i = 0; i < atom->args.size(); ++i) place.bind(loop.exit.as_atom()->args[i], atom->args[i]);
    const auto count_by = [&](logic::Formula test) {
      const std::optional<Term> turn = test.is_inequality() ? turning_point(test, loop.iteration) : std::nullopt;
      return turn ? place(choice(nonnegative(*turn), *turn, model.store->constant(0))) : Term();
    };
    const Term exit = model.store->term(atom);
    Term count = count_by(loop.continues);
    for (const logic::Formula test : count ? std::vector<logic::Formula>() : sentinel_tests(loop)) {
      Sample sample(model, Sample::Size::Larger);
      if (const Term guess = count_by(test); guess && sample.value(guess) == sample.value(exit)) count = guess;
    }
    if (count) counted.bind(exit, count);
    return false;
  })(term);
  return counted(term);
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
