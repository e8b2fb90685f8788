#include "driver/pipeline/verdicts.hpp"

#include "driver/pipeline/findings.hpp"

namespace kv::pipeline {
namespace {

using Status = PropertyResult::Status;

// Gives every safety property `status`, unless `only` leaves it out.
KernelResult tally(const ir::Kernel& kernel, const std::map<Property, int>& counts, Status status,
                   const std::set<Property>& only) {
  KernelResult result = describe(kernel);
  for (auto& [property, entry] : result.properties) {
    if (!only.empty() && !only.contains(property)) {
      entry.status = Status::Assumed;
    } else if (property != Property::Ensures) {
      entry = {status, counts.contains(property) ? counts.at(property) : 0};
    }
  }
  return result;
}

void note_assumed_fault(const counterexample::Explanation& explanation, Diagnostic& finding) {
  const std::optional<interpreter::Fault>& fault = explanation.assumed_fault;
  if (!fault) return;
  finding.notes.push_back("replays stop where `" + name(Code(fault->property)) + "` fails, which is assumed: at line " +
                          std::to_string(fault->span.line) + ", " + fault->message);
}

}  // namespace

Outcome safe(checker::Accepted accepted) {
  KernelResult result = tally(accepted.kernel(), accepted.obligation_counts(), Status::Proved, {});
  result.verdict = Verdict::Proved;
  return {std::move(result), std::move(accepted)};
}

Outcome safe_by_assumption(const ir::Kernel& kernel, const prover::Search& search, const std::set<Property>& only) {
  KernelResult result = tally(kernel, search.obligation_counts, Status::Proved, only);
  result.verdict = Verdict::Proved;
  return {std::move(result)};
}

Outcome rejected(const ir::Kernel& kernel, const prover::Search& search, const std::string& reason) {
  KernelResult result = tally(kernel, search.obligation_counts, Status::Unknown, {});
  result.findings.push_back({.kind = Diagnostic::Kind::Unknown,
                             .code = Cause::Certificate,
                             .message = "the checker rejected the proof of `" + kernel.name + "`",
                             .labels = {{kernel.span, ""}},
                             .notes = {reason},
                             .help = "this is a bug in kverify, and says nothing about the kernel; please report it"});
  return {std::move(result)};
}

Outcome not_proved(const ir::Kernel& kernel, const prover::Search& search,
                   const counterexample::Explanation& explanation, const std::set<Property>& only) {
  const bool saw_all = !search.timed_out && !search.too_large;
  KernelResult result = tally(kernel, search.obligation_counts, saw_all ? Status::Conditional : Status::Unknown, only);
  for (const prover::OpenObligation& open : search.open) {
    if (saw_all) result.properties[open.property].status = Status::Unknown;
  }

  for (const counterexample::Counterexample& example : explanation.counterexamples) {
    result.verdict = Verdict::Refuted;
    result.properties[example.fault.property].status = Status::Refuted;
    Diagnostic& finding = result.findings.emplace_back(describe(kernel, example.fault));
    finding.is_unusual = !example.oddity.empty();
    if (!finding.is_unusual) continue;
    finding.notes.push_back("only unusual launches were seen to fail: here " + example.oddity);
    note_assumed_fault(explanation, finding);
  }
  // Open obligations beside a fault mostly follow from it, and would bury it.
  if (result.verdict == Verdict::Refuted) {
    for (const prover::OpenObligation& open : search.open) result.unreported.push_back(outline(open));
    if (search.timed_out) result.unreported.push_back(out_of_time(kernel));
    return {std::move(result)};
  }

  if (search.timed_out || explanation.timed_out) result.findings.push_back(out_of_time(kernel));
  if (search.timed_out) return {std::move(result)};
  std::set<std::pair<Property, ir::Span>> reported;
  for (const prover::OpenObligation& open : search.open) {
    if (reported.emplace(open.property, open.span).second) {
      result.findings.push_back(describe(open));
    } else {
      result.unreported.push_back(outline(open));
    }
  }
  if (search.too_large) result.findings.back().code = Cause::TooLarge;
  if (result.findings.empty()) throw std::logic_error("the prover gave neither a certificate nor an open obligation");
  note_assumed_fault(explanation, result.findings.front());
  return {std::move(result)};
}

}  // namespace kv::pipeline
