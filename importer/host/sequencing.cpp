#include "importer/host/sequencing.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>

namespace kv::importer::host {
namespace {

using Objects = std::set<const llvm::Value*>;

struct Effects {
  llvm::Instruction* of = nullptr;
  Objects read, written;
};

// The variable or parameter that the pointer is reached from.
const llvm::Value* root_of(const llvm::Value* pointer) {
  pointer = llvm::getUnderlyingObject(pointer, 0);
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(pointer);
  return load != nullptr ? root_of(load->getPointerOperand()) : pointer;
}

void add_effects(llvm::CallBase& call, Survey& survey, Effects& effects) {
  for (llvm::GlobalValue* named : all_references_of(*call.getCalledFunction())) {
    auto* function = llvm::dyn_cast<llvm::Function>(named);
    if (function == nullptr || !survey.is_own(*function)) continue;
    survey.body(*function);  // so that its parameters are no longer kept in locals
    for (const llvm::Instruction& each : llvm::instructions(*function)) {
      const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&each);
      if (pointer == nullptr) continue;
      const llvm::Value* root = root_of(pointer);
      Objects& objects = llvm::isa<llvm::LoadInst>(each) ? effects.read : effects.written;
      if (llvm::isa<llvm::GlobalVariable>(root)) objects.insert(root);
      if (!llvm::isa<llvm::Argument, llvm::PHINode>(root)) continue;
      for (const llvm::Value* argument : call.args()) {
        if (argument->getType()->isPointerTy() && !root_of(argument)->getName().contains("tmp"))
          objects.insert(root_of(argument));
      }
    }
  }
}

// They run just before the call, and yet stand after its start. A launch's configuration comes before its arguments.
std::vector<llvm::Instruction*> code_of_arguments(llvm::CallBase& site) {
  const auto position = [](const llvm::DebugLoc& place) { return std::pair(place.getLine(), place.getCol()); };
  std::vector<llvm::Instruction*> code;
  for (llvm::Instruction* each = &site; site.getDebugLoc();) {
    llvm::BasicBlock* before = each->getParent()->getSinglePredecessor();
    if (each->getPrevNode() == nullptr && (before == nullptr || !llvm::isa<llvm::InvokeInst>(before->getTerminator())))
      break;
    each = each->getPrevNode() != nullptr ? each->getPrevNode() : before->getTerminator();
    if (!each->getDebugLoc()) continue;
    if (position(each->getDebugLoc()) < position(site.getDebugLoc())) break;
    code.push_back(each);
  }
  return code;
}

bool uses(const llvm::Instruction& user, const llvm::Instruction& part, const std::vector<llvm::Instruction*>& code) {
  return llvm::any_of(user.operand_values(), [&](const llvm::Value* operand) {
    return operand == &part ||
           (llvm::is_contained(code, operand) && uses(*llvm::cast<llvm::Instruction>(operand), part, code));
  });
}

bool may_conflict(const std::vector<llvm::Instruction*>& code, Survey& survey) {
  std::vector<Effects> all;
  for (llvm::Instruction* each : code) {
    Effects& effects = all.emplace_back(Effects{each});
    auto* call = llvm::dyn_cast<llvm::CallBase>(each);
    if (llvm::isa<llvm::LoadInst>(each)) effects.read.insert(root_of(each->getOperand(0)));
    if (call != nullptr && call->getCalledFunction() != nullptr && survey.is_own(*call->getCalledFunction()))
      add_effects(*call, survey, effects);
  }
  return llvm::any_of(all, [&](const Effects& writer) {
    return !writer.written.empty() && llvm::any_of(all, [&](const Effects& reader) {
      return &reader != &writer &&
             llvm::any_of(reader.read, [&](const llvm::Value* each) { return writer.written.contains(each); }) &&
             !uses(*writer.of, *reader.of, code) && !uses(*reader.of, *writer.of, code);
    });
  });
}

}  // namespace

std::vector<unsigned> unsequenced_arguments(llvm::CallBase& site, Survey& survey) {
  if (site.arg_size() < 2 || !survey.is_own(*site.getFunction())) return {};
  const std::vector<llvm::Instruction*> code = code_of_arguments(site);
  if (!may_conflict(code, survey)) return {};
  std::vector<unsigned> positions;
  for (unsigned i = 0; i < site.arg_size(); ++i) {
    const llvm::Value* argument = site.getArgOperand(i);
    if (llvm::is_contained(code, argument) || argument->getName().contains(".tmp")) positions.push_back(i);
  }
  return positions;
}

}  // namespace kv::importer::host
