// From a safe program to the verdict on its own `ensures` clauses.
#pragma once

#include "driver/pipeline/programs.hpp"

namespace kv::pipeline {

// `outcome` is the verdict on its safety, and stays as it is unless that is proved.
ProgramOutcome judge_ensures(const program::Program& program, ProgramOutcome outcome, const Options& options);

// By the certificate alone.
ProgramOutcome judge_certified_ensures(const program::Accepted& accepted, ProgramOutcome outcome);

}  // namespace kv::pipeline
