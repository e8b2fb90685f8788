// Clang folds a signed operation on constants even if it overflows, unless it is to check for that. So the device's
// side is compiled with -ftrapv, and each check becomes the plain operation again.
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "importer/prepare/steps.hpp"

namespace kv::importer {
namespace {

// The block's last branch leads on, or to a trap of its own.
void drop_trap(llvm::BasicBlock& block) {
  auto& branch = llvm::cast<llvm::BranchInst>(*block.getTerminator());
  llvm::BasicBlock *onward = branch.getSuccessor(0), *trap = branch.getSuccessor(1);
  branch.setCondition(llvm::ConstantInt::getTrue(block.getContext()));
  llvm::ConstantFoldTerminator(&block);
  llvm::DeleteDeadBlock(trap);
  llvm::MergeBlockIntoPredecessor(onward);
}

}  // namespace

void restore_signed_operations(llvm::Function& function) {
  std::vector<llvm::WithOverflowInst*> checks;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    auto* check = llvm::dyn_cast<llvm::WithOverflowInst>(&each);
    if (check != nullptr && check->hasMetadata(llvm::LLVMContext::MD_nosanitize)) checks.push_back(check);
  }
  for (llvm::WithOverflowInst* check : checks) {
    const llvm::Instruction::BinaryOps operation = check->getBinaryOp();
    llvm::Instruction* plain = llvm::BinaryOperator::CreateNSW(
        operation, check->getLHS(), check->getRHS(), llvm::Instruction::getOpcodeName(operation), check->getIterator());
    plain->setDebugLoc(check->getDebugLoc());
    drop_trap(*check->getParent());
    for (llvm::User* user : llvm::make_early_inc_range(check->users())) {
      auto* part = llvm::cast<llvm::ExtractValueInst>(user);
      part->replaceAllUsesWith(part->getIndices()[0] == 0 ? static_cast<llvm::Value*>(plain)
                                                          : llvm::ConstantInt::getFalse(function.getContext()));
      part->eraseFromParent();
    }
    check->eraseFromParent();
  }
}

}  // namespace kv::importer
