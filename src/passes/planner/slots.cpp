#include "passes/planner/slots.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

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

// Adds the slot to each event after which one of its copies may be in flight.
void note_copies(const events::Graph& graph, SymbolId slot, std::vector<std::set<SymbolId>>& touched) {
  constexpr int64_t kMostCommits = 64;  // counting fewer only keeps a copy in flight for longer
  // The fewest commits since a copy with which each event is reached. `wait n` completes the copy after n + 1.
  std::map<EventId, int64_t> fewest;
  std::vector<std::pair<EventId, int64_t>> pending;
  for (EventId id = 0; id < graph.events().size(); ++id) {
    if (graph.events()[id].kind == Kind::CopyWrite && graph.events()[id].symbol == slot) pending.emplace_back(id, 0);
  }
  while (!pending.empty()) {
    auto [id, commits] = pending.back();
    pending.pop_back();
    const auto [known, is_new] = fewest.emplace(id, commits);
    if (!is_new && known->second <= commits) continue;
    known->second = commits;
    const events::Event& event = graph.events()[id];
    if (event.kind == Kind::Wait && commits > event.stmt->count) {
      touched[id].insert(slot);
      continue;
    }
    // The wait that ends the copy, or the exit, stands for the stretch after a barrier.
    if (event.kind != Kind::Sync) touched[id].insert(slot);
    if (event.kind == Kind::Commit) commits = std::min(commits + 1, kMostCommits);
    for (const EventId next : graph.successors(id)) pending.emplace_back(next, commits);
  }
}

// All threads of a block pass the same barriers, so two events can meet only if one barrier can precede both and one
// can follow both. That covers each path between them, either way round a loop, and also the two arms of an `if`.
void note_accesses(const ir::Kernel& kernel, const std::vector<SymbolId>& slots, Conflicts& conflicts) {
  const events::Graph graph(kernel);
  const std::vector<events::Event>& all = graph.events();
  std::vector<std::set<SymbolId>> touched(all.size());
  std::vector<std::vector<EventId>> ends(all.size());
  for (const SymbolId slot : slots) note_copies(graph, slot, touched);
  for (EventId id = 0; id < all.size(); ++id) {
    const Kind kind = all[id].kind;
    const bool accesses = kind == Kind::Read || kind == Kind::Write || kind == Kind::Atomic;
    if (accesses && kernel.symbols[all[id].symbol].space == ir::Space::Slot) touched[id].insert(all[id].symbol);
    if (kind != Kind::Sync && kind != Kind::Exit) continue;
    for (const EventId before : graph.until_barrier(id, events::Graph::Direction::Backward)) ends[before].push_back(id);
  }
  for (EventId start = 0; start < all.size(); ++start) {
    if (all[start].kind != Kind::Sync && all[start].kind != Kind::Entry) continue;
    std::map<EventId, std::set<SymbolId>> touched_until;
    for (const EventId id : graph.until_barrier(start, events::Graph::Direction::Forward)) {
      for (const EventId end : ends[id]) touched_until[end].insert(touched[id].begin(), touched[id].end());
    }
    for (const auto& [end, together] : touched_until) {
      for (const SymbolId slot : together) {
        for (const SymbolId other : together) note_conflict(conflicts, slot, other);
      }
    }
  }
}

// First fit, in the order given.
std::map<SymbolId, int64_t> pack(const ir::Kernel& kernel, const std::vector<SymbolId>& slots,
                                 const Conflicts& conflicts, int64_t least_alignment) {
  const std::vector<int64_t> required = required_alignments(kernel);
  std::map<SymbolId, int64_t> offsets;
  for (const SymbolId slot : slots) {
    std::set<std::pair<int64_t, int64_t>> taken;
    for (const auto& [other, begin] : offsets) {
      if (conflicts.contains(std::minmax(slot, other))) taken.emplace(begin, begin + byte_count(kernel.symbols[other]));
    }
    const int64_t alignment = std::max(required[slot], least_alignment);
    int64_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (offset + byte_count(kernel.symbols[slot]) <= begin) break;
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
  if (!all_conflict()) note_accesses(kernel, slots, conflicts);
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
