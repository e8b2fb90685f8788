// The sparse clocks and the summaries of reads, against plain vector clocks that forget nothing.
#include "execute/interpreter/order.hpp"

#include <algorithm>
#include <random>

#include "support/catch.hpp"

namespace kv::interpreter {
namespace {

constexpr unsigned kWarpsTried = 2, kLanesTried = 4, kThreadsOfABlock = kWarpsTried * kLanesTried, kBlocksTried = 2;

// Threads are numbered through both blocks, and only the first lanes of each warp take part.
class PlainClocks {
 public:
  struct Read {
    unsigned thread;
    Stamp stamp;
  };

  void pass_on(const std::vector<unsigned>& from, const std::vector<unsigned>& to, Stamp now) {
    Dates signal{};
    for (const unsigned thread : from) {
      known_[thread][thread] = now + kTick;
      std::ranges::transform(signal, known_[thread], signal.begin(), std::ranges::max);
    }
    for (const unsigned thread : to)
      std::ranges::transform(signal, known_[thread], known_[thread].begin(), std::ranges::max);
  }

  bool races_with_a_read(unsigned thread) const {
    return std::ranges::any_of(
        reads, [&](const Read& read) { return read.thread != thread && read.stamp >= known_[thread][read.thread]; });
  }

  std::vector<Read> reads;

 private:
  using Dates = std::array<Stamp, size_t{kBlocksTried} * kThreadsOfABlock>;
  std::array<Dates, size_t{kBlocksTried} * kThreadsOfABlock> known_{};
};

std::vector<unsigned> threads_in(unsigned block, unsigned warp, Mask lanes) {
  std::vector<unsigned> threads;
  for (const unsigned lane : LanesIn(lanes)) threads.push_back(block * kThreadsOfABlock + warp * kLanesTried + lane);
  return threads;
}

Lane lane_of_thread(unsigned thread) {
  return static_cast<Lane>(thread % kThreadsOfABlock / kLanesTried * kWarp + thread % kLanesTried);
}

TEST_CASE("a write races with the summary of a cell's reads exactly if it races with one of them") {
  constexpr Mask kWholeWarp = (1U << kLanesTried) - 1;
  const Gap piecewise = GENERATE(Gap::Ordered, Gap::Warp, Gap::Block, Gap::Grid);
  std::array<int, 2> outcomes{};
  for (uint64_t seed = 0; seed < 300; ++seed) {
    std::mt19937_64 random(seed);
    const auto below = [&](unsigned end) { return static_cast<unsigned>(random() % end); };
    // Narrow trials are the ones in which many reads come to be ordered.
    const unsigned blocks = 1 + below(kBlocksTried), warps = 1 + below(kWarpsTried);
    Timeline timeline(piecewise);
    std::vector<Order> orders(kBlocksTried, Order(timeline, kWarpsTried * kWarp));
    for (unsigned block = 0; block < kBlocksTried; ++block) orders[block].start(block);
    PlainClocks plain;
    Accesses reads;
    for (int step = 0; step < 40; ++step) {
      unsigned block = below(blocks);
      const unsigned warp = below(warps), kind = below(12);
      orders[block].resume();
      if (kind < 4) {
        const unsigned thread = threads_in(block, warp, bit_of(below(kLanesTried))).front();
        plain.reads.push_back({thread, timeline.tick() | lane_of_thread(thread)});
        orders[block].add(reads, plain.reads.back().stamp, true);
      } else if (kind == 4) {
        std::vector<unsigned> all = threads_in(block, 0, (1U << kThreadsOfABlock) - 1);
        plain.pass_on(all, all, timeline.now());
        orders[block].barrier();
      } else if (kind == 5 || piecewise == Gap::Ordered) {
        plain.pass_on(threads_in(block, warp, kWholeWarp), threads_in(block, warp, kWholeWarp), timeline.now());
        orders[block].barrier(warp, kAllLanes);
      } else {
        const Mask givers = 1 + below(kWholeWarp), takers = 1 + below(kWholeWarp);
        const unsigned other_warp = piecewise >= Gap::Block ? below(warps) : warp;
        const unsigned other_block = piecewise == Gap::Grid ? below(blocks) : block;
        plain.pass_on(threads_in(block, warp, givers), threads_in(other_block, other_warp, takers), timeline.now());
        const Clock signal = orders[block].signal(warp, givers, timeline.tick());
        block = other_block;
        orders[block].resume();
        orders[block].wait(other_warp, takers, signal);
      }
      const unsigned writer = block * kThreadsOfABlock + below(warps * kLanesTried);
      const bool races = orders[block].unordered(reads, timeline.tick() | lane_of_thread(writer), true) != 0;
      if (races != plain.races_with_a_read(writer)) FAIL("seed " << seed << ", step " << step);
      if (plain.reads.size() > 2) ++outcomes.at(races ? 1 : 0);
    }
  }
  CHECK(std::ranges::min(outcomes) > 500);
}

}  // namespace
}  // namespace kv::interpreter
