// The second reading of a float: as the leaves of the maxima, or the minima, that it is made of.
#include <algorithm>
#include <cmath>

#include "checker/ensures/infinities.hpp"

namespace kv::ensures {

using checker::Source;
using ir::Op;
using ir::Type;
using logic::AtomKind;
using logic::Function;
using logic::Role;

namespace {

Term settled_within(Term token, Type type, std::map<int, Term>& known) {
  const Atom atom = token.as_atom();
  if (atom == nullptr || atom->kind != AtomKind::Choice) return token;
  if (const auto found = known.find(token.id()); found != known.end()) return found->second;
  const Term then = settled_within(atom->args[0], type, known), otherwise = settled_within(atom->args[1], type, known);
  const std::optional<Op> op = extreme_chosen(atom, type);
  return known[token.id()] = op ? token->store->apply(Function::operation(Role::Real, *op, type), {then, otherwise})
                                : choice(atom->condition, then, otherwise);
}

}  // namespace

std::optional<Op> extreme_chosen(Atom choice, Type type) {
  for (const bool holds : {true, false}) {
    for (const Op relation : {Op::Less, Op::LessEqual}) {
      for (const size_t low : {0U, 1U}) {
        const Term compared = choice->store->apply(Function::operation(Role::Operation, relation, type),
                                                   {choice->args[low], choice->args[1 - low]});
        if (nonnegative(compared - 1) == (holds ? choice->condition : !choice->condition))
          return holds == (low == 0) ? Op::Min : Op::Max;
      }
    }
  }
  return std::nullopt;
}

Term settled(Term token, Type type) {
  std::map<int, Term> known;
  return is_float(type) ? settled_within(token, type, known) : token;
}

bool is_infinity(Term token, Type type, Side side) {
  if (!token.is_constant()) return false;
  demand(token->constant >= 0 && token->constant <= highest(type), "those are not the bits of a float");
  const double number = float_value(type, token->constant.get_ui());
  demand(!std::isnan(number), "a NaN is no real number");
  return std::isinf(number) && (number < 0) == (side == Side::Low);
}

Term Measure::of(Term other, Type other_type) const {
  const int reading = 2 * static_cast<int>(kind) + static_cast<int>(side);
  return other->store->apply({Role::Measure, reading, static_cast<int>(other_type)}, {other});
}

std::optional<Measure> Values::measure(Atom atom) {
  const Function& function = atom->function;
  constexpr int kReadings = 6;
  const bool is_valid = atom->has_role(Role::Measure) && function.copy == logic::Copy::Own && atom->args.size() == 1 &&
                        function.owner < kReadings && function.index <= static_cast<int>(Type::Exact) &&
                        is_float(static_cast<Type>(function.index));
  if (!is_valid) return std::nullopt;
  return Measure{static_cast<Measure::Kind>(function.owner / 2), static_cast<Side>(function.owner % 2), atom->args[0],
                 static_cast<Type>(function.index)};
}

bool Values::opens(const Measure& measure) const {
  const Source* known = measure.token.is_constant() ? nullptr : source(measure.token.as_atom());
  return known != nullptr && (known->kind == Source::Kind::Load || known->kind == Source::Kind::Carried ||
                              known->kind == fold_of(measure.side));
}

Value Values::measured(const Measure& measure) {
  const auto& [kind, side, token, type] = measure;
  if (kind == Measure::Kind::Beyond) demand_real(token);
  const auto of = [&](Term other, Type other_type) -> const Value& { return read(measure.of(other, other_type)); };
  const Term one = model_.store->constant(1), itself = measure.of(token, type);
  const Term leaf = kind == Measure::Kind::Beyond ? itself : one;
  if (token.is_constant()) return is_infinity(token, type, side) ? Value() : factor(leaf);
  const Atom atom = token.as_atom();
  demand(atom != nullptr, "an integer is used as a float");
  if (atom->kind == AtomKind::Choice) {
    const Value& then = of(atom->args[0], type);
    return chosen(atom->condition, then, of(atom->args[1], type));
  }
  demand(float_type(atom) == type && !Values::measure(atom), "that is not a float of this type");
  if (atom->has_role(Role::Operation) && is_float(atom->function.type)) {
    demand(atom->args.size() == 1, "wrong number of arguments");
    return of(atom->args[0], atom->function.type);
  }
  const Source* known = source(atom);
  if (known != nullptr && kind != Measure::Kind::Beyond && !infinities_.reaches(*known, side)) return factor(one);
  if (known != nullptr && side == Side::Low && !infinities_.sinks(*known).is_false())
    return chosen(applied(*known, atom)(infinities_.sinks(*known)), {}, factor(leaf));

  std::vector<Term> parts;
  if (atom->has_role(Role::Real) && atom->function.op == extreme_of(side) && atom->args.size() == 2) parts = atom->args;
  if (known != nullptr && (known->kind == Source::Kind::Copy ||
                           (known->kind == Source::Kind::Operation && known->expr->op == extreme_of(side)))) {
    logic::Substitution at = applied(*known, atom);
    for (const Term operand : known->operands) parts.push_back(at(settled(operand, type)));
  }
  if (parts.empty()) return factor(opens(measure) ? itself : leaf);
  if (kind == Measure::Kind::IsFinite) return factor(itself);
  Value total;
  for (const Term part : parts) total = std::move(total) + of(part, type);
  return total;
}

}  // namespace kv::ensures
