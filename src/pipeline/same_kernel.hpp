#pragma once

#include "checker/ir/ir.hpp"

namespace kv::pipeline {

// Whether the two would stand alike in a certificate: code, contract, target, names and source places.
bool same_kernel(const ir::Kernel& one, const ir::Kernel& other);

}  // namespace kv::pipeline
