// Blocks, statement lists, branches, loops and block barriers.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "checker/ir/query.hpp"
#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {
namespace {

constexpr int64_t kStepsBetweenPolls = 1 << 20;
constexpr int64_t kStatementSteps = 8;  // what a statement costs apart from its lanes

// Unlike std::shuffle, this is the same in every standard library.
template <class Item>
void shuffle_items(std::vector<Item>& items, std::mt19937_64& random) {
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random() % i]);
}

bool next_cell(std::vector<int64_t>& cell, const std::vector<int64_t>& extents) {
  for (size_t d = cell.size(); d-- > 0;) {
    if (++cell[d] < extents[d]) return true;
    cell[d] = 0;
  }
  return false;
}

}  // namespace

using ir::StmtKind;

Machine::Borrowed::Borrowed(Machine& machine)
    : lanes(machine.lists_used_ < machine.lists_.size() ? machine.lists_[machine.lists_used_]
                                                        : machine.lists_.emplace_back()),
      machine_(machine) {
  ++machine.lists_used_;
  lanes.clear();
}

Machine::Machine(const ir::Kernel& kernel, const Code& code, Launch& launch, const Geometry& geometry,
                 const Options& options, int64_t steps, std::vector<Watch> watches)
    : kernel_(kernel),
      code_(code),
      launch_(launch),
      geometry_(geometry),
      options_(options),
      observer_(watches.empty() ? options.observer : nullptr),
      steps_(steps),
      arguments_(kernel.symbols.size()),
      uniform_(kernel.symbols.size()),
      memories_(kernel.symbols.size()),
      specification_(kernel, *this),
      watches_(std::move(watches)) {
  if (options.schedule > 1) random_.emplace(options.schedule);
  for (const auto& [id, bits] : launch.arguments) arguments_[id] = bits;
  for (const auto& [id, shape] : geometry.buffers) {
    const auto given = launch.buffers.find(id);
    memories_[id] = std::make_unique<Memory>(kernel.symbols[id], shape,
                                             given == launch.buffers.end() ? nullptr : &given->second, options.detect);
  }
}

Result Machine::run() {
  try {
    if (std::ranges::count(geometry_.grid, 0) == 0) run_blocks();
    check_coverage();
  } catch (const Stop& stop) {
    return {.status = stop.status, .fault = std::move(fault_), .steps = steps_};
  }
  for (const auto& each : memories_) {
    if (each) each->publish();
  }
  return {.steps = steps_};
}

void Machine::poll() {
  if (steps_ > options_.max_steps) throw Stop{Status::OutOfSteps};
  if (options_.deadline && std::chrono::steady_clock::now() > *options_.deadline) throw Stop{Status::TimedOut};
  next_poll_ = std::min(steps_ + kStepsBetweenPolls, options_.max_steps);
}

void Machine::run_blocks() {
  threads_ = static_cast<unsigned>(geometry_.block[0] * geometry_.block[1] * geometry_.block[2]);
  spend(code_.columns * threads_ / 4 + std::ssize(kernel_.symbols) + 500);
  registers_ = std::make_unique_for_overwrite<Bits[]>(code_.columns * (threads_ + 1));
  states_.resize(threads_);
  for (unsigned lane = 0; lane < threads_; ++lane) {
    all_lanes_.push_back(static_cast<Lane>(lane));
    const Dim3 index = thread_index(all_lanes_.back());
    for (size_t axis = 0; axis < 3; ++axis) thread_indices_[axis].push_back(index[axis]);
  }
  for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
    const ir::Symbol& slot = kernel_.symbols[id];
    if (slot.space != ir::Space::Slot) continue;
    const Shape shape{code_.storage[id].extents, code_.storage[id].strides, ir::element_count(slot)};
    spend(shape.span * 8);
    memories_[id] = std::make_unique<Memory>(slot, shape, nullptr, options_.detect);
  }

  const Dim3& grid = geometry_.grid;
  const int64_t count = options_.blocks ? std::ssize(*options_.blocks) : grid[0] * grid[1] * grid[2];
  constexpr int64_t kMostShuffled = 1 << 16;
  std::vector<int64_t> shuffled(random_ ? std::min(count, kMostShuffled) : 0);
  std::iota(shuffled.begin(), shuffled.end(), 0);
  if (random_) shuffle_items(shuffled, *random_);
  std::set<Dim3> done;
  for (int64_t turn = 0; turn < count; ++turn) {
    const int64_t n = turn < std::ssize(shuffled) ? shuffled[turn] : options_.schedule == 1 ? count - 1 - turn : turn;
    if (!options_.blocks) {
      run_block({n % grid[0], n / grid[0] % grid[1], n / grid[0] / grid[1]});
      continue;
    }
    const Dim3& index = (*options_.blocks)[n];
    const bool inside = std::ranges::equal(index, grid, [](int64_t i, int64_t end) { return i >= 0 && i < end; });
    if (inside && done.insert(index).second) run_block(index);
  }
}

void Machine::run_block(const Dim3& index) {
  spend(threads_ + kStatementSteps);
  block_index_ = index;
  ++block_number_;
  order_.start_block();
  if (options_.detect) block_starts_.push_back(order_.now());
  for (Thread& thread : states_) {
    thread.exit = nullptr;
    thread.commits = 0;
  }
  const Borrowed active(*this);
  active.lanes = all_lanes_;
  run_list(code_.body, active.lanes);
}

void Machine::check_coverage() {
  const Dim3& grid = geometry_.grid;
  const bool whole = std::ranges::count(grid, 0) > 0 || block_number_ + 1 == grid[0] * grid[1] * grid[2];
  if (!whole || !options_.detect || !wanted(Property::Coverage)) return;
  for (const auto& [id, shape] : geometry_.buffers) {
    const Memory& buffer = memory(id);
    if (buffer.initialised || shape.span == 0) continue;
    std::vector<int64_t> cell(shape.extents.size());
    do {
      spend(4);
      if (buffer.written(
              buffer.touched_cell(std::inner_product(cell.begin(), cell.end(), shape.strides.begin(), 0L)))) {
        continue;
      }
      Fault found = fault(Property::Coverage, fmt::format("no thread writes `{}`", cell_text(buffer.symbol, cell)),
                          buffer.symbol.span, id, cell);
      if (options_.describe) found.tile = picture(id, cell);
      fail(std::move(found));
    } while (next_cell(cell, shape.extents));
  }
}

// Lanes that leave by a `break`, `continue` or `return` drop out of `lanes`.
void Machine::run_list(const std::vector<Instruction>& list, Lanes& lanes) {
  if (lanes.empty()) return;
  const Lane first = lanes.front();
  bool allocates = false;
  auto next = list.begin();
  while (next != list.end() && !lanes.empty()) {
    if (random_ && next->solitary && lanes.size() > 1) {
      const auto end = std::find_if_not(next, list.end(), [](const Instruction& each) { return each.solitary; });
      run_in_turns({next, end}, lanes);
      next = end;
    } else {
      allocates = allocates || next->kind == StmtKind::Allocate;
      execute(*next++, lanes);
    }
  }
  if (!allocates) return;
  for (auto each = list.begin(); each != next; ++each) {
    if (each->kind == StmtKind::Allocate && memory(each->target.symbol).alive) end_slot(*each, first);
  }
}

// Lets some threads run ahead of the others, which lockstep alone never does.
void Machine::run_in_turns(std::span<const Instruction> list, Lanes& lanes) {
  const Borrowed waiting(*this), turn(*this);
  waiting.lanes = lanes;
  reorder(waiting.lanes);
  while (!waiting.lanes.empty()) {
    const auto size = static_cast<ptrdiff_t>(1 + (random_ ? (*random_)() : 0) % waiting.lanes.size());
    turn.lanes.assign(waiting.lanes.end() - size, waiting.lanes.end());
    waiting.lanes.resize(waiting.lanes.size() - size);
    std::ranges::sort(turn.lanes);
    for (const Instruction& instruction : list) {
      if (!turn.lanes.empty()) execute(instruction, turn.lanes);
    }
  }
  drop_leavers(lanes);
}

void Machine::reorder(Lanes& lanes) {
  if (random_) {
    shuffle_items(lanes, *random_);
  } else if (options_.schedule == 1) {
    std::ranges::reverse(lanes);
  }
}

void Machine::execute(const Instruction& instruction, Lanes& lanes) {
  spend(std::ssize(lanes) + kStatementSteps);
  statement_start_ = order_.now();
  if (observer_ != nullptr) observer_->statement(*instruction.source, lanes);
  switch (instruction.kind) {
    case StmtKind::Declare: return declare(instruction, lanes);
    case StmtKind::Assign: return assign(instruction, lanes);
    case StmtKind::Move: return move(instruction, lanes);
    case StmtKind::Block: return run_list(instruction.body, lanes);
    case StmtKind::If: return run_if(instruction, lanes);
    case StmtKind::For: return run_for(instruction, lanes);
    case StmtKind::While: return run_while(instruction, lanes);
    case StmtKind::Break:
    case StmtKind::Continue:
    case StmtKind::Return: return leave(instruction, lanes);
    case StmtKind::Assert: return check_assertion(instruction, lanes);
    case StmtKind::Allocate: return allocate(instruction, lanes);
    case StmtKind::Free: note(Action::Free, instruction, lanes, "frees"); return end_slot(instruction, lanes.front());
    case StmtKind::Materialize: return materialize(instruction, lanes);
    case StmtKind::Sync: return sync(instruction, lanes);
    case StmtKind::WarpSync: return warp_sync(instruction, lanes);
    case StmtKind::Atomic: return atomic(instruction, lanes);
    case StmtKind::Warp: return exchange(instruction, lanes);
    case StmtKind::CopyAsync: return copy_async(instruction, lanes);
    case StmtKind::Commit:
      for (const Lane lane : lanes) ++states_[lane].commits;
      return note(Action::Commit, instruction, lanes, "commits a group of copies");
    case StmtKind::Wait: return wait(instruction, lanes);
    case StmtKind::LoadTile:
    case StmtKind::StoreTile: return move_tile(instruction, lanes);
    case StmtKind::LoadMatrix: return load_matrix(instruction, lanes);
    case StmtKind::Mma: return multiply(instruction, lanes);
  }
}

void Machine::leave(const Instruction& exit, Lanes& lanes) {
  if (exit.kind == StmtKind::Return) note(Action::Return, exit, lanes, "returns");
  for (const Lane lane : lanes) states_[lane].exit = &exit;
  ++exits_;
  lanes.clear();
}

void Machine::drop_leavers(Lanes& lanes) {
  std::erase_if(lanes, [&](Lane lane) { return states_[lane].exit != nullptr; });
}

void Machine::run_if(const Instruction& instruction, Lanes& lanes) {
  const Column condition = evaluate(instruction.values[0], lanes);
  if (condition.uniform()) return run_list(condition[0] != 0 ? instruction.body : instruction.otherwise, lanes);
  const Borrowed yes(*this), no(*this);
  for (const Lane lane : lanes) (condition[lane] != 0 ? yes : no).lanes.push_back(lane);
  const int64_t exits_before = exits_;
  frames_.push_back({&instruction, &lanes});
  const bool else_first = random_ ? (*random_)() % 2 == 0 : options_.schedule == 1;
  if (else_first) run_list(instruction.otherwise, no.lanes);
  run_list(instruction.body, yes.lanes);
  if (!else_first) run_list(instruction.otherwise, no.lanes);
  frames_.pop_back();
  if (exits_ != exits_before) drop_leavers(lanes);
}

// Afterwards `lanes` holds the threads that go on to the next iteration.
void Machine::run_iteration(const Instruction& loop, Lanes& lanes) {
  spend(std::ssize(lanes) + kStatementSteps);
  const int64_t exits_before = exits_;
  const Borrowed active(*this);
  active.lanes = lanes;
  run_list(loop.body, active.lanes);
  ++frames_.back().iteration;
  if (exits_ == exits_before) return;
  for (const Lane lane : lanes) {
    const Instruction*& exit = states_[lane].exit;
    if (exit != nullptr && exit->kind == StmtKind::Continue) exit = nullptr;
  }
  drop_leavers(lanes);
}

void Machine::end_loop(Lanes& lanes, int64_t exits_before) {
  frames_.pop_back();
  if (exits_ == exits_before) return;
  for (const Lane lane : lanes) {
    const Instruction*& exit = states_[lane].exit;
    if (exit != nullptr && exit->kind == StmtKind::Break) exit = nullptr;
  }
  drop_leavers(lanes);
}

void Machine::run_for(const Instruction& instruction, Lanes& lanes) {
  const ir::SymbolId counter = instruction.target.symbol;
  const Column start = evaluate(instruction.values[0], lanes);
  const Column end = keep(instruction.scratch, evaluate(instruction.values[1], lanes), lanes);
  const Column step = keep(instruction.scratch + 1, evaluate(instruction.values[2], lanes), lanes);
  const bool is_signed = ir::is_signed(kernel_.symbols[counter].type);
  const Borrowed running(*this);
  for (const Lane lane : lanes) {
    if (step[lane] == 0 || (is_signed && step.number(lane) < 0)) {
      const ir::Span span = instruction.values[2].source->span;
      fail_at(Action::Evaluate, Property::Overflow,
              fmt::format("the step of the loop over `{}` is {}, but it must be positive",
                          kernel_.symbols[counter].name, step.number(lane)),
              span.line > 0 ? span : instruction.source->span, lane);
    }
    if (is_signed ? start.number(lane) < end.number(lane) : start[lane] < end[lane]) running.lanes.push_back(lane);
  }

  const bool uniform = start.uniform() && step.uniform();
  uniform_[counter] = uniform ? 1 : 0;
  Bits* values = column(code_.storage[counter].column);
  if (uniform) values[threads_] = start[0];
  for (const Lane lane : running.lanes) values[lane] = start[lane];
  const int64_t exits_before = exits_;
  frames_.push_back({&instruction, &lanes});
  while (!running.lanes.empty()) {
    run_iteration(instruction, running.lanes);
    // The distance to the end is exact in 64 unsigned bits, so the counter never passes its type's range.
    const Column value = scalar(counter);
    if (!uniform || !end.uniform()) {
      std::erase_if(running.lanes, [&](Lane lane) { return end[lane] - value[lane] <= step[lane]; });
    } else if (end[0] - value[0] <= step[0]) {
      break;
    }
    if (uniform) {
      values[threads_] += step[0];
    } else {
      for (const Lane lane : running.lanes) values[lane] += step[lane];
    }
  }
  end_loop(lanes, exits_before);
}

void Machine::run_while(const Instruction& instruction, Lanes& lanes) {
  const Borrowed running(*this);
  running.lanes = lanes;
  const int64_t exits_before = exits_;
  frames_.push_back({&instruction, &lanes});
  while (!running.lanes.empty()) {
    const Column condition = evaluate(instruction.values[0], running.lanes);
    std::erase_if(running.lanes, [&](Lane lane) { return condition[lane] == 0; });
    run_iteration(instruction, running.lanes);
  }
  end_loop(lanes, exits_before);
}

void Machine::sync(const Instruction& instruction, const Lanes& lanes) {
  const ir::Span span = instruction.source->span;
  if (lanes.size() < threads_ && wanted(Property::Barrier)) {
    const Lane absent = *std::ranges::mismatch(lanes, all_lanes_).in2;
    fail(Property::Barrier, fmt::format("only {} of the block's {} threads reach this barrier", lanes.size(), threads_),
         {lanes.front(), event(Action::Sync, span, lanes.front(), "waits at the barrier"), "waits here"},
         absentee(absent));
  }
  order_.barrier();
  note(Action::Sync, instruction, lanes, "passes the barrier");
}

}  // namespace kv::interpreter
