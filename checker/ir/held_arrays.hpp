// An array that a wgmma holds must lie in registers, so the compiler must be able to work out each of its indices.
#pragma once

#include <set>

#include "checker/ir/ir.hpp"

namespace kv::ir {

inline constexpr int kMostUnrolled = 256;

struct HeldArrays {
  std::set<SymbolId> counters;                            // of the loops that must be unrolled for that
  std::vector<std::pair<const Stmt*, SymbolId>> varying;  // uses whose index even that does not settle
};

HeldArrays held_arrays(const Kernel& kernel);

}  // namespace kv::ir
