// The barriers of a cooperative launch and of a cluster. Each block waits there as a whole, until all have come.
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
    if (options_.detect) block_->order.wait(0, bit_of(0), block_->before_barrier);
    return true;
  }
  block_->grid_barrier = AtGridBarrier::Waiting;
  suspend(Strand::State::Spinning);
  return false;
}

void Machine::release_grid(bool blocks_remain) {
  const auto waits = [](const auto& block) { return block->grid_barrier == AtGridBarrier::Waiting; };
  if (suspended_.empty() || !std::ranges::all_of(suspended_, waits)) return;
  std::vector<Block*> waiting;
  for (const std::unique_ptr<Block>& block : suspended_) waiting.push_back(block.get());
  if (!code_.is_cooperative) return release(waiting, kernel_.cluster_size(), "cluster");
  if (blocks_remain) throw Stuck{"the interpreter has no room for all blocks of this cooperative launch"};
  const int64_t blocks = geometry_.grid[0] * geometry_.grid[1] * geometry_.grid[2];
  if (blocks_started_ < blocks) throw Stuck{"a barrier of the grid needs the blocks that were left out"};
  release(waiting, blocks, "grid");
}

void Machine::release(const std::vector<Block*>& waiting, int64_t blocks, std::string_view whose) {
  const auto position = [](const Block* block) -> const Strand& { return block->strands.all().back(); };
  Block& first = **std::ranges::min_element(
      waiting, [](const Strand& a, const Strand& b) { return std::is_lt(compare_positions(a, b)); }, position);
  const Strand& earliest = first.strands.all().back();
  const int64_t arrived = std::ranges::count_if(
      waiting, [&](const Block* block) { return std::is_eq(compare_positions(position(block), earliest)); });
  if (arrived < blocks) {
    switch_to(first);
    running_ = earliest;
    fail(Property::Barrier, fmt::format("only {} of the {}'s {} blocks reach this barrier", arrived, whose, blocks),
         {0, event(Action::Sync, earliest.frames.back().next->source->span, 0, "waits at the barrier"), "waits here"});
  }

  Clock known;
  for (Block* block : waiting) {
    block->grid_barrier = AtGridBarrier::Released;
    if (!options_.detect) continue;
    spend(blocks);
    block->order.barrier();
    known = joined(known, block->order.signal(0, bit_of(0), timeline_.tick()));
  }
  for (Block* block : waiting) block->before_barrier = known;
}

}  // namespace kv::interpreter
