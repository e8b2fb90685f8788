#include "checker/safety/locks.hpp"

#include <algorithm>
#include <set>

#include "checker/logic/step.hpp"

namespace kv::checker {
namespace {

void need(bool holds) {
  if (!holds) throw BadHint("a lock is not taken and given back in sections");
}

int atomic_at(const Model& model, ir::SymbolId memory, StatementId statement) {
  for (const int event : events_of(model, memory, EventKind::Atomic)) {
    if (model.events[event].key.statement == statement) return event;
  }
  throw BadHint("a section names no atomic on its lock");
}

// In the same thread and iterations, and in the last one of each further loop. So no two gives have one take.
Instance take_of(const Model& model, const Instance& give) {
  const Event& event = model.events[give.event];
  const int take = atomic_at(model, event.memory, model.memory.at(event.memory).sections.at(event.key.statement));
  const std::vector<int>& loops = model.events[take].loops;
  need(take < give.event && common_loops(model.events[take], event) == event.loops.size());
  Coordinates at = model.coordinates(loops);
  at.block = give.at.block;
  at.thread = give.at.thread;
  std::ranges::copy(give.at.iterations, at.iterations.begin());
  for (size_t level = event.loops.size(); level < loops.size(); ++level)
    at.iterations[level] = placed_at(model, model.events[take], at)(model.loops[loops[level]].exit);
  return instance(model, take, at);
}

Formula has_taken(const Model& model, const Instance& atomic) {
  const Event& event = model.events[atomic.event];
  if (event.stored.empty()) return model.store->truth(false);
  return has_happened(model, atomic) &&
         placed_at(model, event, atomic.at)(is_zero(event.found[0]) && !is_zero(event.stored[0]));
}

Term turn_of(const Model& model, const Instance& atomic) {
  const Event& event = model.events[atomic.event];
  if (event.kind != EventKind::Atomic) throw logic::BadStep("the event is of the wrong kind");
  return model.store->apply({Role::Turn, event.key.statement, event.key.ordinal}, model.arguments(atomic.at));
}

void check_form(const Model& model, ir::SymbolId memory, const std::vector<int>& atomics) {
  const MemoryHint& hint = model.memory.at(memory);
  need(is_integer(model.kernel->symbols[memory].type) && !atomics.empty());
  std::set<StatementId> takes;
  for (const auto& [give, take] : hint.sections) {
    need(model.events[atomic_at(model, memory, give)].changes_cell && takes.insert(take).second);
  }
  const Event& first = model.events[atomics.front()];
  const std::vector<int> writes = events_of(model, memory, EventKind::Write);
  for (const int index : atomics) {
    const Event& atomic = model.events[index];
    need(atomic.allocation.id == first.allocation.id && atomic.allocation.depth == 0);
    model.store->spend(writes.size());
    for (const int write : writes) need(write < index && common_loops(atomic, model.events[write]) == 0);
    need(!atomic.changes_cell || !atomic.stored.empty());
  }
}

// The holder acquires and then releases, by the two atomics themselves or by fences between them.
Formula passes_on(const Model& model, const Instance& take, const Instance& give) {
  const Event &first = model.events[take.event], &last = model.events[give.event];
  Formula has_acquired = model.store->truth(ir::acquires(first.ordering)), has_released = model.store->truth(false);
  model.store->spend(give.event - take.event);
  for (int index = take.event + 1; index < give.event; ++index) {
    const Event& fence = model.events[index];
    if (fence.kind != EventKind::Fence || common_loops(fence, first) < fence.loops.size() ||
        falls_short(model, fence, first.memory))
      continue;
    Coordinates at = take.at;
    at.iterations.resize(fence.loops.size());
    const Formula executes = instance(model, index, at).executes;
    if (ir::acquires(fence.ordering)) has_acquired = has_acquired || executes;
    if (ir::releases(fence.ordering)) has_released = has_released || (has_acquired && executes);
  }
  return ir::releases(last.ordering) ? has_acquired : has_released;
}

}  // namespace

bool is_passed_on(const Model& model, ir::SymbolId memory) {
  const std::vector<const ir::Stmt*> statements = statements_of(*model.kernel);
  model.store->spend(statements.size() / 4);
  return std::ranges::any_of(model.memory.at(memory).sections, [&](const auto& section) {
    return statements[section.first]->mode == ir::Mode::AtomicStore;
  });
}

bool falls_short(const Model& model, const Event& event, ir::SymbolId lock) {
  return event.kind == EventKind::Fence && event.reach == ir::Reach::Block &&
         model.kernel->symbols[lock].space != ir::Space::Slot;
}

std::vector<Obligation> lock_obligations(const Model& model, ir::SymbolId memory) {
  const std::vector<int> atomics = events_of(model, memory, EventKind::Atomic);
  check_form(model, memory, atomics);
  const std::vector<const ir::Stmt*> statements = statements_of(*model.kernel);
  const bool has_stores = is_passed_on(model, memory);
  std::vector<Obligation> all;
  for (const int index : atomics) {
    const Event& event = model.events[index];
    if (!event.changes_cell) continue;
    const Instance self = own_instance(model, index);
    Formula is_fair = is_zero(event.found[0]) || !is_zero(event.stored[0]);
    if (model.memory.at(memory).sections.contains(event.key.statement)) {
      const Instance take = take_of(model, self);
      is_fair = has_taken(model, take) && same(take.indices, self.indices);
      // A store ends the chain of updates that carries a release.
      if (has_stores) is_fair = is_fair && passes_on(model, take, self);
    } else {
      need(statements[event.key.statement]->mode != ir::Mode::AtomicStore);
    }
    all.push_back({.span = event.span,
                   .symbol = memory,
                   .claim = "only the thread that holds `" + model.kernel->symbols[memory].name + "` gives it back",
                   .goal = self.executes && !is_fair,
                   .facts = event.facts,
                   .statement = event.key.statement,
                   .subjects = {self},
                   .of_hint = true});
  }
  return all;
}

Formula turns(const Model& model, const Instance& first, const Instance& second) {
  return implies(model.store->all({has_happened(model, first), has_happened(model, second), differ(first, second)}),
                 !equal(turn_of(model, first), turn_of(model, second)));
}

Formula takes_after(const Model& model, const Instance& observer, const Instance& give) {
  const Event& event = model.events[give.event];
  const ir::SymbolId memory = model.events[observer.event].memory;
  if (event.memory != memory || event.kind != EventKind::Atomic ||
      !model.memory.at(memory).sections.contains(event.key.statement))
    return model.store->truth(false);
  const Instance take = take_of(model, give);
  const bool is_slot = model.kernel->symbols[memory].space == ir::Space::Slot;
  return model.store->all({has_taken(model, take), has_taken(model, observer), same(take.indices, observer.indices),
                           is_slot ? same(take.at.block, observer.at.block) : model.store->truth(true),
                           less(turn_of(model, take), turn_of(model, observer))});
}

}  // namespace kv::checker
