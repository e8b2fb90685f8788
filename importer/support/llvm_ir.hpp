// What several stages need of LLVM's IR.
#pragma once

#include <llvm/IR/Function.h>

namespace kv::importer {

// NVPTX's address spaces.
enum AddressSpace : unsigned {
  kGenericSpace = 0,
  kGlobalSpace = 1,
  kSharedSpace = 3,
  kConstantSpace = 4,
  kLocalSpace = 5
};

bool holds_pointer(const llvm::Type* type);

// Keeps the roots, and what they need. False if that is all.
bool erase_unneeded(llvm::Function& function, llvm::function_ref<bool(const llvm::Instruction&)> is_root);

}  // namespace kv::importer
