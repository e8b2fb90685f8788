// Proposes the writers, waits and barriers at which the premises `unordered`, `unwritten` and `unfinished` are taken.
#pragma once

#include "checker/logic/rules.hpp"
#include "checker/safety/model.hpp"

namespace kv::prover {

// A tree that is grown only where the current point calls for it.
struct Candidate {
  logic::Step step;  // on a leaf
  std::optional<logic::Formula> premise;
  std::optional<logic::Formula> needs;  // nothing below is of use where this is false
  std::function<std::vector<Candidate>()> grow;
  std::vector<Candidate> children;
};

// The result refers to the model, the obligation and `arithmetic`, which starts as a copy of the model's.
Candidate witnesses(const checker::Model& model, const checker::Obligation& obligation, logic::Arithmetic& arithmetic);

}  // namespace kv::prover
