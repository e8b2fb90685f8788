#include "importer/host/sequencing.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>

namespace kv::importer::host {
namespace {

struct Effects {
  bool reads = false, writes = false;
};

// Of the memory that outlasts the call.
void add_effects(llvm::Function& callee, Survey& survey, Effects& effects) {
  for (llvm::GlobalValue* named : all_references_of(callee)) {
    auto* function = llvm::dyn_cast<llvm::Function>(named);
    if (function == nullptr || !survey.is_own(*function)) continue;
    for (const llvm::Instruction& each : llvm::instructions(*function)) {
      const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&each);
      if (pointer == nullptr || llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(pointer))) continue;
      (llvm::isa<llvm::LoadInst>(each) ? effects.reads : effects.writes) = true;
    }
  }
}

// It runs before the call, and yet stands after the call's start.
bool is_among_arguments(const llvm::Instruction& each, const llvm::CallBase& site) {
  const llvm::DebugLoc &place = each.getDebugLoc(), &start = site.getDebugLoc();
  return place && start && std::pair(place.getLine(), place.getCol()) >= std::pair(start.getLine(), start.getCol());
}

Effects effects_of(llvm::Value* argument, const llvm::CallBase& site, Survey& survey) {
  Effects effects;
  llvm::SetVector<llvm::Value*> parts;
  parts.insert(argument);
  for (size_t i = 0; i < parts.size(); ++i) {
    auto* each = llvm::dyn_cast<llvm::Instruction>(parts[i]);
    if (each == nullptr || llvm::isa<llvm::PHINode>(each) || !is_among_arguments(*each, site)) continue;
    parts.insert(each->value_op_begin(), each->value_op_end());
    effects.reads = effects.reads || llvm::isa<llvm::LoadInst>(each);
    const auto* call = llvm::dyn_cast<llvm::CallBase>(each);
    if (call != nullptr && call->getCalledFunction() != nullptr && survey.is_own(*call->getCalledFunction()))
      add_effects(*call->getCalledFunction(), survey, effects);
  }
  return effects;
}

}  // namespace

std::vector<unsigned> unsequenced_arguments(const llvm::CallBase& site, Survey& survey) {
  if (site.arg_size() < 2 || !survey.is_own(*site.getFunction())) return {};
  std::vector<Effects> effects;
  for (llvm::Value* argument : site.args()) effects.push_back(effects_of(argument, site, survey));
  const auto writers = llvm::count_if(effects, [](const Effects& each) { return each.writes; });
  std::vector<unsigned> positions;
  for (unsigned i = 0; i < effects.size(); ++i) {
    if (effects[i].reads && writers > (effects[i].writes ? 1 : 0) && site.getArgOperand(i)->getType()->isIntegerTy())
      positions.push_back(i);
  }
  return positions;
}

}  // namespace kv::importer::host
