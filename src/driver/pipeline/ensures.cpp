#include "driver/pipeline/ensures.hpp"
#include "checker/ir/asynchronous.hpp"

#include "checker/ensures/check.hpp"
#include "checker/ir/query.hpp"
#include "driver/pipeline/findings.hpp"
#include "prove/ensures/prover.hpp"
#include "refute/bounded/bounded.hpp"

namespace kv::pipeline {
namespace {

using Status = PropertyResult::Status;

constexpr std::string_view kAboutReals = "`ensures` reads floats as real numbers, and says nothing of rounding";

Outcome with_ensures(const ir::Kernel& kernel, Outcome outcome, Status status) {
  record_ensures(kernel, outcome.result, status);
  if (status != Status::Proved) outcome.accepted.reset();
  return outcome;
}

// A stored or fresh certificate that the checker does not accept is merely no proof.
bool proves_ensures(const checker::Accepted& accepted, std::string& refusal) {
  try {
    return ensures::check(accepted);
  } catch (const checker::Unreadable& error) {
    refusal = error.what();
  } catch (const checker::Rejected& error) {
    refusal = error.what();
  }
  return false;
}

// The rules for `ensures` rest on every safety property, even those that --only leaves out.
std::optional<checker::Accepted> proved_safe(const ir::Kernel& kernel, const Options& options) {
  prover::Search search = prover::search(kernel, {.deadline = options.deadline, .stop_at_first = true});
  if (!search.certificate) return std::nullopt;
  return checker::check(std::move(*search.certificate));
}

}  // namespace

void record_ensures(const ir::Kernel& kernel, KernelResult& result, Status status) {
  result.properties.at(Property::Ensures) = {status, static_cast<int>(kernel.postconditions.size())};
  if (status == Status::Proved) {
    result.notes.push_back(
        {.kind = Diagnostic::Kind::Note, .code = Property::Ensures, .message = std::string(kAboutReals)});
  } else {
    result.verdict = status == Status::Refuted ? Verdict::Refuted : Verdict::Unknown;
  }
}

Diagnostic open_clause(const ir::Clause& clause, std::string reason, std::string help) {
  return {.kind = Diagnostic::Kind::Unknown,
          .code = Property::Ensures,
          .message = "this `ensures` clause is not proved",
          .labels = {{clause.condition.span, ""}},
          .notes = {std::move(reason), std::string(kAboutReals)},
          .help = std::move(help)};
}

Outcome judge_ensures(const ir::Kernel& kernel, Outcome outcome, const Options& options, bool wants_reason) {
  if (kernel.postconditions.empty()) return outcome;
  if (outcome.result.properties.at(Property::Ensures).status == Status::Assumed) return outcome;
  std::vector<Diagnostic>& findings = outcome.result.findings;
  const std::optional<checker::Accepted> safe = outcome.accepted ? outcome.accepted : proved_safe(kernel, options);
  if (!safe) {
    findings.push_back(open_clause(kernel.postconditions[0], "its proof needs every safety property to be proved",
                                   "verify the kernel without --only"));
    return with_ensures(kernel, std::move(outcome), Status::Unknown);
  }
  std::string refusal;
  if (proves_ensures(*safe, refusal)) return with_ensures(kernel, std::move(outcome), Status::Proved);

  outcome.result.reused = false;
  const auto is_refuted = [&](ensures_bounded::Effort effort) {
    const auto example = ensures_bounded::refute(kernel, options.deadline, effort);
    if (example) findings.push_back(describe(kernel, example->fault));
    return example.has_value();
  };
  // Most wrong kernels show it at once, and a search for their proof takes longest.
  if (is_refuted(ensures_bounded::Effort::Glance)) return with_ensures(kernel, std::move(outcome), Status::Refuted);
  ensures_prover::Search search;
  if (ir::hands_over(kernel) || ir::is_cooperative(kernel)) {
    search.open.push_back(
        {0, "clauses are not proved of a kernel that releases, acquires or has a barrier of the grid"});
  } else if (ir::is_pipelined(kernel)) {
    search.open.push_back({0, "clauses are not proved of a kernel that has mbarriers, bulk copies or `wgmma`"});
  } else {
    search = ensures_prover::search(*safe, options.deadline);
  }
  if (search.certificate) {
    checker::Accepted accepted = checker::check(std::move(*search.certificate));
    if (accepted.kernel() == kernel && proves_ensures(accepted, refusal)) {
      if (outcome.accepted) outcome.accepted = std::move(accepted);
      return with_ensures(kernel, std::move(outcome), Status::Proved);
    }
    findings.push_back(open_clause(kernel.postconditions[0], "the checker rejected its proof: " + refusal,
                                   "this is a bug in kverify, and says nothing about the kernel; please report it"));
    return with_ensures(kernel, std::move(outcome), Status::Unknown);
  }
  if (!wants_reason) return with_ensures(kernel, std::move(outcome), Status::Unknown);

  if (is_refuted(ensures_bounded::Effort::Thorough)) return with_ensures(kernel, std::move(outcome), Status::Refuted);
  if (search.timed_out) findings.push_back(out_of_time(kernel));
  for (const auto& [clause, reason] : search.open) {
    findings.push_back(open_clause(kernel.postconditions[clause], reason,
                                   "`kverify explore` checks the clause for all contents, at sizes that you give"));
  }
  return with_ensures(kernel, std::move(outcome), Status::Unknown);
}

Outcome judge_certified_ensures(const checker::Accepted& accepted, Outcome outcome) {
  const ir::Kernel& kernel = accepted.kernel();
  if (kernel.postconditions.empty()) return outcome;
  if (ensures::check(accepted)) return with_ensures(kernel, std::move(outcome), Status::Proved);
  for (const ir::Clause& clause : kernel.postconditions) {
    outcome.result.findings.push_back(
        open_clause(clause, "the certificate proves safety alone", "verify the kernel from its source"));
  }
  return with_ensures(kernel, std::move(outcome), Status::Unknown);
}

}  // namespace kv::pipeline
