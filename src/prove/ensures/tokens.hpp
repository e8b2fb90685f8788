// Expressions over floats that no statement computes, for the steps of a proof.
#pragma once

#include "checker/ensures/values.hpp"

namespace kv::ensures_prover {

struct Token {
  logic::Term term;
  ir::Type type = ir::Type::F32;
};

Token plus(Token a, Token b);
Token times(Token a, Token b);
Token negated(Token a);
logic::Term reciprocal_of(Token a, ir::Type type);
bool is_reciprocal(logic::Atom atom);
std::optional<logic::Function> undone_by(logic::Atom atom);  // the base, if it is a logarithm
Token operand_of(logic::Atom call);

// `base` is the function of a call of `exp` or its like.
logic::Term exponential(logic::Function base, Token exponent);
std::vector<logic::Atom> exponentials(logic::Term product, const logic::Function& base);

// Empty if a coefficient is no float.
std::optional<Token> token_of(const ensures::Value& value, const ensures::Values& values, logic::Store& store);

}  // namespace kv::ensures_prover
