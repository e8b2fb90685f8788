// Guesses the hints of a pipeline, in the order of these functions. Each needs a model with the hints before it.
#pragma once

#include "checker/safety/model.hpp"
#include "prove/solver/budget.hpp"

namespace kv::prover {

// Which cells make up each ring, and which named barriers have a team.
checker::PipelineHints ring_shapes(checker::Model& model);

// The rest fill in the model's own hints. After series or skips, the model must be derived again.

// False if no count needs a series.
bool guess_series(checker::Model& model);

using Turns = std::map<int64_t, int64_t>;  // by thread, for those that take turns

// The crews, rounds, first wait and keeper of each ring that has no crews yet.
void guess_crews(checker::Model& model, const Turns& turns = {});
bool needs_keeper(const checker::Model& model, const checker::Ring& ring);

// The skips, and which rings are served in turns. Those then need their crews.
Turns guess_turns(checker::Model& model);

// Lessons and ranks.
void guess_order(checker::Model& model, const solver::Deadline& deadline);

}  // namespace kv::prover
