// Cells that atomics only add to, so that each addition draws a ticket of its own: "Tallies" in specs/contents.md.
#pragma once

#include "checker/safety/instances.hpp"

namespace kv::checker {

// Both throw BadHint if the memory or the count has not the form for it.
std::vector<Obligation> round_obligations(Model& model, ir::SymbolId memory);
std::vector<Obligation> count_obligations(Model& model, ir::SymbolId memory, const Count& count);

// What the cell of an addition held when its round began.
Term start_of(const Model& model, const Instance& addition);

// These throw logic::BadStep. `count` is a place in MemoryHint::counts.
Formula ticket(const Model& model, const Instance& addition, size_t count);
Formula tickets(const Model& model, const Instance& first, const Instance& second, size_t count);

// The observer has found its cell's whole total, and so has seen the addition.
Formula has_counted(const Model& model, const Instance& observer, const Instance& addition);

}  // namespace kv::checker
