// The rules of specs/proofs.md that name a premise.
#pragma once

#include "checker/logic/step.hpp"
#include "checker/safety/model.hpp"

namespace kv::checker {

// Throws logic::BadStep if the obligation has no such premise.
Formula premise(const Model& model, const Obligation& obligation, const logic::Step& step);

// Adds the operands that name an instance: its event's key, and its coordinates.
logic::Step naming(const Model& model, logic::Step step, int event, const Coordinates& at);
logic::Step naming(const Model& model, logic::Step step, const Round& round);

}  // namespace kv::checker
