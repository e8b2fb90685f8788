// The obligations on registers: the arrays of a `wgmma` lie in them, and a warpgroup that asks for more gets them.
#pragma once

#include "checker/safety/model.hpp"

namespace kv::checker {

void require_registers(Model& model);

}  // namespace kv::checker
