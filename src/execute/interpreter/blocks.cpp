// The blocks of a launch. They run one after another, but one whose threads all wait is suspended, and others go on.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "checker/ir/query.hpp"
#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {
namespace {

constexpr int64_t kStepsBetweenPolls = 1 << 20;
constexpr int64_t kMostSuspendedBlocks = 8192, kMostSuspendedBytes = 256 << 20;
constexpr int kRoundsInATurn = 64;

bool next_cell(std::vector<int64_t>& cell, const std::vector<int64_t>& extents) {
  for (size_t d = cell.size(); d-- > 0;) {
    if (++cell[d] < extents[d]) return true;
    cell[d] = 0;
  }
  return false;
}

// The clusters that have not started, in the schedule's order. Without clusters, each block is one.
class FreshBlocks {
 public:
  FreshBlocks(const Dim3& grid, const Dim3& cluster, const Options& options, std::optional<std::mt19937_64>& random)
      : grid_{grid[0] / cluster[0], grid[1] / cluster[1], grid[2] / cluster[2]},
        cluster_(cluster),
        options_(options),
        count_(options.blocks ? std::ssize(*options.blocks) : grid_[0] * grid_[1] * grid_[2]) {
    constexpr int64_t kMostShuffled = 1 << 16;
    if (!random) return;
    shuffled_.resize(std::min(count_, kMostShuffled));
    std::iota(shuffled_.begin(), shuffled_.end(), 0);
    shuffle_items(shuffled_, *random);
  }

  std::optional<Dim3> next() {
    while (turn_ < count_) {
      const int64_t turn = turn_++;
      const int64_t n = turn < std::ssize(shuffled_) ? shuffled_[turn]
                        : options_.schedule == 1     ? count_ - 1 - turn
                                                     : turn;
      if (!options_.blocks) return Dim3{n % grid_[0], n / grid_[0] % grid_[1], n / grid_[0] / grid_[1]};
      const Dim3& block = (*options_.blocks)[n];
      const Dim3 index = {block[0] / cluster_[0], block[1] / cluster_[1], block[2] / cluster_[2]};
      const bool inside = std::ranges::equal(index, grid_, [](int64_t i, int64_t end) { return i >= 0 && i < end; });
      if (inside && chosen_.insert(index).second) return index;
    }
    return std::nullopt;
  }

 private:
  Dim3 grid_, cluster_;
  const Options& options_;
  int64_t count_, turn_ = 0;
  std::vector<int64_t> shuffled_;
  std::set<Dim3> chosen_;
};

}  // namespace

Machine::Machine(const ir::Kernel& kernel, const Code& code, Launch& launch, const Geometry& geometry,
                 const Options& options, int64_t steps, std::vector<Watch> watches)
    : kernel_(kernel),
      code_(code),
      launch_(launch),
      geometry_(geometry),
      options_(options),
      observer_(watches.empty() ? options.observer : nullptr),
      floats_(options.floats),
      steps_(steps),
      arguments_(kernel.symbols.size()),
      memories_(kernel.symbols.size()),
      timeline_(code.hands_over || code.is_pipelined ? Gap::Grid
                : code.splits_warps                  ? Gap::Warp
                                                     : Gap::Ordered),
      specification_(kernel, *this, options.floats),
      watches_(std::move(watches)) {
  if (options.schedule > 1) random_.emplace(options.schedule);
  for (const auto& [id, bits] : launch.arguments) arguments_[id] = bits;
  for (const auto& [id, shape] : geometry.buffers) {
    const auto given = launch.buffers.find(id);
    memories_[id] = &buffers_.emplace_back(kernel, id, shape, given == launch.buffers.end() ? nullptr : &given->second,
                                           options, code.storage[id].steers);
  }
}

Result Machine::run() {
  try {
    if (std::ranges::count(geometry_.grid, 0) == 0) run_blocks();
    check_coverage();
  } catch (const Stop& stop) {
    return {.status = stop.status, .fault = std::move(fault_), .hang = std::move(hang_), .steps = steps_};
  } catch (const Stuck& stuck) {
    return {.status = Status::Abandoned, .obstacle = stuck.reason, .steps = steps_};
  }
  for (Memory& buffer : buffers_) buffer.publish();
  return {.steps = steps_};
}

void Machine::poll() {
  if (steps_ > options_.max_steps) throw Stop{Status::OutOfSteps};
  if (options_.deadline && std::chrono::steady_clock::now() > *options_.deadline) throw Stop{Status::TimedOut};
  next_poll_ = std::min(steps_ + kStepsBetweenPolls, options_.max_steps);
}

void Machine::run_blocks() {
  threads_ = static_cast<unsigned>(geometry_.block[0] * geometry_.block[1] * geometry_.block[2]);
  for (unsigned lane = 0; lane < threads_; ++lane) {
    all_lanes_.push_back(static_cast<Lane>(lane));
    const Dim3 index = thread_index(all_lanes_.back());
    for (size_t axis = 0; axis < 3; ++axis) thread_indices_[axis].push_back(index[axis]);
  }
  FreshBlocks fresh(geometry_.grid, kernel_.cluster, options_, random_);
  std::optional<Dim3> index = fresh.next();
  const int64_t room = std::clamp<int64_t>(kMostSuspendedBytes / block_bytes(), 2, kMostSuspendedBlocks);
  std::unique_ptr<Block> starting;
  std::vector<std::unique_ptr<Block>> spare;
  Repetition sweeps;
  while (index || !suspended_.empty()) {
    if (code_.is_pipelined && suspended_.empty()) start_cluster(*std::exchange(index, fresh.next()), spare);
    for (; !code_.is_pipelined && index && std::ssize(suspended_) < room; index = fresh.next()) {
      if (!starting) starting = make_block();
      start(*starting, *index);
      if (!take_turn()) suspended_.push_back(std::exchange(starting, nullptr));
    }
    // Back and forth, so that a chain of waits unwinds in one sweep whichever way it points.
    std::ranges::reverse(suspended_);
    for (const std::unique_ptr<Block>& block : suspended_) {
      switch_to(*block);
      if (options_.detect) block->order.resume();
      take_turn();
    }
    // In a sweep each thread that can move does, so a state that comes back can do so for ever, however fair the GPU.
    for (std::unique_ptr<Block>& block : suspended_) {
      if (code_.is_pipelined && block->strands.empty()) spare.push_back(std::move(block));
    }
    if (std::erase_if(suspended_, [](const auto& block) { return !block || block->strands.empty(); }) > 0) {
      sweeps = {};
    } else if (!suspended_.empty() && sweeps.comes_back(fingerprint_of_launch())) {
      if (code_.is_pipelined) fail_if_deadlocked();
      hang(index.has_value());
    }
    release_grid(index.has_value());
  }
  block_ = nullptr;
}

// Its blocks all start before any runs, and the next cluster starts when they have ended.
void Machine::start_cluster(const Dim3& index, std::vector<std::unique_ptr<Block>>& spare) {
  const Dim3& shape = kernel_.cluster;
  cluster_.clear();
  for (int64_t rank = 0; rank < kernel_.cluster_size(); ++rank) {
    if (spare.empty()) spare.push_back(make_block());
    Block& block = *suspended_.emplace_back(std::move(spare.back()));
    spare.pop_back();
    start(block, {index[0] * shape[0] + rank % shape[0], index[1] * shape[1] + rank / shape[0] % shape[1],
                  index[2] * shape[2] + rank / shape[0] / shape[1]});
    block.pipeline = {.threads = std::vector<Pipeline::Thread>(threads_)};
    for (Memory& slot : block.slots) {
      if (slot.last_access != 0) spend(slot.shape.span * 2);
      slot.forget();
      slot.is_exposed = true;
    }
    cluster_.push_back(&block);
  }
  if (options_.schedule != 1) std::ranges::reverse(suspended_);
}

Shape Machine::slot_shape(ir::SymbolId slot) const {
  Shape shape{code_.storage[slot].extents, code_.storage[slot].strides};
  if (ir::is_dynamic(kernel_.symbols[slot])) shape.extents[0] = geometry_.dynamic_extent;
  shape.span = shape.extents[0] * shape.strides[0];
  return shape;
}

int64_t Machine::block_bytes() const {
  size_t bytes = sizeof(Block) + (code_.columns * sizeof(Bits) + sizeof(Thread) + sizeof(Clock)) * (threads_ + 1);
  for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
    if (kernel_.symbols[id].space != ir::Space::Slot) continue;
    bytes += slot_shape(id).span * sizeof(Cell) + threads_ * sizeof(Memory::Life);
  }
  return static_cast<int64_t>(bytes);
}

std::unique_ptr<Machine::Block> Machine::make_block() {
  spend(code_.columns * threads_ / 4 + std::ssize(kernel_.symbols) + 500);
  auto block = std::make_unique<Block>(Order(timeline_, threads_));
  block->registers = std::make_unique_for_overwrite<Bits[]>(code_.columns * (threads_ + 1));
  block->uniform.resize(code_.columns);
  block->threads.resize(threads_);
  for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
    if (kernel_.symbols[id].space != ir::Space::Slot) continue;
    const Storage& storage = code_.storage[id];
    const Shape shape = slot_shape(id);
    spend(shape.span * 8);
    block->slots.emplace_back(kernel_, id, shape, nullptr, options_, storage.steers).lives.resize(threads_);
  }
  return block;
}

void Machine::switch_to(Block& block) {
  block_ = &block;
  registers_ = block.registers.get();
  for (Memory& slot : block.slots) memories_[slot.id] = &slot;
}

void Machine::start(Block& block, const Dim3& index) {
  spend(threads_ + kStatementSteps);
  switch_to(block);
  block.index = index;
  block.number = blocks_started_++;
  if (options_.detect) block.order.start(block.number);
  for (Thread& thread : block.threads) {
    thread.exit = nullptr;
    thread.commits = 0;
  }
  if (code_.hands_over) block.post.start(block.number, threads_);
  block.mailboxes.clear();
  gather_again();
  Strand whole = block.strands.fork({});
  whole.lanes = all_lanes_;
  whole.enter(code_.body, code_.body.body);
  if (random_) {
    block.else_first = (*random_)();
    whole.state = Strand::State::Held;
  } else {
    block.else_first = options_.schedule == 1 ? ~Bits{0} : 0;
  }
  block.strands.park(std::move(whole));
}

// Runs the block while its threads get on by themselves, and tells whether it has ended.
bool Machine::take_turn() {
  for (int round = 0; round < kRoundsInATurn; ++round) {
    const Bits before = fingerprint_of_memory();
    run_strands();
    if (block_->strands.empty()) {
      if (code_.is_pipelined) settle_debts();
      return true;
    }
    block_->strands.wake();
    if (std::exchange(block_->yields, false) || fingerprint_of_memory() == before) break;
  }
  return false;
}

void Machine::check_coverage() {
  const Dim3& grid = geometry_.grid;
  const bool whole = std::ranges::count(grid, 0) > 0 || blocks_started_ == grid[0] * grid[1] * grid[2];
  if (!whole || !options_.detect || !wanted(Property::Coverage)) return;
  for (const Memory& buffer : buffers_) {
    const Shape& shape = buffer.shape;
    if (buffer.initialised || shape.span == 0) continue;
    std::vector<int64_t> cell(shape.extents.size());
    do {
      spend(4);
      const int64_t offset = std::inner_product(cell.begin(), cell.end(), shape.strides.begin(), 0L);
      if (buffer.written(buffer.touched_cell(offset), 0)) continue;
      Fault found = fault(Property::Coverage, fmt::format("no thread writes `{}`", cell_text(buffer.symbol, cell)),
                          buffer.symbol.span, buffer.id, cell);
      if (options_.describe) found.tile = picture(buffer.id, cell, 0);
      fail(std::move(found));
    } while (next_cell(cell, shape.extents));
  }
}

}  // namespace kv::interpreter
