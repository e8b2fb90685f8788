// Emitted text, compiled for the CPU.
#pragma once

#include "cases.hpp"
#include "execute/interpreter/launch.hpp"
#include "support/workspace.hpp"

namespace kv::test {

// Calls the launcher with each argument as a 64-bit pattern, the stream last.
int call_launcher(const Emitted& kernel, const std::vector<uint64_t>& arguments);
std::string launcher_error(const Emitted& kernel, int status);

// Leaves the results in the launch's buffers. A write just outside one fails the test.
void run_on_shim(const Emitted& kernel, interpreter::Launch& launch);

// Fails the test, showing what the command printed, unless it succeeds.
Execution must_run(const Workspace& folder, const std::string& command);

}  // namespace kv::test
