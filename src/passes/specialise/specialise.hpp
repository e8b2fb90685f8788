// `emit --size`: kernels and programs for fixed sizes. The result is a new kernel, and needs its own proof.
#pragma once

#include <map>
#include <string>

#include "checker/ir/program.hpp"

namespace kv::programs {

using FixedSizes = std::map<std::string, int64_t>;

// The sizes become constants. They stay in the launcher's signature, which refuses any other value.
// Throws UsageError for a name that is no size, or a value outside a size's range.
ir::Kernel specialised(ir::Kernel kernel, const FixedSizes& sizes);

// Each launched kernel is specialised too, to those of its sizes that have become constant.
program::Program specialised(program::Program program, const FixedSizes& sizes);

}  // namespace kv::programs
