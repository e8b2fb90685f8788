// Instances of events, the order between them, and the premises that an obligation's proof may draw on.
#pragma once

#include "checker/logic/rules.hpp"
#include "checker/logic/traversal.hpp"
#include "checker/safety/model.hpp"

namespace kv::checker {

// Takes the variables of the event to the coordinates.
logic::Substitution placed_at(const Model& model, const Event& event, const Coordinates& at);
Instance instance(const Model& model, int event, const Coordinates& at);

size_t common_loops(const Event& a, const Event& b);
Formula same(const Triple& a, const Triple& b);
Formula same_iterations(const Instance& a, const Instance& b, size_t depth);

// The access covers the cell.
Formula covers(const Model& model, const Instance& access, const std::vector<Term>& cell);

// Whenever an instance of `first` precedes one of `second`, the latter's thread has passed a block barrier in between.
bool fenced(const Model& model, int first, int second);

// The rules of specs/proofs.md that name a premise. Throws BadStep if the obligation has no such premise.
Formula premise(const Model& model, const Obligation& obligation, const logic::Step& step);

}  // namespace kv::checker
