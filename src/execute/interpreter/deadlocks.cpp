// A pipeline in which nothing moves: who waits for what.
#include <fmt/format.h>

#include <algorithm>

#include "checker/ir/query.hpp"
#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {
namespace {

std::string threads_text(const Lanes& lanes) {
  if (lanes.size() == 1) return fmt::format("thread {}", lanes.front());
  if (lanes.back() - lanes.front() < std::ssize(lanes))
    return fmt::format("threads {}..{}", lanes.front(), lanes.back() + 1);
  return fmt::format("{} threads from {} on", lanes.size(), lanes.front());
}

std::string lack_of(const Gate& gate) {
  std::string text = gate.pending > 0 ? fmt::format("lacks {} of its {} arrivals", gate.pending, gate.count) : "";
  if (gate.bytes != 0)
    text += fmt::format("{}{} {} bytes", text.empty() ? "" : " and ", gate.bytes > 0 ? "lacks" : "did not expect",
                        std::abs(gate.bytes));
  return text;
}

}  // namespace

std::vector<Machine::Waiter> Machine::waiters_of(Block& block) {
  std::vector<Waiter> found;
  switch_to(block);
  for (auto strand = block.strands.all().rbegin(); strand != block.strands.all().rend(); ++strand) {
    const Frame& frame = strand->frames.back();
    if (frame.next == frame.end || (!frame.next->may_block && frame.next->together == Together::Nobody)) continue;
    const Instruction& next = *frame.next;
    running_ = *strand;
    const bool is_await = next.kind == ir::StmtKind::Await, is_named = next.kind == ir::StmtKind::NamedSync;
    const Bits none = 0;
    const Column places = is_await   ? locate(next.sources[0], Action::Atomic, strand->lanes)
                          : is_named ? evaluate(next.values[0], strand->lanes)
                                     : Column::same(&none);
    std::map<int64_t, Lanes> by_place;
    for (const Lane lane : strand->lanes) by_place[places.number(lane)].push_back(lane);
    for (const auto& [place, lanes] : by_place) {
      const ir::SymbolId symbol = is_await ? next.sources[0].symbol : -1;
      std::string cause = next.kind == ir::StmtKind::SetRegisters ? "for registers that no warpgroup gives up"
                                                                  : "for the other threads of a barrier or collective";
      if (is_await || is_named) {
        const Gate& gate = block.pipeline.gates[{symbol, place}];
        cause = is_named ? fmt::format("at barrier {}", place)
                         : fmt::format("for phase {} of `{}`", gate.phase,
                                       cell_text(kernel_.symbols[symbol], memory(symbol).indices(place)));
        if (gate.count > 0) cause += ", which " + lack_of(gate);
      }
      found.push_back({&block, &*strand, lanes, symbol, place, std::move(cause)});
    }
  }
  return found;
}

std::vector<Ring> Machine::rings(const std::vector<Waiter>& waiters) const {
  constexpr int64_t kMostStages = 32;
  std::vector<Ring> found;
  for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
    if (!kernel_.symbols[id].is_mbarrier) continue;
    Ring& ring = found.emplace_back(
        Ring{id, std::vector<Ring::Stage>(std::min(ir::element_count(kernel_.symbols[id]), kMostStages))});
    for (const auto& [place, gate] : block_->pipeline.gates) {
      if (place.first == id && place.second >= 0 && place.second < std::ssize(ring.stages))
        ring.stages[place.second] = {gate.count > 0, gate.phase, gate.count, gate.pending, gate.bytes};
    }
    for (const Waiter& waiter : waiters) {
      if (waiter.block == block_ && waiter.symbol == id && waiter.offset < std::ssize(ring.stages))
        ring.stages[waiter.offset].waiting.push_back(threads_text(waiter.lanes));
    }
  }
  return found;
}

// The launch has come back to an earlier state. If some thread spins in a loop, that is the one to tell of.
void Machine::fail_if_deadlocked() {
  constexpr size_t kMostNotes = 8;
  std::vector<Waiter> waiters;
  for (Block* block : cluster_) {
    if (block != nullptr) std::ranges::move(waiters_of(*block), std::back_inserter(waiters));
  }
  const auto at = [](const Waiter& waiter) -> const Instruction& { return *waiter.strand->frames.back().next; };
  std::ranges::stable_sort(
      waiters, {}, [&](const Waiter& each) { return !at(each).may_block || at(each).kind == ir::StmtKind::Sync; });
  if (waiters.empty() || !at(waiters.front()).may_block || at(waiters.front()).kind == ir::StmtKind::Sync) return;
  bool may_spin = false;
  ir::walk(kernel_.body, [&](const ir::Stmt& stmt) { may_spin = may_spin || stmt.mode == ir::Mode::Unbounded; });
  if (may_spin) throw Stuck{"the pipeline stands still, perhaps for a loop that is `unbounded`"};

  const Waiter& first = waiters.front();
  switch_to(*first.block);
  const auto part_of = [&](const Waiter& waiter) {
    running_ = *waiter.strand;
    const Lane lane = waiter.lanes.front();
    return Part{lane, event(Action::Wait, at(waiter).source->span, lane, "waits " + waiter.cause), "waits here"};
  };
  const auto other = std::ranges::find_if(
      waiters, [&](const Waiter& each) { return each.block == first.block && &at(each) != &at(first); });
  try {
    fail(Property::Termination,
         fmt::format("no thread can go on: thread {} waits {}",
                     index_text(thread_index(first.lanes.front()), geometry_.block), first.cause),
         part_of(first), other == waiters.end() ? std::nullopt : std::optional(part_of(*other)));
  } catch (const Stop&) {
    if (!fault_) throw;
    fault_->rings = rings(waiters);
    for (const Waiter& waiter : std::span(waiters).first(std::min(waiters.size(), kMostNotes))) {
      const std::string block =
          cluster_.size() > 1 ? " of block " + index_text(waiter.block->index, geometry_.grid) : "";
      fault_->notes.push_back(fmt::format("{}{} {} at line {} {}", threads_text(waiter.lanes), block,
                                          waiter.lanes.size() == 1 ? "waits" : "wait", at(waiter).source->span.line,
                                          waiter.cause));
    }
    throw;
  }
}

}  // namespace kv::interpreter
