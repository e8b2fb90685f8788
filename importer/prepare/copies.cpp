#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "importer/prepare/layout.hpp"
#include "importer/prepare/steps.hpp"
#include "importer/support/primitives.hpp"

namespace kv::importer {
namespace {

constexpr uint64_t kLongestWideAccess = 16384;

struct Run {
  int64_t byte = 0, bytes = 0;
};

llvm::Value* advanced(llvm::IRBuilderBase& builder, llvm::Value* pointer, int64_t bytes) {
  return bytes == 0 ? pointer : builder.CreatePtrAdd(pointer, builder.getInt64(bytes));
}

// Of the leaves, without the padding between them.
std::vector<Run> runs_of(llvm::Type* type, const llvm::DataLayout& layout) {
  std::vector<Run> runs;
  for (const auto& [byte, leaf] : leaves_of(type, layout)) {
    if (runs.empty() || runs.back().byte + runs.back().bytes != byte) runs.push_back({byte, 0});
    runs.back().bytes += value_bytes(leaf);
  }
  return runs;
}

const llvm::GlobalVariable* table_behind(const llvm::Value* pointer) {
  const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(llvm::getUnderlyingObject(pointer));
  return variable != nullptr && has_fixed_contents(*variable) ? variable : nullptr;
}

bool has_union(const llvm::Type* type) {
  const auto* record = llvm::dyn_cast<llvm::StructType>(type);
  return (record != nullptr && record->hasName() && record->getName().starts_with("union.")) ||
         llvm::any_of(type->subtypes(), has_union);
}

// Padding is copied too, as the compiler may, but not from an element into a local: it is seldom ready.
std::vector<Run> runs_to_copy(const llvm::MemTransferInst& copy, int64_t bytes) {
  const llvm::DataLayout& layout = copy.getDataLayout();
  std::vector<Run> runs;
  if (table_behind(copy.getRawSource()) != nullptr) {  // LLVM folds only narrow loads
    const auto step = static_cast<int64_t>(std::min<uint64_t>(8, copy.getSourceAlign().valueOrOne().value()));
    for (int64_t byte = 0; byte < bytes; byte += step) runs.push_back({byte, std::min(step, bytes - byte)});
    return runs;
  }
  const auto* local = llvm::dyn_cast<llvm::AllocaInst>(copy.getRawDest());
  llvm::Type* type = local != nullptr ? local->getAllocatedType() : nullptr;
  const auto* source = llvm::dyn_cast<llvm::GEPOperator>(copy.getRawSource());
  // One of another type, or a union, may keep data where this type has padding.
  if (type != nullptr && type->isStructTy() && !has_union(type) && source != nullptr &&
      source->getResultElementType() == type && std::cmp_equal(layout.getTypeAllocSize(type).getFixedValue(), bytes)) {
    return runs_of(type, layout);
  }
  return {{0, bytes}};
}

void expand_fixed(llvm::MemIntrinsic& intrinsic, int64_t bytes) {
  if (bytes == 0) return;
  llvm::IRBuilder<> builder(&intrinsic);
  std::vector<std::pair<int64_t, llvm::Value*>> parts;
  if (auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&intrinsic)) {
    for (const Run& run : runs_to_copy(*copy, bytes)) {
      parts.emplace_back(
          run.byte,
          builder.CreateAlignedLoad(builder.getIntNTy(8 * run.bytes), advanced(builder, copy->getRawSource(), run.byte),
                                    llvm::commonAlignment(copy->getSourceAlign().valueOrOne(), run.byte)));
    }
  } else {
    const std::vector<llvm::Value*> filling(bytes, llvm::cast<llvm::MemSetInst>(intrinsic).getValue());
    parts.emplace_back(0, call(builder, Primitive::Join, builder.getIntNTy(8 * bytes), filling));
  }
  for (const auto& [byte, value] : parts) {
    builder.CreateAlignedStore(value, advanced(builder, intrinsic.getRawDest(), byte),
                               llvm::commonAlignment(intrinsic.getDestAlign().valueOrOne(), byte));
  }
}

void expand_to_loop(llvm::MemIntrinsic& intrinsic) {
  llvm::IRBuilder<> builder(&intrinsic);
  if (llvm::isa<llvm::MemMoveInst>(intrinsic)) {
    refuse(builder, builder.getVoidTy(), "a `memmove` of unknown length");
    return;
  }
  llvm::BasicBlock* before = intrinsic.getParent();
  llvm::BasicBlock* after = before->splitBasicBlock(&intrinsic);
  auto* head = llvm::BasicBlock::Create(builder.getContext(), "", before->getParent(), after);
  auto* body = llvm::BasicBlock::Create(builder.getContext(), "", before->getParent(), after);
  before->getTerminator()->setSuccessor(0, head);
  builder.SetInsertPoint(head);
  llvm::Type* counter = intrinsic.getLength()->getType();
  llvm::PHINode* byte = builder.CreatePHI(counter, 2, "byte");
  builder.CreateCondBr(builder.CreateICmpULT(byte, intrinsic.getLength()), body, after);
  builder.SetInsertPoint(body);
  llvm::Value* offset = builder.CreateZExt(byte, builder.getInt64Ty());
  auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&intrinsic);
  builder.CreateStore(copy != nullptr
                          ? builder.CreateLoad(builder.getInt8Ty(), builder.CreatePtrAdd(copy->getRawSource(), offset))
                          : llvm::cast<llvm::MemSetInst>(intrinsic).getValue(),
                      builder.CreatePtrAdd(intrinsic.getRawDest(), offset));
  byte->addIncoming(llvm::ConstantInt::get(counter, 0), before);
  byte->addIncoming(builder.CreateAdd(byte, llvm::ConstantInt::get(counter, 1)), body);
  builder.CreateBr(head);
}

void demand_apart(llvm::MemIntrinsic& intrinsic) {
  auto* copy = llvm::dyn_cast<llvm::MemCpyInst>(&intrinsic);
  if (copy == nullptr || table_behind(copy->getRawSource()) != nullptr) return;
  llvm::IRBuilder<> builder(copy);
  // Clang also writes an assignment of a struct as a memcpy, and tags that one with its type.
  call(builder, Primitive::Apart, builder.getVoidTy(),
       {copy->getRawDest(), copy->getRawSource(), copy->getLength(),
        builder.getInt1(copy->hasMetadata(llvm::LLVMContext::MD_tbaa)),
        builder.getInt64(std::min(copy->getDestAlign().valueOrOne(), copy->getSourceAlign().valueOrOne()).value())});
}

// A value has no padding, so each run is an access of its own.
void expand_aggregate(llvm::Instruction& access) {
  llvm::IRBuilder<> builder(&access);
  llvm::Type* type = llvm::getLoadStoreType(&access);
  std::vector<llvm::Value*> loaded;
  int64_t done = 0;
  for (const Run& run : runs_of(type, access.getDataLayout())) {
    llvm::Type* wide = builder.getIntNTy(8 * run.bytes);
    llvm::Value* pointer = advanced(builder, llvm::getLoadStorePointerOperand(&access), run.byte);
    const llvm::Align alignment = llvm::commonAlignment(llvm::getLoadStoreAlignment(&access), run.byte);
    if (llvm::isa<llvm::LoadInst>(access)) {
      loaded.push_back(builder.CreateAlignedLoad(wide, pointer, alignment));
    } else {
      builder.CreateAlignedStore(call(builder, Primitive::Slice, wide, {access.getOperand(0), builder.getInt64(done)}),
                                 pointer, alignment);
    }
    done += run.bytes;
  }
  if (llvm::isa<llvm::LoadInst>(access)) access.replaceAllUsesWith(call(builder, Primitive::Join, type, loaded));
}

}  // namespace

bool expand_copies(llvm::Function& function, bool is_last_chance) {
  std::vector<llvm::Instruction*> found;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    const bool is_access = llvm::isa<llvm::LoadInst, llvm::StoreInst>(each);
    if (llvm::isa<llvm::MemIntrinsic>(each) || (is_access && llvm::getLoadStoreType(&each)->isAggregateType())) {
      found.push_back(&each);
    }
  }
  bool has_changed = false;
  for (llvm::Instruction* each : found) {
    auto* intrinsic = llvm::dyn_cast<llvm::MemIntrinsic>(each);
    const auto* length = intrinsic != nullptr ? llvm::dyn_cast<llvm::ConstantInt>(intrinsic->getLength()) : nullptr;
    if (intrinsic == nullptr) {
      expand_aggregate(*each);
    } else if (length != nullptr && length->getZExtValue() <= kLongestWideAccess) {
      demand_apart(*intrinsic);
      expand_fixed(*intrinsic, length->getSExtValue());
    } else if (is_last_chance) {
      demand_apart(*intrinsic);
      expand_to_loop(*intrinsic);
    } else {
      continue;
    }
    each->eraseFromParent();
    has_changed = true;
  }
  return has_changed;
}

}  // namespace kv::importer
