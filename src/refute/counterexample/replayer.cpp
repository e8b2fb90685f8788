#include "refute/counterexample/replayer.hpp"

#include <algorithm>

namespace kv::counterexample {
namespace {

using interpreter::Dim3;

constexpr int64_t kLaunchSteps = 4000;  // what setting up a run costs
constexpr int64_t kSmallGrid = 8;
constexpr int64_t kShrinkSteps = 40'000'000, kLeastReplaySteps = 1'000'000;
constexpr int kLinearScan = 8;

// The suggested blocks, then the last ones, where sizes run out and indices are largest, then the first ones.
std::vector<Dim3> edge_blocks(const Dim3& grid, const std::vector<Dim3>& suggested) {
  std::vector<Dim3> blocks;
  const auto add = [&](Dim3 block) {
    for (size_t axis = 0; axis < 3; ++axis) block[axis] = std::clamp<int64_t>(block[axis], 0, grid[axis] - 1);
    if (std::ranges::count(blocks, block) == 0) blocks.push_back(block);
  };
  std::ranges::for_each(suggested, add);
  for (const Dim3& block : std::initializer_list<Dim3>{grid, {}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}}) add(block);
  for (const Dim3& block : std::initializer_list<Dim3>{{grid[0], 0, 0}, {0, grid[1], 0}, {0, 0, grid[2]}}) add(block);
  return blocks;
}

}  // namespace

bool same_cause(const ir::Kernel& kernel, const interpreter::Fault& one, const interpreter::Fault& other) {
  // A barrier that is missing or skipped shows as any of these, in any slot that it should have guarded.
  const auto about_barriers = [&](const interpreter::Fault& fault) {
    const bool in_slot = fault.symbol >= 0 && kernel.symbols[fault.symbol].space == ir::Space::Slot;
    return fault.property == Property::Barrier ||
           (in_slot && (fault.property == Property::Race || fault.property == Property::Ready));
  };
  return (about_barriers(one) && about_barriers(other)) || (one.symbol >= 0 && one.symbol == other.symbol) ||
         one.span.line == other.span.line || (one.property == other.property && one.symbol == other.symbol);
}

Replayer::Replayer(const ir::Kernel& kernel, const Features& features, Options options)
    : kernel_(kernel),
      features_(features),
      options_(std::move(options)),
      interpreter_(kernel),
      repairer_(kernel, features) {}

int64_t Replayer::steps() { return steps_ += repairer_.take_steps(); }

std::optional<Sighting> Replayer::attempt(Trial trial, int64_t max_steps) {
  steps_ += kLaunchSteps;
  const interpreter::Admission admission =
      interpreter::admit(kernel_, {.arguments = trial.arguments}, {.check_contents = false, .max_steps = max_steps});
  steps_ += admission.steps;
  if (admission.refusal || timed_out() || !repairer_.fit_contents(trial, max_steps)) return std::nullopt;

  interpreter::Launch launch = launch_of(kernel_, trial);
  interpreter::Options run{.max_steps = max_steps,
                           .deadline = options_.deadline,
                           .only = options_.only,
                           .describe = false,
                           .schedule = trial.schedule};
  const Dim3& grid = admission.geometry.grid;
  const bool valid_grid =
      std::ranges::equal(grid, ir::kMaxGrid, [](int64_t n, int64_t most) { return n > 0 && n <= most; });
  const int64_t count = valid_grid ? grid[0] * grid[1] * grid[2] : 0;
  if (count > kSmallGrid || (count > 1 && !trial.blocks.empty())) run.blocks = edge_blocks(grid, trial.blocks);
  interpreter::Result result = interpreter_.run(launch, run);
  steps_ += result.steps;
  // Blocks that hang may be waiting for those that were left out.
  const bool ran_out = result.status == interpreter::Status::Finished || result.status == interpreter::Status::Hung;
  if (run.blocks && ran_out && std::ssize(*run.blocks) < count &&
      result.steps / std::ssize(*run.blocks) / 2 <= max_steps / count) {
    run.blocks.reset();
    result = interpreter_.run(launch, run);
    steps_ += result.steps;
  }
  if (!result.fault) return std::nullopt;
  return Sighting{std::move(trial), std::move(run.blocks), std::move(*result.fault), result.steps};
}

bool Replayer::keeps_fault(Sighting& sighting, Trial changed) {
  std::optional<Sighting> next = attempt(std::move(changed), std::max(2 * sighting.steps, kLeastReplaySteps));
  if (!next || next->fault.property != sighting.fault.property || !same_cause(kernel_, next->fault, sighting.fault)) {
    return false;
  }
  sighting = std::move(*next);
  return true;
}

// The contract may round the value, or tie other arguments to it. None may grow.
bool Replayer::lower(Sighting& sighting, ir::SymbolId id, const Integer& value) {
  for (const ir::SymbolId pinned : {id, -1}) {
    Trial changed = sighting.trial;
    set_argument(kernel_, changed, id, value);
    if (!repairer_.fit_arguments(changed, pinned)) continue;
    const auto magnitude = [&](const Trial& trial, ir::SymbolId each) {
      return Integer(abs(argument(kernel_, trial, each)));
    };
    const bool smaller = magnitude(changed, id) < magnitude(sighting.trial, id) &&
                         std::ranges::all_of(features_.integers, [&](ir::SymbolId each) {
                           return magnitude(changed, each) <= magnitude(sighting.trial, each);
                         });
    if (smaller) return keeps_fault(sighting, std::move(changed));
  }
  return false;
}

// Faults need not be monotone in a size, so the likely values come first, and bisection after them.
bool Replayer::shrink_argument(Sighting& sighting, ir::SymbolId id, int64_t end) {
  const Integer start = argument(kernel_, sighting.trial, id);
  const int sign = start < 0 ? -1 : 1;
  const auto current = [&] { return Integer(abs(argument(kernel_, sighting.trial, id))); };
  std::set<int64_t> likely;
  for (int value = kernel_.symbols[id].space == ir::Space::Size ? 1 : 0; value <= kLinearScan; ++value)
    likely.insert(value);
  for (const int64_t tile : features_.tiles) likely.insert({tile, tile + 1, 2 * tile + 1});
  Integer failed = -1;
  for (const int64_t value : likely) {
    if (value >= current() || steps() > end || lower(sighting, id, sign * value)) break;
    failed = value;
  }
  if (failed < 0) return current() < abs(start);
  // If the value just below has no fault, this one is most likely an edge already.
  if (failed + 1 < current() && steps() <= end && !lower(sighting, id, sign * (current() - 1)) &&
      !lower(sighting, id, sign * (current() / 2)) && !lower(sighting, id, sign * (current() - current() / 8))) {
    return current() < abs(start);
  }
  while (failed + 1 < current() && steps() <= end) {
    const Integer middle = (failed + current()) / 2;
    if (!lower(sighting, id, sign * middle)) failed = middle;
  }
  return current() < abs(start);
}

Sighting Replayer::shrink_arguments(Sighting sighting) {
  const int64_t end = steps() + kShrinkSteps;
  for (int round = 0; round < 3; ++round) {
    int shrunk = 0;
    for (const ir::SymbolId id : features_.integers) shrunk += shrink_argument(sighting, id, end) ? 1 : 0;
    if (shrunk == 0 || features_.integers.size() == 1) break;
  }
  return sighting;
}

Sighting Replayer::shrink_contents(Sighting sighting) {
  const int64_t end = steps() + kShrinkSteps;
  const auto simplify = [&](const auto& change) {
    Trial changed = sighting.trial;
    change(changed);
    const bool differs = changed.fillings != sighting.trial.fillings || changed.schedule != sighting.trial.schedule ||
                         changed.arguments != sighting.trial.arguments;
    return !differs || (steps() <= end && keeps_fault(sighting, std::move(changed)));
  };
  simplify([](Trial& trial) { trial.schedule = 0; });
  for (const ir::SymbolId id : features_.steering) {
    if (kernel_.symbols[id].space == ir::Space::Scalar) {
      simplify([&](Trial& trial) { trial.arguments[id] = 0; });
      continue;
    }
    if (!sighting.trial.fillings.contains(id) || simplify([&](Trial& trial) { trial.fillings[id] = {}; })) continue;
    const Filling filling = sighting.trial.fillings[id];
    for (const Bits value : std::set<Bits>(filling.cycle.begin(), filling.cycle.end())) {
      if (simplify([&](Trial& trial) { trial.fillings[id] = {.cycle = {value}, .cells = filling.cells}; })) break;
    }
    for (const auto& cell : filling.cells) simplify([&](Trial& trial) { trial.fillings[id].cells.erase(cell.first); });
  }
  return sighting;
}

Counterexample Replayer::describe(const Sighting& sighting) const {
  Counterexample found{
      .launch = launch_of(kernel_, sighting.trial), .blocks = sighting.blocks, .schedule = sighting.trial.schedule};
  interpreter::Result result =
      interpreter_.run(found.launch, {.blocks = found.blocks, .only = options_.only, .schedule = found.schedule});
  if (!result.fault) throw std::logic_error("a counterexample did not replay");
  found.fault = std::move(*result.fault);
  found.fault.notes = input_notes(kernel_, features_, sighting.trial);
  return found;
}

}  // namespace kv::counterexample
