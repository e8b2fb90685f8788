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

// What an iteration adds to the variable. Null if it changes in any other way.
logic::Term increment_of(const checker::Loop::Variable& variable);

// More candidates, for a loop that ends on a special value, and the tests by which that is chosen.
std::vector<logic::Term> sentinel_forms(const checker::Model& model, const checker::Loop& loop, size_t variable);
std::vector<logic::Formula> sentinel_tests(const checker::Loop& loop);

// More, from the totals of the pipeline's series.
std::vector<logic::Term> series_forms(const checker::Model& model, const checker::Loop& loop, size_t variable);

// Candidate invariants that keep a counter with such a form from overflowing.
std::vector<logic::Formula> series_bounds(checker::Model& model, const checker::Loop& loop);

// More closed forms, for a stage or a parity, from how often the loop has waited for a ring.
std::vector<logic::Term> ring_forms(const checker::Model& model, const checker::Loop& loop, size_t variable);

// Other threads do not know that a `while` of this one ends, so its count is given by its tests where they are linear.
logic::Term without_exits(const checker::Model& model, logic::Term term);

// An equal term, without the choices that the ranges decide, or whose arms agree where they do not.
logic::Term without_idle_choices(logic::Term count, logic::Arithmetic ranges);

// An equal term, with the choices that tell threads apart on the outside, where they multiply nothing.
logic::Term by_roles(logic::Term count, int most_splits = 4);

// Candidate invariants for the given variables of a rehearsed loop.
std::vector<logic::Formula> invariant_candidates(checker::Model& model, const checker::Loop& loop,
                                                 const std::vector<size_t>& variables);

// Terms that may fall in each iteration of a rehearsed loop, the likeliest first.
std::vector<logic::Term> measure_candidates(checker::Model& model, const checker::Loop& loop);

// The inequalities that the formula is made of, each with the sign that makes the formula true.
std::vector<logic::Formula> inequalities_of(logic::Formula formula);

}  // namespace kv::prover
