// The steps between lowering and a finished kernel. Each works on IR alone.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::frontend {

// Rewrites an inlined helper's body so that each Return goes to its end: by nesting what follows in the other arm of an
// `if`, or else through a flag that this adds to the kernel. Gives the place of a Free that stands in the way, if any.
std::optional<ir::Span> remove_returns(ir::Kernel& kernel, std::vector<ir::Stmt>& body);

// Propagates constants through variables, drops what they make dead, and unrolls the loops whose variables the prover
// would otherwise need non-linear invariants for. Gives the nodes that it visited.
int64_t unroll_loops(ir::Kernel& kernel);

// End to end, in the order of their symbols.
void lay_out_slots(ir::Kernel& kernel);

}  // namespace kv::frontend
