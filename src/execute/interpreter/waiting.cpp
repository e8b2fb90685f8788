// Threads that wait for others: at a statement that they execute together, or in a loop that others must end.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {
namespace {

constexpr int64_t kFirstLook = 16;     // iterations; most loops have ended by then
constexpr int64_t kPatience = 256;     // iterations, for a loop that polls and never repeats its state
constexpr int64_t kStepsPerLook = 32;  // for each value in a fingerprint, so that looking costs little

}  // namespace

// From here on threads may overtake others, so none may hold its value of a variable in the entry that all share.
void Machine::scatter() {
  if (std::exchange(block_->scattered, true)) return;
  for (int64_t index = 0; index < code_.columns; ++index) spread(index);
}

// For when the block is one strand.
void Machine::gather_again() {
  block_->scattered = false;
  block_->generations.clear();
}

// In a random schedule, some of a strand's threads go ahead, and the others are held until those have to wait.
void Machine::send_some_ahead() {
  const Frame& frame = running_.frames.back();
  if (!random_ || (frame.next != frame.end && frame.next->together != Together::Nobody)) return;
  scatter();
  Lanes& lanes = running_.lanes;
  shuffle_items(lanes, *random_);
  const auto ahead = static_cast<ptrdiff_t>(1 + (*random_)() % lanes.size());
  Strand held = block_->strands.fork(running_);
  held.state = Strand::State::Held;
  held.lanes.assign(lanes.begin() + ahead, lanes.end());
  lanes.resize(ahead);
  std::ranges::sort(held.lanes);
  std::ranges::sort(lanes);
  block_->strands.park(std::move(held));
}

// Suspends the running threads whose partners in the statement may yet come. Tells whether any others are left.
bool Machine::meet(const Instruction& instruction) {
  absorb();
  std::array<Mask, kWarp> late{};
  bool anyone_late = false;
  for (const Strand& other : block_->strands.all()) {
    if (std::is_gt(compare_positions(other, running_))) continue;
    for (const Lane lane : other.lanes) late[lane / kWarp] |= bit_of(lane);
    anyone_late = true;
  }
  if (!anyone_late) return true;
  spend(threads_);
  if (instruction.together == Together::Block) {
    suspend(Strand::State::Waiting);
    return false;
  }
  constexpr size_t kWarpsInAGroup = ir::kWarpgroupSize / kWarp;
  for (size_t first = 0; instruction.together == Together::Warpgroup && first < kWarp; first += kWarpsInAGroup) {
    const std::span group = std::span(late).subspan(first, kWarpsInAGroup);
    if (std::ranges::max(group) != 0) std::ranges::fill(group, kAllLanes);
  }
  const Column masks = masks_of(instruction, running_.lanes);
  for (bool grew = true; std::exchange(grew, false);) {
    for (const Lane lane : running_.lanes) {
      Mask& awaited = late[lane / kWarp];
      if ((awaited & bit_of(lane)) != 0 || (awaited & team_of(instruction, masks, lane)) == 0) continue;
      awaited |= bit_of(lane);
      grew = true;
    }
  }
  Strand waiting = split_off([&](Lane lane) { return (late[lane / kWarp] & bit_of(lane)) != 0; });
  waiting.state = Strand::State::Waiting;
  block_->strands.park(std::move(waiting));
  return !running_.lanes.empty();
}

// At the start of an iteration of a `while`. A wrong guess costs only time, for any schedule is a true one.
void Machine::give_way_if_spinning() {
  Frame& frame = running_.frames.back();
  bool spins = frame.owner->polls && frame.turn - frame.last_progress >= kPatience;
  frame.repeats = false;
  if (!spins && frame.turn >= kFirstLook && steps_ >= frame.next_look) {
    int64_t values = 0;
    spins = frame.repeats =
        frame.states.comes_back(fingerprint_with(fingerprint_of(running_, values), fingerprint_of_memory()));
    frame.next_look = steps_ + kStepsPerLook * values;
  }
  if (!spins) return;
  frame.last_progress = frame.turn;
  suspend(Strand::State::Spinning);
}

// Otherwise the first block would empty a queue, and no other would find a lock taken.
void Machine::maybe_let_other_blocks_run(const Instruction& atomic) {
  const ir::SymbolId id = atomic.sources[0].symbol;
  if (!memory(id).global || !code_.storage[id].steers || (*random_)() % 2 == 0) return;
  block_->yields = true;
  suspend(Strand::State::Spinning);
}

// Fingerprints cover only what steers the kernel, so a loop that merely adds up a result is seen to repeat.
Bits Machine::fingerprint_of(const Strand& strand, int64_t& values) {
  Bits state = 0;
  const auto add = [&](Column value) {
    for (const Lane lane : strand.lanes) state = fingerprint_with(state, value[lane]);
    values += std::ssize(strand.lanes);
  };
  for (const Lane lane : strand.lanes) state = fingerprint_with(state, lane);
  values += std::ssize(strand.lanes);
  for (const Frame& frame : strand.frames) {
    const Instruction& owner = *frame.owner;
    state = fingerprint_with(fingerprint_with(state, frame.next - frame.begin), frame.begin == owner.body.data());
    values += 1 + (frame.next - frame.begin);
    if (owner.kind == ir::StmtKind::For) {
      add(scalar(owner.target.symbol));
      add(variable(owner.scratch));
      add(variable(owner.scratch + 1));
    }
    // At the end of its list a thread has no more use for the locals, and after `continue` it may not have them all.
    for (const Instruction* done = frame.begin; done != frame.next && frame.next != frame.end; ++done) {
      if (done->kind != ir::StmtKind::Declare) continue;
      const Storage& storage = code_.storage[done->target.symbol];
      for (int64_t i = 0; storage.steers && i < storage.columns; ++i) add(variable(storage.column + i));
    }
  }
  return state;
}

Bits Machine::fingerprint_of_memory() const {
  Bits state = block_->pipeline.changes;
  for (const Memory& buffer : buffers_) state = fingerprint_with(state, buffer.fingerprint());
  for (const Memory& slot : block_->slots) state = fingerprint_with(state, slot.fingerprint());
  return state;
}

Bits Machine::fingerprint_of_launch() {
  Bits sum = 0;  // the order of the blocks does not matter
  int64_t values = 0;
  for (const std::unique_ptr<Block>& block : suspended_) {
    switch_to(*block);
    Bits state = fingerprint_with(block->number, fingerprint_of_memory());
    state = fingerprint_with(state, static_cast<Bits>(block->grid_barrier));
    for (const Strand& strand : block->strands.all()) state = fingerprint_with(state, fingerprint_of(strand, values));
    sum += state;
  }
  spend(values);
  return sum;
}

// A spinning strand goes round its innermost loop, or else round one further out.
void Machine::fail_if_a_loop_must_end() {
  const bool runs_all = blocks_started_ == geometry_.grid[0] * geometry_.grid[1] * geometry_.grid[2];
  const auto in_loop = [](const Strand& strand, const auto& wanted) {
    return std::ranges::any_of(strand.frames, [&](const Frame& frame) {
      return frame.owner->kind == ir::StmtKind::While && wanted(*frame.owner);
    });
  };
  for (const std::unique_ptr<Block>& block : suspended_) {
    for (const Strand& strand : block->strands.all()) {
      if (!runs_all && in_loop(strand, [](const Instruction& loop) { return loop.polls; })) return;
    }
  }
  const auto is_unbounded = [](const Instruction& loop) { return loop.source->mode == ir::Mode::Unbounded; };
  for (const std::unique_ptr<Block>& block : suspended_) {
    const Strand& strand = block->strands.all().back();
    const Frame& frame = strand.frames.back();
    if (frame.repeats ? is_unbounded(*frame.owner) : in_loop(strand, is_unbounded)) continue;
    const Hang found = hang_of(*block, false);
    Fault made = fault(Property::Termination, found.message, found.span, -1, {});
    made.replay = found.replay;
    fail(std::move(made));
  }
}

// The earliest strand of a suspended block is in a loop, for there is nobody else that it could wait for.
Hang Machine::hang_of(const Block& block, bool blocks_remain) const {
  const Strand& spinning = block.strands.all().back();
  const auto is_while = [](const Frame& frame) { return frame.owner->kind == ir::StmtKind::While; };
  const Instruction& loop = *std::find_if(spinning.frames.rbegin(), spinning.frames.rend(), is_while)->owner;
  const bool needs_room = blocks_remain && loop.polls;
  const std::string thread = "thread " + index_text(thread_index(spinning.lanes.front()), geometry_.block);
  Hang found{.message = needs_room ? fmt::format("{} cannot leave this loop while only {} blocks run at once", thread,
                                                 suspended_.size())
                                   : thread + " never leaves this loop: the launch comes back to an earlier state",
             .span = loop.source->span,
             .sizes = named_sizes(kernel_, launch_)};
  found.replay = values_text(found.sizes) + (found.sizes.empty() ? "" : ", in ") + "block " +
                 index_text(block.index, geometry_.grid);
  if (needs_room) found.notes.emplace_back("the interpreter has no room for more, and a GPU has a limit too");
  return found;
}

void Machine::hang(bool blocks_remain) {
  const auto waits = [](const auto& block) { return block->grid_barrier == AtGridBarrier::Waiting; };
  if (!std::ranges::all_of(suspended_, waits)) std::erase_if(suspended_, waits);
  std::ranges::sort(suspended_, {}, [](const auto& each) { return each->number; });
  if (options_.detect && wanted(Property::Termination)) fail_if_a_loop_must_end();
  hang_ = hang_of(*suspended_.front(), blocks_remain);
  throw Stop{Status::Hung};
}

}  // namespace kv::interpreter
