#include "driver/pipeline/program_ensures.hpp"

#include <nlohmann/json.hpp>

#include "checker/ir/validate.hpp"
#include "checker/program/guard.hpp"
#include "checker/safety/certificate.hpp"
#include "driver/pipeline/ensures.hpp"
#include "driver/pipeline/findings.hpp"
#include "refute/bounded/bounded.hpp"

namespace kv::pipeline {
namespace {

class CompositionJudge {
 public:
  CompositionJudge(const program::Program& program, ProgramOutcome outcome, const Options& options)
      : program_(program), outcome_(std::move(outcome)), options_{options.deadline} {}

  ProgramOutcome proved() && { return std::move(*this).ended(PropertyResult::Status::Proved); }

  ProgramOutcome open(const std::string& reason, const std::string& help) && {
    outcome_.result.findings.push_back(open_clause(program_.frame.postconditions[0], reason, help));
    return std::move(*this).ended(PropertyResult::Status::Unknown);
  }

  // `safe` has only the clauses that its launches need, so each kernel that the composition uses is proved again.
  ProgramOutcome judge(const program::Accepted& safe) && {
    program::Program promising = safe.program();
    nlohmann::json kernels(std::vector<nlohmann::json>(program_.kernels.size()));
    for (const size_t index : program::composition(program_).used) {
      const ir::Kernel& kernel = promising.kernels[index] = program_.kernels[index];
      const Outcome part = try_to_prove(kernel, options_);
      if (!part.accepted) {
        return std::move(*this).open("the `ensures` of `" + describe(kernel).title() + "` is not proved",
                                     "verify that kernel by itself");
      }
      kernels[index] = checker::parse_document(part.accepted->certificate());
    }
    const program::Composition composed = program::composition(promising);
    const Outcome whole = try_to_prove(composed.kernel, options_);
    if (!whole.accepted) return std::move(*this).explain(composed);

    nlohmann::json document = checker::parse_document(safe.certificate());
    document["ensures"] = {{"kernels", std::move(kernels)},
                           {"composition", checker::parse_document(whole.accepted->certificate())}};
    program::Accepted accepted = program::check(document.dump() + "\n");
    if (outcome_.accepted) outcome_.accepted = std::move(accepted);
    return std::move(*this).proved();
  }

 private:
  ProgramOutcome ended(PropertyResult::Status status) && {
    record_ensures(program_.frame, outcome_.result, status);
    if (status != PropertyResult::Status::Proved) outcome_.accepted.reset();
    return std::move(outcome_);
  }

  // A counterexample counts only if it reads no made-up result, so the stand-ins have no elements here.
  ProgramOutcome explain(const program::Composition& composed) && {
    ir::Kernel exact = composed.kernel;
    for (const ir::SymbolId id : composed.stand_ins) exact.symbols[id].shape.at(0) = {.type = ir::Type::Exact};
    if (const auto example = ensures_bounded::refute(exact, options_.deadline)) {
      outcome_.result.findings.push_back(describe(exact, example->fault));
      outcome_.result.findings.back().notes.emplace_back("the results are those that the kernels' own `ensures` give");
      return std::move(*this).ended(PropertyResult::Status::Refuted);
    }
    if (options_.deadline && std::chrono::steady_clock::now() > *options_.deadline)
      outcome_.result.findings.push_back(out_of_time(program_.frame));
    return std::move(*this).open("it was not shown to be defined and to follow from the `ensures` of the kernels",
                                 "give each kernel a clause of the form `forall i in 0..N: Y[i] == ...`");
  }

  const program::Program& program_;
  ProgramOutcome outcome_;
  Options options_;
};

}  // namespace

ProgramOutcome judge_ensures(const program::Program& program, ProgramOutcome outcome, const Options& options) {
  if (program.frame.postconditions.empty() || outcome.error || outcome.result.verdict != Verdict::Proved ||
      !options.checks(Property::Ensures))
    return outcome;
  // The clauses rest on every safety property, even those that --only leaves out.
  if (!outcome.accepted) {
    const ProgramOutcome whole = verify(program, {options.deadline});
    if (whole.accepted) return CompositionJudge(program, std::move(outcome), options).proved();
    return CompositionJudge(program, std::move(outcome), options)
        .open("it is not proved together with every safety property", "verify the program without --only");
  }
  const program::Accepted safe = *outcome.accepted;
  if (safe.is_ensured()) return CompositionJudge(program, std::move(outcome), options).proved();
  outcome.result.reused = false;
  try {
    return CompositionJudge(program, outcome, options).judge(safe);
  } catch (const ir::InvalidKernel& error) {
    return CompositionJudge(program, std::move(outcome), options)
        .open(std::string("the clauses of its kernels cannot be composed: ") + error.what(), "");
  }
}

ProgramOutcome judge_certified_ensures(const program::Accepted& accepted, ProgramOutcome outcome) {
  if (accepted.program().frame.postconditions.empty()) return outcome;
  CompositionJudge judge(accepted.program(), std::move(outcome), {});
  if (accepted.is_ensured()) return std::move(judge).proved();
  return std::move(judge).open("the certificate proves safety alone", "verify the program from its source");
}

}  // namespace kv::pipeline
