// What the contract says of all elements of a buffer: their bounds, and their order, as of the offsets of ragged rows.
#pragma once

#include "checker/safety/model.hpp"
#include "prove/solver/valuation.hpp"

namespace kv::prover {

// For two reads of such a buffer that the point has in the wrong order: the crossing between them.
std::vector<logic::Term> broken_orders(const checker::Model& model, const checker::Obligation& obligation,
                                       const std::vector<logic::Atom>& atoms, solver::Valuation& point);

// The last place along the read's `dimension` at which the buffer has not passed the value.
logic::Term place_of_value(const checker::Model& model, logic::Atom read, size_t dimension, logic::Term value);

// Terms in the sizes and scalars that may be upper bounds of the elements, or with a `sign` of -1 lower bounds.
std::vector<logic::Term> contract_bounds(const checker::Model& model, const logic::Function& buffer, int sign);

// It depends on the sizes and scalars alone.
bool is_of_launch(logic::Term term);

}  // namespace kv::prover
