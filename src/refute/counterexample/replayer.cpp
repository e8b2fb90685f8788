#include "refute/counterexample/replayer.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"

namespace kv::counterexample {
namespace {

using interpreter::Dim3;

constexpr int64_t kLaunchSteps = 4000;  // what setting up a run costs
constexpr int64_t kSmallGrid = 8;
constexpr int64_t kShrinkSteps = 40'000'000, kLeastReplaySteps = 1'000'000;
constexpr int64_t kStepsOfARaisedLaunch = 10'000'000;  // it may run loops that were empty
constexpr int kLinearScan = 8;
constexpr int64_t kBoundlessExtent = int64_t{1} << 40;

// The suggested blocks, then the last ones, where sizes run out and indices are largest, then the first ones.
std::vector<Dim3> edge_blocks(const Dim3& grid, const Trial& trial) {
  std::vector<Dim3> blocks;
  const auto add = [&](Dim3 block) {
    for (size_t axis = 0; axis < 3; ++axis) block[axis] = std::clamp<int64_t>(block[axis], 0, grid[axis] - 1);
    if (std::ranges::count(blocks, block) == 0) blocks.push_back(block);
  };
  std::ranges::for_each(trial.blocks, add);
  if (!trial.runs_other_blocks) return blocks;
  for (const Dim3& block : std::initializer_list<Dim3>{grid, {}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}}) add(block);
  for (const Dim3& block : std::initializer_list<Dim3>{{grid[0], 0, 0}, {0, grid[1], 0}, {0, 0, grid[2]}}) add(block);
  return blocks;
}

// Sets the counters, and gives the two blocks. None if that would be the whole grid, or the same as another choice.
std::vector<Dim3> prepare_hand_over(const ir::Kernel& kernel, const Features& features, const Dim3& grid,
                                    Trial& trial) {
  Dim3 last = {grid[0] - 1, grid[1] - 1, grid[2] - 1};
  int64_t count = grid[0] * grid[1] * grid[2];
  if (trial.hand_over != Trial::HandOver::Grid) {
    const int axis = static_cast<int>(trial.hand_over) - static_cast<int>(Trial::HandOver::AlongX);
    if (grid[axis] == count) return {};
    count = grid[axis];
    last = {};
    last[axis] = count - 1;
  }
  if (count < 2) return {};
  for (const ir::SymbolId id : features.counters) {
    trial.fillings[id] = {.cycle = {interpreter::from_integer(kernel.symbols[id].type, count - 2)}};
  }
  return {{}, last};
}

// Nobody has stated its extents, so its address may well lie inside an object.
bool is_boundless(const ir::Kernel& kernel, ir::SymbolId id) {
  if (id < 0 || kernel.symbols[id].space != ir::Space::Buffer) return false;
  const std::vector<ir::Expr>& shape = kernel.symbols[id].shape;
  return shape.size() == 1 && shape[0].op == ir::Op::Constant && shape[0].value >= kBoundlessExtent;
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

// What follows the failure of an assumed property refutes nothing. But a race or an unready cell only leaves some value
// unknown, and the one that the run goes on with is as good as any.
interpreter::Result Replayer::run(const Trial& trial, interpreter::Options options) {
  interpreter::Launch launch = launch_of(kernel_, trial);
  const auto is_assumed = [&](Property property) {
    return !options_.only.empty() && !options_.only.contains(property);
  };
  options.only = options_.only;
  if (!options.only.empty()) {
    options.only.insert({Property::Bounds, Property::Overflow, Property::Assert, Property::Alignment, Property::Barrier,
                         Property::Allocated});
  }
  interpreter::Result result = interpreter_.run(launch, options);
  steps_ += result.steps;
  if (result.fault && result.fault->property == Property::Bounds && is_assumed(Property::Bounds) &&
      is_boundless(kernel_, result.fault->symbol)) {
    options.only.erase(Property::Bounds);
    result = interpreter_.run(launch, options);
    steps_ += result.steps;
  }
  if (!result.fault || !is_assumed(result.fault->property)) return result;
  if (!assumed_fault_) assumed_fault_ = std::move(result.fault);
  return {.status = interpreter::Status::Abandoned, .steps = result.steps};
}

Attempt Replayer::attempt(Trial trial, int64_t max_steps) {
  steps_ += kLaunchSteps;
  const interpreter::Admission admission =
      interpreter::admit(kernel_, {.arguments = trial.arguments}, {.check_contents = false, .max_steps = max_steps});
  steps_ += admission.steps;
  if (admission.refusal || timed_out()) return {};

  interpreter::Options options{
      .max_steps = max_steps, .deadline = options_.deadline, .describe = false, .schedule = trial.schedule};
  const Dim3& grid = admission.geometry.grid;
  const bool valid_grid =
      std::ranges::equal(grid, ir::kMaxGrid, [](int64_t n, int64_t most) { return n > 0 && n <= most; });
  const int64_t count = valid_grid ? grid[0] * grid[1] * grid[2] : 0;
  const bool hands_over = trial.hand_over != Trial::HandOver::None;
  if (ir::is_cooperative(kernel_)) {
    if (hands_over) return {};
  } else if (hands_over) {
    if (valid_grid) options.blocks = prepare_hand_over(kernel_, features_, grid, trial);
    if (!options.blocks || options.blocks->empty()) return {};
  } else if (count > kSmallGrid || (count > 1 && !trial.blocks.empty())) {
    options.blocks = edge_blocks(grid, trial);
  }
  if (!repairer_.fit_contents(trial, max_steps)) return {.is_complete = false};

  interpreter::Result result = run(trial, options);
  // What the blocks that are left out would have published is missing, so only a race between the two counts.
  if (hands_over && result.fault && result.fault->property != Property::Race && ir::hands_over(kernel_)) return {};
  // Blocks that hang may be waiting for those that were left out.
  const bool ran_out = result.status == interpreter::Status::Finished || result.status == interpreter::Status::Hung;
  bool leaves_blocks =
      !hands_over && trial.runs_other_blocks && options.blocks && ran_out && std::ssize(*options.blocks) < count;
  if (leaves_blocks && result.steps / std::ssize(*options.blocks) / 2 <= max_steps / count) {
    options.blocks.reset();
    interpreter::Result whole = run(trial, options);
    leaves_blocks = whole.status == interpreter::Status::OutOfSteps;
    if (!leaves_blocks) result = std::move(whole);
  }
  Attempt outcome{.status = result.status,
                  .is_complete = !leaves_blocks && result.status != interpreter::Status::OutOfSteps};
  if (result.fault)
    outcome.sighting = {std::move(trial), std::move(options.blocks), std::move(*result.fault), result.steps};
  return outcome;
}

bool Replayer::keeps_fault(Sighting& sighting, Trial changed, int64_t extra_steps) {
  std::optional<Sighting> next =
      attempt(std::move(changed), std::max(2 * sighting.steps, kLeastReplaySteps) + extra_steps).sighting;
  if (!next || next->fault.property != sighting.fault.property || !same_cause(kernel_, next->fault, sighting.fault)) {
    return false;
  }
  sighting = std::move(*next);
  return true;
}

// The contract may round the value, or tie other arguments to it. None may grow.
bool Replayer::lower(Sighting& sighting, ir::SymbolId id, const Integer& value, const Filter& is_allowed) {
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
    if (smaller) return is_allowed(changed) && keeps_fault(sighting, std::move(changed));
  }
  return false;
}

// Faults need not be monotone in a size, so the likely values come first, and bisection after them.
bool Replayer::shrink_argument(Sighting& sighting, ir::SymbolId id, int64_t end, const Filter& is_allowed) {
  const Integer start = argument(kernel_, sighting.trial, id);
  const int sign = start < 0 ? -1 : 1;
  const auto current = [&] { return Integer(abs(argument(kernel_, sighting.trial, id))); };
  const auto lowers_to = [&](const Integer& value) { return lower(sighting, id, sign * value, is_allowed); };
  std::set<int64_t> likely;
  for (int value = kernel_.symbols[id].space == ir::Space::Size ? kernel_.symbols[id].least_size() : 0;
       value <= kLinearScan; ++value)
    likely.insert(value);
  for (const int64_t tile : features_.tiles) likely.insert({tile, tile + 1, 2 * tile + 1});
  Integer failed = -1;
  for (const int64_t value : likely) {
    if (value >= current() || steps() > end || lowers_to(value)) break;
    failed = value;
  }
  if (failed < 0) return current() < abs(start);
  // If the value just below has no fault, this one is most likely an edge already.
  if (failed + 1 < current() && steps() <= end && !lowers_to(current() - 1) && !lowers_to(current() / 2) &&
      !lowers_to(current() - current() / 8)) {
    return current() < abs(start);
  }
  while (failed + 1 < current() && steps() <= end) {
    const Integer middle = (failed + current()) / 2;
    if (!lowers_to(middle)) failed = middle;
  }
  return current() < abs(start);
}

Sighting Replayer::raise_arguments(Sighting sighting) {
  for (const ir::SymbolId id : features_.integers) {
    if (kernel_.symbols[id].type == ir::Type::Bool || argument(kernel_, sighting.trial, id) >= 1) continue;
    // Vector accesses may need a multiple of their width.
    for (const int value : {1, 4, 16}) {
      Trial changed = sighting.trial;
      set_argument(kernel_, changed, id, features_.usual_value(id, value));
      if (repairer_.fit_arguments(changed, id) && keeps_fault(sighting, std::move(changed), kStepsOfARaisedLaunch))
        break;
    }
  }
  return sighting;
}

Sighting Replayer::shrink_arguments(Sighting sighting, const Filter& is_allowed) {
  const int64_t end = steps() + kShrinkSteps;
  for (int round = 0; round < 3; ++round) {
    int shrunk = 0;
    for (const ir::SymbolId id : features_.integers) shrunk += shrink_argument(sighting, id, end, is_allowed) ? 1 : 0;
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
  std::ranges::move(input_notes(kernel_, features_, sighting.trial), std::back_inserter(found.fault.notes));
  return found;
}

}  // namespace kv::counterexample
