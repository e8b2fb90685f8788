// The obligations of `setmaxnreg`: a warpgroup that asks for more registers gets them.
#pragma once

#include "checker/safety/model.hpp"

namespace kv::checker {

void require_registers(Model& model);

}  // namespace kv::checker
