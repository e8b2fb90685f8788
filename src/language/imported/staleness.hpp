// Accesses that nvcc or the GPU may let miss an earlier write: through the read-only cache, or a `__restrict__`
// pointer.
#pragma once

#include "language/imported/frame.hpp"

namespace kv::imported {

// `overlapping` holds the buffers that may share cells, in one list for each allocation.
std::optional<Diagnostic> find_stale_access(const Frame& frame,
                                            const std::vector<std::vector<ir::SymbolId>>& overlapping);

}  // namespace kv::imported
