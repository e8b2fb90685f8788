// The steps between lowering and a finished kernel.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::frontend {

// Checks the depth, unrolls, and lays the slots end to end. Gives the work that it did, in nodes.
int64_t finish(ir::Kernel& kernel);

}  // namespace kv::frontend
