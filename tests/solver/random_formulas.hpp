// Seeded formulas over a few small variables.
#pragma once

#include <random>

#include "checker/logic/arithmetic.hpp"

namespace kv::test {

// What a term may hold beside sums.
enum class Feature { Linear, Division, Choice, Function, Bits, Product, All };

class RandomFormulas {
 public:
  static constexpr int kVariables = 3, kLeast = -4, kMost = 7;

  RandomFormulas(logic::Store& store, Feature feature, unsigned seed)
      : store_(store), feature_(feature), random_(seed) {}

  logic::Term variable(int which) { return store_.apply({logic::Role::Cell, which}); }

  // Bounded, the formulas can be decided by trying all values.
  std::vector<logic::Formula> problem(bool is_bounded) {
    std::vector<logic::Formula> formulas;
    for (int i = 0; is_bounded && i < kVariables; ++i) formulas.push_back(inside(variable(i), {kLeast, kMost}));
    for (int left = between(2, 6); left > 0; --left) formulas.push_back(formula(2));
    return formulas;
  }

 private:
  // Each draw is a statement of its own, and no distribution is used, so that every compiler gives the same formulas.
  int between(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }

  logic::Formula formula(int depth) {
    const logic::Term left = sum(depth);
    const int form = between(0, 5);
    if (form < 2) return is_zero(left);
    if (form == 2) return !is_zero(left);
    return form == 3 && depth > 0 ? nonnegative(left) || formula(depth - 1) : nonnegative(left);
  }

  logic::Term sum(int depth) {
    logic::Term total = store_.constant(between(-6, 6));
    for (int left = between(1, 2); left > 0; --left) {
      const logic::Term next = operand(depth);
      total = total + next * between(-3, 4);
    }
    return total;
  }

  // Operands recur, since an operation on unrelated ones constrains little.
  logic::Term operand(int depth) {
    if (depth == 0 || feature_ == Feature::Linear || between(0, 2) == 0) return variable(between(0, kVariables - 1));
    if (!made_.empty() && between(0, 2) == 0) return made_[between(0, static_cast<int>(made_.size()) - 1)];
    const logic::Term made = operation(depth - 1);
    return made_.emplace_back(made);
  }

  logic::Term operation(int depth) {
    const Feature feature = feature_ == Feature::All ? static_cast<Feature>(between(1, 5)) : feature_;
    const logic::Term a = between(0, 1) == 0 ? sum(depth) : operand(depth);
    const logic::Term b = operand(between(0, depth));
    const bool first_form = between(0, 1) == 0;
    switch (feature) {
      case Feature::Division: {
        // Below 1 a divisor is unspecified here, and not in SMT.
        const logic::Term divisor =
            between(0, 2) > 0 ? store_.constant(between(2, 8)) : choice(nonnegative(b - 1), b, store_.constant(3));
        return first_form ? quotient(a, divisor) : remainder(a, divisor);
      }
      case Feature::Choice: return choice(formula(0), a, b);
      case Feature::Function:
        return first_form ? store_.apply({logic::Role::Value, 0}, {a}) : store_.apply({logic::Role::Value, 1}, {a, b});
      case Feature::Bits: return first_form ? bit_and(a, b) : bit_xor(a, b);
      default: return degree(a) + degree(b) > 3 ? a : a * b;
    }
  }

  logic::Store& store_;
  Feature feature_;
  std::mt19937 random_;
  std::vector<logic::Term> made_;
};

}  // namespace kv::test
