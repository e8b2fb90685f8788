#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "importer/prepare/steps.hpp"
#include "importer/support/llvm_ir.hpp"
#include "importer/support/primitives.hpp"

namespace kv::importer {
namespace {

// The callee may change its copy of a struct.
llvm::Value* passed(llvm::CallInst& site, unsigned number, std::vector<Variable>& locals) {
  llvm::Value* argument = site.getArgOperand(number);
  if (!site.isByValArgument(number)) return argument;
  llvm::BasicBlock& entry = site.getFunction()->getEntryBlock();
  llvm::Type* type = site.getParamByValType(number);
  llvm::AllocaInst* copy = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type, nullptr, "argument");
  const llvm::Align alignment = site.getParamAlign(number).valueOrOne();
  copy->setAlignment(alignment);
  llvm::IRBuilder<> builder(&site);
  llvm::Value* index = builder.getInt64(locals.size());
  locals.push_back({"argument"});
  call(builder, Primitive::Forget, builder.getVoidTy(), {copy, index});
  builder.CreateMemCpy(copy, alignment, argument, alignment, site.getDataLayout().getTypeAllocSize(type));
  builder.SetInsertPoint(site.getParent(), std::next(site.getIterator()));
  call(builder, Primitive::Forget, builder.getVoidTy(), {copy, index, builder.getTrue()});
  return copy;
}

// The blocks are copies that still name the callee's own values.
void mark_foreign_accesses(llvm::ArrayRef<llvm::BasicBlock*> blocks) {
  for (llvm::BasicBlock* block : blocks) {
    for (llvm::Instruction& each : *block) {
      const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&each);
      if (pointer != nullptr && !llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(pointer, 0)))
        add_mark(each, Mark::InCallee);
    }
  }
}

}  // namespace

void inline_call(llvm::CallInst& site, const llvm::Function& callee, bool may_stay, std::vector<Variable>& locals) {
  llvm::Function& caller = *site.getFunction();
  llvm::ValueToValueMapTy values;
  for (const llvm::Argument& each : callee.args()) values[&each] = passed(site, each.getArgNo(), locals);
  llvm::BasicBlock* before = site.getParent();
  llvm::BasicBlock* after = before->splitBasicBlock(&site);
  llvm::SmallVector<llvm::BasicBlock*> blocks;
  for (const llvm::BasicBlock& block : callee) {
    values[&block] = blocks.emplace_back(llvm::CloneBasicBlock(&block, values));
    blocks.back()->insertInto(&caller, after);
  }
  if (may_stay) mark_foreign_accesses(blocks);
  llvm::remapInstructionsInBlocks(blocks, values);
  before->getTerminator()->setSuccessor(0, blocks.front());

  llvm::PHINode* result = site.use_empty() ? nullptr : llvm::PHINode::Create(site.getType(), 1, "", after->begin());
  for (llvm::BasicBlock* block : blocks) {
    for (llvm::Instruction& each : llvm::make_early_inc_range(*block)) {
      if (!each.getDebugLoc()) each.setDebugLoc(site.getDebugLoc());
      if (auto* local = llvm::dyn_cast<llvm::AllocaInst>(&each); local != nullptr && !local->isArrayAllocation()) {
        local->moveBefore(caller.getEntryBlock(), caller.getEntryBlock().begin());
      } else if (auto* exit = llvm::dyn_cast<llvm::ReturnInst>(&each)) {
        if (result != nullptr) result->addIncoming(exit->getReturnValue(), block);
        llvm::IRBuilder<>(exit).CreateBr(after);
        exit->eraseFromParent();
      }
    }
  }
  if (result != nullptr) site.replaceAllUsesWith(result);
  site.eraseFromParent();
}

}  // namespace kv::importer
