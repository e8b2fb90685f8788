// What loops do to their variables.
#pragma once

#include <set>

#include "checker/ir/ir.hpp"

namespace kv::unroll {

using SymbolSet = std::set<ir::SymbolId>;

// With the counters of the loops inside.
SymbolSet changed_in(const ir::Kernel& kernel, const std::vector<ir::Stmt>& body);

// Whether `expr` multiplies, divides or shifts something that depends on `variable`.
bool scales(const ir::Expr& expr, ir::SymbolId variable);

// Whether the loop carries integers that no linear invariant describes.
bool is_irregular(const ir::Kernel& kernel, const ir::Stmt& loop);

// The variables that only ever hold constants and that nothing reads any more.
SymbolSet dead_variables(const ir::Kernel& kernel);

// A For around other loops, in which a shift by its counter is shifted again, as in a sorting network.
bool shifts_a_shift(const ir::Stmt& loop);

}  // namespace kv::unroll
