// The maths functions, over the real numbers.
#pragma once

#include "refute/bounded/reals.hpp"

namespace kv::ensures_bounded {

// It is exact where the result is a fraction that is easy to tell, as for sqrt(4), exp(0) and floor. `host` computes
// the function in double precision.
Real apply_function(Reals& reals, std::string_view function, HostFunction host, const std::vector<Real>& operands);

}  // namespace kv::ensures_bounded
