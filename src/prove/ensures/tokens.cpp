#include "prove/ensures/tokens.hpp"

#include "checker/ir/query.hpp"

namespace kv::ensures_prover {
namespace {

using ir::Op;
using ir::Type;

logic::Term converted(Token token, Type type) {
  if (token.type == type) return token.term;
  return token.term->store->apply(
      logic::Function::operation(logic::Role::Operation, Op::Convert, token.type, static_cast<int>(type)),
      {token.term});
}

Token combined(Op op, Token a, Token b) {
  return {
      a.term->store->apply(logic::Function::operation(logic::Role::Real, op, a.type), {a.term, converted(b, a.type)}),
      a.type};
}

}  // namespace

Token plus(Token a, Token b) { return combined(Op::Add, a, b); }

Token times(Token a, Token b) { return combined(Op::Multiply, a, b); }

Token negated(Token a) {
  return {a.term->store->apply(logic::Function::operation(logic::Role::Real, Op::Negate, a.type), {a.term}), a.type};
}

logic::Term reciprocal_of(Token a, Type type) {
  return a.term->store->apply(logic::Function::operation(logic::Role::Real, Op::Divide, type), {converted(a, type)});
}

bool is_reciprocal(logic::Atom atom) {
  const std::optional<ensures::Call> call = ensures::Values::call(atom);
  return call && call->is_reciprocal();
}

std::optional<logic::Function> undone_by(logic::Atom atom) {
  const std::optional<ensures::Call> call = ensures::Values::call(atom);
  for (int i = 0; call && i < std::ssize(ir::math_functions()); ++i) {
    const auto base = logic::Function::operation(logic::Role::Real, Op::Math, Type::Exact, i);
    if (call->undoes({base})) return base;
  }
  return std::nullopt;
}

Token operand_of(logic::Atom call) { return {call->args[0], call->function.type}; }

logic::Term exponential(logic::Function base, Token exponent) {
  base.type = exponent.type;
  return exponent.term->store->apply(base, {exponent.term});
}

std::vector<logic::Atom> exponentials(logic::Term product, const logic::Function& base) {
  std::vector<logic::Atom> found = ensures::factors(product);
  std::erase_if(found, [&](logic::Atom atom) {
    const std::optional<ensures::Call> call = ensures::Values::call(atom);
    return !call || call->function != base;
  });
  return found;
}

std::optional<Token> token_of(const ensures::Value& value, const ensures::Values& values, logic::Store& store) {
  Token total = {store.constant(0), Type::F64};
  for (const auto& [guard, product, coefficient] : value) {
    if (coefficient != coefficient.get_d()) return std::nullopt;
    Token part = {store.constant(ir::float_bits(Type::F64, coefficient.get_d())), Type::F64};
    for (const logic::Atom factor : ensures::factors(product))
      part = combined(Op::Multiply, part, {store.term(factor), values.float_type(factor).value_or(Type::Exact)});
    total = plus(total, {choice(guard, part.term, store.constant(0)), Type::F64});
  }
  return total;
}

}  // namespace kv::ensures_prover
