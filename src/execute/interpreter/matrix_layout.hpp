// How mma.sync spreads a matrix over the lanes of a warp.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::interpreter {

// The row-major position, in its matrix, of element `i` of a lane's mma.sync operand. `k` is 16 or 32.
int mma_position(ir::Fragment::Role role, int k, int lane, int i);

}  // namespace kv::interpreter
