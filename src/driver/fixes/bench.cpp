#include "driver/fixes/bench.hpp"

#include <algorithm>

namespace kv::fixes {
namespace {

constexpr int kReplays = 80;
constexpr int kObligationsForABench = 6000, kFewestBenchProofs = 16, kMostBenchProofs = 32;
constexpr int kCostOfAFailure = 2;  // in proofs, for the solver may have run to its limit

}  // namespace

Bench::Bench(const KernelResult& result, const pipeline::Options& options)
    : options_{options.deadline, options.only}, replays_(kReplays) {
  int obligations = 1;
  for (const auto& [property, entry] : result.properties) obligations += entry.obligations;
  proofs_ = std::clamp(kObligationsForABench / obligations, kFewestBenchProofs, kMostBenchProofs);
  for (const Diagnostic& finding : result.findings) {
    if (finding.kind != Diagnostic::Kind::Refuted) continue;
    counterexample::Suspect& suspect = suspects_.emplace_back();
    for (const NamedInteger& size : finding.sizes) suspect.arguments.emplace_back(size.name, Integer(size.value));
    for (const ThreadTrace& thread : finding.threads) suspect.blocks.push_back(thread.block);
  }
}

counterexample::Screening Bench::screen(const Variant& variant) {
  --replays_;
  counterexample::Screening screening = counterexample::screen(variant.replayed(), suspects_, options_);
  if (screening.found) suspects_.push_back(counterexample::suspect_of(screening.found->fault));
  return screening;
}

bool Bench::proves(const Variant& variant) {
  if (!can_prove()) return false;
  const bool is_proved = variant.proves();
  proofs_ -= is_proved ? 1 : kCostOfAFailure;
  return is_proved;
}

}  // namespace kv::fixes
