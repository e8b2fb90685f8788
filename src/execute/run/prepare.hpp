// From what the user supplied to a launch that the whole contract admits.
#pragma once

#include "backend/gpu/device.hpp"
#include "checker/ir/program.hpp"
#include "execute/interpreter/contract.hpp"
#include "execute/run/request.hpp"

namespace kv::run {

struct Prepared {
  interpreter::Launch launch;  // every buffer is dense
  interpreter::Geometry geometry;
  std::vector<std::string> notes;  // conversions of inputs

  Array contents(const ir::Kernel& kernel, ir::SymbolId buffer) const;
};

// Checks the clauses about contents too. Throws UsageError, quoting a clause that fails, and before it allocates
// more than memory holds. If the kernel is the frame of `program`, its temporaries are left to the workspace.
// Throws interpreter::Fault if the contract of a kernel that is not proved is at fault.
Prepared prepare(const ir::Kernel& kernel, Request request, const program::Program* program = nullptr);

// It points into `prepared`.
gpu::Launch gpu_launch(Prepared& prepared);

// Leaves the results in `prepared`. Throws interpreter::Hang if the launch never ends.
void run_on_cpu(const checker::Accepted& accepted, Prepared& prepared);

}  // namespace kv::run
