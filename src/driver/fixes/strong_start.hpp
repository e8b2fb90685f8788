// The strong preconditions from which the search for a weak one starts.
#pragma once

#include "base/diagnostics/diagnostic.hpp"
#include "driver/fixes/precondition.hpp"
#include "execute/interpreter/launch.hpp"

namespace kv::fixes {

inline constexpr int64_t kHalfOfInts = 1 << 30;  // the highest upper bound, which leaves room to round up

// The bounds admit the kernel's least launch, the host's constants, and the ordinary launches that fail.
struct StrongStart {
  StrongStart(const ir::Kernel& kernel, const std::vector<Term>& terms, const std::vector<Diagnostic>& findings);

  std::vector<interpreter::Launch> failing;  // the ordinary ones
  Precondition bounds, with_multiples;
};

}  // namespace kv::fixes
