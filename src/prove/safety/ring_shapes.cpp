#include <algorithm>
#include <numeric>

#include "checker/ir/query.hpp"
#include "checker/safety/rings.hpp"
#include "prove/safety/ring_inference.hpp"
#include "prove/safety/samples.hpp"

namespace kv::prover {

using checker::Model;
using checker::Signal;

namespace {

using Cells = std::set<int64_t>;

int64_t threads_of(const Model& model) {
  const logic::Term count = model.thread_count();
  return count.is_constant() ? std::clamp<Integer>(count->constant, 0, ir::kMaxThreads).get_si() : 0;
}

// The cells that a signal names as the loops go round.
struct Sweep {
  int64_t first = 0, last = 0, stride = 1;
  bool is_open = false;  // it has a stage of which nothing is known, so `last` is a guess
  auto operator<=>(const Sweep&) const = default;
};

Sweep sweep_of(Model& model, logic::Term cell, int64_t count) {
  Integer stride = 0;
  for (const logic::Summand& summand : cell->summands) stride = gcd(stride, summand.coefficient);
  logic::Substitution from_the_start;
  bool is_open = false;
  for (const logic::Summand& summand : cell->summands) {
    const logic::Atom stage = summand.monomial->factors[0];
    if (model.arithmetic.range(model.store->term(stage)).within({-count, count})) continue;
    from_the_start.bind(model.store->term(stage), model.store->constant(0));
    is_open = true;
  }
  const logic::Interval range = model.arithmetic.range(from_the_start(cell));
  const auto clamped = [&](const Integer& value, int low) {
    return std::clamp<Integer>(value, low, count - 1 + low).get_si();
  };
  return {clamped(range.low, 0), is_open ? count - 1 : clamped(range.high, 0), clamped(stride, 1), is_open};
}

// One for each thread that may get there.
void add_sweeps(Model& model, const Signal& signal, int64_t count, std::set<Sweep>& sweeps) {
  if (checker::is_alike_in_block(signal.cell)) {
    sweeps.insert(sweep_of(model, signal.cell, count));
    return;
  }
  const checker::Event& event = model.events[signal.event];
  for (int64_t thread = 0; thread < threads_of(model); ++thread) {
    checker::Coordinates at = model.coordinates(event.loops);
    at.thread = thread_numbered(model, model.store->constant(thread));
    logic::Substitution place = placed_at(model, event, at);
    if (!place(event.guard).is_false()) sweeps.insert(sweep_of(model, place(signal.cell), count));
  }
}

// An open sweep ends where the next one starts.
Cells cells_of(const Sweep& sweep, const std::set<Sweep>& all) {
  Cells cells;
  for (int64_t cell = sweep.first; cell <= sweep.last; cell += sweep.stride) {
    const auto starts_here = [&](const Sweep& other) { return other.is_open && other.first == cell; };
    if (sweep.is_open && cell > sweep.first && std::ranges::any_of(all, starts_here)) break;
    cells.insert(cell);
  }
  return cells;
}

void join(std::vector<Cells>& groups, Cells added) {
  std::erase_if(groups, [&](const Cells& group) {
    if (std::ranges::none_of(group, [&](int64_t cell) { return added.contains(cell); })) return false;
    added.insert(group.begin(), group.end());
    return true;
  });
  groups.push_back(std::move(added));
}

// The threads that run the statement with each number, at some time.
std::map<int64_t, Cells> users_of(const Model& model, const Signal& arrival) {
  const checker::Event& event = model.events[arrival.event];
  Sample sample(model, Sample::Size::Larger);
  std::map<int64_t, Cells> users;
  for (int64_t warp = 0; warp * ir::kWarpSize < threads_of(model); ++warp) {
    sample.move_to(warp * ir::kWarpSize);
    sample.in_some_iterations(event.loops, [&] {
      const std::optional<Integer> id = sample.holds(event.guard) ? sample.value(arrival.cell) : std::nullopt;
      if (id && *id >= 0 && *id < ir::kNamedBarriers) users[id->get_si()].insert(warp);
    });
  }
  return users;
}

// A number has a team if the same run of warps meets at each statement that uses it. Any other is a ring by itself.
void add_named_barriers(Model& model, checker::PipelineHints& hints) {
  const std::vector<const ir::Stmt*> statements = checker::statements_of(*model.kernel);
  std::map<int, std::map<int64_t, Cells>> uses;  // by statement
  Cells in_rings;
  for (const Signal& signal : model.signals) {
    if (signal.memory >= 0 || !signal.is_step()) continue;
    const int id = model.events[signal.event].key.statement;
    const ir::Stmt& stmt = *statements[id];
    for (const auto& [number, warps] : uses[id] = users_of(model, signal)) {
      const checker::NamedTeam team = {*warps.begin() * ir::kWarpSize, stmt.count};
      const checker::NamedTeam& known = hints.teams.try_emplace(static_cast<int>(number), team).first->second;
      if (stmt.mode == ir::Mode::ArriveOnly || std::ssize(warps) * ir::kWarpSize != stmt.count ||
          *warps.rbegin() - *warps.begin() >= std::ssize(warps) || known.first != team.first ||
          known.count != team.count)
        in_rings.insert(number);
    }
  }
  const auto is_in_ring = [&](const auto& entry) { return in_rings.contains(entry.first); };
  for (size_t before = 0; before != in_rings.size();) {
    before = in_rings.size();
    for (const auto& [id, numbers] : uses) {
      if (std::ranges::none_of(numbers, is_in_ring)) continue;
      for (const auto& [number, warps] : numbers) in_rings.insert(number);
    }
  }
  std::erase_if(hints.teams, is_in_ring);
  for (const auto& [id, numbers] : uses) {
    if (!numbers.empty() && std::ranges::none_of(numbers, is_in_ring)) hints.team_statements.insert(id);
  }
  for (const int64_t number : in_rings) hints.rings.push_back({.first = number});
}

}  // namespace

checker::PipelineHints ring_shapes(Model& model) {
  constexpr int64_t kMostCells = 1024;
  constexpr size_t kMostRings = 64;
  std::map<ir::SymbolId, std::set<Sweep>> sweeps;
  for (const Signal& signal : model.signals) {
    if (signal.memory < 0 || signal.kind == Signal::Kind::Init) continue;
    const int64_t count = std::min(ir::element_count(model.kernel->symbols[signal.memory]), kMostCells);
    add_sweeps(model, signal, count, sweeps[signal.memory]);
  }
  checker::PipelineHints hints;
  for (const auto& [memory, of_memory] : sweeps) {
    std::vector<Cells> groups;
    for (const Sweep& sweep : of_memory) join(groups, cells_of(sweep, of_memory));
    for (const Cells& cells : groups) {
      const int64_t first = *cells.begin(), stride = cells.size() > 1 ? *std::next(cells.begin()) - first : 1;
      const auto is_in_step = [&](int64_t cell) { return (cell - first) % stride == 0; };
      if (std::ranges::all_of(cells, is_in_step) && *cells.rbegin() - first == (std::ssize(cells) - 1) * stride)
        hints.rings.push_back({memory, first, stride, std::ssize(cells)});
    }
  }
  add_named_barriers(model, hints);
  if (hints.rings.size() > kMostRings) hints.rings.resize(kMostRings);
  for (checker::Ring& ring : hints.rings) ring.rounds = ring.rank = model.store->constant(0);
  return hints;
}

}  // namespace kv::prover
