// The whole job for one kernel.
#include "driver/pipeline/pipeline.hpp"

#include "driver/pipeline/ensures.hpp"
#include "driver/pipeline/verdicts.hpp"

namespace kv::pipeline {
namespace {

// The checker's word on this very kernel, or else why not.
std::optional<checker::Accepted> accept(const ir::Kernel& kernel, std::string certificate, std::string& refusal) {
  try {
    checker::Accepted accepted = checker::check(std::move(certificate));
    if (accepted.kernel() == kernel) return accepted;
    refusal = "the certificate holds another kernel than the one compiled";
  } catch (const checker::Unreadable& error) {
    refusal = error.what();
  } catch (const checker::Rejected& error) {
    refusal = error.what();
  }
  return std::nullopt;
}

Outcome judge_safety(const ir::Kernel& kernel, const Options& options, bool wants_reason, bool is_trial) {
  std::string refusal;
  if (options.stored_certificate && options.only.empty()) {
    if (auto accepted = accept(kernel, *options.stored_certificate, refusal)) {
      Outcome outcome = safe(std::move(*accepted));
      outcome.result.reused = true;
      return outcome;
    }
  }
  const auto glance = [&](const std::vector<prover::OpenObligation>& open) {
    return counterexample::glance(kernel, open, {options.deadline, options.only});
  };
  const prover::Search search =
      prover::search(kernel, {options.deadline, options.only, !wants_reason, glance, !is_trial});
  if (search.unsatisfiable) return {.error = search.unsatisfiable};
  if (!options.only.empty()) {
    if (search.open.empty() && !search.timed_out) return safe_by_assumption(kernel, search, options.only);
  } else if (search.certificate) {
    auto accepted = accept(kernel, *search.certificate, refusal);
    return accepted ? safe(std::move(*accepted)) : rejected(kernel, search, refusal);
  }
  if (!wants_reason) return {};
  const auto explanation = counterexample::explain(kernel, search.open, {options.deadline, options.only});
  return not_proved(kernel, search, explanation, options.only);
}

Outcome judge(const ir::Kernel& kernel, const Options& options, bool wants_reason, bool is_trial = false) {
  Outcome outcome = judge_safety(kernel, options, wants_reason, is_trial);
  if (outcome.result.verdict != Verdict::Proved) return outcome;
  return judge_ensures(kernel, std::move(outcome), options, wants_reason);
}

}  // namespace

Outcome verify(const ir::Kernel& kernel, const Options& options) { return judge(kernel, options, true); }

Outcome try_to_prove(const ir::Kernel& kernel, const Options& options) { return judge(kernel, options, false); }

bool is_proved(const ir::Kernel& kernel, const Options& options) {
  return judge(kernel, options, false, true).result.verdict == Verdict::Proved;
}

Outcome verify_certificate(std::string certificate) {
  const checker::Accepted accepted = checker::check(std::move(certificate));
  return judge_certified_ensures(accepted, safe(accepted));
}

}  // namespace kv::pipeline
