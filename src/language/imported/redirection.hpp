// Sends the accesses through a pointer to the allocation that it points into.
#pragma once

#include <map>

#include "checker/ir/ir.hpp"

namespace kv::imported {

struct Redirection {
  ir::SymbolId allocation = -1;  // a buffer with the same type of cell
  ir::Expr offset;               // an i64, in cells
  bool keeps_own = false;        // each access is first made to the pointer's own buffer, for its extents to judge
};

// Gives the place of an access that cannot be made twice, if there is one. The kernel is then spoilt.
std::optional<ir::Span> redirect(ir::Kernel& kernel, const std::map<ir::SymbolId, Redirection>& redirections);

}  // namespace kv::imported
