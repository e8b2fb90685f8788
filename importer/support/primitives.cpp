#include "importer/support/primitives.hpp"

#include <llvm/IR/Module.h>

namespace kv::importer {
namespace {

// No C++ name and no asm label that PTX accepts has a space.
constexpr llvm::StringRef kPrefix = "kverify primitive ", kWords = "kverify.words";

llvm::CallInst* with_words(llvm::CallInst* site, const std::string& words) {
  llvm::LLVMContext& context = site->getContext();
  site->setMetadata(kWords, llvm::MDNode::get(context, llvm::MDString::get(context, words)));
  return site;
}

std::string words_of(const llvm::CallInst& site) {
  const llvm::MDNode* words = site.getMetadata(kWords);
  return words == nullptr ? "" : llvm::cast<llvm::MDString>(words->getOperand(0))->getString().str();
}

}  // namespace

llvm::CallInst* call(llvm::IRBuilderBase& builder, Primitive primitive, llvm::Type* result,
                     llvm::ArrayRef<llvm::Value*> operands) {
  std::vector<llvm::Type*> types;
  for (const llvm::Value* operand : operands) types.push_back(operand->getType());
  // Nothing compiles the module, so one declaration serves every signature.
  const std::string name = (kPrefix + std::to_string(static_cast<int>(primitive))).str();
  return builder.CreateCall(
      builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, llvm::FunctionType::get(result, types, false)),
      operands);
}

std::optional<Primitive> primitive_of(const llvm::Value* value) {
  const auto* site = llvm::dyn_cast<llvm::CallInst>(value);
  if (site == nullptr || !llvm::isa<llvm::Function>(site->getCalledOperand())) return std::nullopt;
  llvm::StringRef name = site->getCalledOperand()->getName();
  int number = 0;
  if (!name.consume_front(kPrefix) || name.getAsInteger(10, number)) return std::nullopt;
  return static_cast<Primitive>(number);
}

llvm::CallInst* refuse(llvm::IRBuilderBase& builder, llvm::Type* result, const std::string& construct) {
  return with_words(call(builder, Primitive::Refuse, result), construct);
}

std::string refused_construct(const llvm::CallInst& refusal) { return words_of(refusal); }

void assert_that(llvm::IRBuilderBase& builder, llvm::Value* condition, const std::string& fault) {
  with_words(call(builder, Primitive::Assert, builder.getVoidTy(), condition), fault);
}

std::string fault_of(const llvm::CallInst& assertion) { return words_of(assertion); }

}  // namespace kv::importer
