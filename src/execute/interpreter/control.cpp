// Moves the running strand through statement lists, branches and loops.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {

using ir::StmtKind;

Machine::Borrowed::Borrowed(Machine& machine)
    : lanes(machine.lists_used_ < machine.lists_.size() ? machine.lists_[machine.lists_used_]
                                                        : machine.lists_.emplace_back()),
      machine_(machine) {
  ++machine.lists_used_;
  lanes.clear();
}

// Until each of the block's threads has ended, waits or spins.
void Machine::run_strands() {
  while (block_->strands.take(running_)) {
    if (block_->scattered && block_->strands.empty()) gather_again();
    forget_exits();
    if (std::exchange(running_.state, Strand::State::Ready) == Strand::State::Held) send_some_ahead();
    while (!running_.lanes.empty()) {
      const Frame& frame = running_.frames.back();
      if (frame.next == frame.end) {
        end_list();
      } else if (!block_->scattered || frame.next->together == Together::Nobody || meet(*frame.next)) {
        if (const Instruction& next = *frame.next; !next.may_block || gets_past(next)) execute(next, running_.lanes);
      }
    }
  }
}

void Machine::suspend(Strand::State state) {
  if (state != Strand::State::Ready && !block_->strands.empty()) scatter();
  running_.state = state;
  block_->strands.park(std::exchange(running_, {}));
}

void Machine::absorb() {
  if (!block_->strands.empty() && block_->strands.absorb(running_)) forget_exits();
}

void Machine::forget_exits() {
  if (!std::exchange(running_.has_leavers, false)) return;
  for (const Lane lane : running_.lanes) block_->threads[lane].exit = nullptr;
}

// After a jump, the threads that it has caught up with or passed have their turn.
void Machine::reconverge() {
  const std::vector<Strand>& others = block_->strands.all();
  if (!others.empty() && std::is_gteq(compare_positions(running_, others.back()))) suspend(Strand::State::Ready);
}

void Machine::execute(const Instruction& instruction, const Lanes& lanes) {
  spend(std::ssize(lanes) + kStatementSteps);
  statement_start_ = timeline_.now();
  if (observer_ != nullptr) observer_->statement(*instruction.source, lanes);
  if (instruction.together == Together::Warpgroup) require_warpgroups(instruction, lanes);
  const bool of_copies = instruction.source->mode == ir::Mode::None;
  switch (instruction.kind) {
    case StmtKind::Block: return running_.enter(instruction, instruction.body);
    case StmtKind::If: return branch(instruction);
    case StmtKind::For: return start_for(instruction);
    case StmtKind::While: running_.enter(instruction, instruction.body); return test_while(instruction);
    case StmtKind::Break:
    case StmtKind::Continue:
    case StmtKind::Return: return jump(instruction);
    case StmtKind::Declare: declare(instruction, lanes); break;
    case StmtKind::Assign: assign(instruction, lanes); break;
    case StmtKind::Move: move(instruction, lanes); break;
    case StmtKind::Assert: check_assertion(instruction, lanes); break;
    case StmtKind::Allocate: allocate(instruction, lanes); break;
    case StmtKind::Free: free_slot(instruction, lanes); break;
    case StmtKind::Materialize: materialize(instruction, lanes); break;
    case StmtKind::Sync: sync(instruction, lanes); break;
    case StmtKind::WarpSync: warp_sync(instruction, lanes); break;
    case StmtKind::Atomic: atomic(instruction, lanes); break;
    case StmtKind::Fence: fence(instruction, lanes); break;
    case StmtKind::Warp: exchange(instruction, lanes); break;
    case StmtKind::CopyAsync: copy_async(instruction, lanes); break;
    case StmtKind::Commit: of_copies ? commit(instruction, lanes) : commit_to_engine(instruction, lanes); break;
    case StmtKind::Wait: of_copies ? wait(instruction, lanes) : wait_for_engine(instruction, lanes); break;
    case StmtKind::LoadTile:
    case StmtKind::StoreTile: move_tile(instruction, lanes); break;
    case StmtKind::LoadMatrix: deal_rows(instruction, lanes); break;
    case StmtKind::Mma: multiply(instruction, lanes); break;
    case StmtKind::InitBarrier: init_barrier(instruction, lanes); break;
    case StmtKind::Arrive: arrive(instruction, lanes); break;
    case StmtKind::BulkCopy: bulk_copy(instruction, lanes); break;
    case StmtKind::ProxyFence: proxy_fence(instruction, lanes); break;
    case StmtKind::Wgmma: multiply_by_warpgroups(instruction, lanes); break;
    case StmtKind::WgmmaFence:
      for (const Lane lane : lanes) ++block_->pipeline.threads[lane].product_fences;
      break;
    case StmtKind::Await:
    case StmtKind::NamedSync:
    case StmtKind::SetRegisters: break;  // gets_past() has done all there is to do
  }
  ++running_.frames.back().next;
  if (random_ && (instruction.together != Together::Nobody || instruction.kind >= StmtKind::InitBarrier))
    suspend(Strand::State::Held);
  if (random_ && instruction.kind == StmtKind::Atomic) maybe_let_other_blocks_run(instruction);
}

void Machine::end_list() {
  const Instruction& owner = *running_.frames.back().owner;
  if (owner.is_loop()) absorb();
  end_slots();
  if (owner.kind == StmtKind::For) return advance_for(owner);
  if (owner.kind == StmtKind::While) {
    ++running_.frames.back().turn;
    return test_while(owner);
  }
  if (running_.frames.size() == 1) return running_.lanes.clear();
  running_.leave();
  reconverge();
}

void Machine::jump(const Instruction& exit) {
  const bool returns = exit.kind == StmtKind::Return;
  if (returns) note(Action::Return, exit, running_.lanes, "returns");
  for (const Lane lane : running_.lanes) block_->threads[lane].exit = &exit;
  std::vector<Frame>& frames = running_.frames;
  for (end_slots(); returns ? frames.size() > 1 : !frames.back().owner->is_loop(); end_slots()) frames.pop_back();
  if (returns) return running_.lanes.clear();
  if (exit.kind == StmtKind::Break) {
    running_.leave();
  } else {
    frames.back().next = frames.back().end;
  }
  running_.has_leavers = true;
  suspend(Strand::State::Ready);
}

void Machine::branch(const Instruction& instruction) {
  const Column condition = evaluate(instruction.values[0], running_.lanes);
  const bool else_first = (block_->else_first >> instruction.number % 64 & 1) != 0;
  const auto take_arm = [&](Strand& strand, bool taken) {
    const std::vector<Instruction>& arm = taken ? instruction.body : instruction.otherwise;
    if (arm.empty()) {
      ++strand.frames.back().next;
    } else {
      strand.enter(instruction, arm, taken == else_first ? 1 : 0);
    }
  };
  const bool first = condition[running_.lanes.front()] != 0;
  const auto differs = [&](Lane lane) { return (condition[lane] != 0) != first; };
  const bool has_arms = !instruction.body.empty() || !instruction.otherwise.empty();
  if (condition.uniform() || !has_arms || std::ranges::none_of(running_.lanes, differs))
    return take_arm(running_, first);
  Strand other = split_off(differs);
  take_arm(running_, first);
  take_arm(other, !first);
  if (std::is_lt(compare_positions(other, running_))) std::swap(other, running_);
  block_->strands.park(std::move(other));
}

// Starts an iteration of the innermost loop for the threads that do not leave it, and tells whether there are any.
template <class Leaves>
bool Machine::iterate_unless(bool uniform, const Leaves& leaves) {
  const Lanes& lanes = running_.lanes;
  const auto leaving = uniform ? (leaves(lanes.front()) ? std::ssize(lanes) : 0) : std::ranges::count_if(lanes, leaves);
  if (leaving == std::ssize(lanes)) {
    running_.leave();
    reconverge();
    return false;
  }
  Frame& frame = running_.frames.back();
  if (leaving > 0) {
    Strand done = split_off(leaves);
    done.leave();
    block_->strands.park(std::move(done));
    frame.last_progress = frame.turn;
  }
  frame.next = frame.begin;
  spend(std::ssize(lanes) + kStatementSteps);
  return true;
}

void Machine::start_for(const Instruction& loop) {
  const Lanes& lanes = running_.lanes;
  const ir::Symbol& counter = kernel_.symbols[loop.target.symbol];
  const int counter_column = code_.storage[loop.target.symbol].column;
  const Column start = define(counter_column, evaluate(loop.values[0], lanes), lanes);
  const Column end = define(loop.scratch, evaluate(loop.values[1], lanes), lanes);
  const Column step = define(loop.scratch + 1, evaluate(loop.values[2], lanes), lanes);
  const bool is_signed = ir::is_signed(counter.type);
  for (const Lane lane : std::span(lanes).first(step.uniform() ? 1 : lanes.size())) {
    if (step[lane] != 0 && (!is_signed || step.number(lane) > 0)) continue;
    const ir::Span span = loop.values[2].source->span;
    fail_at(
        Action::Evaluate, Property::Overflow,
        fmt::format("the step of the loop over `{}` is {}, but it must be positive", counter.name, step.number(lane)),
        span.line > 0 ? span : loop.source->span, lane);
  }
  if (!step.uniform()) spread(counter_column);
  running_.enter(loop, loop.body);
  iterate_unless(start.uniform() && end.uniform(), [&](Lane lane) {
    return is_signed ? start.number(lane) >= end.number(lane) : start[lane] >= end[lane];
  });
}

void Machine::advance_for(const Instruction& loop) {
  const Column value = scalar(loop.target.symbol), end = variable(loop.scratch), step = variable(loop.scratch + 1);
  // The distance to the end is exact in 64 unsigned bits, so the counter never passes its type's range.
  const auto is_last = [&](Lane lane) { return end[lane] - value[lane] <= step[lane]; };
  if (!iterate_unless(value.uniform() && end.uniform(), is_last)) return;
  ++running_.frames.back().turn;
  Bits* values = column(code_.storage[loop.target.symbol].column);
  if (value.uniform()) {
    values[threads_] += step[0];
  } else {
    for (const Lane lane : running_.lanes) values[lane] += step[lane];
  }
}

void Machine::test_while(const Instruction& loop) {
  const Column condition = evaluate(loop.values[0], running_.lanes);
  if (iterate_unless(condition.uniform(), [&](Lane lane) { return condition[lane] == 0; })) give_way_if_spinning();
}

}  // namespace kv::interpreter
