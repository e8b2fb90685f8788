// Where a local may no longer exist, and whether the compiler must keep it in memory.
#pragma once

#include <llvm/IR/Instructions.h>

#include <map>
#include <set>
#include <vector>

namespace kv::importer {

// Whether a Forget ends the life of its local. Any other starts it.
bool ends_life(const llvm::Instruction& mark);

// Whether it is a store of the source's, and not one that fills a parameter.
bool is_users_store(const llvm::Instruction& access);

class Lifetime {
 public:
  explicit Lifetime(const llvm::AllocaInst& local);

  bool may_be_over_at(const llvm::Instruction& place);

 private:
  // Null stands for the end of the block.
  const llvm::Instruction* last_mark(const llvm::BasicBlock* block, const llvm::Instruction* before) const;

  std::map<const llvm::BasicBlock*, std::vector<const llvm::Instruction*>> marks_;
  std::set<const llvm::BasicBlock*> alive_after_;
};

// Whether it is a known place in a local, once the loops with constant bounds are unrolled.
bool is_fixed_by_unrolling(const llvm::Value& pointer);

}  // namespace kv::importer
