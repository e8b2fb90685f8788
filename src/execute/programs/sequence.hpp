// Runs a program that need not be proved, and detects the faults in its launches and between them.
// It shares no code with the rules for programs, so that each checks the other.
#pragma once

#include "checker/ir/program.hpp"
#include "execute/interpreter/interpreter.hpp"

namespace kv::programs {

struct Outcome {
  interpreter::Result result;          // Refused only by the program's own contract. Its sizes are the program's
  const ir::Kernel* kernel = nullptr;  // whose symbols a fault names: the one launched, or the frame
  std::optional<size_t> launch;        // at which the run stopped
};

// The program must be valid, and outlive this. Thread-safe.
class Sequence {
 public:
  explicit Sequence(const program::Program& program);

  // Makes the first `launches`, which share the options' steps. The temporaries lie in one workspace, as planned.
  // Dense buffers get their results only if the run finishes.
  Outcome run(interpreter::Launch& call, const interpreter::Options& options = {},
              size_t launches = program::kMaxLaunches) const;

  const program::Program& program() const { return *program_; }
  const interpreter::Interpreter& interpreter_of(size_t kernel) const { return interpreters_.at(kernel); }

 private:
  const program::Program* program_;
  std::vector<interpreter::Interpreter> interpreters_;  // as Program::kernels
};

}  // namespace kv::programs
