// Packs a program's temporaries into one workspace. The checker verifies the plan.
#pragma once

#include "checker/ir/program.hpp"

namespace kv::planner {

// Uses as few regions as there are temporaries alive at once. The program must be valid, and stays so.
void plan_workspace(program::Program& program);

}  // namespace kv::planner
