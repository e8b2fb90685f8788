// A `const` variable with a `mutable` member can change, and Clang's output does not show it.
#pragma once

#include "importer/compile/user_files.hpp"

namespace llvm {
class Module;
}

namespace kv::importer {

// Takes the mark `constant` off each variable that may have such a member.
void unfix_mutable_variables(llvm::Module& device, UserFiles& files);

}  // namespace kv::importer
