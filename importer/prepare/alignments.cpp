#include "importer/prepare/alignments.hpp"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Operator.h>

#include <numeric>

#include "importer/prepare/source_types.hpp"

namespace kv::importer {
namespace {

constexpr llvm::StringRef kStructAlignment = "kverify.alignment";
constexpr uint64_t kWidestAccess = 16;

// What the pointer was before any cast, if the code shows it.
const llvm::Type* type_behind(const llvm::Value* pointer) {
  if (const auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer)) return step->getResultElementType();
  if (const auto* cast = llvm::dyn_cast<llvm::AddrSpaceCastOperator>(pointer)) return type_behind(cast->getOperand(0));
  if (const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(pointer)) return variable->getValueType();
  const auto* local = llvm::dyn_cast<llvm::AllocaInst>(pointer);
  return local != nullptr ? local->getAllocatedType() : nullptr;
}

bool is_in_packed_struct(const llvm::Value* pointer) {
  const auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer);
  if (step == nullptr) return false;
  const auto* record = llvm::dyn_cast<llvm::StructType>(step->getSourceElementType());
  return (record != nullptr && record->isPacked()) || is_in_packed_struct(step->getPointerOperand());
}

// The debug information has only the alignments that the source states, here or in a part.
uint64_t stated_alignment(const llvm::DIType* type) {
  namespace dwarf = llvm::dwarf;
  if (type == nullptr) return 1;
  uint64_t most = std::max<uint64_t>(1, type->getAlignInBytes());
  if (const auto* derived = llvm::dyn_cast<llvm::DIDerivedType>(type)) {
    const bool holds_it =
        llvm::is_contained({dwarf::DW_TAG_typedef, dwarf::DW_TAG_const_type, dwarf::DW_TAG_volatile_type,
                            dwarf::DW_TAG_member, dwarf::DW_TAG_inheritance},
                           type->getTag());
    return holds_it && !derived->isStaticMember() ? std::max(most, stated_alignment(derived->getBaseType())) : 1;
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

}  // namespace

Alignments::Alignments(const llvm::Module& module, Places& places) : places_(places) {
  llvm::DebugInfoFinder finder;
  finder.processModule(module);
  for (const llvm::DIType* type : finder.types()) {
    if (!llvm::isa<llvm::DICompositeType>(type) && type->getTag() != llvm::dwarf::DW_TAG_typedef) continue;
    const auto bytes = static_cast<uint64_t>(source_bytes(type));
    const uint64_t alignment = std::gcd(std::gcd(stated_alignment(type), kWidestAccess), bytes);
    for (uint64_t* most : {&by_name_[{type->getName().split('<').first.str(), bytes}], &by_size_[bytes]}) {
      *most = std::max(*most, alignment);
    }
  }
}

uint64_t Alignments::of(const llvm::Type* type, const llvm::DataLayout& layout) const {
  const auto* record = llvm::dyn_cast_or_null<llvm::StructType>(type);
  if (record == nullptr || !record->hasName() || !record->isSized()) return 1;
  const llvm::StringRef name = record->getName().split('.').second.split('.').first;  // of "struct.space::name.12"
  const auto found = by_name_.find({name.drop_front(name.rfind(':') + 1).str(),
                                    layout.getTypeAllocSize(const_cast<llvm::StructType*>(record)).getFixedValue()});
  return found == by_name_.end() ? 1 : found->second;
}

// The copy of a struct names no type. Unless both sides show the same, it may be any that has this size.
void Alignments::restore(llvm::MemCpyInst& copy) const {
  const auto* length = llvm::dyn_cast<llvm::ConstantInt>(copy.getLength());
  const auto widest = length != nullptr ? by_size_.find(length->getZExtValue()) : by_size_.end();
  const ir::Span span = places_.span(copy.getDebugLoc().get());
  if (widest == by_size_.end() || span.line == 0) return;
  const SourceFile& source = places_.sources().at(span.file);
  if (std::string_view(source.text).substr(source.offset(span.line, span.column)).starts_with("__builtin_memcpy"))
    return;
  const llvm::DataLayout& layout = copy.getDataLayout();
  auto* type = const_cast<llvm::Type*>(type_behind(copy.getRawDest()));
  const bool is_shown = type != nullptr && type == type_behind(copy.getRawSource()) && type->isStructTy() &&
                        layout.getTypeAllocSize(type) == length->getZExtValue();
  const llvm::Align needed(is_shown ? of(type, layout) : widest->second);
  if (!is_in_packed_struct(copy.getRawDest()))
    copy.setDestAlignment(std::max(copy.getDestAlign().valueOrOne(), needed));
  if (!is_in_packed_struct(copy.getRawSource())) {
    copy.setSourceAlignment(std::max(copy.getSourceAlign().valueOrOne(), needed));
  }
}

void Alignments::restore(llvm::Function& function) const {
  const llvm::DataLayout& layout = function.getDataLayout();
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (auto* copy = llvm::dyn_cast<llvm::MemCpyInst>(&each)) {
      restore(*copy);
    } else if (const auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(&each)) {
      const uint64_t alignment = step->getNumIndices() == 2 ? of(step->getSourceElementType(), layout) : 1;
      if (alignment == 1) continue;
      llvm::Constant* bytes = llvm::ConstantInt::get(llvm::Type::getInt64Ty(each.getContext()), alignment);
      each.setMetadata(kStructAlignment, llvm::MDNode::get(each.getContext(), llvm::ConstantAsMetadata::get(bytes)));
    } else if (const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&each)) {
      llvm::Type* type = llvm::getLoadStoreType(&each);
      if (is_in_packed_struct(pointer)) continue;
      llvm::setLoadStoreAlignment(&each, std::max(llvm::getLoadStoreAlignment(&each), layout.getABITypeAlign(type)));
    }
  }
}

int64_t struct_alignment(const llvm::Value& step) {
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&step);
  const llvm::MDNode* mark = instruction != nullptr ? instruction->getMetadata(kStructAlignment) : nullptr;
  return mark == nullptr ? 1 : llvm::mdconst::extract<llvm::ConstantInt>(mark->getOperand(0))->getSExtValue();
}

}  // namespace kv::importer
