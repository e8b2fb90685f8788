// The loop that a `load` stands for.
#pragma once

#include <optional>

#include "language/frontend/ranges.hpp"

namespace kv::frontend {

// None of its expressions faults or reads memory.
struct Window {
  ir::Place target;  // with the indices that choose a part of the slot
  ir::Place origin;
  std::optional<ir::Expr> fill;
  ir::SymbolId counter = -1;  // a new i32 Counter
};

// Its arithmetic neither overflows nor wraps, wherever the window lies. `cells` must fit an i32. It counts
// those of the window, leaving out an extent that the launch sets.
ir::Stmt window_loop(const ir::Kernel& kernel, const Ranges& ranges, Window window, int64_t cells,
                     const ir::Span& span);

}  // namespace kv::frontend
