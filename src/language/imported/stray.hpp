// A contract that no kernel takes would be ignored, and its `ensures` would seem to be proved.
#pragma once

#include "language/imported/imported.hpp"

namespace kv::imported {

// An error for each `kverify:` comment that has another form, or that something parts from a kernel's definition.
// Each kernel that it may be meant for gets an obstacle.
std::vector<InputError> reject_stray_comments(const Sources& sources, std::vector<Kernel>& kernels);

}  // namespace kv::imported
