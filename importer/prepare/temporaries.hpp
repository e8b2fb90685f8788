// How long the temporaries of a function live. Unoptimised code has no marks for that, but it keeps no value in a
// register from one statement to the next.
#pragma once

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Instructions.h>

#include <vector>

namespace kv::importer {

struct Temporary {
  llvm::AllocaInst* local = nullptr;
  llvm::Instruction* start = nullptr;    // its life starts before this
  std::vector<llvm::Instruction*> ends;  // and ends before each of these
  const llvm::DIScope* block = nullptr;  // or with this block, if a reference extends it
};

// The function is as Clang wrote it.
std::vector<Temporary> find_temporaries(llvm::Function& function);

}  // namespace kv::importer
