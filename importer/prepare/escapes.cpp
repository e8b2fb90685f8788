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

// `seen` holds values that are known not to be.
bool may_be_address(const llvm::Value* value, std::set<const llvm::Value*>& seen) {
  for (llvm::SmallVector<const llvm::Value*> pending{value}; !pending.empty();) {
    const llvm::Value* next = pending.pop_back_val();
    const llvm::Type* type = next->getType();
    if (llvm::isa<llvm::ConstantData, llvm::CmpInst>(next) || type->isFPOrFPVectorTy() || !seen.insert(next).second)
      continue;
    if (holds_pointer(type)) return true;
    if (llvm::isa<llvm::LoadInst, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(next) ||
        primitive_of(next) == Primitive::Argument) {
      if (value_bytes(next->getType()) >= 8) return true;
    } else if (const auto* site = llvm::dyn_cast<llvm::CallInst>(next)) {
      llvm::append_range(pending, site->args());
    } else if (const auto* user = llvm::dyn_cast<llvm::User>(next)) {
      llvm::append_range(pending, user->operand_values());
    }
  }
  return false;
}

}  // namespace

bool may_store_addresses(llvm::Function& kernel, Places& places) {
  try {
    const Prepared prepared(kernel, nullptr, places);
    std::set<const llvm::Value*> seen;
    return llvm::any_of(llvm::instructions(prepared.function()), [&](const llvm::Instruction& each) {
      if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&each)) {
        // One in a local array may be copied out in narrow pieces, so it counts too.
        const bool is_local = llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(store->getPointerOperand()));
        return is_local ? holds_pointer(store->getValueOperand()->getType())
                        : may_be_address(store->getValueOperand(), seen);
      }
      if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(each))
        return may_be_address(each.getOperand(each.getNumOperands() - 1), seen);
      const std::optional<Primitive> primitive = primitive_of(&each);
      return primitive ? primitive == Primitive::Refuse
                       : llvm::isa<llvm::CallInst>(each) && !llvm::isa<llvm::IntrinsicInst>(each);
    });
  } catch (const Unsupported&) {
    return true;
  }
}

}  // namespace kv::importer
