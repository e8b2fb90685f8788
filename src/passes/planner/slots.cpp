#include "passes/planner/slots.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "checker/ir/asynchronous.hpp"
#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "passes/events/graph.hpp"

namespace kv::planner {
namespace {

using events::EventId;
using events::Kind;
using ir::SymbolId;

// The pairs of slots that need bytes of their own, the smaller id first.
using Conflicts = std::set<std::pair<SymbolId, SymbolId>>;

void note_conflict(Conflicts& conflicts, SymbolId slot, SymbolId other) {
  if (slot != other) conflicts.emplace(std::min(slot, other), std::max(slot, other));
}

void note_lifetimes(const std::vector<ir::Stmt>& body, std::set<SymbolId> alive, Conflicts& conflicts) {
  for (const ir::Stmt& stmt : body) {
    if (stmt.kind == ir::StmtKind::Allocate) {
      for (const SymbolId other : alive) note_conflict(conflicts, stmt.target->symbol, other);
      alive.insert(stmt.target->symbol);
    }
    if (stmt.kind == ir::StmtKind::Free) alive.erase(stmt.target->symbol);
    if (!stmt.body.empty()) note_lifetimes(stmt.body, alive, conflicts);
    if (!stmt.otherwise.empty()) note_lifetimes(stmt.otherwise, alive, conflicts);
  }
}

// The events after which one of these copies may be in flight, and the waits that end them.
std::vector<EventId> in_flight(const events::Graph& graph, const std::vector<EventId>& copies) {
  // Each event is reached first with the fewest commits since a copy. `wait n` completes the copy after n + 1.
  std::set<EventId> reached;
  std::set<std::pair<int64_t, EventId>> pending;
  for (const EventId copy : copies) pending.emplace(0, copy);
  while (!pending.empty()) {
    auto [commits, id] = pending.extract(pending.begin()).value();
    if (!reached.insert(id).second) continue;
    const events::Event& event = graph.events()[id];
    if (event.kind == Kind::Wait && commits > event.stmt->count) continue;
    if (event.kind == Kind::Commit) ++commits;
    for (const EventId next : graph.successors(id)) pending.emplace(commits, next);
  }
  // The wait that ends the copy, or the exit, stands for the stretch after a barrier.
  std::erase_if(reached, [&](EventId id) { return graph.events()[id].kind == Kind::Sync; });
  return {reached.begin(), reached.end()};
}

// All threads of a block pass the same barriers, so two events can meet only if one barrier can precede both and one
// can follow both. That covers each path between them, either way round a loop, and also the two arms of an `if`.
class Meetings {
 public:
  explicit Meetings(const ir::Kernel& kernel) : graph_(kernel), touched_(graph_.events().size()) {
    std::map<SymbolId, std::vector<EventId>> copies;
    for (EventId id = 0; id < graph_.events().size(); ++id) {
      const events::Event& event = graph_.events()[id];
      const bool accesses = (event.operand || event.place) && event.kind != Kind::Materialize;
      if (!accesses || kernel.symbols[event.symbol].space != ir::Space::Slot) continue;
      (event.kind == Kind::CopyWrite ? copies : uses_)[event.symbol].push_back(id);
    }
    for (const auto& [slot, starts] : copies)
      std::ranges::copy(in_flight(graph_, starts), std::back_inserter(uses_[slot]));
    for (const auto& [slot, uses] : uses_) {
      for (const EventId id : uses) touched_[id].push_back(slot);
    }
  }

  void note(Conflicts& conflicts) const {
    for (const auto& [slot, uses] : uses_) note(slot, uses, conflicts);
  }

 private:
  using Direction = events::Graph::Direction;

  // Searching from many uses at once finds too much, since the two barriers may be those of different uses. So they
  // are halved for as long as the search finds a slot that is not yet known to conflict.
  void note(SymbolId slot, std::span<const EventId> uses, Conflicts& conflicts) const {
    std::vector<EventId> met;
    std::ranges::set_intersection(sharing_a_barrier(uses, Direction::Backward, Direction::Forward),
                                  sharing_a_barrier(uses, Direction::Forward, Direction::Backward),
                                  std::back_inserter(met));
    for (const EventId id : met) {
      for (const SymbolId other : touched_[id]) {
        if (other == slot || conflicts.contains(std::minmax(slot, other))) continue;
        if (uses.size() > 1) {
          note(slot, uses.first(uses.size() / 2), conflicts);
          note(slot, uses.subspan(uses.size() / 2), conflicts);
          return;
        }
        note_conflict(conflicts, slot, other);
      }
    }
  }

  // The events whose next barrier, going `out`, may be that of one of the uses. Entry and Exit count as barriers.
  std::vector<EventId> sharing_a_barrier(std::span<const EventId> uses, Direction out, Direction back) const {
    const EventId exit = graph_.events().size() - 1, last = out == Direction::Forward ? exit : 0;
    const auto is_barrier = [&](EventId id) { return id == last || graph_.events()[id].kind == Kind::Sync; };
    std::vector<EventId> barriers = graph_.reachable({uses.begin(), uses.end()}, out, is_barrier);
    barriers.insert(barriers.end(), uses.begin(), uses.end());  // a copy may be in flight at the exit
    std::erase_if(barriers, std::not_fn(is_barrier));
    std::vector<EventId> found = graph_.reachable(barriers, back, is_barrier);
    if (std::ranges::count(barriers, exit) > 0) found.push_back(exit);
    return found;
  }

  events::Graph graph_;
  std::map<SymbolId, std::vector<EventId>> uses_;
  std::vector<std::vector<SymbolId>> touched_;  // by event
};

// First fit, in the order given, which ends with the dynamic slot if there is one.
std::map<SymbolId, int64_t> pack(const ir::Kernel& kernel, const std::vector<SymbolId>& slots,
                                 const Conflicts& conflicts, int64_t least_alignment) {
  const std::vector<int64_t> required = required_alignments(kernel);
  std::map<SymbolId, int64_t> offsets;
  for (const SymbolId slot : slots) {
    const bool comes_last = is_dynamic(kernel.symbols[slot]);
    std::set<std::pair<int64_t, int64_t>> taken;
    for (const auto& [other, begin] : offsets) {
      if (comes_last || conflicts.contains(std::minmax(slot, other)))
        taken.emplace(begin, begin + byte_count(kernel.symbols[other]));
    }
    const int64_t alignment = std::max(required[slot], least_alignment);
    int64_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (!comes_last && offset + byte_count(kernel.symbols[slot]) <= begin) break;
      offset = std::max(offset, (end + alignment - 1) / alignment * alignment);
    }
    offsets[slot] = offset;
  }
  return offsets;
}

}  // namespace

void plan_slots(ir::Kernel& kernel) {
  std::vector<SymbolId> slots;
  for (SymbolId id = 0; std::cmp_less(id, kernel.symbols.size()); ++id) {
    if (kernel.symbols[id].space == ir::Space::Slot) slots.push_back(id);
  }
  const auto fits = [&] { return shared_bytes(kernel) <= kernel.target.shared_bytes; };
  Conflicts conflicts;
  const auto all_conflict = [&] { return 2 * conflicts.size() + slots.size() == slots.size() * slots.size(); };
  note_lifetimes(kernel.body, {}, conflicts);
  // What an engine or another block has in hand, no barrier of the block sees to.
  for (const SymbolId slot : ir::is_pipelined(kernel) ? slots : std::vector<SymbolId>()) {
    for (const SymbolId other : slots) note_conflict(conflicts, slot, other);
  }
  if (!all_conflict()) Meetings(kernel).note(conflicts);
  if (all_conflict() && fits()) return;

  std::ranges::stable_sort(slots, std::greater(), [&](SymbolId slot) { return byte_count(kernel.symbols[slot]); });
  // At 16 bytes the CUDA compiler can merge neighbouring accesses, so that is given up only to make the slots fit.
  for (const int64_t least_alignment : {16, 1}) {
    const std::map<SymbolId, int64_t> offsets = pack(kernel, slots, conflicts, least_alignment);
    int64_t total = 0;
    for (const auto& [slot, offset] : offsets) total = std::max(total, offset + byte_count(kernel.symbols[slot]));
    if (total < shared_bytes(kernel)) {
      for (const auto& [slot, offset] : offsets) kernel.symbols[slot].offset = offset;
    }
    if (fits()) return;
  }
}

}  // namespace kv::planner
