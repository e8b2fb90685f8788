// The second layer: what a safe kernel computes. It runs only after safety, so it cannot weaken safety.
#pragma once

#include "pipeline/pipeline.hpp"

namespace kv::pipeline {

// Takes an outcome in which every safety property holds, and gives the final one.
Outcome judge_ensures(const ir::Kernel& kernel, Outcome outcome);

}  // namespace kv::pipeline
