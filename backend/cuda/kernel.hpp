// The __global__ function.
#pragma once

#include <string>

#include "backend/cuda/helpers.hpp"
#include "checker/ir/ir.hpp"

namespace kv::cuda {

inline constexpr int64_t kMaxStaticShared = int64_t{48} * 1024;  // a kernel must opt in to more

// What a launch must ask for, apart from the bytes of a dynamic slot. It is 0 where the slots are static.
int64_t dynamic_shared_bytes(const ir::Kernel& kernel);

// Whether it is launched in clusters, even if of one block.
bool has_clusters(const ir::Kernel& kernel);

// `before` plus the bytes of the dynamic slot, as a specification.
ir::Expr bytes_with(const ir::Symbol& dynamic_slot, int64_t before);

// Internal to the emitter: the kernel is one that the checker accepted.
std::string kernel_text(const ir::Kernel& kernel, const std::string& entry, Helpers& helpers);

}  // namespace kv::cuda
