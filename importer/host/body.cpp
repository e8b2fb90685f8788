// Prepares a function for running.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "importer/host/survey.hpp"

namespace kv::importer::host {
namespace {

void find_variables(llvm::Function& function, Body& body) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    for (llvm::DbgVariableRecord& record : llvm::filterDbgVars(instruction.getDbgRecordRange())) {
      const llvm::Value* address = record.isDbgDeclare() ? record.getAddress() : nullptr;
      if (!address) continue;
      const Variable variable{record.getVariable()->getName().str(), record.getVariable()->getType()};
      body.variables[address] = body.by_alloca_name[address->getName().str()] = variable;
    }
  }
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    if (!store || !body.variables.contains(store->getPointerOperand())) continue;
    const Variable variable = body.variables.lookup(store->getPointerOperand());
    body.variables.try_emplace(store->getValueOperand(), variable);
    if (const auto* cast = llvm::dyn_cast<llvm::CastInst>(store->getValueOperand())) {
      body.variables.try_emplace(cast->getOperand(0), Variable{variable.name});
    }
  }
}

// Promotion would give a variable that is unset on one path the value of the other.
void promote_scalars(llvm::Function& function, llvm::DominatorTree& dominators, Body& body) {
  std::vector<llvm::AllocaInst*> scalars;
  for (llvm::Instruction& instruction : function.getEntryBlock()) {
    auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (alloca && alloca->getAllocatedType()->isSingleValueType() && llvm::isAllocaPromotable(alloca)) {
      scalars.push_back(alloca);
    }
  }
  for (llvm::AllocaInst* alloca : scalars) {
    const auto next = std::next(alloca->getIterator());
    auto* unset = new llvm::FreezeInst(llvm::PoisonValue::get(alloca->getAllocatedType()), "", next);
    new llvm::StoreInst(unset, alloca, next);
    const Variable variable = body.variable(*alloca);
    body.variables[unset] = variable;
  }
  // New instructions may get the addresses of deleted ones.
  for (llvm::AllocaInst* alloca : scalars) {
    body.variables.erase(alloca);
    for (const llvm::User* user : alloca->users()) body.variables.erase(user);
  }
  llvm::PromoteMemToReg(scalars, dominators);
}

}  // namespace

Body::Body(llvm::Function& function) {
  find_variables(function, *this);
  llvm::DominatorTree dominators(function);
  promote_scalars(function, dominators, *this);
  loops.analyze(dominators);
  for (llvm::Loop* loop : loops) llvm::formLCSSARecursively(*loop, dominators, &loops, nullptr);
  llvm::ReversePostOrderTraversal<const llvm::Function*> blocks(&function);
  for (const llvm::BasicBlock* block : blocks) order.try_emplace(block, order.size());
  is_reducible = !llvm::containsIrreducibleCFG<const llvm::BasicBlock*>(blocks, loops);
}

Variable Body::variable(const llvm::Value& value) const {
  if (const auto found = variables.find(&value); found != variables.end()) return found->second;
  // A phi `i.0` and an argument `grid.coerce1` are named after their alloca.
  const auto found = by_alloca_name.find(value.getName().rsplit('.').first.str());
  if (found != by_alloca_name.end() && llvm::isa<llvm::PHINode, llvm::Argument>(value)) return found->second;
  return {llvm::isa<llvm::Argument>(value) ? value.getName().split('.').first.str() : "value"};
}

}  // namespace kv::importer::host
