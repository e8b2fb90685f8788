#include "importer/host/sequencing.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace kv::importer::host {
namespace {

using Code = llvm::SetVector<llvm::Instruction*>;

struct Effects {
  std::set<const llvm::Value*> read, written;
};

// The variable or parameter that the pointer is reached from.
const llvm::Value* root_of(const llvm::Value* pointer) {
  pointer = llvm::getUnderlyingObject(pointer, 0);
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(pointer);
  return load != nullptr ? root_of(load->getPointerOperand()) : pointer;
}

void add_accesses(const llvm::Instruction& each, Effects& effects) {
  if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst, llvm::LoadInst>(each))
    effects.read.insert(root_of(each.getOperand(0)));
  if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst, llvm::MemIntrinsic>(each))
    effects.written.insert(root_of(each.getOperand(0)));
  if (llvm::isa<llvm::MemTransferInst>(each)) effects.read.insert(root_of(each.getOperand(1)));
  if (llvm::isa<llvm::StoreInst>(each)) effects.written.insert(root_of(each.getOperand(1)));
}

bool is_temporary(const llvm::Value& object) {
  return llvm::isa<llvm::AllocaInst>(object) &&
         (object.getName().contains("tmp") || object.getName().contains("coerce"));
}

// Any other gives a result that may be anything.
bool is_examined(llvm::Function* function, Survey& survey) {
  return function != nullptr && !function->isDeclaration() &&
         (survey.is_own(*function) || (survey.name(*function).scope.starts_with("std") && survey.is_cheap(*function)));
}

Effects effects_of(llvm::Instruction& each, Survey& survey) {
  Effects effects, inside;
  add_accesses(each, effects);
  auto* call = llvm::dyn_cast<llvm::CallBase>(&each);
  if (call != nullptr && is_examined(call->getCalledFunction(), survey)) {
    for (llvm::GlobalValue* named : all_references_of(*call->getCalledFunction())) {
      auto* function = llvm::dyn_cast<llvm::Function>(named);
      if (!is_examined(function, survey)) continue;
      survey.body(*function);  // so that its parameters are no longer kept in locals
      for (const llvm::Instruction& inner : llvm::instructions(*function)) add_accesses(inner, inside);
    }
  }
  for (const auto kind : {&Effects::read, &Effects::written}) {
    for (const llvm::Value* root : inside.*kind) {
      if (llvm::isa<llvm::GlobalVariable>(root)) (effects.*kind).insert(root);
      if (!llvm::isa<llvm::Argument, llvm::PHINode>(root)) continue;
      for (const llvm::Value* argument : call->args()) {
        if (argument->getType()->isPointerTy()) (effects.*kind).insert(root_of(argument));
      }
    }
    std::erase_if(effects.*kind, [](const llvm::Value* object) { return is_temporary(*object); });
  }
  return effects;
}

bool continues_expression(const llvm::BasicBlock& block) {
  return llvm::any_of(std::array{"cond.", "land.", "lor.", "invoke.cont"},
                      [&](const char* start) { return block.getName().starts_with(start); });
}

// They come just before the call, and yet stand after its start.
Code code_of_arguments(llvm::CallBase& site) {
  const auto position = [](const llvm::DebugLoc& place) { return std::pair(place.getLine(), place.getCol()); };
  Code code;
  for (llvm::Instruction* each = &site; site.getDebugLoc();) {
    if (each->getPrevNode() == nullptr && !continues_expression(*each->getParent())) break;
    each = each->getPrevNode() != nullptr ? each->getPrevNode() : each->getParent()->getPrevNode()->getTerminator();
    if (each->getDebugLoc() && each->getDebugLoc().getLine() > 0 &&
        position(each->getDebugLoc()) < position(site.getDebugLoc()))
      break;
    const bool keeps_parameter = llvm::isa<llvm::StoreInst>(each) && !each->getDebugLoc();
    if (!keeps_parameter) code.insert(each);
  }
  return code;
}

// The instruction, and all that it is computed from as far as `is_part` allows.
Code closure(llvm::Instruction& last, llvm::function_ref<bool(llvm::Instruction*)> is_part) {
  Code code;
  code.insert(&last);
  for (size_t i = 0; i < code.size(); ++i) {
    for (llvm::Value* operand : code[i]->operand_values()) {
      if (auto* part = llvm::dyn_cast<llvm::Instruction>(operand); part != nullptr && is_part(part)) code.insert(part);
    }
  }
  return code;
}

bool may_conflict(const Code& code, Survey& survey) {
  std::vector<Effects> effects;
  for (llvm::Instruction* each : code) effects.push_back(effects_of(*each, survey));
  const auto uses = [&](size_t user, size_t part) {
    return closure(*code[user], [&](llvm::Instruction* each) { return code.contains(each); }).contains(code[part]);
  };
  for (size_t writer = 0; writer < code.size(); ++writer) {
    const auto is_written = [&](const llvm::Value* object) { return effects[writer].written.contains(object); };
    for (size_t reader = 0; !effects[writer].written.empty() && reader < code.size(); ++reader) {
      if (llvm::any_of(effects[reader].read, is_written) && !uses(writer, reader) && !uses(reader, writer)) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<unsigned> unsequenced_operands(llvm::Instruction& operation, Survey& survey) {
  auto* site = llvm::dyn_cast<llvm::CallBase>(&operation);
  const unsigned count = site != nullptr ? site->arg_size() : operation.getNumOperands();
  if (count < 2 || !survey.is_own(*operation.getFunction())) return {};
  // What a variable has been given comes from an earlier statement.
  const Body& body = survey.body(*operation.getFunction());
  const auto is_unnamed = [&](llvm::Instruction* each) {
    return !body.variables.contains(each) &&
           (!llvm::isa<llvm::PHINode>(each) || continues_expression(*each->getParent()));
  };
  const Code code = site != nullptr ? code_of_arguments(*site) : closure(operation, is_unnamed);
  if (llvm::none_of(code, llvm::IsaPred<llvm::CallBase>) || !may_conflict(code, survey)) return {};
  std::vector<unsigned> positions;
  for (unsigned i = 0; i < count; ++i) {
    auto* operand = llvm::dyn_cast<llvm::Instruction>(operation.getOperand(i));
    if (operand != nullptr && (code.contains(operand) || is_temporary(*operand))) positions.push_back(i);
  }
  return positions;
}

}  // namespace kv::importer::host
