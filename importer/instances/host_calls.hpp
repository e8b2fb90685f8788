// To Clang every `constexpr` function is the device's too. To nvcc it is so only with --expt-relaxed-constexpr. Without
// that, its call in a `__host__ __device__` function is dropped with a warning, and one in device code is an error.
#pragma once

#include <map>

#include "importer/compile/user_files.hpp"
#include "importer/support/unsupported.hpp"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace kv::importer {

// By the function that holds it. None if the file cannot be compiled without that flag.
std::map<const llvm::Function*, Unsupported> dropped_calls(llvm::Module& device, UserFiles& files, Places& places);

}  // namespace kv::importer
