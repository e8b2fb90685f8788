#include "importer/instances/bit_fields.hpp"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>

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

}  // namespace

const llvm::DIDerivedType* crowded_bit_field(const llvm::Module& device) {
  llvm::DebugInfoFinder finder;
  finder.processModule(device);
  for (const llvm::DIType* type : finder.types()) {
    const auto* field = llvm::dyn_cast<llvm::DIDerivedType>(type);
    const auto* owner = llvm::dyn_cast_or_null<llvm::DICompositeType>(type->getScope());
    if (field == nullptr || !field->isBitField() || owner == nullptr ||
        owner->getTag() == llvm::dwarf::DW_TAG_union_type)
      continue;
    if (llvm::any_of(owner->getElements(), [&](const llvm::DINode* each) { return shares_unit(*field, each); }))
      return field;
  }
  return nullptr;
}

}  // namespace kv::importer
