// Clang keeps an lvalue's alignment through a cast, so `*(float4*)&tile[i]` is marked as aligned to 4 bytes. nvcc goes
// by the type, and makes it one access that needs 16.
#pragma once

#include <llvm/IR/Function.h>
#include <llvm/IR/IntrinsicInst.h>

#include <map>
#include <string>

#include "importer/support/places.hpp"

namespace kv::importer {

class Alignments {
 public:
  Alignments(const llvm::Module& module, Places& places);

  // Gives each access the alignment of its type. The function is as Clang wrote it.
  void restore(llvm::Function& function) const;

 private:
  uint64_t of(const llvm::Type* type, const llvm::DataLayout& layout) const;  // 1 unless it is a known struct
  void restore(llvm::MemCpyInst& copy) const;

  Places& places_;
  std::map<std::pair<std::string, uint64_t>, uint64_t> by_name_;  // of a struct: by its bare name and its size
  std::map<uint64_t, uint64_t> by_size_;                          // the most that any struct of that size needs
};

// What a step to a member asks of the address of its struct, after restore().
int64_t struct_alignment(const llvm::Value& step);

}  // namespace kv::importer
