// Barriers and fences do not order accesses through a `__restrict__` pointer, so each cell that is written must belong
// to one thread. That is a race obligation: before its first barrier, each thread rehearses those accesses on a buffer
// that exists for nothing else.
#pragma once

#include "language/imported/binding.hpp"
#include "language/imported/frame.hpp"

namespace kv::imported {

// Sets the obstacle if it cannot be done.
void rehearse_restricted_accesses(Frame& frame, Bound& bound);

}  // namespace kv::imported
