// Guesses the operands of the rule `load`: which write a load starts from, and which ones only add to the cell.
#pragma once

#include "checker/ensures/goal.hpp"

namespace kv::ensures_prover {

struct Writers {
  std::vector<ensures::Memory::Writer> bases;  // over the load's own variables; the likeliest first
  std::vector<const ensures::Write*> updates;
};

Writers guess_writers(const ensures::Theory& theory, const checker::Source& load);

}  // namespace kv::ensures_prover
