// The rules that keep a proof short: a value is worked out once, and many pieces become one.
#include "checker/ensures/rewrite.hpp"

namespace kv::ensures {

// Rule `summary`: whatever the rules make of a value, it is that wherever the condition holds.
Goal Goal::of_summary(Theory& theory, const logic::Step& step) {
  step.expect(1, 0, 1);
  const Term subject = step.terms[0];
  const std::optional<Measure> measure =
      subject.as_atom() != nullptr ? Values::measure(subject.as_atom()) : std::nullopt;
  const Term token = measure ? measure->token : subject;
  const checker::Source* source = token.as_atom() != nullptr ? theory.values.source(token.as_atom()) : nullptr;
  demand(source != nullptr && source->application == token && is_float(source->type),
         "a summary is of a float, in its own coordinates");
  Goal goal(theory, step.formulas[0], 0);
  goal.scoped(step.formulas[0], 0);
  goal.summarised_ = {subject.id(), step.formulas[0].id()};
  goal.start_with(theory.values.read(subject));
  return goal;
}

// Rule `recall`: a summary, at the coordinates of the factor. Its variables follow those of the piece.
void Goal::recall(Rewrite& rewrite) const {
  rewrite.step.expect(2, 1, 2);
  const checker::Source* source = rewrite.values.source(rewrite.subject());
  demand(source != nullptr, "the factor is of the wrong kind");
  const std::optional<Measure> measure = Values::measure(rewrite.factor());
  const Term subject = measure ? measure->of(source->application, source->type) : source->application;
  const auto summary = theory_->summaries.find({subject.id(), rewrite.step.formulas[1].id()});
  demand(summary != theory_->summaries.end(), "there is no such summary");
  require(rewrite.piece.guard, Values::applied(*source, rewrite.subject())(rewrite.step.formulas[1]),
          "the summary may not apply");
  const size_t variables = rewrite.piece.variables;
  for (const auto& [piece, coefficient] : summary->second) {
    logic::Substitution at = Values::applied(*source, rewrite.subject());
    for (size_t i = 0; i < piece.variables; ++i) at.bind(variable(0, i), variable(variables + i));
    rewrite.replace_factor(variables + piece.variables, at(piece.guard),
                           rewrite.value_of(piece.product, &at) * coefficient);
  }
}

// Rule `merge`: the new guard holds exactly where one of the pieces' guards does, and no two of those hold at once.
void Goal::merge(Rewrite& rewrite) const {
  const std::vector<Formula>& guards = rewrite.step.formulas;
  rewrite.step.expect(std::max<size_t>(guards.size(), 2), 1, 1);
  const auto& [variables, guard, product] = rewrite.piece;
  logic::Store& store = *product->store;
  const Formula merged = scoped(guards[1], variables);
  Formula any = guard;
  for (size_t i = 2; i < guards.size(); ++i) {
    demand(pieces_.contains({variables, guards[i], product}), "the goal has no such piece");
    require(any, !guards[i], "the guards may overlap");
    any = any || guards[i];
    rewrite.add(variables, guards[i], product, rewrite.values.read(store.constant(-1)));
  }
  require(any, merged, "the new guard may be stronger");
  require(merged, any, "the new guard may be weaker");
  rewrite.add(variables, merged);
}

// Rule `same`: a factor gives way to any float that is equal to it.
void Goal::same(Rewrite& rewrite) const {
  rewrite.step.expect(1, 1, 3);
  const Value& target = real(scoped(rewrite.step.terms[2], rewrite.piece.variables));
  rewrite.goals = {vanishing(rewrite.piece.guard, real(rewrite.step.terms[1]) - target)};
  rewrite.replace_factor(rewrite.piece.variables, rewrite.piece.guard, target);
}

// Rule `differences`: for any product T of factors, T(n) is T(0) plus the sum over j < n of T(j + 1) - T(j).
void Goal::differences(Rewrite& rewrite) const {
  const logic::Step& step = rewrite.step;
  step.expect(1, 1, std::max<size_t>(step.terms.size(), 3));
  const auto& [variables, guard, product] = rewrite.piece;
  const Term count = scoped(step.terms[1], variables), j = variable(variables);
  require(guard, nonnegative(count), "the count may be negative");
  const auto at = [&](Term value, Term factor) {
    logic::Substitution substitution;
    substitution.bind(j, value);
    return substitution(factor);
  };
  const auto all_at = [&](Term value) {
    Value result = rewrite.values.read(j->store->constant(1));
    for (size_t i = 2; i < step.terms.size(); ++i) result = result * rewrite.values.read(at(value, step.terms[i]));
    return result;
  };
  Term rest = product;
  for (size_t i = 2; i < step.terms.size(); ++i) {
    const Atom factor = scoped(step.terms[i], variables + 1).as_atom();
    const bool is_count =
        step.terms[i] == j && count.as_atom() != nullptr && !rewrite.values.float_type(count.as_atom());
    demand(is_count || (factor != nullptr && rewrite.values.float_type(factor)), "the factor is of the wrong kind");
    rest = without(rest, at(count, step.terms[i]).as_atom());
  }
  rewrite.add(variables, guard, rest, all_at(j->store->constant(0)));
  rewrite.add(variables + 1, guard && below(j, count), rest, all_at(j + 1) - all_at(j));
}

// Rule `count`: n terms that are all the same are n times one of them. The guard says n > 0, and so stays finite.
void Goal::count(Rewrite& rewrite) const {
  const logic::Step& step = rewrite.step;
  step.expect(2, 1, 3);
  const auto& [variables, guard, product] = rewrite.piece;
  demand(variables > 0, "the piece is no sum");
  const size_t kept = variables - 1;
  const Formula outer = scoped(step.formulas[1], kept);
  const Term first = scoped(step.terms[1], kept), terms = scoped(step.terms[2], kept);
  const Formula range = outer && below(variable(kept) - first, terms);
  require(guard, range, "the new guard may be stronger");
  require(range, guard, "the new guard may be weaker");
  rewrite.add(kept, outer && nonnegative(terms - 1), scoped(product, kept),
              rewrite.values.expand(terms, ir::Type::Exact));
}

}  // namespace kv::ensures
