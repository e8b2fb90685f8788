// The assertions that are assumed: `__requires`, and all others if --only leaves out `assert`.
#pragma once

#include "language/imported/imported.hpp"

namespace kv::imported {

// Conditions on the arguments, `gridDim` and `blockDim`, at the places of their assertions.
struct Hoisted {
  std::vector<ir::Expr> required, asserted;
};

// Takes those out of the body that can be preconditions. At any other, a thread for which it fails goes no further.
Hoisted assume_assertions(const Kernel& source, ir::Kernel& kernel);

}  // namespace kv::imported
