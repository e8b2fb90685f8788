// Runs a launch and detects each safety fault, for every schedule, by happens-before.
// It shares no code with the obligations, so that each checks the other.
#pragma once

#include <chrono>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "execute/interpreter/contract.hpp"
#include "execute/interpreter/fault.hpp"
#include "execute/interpreter/launch.hpp"

namespace kv::interpreter {

class FloatDomain;
class Observer;

struct Options {
  // If set, only these blocks run, and `coverage` is judged only if they are the whole grid.
  std::optional<std::vector<Dim3>> blocks;
  // A step is about the work of one addition by one thread; the interpreter makes some hundreds of millions a second.
  int64_t max_steps = std::numeric_limits<int64_t>::max();
  std::optional<std::chrono::steady_clock::time_point> deadline;
  // If not empty, other faults are passed over where execution can go on, and end the run as Abandoned elsewhere.
  std::set<Property> only;
  bool detect = true;          // false, for proved kernels, keeps no record of accesses: and skips assertions
  bool check_contents = true;  // false takes the preconditions that read buffers on trust
  bool describe = true;        // false leaves out histories, the tile and an earlier party, which cost a second run
  // Races are found whatever the schedule, but the values that atomics give depend on it. 0 runs blocks and threads in
  // rising order, 1 in falling order, and any other number seeds a random order.
  uint64_t schedule = 0;
  Observer* observer = nullptr;
  FloatDomain* floats = nullptr;  // in place of the machine's. It then gets the results. The contract does not use it
};

enum class Status {
  Finished,  // with no fault
  Faulted,
  Refused,  // the contract does not admit the launch
  OutOfSteps,
  TimedOut,
  Abandoned,
  Hung,  // the threads that have not ended go round in circles, or wait for those that do
};

struct Result {
  Status status = Status::Finished;
  std::optional<Fault> fault;      // the first one
  std::optional<Refusal> refusal;  // if Refused
  std::optional<Hang> hang;        // if Hung
  std::string obstacle;            // if the float domain had it Abandoned
  int64_t steps = 0;
};

struct Code;

// A kernel compiled for many launches. The kernel must be valid, and outlive this. Thread-safe.
class Interpreter {
 public:
  explicit Interpreter(const ir::Kernel& kernel);

  // Checks the whole contract first. Dense buffers get their results only if the run finishes.
  Result run(Launch& launch, const Options& options = {}) const;

  const ir::Kernel& kernel() const { return *kernel_; }

 private:
  const ir::Kernel* kernel_;
  std::shared_ptr<const Code> code_;
};

inline Result run(const ir::Kernel& kernel, Launch& launch, const Options& options = {}) {
  return Interpreter(kernel).run(launch, options);
}

}  // namespace kv::interpreter
