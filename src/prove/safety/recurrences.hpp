// Guesses about the variables that a loop changes. Each is proved by induction before it is used.
#pragma once

#include "checker/safety/model.hpp"

namespace kv::prover {

// The coefficient of the variable `k` by itself.
Integer slope(logic::Term term, logic::Term k);

// The first iteration after an inequality that is linear in the iteration number `k` changes its truth.
std::optional<logic::Term> turning_point(logic::Formula inequality, logic::Term k);

// Candidates for the value of a variable at the start of an iteration, the simplest first.
std::vector<logic::Term> closed_forms(const checker::Loop& loop, size_t variable);

// Candidate invariants for the given variables of a rehearsed loop.
std::vector<logic::Formula> invariant_candidates(checker::Model& model, const checker::Loop& loop,
                                                 const std::vector<size_t>& variables);

}  // namespace kv::prover
