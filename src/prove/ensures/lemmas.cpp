#include "prove/ensures/lemmas.hpp"

#include "checker/ensures/check.hpp"
#include "prove/safety/attempt.hpp"

namespace kv::ensures_prover {
namespace {

constexpr int64_t kStepsForAGuess = 300'000;
constexpr int64_t kStepsWhenInsisting = 3'000'000;
constexpr int64_t kMaxWastedSteps = 6'000'000;
constexpr int64_t kMaxSteps = 30'000'000;
constexpr int64_t kStepsToStart = 1000;

}  // namespace

bool Lemmas::impossible(Formula formula) {
  if (formula.is_false()) return true;
  const auto [entry, is_new] = answers_.try_emplace(formula.id());
  Answer& answer = entry->second;
  if (is_new || (insists_ && !answer.is_final)) {
    if (wasted_steps_ >= kMaxWastedSteps || spent_steps_ >= kMaxSteps) throw solver::OutOfSteps{};
    const int64_t steps = insists_ ? kStepsWhenInsisting : kStepsForAGuess;
    const checker::Obligation obligation = ensures::lemma(formula);
    prover::Attempt attempt(model_, obligation, steps);
    const solver::Outcome outcome = attempt.run(deadline_);
    if (outcome == solver::Outcome::Refuted) answer.proof = attempt.problem().proof();
    spent_steps_ += kStepsToStart + steps - attempt.problem().steps_left();
    if (outcome == solver::Outcome::GaveUp) wasted_steps_ += steps;
    answer.is_final = insists_ || outcome != solver::Outcome::GaveUp;
  }
  return answer.proof.has_value();
}

const logic::Proof* Lemmas::proof(Formula formula) const {
  const auto found = answers_.find(formula.id());
  if (found == answers_.end()) return nullptr;
  const std::optional<logic::Proof>& proof = found->second.proof;
  return proof ? &*proof : nullptr;
}

}  // namespace kv::ensures_prover
