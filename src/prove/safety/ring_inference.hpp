// Guesses the hints of a pipeline, in the order of these functions. Each needs a model with the hints before it.
#pragma once

#include "checker/safety/model.hpp"
#include "prove/solver/budget.hpp"

namespace kv::prover {

// Which cells make up each ring, and which named barriers have a team.
checker::PipelineHints ring_shapes(checker::Model& model);

// These fill in the model's own rings: crews, rounds, the first wait and the keeper; then lessons and ranks.
void guess_crews(checker::Model& model);
void guess_order(checker::Model& model, const solver::Deadline& deadline);

}  // namespace kv::prover
