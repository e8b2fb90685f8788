// Concrete launches: one that the contract admits, and ones that may show a fault.
#pragma once

#include "checker/safety/admission.hpp"
#include "checker/safety/model.hpp"
#include "prove/safety/prover.hpp"

namespace kv::prover {

// Both are empty if the search could not tell.
struct Admission {
  std::optional<checker::ExampleLaunch> example;
  std::optional<InputError> contradiction;
};

Admission find_admitted_launch(const checker::Model& model);

using Evaluation = std::function<Integer(logic::Term)>;

// The launch at which the formulas of a failed attempt have the given values.
Guess guess_from(const checker::Model& model, const checker::Obligation& obligation,
                 const std::vector<logic::Formula>& formulas, const Evaluation& value);

// Asks Z3 for models of those formulas, with the sizes as small as it can get them.
std::vector<Guess> guesses_by_z3(const checker::Model& model, const checker::Obligation& obligation,
                                 const std::vector<logic::Formula>& formulas);

}  // namespace kv::prover
