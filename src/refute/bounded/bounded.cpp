#include "refute/bounded/bounded.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <random>

#include "execute/interpreter/specification.hpp"
#include "refute/counterexample/candidates.hpp"
#include "refute/counterexample/contents.hpp"
#include "refute/counterexample/repair.hpp"

namespace kv::ensures_bounded {
namespace {

using counterexample::Bits;
using counterexample::Counterexample;
using counterexample::Features;
using counterexample::Trial;

constexpr int kVariedSamples = 6, kZeros = 6, kSamples = 8, kRising = kSamples;
constexpr int64_t kStepsToFillBuffers = 2'000'000;
constexpr int64_t kStepsForAGlance = 400'000, kStepsForARefutation = 32'000'000;
constexpr int64_t kStepsForOtherContents = 2'000'000;
constexpr int64_t kStepsForALaunch = 8'000'000, kStepsForAQuickLaunch = 1'000'000;
constexpr int64_t kStepsForALongLaunch = 32'000'000;
constexpr int64_t kStepsForShrinking = 8'000'000;

bool is_input(const ir::Symbol& symbol) {
  if (symbol.space == ir::Space::Buffer) return symbol.direction != ir::Direction::Out;
  return symbol.space == ir::Space::Scalar && is_float(symbol.type);
}

struct Sighting {
  Trial trial;
  Mismatch mismatch;
  interpreter::Geometry geometry;
};

// Runs launches on small numbers, which every type holds exactly and a reader can follow.
class Sampler {
 public:
  Sampler(const ir::Kernel& kernel, const Features& features, std::set<ir::SymbolId> fixed,
          const programs::Sequence* sequence = nullptr)
      : kernel_(kernel),
        sequence_(sequence),
        features_(features),
        fixed_(std::move(fixed)),
        repairer_(kernel, features),
        interpreter_(kernel) {}

  // Sample 0 counts up from 1, seeded ones follow, then zeros, and the last counts down from -1. Each input has a
  // period of its own. One more sample rises at each power of two, so that a running maximum never settles. It
  // counts in sixteenths, which keeps the exponential of a long product within bounds.
  Trial filled(const Trial& arguments, int sample) const {
    constexpr std::array<size_t, 6> kPeriods = {7, 5, 11, 13, 3, 17};
    constexpr std::array<uint64_t, 3> kSteeringVariants = {1, 3, 12};
    Trial trial = counterexample::with_contents(kernel_, features_, arguments,
                                                kSteeringVariants[sample % 3] + static_cast<uint64_t>(sample / 3));
    std::mt19937_64 random(sample);
    size_t inputs = 0;
    for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
      const ir::Symbol& symbol = kernel_.symbols[id];
      if (fixed_.contains(id)) trial.arguments[id] = arguments.arguments.at(id);
      if (!is_input(symbol) || fixed_.contains(id)) continue;
      const bool steers = std::ranges::count(features_.steering, id) > 0;
      if (steers && sample < kVariedSamples && sample % 2 == (is_float(symbol.type) ? 1 : 0) &&
          (sample > 1 || !is_float(symbol.type)))
        continue;
      constexpr size_t kLongPeriod = 16411;
      const size_t period = kPeriods[(inputs++ + static_cast<size_t>(sample)) % kPeriods.size()];
      std::vector<Bits> cycle(sample == kRising ? kLongPeriod : period);
      for (size_t i = 0; i < cycle.size(); ++i) {
        constexpr int kLargest = 9, kSixteenths = 16;
        const long count = static_cast<long>(i) + 1;
        const long number = sample == 0               ? count
                            : sample < kVariedSamples ? static_cast<long>(random() % (2 * kLargest + 1)) - kLargest
                            : sample == kZeros        ? 0
                            : sample == kRising       ? static_cast<long>(std::bit_width(i + 1))
                                                      : -count;
        cycle[i] = interpreter::from_integer(symbol.type, symbol.type == ir::Type::Bool ? number & 1 : number);
        if (sample == kRising && is_float(symbol.type))
          cycle[i] = ir::float_bits(symbol.type, static_cast<double>(number) / kSixteenths);
      }
      if (symbol.space == ir::Space::Scalar) {
        trial.arguments[id] = cycle[1];
      } else {
        trial.fillings[id] = {.cycle = std::move(cycle)};
      }
    }
    return trial;
  }

  std::optional<Sighting> run(Trial trial, bool symbolic, const Limits& limits) {
    const bool fits = repairer_.fit_contents(trial, kStepsToFillBuffers);
    interpreter::Launch launch = counterexample::launch_of(kernel_, trial);
    const interpreter::Admission admission = admit(kernel_, launch, {.max_steps = limits.max_steps});
    constexpr int64_t kStepsToStart = 2000;
    steps += kStepsToStart + repairer_.take_steps() / 8 + admission.steps / 8;
    last = !fits || !admission.runnable() ? Judgement{.obstacle = "no contents were found that meet the contract"}
           : sequence_ != nullptr         ? judge(*sequence_, launch, admission.geometry, symbolic, limits)
                                          : judge(interpreter_, launch, admission.geometry, symbolic, limits);
    steps += last.steps;
    if (!last.mismatch) return std::nullopt;
    return Sighting{std::move(trial), *last.mismatch, admission.geometry};
  }

  std::optional<Sighting> try_run(const Trial& arguments, int sample, const Limits& limits) {
    return run(filled(arguments, sample), false, limits);
  }

  // It stops early once `steps` has passed `end`.
  std::optional<Sighting> try_extremes(const Trial& arguments, counterexample::ExtremeSweeps& sweeps,
                                       int64_t steps_a_run, const Limits& limits,
                                       int64_t end = std::numeric_limits<int64_t>::max()) {
    constexpr int kExtreme = 100;  // every type but bool holds it, and a double holds its exponential
    const Trial plain = filled(arguments, 0);
    const interpreter::Admission admission = interpreter::admit(
        kernel_, {.arguments = plain.arguments}, {.check_contents = false, .max_steps = limits.max_steps});
    for (const counterexample::Extreme& extreme : sweeps.choose(inputs(), admission.geometry, steps_a_run)) {
      if (steps > end || limits.is_late()) break;
      const ir::Type type = kernel_.symbols[extreme.buffer].type;
      const int lowest = ir::is_float(type) || ir::is_signed(type) ? -kExtreme : 0;
      const Bits others = interpreter::from_integer(type, type == ir::Type::Bool && extreme.high ? 0 : 1);
      const Bits value = interpreter::from_integer(type, extreme.high ? kExtreme : lowest);
      if (std::optional<Sighting> sighting = run(extreme.placed_in(plain, others, value), false, limits))
        return sighting;
    }
    return std::nullopt;
  }

  Counterexample describe(const Sighting& sighting) const {
    const auto& [trial, mismatch, geometry] = sighting;
    Counterexample example = {.launch = counterexample::launch_of(kernel_, trial)};
    interpreter::Fault& fault = example.fault;
    fault = {.property = Property::Ensures,
             .message = "this `ensures` clause does not hold",
             .span = kernel_.postconditions[mismatch.clause].condition.span,
             .sizes = interpreter::named_sizes(kernel_, example.launch),
             .grid = geometry.grid,
             .block = geometry.block,
             .symbol = mismatch.buffer,
             .cell = mismatch.cell};
    if (mismatch.buffer >= 0) {
      fault.message = fmt::format("`{}` is {}, and `ensures` expects {}",
                                  interpreter::cell_text(kernel_.symbols[mismatch.buffer], mismatch.cell),
                                  mismatch.computed, mismatch.expected);
    }
    fault.replay = interpreter::values_text(fault.sizes);
    if (!mismatch.bound.empty())
      fault.notes.push_back("the clause fails at " + interpreter::values_text(mismatch.bound));
    Features all_inputs = features_;
    all_inputs.steering = inputs();
    std::ranges::copy(input_notes(kernel_, all_inputs, trial), std::back_inserter(fault.notes));
    fault.notes.emplace_back(
        mismatch.approximate
            ? "floats were read as real numbers, with bounds on the maths functions, so this is not rounding"
            : "floats were read as real numbers, in exact arithmetic, so this is not rounding");
    return example;
  }

  counterexample::Repairer& repairer() { return repairer_; }

  int64_t steps = 0;
  Judgement last;  // of the newest run

 private:
  std::vector<ir::SymbolId> inputs() const {
    std::vector<ir::SymbolId> ids;
    for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
      if (is_input(kernel_.symbols[id])) ids.push_back(id);
    }
    return ids;
  }

  const ir::Kernel& kernel_;
  const programs::Sequence* sequence_;  // of which the kernel is the frame, or null
  const Features& features_;
  std::set<ir::SymbolId> fixed_;
  counterexample::Repairer repairer_;
  interpreter::Interpreter interpreter_;
};

// Small and ragged sizes, then one long dimension at a time, which outlasts a capped grid and is ragged or fit for
// vectors, then mixtures.
std::vector<Trial> arguments_to_try(const ir::Kernel& kernel, const Features& features) {
  constexpr size_t kSmallFirst = 24;
  constexpr int kMixtures = 200;
  std::vector<Trial> trials = counterexample::small_arguments(kernel, features);
  std::vector<Trial> long_ones;
  for (const int length : {3, 8, 35, 131, 259, 1027, 2056, 4099, 16387}) {
    for (const ir::SymbolId id : features.integers) {
      long_ones.push_back(counterexample::plain_trial(kernel));
      counterexample::set_argument(kernel, long_ones.back(), id, length);
    }
  }
  trials.insert(trials.begin() + static_cast<ptrdiff_t>(std::min(kSmallFirst, trials.size())), long_ones.begin(),
                long_ones.end());
  for (int seed = 0; seed < kMixtures; ++seed)
    trials.push_back(counterexample::mixed_arguments(kernel, features, seed));
  return trials;
}

constexpr int kLong = 32;  // a size beyond a warp

// Of those with one long size, the shortest for each size and number of blocks, with the fewest blocks first.
std::vector<Trial> one_for_each_grid(const ir::Kernel& kernel, const Features& features,
                                     const std::vector<Trial>& trials) {
  std::map<std::pair<int64_t, ir::SymbolId>, Trial> chosen;
  for (const Trial& trial : trials) {
    const auto size = [&](const Trial& of, ir::SymbolId id) { return counterexample::argument(kernel, of, id); };
    std::vector<ir::SymbolId> above_one = features.integers;
    std::erase_if(above_one, [&](ir::SymbolId id) { return size(trial, id) <= 1; });
    if (above_one.size() != 1 || size(trial, above_one[0]) <= kLong) continue;
    const auto grid =
        interpreter::admit(kernel, {.arguments = trial.arguments}, {.check_contents = false}).geometry.grid;
    Trial& best = chosen.try_emplace({grid[0] * grid[1] * grid[2], above_one[0]}, trial).first->second;
    if (size(trial, above_one[0]) < size(best, above_one[0])) best = trial;
  }
  std::vector<Trial> found;
  found.reserve(chosen.size());
  for (auto& [key, trial] : chosen) found.push_back(std::move(trial));
  return found;
}

// Lowers one argument at a time, by bisection, while the clauses still fail.
Sighting shrunk(const ir::Kernel& kernel, const Features& features, Sampler& sampler, Sighting best, int sample,
                const Limits& limits) {
  const int64_t end = sampler.steps + kStepsForShrinking;
  for (const ir::SymbolId id : features.integers) {
    Integer passes = 0;
    Integer next = 1;
    while (next < counterexample::argument(kernel, best.trial, id) && sampler.steps < end) {
      Trial smaller = {.arguments = best.trial.arguments};
      counterexample::set_argument(kernel, smaller, id, next);
      if (std::optional<Sighting> sighting = sampler.try_run(smaller, sample, limits)) {
        best = std::move(*sighting);
      } else {
        passes = next;
      }
      next = (passes + counterexample::argument(kernel, best.trial, id) + 1) / 2;
    }
  }
  return best;
}

}  // namespace

Verdict check(const ir::Kernel& kernel, const Features& features, const Trial& trial,
              const std::set<ir::SymbolId>& fixed, const Limits& limits, counterexample::ExtremeSweeps& sweeps,
              const programs::Sequence* sequence) {
  Sampler sampler(kernel, features, fixed, sequence);
  const bool differs = sampler.run(sampler.filled(trial, 0), true, limits).has_value();
  const std::string reason = differs                          ? "the two sides differ as formulas"
                             : !sampler.last.obstacle.empty() ? sampler.last.obstacle
                                                              : sampler.last.shortfall;
  if (reason.empty()) return {Verdict::Kind::AllContents};
  sampler.steps = 0;
  int64_t steps_a_run = 0;  // of the samples that hold
  std::string obstacle, doubt;
  for (int sample = 0; sample <= kRising && (steps_a_run > 0 || sampler.steps < limits.max_steps); ++sample) {
    if (const std::optional<Sighting> sighting = sampler.try_run(trial, sample, limits)) {
      return {Verdict::Kind::Violated, "", sampler.describe(*sighting)};
    }
    obstacle = sampler.last.obstacle;
    if (obstacle.empty()) steps_a_run = std::max(steps_a_run, sampler.last.steps);
    if (sampler.last.undecided) doubt = obstacle;
  }
  if (steps_a_run == 0) return {Verdict::Kind::Unchecked, obstacle};
  if (const std::optional<Sighting> sighting = sampler.try_extremes(trial, sweeps, steps_a_run, limits)) {
    return {Verdict::Kind::Violated, "", sampler.describe(*sighting)};
  }
  // A clause that may be false on one sample is not made good by the others.
  if (!doubt.empty()) return {Verdict::Kind::Unchecked, doubt};
  return {Verdict::Kind::Sampled, reason};
}

std::optional<Counterexample> refute(const ir::Kernel& kernel,
                                     std::optional<std::chrono::steady_clock::time_point> deadline, Effort effort) {
  const Features features(kernel);
  Sampler sampler(kernel, features, {});
  const Limits limits = {kStepsForALaunch, deadline};
  const auto goes_on = [&](int64_t end) { return sampler.steps <= end && !limits.is_late(); };
  const auto try_sample = [&](const Trial& trial, int sample, const Limits& own) -> std::optional<Counterexample> {
    std::optional<Sighting> sighting = sampler.try_run(trial, sample, own);
    if (!sighting) return std::nullopt;
    return sampler.describe(shrunk(kernel, features, sampler, std::move(*sighting), sample, limits));
  };
  const auto is_within = [&](const Trial& small, const Trial& large) {
    return std::ranges::all_of(features.integers, [&](ir::SymbolId id) {
      return counterexample::argument(kernel, small, id) <= counterexample::argument(kernel, large, id);
    });
  };
  const int64_t steps = effort == Effort::Glance ? kStepsForAGlance : kStepsForARefutation;
  std::vector<Trial> tried, slow;
  // Every size gets the first sample and a long or undecided one the rising sample, and the others take turns.
  const auto try_samples = [&](const Trial& trial, size_t turn, int64_t most) -> std::optional<Counterexample> {
    const bool is_long = std::ranges::any_of(
        features.integers, [&](ir::SymbolId id) { return counterexample::argument(kernel, trial, id) > kLong; });
    for (const int sample : {0, 1 + static_cast<int>(turn) % (kVariedSamples - 1), kRising}) {
      if (!goes_on(steps) || (sample == kRising && !is_long && sampler.last.obstacle.empty())) break;
      if (std::optional<Counterexample> example = try_sample(trial, sample, {most, deadline})) return example;
      if (sampler.last.is_cut_short) break;
    }
    return std::nullopt;
  };
  // Launches that take long wait for the quick ones, so that many blocks do not use up the steps of one long row.
  for (Trial& trial : arguments_to_try(kernel, features)) {
    if (!goes_on(steps - steps / 4)) break;
    if (!sampler.repairer().fit_arguments(trial) || std::ranges::count(tried, trial.arguments, &Trial::arguments) > 0) {
      continue;
    }
    tried.push_back(trial);
    if (std::ranges::none_of(slow, [&](const Trial& other) { return is_within(other, trial); })) {
      if (auto example = try_samples(trial, tried.size() - 1, std::min(steps, kStepsForAQuickLaunch))) return example;
      if (!sampler.last.is_cut_short) continue;
    }
    slow.push_back(trial);
  }
  if (effort == Effort::Glance) return std::nullopt;
  // Where even the smallest launch is slow, the steps would run out long before a loop had a second tile.
  const int64_t steps_so_far = sampler.steps;
  for (const Trial& trial : one_for_each_grid(kernel, features, slow)) {
    if (!goes_on(steps_so_far + kStepsForALongLaunch / 2)) break;
    if (auto example = try_sample(trial, kRising, {kStepsForALongLaunch, deadline, true})) return example;
  }
  sampler.steps = steps_so_far;
  for (size_t i = 0; i < slow.size(); ++i) {
    if (auto example = try_samples(slow[i], i, kStepsForALaunch)) return example;
  }
  // The first sizes then get all the contents, which matters most to a kernel that has few sizes or none.
  const int64_t end = sampler.steps + kStepsForOtherContents;
  counterexample::ExtremeSweeps sweeps(kStepsForOtherContents, 1);
  for (const Trial& trial : tried) {
    for (int sample = kSamples - 1; sample > 0; --sample) {
      if (!goes_on(end)) return std::nullopt;
      if (std::optional<Counterexample> example = try_sample(trial, sample, limits)) return example;
    }
    if (const auto sighting = sampler.try_extremes(trial, sweeps, sampler.last.steps, limits, end)) {
      return sampler.describe(*sighting);
    }
  }
  return std::nullopt;
}

}  // namespace kv::ensures_bounded
