#include "checker/safety/ordering.hpp"

#include <algorithm>

#include "checker/logic/step.hpp"
#include "checker/safety/handover.hpp"

namespace kv::checker {
namespace {

using logic::BadStep;

// The engine signals when the copy is done.
Link copy_link(const Model& model, const Instance& copy, const Instance& wait) {
  const Event &access = model.events[copy.event], &waiter = model.events[wait.event];
  if (access.queue != waiter.queue || (waiter.only_reads && access.kind != EventKind::Read))
    throw BadStep("the wait is for another queue");
  // A product is its warp's, whose lanes wait together.
  const Formula is_own = access.queue == ir::Queue::Products
                             ? same(copy.at.block, wait.at.block) &&
                                   equal(model.warp(copy.at.thread), model.warp(wait.at.thread)) &&
                                   in_program_order(model, copy, wait)
                             : follows_in_thread(model, copy, wait);
  return {model.store->all({wait.executes, is_own, less(copy.group, wait.group)}), model.store->truth(false)};
}

// The signal is the arrival of `from`'s thread at the same instance of the barrier. The `barrier` obligations show that
// it does arrive, since it is in the waiting thread's team.
Link barrier_link(const Model& model, const Instance& from, const Instance& wait) {
  const Event& barrier = model.events[wait.event];
  Formula whole_warp = model.store->truth(!barrier.team.is_part_of_a_warp());
  if (barrier.team.mask) {
    whole_warp = is_zero(placed_at(model, barrier, wait.at)(barrier.team.mask) - highest(ir::Type::U32));
  }
  const bool from_any_lane = model.events[from.event].agent == ir::Agent::AnyLane;
  return {model.store->all({wait.executes, meet_in(model, wait.event, from.at.block, wait.at.block),
                            in_team(model, wait, from.at.thread), from_any_lane ? whole_warp : model.store->truth(true),
                            in_program_order(model, from, wait)}),
          whole_warp, barrier.team.scope == ir::Scope::Block};
}

}  // namespace

Link link(const Model& model, const Instance& from, const Instance& wait) {
  const bool from_engine = model.events[from.event].agent == ir::Agent::Engine;
  const EventKind kind = model.events[wait.event].kind;
  if (kind != (from_engine ? EventKind::Wait : EventKind::Barrier)) throw BadStep("the event is of the wrong kind");
  return from_engine ? copy_link(model, from, wait) : barrier_link(model, from, wait);
}

Formula ordered(const Model& model, const Instance& first, std::span<const Instance> waits, const Instance& second,
                bool needs_block_barrier) {
  if (waits.empty() && model.events[first.event].agent != ir::Agent::Thread) {
    throw BadStep("the first access is not its thread's own, and needs a link");
  }
  // A chain may lead through other blocks, but each has slots of its own.
  const bool is_slot = model.kernel->symbols[model.events[first.event].memory].space == ir::Space::Slot;
  std::vector<Formula> parts = {is_slot ? same(first.at.block, second.at.block) : model.store->truth(true)};
  Formula whole_warp = model.store->truth(false);
  const Instance* from = &first;
  while (!waits.empty()) {
    const Instance& wait = waits.front();
    if (const EventKind kind = model.events[wait.event].kind; kind == EventKind::Fence || kind == EventKind::Atomic) {
      allow_hand_over(model, first, second);
      parts.push_back(hand_over(model, *from, from == &first, waits));
      whole_warp = model.store->truth(false);
      from = std::prev(waits.data());
      continue;
    }
    waits = waits.subspan(1);
    const Link next = link(model, *from, wait);
    parts.push_back(next.holds);
    whole_warp = next.whole_warp;
    needs_block_barrier = needs_block_barrier && !next.whole_block;
    from = &wait;
  }
  if (needs_block_barrier) throw BadStep("slots that share bytes need a block barrier");
  if (model.events[second.event].agent == ir::Agent::AnyLane) parts.push_back(whole_warp);
  parts.push_back(follows_in_thread(model, *from, second));
  return model.store->all(parts);
}

// Across iterations of a loop the barrier comes early in the later one, or late in the earlier one, which the second
// thread has been through as well.
size_t fenced_loops(const Model& model, int a, int b, int Fences::*scope) {
  const Event &one = model.events[a], &other = model.events[b];
  if (one.agent == ir::Agent::Engine || other.agent == ir::Agent::Engine) return 0;
  const auto parts = [&](const Loop& loop, int first, const Event& later) {
    return later.last_barrier.*scope >= loop.first_event || loop.closing_barrier.*scope > first;
  };
  size_t count = 0;
  while (count < common_loops(one, other) && parts(model.loops[one.loops[count]], a, other) &&
         parts(model.loops[one.loops[count]], b, one))
    ++count;
  return count;
}

// In the same iteration the barrier lies between the two.
bool fenced(const Model& model, int a, int b, int Fences::*scope) {
  const Event &first = model.events[std::min(a, b)], &second = model.events[std::max(a, b)];
  return first.agent != ir::Agent::Engine && second.agent != ir::Agent::Engine &&
         second.last_barrier.*scope >= std::min(a, b) &&
         fenced_loops(model, a, b, scope) == common_loops(first, second);
}

}  // namespace kv::checker
