#include "importer/support/llvm_ir.hpp"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include <array>

namespace kv::importer {
namespace {

llvm::StringRef metadata_name(Mark mark) {
  constexpr std::array kNames{"kverify.in_callee", "kverify.across_barrier", "kverify.of_member",
                              "kverify.grid_constant"};
  return kNames.at(static_cast<size_t>(mark));
}

}  // namespace

void add_mark(llvm::Instruction& access, Mark mark) {
  access.setMetadata(metadata_name(mark), llvm::MDNode::get(access.getContext(), {}));
}

bool has_mark(const llvm::Instruction& access, Mark mark) { return access.hasMetadata(metadata_name(mark)); }

bool is_cached_read(const llvm::Instruction& access) {
  return llvm::isa<llvm::LoadInst>(access) && access.hasMetadata(llvm::LLVMContext::MD_invariant_load);
}

std::optional<unsigned> space_under_nvcc(const llvm::GlobalVariable& variable) {
  if (variable.getAddressSpace() == kSharedSpace) return kSharedSpace;
  if (variable.getAddressSpace() == kConstantSpace && variable.isDeclaration()) return std::nullopt;
  return variable.hasAttribute("kverify.constant") ? kConstantSpace : kGlobalSpace;
}

std::optional<ir::Op> coordinate_of(const llvm::GlobalVariable& variable) {
  return llvm::StringSwitch<std::optional<ir::Op>>(variable.isDeclaration() ? variable.getName() : "")
      .Case("threadIdx", ir::Op::ThreadIdx)
      .Case("blockIdx", ir::Op::BlockIdx)
      .Case("blockDim", ir::Op::BlockDim)
      .Case("gridDim", ir::Op::GridDim)
      .Default(std::nullopt);
}

bool holds_pointer(const llvm::Type* type) {
  return type->isPointerTy() || llvm::any_of(type->subtypes(), holds_pointer);
}

bool mentions_ptx(const llvm::Module& module, llvm::StringRef text) {
  return llvm::any_of(module, [&](const llvm::Function& function) {
    return llvm::any_of(llvm::instructions(function), [&](const llvm::Instruction& each) {
      const auto* site = llvm::dyn_cast<llvm::CallInst>(&each);
      return site != nullptr && site->isInlineAsm() &&
             llvm::cast<llvm::InlineAsm>(site->getCalledOperand())->getAsmString().contains(text);
    });
  });
}

llvm::Value* without_casts(llvm::Value* address) {
  using llvm::Instruction;
  const auto is_wide = [](const llvm::Type* type) {
    return type->isPointerTy() || type->isIntegerTy(32) || type->isIntegerTy(64);
  };
  while (llvm::is_contained(
      {Instruction::Trunc, Instruction::ZExt, Instruction::PtrToInt, Instruction::IntToPtr, Instruction::AddrSpaceCast},
      llvm::Operator::getOpcode(address))) {
    llvm::Value* operand = llvm::cast<llvm::User>(address)->getOperand(0);
    if (!is_wide(address->getType()) || !is_wide(operand->getType())) break;
    address = operand;
  }
  return address;
}

bool erase_unneeded(llvm::Function& function, llvm::function_ref<bool(const llvm::Instruction&)> is_root) {
  llvm::DenseSet<const llvm::Instruction*> needed;
  std::vector<const llvm::Instruction*> open;
  for (const llvm::Instruction& each : llvm::instructions(function)) {
    if (is_root(each)) open.push_back(&each);
  }
  while (!open.empty()) {
    const llvm::Instruction* each = open.back();
    open.pop_back();
    if (!needed.insert(each).second) continue;
    for (const llvm::Value* operand : each->operand_values()) {
      if (const auto* source = llvm::dyn_cast<llvm::Instruction>(operand)) open.push_back(source);
    }
  }
  std::vector<llvm::Instruction*> unused;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (!needed.contains(&each)) unused.push_back(&each);
  }
  for (llvm::Instruction* each : unused) each->dropAllReferences();
  for (llvm::Instruction* each : unused) each->eraseFromParent();
  return !unused.empty();
}

}  // namespace kv::importer
