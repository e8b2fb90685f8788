// Kernels that the host code launches, and that another file defines.
#pragma once

#include <vector>

#include "importer/support/places.hpp"
#include "language/lifted/lifted.hpp"

namespace llvm {
class Module;
}

namespace kv::importer {

// Each has an obstacle, since the verdict on its own file does not cover these launches.
std::vector<lifted::Kernel> declared_kernels(const llvm::Module& host, const lifted::Request& request, Places& places);

}  // namespace kv::importer
