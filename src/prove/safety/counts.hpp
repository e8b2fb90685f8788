// Guesses how much the atomics may add to a cell, and why.
#pragma once

#include "checker/safety/model.hpp"

namespace kv::prover {

// For memory that has the form of a tally under its hint. The smallest totals come first.
std::vector<checker::Count> count_candidates(checker::Model& model, ir::SymbolId memory);

}  // namespace kv::prover
