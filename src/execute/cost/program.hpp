// Counts the work of each launch in one call of a program.
#pragma once

#include "checker/ir/program.hpp"
#include "execute/cost/cost.hpp"

namespace kv::cost {

struct LaunchCost {
  std::map<ir::SymbolId, interpreter::Bits> arguments;  // those of the kernel that its cost depends on
  Cost cost;
};

struct ProgramCost {
  std::vector<LaunchCost> launches;  // as Program::launches
  std::map<Line, Counts> lines;      // over all launches
  Counts total;
  bool complete = true;
  int64_t workspace_bytes = 0;
};

// As for a kernel, of the frame's sizes and scalars.
std::vector<ir::SymbolId> arguments_needed(const program::Program& program);

// As for a kernel. It also throws if a launch breaks its kernel's contract, whatever the contents.
ProgramCost analyse(const program::Program& program, std::map<ir::SymbolId, interpreter::Bits> arguments);

}  // namespace kv::cost
