// What a search for faults needs to know of a kernel: which inputs matter, and which values are worth trying.
#pragma once

#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::counterexample {

struct Features {
  explicit Features(const ir::Kernel& kernel);

  std::vector<ir::SymbolId> integers;  // the sizes, and the integer and bool scalars
  // The buffers and float scalars whose values can reach a condition, an index, an assertion or an operation that can
  // fail. The other inputs cannot change whether a launch has a fault.
  std::vector<ir::SymbolId> steering;
  bool atomics_steer = false;  // the order of atomics can reach one of those too

  std::vector<int64_t> tiles;      // constants that divide up the work: block and slot extents, steps, divisors
  std::vector<int64_t> constants;  // all integer constants, rising
  std::vector<double> reals;       // all finite float constants, rising
};

}  // namespace kv::counterexample
