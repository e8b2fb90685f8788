#include "importer/host/sequencing.hpp"

#include <llvm/ADT/Sequence.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace kv::importer::host {
namespace {

using Code = llvm::SetVector<llvm::Instruction*>;

struct Effects {
  std::set<const llvm::Value*> read, written;
  bool reads_anywhere = false, writes_anywhere = false;  // through a pointer that may lead to any of the others

  bool does_write() const { return writes_anywhere || !written.empty(); }
};

bool is_variable(const llvm::Value* pointer) {
  return llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(llvm::getUnderlyingObject(pointer, 0));
}

// The variable or parameter that the pointer is reached from.
const llvm::Value* root_of(const llvm::Value* pointer) {
  pointer = llvm::getUnderlyingObject(pointer, 0);
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(pointer);
  return load != nullptr ? root_of(load->getPointerOperand()) : pointer;
}

void add_accesses(const llvm::Instruction& each, Effects& effects) {
  const auto add = [&](unsigned operand, bool is_write) {
    (is_write ? effects.written : effects.read).insert(root_of(each.getOperand(operand)));
    (is_write ? effects.writes_anywhere : effects.reads_anywhere) |= !is_variable(each.getOperand(operand));
  };
  if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst, llvm::LoadInst>(each)) add(0, false);
  if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst, llvm::MemIntrinsic>(each)) add(0, true);
  if (llvm::isa<llvm::MemTransferInst>(each)) add(1, false);
  if (llvm::isa<llvm::StoreInst>(each)) add(1, true);
}

bool is_temporary(const llvm::Value& object) {
  return llvm::isa<llvm::AllocaInst>(object) &&
         (object.getName().contains("tmp") || object.getName().contains("coerce"));
}

// With the variables whose addresses the function puts in it, or gives to its constructor or methods.
void add_reached(const llvm::Value* root, const llvm::Function& function, std::set<const llvm::Value*>& roots) {
  if (!roots.insert(root).second) return;
  for (const llvm::Instruction& each : llvm::instructions(function)) {
    const auto* call = llvm::isa<llvm::IntrinsicInst>(each) ? nullptr : llvm::dyn_cast<llvm::CallBase>(&each);
    const llvm::Value* holder = call != nullptr && call->arg_size() > 1 ? call->getArgOperand(0) : nullptr;
    if (llvm::isa<llvm::StoreInst>(each)) holder = each.getOperand(1);
    if (holder == nullptr || llvm::getUnderlyingObject(holder, 0) != root) continue;
    for (const llvm::Value* operand : each.operand_values()) {
      const llvm::Value* held = llvm::getUnderlyingObject(operand, 0);
      if (llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(held)) add_reached(held, function, roots);
    }
  }
}

// As `sscanf` does. A method of a library's class is not taken to write its object.
void add_outputs(const llvm::CallBase& call, Effects& effects) {
  if (llvm::isa<llvm::IntrinsicInst>(call) || call.onlyReadsMemory()) return;
  for (const llvm::Value* argument : call.args()) {
    const llvm::Value* object = llvm::getUnderlyingObject(argument, 0);
    const auto* local = llvm::dyn_cast<llvm::AllocaInst>(object);
    const auto* global = llvm::dyn_cast<llvm::GlobalVariable>(object);
    const llvm::Function* callee = call.getCalledFunction();
    const bool is_of_c = callee == nullptr || !callee->getName().starts_with("_Z");
    if (local != nullptr ? is_of_c || local->getAllocatedType()->isIntOrPtrTy()
                         : global != nullptr && !global->isConstant() && is_of_c)
      effects.written.insert(object);
  }
}

// Any other gives a result that may be anything.
bool is_examined(llvm::Function* function, Survey& survey) {
  return function != nullptr && !function->isDeclaration() &&
         (survey.is_own(*function) || (survey.name(*function).scope.starts_with("std") && survey.is_cheap(*function)));
}

// Whether it runs code that its text does not name. A virtual method is taken to leave other arguments alone.
bool calls_unnamed(const llvm::CallBase& call, Survey& survey) {
  if (llvm::Function* callee = call.getCalledFunction())
    return survey.name(*callee).base == "operator()" && survey.name(*callee).scope.starts_with("std");
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(call.getCalledOperand());
  return !call.isInlineAsm() && (load == nullptr || !load->getPointerOperand()->getName().starts_with("vfn"));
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
  } else if (call != nullptr) {
    add_outputs(*call, effects);
  }
  for (const auto kind : {&Effects::read, &Effects::written}) {
    for (const llvm::Value* root : inside.*kind) {
      if (llvm::isa<llvm::GlobalVariable>(root)) (effects.*kind).insert(root);
      if (!llvm::isa<llvm::Argument, llvm::PHINode>(root)) continue;
      for (const llvm::Value* argument : call->args()) {
        if (!argument->getType()->isPointerTy()) continue;
        add_reached(root_of(argument), *each.getFunction(), effects.*kind);
        if (!is_variable(argument) && survey.is_own(*call->getCalledFunction()))
          (kind == &Effects::read ? effects.reads_anywhere : effects.writes_anywhere) = true;
      }
    }
    std::erase_if(effects.*kind, [](const llvm::Value* object) { return is_temporary(*object); });
  }
  effects.writes_anywhere |= call != nullptr && calls_unnamed(*call, survey);
  return effects;
}

bool continues_expression(const llvm::BasicBlock& block) {
  return llvm::any_of(std::array{"cond.", "land.", "lor.", "invoke.cont"},
                      [&](const char* start) { return block.getName().starts_with(start); });
}

// They come just before the call, and yet stand after its start.
Code code_of_arguments(llvm::CallBase& site, Survey& survey) {
  const auto position = [](const llvm::DebugLoc& place) { return std::pair(place.getLine(), place.getCol()); };
  Code code;
  for (llvm::Instruction* each = &site; site.getDebugLoc();) {
    if (each->getPrevNode() == nullptr && !continues_expression(*each->getParent())) break;
    each = each->getPrevNode() != nullptr ? each->getPrevNode() : each->getParent()->getPrevNode()->getTerminator();
    if (each->getDebugLoc() && each->getDebugLoc().getLine() > 0 &&
        position(each->getDebugLoc()) < position(site.getDebugLoc()))
      break;
    const bool keeps_parameter = llvm::isa<llvm::StoreInst>(each) && !each->getDebugLoc();
    // All the statements of a macro stand at one place.
    auto* call = llvm::dyn_cast<llvm::CallBase>(each);
    const bool is_statement = call != nullptr && call->use_empty() && !llvm::isa<llvm::IntrinsicInst>(call) &&
                              !is_examined(call->getCalledFunction(), survey);
    if (!keeps_parameter && !is_statement) code.insert(each);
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

// What the code writes, if one part writes what another uses, and neither needs the other's result.
std::optional<llvm::SetVector<llvm::Value*>> conflicts_in(const Code& code, Survey& survey) {
  std::vector<Effects> effects;
  for (llvm::Instruction* each : code) effects.push_back(effects_of(*each, survey));
  const auto uses = [&](size_t user, size_t part) {
    return closure(*code[user], [&](llvm::Instruction* each) { return code.contains(each); }).contains(code[part]);
  };
  const auto conflicts = [&](size_t writer, size_t other) {
    const auto is_written = [&](const llvm::Value* object) { return effects[writer].written.contains(object); };
    const bool both_write = llvm::isa<llvm::CallBase>(code[writer]) && llvm::any_of(effects[other].written, is_written);
    const bool may_meet =
        effects[other].reads_anywhere || (effects[writer].writes_anywhere && !effects[other].read.empty());
    return (both_write || may_meet || llvm::any_of(effects[other].read, is_written)) && !uses(writer, other) &&
           !uses(other, writer);
  };
  const bool has_conflict = llvm::any_of(llvm::seq(code.size()), [&](size_t writer) {
    return effects[writer].does_write() &&
           llvm::any_of(llvm::seq(code.size()), [&](size_t other) { return conflicts(writer, other); });
  });
  if (!has_conflict) return std::nullopt;
  llvm::SetVector<llvm::Value*> written;
  // In the order of the text, so that every run gives the same names.
  const auto add = [&](llvm::Value& value) {
    if (llvm::any_of(effects, [&](const Effects& each) { return each.written.contains(&value); }))
      written.insert(&value);
  };
  llvm::Function& function = *code[0]->getFunction();
  llvm::for_each(function.getParent()->globals(), add);
  llvm::for_each(function.args(), add);
  llvm::for_each(llvm::instructions(function), add);
  return written;
}

// Whether it is an earlier statement of the same macro. An assignment or `x--` among the arguments gives them a value.
bool is_store_before(llvm::Instruction& each, const llvm::Instruction& operation, const Code& expression) {
  if (!llvm::isa<llvm::StoreInst>(each) || each.getDebugLoc() != operation.getDebugLoc()) return false;
  auto* value = llvm::dyn_cast<llvm::Instruction>(each.getOperand(0));
  if (value == nullptr) return true;
  auto* old = value->getNumOperands() > 0 ? llvm::dyn_cast<llvm::LoadInst>(value->getOperand(0)) : nullptr;
  return !expression.contains(value) && !expression.contains(old);
}

bool destroys_argument(const llvm::Instruction* instruction, Survey& survey) {
  const auto* call = llvm::dyn_cast_or_null<llvm::CallBase>(instruction);
  return call != nullptr && call->getCalledFunction() != nullptr && call->arg_size() == 1 &&
         is_temporary(*call->getArgOperand(0)) && survey.is_own(*call->getCalledFunction()) &&
         survey.name(*call->getCalledFunction()).base.starts_with('~');
}

// Temporaries end in the reverse of the order in which they were made.
Code code_of_destructors(llvm::Instruction& last, Survey& survey) {
  Code code;
  for (llvm::Instruction* each = &last; each != nullptr; each = each->getPrevNode()) {
    if (each->isLifetimeStartOrEnd()) continue;
    if (!destroys_argument(each, survey)) break;
    code.insert(each);
  }
  return code;
}

}  // namespace

Unsequenced unsequenced_at(llvm::Instruction& operation, Survey& survey) {
  if (!survey.is_own(*operation.getFunction()) || survey.stub(operation.getFunction())) return {};
  if (destroys_argument(&operation, survey)) {
    const auto written = conflicts_in(code_of_destructors(operation, survey), survey);
    return written ? Unsequenced{.written = {written->begin(), written->end()}} : Unsequenced{};
  }
  auto* site = llvm::dyn_cast<llvm::CallBase>(&operation);
  const unsigned count = site != nullptr ? site->arg_size() : operation.getNumOperands();
  if (count < 2) return {};
  // What a variable has been given comes from an earlier statement.
  const Body& body = survey.body(*operation.getFunction());
  const auto is_unnamed = [&](llvm::Instruction* each) {
    return !body.variables.contains(each) &&
           (!llvm::isa<llvm::PHINode>(each) || continues_expression(*each->getParent()));
  };
  const Code expression = closure(operation, is_unnamed);
  Code code = site != nullptr ? code_of_arguments(*site, survey) : expression;
  if (llvm::none_of(code, llvm::IsaPred<llvm::CallBase>)) {
    code.remove_if([&](llvm::Instruction* each) { return is_store_before(*each, operation, expression); });
  }
  const auto written = conflicts_in(code, survey);
  if (!written) return {};
  Unsequenced found;
  for (llvm::Value* root : *written) {
    // One that the expression itself makes has no value on some paths.
    if (llvm::isa<llvm::AllocaInst>(root) || !llvm::is_contained(code, root)) found.written.push_back(root);
  }
  for (unsigned i = 0; i < count; ++i) {
    auto* operand = llvm::dyn_cast<llvm::Instruction>(operation.getOperand(i));
    if (operand != nullptr && (code.contains(operand) || is_temporary(*operand))) found.operands.push_back(i);
  }
  return found;
}

}  // namespace kv::importer::host
