// Clang keeps an lvalue's alignment through a cast, so `*(float4*)&tile[i]` is marked as aligned to 4 bytes. nvcc goes
// by the type, and makes it one access that needs 16.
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
  uint64_t of(const llvm::Type* type, const llvm::DataLayout& layout) const;  // 1 unless it is a known struct
  uint64_t of_copied_type(const llvm::MemCpyInst& copy) const;
  llvm::Align of_member(const llvm::Instruction& access) const;

  std::map<llvm::StringRef, uint64_t> by_mangled_name_;
  std::map<std::pair<std::string, uint64_t>, uint64_t> by_name_;  // of a struct: by its bare name and its size
  std::map<uint64_t, uint64_t> by_size_, internal_by_size_;       // the most that any struct of that size needs
};

}  // namespace kv::importer
