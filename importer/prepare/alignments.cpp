#include "importer/prepare/alignments.hpp"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include <numeric>
#include <set>

#include "importer/prepare/source_types.hpp"

#include "importer/support/held_types.hpp"

namespace kv::importer {
namespace {

constexpr uint64_t kWidestAccess = 16;

// What the pointer was before any cast, if the code shows it.
const llvm::Type* type_behind(const llvm::Value* pointer) {
  if (const auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer)) return step->getResultElementType();
  if (const auto* cast = llvm::dyn_cast<llvm::AddrSpaceCastOperator>(pointer)) return type_behind(cast->getOperand(0));
  if (const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(pointer)) return variable->getValueType();
  const auto* local = llvm::dyn_cast<llvm::AllocaInst>(pointer);
  return local != nullptr ? local->getAllocatedType() : nullptr;
}

// Whether the pointer, with no cast on the way, leads to a part of a packed struct that has this size.
bool is_in_packed_struct(const llvm::Value* pointer, uint64_t bytes, const llvm::DataLayout& layout) {
  const auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer);
  if (step == nullptr || layout.getTypeAllocSize(step->getResultElementType()) != bytes) return false;
  llvm::Type* outer = step->getSourceElementType();
  const auto* record = llvm::dyn_cast<llvm::StructType>(outer);
  return (record != nullptr && record->isPacked()) ||
         is_in_packed_struct(step->getPointerOperand(), layout.getTypeAllocSize(outer), layout);
}

// What its numbers and pointers need, as far as their offsets bear that out.
uint64_t natural_alignment(const llvm::DIType* type) {
  type = without_extents(type);
  const auto* record = llvm::dyn_cast_or_null<llvm::DICompositeType>(type);
  if (record == nullptr || number_type(type)) return std::max<uint64_t>(1, source_bytes(type));
  uint64_t most = 1;
  for (const llvm::DINode* element : record->getElements()) {
    const auto* part = llvm::dyn_cast<llvm::DIDerivedType>(element);
    if (part == nullptr || part->isStaticMember() || part->isBitField()) continue;
    if (part->getTag() != llvm::dwarf::DW_TAG_member && part->getTag() != llvm::dwarf::DW_TAG_inheritance) continue;
    most = std::max(most, std::gcd(natural_alignment(part->getBaseType()), part->getOffsetInBits() / 8));
  }
  return most;
}

// Of "struct.space::name.12".
std::string bare_name(const llvm::StructType& record) {
  const llvm::StringRef name = record.getName().split('.').second.split('.').first;
  return name.drop_front(name.rfind(':') + 1).str();
}

// The debug information has only the alignments that the source states, here or in a part.
uint64_t stated_alignment(const llvm::DIType* type) {
  namespace dwarf = llvm::dwarf;
  if (type == nullptr) return 1;
  uint64_t most = std::max<uint64_t>(1, type->getAlignInBytes());
  if (const auto* derived = llvm::dyn_cast<llvm::DIDerivedType>(type)) {
    return holds_base_type(*derived) ? std::max(most, stated_alignment(derived->getBaseType())) : 1;
  }
  if (const auto* composite = llvm::dyn_cast<llvm::DICompositeType>(type)) {
    most = std::max(most, stated_alignment(composite->getBaseType()));
    for (const llvm::DINode* part : composite->getElements()) {
      if (part->getTag() == dwarf::DW_TAG_member || part->getTag() == dwarf::DW_TAG_inheritance) {
        most = std::max(most, stated_alignment(llvm::dyn_cast<llvm::DIType>(part)));
      }
    }
  }
  return most;
}

// A tag holds the outermost type of the access, the innermost, and the offset. A type holds its name third.
llvm::StringRef outermost_type(const llvm::MDNode& tag) {
  const auto* type = llvm::cast<llvm::MDNode>(tag.getOperand(0));
  const auto* name = type->getNumOperands() > 2 ? llvm::dyn_cast<llvm::MDString>(type->getOperand(2)) : nullptr;
  return name != nullptr ? name->getString() : "unnamed";
}

}  // namespace

Alignments::Alignments(const llvm::Module& module) {
  llvm::DebugInfoFinder finder;
  finder.processModule(module);
  // The debug information does not tell which structs are packed.
  std::set<std::string> packed;
  for (const llvm::StructType* record : module.getIdentifiedStructTypes()) {
    if (record->isPacked()) packed.insert(bare_name(*record));
  }
  for (const llvm::DIType* type : finder.types()) {
    if (!llvm::isa<llvm::DICompositeType>(type) && type->getTag() != llvm::dwarf::DW_TAG_typedef) continue;
    const auto bytes = static_cast<uint64_t>(source_bytes(type));
    const uint64_t alignment = std::gcd(std::gcd(stated_alignment(type), kWidestAccess), bytes);
    const auto* record = llvm::dyn_cast<llvm::DICompositeType>(type);
    const std::string name = type->getName().split('<').first.str();
    if (record != nullptr && record->getIdentifier().empty()) {
      internal_by_size_[bytes] = std::max(internal_by_size_[bytes], alignment);
    } else if (record != nullptr && !record->isForwardDecl()) {
      const uint64_t natural =
          packed.contains(name) ? 1 : std::gcd(std::gcd(natural_alignment(type), kWidestAccess), bytes);
      by_mangled_name_[record->getIdentifier()] = std::max(alignment, natural);
    }
    for (uint64_t* most : {&by_name_[{name, bytes}], &by_size_[bytes]}) {
      *most = std::max(*most, alignment);
    }
  }
}

uint64_t Alignments::of(const llvm::Type* type, const llvm::DataLayout& layout) const {
  const auto* record = llvm::dyn_cast_or_null<llvm::StructType>(type);
  if (record == nullptr || !record->hasName() || !record->isSized()) return 1;
  const auto found = by_name_.find(
      {bare_name(*record), layout.getTypeAllocSize(const_cast<llvm::StructType*>(record)).getFixedValue()});
  return found == by_name_.end() ? 1 : found->second;
}

uint64_t Alignments::of_copied_type(const llvm::MemCpyInst& copy) const {
  const llvm::MDNode* tag = copy.getMetadata(llvm::LLVMContext::MD_tbaa);
  const auto* length = llvm::dyn_cast<llvm::ConstantInt>(copy.getLength());
  if (tag == nullptr || length == nullptr) return 1;  // a call of memcpy, or an initialiser
  const llvm::StringRef name = outermost_type(*tag);
  if (const auto named = by_mangled_name_.find(name); named != by_mangled_name_.end()) return named->second;
  // A type without linkage has no mangled name in the debug information.
  const auto internal = internal_by_size_.find(length->getZExtValue());
  if (name.starts_with("_ZTS") && internal != internal_by_size_.end()) return internal->second;
  // Clang names no type if one side is a member, which then shows it.
  uint64_t shown = 0;
  for (const llvm::Value* side : {copy.getRawDest(), copy.getRawSource()}) {
    auto* type = const_cast<llvm::Type*>(type_behind(side));
    if (name.starts_with("_ZTS") || type == nullptr || !type->isStructTy()) continue;
    if (copy.getDataLayout().getTypeAllocSize(type) == length->getZExtValue())
      shown = std::max(shown, of(type, copy.getDataLayout()));
  }
  const auto widest = by_size_.find(length->getZExtValue());
  return shown != 0 ? shown : widest != by_size_.end() ? widest->second : 1;
}

// nvcc makes one access of neighbouring members.
llvm::Align Alignments::of_member(const llvm::Instruction& access) const {
  const llvm::DataLayout& layout = access.getDataLayout();
  const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&access);
  const auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer);
  llvm::APInt byte(64, 0);
  if (step != nullptr && step->getSourceElementType()->isStructTy() && step->getPointerAddressSpace() == 0 &&
      step->accumulateConstantOffset(layout, byte)) {
    return llvm::commonAlignment(llvm::Align(of(step->getSourceElementType(), layout)), byte.getZExtValue());
  }
  // Clang folds the step to a first member into a constant address, which leaves only the tag. That has no subscripts
  // in its offset, so the member, whose size its type lists sixth, must be no array.
  const llvm::MDNode* tag = access.getMetadata(llvm::LLVMContext::MD_tbaa);
  const auto named = tag != nullptr ? by_mangled_name_.find(outermost_type(*tag)) : by_mangled_name_.end();
  if (named == by_mangled_name_.end() || !llvm::isa<llvm::Constant>(pointer)) return {};
  const auto* type = llvm::cast<llvm::MDNode>(tag->getOperand(0));
  const bool is_first = llvm::mdconst::extract<llvm::ConstantInt>(tag->getOperand(2))->isZero() &&
                        type->getNumOperands() > 5 && type->getOperand(5) == tag->getOperand(3).get();
  return llvm::Align(is_first ? named->second : 1);
}

void Alignments::restore(llvm::Function& function) const {
  const llvm::DataLayout& layout = function.getDataLayout();
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (auto* copy = llvm::dyn_cast<llvm::MemCpyInst>(&each)) {
      const llvm::Align needed(of_copied_type(*copy));
      const uint64_t bytes = copy->getLengthInBytes().value_or(llvm::APInt()).getZExtValue();
      if (!is_in_packed_struct(copy->getRawDest(), bytes, layout))
        copy->setDestAlignment(std::max(copy->getDestAlign().valueOrOne(), needed));
      if (!is_in_packed_struct(copy->getRawSource(), bytes, layout))
        copy->setSourceAlignment(std::max(copy->getSourceAlign().valueOrOne(), needed));
    }
    const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&each);
    if (pointer == nullptr ||
        is_in_packed_struct(pointer, layout.getTypeAllocSize(llvm::getLoadStoreType(&each)), layout))
      continue;
    const llvm::Align natural = layout.getABITypeAlign(llvm::getLoadStoreType(&each));
    llvm::setLoadStoreAlignment(&each, std::max({llvm::getLoadStoreAlignment(&each), natural, of_member(each)}));
  }
}

}  // namespace kv::importer
