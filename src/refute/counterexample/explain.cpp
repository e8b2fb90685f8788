#include "refute/counterexample/explain.hpp"

#include <algorithm>

#include "refute/counterexample/candidates.hpp"
#include "refute/counterexample/hunt.hpp"

namespace kv::counterexample {
namespace {

constexpr Allowance kSmall{12'000'000, 4'000'000}, kGuessed{120'000'000, 40'000'000}, kExtreme{40'000'000, 2'000'000},
    kLate{100'000'000, 25'000'000}, kRound{20'000'000, 15'000'000}, kHeavy{100'000'000, 30'000'000},
    kHeaviest{50'000'000, 250'000'000};
constexpr double kEffortOfAGlance = 0.02;
constexpr size_t kFirstGuessed = 3, kMostGuessed = 16;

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

bool accounts_for(const ir::Kernel& kernel, const interpreter::Fault& fault, const prover::OpenObligation& obligation) {
  const interpreter::Fault claimed{
      .property = obligation.property, .span = obligation.span, .symbol = obligation.symbol};
  return same_cause(kernel, fault, claimed);
}

bool is_sighted(const ir::Kernel& kernel, const Hunt& hunt, const prover::OpenObligation& obligation) {
  return std::ranges::any_of(hunt.sightings(),
                             [&](const Sighting& seen) { return accounts_for(kernel, seen.fault, obligation); });
}

bool is_about_magnitudes(const prover::OpenObligation& obligation) {
  return obligation.property == Property::Overflow || obligation.property == Property::Launch;
}

// A ragged edge fails at the least sizes, and may stand before a race that needs whole tiles.
bool may_hide_a_race(const ir::Kernel& kernel, const Hunt& hunt, const std::vector<prover::OpenObligation>& open) {
  return std::ranges::any_of(open, [&](const prover::OpenObligation& obligation) {
    return obligation.property == Property::Race && !is_sighted(kernel, hunt, obligation);
  });
}

// Constants from the host can make even the least launch far larger than the first stage allows.
void try_heavy_launches(const ir::Kernel& kernel, Hunt& hunt) {
  const bool is_heavy = hunt.has_cut_a_launch_short() && !hunt.has_finished_a_launch();
  const std::vector<Trial> spread = spread_arguments(kernel, hunt.features());
  hunt.try_hand_overs(spread, is_heavy ? kHeavy : kSmall);
  if (!is_heavy) return;
  hunt.try_all(spread, kHeavy, Hunt::Launches::Ordinary);
  if (!hunt.has_finished_a_launch()) hunt.try_all(spread, kHeaviest, Hunt::Launches::Ordinary);
}

}  // namespace

prover::Faults glance(const ir::Kernel& kernel, const std::vector<prover::OpenObligation>& open, Options options) {
  options.effort *= kEffortOfAGlance;
  Hunt hunt(kernel, options);
  hunt.try_all(small_arguments(kernel, hunt.features()), kSmall, Hunt::Launches::Ordinary);
  if (!hunt.found()) return prover::Faults::NoneSeen;
  const bool accounts_for_all = std::ranges::all_of(
      open, [&](const prover::OpenObligation& obligation) { return is_sighted(kernel, hunt, obligation); });
  return accounts_for_all ? prover::Faults::AccountForAll : prover::Faults::Some;
}

Explanation explain(const ir::Kernel& kernel, const std::vector<prover::OpenObligation>& open, const Options& options) {
  Hunt hunt(kernel, options);
  const Features& features = hunt.features();
  const std::vector<Trial> small = small_arguments(kernel, features), round = round_arguments(kernel, features);
  const std::vector<const prover::OpenObligation*> guessed = worth_guessing(open);
  const size_t first = std::min(guessed.size(), kFirstGuessed);
  if (!open.empty() && std::ranges::all_of(open, is_about_magnitudes)) hunt.settle_for_unusual();

  hunt.try_all(small, kSmall, Hunt::Launches::Ordinary);
  if (hunt.assumed_fault()) hunt.try_all(aligned_arguments(kernel, features), kRound, Hunt::Launches::Ordinary);
  if (!hunt.found()) try_heavy_launches(kernel, hunt);
  hunt.try_all(small, kSmall, Hunt::Launches::Unusual);
  std::vector<Trial> extreme = hunt.found_ordinary() ? std::vector<Trial>() : extreme_arguments(kernel, features);
  hunt.try_all(extreme, kExtreme);
  hunt.try_guesses(std::span(guessed).first(first), kGuessed);
  hunt.try_all(round, kRound);
  hunt.try_mixtures(kLate);
  // An index that grows in a loop overflows soonest where all sizes are large, and those launches came last.
  std::ranges::reverse(extreme);
  hunt.try_all(extreme, kLate);
  hunt.try_all(small, kLate);
  if (!hunt.found()) hunt.try_single_elements(small, kExtreme);
  if (!hunt.found()) hunt.try_guesses(std::span(guessed).subspan(first), kGuessed);
  if (hunt.found_ordinary() && may_hide_a_race(kernel, hunt, open)) hunt.try_for_other_causes(round, kRound);

  Explanation explanation{.counterexamples = hunt.counterexamples(), .timed_out = !hunt.found() && hunt.timed_out()};
  if (!hunt.has_finished_a_launch()) explanation.assumed_fault = hunt.assumed_fault();
  for (const prover::OpenObligation& obligation : open) {
    const auto explains = [&](const Counterexample& found) { return accounts_for(kernel, found.fault, obligation); };
    if (std::ranges::none_of(explanation.counterexamples, explains)) explanation.unexplained.push_back(obligation);
  }
  return explanation;
}

}  // namespace kv::counterexample
