// The rules for inequalities, maxima and minima.
#include <algorithm>

#include "checker/ensures/rewrite.hpp"

namespace kv::ensures {

using checker::Source;
using ir::Op;
using ir::Type;

namespace {

constexpr size_t kMaxRepeats = 1 << 20;

// The token is a constant, an input, or a value that the run or the clause computes. So is a maximum, for the purpose
// of Side::Low, if one of its operands is.
Formula is_computed(const Theory& theory, Term token, Side side) {
  logic::Store& store = *token->store;
  store.spend(1);
  const Atom atom = token.as_atom();
  if (atom == nullptr || atom->has_role(logic::Role::Argument)) return store.truth(true);
  const auto operand = [&](size_t position) { return is_computed(theory, atom->args.at(position), side); };
  if (atom->kind == logic::AtomKind::Choice) {
    const Formula then = operand(0);
    return select(atom->condition, then, operand(1));
  }
  if (const Source* source = theory.values.source(atom)) {
    logic::Substitution at = Values::applied(*source, atom);
    if (source->kind == Source::Kind::Carried) return at(theory.reaches_head(*source));
    if (source->kind == Source::Kind::Sum || source->kind == fold_of(Side::Low) || source->kind == fold_of(Side::High))
      at.bind(source->operands[0], Values::applied(*source, atom)(source->operands[2]));
    return theory.infinities.is_masked(*source) ? store.truth(false) : at(theory.memory.happens(*source));
  }
  const Op op = atom->function.op;
  if (atom->has_role(logic::Role::Operation) && op == Op::Convert && is_float(atom->function.type)) return operand(0);
  if (!atom->has_role(logic::Role::Real) || (op != Op::Min && op != Op::Max) || atom->args.size() != 2)
    return store.truth(false);
  const Formula first = operand(0);
  return op == extreme_of(side) ? first || operand(1) : first && operand(1);
}

}  // namespace

Goal Goal::at_least_zero(Formula condition, const Value& value) const {
  Goal goal = vanishing(condition, value);
  goal.is_inequality_ = true;
  return goal;
}

Goal Goal::above_zero(Formula condition, const Value& value) const {
  Goal goal = at_least_zero(condition, value);
  goal.is_strict_ = true;
  return goal;
}

// Whenever a leaf of `inner` lies beyond a threshold, so does a leaf of `outer`. With no repeats, just as many do.
Goal Goal::covering(Formula condition, const Measure& outer, const Measure& inner, size_t repeats) const {
  Values& values = theory_->values;
  values.demand_reals();
  const auto leaves = [&](const Measure& measure) {
    return values.read(measure.of(settled(measure.token, measure.type), measure.type));
  };
  const Value more = leaves(outer), fewer = leaves(inner);
  const auto need_value = [&](const Measure& measure) {
    require(condition, is_computed(*theory_, measure.token, measure.side), "the value may not be computed");
  };
  need_value(outer);
  if (repeats > 0) return at_least_zero(condition, more * Rational(repeats) - fewer);
  need_value(inner);
  return vanishing(condition, more - fewer);
}

// Rule `at_most`: a <= b by the difference of the two, or by their leaves.
std::vector<Goal> Goal::learn_order(const logic::Step& step) {
  step.expect(1, 2, 1);
  const Formula condition = scoped(step.formulas[0], kMaxVariables);
  const Atom comparison = scoped(step.terms[0], kMaxVariables).as_atom();
  const std::optional<Call> call = comparison != nullptr ? Values::call(comparison) : std::nullopt;
  if (!call || !(call->compares(Op::LessEqual) || call->compares(Op::Less)) || comparison->args.size() != 2)
    throw logic::BadStep("`at_most` needs a comparison of floats");
  const bool holds = call->compares(Op::LessEqual);
  const Term low = comparison->args[holds ? 0 : 1], high = comparison->args[holds ? 1 : 0];
  const Type type = call->operand_type;
  const auto side = static_cast<Side>(step.index(0, 2));
  const size_t repeats = step.index(1, kMaxRepeats);
  const Measure lower = {Measure::Kind::Beyond, side, low, type}, higher = {Measure::Kind::Beyond, side, high, type};
  std::vector<Goal> goals;
  if (repeats == 0) {
    const Value above = theory_->values.expand(high, type);
    goals = {at_least_zero(condition, above - theory_->values.expand(low, type))};
  } else {
    goals = {side == Side::Low ? covering(condition, higher, lower, repeats)
                               : covering(condition, lower, higher, repeats)};
  }
  context_ = context_ && implies(condition, holds ? nonnegative(step.terms[0] - 1) : !nonnegative(step.terms[0] - 1));
  return goals;
}

// Rule `extreme`: two maxima, or two minima, are equal if each has the leaves of the other.
void Goal::extreme(Rewrite& rewrite) const {
  const logic::Step& step = rewrite.step;
  step.expect(1, 3, 3);
  const Formula guard = rewrite.piece.guard;
  const Term target = scoped(step.terms[2], rewrite.piece.variables);
  const auto side = static_cast<Side>(step.index(1, 2));
  const size_t repeats = step.index(2, kMaxRepeats);
  const Measure from = {Measure::Kind::Beyond, side, step.terms[1], type_of(step.terms[1])};
  const Measure to = {Measure::Kind::Beyond, side, target, type_of(target)};
  rewrite.goals = {covering(guard, from, to, repeats)};
  if (repeats > 0) rewrite.goals.push_back(covering(guard, to, from, repeats));
  rewrite.replace_factor(rewrite.piece.variables, guard, real(target));
}

std::vector<Atom> Goal::signed_factors(Term product) const {
  std::vector<Atom> unpaired;
  for (const Atom factor : factors(product)) {
    const std::optional<Call> call = Values::call(factor);
    if (Values::measure(factor) || (call && call->is_never_negative() && factor->args.size() == 1)) continue;
    if (!unpaired.empty() && unpaired.back() == factor) {
      unpaired.pop_back();
    } else {
      unpaired.push_back(factor);
    }
  }
  return unpaired;
}

// Rule `positive`: an inequality holds if it does without a piece that is not negative.
void Goal::positive(Rewrite& rewrite) const {
  rewrite.step.expect(1, 1, 1);
  const Formula guard = rewrite.piece.guard;
  demand(is_inequality_ && pieces_.at(rewrite.piece) > 0, "the piece may be needed");
  for (const Atom factor : signed_factors(rewrite.piece.product)) {
    const std::optional<Call> call = Values::call(factor);
    if (call && call->is_reciprocal() && factor->args.size() == 1) {
      rewrite.goals.push_back(at_least_zero(guard, rewrite.values.expand(factor->args[0], call->operand_type)));
    } else {
      demand(!rewrite.values.float_type(factor), "a factor may be negative");
      require(guard, nonnegative(guard->store->term(factor)), "a factor may be negative");
    }
  }
}

Goal Goal::having_a_leaf(Formula condition, const Measure& measure) const {
  const Value leaves =
      theory_->values.read(Measure{Measure::Kind::Leaves, measure.side}.of(measure.token, measure.type));
  return at_least_zero(condition, leaves - theory_->values.read(condition->store->constant(1)));
}

// Rule `finite`: a maximum with a leaf is not -inf.
void Goal::finite(Rewrite& rewrite) const {
  rewrite.step.expect(1, 1, 2);
  const std::optional<Measure> measure = Values::measure(rewrite.factor());
  if (!measure || measure->kind != Measure::Kind::IsFinite) throw logic::BadStep("the factor is of the wrong kind");
  const Formula guard = rewrite.piece.guard;
  rewrite.goals = {having_a_leaf(guard, *measure)};
  rewrite.replace_factor(rewrite.piece.variables, guard, rewrite.values.read(guard->store->constant(1)));
}

// Rule `defined`: no operation meets an infinity that it has no meaning for.
std::vector<Goal> Goal::of_operands(Theory& theory) {
  const Goal outer(theory, theory.model.store->truth(true), 0);
  std::vector<Goal> goals;
  for (const auto& [token, type, side, happens] : theory.infinities.operands())
    goals.push_back(outer.having_a_leaf(happens, {Measure::Kind::Leaves, side, token, type}));
  return goals;
}

}  // namespace kv::ensures
