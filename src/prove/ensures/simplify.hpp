// Puts together again the indices that a writer's coordinates took apart, so that they can be compared and inverted.
#pragma once

#include <functional>

#include "checker/logic/arithmetic.hpp"

namespace kv::ensures_prover {

// The results equal the arguments wherever the ranges in `arithmetic` hold.
class Simplifier {
 public:
  // With `holds`, which decides what ranges cannot, flat indices are also divided by their symbolic strides.
  explicit Simplifier(logic::Arithmetic& arithmetic, std::function<bool(logic::Formula)> holds = {})
      : math_(arithmetic), holds_(std::move(holds)) {}

  logic::Term operator()(logic::Term term);
  logic::Formula operator()(logic::Formula formula);

 private:
  logic::Term rebuilt(logic::Atom atom);
  std::pair<logic::Term, logic::Term> divided(logic::Term a, logic::Term b);
  logic::Term recombined(logic::Term term);

  logic::Arithmetic& math_;
  std::function<bool(logic::Formula)> holds_;
  std::unordered_map<logic::Atom, logic::Term> atoms_;
};

}  // namespace kv::ensures_prover
