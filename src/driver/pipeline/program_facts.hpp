// Chooses the `ensures` clauses that a program's certificate holds: those that a launch may need, and that are proved.
#pragma once

#include "checker/ir/program.hpp"
#include "driver/pipeline/pipeline.hpp"

namespace kv::pipeline {

// How many launches may lend a guard their facts. Few are tried first, which keeps the guards of a long chain small.
inline constexpr std::array<size_t, 3> kLenderLimits = {2, 8, 64};

struct ProgramFacts {
  program::Program program;                           // with those clauses alone
  std::map<size_t, std::string> certificates;         // of the kernels that have any
  std::map<size_t, std::vector<std::string>> losses;  // by kernel: each clause that is not proved, and why
};

ProgramFacts prove_facts(const program::Program& program, const Options& options);

program::Program without_facts(program::Program program);

}  // namespace kv::pipeline
