#include "importer/prepare/alignments.hpp"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Operator.h>

#include <numeric>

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

// Whether Clang has taken its alignment from an array or a member, and not from a packed struct or a pointer's type.
bool has_borrowed_alignment(const llvm::Value* pointer, const llvm::Type* accessed) {
  const llvm::Type* shown = type_behind(pointer);
  while (const auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer)) {
    const auto* record = llvm::dyn_cast<llvm::StructType>(step->getSourceElementType());
    if (record != nullptr && record->isPacked()) return false;
    pointer = step->getPointerOperand();
  }
  return type_behind(pointer) != nullptr || (shown != nullptr && shown != accessed);
}

}  // namespace

Alignments::Alignments(const llvm::Module& module) {
  llvm::DebugInfoFinder finder;
  finder.processModule(module);
  for (const llvm::DIType* type : finder.types()) {
    if (!llvm::isa<llvm::DICompositeType>(type) || type->getAlignInBytes() == 0) continue;
    uint64_t& alignment = stated_[{type->getName().split('<').first.str(), type->getSizeInBits() / 8}];
    alignment = std::max<uint64_t>(alignment, type->getAlignInBytes());
  }
}

uint64_t Alignments::of(const llvm::Type* type, const llvm::DataLayout& layout) const {
  const auto* record = llvm::dyn_cast_or_null<llvm::StructType>(type);
  if (record == nullptr || !record->hasName() || !record->isSized()) return 0;
  const llvm::StringRef name = record->getName().split('.').second.split('.').first;  // of "struct.space::name.12"
  const auto found = stated_.find({name.drop_front(name.rfind(':') + 1).str(),
                                   layout.getTypeAllocSize(const_cast<llvm::StructType*>(record)).getFixedValue()});
  return found == stated_.end() ? 0 : std::min(found->second, kWidestAccess);
}

// The copy of a struct names no type. One of its sides may show it, and otherwise it is taken to be a vector.
void Alignments::restore(llvm::MemCpyInst& copy) const {
  const auto* length = llvm::dyn_cast<llvm::ConstantInt>(copy.getLength());
  if (length == nullptr) return;
  const llvm::DataLayout& layout = copy.getDataLayout();
  uint64_t needed = std::gcd(length->getZExtValue(), kWidestAccess);
  for (const auto& [side, marked] :
       {std::pair(copy.getRawDest(), copy.getDestAlign()), std::pair(copy.getRawSource(), copy.getSourceAlign())}) {
    auto* type = const_cast<llvm::Type*>(type_behind(side));
    if (type == nullptr) {
      needed = std::min(needed, marked.valueOrOne().value());
    } else if (type->isStructTy() && layout.getTypeAllocSize(type) == length->getZExtValue()) {
      needed = std::max(of(type, layout), layout.getABITypeAlign(type).value());
      break;
    } else if (layout.getTypeAllocSize(type) == length->getZExtValue() &&
               llvm::isa<llvm::GlobalVariable>(copy.getRawSource()->stripPointerCasts())) {
      return;  // an array's initialiser
    }
  }
  if (has_borrowed_alignment(copy.getRawDest(), nullptr)) {
    copy.setDestAlignment(std::max(copy.getDestAlign().valueOrOne(), llvm::Align(needed)));
  }
  if (has_borrowed_alignment(copy.getRawSource(), nullptr)) {
    copy.setSourceAlignment(std::max(copy.getSourceAlign().valueOrOne(), llvm::Align(needed)));
  }
}

void Alignments::restore(llvm::Function& function) const {
  const llvm::DataLayout& layout = function.getDataLayout();
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (auto* copy = llvm::dyn_cast<llvm::MemCpyInst>(&each)) {
      restore(*copy);
    } else if (const auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(&each)) {
      const uint64_t alignment = step->getNumIndices() == 2 ? of(step->getSourceElementType(), layout) : 0;
      if (alignment == 0) continue;
      llvm::Constant* bytes = llvm::ConstantInt::get(llvm::Type::getInt64Ty(each.getContext()), alignment);
      each.setMetadata(kStructAlignment, llvm::MDNode::get(each.getContext(), llvm::ConstantAsMetadata::get(bytes)));
    } else if (const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&each)) {
      llvm::Type* type = llvm::getLoadStoreType(&each);
      if (!has_borrowed_alignment(pointer, type)) continue;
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
