// From a kernel that was imported from CUDA to its verdict.
#pragma once

#include "driver/pipeline/pipeline.hpp"
#include "language/cuda_import/cuda_import.hpp"

namespace kv::pipeline {

// As verify(), but it claims nothing that the caveats rule out. The kernel was imported for `options.only`.
Outcome verify_imported(const ir::Kernel& kernel, const cuda_import::Caveats& caveats, const Options& options);

}  // namespace kv::pipeline
