// C++ lets a compiler return a local with or without copying it, and Clang's choice is not always nvcc's or GCC's.
#pragma once

#include "importer/compile/user_files.hpp"

namespace llvm {
class DILocalVariable;
class Function;
}  // namespace llvm

namespace kv::importer {

// The local for which they may choose differently, if the user's code could tell. Else null.
const llvm::DILocalVariable* disputed_result(llvm::Function& function, UserFiles& files, Places& places);

}  // namespace kv::importer
