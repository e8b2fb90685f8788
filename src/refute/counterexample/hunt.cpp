#include "refute/counterexample/hunt.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "refute/counterexample/candidates.hpp"
#include "refute/counterexample/contents.hpp"

namespace kv::counterexample {
namespace {

constexpr int64_t kStepsAfterFirstFault = 1'500'000;  // for faults with other causes
constexpr int64_t kStepsAfterUnusualFault = 40'000'000;
constexpr int64_t kStepsToAdmitAGuess = 4'000'000;
constexpr size_t kMostCauses = 3;
constexpr uint64_t kMostMixtures = 600;

}  // namespace

Hunt::Hunt(const ir::Kernel& kernel, const Options& options)
    : kernel_(kernel),
      features_(kernel, Equations(kernel)),
      usage_(kernel, features_),
      replayer_(kernel, features_, options),
      effort_(options.effort),
      steps_after_unusual_(static_cast<int64_t>(kStepsAfterUnusualFault * effort_)) {}

void Hunt::allow(Allowance allowance) {
  end_ = replayer_.steps() + static_cast<int64_t>(static_cast<double>(allowance.stage) * effort_);
  launch_steps_ = static_cast<int64_t>(static_cast<double>(allowance.launch) * std::sqrt(effort_));
}

void Hunt::begin(Allowance allowance, Launches which) {
  if (stage_follows_unusual_) steps_after_unusual_ -= replayer_.steps() - stage_start_;
  stage_start_ = replayer_.steps();
  stage_follows_unusual_ = !unusual_.empty();
  which_ = stage_follows_unusual_ ? Launches::Ordinary : which;
  allow(allowance);
  // Half, so that something is left for the later stages.
  if (stage_follows_unusual_) end_ = std::min(end_, stage_start_ + steps_after_unusual_ / 2);
  if (found_ordinary()) end_ = 0;
}

bool Hunt::goes_on() {
  return !(wants_one_ && found()) && replayer_.steps() < end_ && ordinary_.size() < kMostCauses && !timed_out();
}

void Hunt::try_all(const std::vector<Trial>& trials, Allowance allowance, Launches which) {
  begin(allowance, which);
  for (size_t i = 0; i < trials.size() && goes_on(); ++i) {
    // The first launches are the cheapest, so they get all of the regular contents.
    const uint64_t count = i < 4 ? kRegularVariants : 3;
    for (uint64_t n = 0; n < count; ++n) {
      if (n == 0 || varies()) try_one(trials[i], n == 0 || i < 4 ? n : 1 + (2 * i + n) % (kRegularVariants - 1));
    }
  }
}

void Hunt::try_once(const std::vector<Trial>& trials, Allowance allowance) {
  begin(allowance, Launches::Any);
  for (Trial trial : trials) {
    trial.runs_other_blocks = trial.blocks.empty();
    try_one(trial, 0);
  }
}

void Hunt::try_mixtures(Allowance allowance) {
  begin(allowance, Launches::Any);
  const uint64_t count = features_.integers.empty() && !varies() ? 1 : kMostMixtures;
  for (uint64_t seed = 0; seed < count && goes_on(); ++seed) try_one(mixed_arguments(kernel_, features_, seed), seed);
}

void Hunt::try_single_elements(const std::vector<Trial>& trials, Allowance allowance) {
  begin(allowance, Launches::Ordinary);
  for (Trial trial : trials) {
    if (features_.steering.empty() || !goes_on() || !fit(trial)) continue;
    for (const Trial& each : with_one_element_set(kernel_, features_, trial)) try_one(each, 0);
  }
}

void Hunt::try_guesses(std::span<const prover::OpenObligation* const> obligations, Allowance allowance) {
  begin(allowance, Launches::Any);
  for (const prover::OpenObligation* obligation : obligations) {
    if (found_ordinary() || !goes_on() || !obligation->guesses) continue;
    for (const prover::Guess& guess : obligation->guesses()) {
      const Trial trial = trial_of(guess);
      // The solver does not care for ordinary values, though the fault may need no others.
      Trial positive = trial;
      for (const ir::SymbolId id : features_.integers) {
        if (kernel_.symbols[id].type != ir::Type::Bool && argument(kernel_, trial, id) < 1) {
          set_argument(kernel_, positive, id, features_.usual_value(id, 1));
        }
      }
      for (uint64_t variant = 0; variant < (varies() ? kRegularVariants : 1) && !found_ordinary(); ++variant) {
        try_one(positive, variant);
        if (!found_ordinary()) try_one(trial, variant);
      }
    }
  }
}

void Hunt::try_hand_overs(const std::vector<Trial>& trials, Allowance allowance) {
  begin(allowance, Launches::Ordinary);
  if (features_.counters.empty()) return;
  for (Trial trial : trials) {
    for (const Trial::HandOver among :
         {Trial::HandOver::Grid, Trial::HandOver::AlongX, Trial::HandOver::AlongY, Trial::HandOver::AlongZ}) {
      trial.hand_over = among;
      if (!found_ordinary()) try_one(trial, 0);
    }
  }
}

void Hunt::try_for_other_causes(const std::vector<Trial>& trials, Allowance allowance) {
  which_ = Launches::Ordinary;
  allow(allowance);
  for (const Trial& trial : trials) try_one(trial, 0);
}

bool Hunt::fit(Trial& trial) {
  const auto [known, is_new] = fitted_.try_emplace(trial.arguments);
  if (is_new && replayer_.repairer().fit_arguments(trial)) known->second = trial.arguments;
  const std::optional<Arguments>& arguments = known->second;
  if (arguments) trial.arguments = *arguments;
  return arguments.has_value();
}

void Hunt::try_one(const Trial& arguments, uint64_t variant) {
  if (!goes_on()) return;
  Trial trial = with_contents(kernel_, features_, arguments, variant);
  if ((features_.atomics_steer || features_.has_phases) && variant % 2 == 1) trial.schedule = variant;
  if (!fit(trial)) return;
  const bool is_ordinary = usage_.oddity(trial).empty();
  if (which_ == (is_ordinary ? Launches::Unusual : Launches::Ordinary) || (!is_ordinary && found_ordinary())) return;

  auto& alike = tried_[trial.arguments];
  auto known = std::ranges::find(alike, trial, &std::pair<Trial, int64_t>::first);
  if (known == alike.end()) known = alike.emplace(known, trial, 0);
  if (launch_steps_ < known->second) return;
  const Attempt attempt = replayer_.attempt(std::move(trial), launch_steps_);
  known->second = attempt.is_complete ? INT64_MAX : launch_steps_ + 1;
  if (is_ordinary && attempt.status == interpreter::Status::Finished) has_finished_a_launch_ = true;
  if (is_ordinary && attempt.status == interpreter::Status::OutOfSteps) has_cut_a_launch_short_ = true;
  if (attempt.sighting) note(*attempt.sighting, is_ordinary);
}

void Hunt::note(Sighting sighting, bool is_ordinary) {
  std::vector<Sighting>& known = is_ordinary ? ordinary_ : unusual_;
  const auto repeats = [&](const Sighting& other) { return same_cause(kernel_, other.fault, sighting.fault); };
  if (known.size() == kMostCauses || std::ranges::any_of(known, repeats)) return;
  known.push_back(std::move(sighting));
  end_ = std::min(end_, replayer_.steps() + kStepsAfterFirstFault);
  launch_steps_ = kStepsAfterFirstFault;
}

// An ordinary launch stays so, and an unusual one gets no more oddities than its fault needs.
Sighting Hunt::shrunk(Sighting sighting) {
  if (!found_ordinary()) sighting = replayer_.raise_arguments(std::move(sighting));
  const Trial start = sighting.trial;
  const bool is_ordinary = usage_.oddity(start).empty();
  const auto is_allowed = [&](const Trial& trial) {
    if (is_ordinary) return usage_.oddity(trial).empty();
    return std::ranges::all_of(features_.integers, [&](ir::SymbolId id) {
      return sgn(argument(kernel_, trial, id)) >= sgn(argument(kernel_, start, id));
    });
  };
  return replayer_.shrink_contents(replayer_.shrink_arguments(std::move(sighting), is_allowed));
}

Counterexample Hunt::described(const Sighting& sighting) const {
  Counterexample found = replayer_.describe(sighting);
  found.oddity = usage_.oddity(sighting.trial);
  return found;
}

std::vector<Counterexample> Hunt::counterexamples() {
  std::vector<Counterexample> all;
  for (const Sighting& sighting : sightings()) {
    const Sighting small = shrunk(sighting);
    const auto repeats = [&](const Counterexample& other) { return same_cause(kernel_, other.fault, small.fault); };
    if (std::ranges::none_of(all, repeats)) all.push_back(described(small));
  }
  std::ranges::stable_sort(all, {}, [](const Counterexample& each) { return each.fault.span.line; });
  return all;
}

Trial Hunt::trial_of(const prover::Guess& guess) const {
  Trial trial = plain_trial(kernel_);
  trial.blocks = guess.blocks;
  for (const auto& [id, value] : guess.arguments) {
    if (!ir::is_float(kernel_.symbols[id].type)) set_argument(kernel_, trial, id, value);
  }
  const interpreter::Admission admission = interpreter::admit(
      kernel_, {.arguments = trial.arguments}, {.check_contents = false, .max_steps = kStepsToAdmitAGuess});
  for (const auto& [id, cells] : guess.contents) {
    const auto shape = admission.geometry.buffers.find(id);
    if (shape == admission.geometry.buffers.end()) continue;
    for (const auto& [cell, value] : cells) {
      if (!std::ranges::equal(cell, shape->second.extents, [](int64_t i, int64_t end) { return i >= 0 && i < end; })) {
        continue;
      }
      const int64_t offset = std::inner_product(cell.begin(), cell.end(), shape->second.strides.begin(), 0L);
      trial.fillings[id].cells[offset] = interpreter::from_integer(kernel_.symbols[id].type, value);
    }
  }
  return trial;
}

}  // namespace kv::counterexample
