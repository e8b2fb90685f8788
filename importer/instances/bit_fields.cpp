#include "importer/instances/bit_fields.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

namespace kv::importer {
namespace {

// Names and qualifiers have no size of their own.
uint64_t bits_of(const llvm::DIType* type) {
  const auto* derived = llvm::dyn_cast_or_null<llvm::DIDerivedType>(type);
  if (derived != nullptr && derived->getSizeInBits() == 0) return bits_of(derived->getBaseType());
  return type == nullptr ? 0 : type->getSizeInBits();
}

bool shares_unit(const llvm::DIDerivedType& field, const llvm::DINode* element) {
  const auto* other = llvm::dyn_cast<llvm::DIDerivedType>(element);
  if (other == nullptr || other->isStaticMember() ||
      !llvm::is_contained({llvm::dwarf::DW_TAG_member, llvm::dwarf::DW_TAG_inheritance}, other->getTag()))
    return false;
  if (other->isBitField() && other->getStorageOffsetInBits() == field.getStorageOffsetInBits()) return false;
  const uint64_t unit = std::max<uint64_t>(bits_of(field.getBaseType()), 8);
  const uint64_t start = llvm::alignDown(field.getOffsetInBits(), unit);
  const uint64_t end = llvm::alignTo(field.getOffsetInBits() + field.getSizeInBits(), unit);
  return other->getOffsetInBits() < end && start < other->getOffsetInBits() + bits_of(other);
}

// To C++, a run of bit-fields is one place in memory, however Clang cuts it up. Debug information omits the unnamed.
bool continues_run(const llvm::DIDerivedType& field, const llvm::DICompositeType& owner) {
  const llvm::DIDerivedType* last = nullptr;
  for (const llvm::DINode* element : owner.getElements()) {
    const auto* member = llvm::dyn_cast<llvm::DIDerivedType>(element);
    if (member == &field) break;
    if (member != nullptr && member->getTag() == llvm::dwarf::DW_TAG_member && !member->isStaticMember()) last = member;
  }
  return last != nullptr && last->isBitField() && last->getStorageOffsetInBits() != field.getStorageOffsetInBits();
}

}  // namespace

const llvm::DIDerivedType* crowded_bit_field(const llvm::Module& device, Places& places) {
  llvm::DebugInfoFinder finder;
  finder.processModule(device);
  for (const llvm::DIType* type : finder.types()) {
    const auto* field = llvm::dyn_cast<llvm::DIDerivedType>(type);
    const auto* owner = llvm::dyn_cast_or_null<llvm::DICompositeType>(type->getScope());
    if (field == nullptr || !field->isBitField() || owner == nullptr ||
        owner->getTag() == llvm::dwarf::DW_TAG_union_type)
      continue;
    const auto is_in_unit = [&](const llvm::DINode* each) { return shares_unit(*field, each); };
    const bool is_split = !places.is_library(field->getFile()) && continues_run(*field, *owner);
    if (is_split || llvm::any_of(owner->getElements(), is_in_unit)) return field;
  }
  return nullptr;
}

// A field that fills its word is stored unmasked, but also without a type.
bool may_write_bit_field(const llvm::Function& function, Places& places) {
  const bool is_users = function.getSubprogram() != nullptr && !places.is_library(function.getSubprogram()->getFile());
  return llvm::any_of(llvm::instructions(function), [&](const llvm::Instruction& each) {
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&each);
    if (store == nullptr || llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(store->getPointerOperand(), 0)))
      return false;
    const llvm::Value* value = store->getValueOperand();
    return value->getName().starts_with("bf.set") ||
           (is_users && !store->hasMetadata(llvm::LLVMContext::MD_tbaa) && value->getType()->isIntegerTy() &&
            !llvm::isa<llvm::ExtractValueInst>(value));
  });
}

std::optional<Unsupported> disputed_promotion(const llvm::Function& function, Places& places) {
  for (const llvm::Instruction& each : llvm::instructions(function)) {
    const bool is_step = each.getName().starts_with("inc") || each.getName().starts_with("dec");
    if (!is_step || !each.isBinaryOp() || each.hasNoSignedWrap() || !each.getOperand(0)->getName().starts_with("bf."))
      continue;
    const auto computes = [&](const llvm::User* user) {
      return user != &each && llvm::isa<llvm::BinaryOperator, llvm::ICmpInst, llvm::CallBase>(user);
    };
    const ir::Span span = places.span(each.getDebugLoc().get());
    if (span.line > 0 && llvm::any_of(each.getOperand(0)->users(), computes))
      return Unsupported{"the result of `++` on a bit-field, whose type compilers differ on", span,
                         "put it in a variable first"};
  }
  return std::nullopt;
}

}  // namespace kv::importer
