// The __global__ function.
#pragma once

#include <string>

#include "backend/cuda/helpers.hpp"
#include "checker/ir/ir.hpp"

namespace kv::cuda {

// What a launch must ask for. It is 0 where the slots are static.
int64_t dynamic_shared_bytes(const ir::Kernel& kernel);

// Internal to the emitter: the kernel is one that the checker accepted.
std::string kernel_text(const ir::Kernel& kernel, const std::string& entry, Helpers& helpers);

}  // namespace kv::cuda
