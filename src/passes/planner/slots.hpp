// Chooses where slots lie in shared memory. The choice is only a suggestion: the checker proves every overlay.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::planner {

// Lets slots share bytes where their lifetimes are apart and a block barrier separates all their accesses, copies in
// flight included. The offsets change only if that saves memory. The kernel must be valid, and stays so.
void plan_slots(ir::Kernel& kernel);

}  // namespace kv::planner
