#pragma once

#include <stdexcept>

#include "checker/ir/ir.hpp"

namespace kv::ir {

struct InvalidKernel : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws unless the kernel has the form that ir.hpp describes and uses only what its target has.
// Every later stage relies on this and checks none of it again.
void validate(const Kernel& kernel);

}  // namespace kv::ir
