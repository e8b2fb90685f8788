#include "prove/safety/prover.hpp"

#include <algorithm>

#include "checker/logic/traversal.hpp"
#include "checker/safety/proofs.hpp"
#include "prove/safety/attempt.hpp"
#include "prove/safety/certificate_writer.hpp"
#include "prove/safety/launches.hpp"
#include "prove/safety/loop_hints.hpp"
#include "prove/safety/second_opinion.hpp"

namespace kv::prover {

using checker::Model;
using checker::Obligation;
using solver::Outcome;

namespace {

constexpr size_t kMaxTermWork = 150'000'000;
// Once the kernel is known not to be proved, the rest only adds detail to the report.
constexpr int64_t kStepsAfterAFailure = 40'000;
constexpr int64_t kStepsForACore = 1'000'000;
constexpr size_t kMaxOpenObligations = 24;
constexpr int kMaxOpinions = 4;  // each may take Z3 a second

// Outlives the search for as long as an open obligation can still be asked for guesses.
struct Workspace {
  explicit Workspace(ir::Kernel source) : kernel(std::move(source)) {}
  ir::Kernel kernel;
  logic::Store store{kMaxTermWork};
  Model model;
};

// Names the values in a goal that the model knows least about.
std::string help_for(const Model& model, const Obligation& obligation, Outcome outcome) {
  for (const checker::Loop& loop : model.loops) {
    for (const checker::Loop::Variable& variable : loop.variables) {
      const logic::Atom head = variable.head.as_atom();
      if (head == nullptr || !head->has_role(logic::Role::Carried)) continue;
      if (!logic::contains(obligation.goal, [&](logic::Atom atom) { return atom->applies(head->function); })) continue;
      const std::string place = "the loop at line " + std::to_string(loop.span.line);
      if (variable.symbol < 0) return "make every iteration of " + place + " commit equally often";
      return "give " + place + " an `invariant` about `" + model.kernel->symbols[variable.symbol].name + "`";
    }
  }
  if (logic::contains(obligation.goal, [](logic::Atom atom) { return atom->has_role(logic::Role::Value); })) {
    return "it depends on a float, or on a value read from writable memory, and nothing is assumed of those: guard or "
           "clamp the value, or read it from an `in` buffer under `requires`";
  }
  if (obligation.form == Obligation::Form::Ready || obligation.form == Obligation::Form::Coverage) {
    return "write each cell with an index that is a sum of multiples of thread, block and loop indices";
  }
  return outcome == Outcome::GaveUp ? "an `assert` of an intermediate fact, or a tighter `requires`, may let it through"
                                    : "";
}

std::string reason_for(const Obligation& obligation, Outcome outcome) {
  if (outcome == Outcome::GaveUp) return "the search for a proof reached its step limit";
  if (obligation.form == Obligation::Form::Ready || obligation.form == Obligation::Form::Coverage) {
    return "no writer was found for some cell";
  }
  return "it does not follow from the contract and the inferred invariants";
}

// The access of a series that the point speaks of.
ir::Span member_span(const Model& model, const checker::Instance& subject, solver::Valuation& point) {
  const std::vector<int>& members = model.series[subject.series].members;
  const Integer member = std::clamp<Integer>(point.actual(subject.member).value_or(0), 0, members.size() - 1);
  return model.events[members[member.get_ui()]].span;
}

OpenObligation describe(const std::shared_ptr<Workspace>& workspace, const Obligation& obligation,
                        const Attempt& attempt, Outcome outcome) {
  const Model& model = workspace->model;
  OpenObligation open = {obligation.property,
                         obligation.span,
                         std::nullopt,
                         obligation.symbol,
                         obligation.claim,
                         reason_for(obligation, outcome),
                         help_for(model, obligation, outcome)};
  if (obligation.subjects.size() == 2) open.other = model.events[obligation.subjects[1].event].span;
  std::vector<Guess> own;
  if (outcome == Outcome::Satisfied) {
    solver::Valuation point = attempt.problem().point();
    if (open.other) {
      open.span = member_span(model, obligation.subjects[0], point);
      open.other = member_span(model, obligation.subjects[1], point);
    }
    own.push_back(guess_from(model, obligation, attempt.problem().assumed(),
                             [&](logic::Term term) { return point.actual(term).value_or(0); }));
  }
  open.guesses = [workspace, &obligation, formulas = attempt.problem().assumed(), own] {
    std::vector<Guess> all = guesses_by_z3(workspace->model, obligation, formulas);
    all.insert(all.end(), own.begin(), own.end());
    return all;
  };
  return open;
}

OpenObligation whole_kernel_open(const ir::Kernel& kernel, std::string claim, std::string reason, std::string help) {
  return {Property::Launch, kernel.span,       std::nullopt,    -1,
          std::move(claim), std::move(reason), std::move(help), [] { return std::vector<Guess>(); }};
}

void prove(const std::shared_ptr<Workspace>& workspace, const Options& options, Search& result) {
  const ir::Kernel& kernel = workspace->kernel;
  LoopHints hints(options.deadline);
  const Model& model = workspace->model = checker::derive(
      kernel, workspace->store,
      [&](checker::StatementId, int loop, const checker::Rehearsal& rehearse) { return hints.infer(loop, rehearse); });
  Admission admission = find_admitted_launch(model);
  if (admission.contradiction) {
    result.unsatisfiable = admission.contradiction;
    return;
  }

  checker::Evidence evidence = {.hints = hints_of(model)};
  result.obligation_counts = model.obligation_counts();
  checker::Ledger ledger;
  Paths paths(model);
  int opinions = 0;
  for (const Obligation& obligation : model.obligations) {
    const bool wanted = options.only.empty() || options.only.contains(obligation.property) || obligation.of_hint;
    if (!wanted || !ledger.needs_proof(obligation)) continue;
    // Each property keeps one open obligation at least, so that none is shown as proved by omission.
    const auto like_this = std::ranges::count(result.open, obligation.property, &OpenObligation::property);
    if (like_this > 0 && result.open.size() >= kMaxOpenObligations) continue;
    Attempt attempt(model, obligation, result.open.empty() ? kStepsForAnObligation : kStepsAfterAFailure, &paths);
    const Outcome outcome = attempt.run(options.deadline);
    std::optional<logic::Proof> found;
    std::shared_ptr<SecondOpinion> second;
    if (outcome == Outcome::Refuted) found = attempt.problem().proof();
    if (outcome == Outcome::GaveUp) {
      second = std::make_shared<SecondOpinion>(model, obligation, attempt.problem().assumptions());
      if (result.open.empty()) found = second->proof(kStepsForACore, options.deadline);
    }
    if (found) {
      const logic::Proof& proof = evidence.proofs[obligation.key()] = std::move(*found);
      ledger.record(obligation, proof);
      // There will be no certificate to check, and the solver's word alone is not enough.
      if (!options.only.empty()) replay(model, obligation, proof);
      continue;
    }
    result.open.push_back(describe(workspace, obligation, attempt, outcome));
    if (second && opinions++ < kMaxOpinions)
      result.open.back().opinion = [workspace, second, deadline = options.deadline] { return second->text(deadline); };
    if (options.stop_at_first) return;
  }
  if (!admission.example) {
    result.open.push_back(whole_kernel_open(kernel, "some launch meets the contract", "none was found",
                                            "check that the `requires` clauses can hold together at small sizes"));
  }
  if (!result.open.empty() || !options.only.empty()) return;
  evidence.example = std::move(*admission.example);
  result.certificate = write_certificate(kernel, evidence);
}

}  // namespace

Search search(const ir::Kernel& kernel, const Options& options) {
  Search result;
  try {
    prove(std::make_shared<Workspace>(kernel), options, result);
  } catch (const solver::OutOfTime&) {
    result.timed_out = true;
  } catch (const logic::TooLarge& error) {
    result.obligation_counts.clear();
    result.too_large = true;
    result.open = {whole_kernel_open(kernel, "the kernel's obligations can be stated", error.what(),
                                     "shorten the longest computation on integers. If it is in a loop with constant "
                                     "bounds, write `unroll 1` there")};
  }
  std::ranges::stable_sort(result.open, {}, &OpenObligation::span);
  return result;
}

}  // namespace kv::prover
