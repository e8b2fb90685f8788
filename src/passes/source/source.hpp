// Writes a kernel in the kernel language, for people to read and keep.
#pragma once

#include <string>

#include "checker/ir/ir.hpp"

namespace kv::source {

// Compiling the text gives a kernel with the same contract, results and faults. The kernel is valid.
std::string text(const ir::Kernel& kernel);

// A specification over the kernel's arguments.
std::string text(const ir::Kernel& kernel, const ir::Expr& specification);

// The name, made an identifier that the kernel language leaves free.
std::string free_name(std::string name);

}  // namespace kv::source
