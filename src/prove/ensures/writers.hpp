// Guesses the operands of the rule `load`: which write a load starts from, and which ones only add to the cell.
#pragma once

#include "checker/ensures/goal.hpp"

namespace kv::ensures_prover {

struct Writers {
  std::vector<ensures::Memory::Writer> bases;  // over the load's own variables; the likeliest first
  std::vector<const ensures::Write*> updates;
};

// The level of the outermost loop that may bring the write back to a cell, within one lifetime of the cell.
std::optional<size_t> carrying_loop(const ensures::Theory& theory, const ensures::Write& write);
// It rescales a cell of a local array, or stores a maximum that was found elsewhere. That is no mere addition.
bool supersedes(const ensures::Theory& theory, const ensures::Write& write);

// Without `takes_updates`, each write is a base.
Writers guess_writers(const ensures::Theory& theory, const checker::Source& load, bool takes_updates);

}  // namespace kv::ensures_prover
