// The values of the integer arguments that the user leaves open.
#pragma once

#include "refute/explore/explore.hpp"

namespace kv::explore {

// Gives each a small range, and adds launches at and past each of the kernel's tile edges.
Plan with_defaults(const ir::Kernel& kernel, Plan plan);
// Likewise for the arguments of a program, and the edges of all its kernels.
Plan with_defaults(const program::Program& program, Plan plan);

}  // namespace kv::explore
