#include "prove/safety/handovers.hpp"

#include "checker/safety/contents.hpp"
#include "checker/safety/handover.hpp"
#include "checker/safety/ordering.hpp"
#include "checker/safety/premises.hpp"
#include "prove/safety/chains.hpp"

namespace kv::prover {

using checker::Event;
using checker::EventKind;
using checker::Instance;
using logic::Formula;

namespace {

// One half of a chain: up to the atomic write, or from the atomic that observes it.
struct Half {
  std::vector<Instance> stops;
  Formula holds;
};

class Planner {
 public:
  Planner(const Setting& setting, logic::Step step, Instance first, Instance second)
      : setting_(setting), step_(std::move(step)), first_(std::move(first)), second_(std::move(second)) {}

  std::vector<Candidate> through(const Instance& observer) const {
    std::vector<Candidate> found;
    if (event(first_).kind == EventKind::Atomic && event(first_).memory == event(observer).memory) {
      for (const Half& rest : arrivals({{observer}, truth()})) add_leaf({{}, truth()}, rest, found);
      return found;
    }
    for (const Instance& write : writes_seen_by(observer)) {
      found.push_back({.needs = write.executes && observes(model(), observer, write), .grow = [*this, write, observer] {
                         std::vector<Candidate> leaves;
                         const std::vector<Half> second_halves = acquires(observer);
                         for (const Half& release : releases(write)) {
                           for (const Half& acquire : second_halves) add_leaf(release, acquire, leaves);
                         }
                         return leaves;
                       }});
    }
    return found;
  }

 private:
  const checker::Model& model() const { return *setting_.model; }
  const Event& event(const Instance& instance) const { return setting_.event(instance); }
  Formula truth() const { return model().store->truth(true); }

  // The checker knows which mixtures of fences and barriers are links.
  void add_leaf(const Half& release, const Half& acquire, std::vector<Candidate>& found) const {
    std::vector<Instance> stops = release.stops;
    stops.insert(stops.end(), acquire.stops.begin(), acquire.stops.end());
    try {
      if (ordered(model(), first_, stops, second_, false).is_false()) return;
    } catch (const logic::BadStep&) {
      return;
    }
    logic::Step step = step_;
    for (const Instance& stop : stops) step = naming(model(), std::move(step), stop.event, stop.at);
    found.push_back({.step = std::move(step), .needs = release.holds && acquire.holds});
  }

  // The write that the observer read, or one in the first access's block.
  std::vector<Instance> writes_seen_by(const Instance& observer) const {
    const checker::Reading reading(model(), observer, 0);
    const checker::MemoryHint& hint = model().memory.at(event(observer).memory);
    std::vector<Instance> found;
    for (int i = 0; i < std::ssize(model().events); ++i) {
      const Event& write = model().events[i];
      if (write.memory != event(observer).memory || !write.changes_cell ||
          write.allocation.id != event(observer).allocation.id)
        continue;
      if (!hint.sections.empty() && !hint.sections.contains(write.key.statement)) continue;
      const bool is_counted = !hint.counts.empty() && event(observer).changes_cell;
      if (hint.sections.empty() && !is_counted) found.push_back(source_of(model(), reading, i));
      if (hint.sections.empty() && hint.counts.empty()) continue;
      const checker::Triple leader = {setting_.zero(), setting_.zero(), setting_.zero()};
      const checker::Triple lane_0 = {
          first_.at.thread[0] - remainder(first_.at.thread[0], setting_.zero() + ir::kWarpSize), first_.at.thread[1],
          first_.at.thread[2]};
      for (const checker::Triple& thread : {leader, first_.at.thread, lane_0}) {
        for (auto& iterations : iterations_between(setting_, i, first_, nullptr))
          found.push_back(instance(model(), i, {first_.at.block, thread, std::move(iterations)}));
      }
    }
    return found;
  }

  // Longer by one barrier or fence of the given thread. `last` is where the half has got to.
  std::vector<Half> extended(const Half& half, EventKind kind, const Instance& thread, const Instance& goal) const {
    const Instance& last = half.stops.empty() ? first_ : half.stops.back();
    std::vector<Half> found;
    for (int i = 0; i < std::ssize(model().events); ++i) {
      if (model().events[i].kind != kind) continue;
      for (auto& iterations : iterations_between(setting_, i, last, &goal)) {
        const Instance stop = instance(model(), i, {thread.at.block, thread.at.thread, std::move(iterations)});
        const Formula holds =
            model().store->all({half.holds, in_program_order(model(), stop, goal),
                                kind == EventKind::Barrier ? link(model(), last, stop).holds
                                                           : stop.executes && follows_in_thread(model(), last, stop)});
        if (holds.is_false()) continue;
        found.push_back({half.stops, holds});
        found.back().stops.push_back(stop);
      }
    }
    return found;
  }

  std::vector<Half> releases(const Instance& write) const {
    std::vector<Half> found;
    const auto finish = [&](Half half) {
      half.holds = half.holds && follows_in_thread(model(), half.stops.empty() ? first_ : half.stops.back(), write);
      half.stops.push_back(write);
      if (!half.holds.is_false()) found.push_back(std::move(half));
    };
    const Half start = {{}, truth()};
    std::vector<Half> in_writer = extended(start, EventKind::Barrier, write, write);
    in_writer.insert(in_writer.begin(), start);
    for (const Half& half : in_writer) {
      if (ir::releases(event(write).ordering)) finish(half);
      std::ranges::for_each(extended(half, EventKind::Fence, write, write), finish);
    }
    for (const Half& fenced : extended(start, EventKind::Fence, first_, write))
      std::ranges::for_each(extended(fenced, EventKind::Barrier, write, write), finish);
    return found;
  }

  // To the second access: in its own thread, or across a barrier.
  std::vector<Half> arrivals(const Half& half) const {
    std::vector<Half> found = extended(half, EventKind::Barrier, second_, second_);
    found.push_back({half.stops, half.holds && follows_in_thread(model(), half.stops.back(), second_)});
    return found;
  }

  std::vector<Half> acquires(const Instance& observer) const {
    const Half start = {{observer}, truth()};
    if (ir::acquires(event(observer).ordering)) return arrivals(start);
    std::vector<Half> found;
    for (const Half& fenced : extended(start, EventKind::Fence, observer, second_))
      std::ranges::move(arrivals(fenced), std::back_inserter(found));
    for (const Half& met : extended(start, EventKind::Barrier, second_, second_))
      std::ranges::move(extended(met, EventKind::Fence, second_, second_), std::back_inserter(found));
    return found;
  }

  Setting setting_;
  logic::Step step_;
  Instance first_, second_;
};

}  // namespace

std::vector<Candidate> handovers(const Setting& setting, const logic::Step& step, const Instance& first,
                                 const Instance& second) {
  if (setting.observers == nullptr || setting.observers->empty() || setting.event(first).agent != ir::Agent::Thread)
    return {};
  try {
    allow_hand_over(*setting.model, first, second);
  } catch (const logic::BadStep&) {
    return {};
  }
  constexpr size_t kCostOfPlanning = 500;
  std::vector<Candidate> found;
  for (const Instance& observer : *setting.observers) {
    found.push_back(
        {.needs = has_happened(*setting.model, observer) && checker::same(observer.at.block, second.at.block),
         .grow = [planner = Planner(setting, step, first, second), observer] { return planner.through(observer); },
         .cost = kCostOfPlanning});
  }
  return found;
}

}  // namespace kv::prover
