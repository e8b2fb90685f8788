#include "prove/safety/loop_hints.hpp"

#include <algorithm>
#include <utility>

#include "checker/ir/query.hpp"
#include "prove/safety/attempt.hpp"
#include "prove/safety/recurrences.hpp"

namespace kv::prover {

using checker::Loop;
using checker::LoopHint;
using checker::Model;
using checker::Obligation;

namespace {

constexpr int64_t kStepsForACandidate = 20'000;

size_t closed_form_count(const LoopHint& hint) {
  return std::ranges::count_if(hint.variables,
                               [](const auto& variable) { return static_cast<bool>(variable.closed_form); });
}

// A rehearsal ends with its loop, but a read in there may find what a later statement writes. Each such statement
// gets an event that may store anything anywhere.
Model with_later_writes(Model model, int loop) {
  if (model.memory.empty()) return model;
  const std::vector<const ir::Stmt*> statements = checker::statements_of(*model.kernel);
  const auto last_in = [&](const Loop& each) {
    checker::StatementId last = each.statement;
    ir::walk(statements[each.statement]->body, [&](const ir::Stmt&) { ++last; });
    return last;
  };
  std::vector<std::pair<int, checker::StatementId>> around;
  around.reserve(loop);
  for (int outer = 0; outer < loop; ++outer) around.emplace_back(outer, last_in(model.loops[outer]));
  for (checker::StatementId later = last_in(model.loops[loop]) + 1; later < std::ssize(statements); ++later) {
    for (const ir::SymbolId id : ir::written_symbols(*model.kernel, *statements[later])) {
      const auto earlier = std::ranges::find(model.events.rbegin(), model.events.rend(), id, &checker::Event::memory);
      if (!model.memory.contains(id) || earlier == model.events.rend()) continue;
      checker::Event write = {.kind = checker::EventKind::Write,
                              .key = {later},
                              .guard = model.store->truth(true),
                              .facts = model.store->truth(true),
                              .memory = id,
                              .allocation = earlier->allocation,
                              .agent = ir::Agent::AnyLane};
      write.indices.assign(earlier->indices.size(), model.store->constant(0));
      write.footprint.assign(earlier->indices.size(), ir::kMaxBufferBytes);
      for (const auto& [outer, last] : around) {
        if (later <= last) write.loops.push_back(outer);
      }
      if (write.loops.size() >= write.allocation.depth) model.events.push_back(std::move(write));
    }
  }
  return model;
}

}  // namespace

bool LoopHints::holds(const Model& model, const Obligation& obligation) const {
  return is_evident(model, obligation, kStepsForACandidate, deadline_);
}

// Starts from "everything is uniform" and withdraws what a rehearsal contradicts.
Model LoopHints::settle_shape(int id, const checker::Rehearsal& rehearse, LoopHint& hint) {
  constexpr size_t kMaxUniformVariables = 256;
  hint.variables.assign(kMaxUniformVariables, {.uniform = true});
  hint.uniform_exit = true;
  std::vector<std::optional<std::vector<logic::Term>>> untried;
  size_t forms_at_last_offer = 0;
  while (true) {
    solver::check_deadline(deadline_);
    Model model;
    try {
      model = rehearse(hint);
    } catch (const checker::BadHint&) {
      if (closed_form_count(hint) == 0) throw;
      for (LoopHint::Variable& variable : hint.variables) variable.closed_form = {};
      continue;
    }
    const Loop& loop = model.loops[id];
    hint.variables.resize(loop.variables.size());
    untried.resize(loop.variables.size());
    bool changed = false;
    const Obligation* induction = &model.obligations[loop.first_hint_obligation];
    for (size_t i = 0; i < loop.variables.size(); ++i) {
      LoopHint::Variable& variable = hint.variables[i];
      if (variable.closed_form) {
        const bool proved = holds(model, induction[0]) && holds(model, induction[1]);
        induction += 2;
        if (proved) continue;
      } else if (!untried[i]) {
        std::vector<logic::Term> forms = sentinel_forms(model, loop, i);
        if (forms.empty()) forms = closed_forms(loop, i);
        if (forms.empty()) forms = series_forms(model, loop, i);
        if (model.is_pipelined && loop.variables[i].symbol < 0)
          std::ranges::transform(forms, forms.begin(), [&](logic::Term form) {
            return by_roles(without_idle_choices(form, model.arithmetic));
          });
        if (!forms.empty()) untried[i].emplace(forms.rbegin(), forms.rend());
      }
      const logic::Term before = std::exchange(variable.closed_form, {});
      if (untried[i] && !untried[i]->empty()) {
        variable.closed_form = untried[i]->back();
        untried[i]->pop_back();
      }
      changed = changed || before != variable.closed_form;
    }
    if (changed) continue;
    // A parity follows from the stage, so each form that is found may let another through.
    if (!loop.waits.empty() && std::exchange(forms_at_last_offer, closed_form_count(hint)) != closed_form_count(hint)) {
      for (size_t i = 0; i < loop.variables.size(); ++i) {
        const std::vector<logic::Term> forms =
            hint.variables[i].closed_form ? std::vector<logic::Term>() : ring_forms(model, loop, i);
        if (forms.empty()) continue;
        untried[i].emplace(forms.rbegin(), forms.rend() - 1);
        hint.variables[i].closed_form = forms.front();
        changed = true;
      }
      if (changed) continue;
    }
    for (size_t i = 0; i < loop.variables.size(); ++i) {
      hint.variables[i].uniform = hint.variables[i].uniform && loop.variables[i].uniform;
    }
    hint.uniform_exit = hint.uniform_exit && loop.uniform_exit && loop.has_open_exit;
    if (loop.uniformity_holds) return model;
  }
}

void LoopHints::prune_invariants(int id, const checker::Rehearsal& rehearse, LoopHint& hint) {
  for (bool pruned = true; pruned && !hint.invariants.empty();) {
    const Model model = rehearse(hint);
    const Obligation* induction =
        &model.obligations[model.loops[id].first_hint_obligation + 2 * closed_form_count(hint)];
    std::vector<bool> failed(hint.invariants.size());
    // Those that fail on entry go first: until then, they could contradict each other.
    for (size_t side = 0; side < 2 && std::ranges::count(failed, true) == 0; ++side) {
      for (size_t i = 0; i < failed.size(); ++i) {
        const Obligation& obligation = induction[2 * i + side];
        if (failed[i] || obligation.goal.is_false()) continue;
        Attempt attempt(model, obligation, kStepsForACandidate);
        const solver::Outcome outcome = --attempts_left_ < 0 ? solver::Outcome::GaveUp : attempt.run(deadline_);
        failed[i] = outcome != solver::Outcome::Refuted;
        if (outcome != solver::Outcome::Satisfied) continue;
        solver::Valuation point = attempt.problem().point();
        for (size_t later = i + 1; later < failed.size(); ++later) {
          failed[later] = failed[later] || point.actual(induction[2 * later + side].goal) == true;
        }
      }
    }
    size_t position = 0;
    pruned = std::erase_if(hint.invariants, [&](logic::Formula) { return failed[position++]; }) > 0;
  }
}

void LoopHints::find_measure(int id, const checker::Rehearsal& rehearse, LoopHint& hint) {
  constexpr int64_t kStepsForAMeasure = 150'000;
  const auto ends = [&](const Model& model) {
    return is_evident(model, model.obligations[model.loops[id].ending.value_or(0)], kStepsForAMeasure, deadline_);
  };
  Model plain = rehearse(hint);
  if (plain.obligations[plain.loops[id].ending.value_or(0)].goal.is_false()) return;
  for (const logic::Term measure : measure_candidates(plain, plain.loops[id])) {
    hint.measure = measure;
    if (ends(rehearse(hint))) return;
  }
  hint.measure = {};
}

LoopHint LoopHints::infer(int id, const checker::Rehearsal& up_to_its_end) {
  const checker::Rehearsal rehearse = [&](const LoopHint& tried) {
    return with_later_writes(up_to_its_end(tried), id);
  };
  LoopHint hint;
  ++depth_;
  ++shaping_;
  Model model = settle_shape(id, rehearse, hint);
  --shaping_;
  std::vector<size_t> opaque;
  for (size_t i = 0; i < hint.variables.size(); ++i) {
    if (!hint.variables[i].closed_form) opaque.push_back(i);
  }
  if (shaping_ == 0) {
    if (!opaque.empty()) hint.invariants = invariant_candidates(model, model.loops[id], opaque);
    std::ranges::copy(series_bounds(model, model.loops[id]), std::back_inserter(hint.invariants));
    prune_invariants(id, rehearse, hint);
  }
  if (wants_measures_ && depth_ == 1 && model.loops[id].ending && !model.loops[id].declared_measure) {
    find_measure(id, rehearse, hint);
  }
  --depth_;
  return hint;
}

checker::Hints hints_of(const Model& model) {
  checker::Hints hints;
  for (const Loop& loop : model.loops) {
    if (!loop.hint) continue;
    const auto says_something = [](const LoopHint::Variable& each) { return each.closed_form || each.uniform; };
    if (loop.hint->uniform_exit || loop.hint->measure || !loop.hint->invariants.empty() ||
        std::ranges::any_of(loop.hint->variables, says_something)) {
      hints[loop.statement] = *loop.hint;
    }
  }
  return hints;
}

}  // namespace kv::prover
