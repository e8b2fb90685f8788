// From a program to its verdict.
#pragma once

#include "checker/program/check.hpp"
#include "driver/pipeline/pipeline.hpp"

namespace kv::pipeline {

struct ProgramOutcome {
  KernelResult result;
  std::optional<program::Accepted> accepted;  // exactly if the program is proved and nothing is assumed
  std::optional<InputError> error;            // `result` means nothing
};

// Proves each kernel and the guards of the launches as verify() proves any kernel. The program comes from load().
ProgramOutcome verify(const program::Program& program, const Options& options = {});

// The verdict that a program's certificate supports by itself. Throws checker::Unreadable or checker::Rejected.
ProgramOutcome verify_program_certificate(std::string certificate);

// Its name and contract, with the verdict and every property unknown.
KernelResult describe(const program::Program& program);

}  // namespace kv::pipeline
