// The sizes of a launched kernel, from the buffers that it is given. They are guesses: the launch's guard proves them.
#pragma once

#include "checker/ir/program.hpp"

namespace kv::frontend {

// Adds to launch.values each size that it can work out from the values and buffers that are there.
void infer_sizes(const ir::Kernel& frame, const ir::Kernel& kernel, program::Launch& launch);

}  // namespace kv::frontend
