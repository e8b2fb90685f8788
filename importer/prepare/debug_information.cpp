#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/NoFolder.h>

#include "importer/prepare/layout.hpp"
#include "importer/prepare/steps.hpp"
#include "importer/prepare/temporaries.hpp"
#include "importer/support/primitives.hpp"

namespace kv::importer {
namespace {

// Clang puts a store at its `=`, and a member at its name. A report should underline `a[i].x` from its start.
void move_to_operand(llvm::Instruction& access, const llvm::Value* pointer) {
  while (const auto* step = llvm::dyn_cast_or_null<llvm::GetElementPtrInst>(pointer)) {
    const llvm::DebugLoc &inner = step->getDebugLoc(), &outer = access.getDebugLoc();
    if (!inner || !outer || inner->getFile() != outer->getFile() || inner.getLine() > outer.getLine()) return;
    access.setDebugLoc(inner);
    pointer = step->getPointerOperand();
  }
}

// Clang writes `poison` for a constant operation that faults, such as `1 << 40`, and LLVM would choose a value for it.
void pin_poison(llvm::Instruction& user) {
  for (llvm::Use& operand : user.operands()) {
    llvm::Type* type = operand->getType();
    if (!llvm::isa<llvm::PoisonValue>(operand) || !type->isIntegerTy()) continue;
    const auto* phi = llvm::dyn_cast<llvm::PHINode>(&user);
    llvm::IRBuilder<llvm::NoFolder> builder(phi != nullptr ? phi->getIncomingBlock(operand)->getTerminator() : &user);
    operand.set(builder.CreateTrunc(builder.CreateSDiv(builder.getInt64(1), builder.getInt64(0)), type));
  }
}

// Clang narrows a shift's count to the type of the value, which would hide one that is out of range.
void pin_shift(llvm::Instruction& shift) {
  auto* narrow = shift.isShift() ? llvm::dyn_cast<llvm::TruncInst>(shift.getOperand(1)) : nullptr;
  if (narrow == nullptr || !narrow->getName().starts_with("sh_prom")) return;
  llvm::IRBuilder<> builder(&shift);
  llvm::Value* count = narrow->getOperand(0);
  llvm::Value* fits =
      builder.CreateICmpULT(count, llvm::ConstantInt::get(count->getType(), shift.getType()->getScalarSizeInBits()));
  shift.setOperand(1, builder.CreateSelect(fits, narrow, llvm::Constant::getAllOnesValue(shift.getType())));
}

// nvcc converts a float to 32 bits first, so a narrower result wraps where LLVM's would be undefined.
void widen_conversion(llvm::Instruction& each) {
  if (!llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(each) ||
      !(each.getType()->isIntegerTy(8) || each.getType()->isIntegerTy(16)))
    return;
  llvm::IRBuilder<llvm::NoFolder> builder(&each);
  llvm::Value* wide =
      builder.CreateCast(llvm::cast<llvm::CastInst>(each).getOpcode(), each.getOperand(0), builder.getInt32Ty());
  each.replaceAllUsesWith(builder.CreateTrunc(wide, each.getType()));
}

bool is_address_kept(const llvm::Value& pointer) {
  return llvm::any_of(pointer.users(), [&](const llvm::User* user) {
    if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(user)) return store->getValueOperand() == &pointer;
    if (llvm::isa<llvm::GetElementPtrInst>(user)) return is_address_kept(*user);
    return !llvm::isa<llvm::LoadInst, llvm::MemIntrinsic>(user);
  });
}

using Scopes = std::map<const llvm::Value*, const llvm::DIScope*>;  // of the locals that are declared

bool lies_in(const llvm::DIScope* scope, const llvm::DIScope* block) {
  while (scope != nullptr && scope != block) scope = scope->getScope();
  return scope != nullptr;
}

bool is_destructor(const llvm::Function* callee) {
  return callee != nullptr && (callee->getName().ends_with("D1Ev") || callee->getName().ends_with("D2Ev"));
}

// Whether it is after the block, and may reach a local of that block through a pointer.
bool is_outside(const llvm::Instruction& each, const llvm::DIScope* block, const Scopes& scopes) {
  const llvm::DebugLoc& place = each.getDebugLoc();
  if (!place || place.getLine() == 0 || lies_in(place->getScope(), block)) return false;
  if (const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&each))
    return !llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(pointer));
  const auto* site = llvm::dyn_cast<llvm::CallInst>(&each);
  if (site == nullptr || site->arg_empty()) return site != nullptr;
  // Clang puts the block's own destructors outside it.
  const auto subject = scopes.find(llvm::getUnderlyingObject(site->getArgOperand(0)));
  return subject != scopes.end() ? !lies_in(subject->second, block) : !is_destructor(site->getCalledFunction());
}

// On each path from its declaration, the first access or call after its block. Only a pointer that is kept can reach
// it there.
std::vector<llvm::Instruction*> ends_of_life(const llvm::Value* local, llvm::Instruction& start, const Scopes& scopes) {
  const llvm::DIScope* block = scopes.at(local);
  if (!llvm::isa<llvm::DILexicalBlock>(block) || local->getName().starts_with("retval") || !is_address_kept(*local))
    return {};
  std::vector<llvm::Instruction*> ends, pending{&start};
  for (std::set<const llvm::BasicBlock*> seen; !pending.empty();) {
    llvm::Instruction* next = pending.back();
    pending.pop_back();
    while (!next->isTerminator() && !is_outside(*next, block, scopes)) next = next->getNextNode();
    if (!next->isTerminator()) {
      ends.push_back(next);
      continue;
    }
    for (llvm::BasicBlock* successor : llvm::successors(next)) {
      if (seen.insert(successor).second) pending.push_back(&successor->front());
    }
  }
  return ends;
}

using Marks = std::vector<std::pair<llvm::Value*, llvm::Instruction*>>;  // each stands before its instruction

bool is_in_library(const llvm::Value& local, Places& places) {
  return llvm::none_of(local.users(), [&](const llvm::User* user) {
    const llvm::DebugLoc& place = llvm::cast<llvm::Instruction>(user)->getDebugLoc();
    return place && !places.is_library(place->getFile());
  });
}

void mark_restricted(llvm::Value& variable) {
  for (llvm::User* user : variable.users()) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(user);
    if (store == nullptr || store->getPointerOperand() != &variable) continue;
    llvm::IRBuilder<> builder(store);
    store->setOperand(0, call(builder, Primitive::Restrict, store->getOperand(0)->getType(), store->getOperand(0)));
  }
}

// Wherever the address leaves the function's sight, and at any store after the one that initialises a scalar.
void mark_read_only(llvm::Instruction& address) {
  const auto is_target = [](const llvm::Use& use) {
    return llvm::isa<llvm::StoreInst>(use.getUser()) && use.getOperandNo() == 1;
  };
  const auto* local = llvm::dyn_cast<llvm::AllocaInst>(&address);
  const bool is_set_again =
      local != nullptr && !local->getAllocatedType()->isArrayTy() && llvm::count_if(address.uses(), is_target) > 1;
  for (llvm::Use* use : llvm::to_vector(llvm::make_pointer_range(address.uses()))) {
    auto* user = llvm::cast<llvm::Instruction>(use->getUser());
    if (llvm::isa<llvm::GetElementPtrInst>(user)) mark_read_only(*user);
    const bool is_passed =
        llvm::isa<llvm::CallInst>(user) && !llvm::isa<llvm::IntrinsicInst>(user) && !primitive_of(user);
    if (!is_passed && !(llvm::isa<llvm::StoreInst>(user) && (is_set_again || !is_target(*use)))) continue;
    llvm::IRBuilder<> builder(user);
    use->set(call(builder, Primitive::ReadOnly, address.getType(), &address));
  }
}

}  // namespace

void read_debug_information(llvm::Function& function, Places& places, std::vector<Variable>& locals) {
  std::map<const llvm::Value*, size_t> numbers;
  std::vector<llvm::AllocaInst*> allocas;
  Marks starts, ends;  // of the lives of locals
  Scopes scopes;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    for (const llvm::DbgVariableRecord& record : llvm::filterDbgVars(each.getDbgRecordRange())) {
      if (!record.isDbgDeclare() || !llvm::isa_and_nonnull<llvm::AllocaInst>(record.getAddress())) continue;
      scopes[record.getAddress()] = record.getVariable()->getScope()->getNonLexicalBlockFileScope();
      if (!record.getVariable()->isParameter()) starts.emplace_back(record.getAddress(), &each);
    }
  }
  for (const auto& [local, start, its_ends, block] : find_temporaries(function)) {
    if (!is_address_kept(*local) || is_in_library(*local, places)) continue;
    starts.emplace_back(local, start);
    if (block != nullptr) scopes[local] = block;
    for (llvm::Instruction* end : its_ends) ends.emplace_back(local, end);
  }
  for (const auto& [local, start] : starts) {
    if (!scopes.contains(local) || places.is_library(scopes.at(local)->getFile())) continue;
    for (llvm::Instruction* end : ends_of_life(local, *start, scopes)) ends.emplace_back(local, end);
  }
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (auto* local = llvm::dyn_cast<llvm::AllocaInst>(&each)) {
      numbers[allocas.emplace_back(local)] = locals.size();
      locals.push_back({local->getName().starts_with("retval") ? "result" : source_name(*local)});
    }
    for (const llvm::DbgVariableRecord& record : llvm::filterDbgVars(each.getDbgRecordRange())) {
      const auto number = numbers.find(record.isDbgDeclare() ? record.getAddress() : nullptr);
      if (number == numbers.end()) continue;
      locals[number->second] = {record.getVariable()->getName().str(), record.getVariable()->getType(),
                                places.is_library(record.getVariable()->getFile())};
    }
    each.dropDbgRecords();
    move_to_operand(each, llvm::getLoadStorePointerOperand(&each));
    if (const llvm::DebugLoc& place = each.getDebugLoc();
        place && (place.getLine() == 0 || places.is_library(place->getFile()))) {
      each.setDebugLoc({});
    }
    pin_poison(each);
    pin_shift(each);
    widen_conversion(each);
  }

  const auto forget = [&](llvm::Value* local, llvm::Instruction* before, bool is_end) {
    llvm::IRBuilder<> builder(before);
    std::vector<llvm::Value*> operands{local, builder.getInt64(numbers.at(local))};
    if (is_end) operands.push_back(builder.getTrue());
    call(builder, Primitive::Forget, builder.getVoidTy(), operands);
  };
  for (const auto& [local, before] : ends) forget(local, before, true);
  for (const auto& [local, before] : starts) forget(local, before, false);
  for (llvm::AllocaInst* local : allocas) {
    if (is_restricted(locals[numbers.at(local)].type)) mark_restricted(*local);
    const Variable& variable = locals[numbers.at(local)];
    if (!variable.may_stay_unset && is_plain_constant(variable.type)) mark_read_only(*local);
    forget(local, local->getNextNode(), false);
    // So that an access through a pointer that outlives the call is a fault.
    for (llvm::BasicBlock& block : function) {
      if (llvm::isa<llvm::ReturnInst>(block.getTerminator())) forget(local, block.getTerminator(), true);
    }
  }
}

}  // namespace kv::importer
