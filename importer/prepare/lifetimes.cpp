#include "importer/prepare/lifetimes.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/CFG.h>

#include "importer/support/primitives.hpp"

namespace kv::importer {
namespace {

// What decides whether the loop that starts at this block goes on. Null if there is none, or it is not to be unrolled.
const llvm::Value* loop_condition(const llvm::BasicBlock& head) {
  for (const llvm::BasicBlock* latch : llvm::predecessors(&head)) {
    llvm::MDNode* loop = latch->getTerminator()->getMetadata(llvm::LLVMContext::MD_loop);
    if (loop == nullptr || llvm::findOptionMDForLoopID(loop, "llvm.loop.unroll.disable") != nullptr) continue;
    for (const llvm::BasicBlock* block : {latch, &head}) {
      if (block->getTerminator()->getNumSuccessors() == 2) return block->getTerminator()->getOperand(0);
    }
  }
  return nullptr;
}

}  // namespace

bool ends_life(const llvm::Instruction& mark) { return llvm::cast<llvm::CallInst>(mark).arg_size() > 2; }

bool is_users_store(const llvm::Instruction& access) {
  return llvm::isa<llvm::StoreInst>(access) && access.getDebugLoc();
}

Lifetime::Lifetime(const llvm::AllocaInst& local) {
  for (const llvm::User* user : local.users()) {
    const auto* mark = llvm::cast<llvm::Instruction>(user);
    if (primitive_of(mark) == Primitive::Forget) marks_[mark->getParent()].push_back(mark);
  }
}

const llvm::Instruction* Lifetime::last_mark(const llvm::BasicBlock* block, const llvm::Instruction* before) const {
  const auto found = marks_.find(block);
  if (found == marks_.end()) return nullptr;
  const llvm::Instruction* last = nullptr;
  for (const llvm::Instruction* mark : found->second) {
    if ((before == nullptr || mark->comesBefore(before)) && (last == nullptr || last->comesBefore(mark))) last = mark;
  }
  return last;
}

bool Lifetime::may_be_over_at(const llvm::Instruction& place) {
  if (const llvm::Instruction* mark = last_mark(place.getParent(), &place)) return ends_life(*mark);
  std::set<const llvm::BasicBlock*> seen;
  for (llvm::SmallVector<const llvm::BasicBlock*> pending(llvm::predecessors(place.getParent())); !pending.empty();) {
    const llvm::BasicBlock* block = pending.pop_back_val();
    if (alive_after_.contains(block) || !seen.insert(block).second) continue;
    const llvm::Instruction* mark = last_mark(block, nullptr);
    if (mark == nullptr) llvm::append_range(pending, llvm::predecessors(block));
    if (mark != nullptr && ends_life(*mark)) return true;
  }
  alive_after_.merge(seen);
  return false;
}

bool is_fixed_by_unrolling(const llvm::Value& pointer) {
  std::set<const llvm::Value*> seen;
  for (llvm::SmallVector<const llvm::Value*> pending{&pointer}; !pending.empty();) {
    const llvm::Value* next = pending.pop_back_val();
    if (llvm::isa<llvm::Constant, llvm::AllocaInst>(next) || !seen.insert(next).second) continue;
    if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(next)) {
      pending.push_back(loop_condition(*phi->getParent()));
      if (pending.back() == nullptr) return false;
    } else if (!llvm::isa<llvm::GetElementPtrInst, llvm::BinaryOperator, llvm::CastInst, llvm::CmpInst,
                          llvm::SelectInst>(next)) {
      return false;
    }
    llvm::append_range(pending, llvm::cast<llvm::User>(next)->operand_values());
  }
  return true;
}

}  // namespace kv::importer
