// Runs trials under step limits, and makes the faulty ones small.
#pragma once

#include "refute/counterexample/explain.hpp"
#include "refute/counterexample/repair.hpp"

namespace kv::counterexample {

// A trial and the fault that it showed, not yet described in full.
struct Sighting {
  Trial trial;
  std::optional<std::vector<interpreter::Dim3>> blocks;
  interpreter::Fault fault;
  int64_t steps = 0;
};

struct Attempt {
  interpreter::Status status = interpreter::Status::Refused;
  std::optional<Sighting> sighting;
  bool is_complete = true;  // more steps would show no more
};

class Replayer {
 public:
  Replayer(const ir::Kernel& kernel, const Features& features, Options options);

  // Fits the contents to the contract and runs the trial: first the blocks at the edges of a large grid, then all of
  // it. A run is abandoned where a property that is assumed fails.
  Attempt attempt(Trial trial, int64_t max_steps);

  // Each keeps the fault's cause.
  using Filter = std::function<bool(const Trial&)>;
  Sighting shrink_arguments(Sighting sighting, const Filter& is_allowed);
  Sighting raise_arguments(Sighting sighting);  // those below 1
  Sighting shrink_contents(Sighting sighting);

  // Replays it once more, for the histories and the picture.
  Counterexample describe(const Sighting& sighting) const;

  Repairer& repairer() { return repairer_; }
  const std::optional<interpreter::Fault>& assumed_fault() const { return assumed_fault_; }  // the first
  int64_t steps();  // all that were spent so far
  bool timed_out() const { return options_.deadline && std::chrono::steady_clock::now() > *options_.deadline; }

 private:
  bool keeps_fault(Sighting& sighting, Trial changed, int64_t extra_steps = 0);
  interpreter::Result run(const Trial& trial, interpreter::Options options);
  bool lower(Sighting& sighting, ir::SymbolId id, const Integer& value, const Filter& is_allowed);
  bool shrink_argument(Sighting& sighting, ir::SymbolId id, int64_t end, const Filter& is_allowed);

  const ir::Kernel& kernel_;
  const Features& features_;
  Options options_;
  interpreter::Interpreter interpreter_;
  Repairer repairer_;
  std::optional<interpreter::Fault> assumed_fault_;
  int64_t steps_ = 0;
};

// Whether one edit would likely mend both faults.
bool same_cause(const ir::Kernel& kernel, const interpreter::Fault& one, const interpreter::Fault& other);

}  // namespace kv::counterexample
