#include "importer/prepare/escapes.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <set>

#include "importer/prepare/layout.hpp"
#include "importer/prepare/prepare.hpp"
#include "importer/support/llvm_ir.hpp"
#include "importer/support/primitives.hpp"
#include "importer/support/unsupported.hpp"

namespace kv::importer {
namespace {

// `seen` holds values that have been counted.
Stores kind_of(const llvm::Value* value, std::set<const llvm::Value*>& seen) {
  Stores kind = Stores::Numbers;
  for (llvm::SmallVector<const llvm::Value*> pending{value}; !pending.empty();) {
    const llvm::Value* next = pending.pop_back_val();
    const llvm::Type* type = next->getType();
    if (llvm::isa<llvm::ConstantData, llvm::CmpInst>(next) || type->isFPOrFPVectorTy() || !seen.insert(next).second)
      continue;
    if (holds_pointer(type)) return Stores::Addresses;
    const std::optional<Primitive> primitive = primitive_of(next);
    const bool is_argument = primitive == Primitive::Argument;
    if (is_argument || primitive == Primitive::LoadMatrix || primitive == Primitive::LoadTile ||
        llvm::isa<llvm::LoadInst, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(next)) {
      if (value_bytes(type) >= 8) kind = std::max(kind, is_argument ? Stores::Addresses : Stores::Copies);
    } else if (const auto* site = llvm::dyn_cast<llvm::CallInst>(next)) {
      llvm::append_range(pending, site->args());
    } else if (const auto* user = llvm::dyn_cast<llvm::User>(next)) {
      llvm::append_range(pending, user->operand_values());
    }
  }
  return kind;
}

}  // namespace

Stores stores_of(llvm::Function& kernel, Places& places) try {
  const Prepared prepared(kernel, nullptr, places);
  std::set<const llvm::Value*> seen, seen_in_locals;
  Stores most = Stores::Numbers, in_locals = Stores::Numbers;
  for (const llvm::Instruction& each : llvm::instructions(prepared.function())) {
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&each);
    const std::optional<Primitive> primitive = primitive_of(&each);
    if (store != nullptr && llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(store->getPointerOperand()))) {
      // A pointer in a local array may be copied out in narrow pieces.
      if (holds_pointer(store->getValueOperand()->getType())) return Stores::Addresses;
      in_locals = std::max(in_locals, kind_of(store->getValueOperand(), seen_in_locals));
    } else if (store != nullptr) {
      most = std::max(most, kind_of(store->getValueOperand(), seen));
    } else if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(each)) {
      most = std::max(most, kind_of(each.getOperand(each.getNumOperands() - 1), seen));
    } else if (primitive == Primitive::BulkCopy || primitive == Primitive::TensorCopy) {
      most = std::max(most, Stores::Copies);
    } else if (primitive ? primitive == Primitive::Refuse
                         : llvm::isa<llvm::CallInst>(each) && !llvm::isa<llvm::IntrinsicInst>(each)) {
      return Stores::Addresses;
    }
  }
  return most == Stores::Numbers ? most : std::max(most, in_locals);
} catch (const Unsupported&) {
  return Stores::Addresses;
}

}  // namespace kv::importer
