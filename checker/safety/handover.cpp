#include "checker/safety/handover.hpp"

#include "checker/logic/step.hpp"
#include "checker/safety/contents.hpp"
#include "checker/safety/locks.hpp"
#include "checker/safety/ordering.hpp"
#include "checker/safety/tallies.hpp"

namespace kv::checker {
namespace {

void insist(bool holds, const char* complaint) {
  if (!holds) throw logic::BadStep(complaint);
}

class HandOver {
 public:
  HandOver(const Model& model, std::span<const Instance>& waits) : model_(model), waits_(waits) {}

  // An addition needs no fence to come before what follows the atomic that has seen it.
  Formula of_addition(const Instance& addition) {
    insist(addition.first == addition.last, "a series is not observed as a whole");
    const Instance& observer = take(EventKind::Atomic);
    insist(event(observer).has_result, "an atomic with no result observes nothing");
    return within_reach({&addition, &observer}) && has_counted(model_, observer, addition);
  }

  Formula after(const Instance& from) {
    const Instance& release = follow(from, event(waits_.front()).kind);
    insist(ir::releases(event(release).ordering), "the event does not release");
    const Instance& write =
        event(release).kind == EventKind::Atomic ? release : follow(relay(release), EventKind::Atomic);
    const Instance& observer = take(EventKind::Atomic);
    parts_.push_back(observes(model_, observer, write));
    const Instance& acquire =
        ir::acquires(event(observer).ordering) ? observer : follow(relay(observer), EventKind::Fence);
    insist(ir::acquires(event(acquire).ordering), "the event does not acquire");
    insist(!is_relayed_ || (event(release).ordering == ir::Ordering::Sequential &&
                            event(acquire).ordering == ir::Ordering::Sequential),
           "only sequential fences reach across a barrier");
    const ir::SymbolId memory = event(observer).memory;
    const bool is_short = falls_short(model_, event(release), memory) || falls_short(model_, event(acquire), memory);
    insist(!is_short || !is_passed_on(model_, memory), "a holder in another block may come between the two fences");
    parts_.push_back(within_reach({&release, &write, &observer, &acquire}));
    return model_.store->all(parts_);
  }

 private:
  const Event& event(const Instance& instance) const { return model_.events[instance.event]; }

  const Instance& take(EventKind kind) {
    insist(!waits_.empty() && event(waits_.front()).kind == kind, "the event is of the wrong kind");
    const Instance& next = waits_.front();
    waits_ = waits_.subspan(1);
    return next;
  }

  const Instance& follow(const Instance& from, EventKind kind) {
    const Instance& next = take(kind);
    parts_.push_back(next.executes && follows_in_thread(model_, from, next));
    return next;
  }

  // Through the barriers that are named next.
  const Instance& relay(const Instance& from) {
    const Instance* last = &from;
    while (!waits_.empty() && event(waits_.front()).kind == EventKind::Barrier) {
      const Instance& barrier = take(EventKind::Barrier);
      insist(!event(barrier).team.spans_grid, "a fence reaches across a barrier of its own block only");
      parts_.push_back(link(model_, *last, barrier).holds);
      last = &barrier;
      is_relayed_ = true;
    }
    return *last;
  }

  Formula within_reach(const std::vector<const Instance*>& all) const {
    for (const Instance* each : all) {
      if (event(*each).reach == ir::Reach::Block) return same(all.front()->at.block, all.back()->at.block);
    }
    return model_.store->truth(true);
  }

  const Model& model_;
  std::span<const Instance>& waits_;
  std::vector<Formula> parts_;
  bool is_relayed_ = false;
};

}  // namespace

// Other rules take the order of some accesses from the text, and such a link can run against that.
void allow_hand_over(const Model& model, const Instance& first, const Instance& second) {
  const Event &a = model.events[first.event], &b = model.events[second.event];
  insist(model.hands_over, "the kernel neither releases nor acquires");
  insist(a.memory == b.memory && a.allocation.id == b.allocation.id && a.allocation.depth == 0,
         "only barriers order the generations of slots");
  insist(!model.is_followed(a.memory), "only barriers order followed memory");
  const auto hint = model.memory.find(a.memory);
  if (hint == model.memory.end()) return;
  insist(hint->second.counts.empty() || a.kind != EventKind::Write,
         "a plain write to a tally comes after its additions");
  insist(hint->second.sections.empty(), "only barriers order the plain accesses to a lock");
}

Formula observes(const Model& model, const Instance& observer, const Instance& write) {
  insist(model.events[observer.event].has_result, "an atomic with no result observes nothing");
  const Reading reading(model, observer, 0);
  return has_happened(model, observer) && (comes_from(model, reading, write) || has_counted(model, observer, write) ||
                                           takes_after(model, observer, write));
}

Formula hand_over(const Model& model, const Instance& from, bool is_first_access, std::span<const Instance>& waits) {
  const Event &start = model.events[from.event], &next = model.events[waits.front().event];
  insist(start.agent == ir::Agent::Thread, "the first access is not its thread's own, and needs another link");
  HandOver walk(model, waits);
  const bool is_observed = is_first_access && start.kind == EventKind::Atomic && start.memory == next.memory;
  return is_observed ? walk.of_addition(from) : walk.after(from);
}

}  // namespace kv::checker
