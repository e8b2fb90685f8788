// What the prover and the interpreter found, as results for reports.
#pragma once

#include "base/diagnostics/results.hpp"
#include "execute/interpreter/fault.hpp"
#include "prove/safety/prover.hpp"

namespace kv::pipeline {

// The kernel's name and contract, with the verdict and every property unknown.
KernelResult describe(const ir::Kernel& kernel);

Diagnostic describe(const ir::Kernel& kernel, const interpreter::Fault& fault);
Diagnostic describe(const prover::OpenObligation& obligation);
Diagnostic outline(const prover::OpenObligation& obligation);  // asks no solver for its opinion

// Findings of kind Unknown about the kernel as a whole.
Diagnostic out_of_time(const ir::Kernel& kernel);
Diagnostic out_of_memory(const ir::Kernel& kernel);
// Likewise about a file. `limit` is Timeout or Memory.
Diagnostic not_loaded(const std::string& file, Cause limit);

}  // namespace kv::pipeline
