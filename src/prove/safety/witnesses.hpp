// Proposes the writers, waits and barriers at which the premises `unordered`, `unwritten` and `unfinished` are taken.
#pragma once

#include "checker/logic/rules.hpp"
#include "checker/safety/model.hpp"
#include "prove/solver/valuation.hpp"

namespace kv::prover {

// A tree that is grown only where the current point calls for it.
struct Candidate {
  logic::Step step;  // on a leaf
  std::optional<logic::Formula> premise;
  std::optional<logic::Formula> needs;  // nothing below is of use where this is false
  std::function<std::vector<Candidate>()> grow;
  std::vector<Candidate> children;
};

// Values of the unknowns that make the formula true, if it finds any.
using WriterSearch =
    std::function<std::optional<std::vector<Integer>>(logic::Formula, const std::vector<logic::Term>&)>;

// The result refers to the model, the obligation and `arithmetic`, which starts as a copy of the model's.
Candidate witnesses(const checker::Model& model, const checker::Obligation& obligation, logic::Arithmetic& arithmetic);

// For an index that cannot be inverted: searches for a writer of the point's own cell, and generalises it to the
// cells at the same distance from a guessed one. Each call covers few cells, so this serves small tiles only.
Candidate searched_witnesses(const checker::Model& model, const checker::Obligation& obligation,
                             logic::Arithmetic& arithmetic, solver::Valuation& point, const WriterSearch& search);

}  // namespace kv::prover
