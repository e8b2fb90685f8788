// Early returns of an inlined helper.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::frontend {

// Rewrites an inlined helper's body so that each Return goes to its end: by nesting what follows in the other arm of an
// `if`, or else through a flag that this adds to the kernel. Gives the place of a Free that stands in the way, if any.
std::optional<ir::Span> remove_returns(ir::Kernel& kernel, std::vector<ir::Stmt>& body);

}  // namespace kv::frontend
