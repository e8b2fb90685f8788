// What the products of a warp and of a warpgroup have in common.
#pragma once

#include "execute/interpreter/launch.hpp"

namespace kv::interpreter {

// Sums of products of bytes are exact in a double, so one routine serves all the types.
double matrix_number(ir::Type type, Bits bits);
Bits matrix_bits(ir::Type type, double value);

// An f32 factor is a tf32.
inline Bits as_factor(ir::Type type, Bits bits) { return type == ir::Type::F32 ? bits & ~Bits{0x1fff} : bits; }

// The row-major position, in its matrix, of element `i` of a lane's mma.sync operand. `k` is 8, 16 or 32.
int mma_position(ir::Fragment::Role role, int k, int lane, int i);

}  // namespace kv::interpreter
