// What `kverify cost` prints.
#pragma once

#include "base/diagnostics/source.hpp"
#include "execute/cost/program.hpp"

namespace kv::cli {

struct Registers {
  std::optional<int> count;
  std::string why_not;
};

struct CostReport {
  const ir::Kernel& kernel;
  interpreter::NamedValues sizes;
  cost::Cost cost;
  Registers registers;
};

struct ProgramCostReport {
  const program::Program& program;
  interpreter::NamedValues sizes;
  cost::ProgramCost cost;
  std::vector<Registers> registers;  // as Program::kernels
};

std::string cost_text(const CostReport& made, const Sources& sources);
std::string cost_json(const CostReport& made);
std::string cost_text(const ProgramCostReport& made);
std::string cost_json(const ProgramCostReport& made);

}  // namespace kv::cli
