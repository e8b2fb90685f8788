// Cells that one thread holds at a time: "Locks" in specs/contents.md.
#pragma once

#include "checker/safety/instances.hpp"

namespace kv::checker {

// Throws BadHint if the memory or its sections have not the form for it.
std::vector<Obligation> lock_obligations(const Model& model, ir::SymbolId memory);

// The memory is a lock whose holders must pass on what they received, since a store may give it back.
bool is_passed_on(const Model& model, ir::SymbolId memory);
// The event is a fence of a block, and the next holder of that lock may be in another one.
bool falls_short(const Model& model, const Event& event, ir::SymbolId lock);

// Two atomics that have happened did so one after the other. Throws logic::BadStep.
Formula turns(const Model& model, const Instance& first, const Instance& second);

// The observer took the lock later than the section that `give` ends, and so after `give`.
Formula takes_after(const Model& model, const Instance& observer, const Instance& give);

}  // namespace kv::checker
