#include "importer/host/survey.hpp"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>

#include "importer/host/linkage.hpp"

namespace kv::importer::host {
namespace {

constexpr int kHeaviestOwnFunction = 600, kHeaviestLibraryFunction = 100;

void add_references(llvm::Value* value, Globals& found) {
  if (auto* global = llvm::dyn_cast<llvm::GlobalValue>(value)) {
    found.insert(global);
  } else if (llvm::isa<llvm::ConstantExpr, llvm::ConstantAggregate>(value)) {
    for (llvm::Value* part : llvm::cast<llvm::User>(value)->operands()) add_references(part, found);
  }
}

// Adds the function or variable that holds `user`, and in turn all that name that.
void add_holders(const llvm::User* user, std::set<const llvm::Value*>& found) {
  std::vector<const llvm::User*> pending{user};
  while (!pending.empty()) {
    const llvm::User* next = pending.back();
    pending.pop_back();
    if (const auto* instruction = llvm::dyn_cast<llvm::Instruction>(next)) next = instruction->getFunction();
    if (found.insert(next).second) pending.insert(pending.end(), next->user_begin(), next->user_end());
  }
}

// A stub fills an array with the address of each parameter, in order.
std::vector<llvm::Type*> parameter_types(const llvm::Function& stub) {
  std::vector<llvm::Type*> types;
  for (const llvm::Instruction& instruction : llvm::instructions(stub)) {
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    const auto* entry = store ? llvm::dyn_cast<llvm::GetElementPtrInst>(store->getPointerOperand()) : nullptr;
    if (!entry || !entry->getSourceElementType()->isPointerTy()) continue;
    const auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(store->getValueOperand());
    const auto* argument = llvm::dyn_cast<llvm::Argument>(store->getValueOperand());
    types.push_back(alloca ? alloca->getAllocatedType() : argument ? argument->getParamByValType() : nullptr);
  }
  return types;
}

bool fills_arguments(const llvm::User& user) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&user);
  const llvm::Function* callee = call ? call->getCalledFunction() : nullptr;
  if (!callee) return false;
  const FunctionName name = name_of(*callee);
  return name.scope.empty() && llvm::is_contained({"cudaMalloc", "cudaMallocManaged", "cudaGetDeviceProperties",
                                                   "cudaGetDeviceProperties_v2", "cudaDeviceGetAttribute"},
                                                  name.base);
}

// False if the address is used for anything but reading and writing on the spot.
bool find_writes(const llvm::Value& address, std::vector<const llvm::User*>& writes) {
  return llvm::all_of(address.uses(), [&](const llvm::Use& use) {
    const llvm::User* user = use.getUser();
    if (llvm::isa<llvm::GEPOperator>(user)) return find_writes(*user, writes);
    if (llvm::isa<llvm::LoadInst>(user) || (llvm::isa<llvm::MemTransferInst>(user) && use.getOperandNo() == 1))
      return true;
    writes.push_back(user);
    return llvm::isa<llvm::StoreInst>(user) ? use.getOperandNo() == 1
                                            : llvm::isa<llvm::MemIntrinsic>(user) || fills_arguments(*user);
  });
}

}  // namespace

// The host's stand-in for a variable of the device has an undefined initialiser.
bool has_own_value(const llvm::GlobalVariable& variable) {
  return variable.hasDefinitiveInitializer() && !llvm::isa<llvm::UndefValue>(variable.getInitializer()) &&
         !variable.hasAppendingLinkage();
}

bool frees_all(llvm::StringRef name) {
  return name == "cudaDeviceReset" || name.starts_with("cuCtxDestroy") || name.starts_with("cuDevicePrimaryCtxReset");
}

bool frees(llvm::StringRef name) {
  name.consume_back("_ptsz");
  return llvm::is_contained(
             {"cudaFree", "cudaFreeAsync", "cudaFreeHost", "cuMemFree_v2", "cuMemFreeAsync", "cuMemFreeHost"}, name) ||
         frees_all(name);
}

Globals references_of(llvm::GlobalValue& global) {
  Globals found;
  if (auto* function = llvm::dyn_cast<llvm::Function>(&global)) {
    for (llvm::Instruction& instruction : llvm::instructions(*function)) {
      for (llvm::Value* operand : instruction.operands()) add_references(operand, found);
    }
  } else {
    for (llvm::Value* operand : global.operands()) add_references(operand, found);
  }
  return found;
}

Globals all_references_of(llvm::GlobalValue& global) {
  Globals found;
  found.insert(&global);
  for (size_t i = 0; i < found.size(); ++i) found.set_union(references_of(*found[i]));
  return found;
}

Survey::Survey(llvm::Module& module, Places& places) : module_(module), places_(places) {
  const llvm::Function* main = module.getFunction("main");
  has_main_ = main && !main->isDeclaration();
  find_sheltered();
  for (const llvm::Function& function : module) {
    makes_pointers_ |=
        is_own(function) && llvm::any_of(llvm::instructions(function), llvm::IsaPred<llvm::IntToPtrInst>);
    if (frees(function.getName())) add_holders(&function, freeing_);
  }
  may_free_through_pointer_ = llvm::any_of(
      module, [&](const llvm::Function& function) { return leads_to_free(&function) && function.hasAddressTaken(); });
  for (const llvm::Function& function : module) {
    std::string kernel = function.isDeclaration() ? "" : device_name(function);
    if (kernel.empty()) continue;
    stubs_[&function] = {std::move(kernel), parameter_types(function)};
    add_holders(&function, leading_);
  }
  find_indirect_callers();
  for (const llvm::Value* leading : leading_) {
    for (const llvm::Use& use : leading->uses()) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
      if (!call || !(call->isCallee(&use) || stub(call->getFunction()))) add_holders(use.getUser(), taking_);
    }
  }
}

// A call through a pointer leads to a launch if a launcher of its type has its address taken. Of a library's such
// calls, only those of std::function count: the others are given their target, by a function that leads to a launch
// itself.
void Survey::find_indirect_callers() {
  for (size_t before = 0; std::exchange(before, leading_.size()) != leading_.size();) {
    launchers_with_address_.clear();
    std::set<const llvm::FunctionType*> types;
    for (const llvm::Function& function : module_) {
      if (!leads_to_launch(&function) || stub(&function) || !function.hasAddressTaken()) continue;
      launchers_with_address_.push_back(&function);
      types.insert(function.getFunctionType());
    }
    if (types.empty()) return;
    const auto may_call_one = [&](const llvm::Instruction& instruction) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      return call && call->isIndirectCall() && types.contains(call->getFunctionType());
    };
    for (const llvm::Function& function : module_) {
      if (leads_to_launch(&function) || llvm::none_of(llvm::instructions(function), may_call_one)) continue;
      if (is_own(function) || name(function).scope.starts_with("std::function<")) add_holders(&function, leading_);
    }
  }
}

const Stub* Survey::stub(const llvm::Value* function) const {
  const auto found = stubs_.find(function);
  return found == stubs_.end() ? nullptr : &found->second;
}

void Survey::find_sheltered() {
  std::optional<bool> is_whole_program;  // it takes a search of CUDA's headers
  const auto is_shared = [&](const llvm::GlobalValue& global) {
    if (global.hasLocalLinkage()) return false;
    if (!is_whole_program) is_whole_program = has_main_ && !calls_other_files(module_, places_.library_folders());
    return !*is_whole_program;
  };
  for (llvm::GlobalVariable& variable : module_.globals()) {
    std::vector<const llvm::User*> writes;
    if (!has_own_value(variable) || variable.isConstant() || is_shared(variable) || !find_writes(variable, writes))
      continue;
    std::set<const llvm::Value*> writers;
    for (const llvm::User* write : writes) add_holders(write, writers);
    const auto is_called_directly = [&](const llvm::Value* writer) {
      const auto* function = llvm::dyn_cast<llvm::Function>(writer);
      return function && (function->getName() == "main" || !is_shared(*function)) && !function->hasAddressTaken();
    };
    if (std::ranges::all_of(writers, is_called_directly)) writers_[&variable] = std::move(writers);
  }
}

bool Survey::is_read_only(llvm::GlobalVariable& variable) const {
  const auto found = writers_.find(&variable);
  return found != writers_.end() ? found->second.empty() : variable.isConstant() && has_own_value(variable);
}

std::vector<llvm::GlobalVariable*> Survey::sheltered_written_by(const llvm::Function& function) const {
  std::vector<llvm::GlobalVariable*> written;
  for (const auto& [variable, writers] : writers_) {
    if (writers.contains(&function)) written.push_back(variable);
  }
  return written;
}

const Body& Survey::body(llvm::Function& function) { return bodies_.try_emplace(&function, function).first->second; }

const FunctionName& Survey::name(const llvm::Function& function) {
  const auto [entry, is_new] = names_.try_emplace(&function);
  if (is_new) entry->second = name_of(function);
  return entry->second;
}

bool Survey::is_own(const llvm::Function& function) {
  const llvm::DISubprogram* source = function.getSubprogram();
  return source && !function.isDeclaration() && !places_.is_library(source->getFile());
}

bool Survey::hands_out_pointers(llvm::Function& function) {
  const auto [entry, is_new] = handing_out_.try_emplace(&function, false);
  if (!is_new || !is_own(function)) return entry->second;
  const auto stores_pointer = [](const llvm::Instruction& instruction) {
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&instruction);
    if (!copy && !(store && holds_pointer(store->getValueOperand()->getType()))) return false;
    return !llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(copy ? copy->getDest() : store->getPointerOperand()));
  };
  const auto passes_pointers = [&](llvm::GlobalValue* named) {
    if (auto* callee = llvm::dyn_cast<llvm::Function>(named)) {
      return is_own(*callee) && (holds_pointer(callee->getReturnType()) || callee->hasStructRetAttr() ||
                                 llvm::any_of(llvm::instructions(*callee), stores_pointer));
    }
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(named);
    return variable && variable->hasInitializer() && !variable->isConstant() &&
           may_hold_address(variable->getValueType());
  };
  return entry->second = llvm::any_of(all_references_of(function), passes_pointers);
}

bool Survey::may_hold_address(const llvm::Type* type) const {
  return type->isPointerTy() || (makes_pointers_ && type->isIntegerTy(64)) ||
         llvm::any_of(type->subtypes(), [&](const llvm::Type* part) { return may_hold_address(part); });
}

std::vector<llvm::Function*> Survey::pointer_setters() {
  std::set<const llvm::Value*> users;
  for (llvm::GlobalVariable& variable : module_.globals()) {
    if (variable.isConstant() || variable.hasAppendingLinkage() || !variable.hasInitializer() ||
        !may_hold_address(variable.getValueType()))
      continue;
    std::set<const llvm::Value*> its_users;
    add_holders(&variable, its_users);
    if (std::ranges::any_of(its_users, [&](const llvm::Value* user) { return leads_to_launch(user); }))
      users.merge(its_users);
  }
  std::vector<llvm::Function*> setters;
  for (llvm::Function& function : module_) {
    const bool has_unseen_callers =
        function.hasAddressTaken() || (is_visible(function) && !function.isDiscardableIfUnused());
    if (users.contains(&function) && has_unseen_callers && !leads_to_launch(&function)) setters.push_back(&function);
  }
  return setters;
}

bool Survey::is_cheap(llvm::Function& function) {
  return weight(function) <= (is_own(function) ? kHeaviestOwnFunction : kHeaviestLibraryFunction);
}

// About the steps that running it takes, up to just past the limit.
int Survey::weight(llvm::Function& function) {
  constexpr int kTooHeavy = kHeaviestOwnFunction + 1;
  if (function.isDeclaration()) return 0;
  const auto [entry, is_new] = weights_.try_emplace(&function, kTooHeavy);
  if (!is_new || function.getInstructionCount() > 4 * kTooHeavy) return entry->second;
  const llvm::LoopInfo& loops = body(function).loops;
  int total = 0;
  for (llvm::BasicBlock& block : function) {
    if (block.isLandingPad() || llvm::isa<llvm::UnreachableInst>(block.getTerminator())) continue;
    for (llvm::Instruction& instruction : block) {
      if (llvm::isa<llvm::FreezeInst>(instruction)) continue;
      int steps = 1;
      if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
        llvm::Function* callee = call->getCalledFunction();
        steps += callee ? std::min(weight(*callee), kHeaviestLibraryFunction) : kHeaviestLibraryFunction;
      }
      total += steps << std::min(2 * loops.getLoopDepth(&block), 10U);
      if (total >= kTooHeavy) return kTooHeavy;
    }
  }
  return entry->second = total;
}

Survey::Handler Survey::handler(const llvm::BasicBlock& landing_pad) {
  const auto [entry, is_new] = handlers_.try_emplace(&landing_pad);
  if (!is_new) return entry->second;
  for (const llvm::BasicBlock* block : llvm::depth_first(&landing_pad)) {
    entry->second.may_return |= llvm::isa<llvm::ReturnInst>(block->getTerminator());
    for (const llvm::Instruction& instruction : *block) {
      for (const llvm::Value* operand : instruction.operands()) entry->second.may_launch |= leads_to_launch(operand);
    }
  }
  return entry->second;
}

}  // namespace kv::importer::host
