#include "refute/counterexample/screen.hpp"

#include <algorithm>

#include "refute/counterexample/candidates.hpp"
#include "refute/counterexample/hunt.hpp"

namespace kv::counterexample {
namespace {

constexpr Allowance kForSuspects{30'000'000, 30'000'000}, kForAligned{5'000'000, 5'000'000},
    kForOthers{2'000'000, 1'000'000};

Trial trial_near(const ir::Kernel& kernel, const Features& features, const interpreter::NamedValues& arguments) {
  Trial trial = plain_trial(kernel);
  for (const ir::SymbolId id : features.integers) {
    set_argument(kernel, trial, id, features.usual_value(id, 1));
    for (const auto& [name, value] : arguments) {
      if (name == kernel.symbols[id].name) set_argument(kernel, trial, id, value);
    }
  }
  return trial;
}

}  // namespace

Suspect suspect_of(const interpreter::Fault& fault) {
  Suspect suspect{fault.sizes};
  for (const interpreter::Party& party : fault.parties) suspect.blocks.push_back(party.block);
  return suspect;
}

Screening screen(const ir::Kernel& kernel, const std::vector<Suspect>& suspects, const Options& options) {
  Hunt hunt(kernel, options);
  hunt.settle_for_first();
  std::vector<Trial> known;
  for (const Suspect& suspect : suspects) {
    known.push_back(trial_near(kernel, hunt.features(), suspect.arguments));
    known.back().blocks = suspect.blocks;
  }
  std::ranges::reverse(known);  // the newest is the likeliest
  const std::vector<Trial> small = small_arguments(kernel, hunt.features());
  hunt.try_once(known, kForSuspects);
  const bool is_cut_short = hunt.has_cut_a_launch_short();
  hunt.try_all(small, kForOthers, Hunt::Launches::Ordinary);
  if (hunt.assumed_fault()) hunt.try_once(aligned_arguments(kernel, hunt.features()), kForAligned);
  hunt.try_all(small, kForOthers, Hunt::Launches::Unusual);
  hunt.try_all(extreme_arguments(kernel, hunt.features()), kForOthers);
  if (!hunt.found()) return {.is_cut_short = is_cut_short};
  return {hunt.described(hunt.sightings().front())};
}

std::optional<interpreter::Launch> launch_near(const ir::Kernel& kernel, const interpreter::NamedValues& arguments) {
  Features features(kernel, Equations(kernel));
  const Ordinary usage(kernel, features);
  Trial trial = trial_near(kernel, features, arguments);
  if (!Repairer(kernel, features).fit_arguments(trial)) return std::nullopt;
  return launch_of(kernel, trial);
}

}  // namespace kv::counterexample
