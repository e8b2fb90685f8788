// The barrier of a cooperative launch. Each block waits there as a whole, until all have come.
#include <fmt/format.h>

#include <algorithm>

#include "execute/interpreter/domain.hpp"
#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {

// If it does not, the running threads are suspended. A block that lacks some threads goes on to that fault.
bool Machine::passes_grid_barrier() {
  if (running_.lanes.size() < threads_) {
    if (!wanted(Property::Barrier)) throw Stop{Status::Abandoned};
    return true;
  }
  if (block_->grid_barrier == AtGridBarrier::Released) {
    block_->grid_barrier = AtGridBarrier::No;
    if (options_.detect) block_->order.wait(0, bit_of(0), before_grid_barrier_);
    return true;
  }
  block_->grid_barrier = AtGridBarrier::Waiting;
  suspend(Strand::State::Spinning);
  return false;
}

void Machine::release_grid(bool blocks_remain) {
  const auto waits = [](const auto& block) { return block->grid_barrier == AtGridBarrier::Waiting; };
  if (suspended_.empty() || !std::ranges::all_of(suspended_, waits)) return;
  if (blocks_remain) throw Stuck{"the interpreter has no room for all blocks of this cooperative launch"};
  const int64_t blocks = geometry_.grid[0] * geometry_.grid[1] * geometry_.grid[2];
  if (blocks_started_ < blocks) throw Stuck{"a barrier of the grid needs the blocks that were left out"};

  const auto position = [](const auto& block) -> const Strand& { return block->strands.all().back(); };
  Block& first = **std::ranges::min_element(
      suspended_, [](const Strand& a, const Strand& b) { return std::is_lt(compare_positions(a, b)); }, position);
  const Strand& earliest = first.strands.all().back();
  const int64_t arrived = std::ranges::count_if(
      suspended_, [&](const auto& block) { return std::is_eq(compare_positions(position(block), earliest)); });
  if (arrived < blocks) {
    switch_to(first);
    running_ = earliest;
    fail(Property::Barrier, fmt::format("only {} of the grid's {} blocks reach this barrier", arrived, blocks),
         {0, event(Action::Sync, earliest.frames.back().next->source->span, 0, "waits at the barrier"), "waits here"});
  }

  before_grid_barrier_ = nullptr;
  for (const std::unique_ptr<Block>& block : suspended_) {
    block->grid_barrier = AtGridBarrier::Released;
    if (!options_.detect) continue;
    spend(blocks);
    block->order.barrier();
    before_grid_barrier_ = joined(before_grid_barrier_, block->order.signal(0, bit_of(0), timeline_.tick()));
  }
}

}  // namespace kv::interpreter
