#pragma once

#include <cstdint>
#include <functional>

#include "checker/ir/ir.hpp"

namespace kv::unroll {

// Past these a loop simply stays a loop. specs/language.md lists them for users.
inline constexpr int kMaxWhileTrips = 64;
inline constexpr int kMaxForTrips = 32;
inline constexpr int64_t kMaxNodes = 100'000;

// Propagates constants through variables, drops what they make dead, and unrolls the loops whose variables the prover
// would otherwise need non-linear invariants for. Each copy of a declaration or a `forall` gets a symbol of its own.
// Gives the nodes that it visited.
int64_t unroll_loops(ir::Kernel& kernel);

// The same for the loops that `is_chosen` picks, where their trips are constant. Every slot stays.
using Choice = std::function<bool(const ir::Stmt& loop)>;
void unroll_chosen(ir::Kernel& kernel, const Choice& is_chosen);

}  // namespace kv::unroll
