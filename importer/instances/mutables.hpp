// `const` variables that can change, although Clang's output does not show it.
#pragma once

#include "importer/compile/user_files.hpp"

namespace llvm {
class Module;
}

namespace kv::importer {

// Takes the mark `constant` off each variable that may have a `mutable` member.
void unfix_mutable_variables(llvm::Module& device, UserFiles& files);
// Likewise, off each that the host copies to.
void unfix_overwritten_variables(llvm::Module& device, const llvm::Module& host);

}  // namespace kv::importer
