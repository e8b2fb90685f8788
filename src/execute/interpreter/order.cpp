#include "execute/interpreter/order.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace kv::interpreter {
namespace {

template <class Pasts>
auto pasts_of(Pasts& clock, int64_t block) {
  const auto first = std::ranges::lower_bound(clock, block, {}, &Past::block);
  return std::span(first, std::ranges::upper_bound(first, clock.end(), block, {}, &Past::block));
}

// Adds to a clock, and drops what that makes redundant.
void learn(std::vector<Past>& clock, Past added) {
  const auto outdates = [](const Past& newer, const Past& older) {
    return newer.until >= older.until && (older.warps & ~newer.warps) == 0;
  };
  const auto of_block = pasts_of(clock, added.block);
  for (const Past& known : of_block) {
    if (outdates(known, added)) added.lanes &= ~known.lanes;
  }
  if (added.lanes == 0) return;
  for (Past& known : of_block) {
    if (known.until == added.until && known.warps == added.warps) added.lanes |= known.lanes;
  }
  for (Past& known : of_block) {
    if (outdates(added, known)) known.lanes &= ~added.lanes;
  }
  const auto first = clock.begin() + (of_block.data() - clock.data()), last = first + std::ssize(of_block);
  const auto emptied = std::remove_if(first, last, [](const Past& past) { return past.lanes == 0; });
  clock.insert(clock.erase(emptied, last), added);
}

void learn(std::vector<Past>& clock, const Clock& other) {
  if (!other) return;
  for (const Past& past : *other) learn(clock, past);
}

// The lanes that may have made an access.
Mask makers(Stamp stamp) { return (stamp & kByWarp) != 0 ? kAllLanes : bit_of(lane_of(stamp)); }

}  // namespace

Clock joined(const Clock& one, const Clock& other) {
  if (!one || !other || one == other) return one ? one : other;
  if (one->size() < other->size()) return joined(other, one);
  std::vector<Past> both = *one;
  learn(both, other);
  return both == *one ? one : std::make_shared<const std::vector<Past>>(std::move(both));
}

int64_t Timeline::block_of(Stamp stamp) const {
  return std::prev(std::ranges::upper_bound(turns_, stamp, {}, &Turn::start))->block;
}

void Order::start(int64_t block) {
  block_ = block;
  resume();
  start_ = barrier_ = turn_start_;
  if (clocked_) std::ranges::fill(clocks_, nullptr);
  clocked_ = false;
}

void Order::resume() {
  turn_start_ = timeline_.tick();
  timeline_.turns_.push_back({turn_start_, block_});
}

Stamp Order::lend(int64_t engine) {
  const Stamp date = timeline_.tick();
  timeline_.turns_.push_back({date, engine});
  resume();
  return date;
}

Clock of_engine(int64_t engine, Stamp until) {
  return std::make_shared<const std::vector<Past>>(1, Past{engine, kAllLanes, kAllLanes, until});
}

Clock Order::signal(unsigned warp, Mask lanes, Stamp until) {
  std::vector<Past> given = {{block_, Mask{1} << warp, lanes, until}, {block_, kAllLanes, kAllLanes, barrier_}};
  learn(given, {block_, Mask{1} << warp, kAllLanes, warp_barriers_[warp]});
  const Clock* previous = nullptr;
  for (const unsigned lane : LanesIn(lanes)) {
    const Clock& own = clocks_[warp * kWarp + lane];
    if (previous == nullptr || own != *previous) learn(given, own);
    previous = &own;
  }
  return std::make_shared<const std::vector<Past>>(std::move(given));
}

void Order::wait(unsigned warp, Mask lanes, const Clock& signal) {
  Clock before, after = signal;
  for (const unsigned lane : LanesIn(lanes)) {
    Clock& own = clocks_[warp * kWarp + lane];
    if (own != before) {
      before = own;
      after = joined(signal, own);
    }
    own = after;
  }
  clocked_ = true;
}

void Order::barrier(unsigned warp, Mask lanes) {
  if (lanes == kAllLanes && !clocked_) {
    warp_barriers_[warp] = timeline_.tick();
  } else {
    wait(warp, lanes, signal(warp, lanes, timeline_.tick()));
  }
}

void Order::barrier() {
  barrier_ = timeline_.tick();
  if (!clocked_) return;
  std::vector<Past> of_others;
  const Clock* previous = nullptr;
  for (const Clock& clock : clocks_) {
    if (!clock || (previous != nullptr && clock == *previous)) continue;
    previous = &clock;
    for (const Past& past : *clock) {
      if (past.block != block_) learn(of_others, past);
    }
  }
  clocked_ = !of_others.empty();
  std::ranges::fill(clocks_, clocked_ ? std::make_shared<const std::vector<Past>>(std::move(of_others)) : nullptr);
}

Gap Order::gap_by_clocks(Stamp earlier, Stamp later, bool global) const {
  if (global && earlier < turn_start_) {
    if (earlier < start_ && !clocked_) return Gap::Grid;
    const int64_t block = timeline_.block_of(earlier);
    if (block != block_) return knows(later, earlier, block) ? Gap::Ordered : Gap::Grid;
  }
  const Gap apart = earlier < barrier_ ? Gap::Ordered : distance(earlier, later);
  return apart == Gap::Ordered || knows(later, earlier, block_) ? Gap::Ordered : apart;
}

Stamp Order::first_unordered(const Accesses& accesses, Stamp stamp, bool global, Gap least) const {
  const bool crowded = accesses.furthest >= kCrowd;
  for (const Stamp each : crowded ? std::span<const Stamp>(timeline_.crowds_[accesses.furthest - kCrowd])
                                  : std::span(&accesses.furthest, 1)) {
    if (gap(each, stamp, global) >= least) return each;
  }
  return gap(accesses.newest, stamp, global) >= least ? accesses.newest : 0;
}

// Whether each lane that may make the later access has heard from each that may have made the earlier one.
bool Order::knows(Stamp later, Stamp earlier, int64_t block) const {
  const unsigned warp = lane_of(later) / kWarp, earlier_warp = lane_of(earlier) / kWarp;
  for (const unsigned lane : LanesIn(makers(later))) {
    const Clock& clock = clocks_[warp * kWarp + lane];
    if (!clock) return false;
    Mask heard = block == block_ && warp == earlier_warp ? bit_of(lane) : 0;
    for (const Past& past : pasts_of(*clock, block)) {
      if ((past.warps >> earlier_warp & 1) != 0 && earlier < past.until) heard |= past.lanes;
    }
    if ((makers(earlier) & ~heard) != 0) return false;
  }
  return true;
}

void Order::replace(Accesses& accesses, Stamp stamp) {
  if (accesses.furthest >= kCrowd) timeline_.free_crowds_.push_back(accesses.furthest);
  accesses = {stamp};
}

// Saves what must be kept of `newest`, which lies `apart` from the access that takes its place.
void Order::keep_piecewise(Accesses& accesses, Gap apart, Stamp stamp, bool global) {
  auto& crowds = timeline_.crowds_;
  auto& free_crowds = timeline_.free_crowds_;
  if (accesses.furthest >= kCrowd) {
    const bool behind_barrier = apart == Gap::Ordered && accesses.newest < barrier_;
    if (apart > timeline_.piecewise_ || (behind_barrier && timeline_.piecewise_ < Gap::Grid)) {
      free_crowds.push_back(std::exchange(accesses.furthest, accesses.newest));
    } else if (apart != Gap::Ordered) {
      // An access stands for the earlier ones of its thread.
      std::vector<Stamp>& crowd = crowds[accesses.furthest - kCrowd];
      std::erase_if(crowd, [&](Stamp each) {
        return (each ^ accesses.newest) % kTick == 0 && timeline_.block_of(each) == timeline_.block_of(accesses.newest);
      });
      crowd.push_back(accesses.newest);
    }
    return;
  }
  if (apart == Gap::Ordered) return;
  const Gap far = gap(accesses.furthest, stamp, global);
  if (far == Gap::Ordered || std::max(apart, far) > timeline_.piecewise_) {
    if (apart >= far) accesses.furthest = accesses.newest;
    return;
  }
  if (free_crowds.empty()) {
    free_crowds.push_back(kCrowd + crowds.size());
    crowds.emplace_back();
  }
  crowds[free_crowds.back() - kCrowd] = {accesses.furthest, accesses.newest};
  accesses.furthest = free_crowds.back();
  free_crowds.pop_back();
}

}  // namespace kv::interpreter
