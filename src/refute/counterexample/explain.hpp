// From open obligations to small launches whose faults the interpreter has seen.
#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <vector>

#include "execute/interpreter/interpreter.hpp"
#include "prove/safety/prover.hpp"

namespace kv::counterexample {

struct Options {
  // The search is bounded by counted steps, so its result repeats. This is only for --timeout.
  std::optional<std::chrono::steady_clock::time_point> deadline;
  std::set<Property> only;  // if not empty, the properties to look for
  double effort = 1;        // scales the steps that the search may take
};

struct Counterexample {
  interpreter::Fault fault;
  interpreter::Launch launch;                            // admitted by the contract, shrunk, and lazily filled
  std::optional<std::vector<interpreter::Dim3>> blocks;  // the blocks that were replayed, if not all
  uint64_t schedule = 0;
  std::string oddity = {};  // why the launch is not ordinary, such as "`n` is 0"; empty if it is
};

struct Explanation {
  // One a cause, in source order. Unusual launches are given only if no ordinary one was found to fail.
  std::vector<Counterexample> counterexamples;
  // The obligations that no counterexample accounts for. If there is a counterexample, they may well follow from it.
  std::vector<prover::OpenObligation> unexplained;
  bool timed_out = false;
  // If no ordinary launch could be replayed to its end: where a property that is assumed failed in one that was tried.
  std::optional<interpreter::Fault> assumed_fault = {};
};

// The kernel must be valid.
Explanation explain(const ir::Kernel& kernel, const std::vector<prover::OpenObligation>& open,
                    const Options& options = {});

// Tries a few small launches. Any fault that it sees, `explain` finds too.
prover::Faults glance(const ir::Kernel& kernel, const std::vector<prover::OpenObligation>& open, Options options);

}  // namespace kv::counterexample
