// A contract binds callers and the environment. Of the values that the file's own code decides, it must be shown.
#pragma once

#include "language/imported/claims.hpp"
#include "language/imported/frame.hpp"

namespace kv::imported {

// Moves those parts of `assumed` to the front of `claims`. The frame has a host.
void claim_what_is_decided(const Frame& frame, std::vector<ir::Clause>& assumed, std::vector<Claim>& claims);

}  // namespace kv::imported
