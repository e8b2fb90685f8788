// Counts that grow by a different amount in each iteration, as where the tiles of a resident block differ in length.
#include <algorithm>

#include "checker/logic/traversal.hpp"
#include "checker/safety/rings.hpp"
#include "prove/safety/recurrences.hpp"
#include "prove/safety/ring_inference.hpp"
#include "prove/safety/samples.hpp"

namespace kv::prover {

using checker::Loop;
using checker::Model;
using logic::Atom;
using logic::Term;

namespace {

template <class Subject>
bool varies_in(const Loop& loop, Subject subject) {
  return logic::contains(subject, [&](Atom atom) { return atom == loop.iteration.as_atom(); });
}

// The sum of `step` over the iterations so far, if the samples show it to be `a * term + b` for the series' term.
Term sum_by(const Model& model, const Loop& loop, Term step, int series) {
  Sample sample(model, Sample::Size::Larger);
  std::map<Integer, Integer> points;
  for (const int iteration : {0, 1, 2, 5, 11}) {
    sample.set(loop.iteration, iteration);
    sample.set(model.round, iteration);
    const std::optional<Integer> x = sample.value(model.pipeline.series[series]), y = sample.value(step);
    if (!x || !y || points.try_emplace(*x, *y).first->second != *y) return {};
  }
  const Integer x0 = points.begin()->first, x1 = points.rbegin()->first, y0 = points[x0], y1 = points[x1];
  if (x1 <= 0) return {};
  const Integer factor = x0 == x1 ? Integer((2 * y0 + x0) / (2 * x0)) : Integer((y1 - y0) / (x1 - x0));
  const Integer rest = y0 - factor * x0;
  const auto fits = [&](const auto& point) { return point.second == factor * point.first + rest; };
  if (factor == 0 || !std::ranges::all_of(points, fits)) return {};
  return total_of(model, series, model.self.block, loop.iteration) * factor + loop.iteration * rest;
}

Term sum_by_any_series(const Model& model, const Loop& loop, Term step) {
  if (!varies_in(loop, step)) return loop.iteration * step;
  if (const Atom role = step.as_atom();
      role != nullptr && role->kind == logic::AtomKind::Choice && !varies_in(loop, role->condition)) {
    const Term then = sum_by_any_series(model, loop, role->args[0]);
    const Term otherwise = sum_by_any_series(model, loop, role->args[1]);
    return then && otherwise ? choice(role->condition, then, otherwise) : Term();
  }
  for (int series = 0; series < std::ssize(model.pipeline.series); ++series) {
    if (const Term sum = sum_by(model, loop, step, series)) return sum;
  }
  return {};
}

bool is_of_launch(const Model& model, Term term) {
  return !logic::contains(term, [&](Atom atom) {
    return atom->kind == logic::AtomKind::Apply && atom != model.round.as_atom() &&
           !atom->has_role(logic::Role::Block) && !atom->has_role(logic::Role::Argument) &&
           !atom->has_role(logic::Role::Operation);
  });
}

}  // namespace

std::vector<Term> series_forms(const Model& model, const Loop& loop, size_t variable) {
  const Term step = model.pipeline.series.empty() ? Term() : increment_of(loop.variables[variable]);
  const Term sum = step ? sum_by_any_series(model, loop, by_roles(step)) : Term();
  return sum ? std::vector{loop.variables[variable].initial + sum} : std::vector<Term>();
}

std::vector<logic::Formula> series_bounds(Model& model, const Loop& loop) {
  std::vector<logic::Formula> bounds;
  if (model.pipeline.series.empty()) return bounds;
  for (const Loop::Variable& variable : loop.variables) {
    const auto is_total = [](Atom atom) { return atom->has_role(logic::Role::Total); };
    if (variable.symbol < 0 || !logic::contains(variable.head - variable.initial, is_total)) continue;
    const Integer most = model.arithmetic.range(variable.next - variable.head).high;
    if (most > 0 && most <= highest(ir::Type::I32))
      bounds.push_back(at_most(variable.head, variable.initial + loop.iteration * most));
  }
  return bounds;
}

bool guess_series(Model& model) {
  constexpr size_t kMostSeries = 8;
  const Term threads = model.thread_count();
  if (!threads.is_constant() || threads->constant > ir::kMaxThreads) return false;
  for (const Loop& loop : model.loops) {
    for (const auto& [ring, counter] : loop.waits) {
      const Term step = increment_of(loop.variables[counter]);
      if (!step || !loop.hint || loop.hint->variables[counter].closed_form) continue;
      for (int64_t thread = 0; thread < threads->constant; thread += ir::kWarpSize) {
        const Term own = in_thread(model, step, thread);
        if (model.pipeline.series.size() >= kMostSeries || sum_by_any_series(model, loop, own)) continue;
        logic::Substitution by_round;
        by_round.bind(loop.iteration, model.round);
        const Term term = by_round(without_exits(model, own));
        if (is_of_launch(model, term)) model.pipeline.series.push_back(term);
      }
    }
  }
  return !model.pipeline.series.empty();
}

}  // namespace kv::prover
