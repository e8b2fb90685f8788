#include "importer/library/library.hpp"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/ValueMap.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "importer/library/site.hpp"
#include "importer/ptx/memory.hpp"
#include "importer/support/llvm_ir.hpp"

namespace kv::importer::library {
namespace {

bool needs_lowering(const llvm::Instruction& instruction) {
  if (const auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction))
    return !ptx::is_plain_update(update->getOperation());
  const auto* site = llvm::dyn_cast<llvm::CallInst>(&instruction);
  if (site == nullptr || primitive_of(site) || llvm::isa<llvm::MemIntrinsic>(site)) return false;
  using namespace llvm::Intrinsic;
  if (llvm::is_contained({smin, smax, umin, umax, llvm::Intrinsic::abs, llvm::Intrinsic::fabs, minnum, maxnum},
                         site->getIntrinsicID()))
    return false;
  return site->isInlineAsm() ||
         site->getCalledFunction() != nullptr;  // one with a body is modelled, or it would have been inlined
}

Values results_of(Builder& b, llvm::Instruction& instruction) {
  if (auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction)) {
    return {ptx::update_atomically(b, update->getOperation(), update->getPointerOperand(), update->getValOperand(),
                                   update->getOrdering(), update->getSyncScopeID())};
  }
  auto& call = llvm::cast<llvm::CallInst>(instruction);
  const Site site{b, call, Values(call.arg_begin(), call.arg_end())};
  if (call.isInlineAsm()) return lower_assembly(site);

  const llvm::Function& callee = *call.getCalledFunction();
  const bool is_intrinsic = callee.getIntrinsicID() != llvm::Intrinsic::not_intrinsic;
  const llvm::StringRef name = is_intrinsic ? llvm::Intrinsic::getBaseName(callee.getIntrinsicID()) : callee.getName();
  Results results = lower_runtime(site, callee);
  if (results) return *results;
  if (llvm::StringRef rest = name; is_intrinsic && rest.consume_front("llvm.")) {
    results = rest.consume_front("nvvm.") ? lower_nvvm(site, rest) : lower_intrinsic(site, rest);
  } else if (rest.consume_front("__nv_")) {
    results = lower_libdevice(site, rest);
  }
  if (results) return *results;
  if (is_intrinsic) throw Refusal{"the intrinsic `" + name.str() + "`"};
  throw Refusal{"a call of `" + name_in_source(callee) + "`, which has no body"};
}

// The members of a struct go straight to their users, so that those which nobody takes are dead.
void hand_over(Builder& b, llvm::Instruction& replaced, Values results) {
  llvm::Type* type = replaced.getType();
  if (type->isVoidTy()) return;
  if (!type->isStructTy()) return replaced.replaceAllUsesWith(b.as(results.at(0), type));
  Value* whole = llvm::Constant::getNullValue(type);
  for (unsigned i = 0; i < results.size(); ++i) {
    results[i] = b.as(results[i], type->getStructElementType(i));
    whole = b.CreateInsertValue(whole, results[i], i);
  }
  for (llvm::User* user : llvm::make_early_inc_range(replaced.users())) {
    if (auto* member = llvm::dyn_cast<llvm::ExtractValueInst>(user)) {
      member->replaceAllUsesWith(results.at(member->getIndices()[0]));
      member->eraseFromParent();
    }
  }
  replaced.replaceAllUsesWith(whole);
}

void lower(llvm::Instruction& instruction) {
  Builder b(instruction);
  // The refusal stands before whatever was written by the time that it is known, which may hold a way out.
  llvm::CallInst* start = refuse(b, b.getVoidTy(), "");
  try {
    hand_over(b, instruction, results_of(b, instruction));
  } catch (const Refusal& refusal) {
    b.SetInsertPoint(start);
    llvm::CallInst* stop = refuse(b, instruction.getType(), refusal.construct);
    if (!instruction.use_empty()) instruction.replaceAllUsesWith(stop);
  }
  start->eraseFromParent();
  instruction.eraseFromParent();
}

bool has_no_effect(const llvm::Instruction& instruction) {
  if (const auto primitive = primitive_of(&instruction)) {
    return llvm::is_contained({Primitive::Coordinate, Primitive::Arbitrary, Primitive::Math, Primitive::InSpace,
                               Primitive::Join, Primitive::Slice, Primitive::Unset},
                              *primitive);
  }
  if (instruction.isIntDivRem()) {
    const auto* divisor = llvm::dyn_cast<llvm::ConstantInt>(instruction.getOperand(1));
    return divisor != nullptr && divisor->getValue().isStrictlyPositive();
  }
  return !instruction.mayReadOrWriteMemory() && !instruction.isTerminator();
}

// The instructions that the kernel had at first, and still has.
struct IgnoresReplacement : llvm::ValueMapConfig<const Value*> {
  enum { FollowRAUW = 0 };
};
using Originals = llvm::ValueMap<const Value*, bool, IgnoresReplacement>;

void promote_registers(llvm::Function& kernel, const Originals& originals) {
  std::vector<llvm::AllocaInst*> registers;
  for (llvm::Instruction& instruction : kernel.getEntryBlock()) {
    auto* cell = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (cell != nullptr && !originals.lookup(cell)) registers.push_back(cell);
  }
  llvm::DominatorTree dominators(kernel);
  llvm::PromoteMemToReg(registers, dominators);
}

// Keeps what the user wrote, what has an effect, and what they need.
void erase_unused(llvm::Function& kernel, const Originals& originals) {
  erase_unneeded(kernel,
                 [&](const llvm::Instruction& each) { return originals.lookup(&each) || !has_no_effect(each); });
}

}  // namespace
}  // namespace kv::importer::library

void kv::importer::lower_library(llvm::Function& kernel) {
  library::Originals originals;
  std::vector<llvm::Instruction*> pending;
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    originals[&instruction] = true;
    if (library::needs_lowering(instruction)) pending.push_back(&instruction);
  }
  if (pending.empty()) return;
  for (llvm::Instruction* instruction : pending) library::lower(*instruction);
  library::promote_registers(kernel, originals);
  library::erase_unused(kernel, originals);
}
