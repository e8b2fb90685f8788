// The rules that argue by cases on comparisons of floats.
#include "checker/ensures/rewrite.hpp"

namespace kv::ensures {

using ir::Op;

// Rule `cases`: a minimum or a maximum is one of its operands, and abs(a) is a or -a.
void Goal::cases(Rewrite& rewrite) const {
  rewrite.step.expect(1, 1, 2);
  const Atom factor = rewrite.factor();
  const std::optional<Call> call = Values::call(factor);
  const bool is_abs = factor->has_role(logic::Role::Real) && factor->function.op == Op::Abs;
  if (!call || !(is_abs || call->commutes()) || factor->args.size() != (is_abs ? 1 : 2))
    throw logic::BadStep("the factor is of the wrong kind");
  const ir::Type type = call->operand_type;
  const Term a = factor->args[0], b = is_abs ? a->store->constant(0) : factor->args[1];
  const Term compared =
      a->store->apply(logic::Function::operation(logic::Role::Operation, Op::LessEqual, type), {a, b});
  const Formula takes_a = factor->function.op == Op::Min ? nonnegative(compared - 1) : !nonnegative(compared - 1);
  const Value& first = rewrite.values.expand(a, type);
  rewrite.replace_factor(rewrite.piece.variables, takes_a, first);
  rewrite.replace_factor(rewrite.piece.variables, !takes_a,
                         is_abs ? first * Rational(-1) : rewrite.values.expand(b, type));
}

// Rule `margin`: an inequality may gain a multiple of b - a wherever a comparison says that this does not raise it.
void Goal::margin(Rewrite& rewrite) const {
  rewrite.step.expect(2, 3, 2);
  demand(is_inequality_, "the goal is no inequality");
  const auto& [variables, guard, product] = rewrite.piece;
  const Term compared = scoped(rewrite.step.terms[1], variables);
  const std::optional<Call> call = Values::call(rewrite.factor());
  const std::vector<Term>& sides = rewrite.factor()->args;
  if (!call || !(call->compares(Op::LessEqual) || call->compares(Op::Less)) || sides.size() != 2)
    throw logic::BadStep("`margin` needs a comparison of floats");
  const Rational times = rewrite.fraction();
  const Formula holds = nonnegative(compared - 1), lowers = times * pieces_.at(rewrite.piece) < 0 ? holds : !holds;
  const Value high = rewrite.values.expand(sides[1], call->operand_type);
  rewrite.add(variables, guard);
  rewrite.add(variables, guard && scoped(rewrite.step.formulas[1], variables) && lowers, product->store->constant(1),
              (high - rewrite.values.expand(sides[0], call->operand_type)) * times);
}

// Rule `squeeze`: a total is 0 if neither it nor its opposite is negative.
Goal Goal::squeeze(const logic::Step& step) {
  step.expect(0, 0, 0);
  demand(!is_inequality_ && !summarised_, "the goal is no equation");
  is_inequality_ = true;
  Goal opposite = *this;
  for (auto& [piece, coefficient] : opposite.pieces_) coefficient = -coefficient;
  return opposite;
}

}  // namespace kv::ensures
