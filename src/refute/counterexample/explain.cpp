#include "refute/counterexample/explain.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "refute/counterexample/candidates.hpp"
#include "refute/counterexample/contents.hpp"
#include "refute/counterexample/replayer.hpp"

namespace kv::counterexample {
namespace {

// In interpreter steps, of which a million take a few milliseconds.
struct Allowance {
  int64_t stage, launch;
};
constexpr Allowance kSmall{12'000'000, 4'000'000}, kGuessed{120'000'000, 40'000'000}, kExtreme{40'000'000, 2'000'000},
    kLate{100'000'000, 25'000'000};
constexpr int64_t kStepsAfterFirstFault = 1'500'000;  // for faults with other causes
constexpr size_t kFirstGuessed = 3, kMostGuessed = 16, kMostCauses = 3;
constexpr uint64_t kMostMixtures = 600;

class Hunt {
 public:
  Hunt(const ir::Kernel& kernel, const Features& features, const Options& options)
      : kernel_(kernel), features_(features), replayer_(kernel, features_, options), effort_(options.effort) {}

  void try_all(const std::vector<Trial>& trials, Allowance allowance) {
    begin(allowance);
    for (size_t i = 0; i < trials.size() && goes_on(); ++i) {
      // The first launches are the cheapest, so they get all of the regular contents.
      const uint64_t count = i < 4 ? kRegularVariants : 3;
      for (uint64_t n = 0; n < count; ++n) {
        if (n == 0 || varies()) try_one(trials[i], n == 0 || i < 4 ? n : 1 + (2 * i + n) % (kRegularVariants - 1));
      }
    }
  }

  void try_mixtures() {
    begin(kLate);
    const uint64_t count = features_.integers.empty() && !varies() ? 1 : kMostMixtures;
    for (uint64_t seed = 0; seed < count && goes_on(); ++seed) try_one(mixed_arguments(kernel_, features_, seed), seed);
  }

  void try_guesses(std::span<const prover::OpenObligation* const> obligations) {
    begin(kGuessed);
    for (const prover::OpenObligation* obligation : obligations) {
      if (!sightings_.empty() || !goes_on() || !obligation->guesses) continue;
      for (const prover::Guess& guess : obligation->guesses()) {
        const Trial trial = trial_of(guess);
        for (uint64_t variant = 0; variant < (varies() ? kRegularVariants : 1) && sightings_.empty(); ++variant) {
          try_one(trial, variant);
        }
      }
    }
  }

  bool found() const { return !sightings_.empty(); }
  bool timed_out() const { return replayer_.timed_out(); }

  std::vector<Counterexample> counterexamples() {
    std::vector<Counterexample> all;
    for (const Sighting& sighting : sightings_) {
      const Sighting small = replayer_.shrink_contents(replayer_.shrink_arguments(sighting));
      const auto repeats = [&](const Counterexample& other) { return same_cause(kernel_, other.fault, small.fault); };
      if (std::ranges::none_of(all, repeats)) all.push_back(replayer_.describe(small));
    }
    std::ranges::stable_sort(all, {}, [](const Counterexample& each) { return each.fault.span.line; });
    return all;
  }

 private:
  void begin(Allowance allowance) {
    end_ = found() ? 0 : replayer_.steps() + static_cast<int64_t>(static_cast<double>(allowance.stage) * effort_);
    launch_steps_ = static_cast<int64_t>(static_cast<double>(allowance.launch) * std::sqrt(effort_));
  }

  bool goes_on() { return replayer_.steps() < end_ && sightings_.size() < kMostCauses && !replayer_.timed_out(); }
  bool varies() const { return !features_.steering.empty() || features_.atomics_steer; }

  void try_one(const Trial& arguments, uint64_t variant) {
    if (!goes_on()) return;
    Trial trial = with_contents(kernel_, features_, arguments, variant);
    if (features_.atomics_steer && variant % 2 == 1) trial.schedule = variant;
    if (!replayer_.repairer().fit_arguments(trial)) return;
    std::optional<Sighting> sighting = replayer_.attempt(std::move(trial), launch_steps_);
    const auto repeats = [&](const Sighting& other) {
      return sighting && same_cause(kernel_, other.fault, sighting->fault);
    };
    if (!sighting || std::ranges::any_of(sightings_, repeats)) return;
    sightings_.push_back(std::move(*sighting));
    end_ = std::min(end_, replayer_.steps() + kStepsAfterFirstFault);
    launch_steps_ = kStepsAfterFirstFault;
  }

  Trial trial_of(const prover::Guess& guess) const {
    Trial trial = plain_trial(kernel_);
    trial.blocks = guess.blocks;
    for (const auto& [id, value] : guess.arguments) {
      if (std::ranges::count(features_.integers, id) > 0) set_argument(kernel_, trial, id, value);
    }
    const interpreter::Admission admission = interpreter::admit(kernel_, {.arguments = trial.arguments},
                                                                {.check_contents = false, .max_steps = kSmall.launch});
    for (const auto& [id, cells] : guess.contents) {
      const auto shape = admission.geometry.buffers.find(id);
      if (shape == admission.geometry.buffers.end()) continue;
      for (const auto& [cell, value] : cells) {
        if (!std::ranges::equal(cell, shape->second.extents,
                                [](int64_t i, int64_t end) { return i >= 0 && i < end; })) {
          continue;
        }
        const int64_t offset = std::inner_product(cell.begin(), cell.end(), shape->second.strides.begin(), 0L);
        trial.fillings[id].cells[offset] = interpreter::from_integer(kernel_.symbols[id].type, value);
      }
    }
    return trial;
  }

  const ir::Kernel& kernel_;
  const Features& features_;
  Replayer replayer_;
  double effort_;
  std::vector<Sighting> sightings_;
  int64_t end_ = 0, launch_steps_ = 0;
};

// Guesses are dear, so the first obligation of each property comes before the second of any.
std::vector<const prover::OpenObligation*> worth_guessing(const std::vector<prover::OpenObligation>& open) {
  std::map<Property, int> seen;
  std::multimap<int, const prover::OpenObligation*> ranked;
  for (const prover::OpenObligation& obligation : open) ranked.emplace(seen[obligation.property]++, &obligation);
  std::vector<const prover::OpenObligation*> chosen;
  for (const auto& entry : ranked) {
    if (chosen.size() < kMostGuessed) chosen.push_back(entry.second);
  }
  return chosen;
}

bool accounts_for(const ir::Kernel& kernel, const Counterexample& found, const prover::OpenObligation& obligation) {
  const interpreter::Fault claimed{
      .property = obligation.property, .span = obligation.span, .symbol = obligation.symbol};
  return same_cause(kernel, found.fault, claimed);
}

}  // namespace

Explanation explain(const ir::Kernel& kernel, const std::vector<prover::OpenObligation>& open, const Options& options) {
  const Features features(kernel);
  Hunt hunt(kernel, features, options);
  const std::vector<Trial> small = small_arguments(kernel, features);
  const std::vector<const prover::OpenObligation*> guessed = worth_guessing(open);
  const size_t first = std::min(guessed.size(), kFirstGuessed);

  // Each stage does nothing once a fault is known.
  hunt.try_all(small, kSmall);
  std::vector<Trial> extreme = hunt.found() ? std::vector<Trial>() : extreme_arguments(kernel, features);
  hunt.try_all(extreme, kExtreme);
  hunt.try_guesses(std::span(guessed).first(first));
  hunt.try_mixtures();
  // An index that grows in a loop overflows soonest where all sizes are large, and those launches came last.
  std::ranges::reverse(extreme);
  hunt.try_all(extreme, kLate);
  hunt.try_all(small, kLate);
  hunt.try_guesses(std::span(guessed).subspan(first));

  Explanation explanation{.counterexamples = hunt.counterexamples(), .timed_out = !hunt.found() && hunt.timed_out()};
  for (const prover::OpenObligation& obligation : open) {
    const auto explains = [&](const Counterexample& found) { return accounts_for(kernel, found, obligation); };
    if (std::ranges::none_of(explanation.counterexamples, explains)) explanation.unexplained.push_back(obligation);
  }
  return explanation;
}

}  // namespace kv::counterexample
