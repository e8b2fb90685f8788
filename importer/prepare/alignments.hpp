// Clang keeps an array's own alignment through a cast, so `*(float4*)&tile[i]` is marked as aligned to 4 bytes. nvcc
// goes by the type, and makes it one access that needs 16.
#pragma once

#include <llvm/IR/Function.h>
#include <llvm/IR/IntrinsicInst.h>

#include <map>
#include <string>

namespace kv::importer {

class Alignments {
 public:
  explicit Alignments(const llvm::Module& module);

  // Gives each access the alignment of its type. The function is as Clang wrote it.
  void restore(llvm::Function& function) const;

 private:
  uint64_t of(const llvm::Type* type, const llvm::DataLayout& layout) const;  // 0 unless the source states one
  void restore(llvm::MemCpyInst& copy) const;

  std::map<std::pair<std::string, uint64_t>, uint64_t> stated_;  // by a struct's bare name and its size
};

// What a step to a member asks of the address of its struct, after restore().
int64_t struct_alignment(const llvm::Value& step);

}  // namespace kv::importer
