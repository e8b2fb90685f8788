// Groups accesses that share an index shape, so that they need not be tried pair by pair.
#pragma once

#include "checker/safety/model.hpp"

namespace kv::checker {

// In the order of their first events.
std::vector<Series> find_series(const Model& model);

}  // namespace kv::checker
