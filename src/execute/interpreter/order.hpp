// Happens-before, by vector clocks. One counter dates every access. A thread's clock says up to which date the accesses
// of other threads come before its own; it grows when the thread waits for a signal that others gave.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "execute/interpreter/lanes.hpp"

namespace kv::interpreter {

// Who made an access, and when: the date, then a bit for "any lane of the warp", then the lane. 0 is no access.
using Stamp = uint64_t;

inline constexpr Stamp kLaneBits = 0x3ff, kWarpBits = 0x3e0, kByWarp = 0x400, kTick = 0x800;
inline constexpr Stamp kNever = ~Stamp{0};

inline Lane lane_of(Stamp stamp) { return static_cast<Lane>(stamp & kLaneBits); }
inline Stamp date_of(Stamp stamp) { return stamp & ~(kTick - 1); }

// How far apart the threads of two accesses are, if nothing orders these.
enum class Gap { Ordered, Warp, Block, Grid };

// What some threads did before a date: the `lanes` of each of the `warps` of a block.
struct Past {
  int64_t block = 0;
  Mask warps = 0, lanes = 0;
  Stamp until = 0;
  bool operator==(const Past&) const = default;
};

// Sparse, since threads synchronise in groups, and in the order of the blocks. Threads that waited together share one.
using Clock = std::shared_ptr<const std::vector<Past>>;
Clock of_engine(int64_t engine, Stamp until);
Clock joined(const Clock& one, const Clock& other);

// Any number of reads of a cell (or of atomics): the newest, and the one furthest from it. Whatever races with one that
// was dropped races with one of these. Where that would not be so, `furthest` names a crowd of the Timeline instead.
struct Accesses {
  Stamp newest = 0, furthest = 0;
};

// What the blocks of a run have in common.
class Timeline {
 public:
  // `piecewise` is the widest gap that the kernel can close between some threads and leave open between others.
  explicit Timeline(Gap piecewise) : piecewise_(piecewise) {}

  Stamp tick() { return now_ += kTick; }
  Stamp now() const { return now_; }
  int64_t block_of(Stamp stamp) const;

 private:
  friend class Order;
  struct Turn {
    Stamp start;
    int64_t block;
  };

  Gap piecewise_;
  Stamp now_ = kTick;
  std::vector<Turn> turns_;
  std::vector<std::vector<Stamp>> crowds_;
  std::vector<Stamp> free_crowds_;
};

// The order as the threads of one block know it. The later of two accesses is always this block's, and made just now.
class Order {
 public:
  Order(Timeline& timeline, unsigned threads) : timeline_(timeline), clocks_(threads) {}

  void start(int64_t block);
  void resume();  // after other blocks have run
  // The date of an access that an engine makes. It counts as another block's, with a number below 0.
  Stamp lend(int64_t engine);
  Stamp block_start() const { return start_; }
  Stamp last_barrier() const { return barrier_; }

  // All that these lanes did before a new date, or know of, comes before what those that wait for the signal do next.
  Clock signal(unsigned warp, Mask lanes, Stamp until);
  void wait(unsigned warp, Mask lanes, const Clock& signal);
  // These threads, or all, signal and wait for each other.
  void barrier(unsigned warp, Mask lanes);
  void barrier();

  // Each block has slots of its own, so what another block did counts only in `global` memory.
  // A run spends a third of its time in this and add(), which compilers would otherwise not always inline.
  [[gnu::always_inline]] Gap gap(Stamp earlier, Stamp later, bool global) const {
    if (earlier < barrier_ && (!global || earlier == 0)) return Gap::Ordered;
    if (clocked_ || earlier < turn_start_) return gap_by_clocks(earlier, later, global);
    return earlier < barrier_ ? Gap::Ordered : distance(earlier, later);
  }

  [[gnu::always_inline]] void add(Accesses& accesses, Stamp stamp, bool global) {
    const Gap apart = gap(accesses.newest, stamp, global);
    if (timeline_.piecewise_ != Gap::Ordered) {
      keep_piecewise(accesses, apart, stamp, global);
    } else if (apart != Gap::Ordered && apart >= gap(accesses.furthest, stamp, global)) {
      accesses.furthest = accesses.newest;
    }
    accesses.newest = stamp;
  }

  void replace(Accesses& accesses, Stamp stamp);  // by one that they all come before

  // One of the accesses that does not come before `stamp` and lies at least so far from it, or 0.
  Stamp unordered(const Accesses& accesses, Stamp stamp, bool global, Gap least = Gap::Warp) const {
    return accesses.newest == 0 ? 0 : first_unordered(accesses, stamp, global, least);
  }

 private:
  static constexpr Stamp kCrowd = Stamp{1} << 63;

  // Since the block's last barrier, and without the clocks.
  Gap distance(Stamp earlier, Stamp later) const {
    const Stamp differ = earlier ^ later;
    if ((differ & kWarpBits) != 0) return Gap::Block;
    if (earlier < warp_barriers_[lane_of(later) / kWarp]) return Gap::Ordered;
    return ((differ & kLaneBits) | ((earlier | later) & kByWarp)) != 0 ? Gap::Warp : Gap::Ordered;
  }

  Gap gap_by_clocks(Stamp earlier, Stamp later, bool global) const;
  Stamp first_unordered(const Accesses& accesses, Stamp stamp, bool global, Gap least) const;
  bool knows(Stamp later, Stamp earlier, int64_t block) const;
  void keep_piecewise(Accesses& accesses, Gap apart, Stamp stamp, bool global);

  Timeline& timeline_;
  int64_t block_ = 0;
  Stamp start_ = 0, turn_start_ = 0;
  // A clock has these dates for its whole block and its whole warp, without listing them.
  Stamp barrier_ = 0;
  std::array<Stamp, kWarp> warp_barriers_{};
  std::vector<Clock> clocks_;  // by thread; null if it knows no more than that
  bool clocked_ = false;       // some clock is not null
};

}  // namespace kv::interpreter
