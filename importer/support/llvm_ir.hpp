// What several stages need of LLVM's IR.
#pragma once

#include <llvm/IR/Function.h>

#include "checker/ir/ir.hpp"

namespace kv::importer {

// NVPTX's address spaces.
enum AddressSpace : unsigned {
  kGenericSpace = 0,
  kGlobalSpace = 1,
  kSharedSpace = 3,
  kConstantSpace = 4,
  kLocalSpace = 5,
  kClusterSpace = 7,
  kOperandSpace = 8  // not NVPTX's: whichever the instruction that takes the address names, and checks
};

// What one stage tells a later one about a load, store or local.
enum class Mark {
  InCallee,       // it stands in a function that nvcc need not inline, and its object is not that function's
  AcrossBarrier,  // its pointer is `__restrict__`, and is used on both sides of a barrier
  OfMember,       // it sets a `__restrict__` member, and has been seen to
  GridConstant,   // it stands for such a parameter, which lies in no local memory
};
void add_mark(llvm::Instruction& access, Mark mark);
bool has_mark(const llvm::Instruction& access, Mark mark);

// A load that takes its memory to be constant.
bool is_cached_read(const llvm::Instruction& access);

// Where nvcc puts it. Nothing for a constant that another file defines.
std::optional<unsigned> space_under_nvcc(const llvm::GlobalVariable& variable);

// For `threadIdx` and its kin.
std::optional<ir::Op> coordinate_of(const llvm::GlobalVariable& variable);

bool holds_pointer(const llvm::Type* type);

// Whether an `asm` statement of the module holds this text.
bool mentions_ptx(const llvm::Module& module, llvm::StringRef text);

// Without the casts between pointers and integers of 32 or 64 bits that it ends in.
llvm::Value* without_casts(llvm::Value* address);

// Keeps the roots, and what they need. False if that is all.
bool erase_unneeded(llvm::Function& function, llvm::function_ref<bool(const llvm::Instruction&)> is_root);

}  // namespace kv::importer
