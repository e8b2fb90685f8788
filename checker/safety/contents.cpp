#include "checker/safety/contents.hpp"

#include <algorithm>

#include "checker/logic/step.hpp"
#include "checker/safety/locks.hpp"
#include "checker/safety/tallies.hpp"

namespace kv::checker {
namespace {

using logic::BadStep;

const ir::Symbol& memory_of(const Model& model, const Instance& access) {
  return model.kernel->symbols[model.events[access.event].memory];
}

bool changes(const Event& event, ir::SymbolId memory) {
  return event.memory == memory && (event.kind == EventKind::Write || event.changes_cell);
}

// The cell still holds what the caller put there.
Formula is_initial(const Model& model, const Instance& access, const std::vector<Term>& cell, Term value) {
  if (memory_of(model, access).direction != ir::Direction::InOut) return model.store->truth(false);
  return equal(value, model.store->apply(Function::argument(model.events[access.event].memory), cell));
}

Formula holds_of(const Model& model, Formula invariant, const Instance& access, const std::vector<Term>& cell,
                 Term value) {
  logic::Substitution place = at_cell(model, access, cell);
  place.bind(stored_variable(model), value);
  return place(invariant);
}

Formula meets_invariants(const Model& model, const Reading& reading) {
  const Formula all = model.store->all(model.memory.at(model.events[reading.access.event].memory).invariants);
  return holds_of(model, all, reading.access, reading.cell, reading.value) ||
         is_initial(model, reading.access, reading.cell, reading.value);
}

// Part 0 is the writer's statement, or 0 for the caller. Its coordinates follow.
Term source_part(const Model& model, const Reading& reading, size_t part) {
  std::vector<Term> args = model.arguments(reading.access.at);
  args.insert(args.end(), {model.store->constant(reading.lane), model.store->constant(part)});
  const Event::Key key = model.events[reading.access.event].key;
  return model.store->apply({Role::Source, key.statement, key.ordinal}, std::move(args));
}

Formula is_source(const Model& model, const Reading& reading, int event) {
  return is_zero(source_part(model, reading, 0) - model.events[event].key.statement);
}

// An addition to a followed tally asks for the last plain write instead, which gave the start of its round.
bool asks_for_start(const Model& model, const Reading& reading) {
  const Event& read = model.events[reading.access.event];
  return read.kind == EventKind::Atomic && model.is_followed(read.memory) &&
         !model.memory.at(read.memory).counts.empty();
}

// Only barriers lead from the source to the read, so the source is earlier in the text.
bool follows_source(const Model& model, const Reading& reading) {
  const Event& read = model.events[reading.access.event];
  return model.is_followed(read.memory) && (read.kind == EventKind::Read || asks_for_start(model, reading));
}

std::vector<int> possible_sources(const Model& model, const Reading& reading) {
  const Event& read = model.events[reading.access.event];
  model.store->spend(model.events.size() / 4);
  std::vector<int> found;
  for (int i = 0; i < std::ssize(model.events); ++i) {
    const Event& event = model.events[i];
    if (!changes(event, read.memory) || event.allocation.id != read.allocation.id) continue;
    if (event.kind == EventKind::Write || !asks_for_start(model, reading)) found.push_back(i);
  }
  return found;
}

Formula stores(const Model& model, const Instance& writer, const std::vector<Term>& cell, Term value) {
  const Event& event = model.events[writer.event];
  if (event.pitch) return model.store->truth(true);
  logic::Substitution place = placed_at(model, event, writer.at);
  Formula result = covers(model, writer, cell);
  for (int lane = 0; lane < std::ssize(event.stored); ++lane) {
    const Formula hit =
        event.stored.size() == 1 ? model.store->truth(true) : equal(cell.back(), writer.indices.back() + lane);
    result = result && implies(hit, equal(value, place(event.stored[lane])));
  }
  return result;
}

// The writer's thread has got past it by the time of the read, as a barrier shows or as it is the reader's.
Formula is_surely_over(const Model& model, const Instance& writer, const Instance& read) {
  const Event& event = model.events[read.event];
  const auto before = [&](int barrier, Coordinates at) {
    if (barrier < 0) return model.store->truth(false);
    at.iterations.resize(model.events[barrier].loops.size());
    // The reader may have passed a later barrier instead, which holds only its own block.
    const Instance passed = instance(model, barrier, at);
    const bool joins_blocks = model.events[barrier].team.spans_grid && !model.stays_in_block(event.memory);
    return (same(writer.at.block, read.at.block) || (joins_blocks ? passed.executes : model.store->truth(false))) &&
           in_program_order(model, writer, passed);
  };
  Formula over =
      follows_in_thread(model, writer, read) || before(event.last_barrier.block, read.at) ||
      (equal(model.warp(writer.at.thread), model.warp(read.at.thread)) && before(event.last_barrier.warp, read.at));
  for (size_t level = 0; level < event.loops.size(); ++level) {
    const Loop& loop = model.loops[event.loops[level]];
    if (loop.closing_barrier.block < loop.first_event) continue;
    Coordinates previous = read.at;
    previous.iterations[level] = previous.iterations[level] - 1;
    over = over || (nonnegative(previous.iterations[level]) && before(loop.closing_barrier.block, previous));
  }
  return over;
}

}  // namespace

Reading::Reading(const Model& model, Instance read, int own_lane)
    : access(std::move(read)), lane(own_lane), cell(access.indices) {
  const Event& event = model.events[access.event];
  if (lane < 0 || lane >= std::ssize(event.found)) throw BadStep("the event reads no such cell of memory with a hint");
  cell.back() = cell.back() + lane;
  value = placed_at(model, event, access.at)(event.found[lane]);
}

Term cell_variable(const Model& model, size_t dimension) {
  return model.store->apply({Role::Cell, static_cast<int>(dimension)});
}

Term stored_variable(const Model& model) { return model.store->apply({Role::Stored}); }

void need_only_variables(Formula formula, const std::vector<Term>& allowed) {
  const auto is_foreign = [&](logic::Atom atom) {
    if (atom->kind != logic::AtomKind::Apply) return false;
    return atom->function.tells_progress() ||
           (atom->function.is_variable() && std::ranges::count(allowed, atom, &Term::as_atom) == 0);
  };
  if (logic::contains(formula, is_foreign)) throw BadHint("a hint on memory uses a variable that is not its own");
}

logic::Substitution at_cell(const Model& model, const Instance& access, const std::vector<Term>& cell) {
  logic::Substitution place = placed_at(model, model.events[access.event], access.at);
  for (size_t i = 0; i < cell.size(); ++i) place.bind(cell_variable(model, i), cell[i]);
  return place;
}

std::vector<Obligation> invariant_obligations(const Model& model, ir::SymbolId memory, Formula invariant) {
  std::vector<Obligation> all;
  model.store->spend(model.events.size() / 4);
  for (int i = 0; i < std::ssize(model.events); ++i) {
    const Event& event = model.events[i];
    if (!changes(event, memory)) continue;
    const Instance self = own_instance(model, i);
    std::vector<Term> cell = self.indices;
    // With no values, it must hold of any value in any cell.
    Formula kept = event.stored.empty() ? invariant : model.store->truth(true);
    for (const Term value : event.stored) {
      kept = kept && holds_of(model, invariant, self, cell, value);
      cell.back() = cell.back() + 1;
    }
    const Formula before = event.found.empty() ? model.store->truth(true) : meets_invariants(model, {model, self, 0});
    all.push_back({.span = event.span,
                   .symbol = memory,
                   .claim = "the write keeps an inferred invariant of `" + model.kernel->symbols[memory].name + "`",
                   .goal = model.store->all({self.executes, before, !kept}),
                   .facts = event.facts,
                   .statement = event.key.statement,
                   .of_hint = true});
  }
  return all;
}

void require_memory_hints(Model& model) {
  const auto add = [&](std::vector<Obligation> more) {
    std::ranges::move(more, std::back_inserter(model.obligations));
  };
  for (const auto& [id, hint] : model.memory) {
    const ir::Symbol& memory = model.kernel->symbols[id];
    std::vector<Term> variables = {stored_variable(model)};
    for (size_t i = 0; i < memory.shape.size(); ++i) variables.push_back(cell_variable(model, i));
    if (memory.space == ir::Space::Slot)
      variables.insert(variables.end(), model.self.block.begin(), model.self.block.end());
    for (const Formula invariant : hint.invariants) {
      need_only_variables(invariant, variables);
      add(invariant_obligations(model, id, invariant));
    }
    if (hint.counts.empty() && hint.depth > 0) throw BadHint("a hint gives rounds to memory that is no tally");
    if (!hint.counts.empty()) add(round_obligations(model, id));
    for (const Count& count : hint.counts) add(count_obligations(model, id, count));
    if (!hint.sections.empty()) add(lock_obligations(model, id));
  }
}

Formula reached(const Model& model, const Instance& instance) {
  const Event& event = model.events[instance.event];
  return implies(has_happened(model, instance), instance.executes && placed_at(model, event, instance.at)(event.facts));
}

// A barrier has happened once its thread has passed it, so the whole team has come there.
Formula met(const Model& model, const Instance& barrier, const Triple& thread) {
  const Event& event = model.events[barrier.event];
  if (event.kind != EventKind::Barrier) throw BadStep("the event is of the wrong kind");
  const Instance mate = instance(model, barrier.event, {barrier.at.block, thread, barrier.at.iterations});
  logic::Substitution place = placed_at(model, event, mate.at);
  return implies(
      model.store->all({has_happened(model, barrier), place(model.domain), in_team(model, barrier, mate.at.thread)}),
      mate.executes && place(event.facts));
}

Formula repeated(const Model& model, Term application) {
  const logic::Atom atom = application.as_atom();
  for (const Loop& loop : model.loops) {
    const logic::Atom pattern = loop.on_repeating == Formula() ? nullptr : loop.repeated.as_atom();
    if (atom == nullptr || pattern == nullptr || !atom->applies(pattern->function) ||
        atom->args.size() != pattern->args.size())
      continue;
    logic::Substitution place;
    for (size_t i = 0; i < atom->args.size(); ++i) place.bind(pattern->args[i], atom->args[i]);
    return implies(nonnegative(application - 1), place(loop.on_repeating));
  }
  throw BadStep("the term names no iteration");
}

Formula content(const Model& model, const Reading& reading) {
  return implies(has_happened(model, reading.access), meets_invariants(model, reading));
}

Instance source_of(const Model& model, const Reading& reading, int event) {
  Coordinates at = model.coordinates(model.events[event].loops);
  size_t part = 0;
  const auto name = [&](auto& axes) {
    for (Term& axis : axes) {
      ++part;
      if (!axis.is_constant()) axis = source_part(model, reading, part);
    }
  };
  name(at.block);
  name(at.thread);
  name(at.iterations);
  const bool is_slot = memory_of(model, reading.access).space == ir::Space::Slot;
  if (is_slot || (follows_source(model, reading) && !model.is_cooperative)) at.block = reading.access.at.block;
  std::copy_n(reading.access.at.iterations.begin(), model.events[event].allocation.depth, at.iterations.begin());
  return instance(model, event, at);
}

Formula written(const Model& model, const Reading& reading) {
  const Term value = asks_for_start(model, reading) ? start_of(model, reading.access) : reading.value;
  std::vector<Formula> cases = {is_zero(source_part(model, reading, 0)) &&
                                is_initial(model, reading.access, reading.cell, value)};
  for (const int event : possible_sources(model, reading)) {
    const Instance source = source_of(model, reading, event);
    const Formula is_earlier =
        follows_source(model, reading) ? in_program_order(model, source, reading.access) : model.store->truth(true);
    if (is_earlier.is_false()) continue;
    cases.push_back(model.store->all({is_source(model, reading, event), has_happened(model, source), source.executes,
                                      is_earlier, stores(model, source, reading.cell, value)}));
  }
  return implies(has_happened(model, reading.access), model.store->any(std::move(cases)));
}

Formula comes_from(const Model& model, const Reading& reading, const Instance& writer) {
  if (std::ranges::count(possible_sources(model, reading), writer.event) == 0) return model.store->truth(false);
  return is_source(model, reading, writer.event) &&
         same(source_of(model, reading, writer.event).at.flat(), writer.at.flat());
}

Formula overwritten(const Model& model, const Reading& reading, const Instance& writer) {
  const Event& event = model.events[writer.event];
  if (!follows_source(model, reading)) throw BadStep("the read is not followed");
  if (event.kind != EventKind::Write || event.agent != ir::Agent::Thread)
    throw BadStep("the event is of the wrong kind");
  if (event.memory != model.events[reading.access.event].memory) throw BadStep("the writer writes something else");
  std::vector<Formula> cases = {comes_from(model, reading, writer)};
  for (const int later : possible_sources(model, reading))
    cases.push_back(is_source(model, reading, later) &&
                    in_program_order(model, writer, source_of(model, reading, later)));
  return implies(model.store->all({has_happened(model, reading.access), writer.executes,
                                   covers(model, writer, reading.cell), is_surely_over(model, writer, reading.access)}),
                 model.store->any(std::move(cases)));
}

}  // namespace kv::checker
