// The counts of cost.hpp for given contents, from a run on the interpreter.
#pragma once

#include <chrono>

#include "execute/cost/cost.hpp"

namespace kv::cost {

// The kernel is proved, and its contract admits the launch with this geometry. Dense buffers get their results.
// The cost has totals and no lines. There is none if the deadline passes. Throws interpreter::Hang.
std::optional<Cost> measure(const ir::Kernel& kernel, interpreter::Launch& launch,
                            const interpreter::Geometry& geometry, std::chrono::steady_clock::time_point deadline);

}  // namespace kv::cost
