// The verdict of a kernel that was read from CUDA: under its contract, and for each launch that the host makes.
#pragma once

#include "driver/pipeline/pipeline.hpp"
#include "language/imported/binding.hpp"

namespace kv::pipeline {

struct ImportedOutcome : Outcome {
  std::optional<imported::Bound> failing;  // what the symbol and sizes of the first finding belong to, if anything
};

// `options.only` is that of the import.
ImportedOutcome verify(const imported::Kernel& kernel, const Options& options = {});

// It stops at the first open obligation, and looks for no counterexample.
bool is_proved(const imported::Kernel& kernel, const Options& options = {});

}  // namespace kv::pipeline
