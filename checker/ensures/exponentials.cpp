// The laws of exponentials, reciprocals and logarithms.
#include "checker/ensures/rewrite.hpp"

namespace kv::ensures {
namespace {

Call unary_call(Term term) {
  const std::optional<Call> call = term.as_atom() != nullptr ? Values::call(term.as_atom()) : std::nullopt;
  if (!call || term.as_atom()->args.size() != 1) throw logic::BadStep("the factor is of the wrong kind");
  return *call;
}

const Value& divisor(Values& values, Term reciprocal) {
  const Call call = unary_call(reciprocal);
  demand(call.is_reciprocal(), "that is no reciprocal");
  return values.expand(reciprocal.as_atom()->args[0], call.operand_type);
}

}  // namespace

// Rule `exponents`: two products of exponentials of one base are equal if their operands have equal sums.
void Goal::exponents(Rewrite& rewrite) const {
  const logic::Step& step = rewrite.step;
  step.expect(1, 2, std::max<size_t>(step.terms.size(), 2));
  const size_t removed = step.index(1, step.terms.size());
  Term rest = rewrite.piece.product;
  Value added = rewrite.values.read(rest->store->constant(1)), difference;
  for (size_t i = 1; i < step.terms.size(); ++i) {
    const Term term = scoped(step.terms[i], rewrite.piece.variables);
    const Call call = unary_call(term);
    demand(call.is_exponential() && call.function == unary_call(step.terms[1]).function,
           "the factors are not exponentials of one base");
    const Value& operand = rewrite.values.expand(term.as_atom()->args[0], call.operand_type);
    difference = std::move(difference) + operand * Rational(i <= removed ? 1 : -1);
    if (i <= removed) rest = without(rest, term.as_atom());
    if (i > removed) added = added * real(term);
  }
  rewrite.goals = {vanishing(rewrite.piece.guard, difference)};
  rewrite.add(rewrite.piece.variables, rewrite.piece.guard, rest, added);
}

// Rule `reciprocal`: 1 / a is e / (a * e), for an exponential e. With 0 for the reciprocal of 0, it holds of every a.
void Goal::reciprocal(Rewrite& rewrite) const {
  const logic::Step& step = rewrite.step;
  step.expect(1, 1, 4);
  const Term to = scoped(step.terms[2], rewrite.piece.variables),
             scale = scoped(step.terms[3], rewrite.piece.variables);
  demand(unary_call(scale).is_exponential(), "the scale may be 0");
  rewrite.goals = {vanishing(rewrite.piece.guard,
                             divisor(rewrite.values, step.terms[1]) * real(scale) - divisor(rewrite.values, to))};
  rewrite.replace_factor(rewrite.piece.variables, rewrite.piece.guard, real(scale) * real(to));
}

// Rule `cancel`: where a is positive, any multiple of a * (1 / a) - 1 may be added.
void Goal::cancel(Rewrite& rewrite) const {
  rewrite.step.expect(1, 3, 3);
  const auto& [variables, guard, product] = rewrite.piece;
  const Term inverse = scoped(rewrite.step.terms[1], variables);
  const Value& a = divisor(rewrite.values, inverse);
  rewrite.goals = {above_zero(guard, a)};
  const Value zero = a * real(inverse) - rewrite.values.read(product->store->constant(1));
  rewrite.add(variables, guard);
  rewrite.add(variables, guard, scoped(rewrite.step.terms[2], variables), zero * rewrite.fraction());
}

// Rule `logarithm`: where a is positive, log(a) is log(a * exp(x)) - x.
void Goal::logarithm(Rewrite& rewrite) const {
  const logic::Step& step = rewrite.step;
  step.expect(1, 1, 4);
  const auto& [variables, guard, product] = rewrite.piece;
  const Term to = scoped(step.terms[2], variables), scale = scoped(step.terms[3], variables);
  demand(unary_call(step.terms[1]).undoes(unary_call(scale)) && unary_call(to).undoes(unary_call(scale)),
         "the bases differ");
  const auto operand = [&](Term term) -> const Value& {
    return rewrite.values.expand(term.as_atom()->args[0], unary_call(term).operand_type);
  };
  const Value& a = operand(step.terms[1]);
  rewrite.goals = {vanishing(guard, a * real(scale) - operand(to)), above_zero(guard, a)};
  rewrite.replace_factor(variables, guard, real(to) - operand(scale));
}

}  // namespace kv::ensures
