#include "prove/safety/prover.hpp"

#include <algorithm>

#include "checker/ir/asynchronous.hpp"
#include "checker/logic/traversal.hpp"
#include "checker/safety/proofs.hpp"
#include "prove/safety/advice.hpp"
#include "prove/safety/attempt.hpp"
#include "prove/safety/certificate_writer.hpp"
#include "prove/safety/launches.hpp"
#include "prove/safety/loop_hints.hpp"
#include "prove/safety/memory_hints.hpp"
#include "prove/safety/ring_inference.hpp"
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

// The access of a series that the point speaks of.
ir::Span member_span(const Model& model, const checker::Instance& subject, solver::Valuation& point) {
  const std::vector<int>& members = model.series[subject.series].members;
  const Integer member = std::clamp<Integer>(point.actual(subject.member).value_or(0), 0, members.size() - 1);
  return model.events[members[member.get_ui()]].span;
}

OpenObligation describe(const std::shared_ptr<Workspace>& workspace, const Obligation& obligation,
                        const Attempt& attempt, Outcome outcome) {
  const Model& model = workspace->model;
  auto [reason, help] = advice_on(model, obligation, outcome);
  OpenObligation open = {obligation.property, obligation.span,   std::nullopt,   obligation.symbol,
                         obligation.claim,    std::move(reason), std::move(help)};
  if (obligation.subjects.size() == 2 && obligation.property == Property::Race)
    open.other = model.events[obligation.subjects[1].event].span;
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

// One search through the obligations of a model.
struct Pass {
  std::shared_ptr<Workspace> workspace;
  Search result;
  checker::Proofs proofs;
  std::vector<const Obligation*> open;
};

// What needed no hint on memory is proved faster without them.
std::optional<logic::Proof> proof_as_before(const Model& model, const Obligation& obligation,
                                            const checker::Proofs& before, Paths& paths, const Options& options) {
  if (!before.contains(obligation.key())) return std::nullopt;
  Attempt attempt(model, obligation, kStepsForAnObligation, &paths);
  attempt.ignore_values();
  if (attempt.run(options.deadline) != Outcome::Refuted) return std::nullopt;
  return attempt.problem().proof();
}

// `plain` are the proofs of a pass with no hints on memory.
Pass prove_obligations(const std::shared_ptr<Workspace>& workspace, const Options& options,
                       const checker::Proofs& plain = {}, bool is_faulty = false) {
  const Model& model = workspace->model;
  Pass pass = {workspace};
  Search& result = pass.result;
  result.obligation_counts = model.obligation_counts();
  checker::Ledger ledger;
  Paths paths(model);
  int opinions = 0;
  for (const Obligation& obligation : model.obligations) {
    if (!(options.wants(obligation.property) || obligation.of_hint) || !ledger.needs_proof(obligation)) continue;
    // Each property keeps one open obligation at least, so that none is shown as proved by omission.
    const auto like_this = std::ranges::count(result.open, obligation.property, &OpenObligation::property);
    if (like_this > 0 && result.open.size() >= kMaxOpenObligations) continue;
    const bool is_first = result.open.empty() && !is_faulty;
    Attempt attempt(model, obligation, is_first ? kStepsForAnObligation : kStepsAfterAFailure, &paths);
    std::optional<logic::Proof> found = proof_as_before(model, obligation, plain, paths, options);
    const Outcome outcome = found ? Outcome::Refuted : attempt.run(options.deadline);
    std::shared_ptr<SecondOpinion> second;
    if (outcome == Outcome::Refuted && !found) found = attempt.problem().proof();
    if (outcome == Outcome::GaveUp) {
      second = std::make_shared<SecondOpinion>(model, obligation, attempt.problem().assumptions());
      if (is_first && options.retries_on_a_core) found = second->proof(kStepsForACore, options.deadline);
    }
    if (found) {
      const logic::Proof& proof = pass.proofs[obligation.key()] = std::move(*found);
      ledger.record(obligation, proof);
      // There will be no certificate to check, and the solver's word alone is not enough.
      if (!options.only.empty()) replay(model, obligation, proof);
      continue;
    }
    pass.open.push_back(&obligation);
    result.open.push_back(describe(workspace, obligation, attempt, outcome));
    if (second && opinions++ < kMaxOpinions)
      result.open.back().opinion = [workspace, second, deadline = options.deadline] { return second->text(deadline); };
    if (options.stop_at_first) break;
  }
  return pass;
}

Model with_loop_hints(Workspace& workspace, const checker::ValueHints& values, LoopHints loops) {
  const auto infer = [&](checker::StatementId, int loop, const checker::Rehearsal& rehearse) {
    return loops.infer(loop, rehearse);
  };
  return checker::derive(workspace.kernel, workspace.store, infer, values);
}

// The counts of a ring depend on its cells, the series and the skips alone, so the loops keep their hints when the rest
// is filled in.
Model with_pipeline_hints(Workspace& workspace, const LoopHints& loops, const Options& options) {
  LoopHints roughly(options.deadline, false);
  roughly.seek_no_invariants();
  Model survey = with_loop_hints(workspace, {}, roughly);
  Model model = with_loop_hints(workspace, {.pipeline = ring_shapes(survey)}, loops);
  if (model.pipeline.rings.empty()) return model;
  if (guess_series(model)) model = with_loop_hints(workspace, {.pipeline = model.pipeline}, loops);
  guess_crews(model);
  if (const Turns turns = guess_turns(model); !turns.empty()) {
    guess_crews(model, turns);
    model = with_loop_hints(workspace, {.pipeline = model.pipeline}, loops);
  }
  guess_order(model, options.deadline);
  return checker::derive(workspace.kernel, workspace.store, hints_of(model), {.pipeline = model.pipeline});
}

std::shared_ptr<Workspace> modelled(const ir::Kernel& kernel, const checker::ValueHints& values,
                                    const Options& options) {
  auto workspace = std::make_shared<Workspace>(kernel);
  const LoopHints loops(options.deadline, options.wants(Property::Termination));
  const auto derive = [&](const checker::MemoryHints& hints) {
    return with_loop_hints(*workspace, {hints, values.follows_shuffles}, loops);
  };
  workspace->model = ir::is_pipelined(kernel) ? with_pipeline_hints(*workspace, loops, options)
                                              : with_inferred_hints(values.memory, derive, options.deadline);
  return workspace;
}

// Watches the memory that the open obligations depend on, and gives up on any whose own order is not proved.
// False if that changes nothing.
bool revise(checker::ValueHints& values, std::set<ir::SymbolId>& tried, const Pass& pass, const Options& options) {
  const Model& model = pass.workspace->model;
  checker::MemoryHints& hints = values.memory;
  bool is_changed = !values.follows_shuffles && needs_other_lanes(model, pass.open);
  values.follows_shuffles = values.follows_shuffles || is_changed;
  for (const Obligation* open : pass.open) {
    const auto hint = hints.find(open->symbol);
    if (hint == hints.end() || !open->of_hint || open->form == Obligation::Form::Plain) continue;
    if (model.hands_over && model.is_followed(open->symbol)) {
      hint->second.is_followed = false;
      is_changed = true;
    } else if (!options.wants(open->property)) {
      hints.erase(hint);
      is_changed = true;
    }
  }
  for (const ir::SymbolId id : memory_behind(model, pass.open)) {
    if (!tried.insert(id).second) continue;
    // The rules for `ensures` have their own way to follow floats.
    const bool is_traced = model.provenance && is_float(model.kernel->symbols[id].type);
    hints[id].is_followed = !is_traced && is_worth_following(model, id);
    is_changed = true;
  }
  return is_changed;
}

// Most kernels need no hint on memory, and are proved faster without.
Pass with_values_through_memory(const Pass& plain, const ir::Kernel& kernel, const Options& options) {
  constexpr int kMostPasses = 5;
  checker::ValueHints hints;
  std::set<ir::SymbolId> tried;
  const auto is_unwanted = [&](const Obligation* open) { return !options.wants(open->property); };
  Pass pass = plain, best = plain;
  Faults faults = Faults::NoneSeen;
  try {
    for (int count = 0; count < kMostPasses && !pass.open.empty() && revise(hints, tried, pass, options); ++count) {
      if (count == 0 && options.look_for_faults) faults = options.look_for_faults(plain.result.open);
      if (faults == Faults::AccountForAll || (faults == Faults::Some && options.stop_at_first)) break;
      pass = prove_obligations(modelled(kernel, hints, options), options, plain.proofs, faults == Faults::Some);
      if (std::ranges::none_of(pass.open, is_unwanted)) best = pass;
    }
  } catch (const logic::TooLarge&) {
    return best;
  }
  return best;
}

Search prove(const ir::Kernel& kernel, const Options& options) {
  const std::shared_ptr<Workspace> plain = modelled(kernel, {}, options);
  Admission admission = find_admitted_launch(plain->model);
  if (admission.contradiction) return {.unsatisfiable = admission.contradiction};
  Pass pass = prove_obligations(plain, options);
  if (!pass.open.empty() && !plain->model.is_pipelined) pass = with_values_through_memory(pass, kernel, options);
  Search& result = pass.result;
  if (!admission.example) {
    result.open.push_back(whole_kernel_open(kernel, "some launch meets the contract", "none was found",
                                            "check that the `requires` clauses can hold together at small sizes"));
  } else if (result.open.empty() && options.only.empty()) {
    const Model& model = pass.workspace->model;
    result.certificate = write_certificate(kernel, {std::move(*admission.example),
                                                    hints_of(model),
                                                    {model.memory, model.follows_shuffles, model.pipeline},
                                                    std::move(pass.proofs)});
  }
  return std::move(result);
}

}  // namespace

Search search(const ir::Kernel& kernel, const Options& options) {
  Search result;
  try {
    result = prove(kernel, options);
  } catch (const solver::OutOfTime&) {
    result.timed_out = true;
  } catch (const logic::TooLarge& error) {
    result.too_large = true;
    result.open = {whole_kernel_open(kernel, "the kernel's obligations can be stated", error.what(),
                                     "shorten the longest computation on integers. If it is in a loop with constant "
                                     "bounds, write `unroll 1` there")};
  }
  std::ranges::stable_sort(result.open, {}, &OpenObligation::span);
  return result;
}

}  // namespace kv::prover
