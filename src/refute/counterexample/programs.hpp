// The search for faults in a whole program. A trial is a call of its frame.
#pragma once

#include "execute/programs/sequence.hpp"
#include "refute/counterexample/explain.hpp"
#include "refute/counterexample/trial.hpp"

namespace kv::counterexample {

// Of the frame, with the constants of the kernels, and the inputs that can steer any launch.
Features features_of(const program::Program& program);

// Runs a trial that shows a fault once more, with contents as plain as keep the fault, and notes them.
programs::Outcome replay(const programs::Sequence& sequence, const Features& features, Trial trial,
                         const interpreter::Options& options, size_t launches = program::kMaxLaunches);

// Searches small calls for one in which the launches before this one finish, and it then breaks its kernel's contract.
// It is bounded by counted steps.
std::optional<interpreter::Fault> find_breach(const program::Program& program, size_t launch,
                                              std::optional<std::chrono::steady_clock::time_point> deadline);

}  // namespace kv::counterexample
