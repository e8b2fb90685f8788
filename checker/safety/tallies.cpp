#include "checker/safety/tallies.hpp"

#include <algorithm>

#include "checker/logic/step.hpp"
#include "checker/safety/contents.hpp"

namespace kv::checker {
namespace {

const MemoryHint& hint_of(const Model& model, const Instance& addition) {
  const Event& event = model.events[addition.event];
  if (!event.amount || model.memory.at(event.memory).counts.empty()) throw logic::BadStep("the event adds to no tally");
  return model.memory.at(event.memory);
}

const Count& count_of(const Model& model, const Instance& addition, size_t count) {
  const std::vector<Count>& counts = hint_of(model, addition).counts;
  if (count >= counts.size()) throw logic::BadStep("the tally has no such count");
  return counts[count];
}

Term placed(const Model& model, const Instance& addition, Term term) {
  return at_cell(model, addition, addition.indices)(term);
}
Term amount_of(const Model& model, const Instance& addition) {
  return placed(model, addition, model.events[addition.event].amount);
}
Term drawn_by(const Model& model, const Instance& addition) {
  return placed(model, addition, model.events[addition.event].found[0]);
}

// The two add to one cell in one round.
Formula compete(const Model& model, const Instance& a, const Instance& b) {
  const ir::SymbolId memory = model.events[a.event].memory;
  const Formula one_round = same(a.indices, b.indices) && same_iterations(a, b, model.memory.at(memory).depth);
  return model.stays_in_block(memory) ? one_round && same(a.at.block, b.at.block) : one_round;
}

Term end_of(const Model& model, const Instance& addition, const Count& count) {
  return start_of(model, addition) + placed(model, addition, count.total);
}

// It has been made, and no addition finds a cell that has wrapped.
Formula is_counted(const Model& model, const Instance& addition, const Count& count) {
  const Event& event = model.events[addition.event];
  const Term most =
      event.limit ? event.limit + 1 : model.store->constant(highest(model.kernel->symbols[event.memory].type));
  return has_happened(model, addition) && at_most(end_of(model, addition, count), most);
}

Obligation of_tally(const Model& model, const Instance& subject, const std::string& claim, Formula goal,
                    Formula facts) {
  const Event& event = model.events[subject.event];
  return {.span = event.span,
          .symbol = event.memory,
          .claim = "the additions to `" + model.kernel->symbols[event.memory].name + "` " + claim,
          .goal = subject.executes && goal,
          .facts = facts,
          .statement = event.key.statement,
          .subjects = {subject},
          .of_hint = true};
}

void check_rounds(const Model& model, ir::SymbolId memory, const std::vector<int>& additions) {
  const auto need = [](bool holds) {
    if (!holds) throw BadHint("a tally is changed otherwise than by additions in rounds");
  };
  const MemoryHint& hint = model.memory.at(memory);
  need(!additions.empty());
  need(hint.is_followed || (hint.depth == 0 && model.kernel->symbols[memory].direction == ir::Direction::InOut));
  const Event& first = model.events[additions.front()];
  const std::vector<int> writes = events_of(model, memory, EventKind::Write);
  if (first.limit) need_only_variables(nonnegative(first.limit), {});
  for (const int index : additions) {
    const Event& addition = model.events[index];
    need(addition.limit == first.limit);
    need(addition.amount && addition.allocation.id == first.allocation.id && addition.allocation.depth <= hint.depth &&
         common_loops(addition, first) >= hint.depth);
    model.store->spend(writes.size());
    for (const int write : writes) {
      need(common_loops(addition, model.events[write]) <= hint.depth &&
           (write > additions.back() || (hint.is_followed && write < additions.front())));
    }
  }
}

}  // namespace

std::vector<Obligation> round_obligations(Model& model, ir::SymbolId memory) {
  const std::vector<int> additions = events_of(model, memory, EventKind::Atomic);
  check_rounds(model, memory, additions);
  std::vector<Obligation> all;
  if (!model.is_followed(memory)) return all;
  for (const int event : additions) {
    const Instance self = own_instance(model, event);
    Formula exists = model.store->truth(true);
    for (size_t i = 0; i < self.indices.size(); ++i)
      exists = exists && below(self.indices[i], model.extents[memory][i]);
    Obligation& reset =
        all.emplace_back(of_tally(model, self, "start afresh in each round", exists, model.events[event].facts));
    reset.form = Obligation::Form::Ready;
    reset.cell = self.indices;
    reset.rounds = model.memory.at(memory).depth;
  }
  return all;
}

std::vector<Obligation> count_obligations(Model& model, ir::SymbolId memory, const Count& count) {
  const MemoryHint& hint = model.memory.at(memory);
  const std::vector<int> additions = events_of(model, memory, EventKind::Atomic);
  const Coordinates first = own_instance(model, additions.front()).at;
  std::vector<Term> of_round;
  for (size_t i = 0; i < model.extents[memory].size(); ++i) of_round.push_back(cell_variable(model, i));
  if (model.stays_in_block(memory)) of_round.insert(of_round.end(), first.block.begin(), first.block.end());
  std::copy_n(first.iterations.begin(), hint.depth, std::back_inserter(of_round));
  need_only_variables(nonnegative(count.total), of_round);

  const auto facts_of = [&](const Instance& each) {
    const Event& event = model.events[each.event];
    return count.is_complete ? model.store->truth(true) : placed_at(model, event, each.at)(event.facts);
  };
  const auto place_of = [&](const Instance& each) {
    return placed(model, each, count.places.at(model.events[each.event].key.statement));
  };
  const auto adds = [&](const Instance& each) { return nonnegative(amount_of(model, each) - 1); };
  const auto lies_below = [&](const Instance& each, Term end) {
    return at_most(place_of(each) + amount_of(model, each), end);
  };

  std::vector<Obligation> all;
  std::vector<Instance> rivals;
  for (const int event : additions) {
    const Instance self = own_instance(model, event);
    const Term total = placed(model, self, count.total);
    Formula fits = nonnegative(total) && nonnegative(amount_of(model, self));
    if (model.events[event].changes_cell) {
      const auto place = count.places.find(model.events[event].key.statement);
      if (place == count.places.end()) throw BadHint("a count leaves out an addition");
      need_only_variables(nonnegative(place->second), self.at.flat());
      fits = fits && implies(adds(self), nonnegative(place_of(self)) && lies_below(self, total));
    }
    all.push_back(of_tally(model, self, "stay within an inferred total", !fits, facts_of(self)));
    if (!model.events[event].changes_cell) continue;

    Coordinates at = self.at;
    for (Triple* axes : {&at.block, &at.thread}) {
      for (Term& axis : *axes) axis = other_copy(model, axis);
    }
    for (Term& iteration : at.iterations) iteration = other_copy(model, iteration);
    rivals.push_back(instance(model, event, at));
    for (const Instance& rival : rivals) {
      const Formula overlap =
          model.store->all({rival.executes, differ(self, rival), compete(model, self, rival), adds(self), adds(rival),
                            !lies_below(self, place_of(rival)), !lies_below(rival, place_of(self))});
      all.push_back(of_tally(model, self, "are counted once each", overlap, facts_of(self) && facts_of(rival)));
    }
  }
  if (rivals.size() != count.places.size()) throw BadHint("a count names a statement that adds nothing");
  return all;
}

Term start_of(const Model& model, const Instance& addition) {
  const MemoryHint& hint = hint_of(model, addition);
  const ir::SymbolId memory = model.events[addition.event].memory;
  if (!hint.is_followed) return model.store->apply(Function::argument(memory), addition.indices);
  std::vector<Term> args;
  if (model.stays_in_block(memory)) args.assign(addition.at.block.begin(), addition.at.block.end());
  std::copy_n(addition.at.iterations.begin(), hint.depth, std::back_inserter(args));
  args.insert(args.end(), addition.indices.begin(), addition.indices.end());
  return model.store->apply({Role::Start, memory}, std::move(args));
}

Formula ticket(const Model& model, const Instance& addition, size_t count) {
  const Count& used = count_of(model, addition, count);
  const Term drawn = drawn_by(model, addition), amount = amount_of(model, addition);
  return implies(is_counted(model, addition, used),
                 model.store->all({at_most(start_of(model, addition), drawn), nonnegative(amount),
                                   at_most(drawn + amount, end_of(model, addition, used))}));
}

Formula tickets(const Model& model, const Instance& first, const Instance& second, size_t count) {
  const Count& used = count_of(model, first, count);
  if (&count_of(model, second, count) != &used) throw logic::BadStep("the two add to different memory");
  const auto is_before = [&](const Instance& a, const Instance& b) {
    return at_most(drawn_by(model, a) + amount_of(model, a), drawn_by(model, b));
  };
  return implies(model.store->all({is_counted(model, first, used), has_happened(model, second),
                                   compete(model, first, second), differ(first, second)}),
                 (is_before(first, second) && !follows_in_thread(model, second, first)) ||
                     (is_before(second, first) && !follows_in_thread(model, first, second)));
}

Formula has_counted(const Model& model, const Instance& observer, const Instance& addition) {
  const Event& event = model.events[observer.event];
  if (!event.amount || model.events[addition.event].memory != event.memory ||
      !model.events[addition.event].changes_cell)
    return model.store->truth(false);
  std::vector<Formula> cases;
  for (const Count& count : model.memory.at(event.memory).counts) {
    if (!count.is_complete) continue;
    cases.push_back(model.store->all(
        {is_counted(model, observer, count), addition.executes, compete(model, observer, addition),
         nonnegative(amount_of(model, addition) - 1),
         at_most(end_of(model, observer, count), drawn_by(model, observer) + amount_of(model, observer))}));
  }
  return model.store->any(std::move(cases));
}

}  // namespace kv::checker
