// A contract that no kernel takes would be ignored, and its `ensures` would seem to be proved.
#pragma once

#include "language/imported/imported.hpp"

namespace kv::imported {

// An error for each `kverify:` comment that has another form, or that something parts from a kernel's definition.
std::vector<InputError> stray_comments(const Sources& sources, const std::vector<Kernel>& kernels);

}  // namespace kv::imported
