// The verdict of an imported kernel under one contract and launch.
#pragma once

#include "driver/pipeline/pipeline.hpp"
#include "language/imported/binding.hpp"

namespace kv::pipeline {

// As verify() if it wants a reason, and else as try_to_prove().
Outcome judge_bound(const imported::Bound& bound, const lifted::Kernel& lifted, const Options& options,
                    bool wants_reason);

std::vector<std::string> contract_of(const imported::Bound& bound);

// Unknown for that reason, with no contract.
KernelResult unverified(const ir::Kernel& kernel, Diagnostic finding, const Options& options);

}  // namespace kv::pipeline
