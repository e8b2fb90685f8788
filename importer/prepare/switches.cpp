#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IRBuilder.h>

#include "importer/prepare/steps.hpp"

namespace kv::importer {
namespace {

// One test for each block that it can go to.
void expand_switch(llvm::SwitchInst& choice) {
  llvm::BasicBlock* const start = choice.getParent();
  llvm::IRBuilder<> builder(&choice);
  llvm::MapVector<llvm::BasicBlock*, llvm::Value*> conditions;
  for (const auto& label : choice.cases()) {
    if (label.getCaseSuccessor() == choice.getDefaultDest()) continue;
    llvm::Value* matches = builder.CreateICmpEQ(choice.getCondition(), label.getCaseValue());
    llvm::Value*& condition = conditions[label.getCaseSuccessor()];
    condition = condition == nullptr ? matches : builder.CreateOr(condition, matches);
  }
  conditions[choice.getDefaultDest()] = nullptr;
  choice.eraseFromParent();
  builder.SetInsertPoint(start);
  for (const auto& [target, condition] : conditions) {
    llvm::BasicBlock* const from = builder.GetInsertBlock();
    for (llvm::PHINode& phi : target->phis()) {
      llvm::Value* value = phi.getIncomingValueForBlock(start);
      phi.removeIncomingValueIf([&](unsigned i) { return phi.getIncomingBlock(i) == start; }, false);
      phi.addIncoming(value, from);
    }
    if (condition == nullptr) {
      builder.CreateBr(target);
      return;
    }
    auto* next = llvm::BasicBlock::Create(builder.getContext(), "", from->getParent(), from->getNextNode());
    builder.CreateCondBr(condition, target, next);
    builder.SetInsertPoint(next);
  }
}

}  // namespace

void expand_switches(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) {
    if (auto* choice = llvm::dyn_cast<llvm::SwitchInst>(block.getTerminator())) expand_switch(*choice);
  }
}

}  // namespace kv::importer
