// Puts together again the indices that a writer's coordinates took apart, so that they can be compared and inverted.
#pragma once

#include <functional>
#include <set>

#include "checker/logic/arithmetic.hpp"

namespace kv::ensures_prover {

// The results equal the arguments wherever the ranges in `arithmetic` hold. A quotient or remainder by a constant is
// brought to runs of digits, `(x div a) mod b`, of the variables themselves.
class Simplifier {
 public:
  // With `holds`, which decides what ranges cannot, flat indices are also divided by their symbolic strides.
  explicit Simplifier(logic::Arithmetic& arithmetic, std::function<bool(logic::Formula)> holds = {})
      : math_(arithmetic), holds_(std::move(holds)) {}

  logic::Term operator()(logic::Term term);
  logic::Formula operator()(logic::Formula formula);

 private:
  using Division = std::pair<logic::Term, logic::Term>;  // the quotient and the remainder

  logic::Term rebuilt(logic::Atom atom);
  Division divided(logic::Term a, logic::Term b);
  Division by_constant(logic::Term a, const Integer& b);
  std::optional<Division> by_digits(logic::Term a, const Integer& b);
  Division split(logic::Atom atom, const Integer& b);
  logic::Term exclusive_or(logic::Term a, logic::Term b);
  logic::Term with_high_bits_apart(logic::Term a, logic::Term b);
  logic::Term recombined(logic::Term term);
  logic::Term with_digits_joined(logic::Term term);

  logic::Arithmetic& math_;
  std::function<bool(logic::Formula)> holds_;
  std::unordered_map<logic::Atom, logic::Term> atoms_;
  std::map<std::pair<int, Integer>, Division> divisions_;
};

std::vector<logic::Formula> parts_of(logic::Formula formula);
bool mentions(logic::Term term, const std::vector<logic::Term>& variables);
size_t size_of(logic::Formula formula);  // its atoms

// It compares one variable or application with a constant.
bool is_bound(logic::Formula formula);

// What `known` and the bounds among the parts of `guard` say of the applications in them and in `terms`. Unlike a copy
// of `model`, it remembers no range that was worked out without them.
logic::Arithmetic ranges_under(logic::Arithmetic& model, logic::Formula known, logic::Formula guard,
                               const std::vector<logic::Term>& terms = {});

}  // namespace kv::ensures_prover
