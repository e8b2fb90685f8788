// Where Clang may copy, move or destroy an object otherwise than nvcc or GCC, and the user's code could tell.
#pragma once

#include "importer/compile/user_files.hpp"
#include "importer/support/unsupported.hpp"

namespace llvm {
class Function;
}  // namespace llvm

namespace kv::importer {

std::optional<Unsupported> disputed_object(llvm::Function& function, UserFiles& files, Places& places);

}  // namespace kv::importer
