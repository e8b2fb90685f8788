// Sizes from the shapes of arrays.
#pragma once

#include "execute/run/request.hpp"

namespace kv::run {

// The request's arguments, with each size and integer scalar that the arrays' shapes settle. A stride that is still
// open becomes that of a dense array. Throws UsageError if shapes disagree, or an argument stays open.
std::map<ir::SymbolId, interpreter::Bits> infer_sizes(const ir::Kernel& kernel, const Request& request);

}  // namespace kv::run
