// Evaluates the contract on one launch, so that a contract that nothing meets is never "proved".
#pragma once

#include <map>

#include "checker/ir/ir.hpp"

namespace kv::checker {

// Floats are bit patterns.
struct ExampleLaunch {
  // By symbol and indices; a size or scalar has no indices. What is not listed is 0, or the buffer's fill.
  std::map<ir::SymbolId, std::map<std::vector<Integer>, Integer>> values;
  std::map<ir::SymbolId, Integer> fills;
};

// False too where the evaluation is undefined, needs a maths function, or takes over a million steps.
bool admits(const ir::Kernel& kernel, const ExampleLaunch& launch);

}  // namespace kv::checker
