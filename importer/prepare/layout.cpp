#include "importer/prepare/layout.hpp"

namespace kv::importer {
namespace {

void add_leaves(llvm::Type* type, int64_t byte, const llvm::DataLayout& layout, std::vector<Leaf>& leaves) {
  if (auto* record = llvm::dyn_cast<llvm::StructType>(type)) {
    for (unsigned i = 0; i < record->getNumElements(); ++i) {
      const auto start = static_cast<int64_t>(layout.getStructLayout(record)->getElementOffset(i));
      add_leaves(record->getElementType(i), byte + start, layout, leaves);
    }
  } else if (type->isArrayTy() || type->isVectorTy()) {
    llvm::Type* element = type->getContainedType(0);
    const auto stride = static_cast<int64_t>(layout.getTypeAllocSize(element));
    const uint64_t count =
        type->isArrayTy() ? type->getArrayNumElements() : llvm::cast<llvm::FixedVectorType>(type)->getNumElements();
    for (uint64_t i = 0; i < count; ++i, byte += stride) add_leaves(element, byte, layout, leaves);
  } else {
    leaves.push_back({byte, type});
  }
}

}  // namespace

std::vector<Leaf> leaves_of(llvm::Type* type, const llvm::DataLayout& layout) {
  std::vector<Leaf> leaves;
  add_leaves(type, 0, layout, leaves);
  return leaves;
}

int64_t value_bytes(const llvm::Type* type) {
  if (type->isPointerTy()) return 8;
  if (type->isArrayTy())
    return static_cast<int64_t>(type->getArrayNumElements()) * value_bytes(type->getArrayElementType());
  if (const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type)) {
    return vector->getNumElements() * value_bytes(vector->getElementType());
  }
  int64_t sum = static_cast<int64_t>(type->getPrimitiveSizeInBits().getFixedValue() + 7) / 8;
  for (const llvm::Type* member : type->subtypes()) sum += value_bytes(member);
  return sum;
}

int64_t value_offset(const llvm::Type* aggregate, llvm::ArrayRef<unsigned> indices) {
  if (indices.empty()) return 0;
  const auto part = [&](unsigned index) { return aggregate->getContainedType(aggregate->isStructTy() ? index : 0); };
  int64_t before = 0;
  for (unsigned i = 0; i < indices[0]; ++i) before += value_bytes(part(i));
  return before + value_offset(part(indices[0]), indices.drop_front());
}

llvm::ArrayType* bounding_array(const llvm::GEPOperator& step) {
  llvm::Type* type = nullptr;
  if (step.getName().starts_with("arraydecay")) type = step.getSourceElementType();
  if (step.getSourceElementType()->isStructTy() && step.getNumIndices() == 2) type = step.getResultElementType();
  auto* array = llvm::dyn_cast_or_null<llvm::ArrayType>(type);
  return array != nullptr && array->getNumElements() > 0 ? array : nullptr;
}

std::string source_name(const llvm::Value& value) {
  return value.getName().take_until([](char letter) { return letter == '.'; }).rtrim("0123456789").str();
}

}  // namespace kv::importer
