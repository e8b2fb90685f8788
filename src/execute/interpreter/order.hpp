// Happens-before. Blocks run one after another and their threads in lockstep, so one counter dates every access, and
// an access is ordered before a later one exactly if a barrier of both threads lies between their dates.
#pragma once

#include <array>

#include "execute/interpreter/lanes.hpp"

namespace kv::interpreter {

// Who made an access, and when: the date, then a bit for "any lane of the warp", then the lane. 0 is no access.
using Stamp = uint64_t;

inline constexpr Stamp kLaneBits = 0x3ff, kWarpBits = 0x3e0, kByWarp = 0x400, kTick = 0x800;

inline Lane lane_of(Stamp stamp) { return static_cast<Lane>(stamp & kLaneBits); }
inline Stamp date_of(Stamp stamp) { return stamp & ~(kTick - 1); }

// The weakest barrier that would order two accesses.
enum class Gap { Ordered, Warp, Block, Grid };

class Order {
 public:
  Stamp tick() { return now_ += kTick; }
  Stamp now() const { return now_; }
  Stamp block_start() const { return block_start_; }
  Stamp last_barrier() const { return barrier_; }

  void start_block() { block_start_ = barrier_ = tick(); }
  void barrier() { barrier_ = tick(); }
  void warp_barrier(unsigned warp) { warp_barriers_[warp] = tick(); }

  // Each block has slots of its own, so what an earlier block did counts only in `global` memory.
  Gap gap(Stamp earlier, Stamp later, bool global) const {
    if (earlier < barrier_) return global && earlier != 0 && earlier < block_start_ ? Gap::Grid : Gap::Ordered;
    const Stamp differ = earlier ^ later;
    if ((differ & kWarpBits) != 0) return Gap::Block;
    if (earlier < warp_barriers_[lane_of(later) / 32]) return Gap::Ordered;
    return (differ & kLaneBits) != 0 || ((earlier | later) & kByWarp) != 0 ? Gap::Warp : Gap::Ordered;
  }

 private:
  Stamp now_ = kTick, block_start_ = 0, barrier_ = 0;
  std::array<Stamp, 32> warp_barriers_{};
};

// Any number of reads of a cell (or of atomics), in two stamps: the newest, and the one furthest from it.
// Whatever races with one that was dropped races with one of these.
struct Accesses {
  Stamp newest = 0, furthest = 0;

  void add(Stamp stamp, const Order& order, bool global) {
    const Gap gap = order.gap(newest, stamp, global);
    if (gap != Gap::Ordered && gap >= order.gap(furthest, stamp, global)) furthest = newest;
    newest = stamp;
  }

  Stamp unordered_with(Stamp stamp, const Order& order, bool global) const {
    if (newest == 0) return 0;
    if (order.gap(furthest, stamp, global) != Gap::Ordered) return furthest;
    return order.gap(newest, stamp, global) != Gap::Ordered ? newest : 0;
  }
};

}  // namespace kv::interpreter
