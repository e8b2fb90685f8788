// What a search for faults needs to know of a kernel: which inputs matter, and which values are worth trying.
#pragma once

#include <vector>

#include "refute/counterexample/equations.hpp"

namespace kv::counterexample {

struct Features {
  explicit Features(const ir::Kernel& kernel, Equations solved = {});

  Integer usual_value(ir::SymbolId id, const Integer& otherwise) const;

  Equations equations;
  std::vector<ir::SymbolId> integers;     // the sizes, and the integer and bool scalars, that `equations` do not define
  std::map<ir::SymbolId, Integer> usual;  // of those that should not be small while others are varied
  // The buffers and float scalars whose values can reach a condition, an index, an assertion or an operation that can
  // fail. The other inputs cannot change whether a launch has a fault.
  std::vector<ir::SymbolId> steering;
  bool atomics_steer = false;          // the order of atomics can reach one of those too
  bool has_phases = false;             // which phase an arrival counts in may depend on the schedule
  std::vector<ir::SymbolId> counters;  // the steering buffers that atomics update

  std::vector<int64_t> tiles;           // constants that divide up the work: block and slot extents, steps, divisors
  std::vector<int64_t> constants;       // all integer constants, rising
  std::vector<double> reals;            // all finite float constants, rising
  int64_t largest_wrapping_factor = 1;  // of the moderate constants in products that wrap
};

}  // namespace kv::counterexample
