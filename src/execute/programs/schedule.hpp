// A program at concrete sizes: what each launch is given, and where the temporaries lie.
#pragma once

#include "checker/ir/program.hpp"
#include "execute/interpreter/contract.hpp"

namespace kv::programs {

// The sizes and scalars of one launch. `call` holds those of the frame, and the program admits it.
// Throws std::domain_error if one is undefined, which it never is in a proved program.
std::map<ir::SymbolId, interpreter::Bits> launch_arguments(const program::Program& program,
                                                           const program::Launch& launch,
                                                           const interpreter::Launch& call);

// One launch of a program that need not be proved.
struct Step {
  std::map<ir::SymbolId, interpreter::Bits> arguments;
  interpreter::Admission admission;  // without regard to contents
  std::string breach;                // how the arguments or buffers break the kernel's contract; empty if they do not
};
// `geometry` is that of the frame, for `call`.
Step step_of(const program::Program& program, const program::Launch& launch, const interpreter::Launch& call,
             const interpreter::Geometry& geometry, int64_t max_steps = std::numeric_limits<int64_t>::max());

struct Workspace {
  std::map<ir::SymbolId, int64_t> offsets;  // of the temporaries, in bytes
  int64_t bytes = 0;
};
// `geometry` is that of the frame.
Workspace workspace(const program::Program& program, const interpreter::Geometry& geometry);

// Runs Program::kernels[kernel], leaving the results in the dense buffers of `step`.
using Runner = std::function<void(size_t kernel, interpreter::Launch& step)>;

// Runs the launches in turn, with the temporaries in one workspace as planned. The program admits `call`, whose other
// buffers are dense and get the results.
void run_launches(const program::Program& program, interpreter::Launch& call, const Runner& run);

}  // namespace kv::programs
