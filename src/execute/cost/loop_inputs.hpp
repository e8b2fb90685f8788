// Which data the lengths of a kernel's loops depend on.
#pragma once

#include <set>

#include "checker/ir/ir.hpp"

namespace kv::cost {

// The buffers whose first contents can change the length of a loop, or what ends up in one of `results`. It may hold
// some that cannot.
std::set<ir::SymbolId> loop_inputs(const ir::Kernel& kernel, std::set<ir::SymbolId> results = {});

}  // namespace kv::cost
