// The ways in which verify() can end, each filled in as a result.
#pragma once

#include "driver/pipeline/pipeline.hpp"
#include "refute/counterexample/explain.hpp"

namespace kv::pipeline {

// The safety properties hold. `ensures` is still to be judged.
Outcome safe(checker::Accepted accepted);
Outcome safe_by_assumption(const ir::Kernel& kernel, const prover::Search& search, const std::set<Property>& only);

Outcome rejected(const ir::Kernel& kernel, const prover::Search& search, const std::string& reason);
Outcome not_proved(const ir::Kernel& kernel, const prover::Search& search,
                   const counterexample::Explanation& explanation, const std::set<Property>& only);

}  // namespace kv::pipeline
