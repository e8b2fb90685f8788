#include "pipeline/ensures.hpp"

namespace kv::pipeline {

Outcome judge_ensures(const ir::Kernel& kernel, Outcome outcome) {
  if (kernel.postconditions.empty()) return outcome;
  PropertyResult& ensures = outcome.result.properties.at(Property::Ensures);
  if (ensures.status == PropertyResult::Status::Assumed) return outcome;

  ensures = {PropertyResult::Status::Unknown, static_cast<int>(kernel.postconditions.size())};
  outcome.result.verdict = Verdict::Unknown;
  outcome.accepted.reset();
  for (const ir::Clause& clause : kernel.postconditions) {
    outcome.result.findings.push_back({.kind = Diagnostic::Kind::Unknown,
                                       .code = std::string(name(Property::Ensures)),
                                       .message = "this `ensures` clause is not proved",
                                       .labels = {{clause.condition.span, ""}},
                                       .notes = {"the checker has no rules for what a kernel computes"},
                                       .help = "remove the clause to have the kernel judged on safety alone"});
  }
  return outcome;
}

}  // namespace kv::pipeline
