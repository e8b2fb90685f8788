#include "importer/instances/modules.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "importer/support/places.hpp"

namespace kv::importer {
namespace {

// The section is that of __kverify_dynamic.
void declare_dynamic_shared(llvm::Module& module) {
  for (llvm::GlobalVariable& marked : llvm::make_early_inc_range(module.globals())) {
    if (marked.getSection() != "kverify.dynamic") continue;
    llvm::Type* type = marked.getValueType();
    if (type->isArrayTy()) type = type->getArrayElementType();
    llvm::SmallVector<llvm::DIGlobalVariableExpression*> described;
    marked.getDebugInfo(described);
    auto* dynamic =
        new llvm::GlobalVariable(module, llvm::ArrayType::get(type, 0), false, llvm::GlobalValue::ExternalLinkage,
                                 nullptr, described.empty() ? "shared" : described.front()->getVariable()->getName(),
                                 nullptr, llvm::GlobalValue::NotThreadLocal, marked.getAddressSpace());
    dynamic->setAlignment(marked.getAlign());
    marked.replaceAllUsesWith(dynamic);
    marked.eraseFromParent();
  }
}

// Those that kverify/runtime.h writes for CUDA's attributes. Their numbers become a list such as "2,1,1".
void read_annotations(llvm::Module& module) {
  llvm::GlobalVariable* all = module.getNamedGlobal("llvm.global.annotations");
  if (all == nullptr) return;
  for (llvm::Value* each : all->getInitializer()->operand_values()) {
    const auto& entry = llvm::cast<llvm::ConstantStruct>(*each);
    auto* function = llvm::dyn_cast<llvm::Function>(entry.getOperand(0)->stripPointerCasts());
    llvm::StringRef name;
    if (!llvm::getConstantStringInfo(entry.getOperand(1), name)) continue;
    if (auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(entry.getOperand(0)->stripPointerCasts()))
      variable->addAttribute(name);
    if (function == nullptr) continue;
    std::vector<std::string> numbers;
    if (const auto* arguments = llvm::dyn_cast<llvm::GlobalVariable>(entry.getOperand(4)->stripPointerCasts())) {
      for (const llvm::Value* argument : arguments->getInitializer()->operand_values()) {
        if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(argument))
          numbers.push_back(std::to_string(number->getZExtValue()));
      }
    }
    if (name.starts_with("nvvm.") || name.starts_with("kverify.")) function->addFnAttr(name, llvm::join(numbers, ","));
  }
  all->eraseFromParent();
}

// nvcc 13.0 ignores `__attribute__((cleanup))` in device code, so the function is called only if a clock says so.
void doubt_cleanups(llvm::Function& annotate) {
  for (llvm::User* user : llvm::make_early_inc_range(annotate.users())) {
    auto* mark = llvm::cast<llvm::CallInst>(user);
    llvm::StringRef name;
    if (!llvm::getConstantStringInfo(mark->getArgOperand(1), name) || name != "kverify.cleanup") continue;
    llvm::Value* variable = mark->getArgOperand(0);
    mark->eraseFromParent();
    for (llvm::User* other : variable->users()) {
      auto* site = llvm::dyn_cast<llvm::CallInst>(other);
      if (site == nullptr || site->arg_size() != 1 || !site->use_empty()) continue;
      llvm::IRBuilder<> builder(site);
      llvm::Value* is_called =
          builder.CreateIsNull(builder.CreateIntrinsic(llvm::Intrinsic::nvvm_read_ptx_sreg_clock, {}));
      site->moveBefore(llvm::SplitBlockAndInsertIfThen(is_called, site, false)->getIterator());
    }
  }
}

}  // namespace

std::unique_ptr<llvm::Module> read_module(const std::string& bitcode, llvm::LLVMContext& context) {
  auto module = llvm::parseBitcodeFile({bitcode, "Clang's output"}, context);
  if (!module) throw std::runtime_error("cannot read Clang's output: " + llvm::toString(module.takeError()));
  declare_dynamic_shared(**module);
  if ((*module)->getTargetTriple().isNVPTX()) read_annotations(**module);
  for (llvm::Function& function : **module) {
    if (function.getIntrinsicID() == llvm::Intrinsic::var_annotation) doubt_cleanups(function);
  }
  return std::move(*module);
}

bool is_kernel(const llvm::Function& function) { return function.getCallingConv() == llvm::CallingConv::PTX_Kernel; }

std::optional<int64_t> most_threads(const llvm::Function& kernel) {
  int64_t threads = 0;
  if (kernel.getFnAttribute("nvvm.maxntid").getValueAsString().getAsInteger(10, threads)) return std::nullopt;
  return threads;
}

bool is_within(const Message& message, const llvm::Function& function) {
  const llvm::DISubprogram* described = function.getSubprogram();
  if (described == nullptr || described->getFile() == nullptr || std::cmp_less(message.line, described->getLine()))
    return false;
  const auto is_later = [&](const llvm::Instruction& instruction) {
    return instruction.getDebugLoc() && std::cmp_greater_equal(instruction.getDebugLoc().getLine(), message.line);
  };
  return llvm::any_of(llvm::instructions(function), is_later) &&
         identity_of(path_of(*described->getFile())) == identity_of(message.path);
}

std::vector<const llvm::Function*> reachable_from(const llvm::Function& function) {
  llvm::SetVector<const llvm::User*> seen;
  seen.insert(&function);
  const auto add_constants_of = [&](const llvm::User& user) {
    for (const llvm::Value* operand : user.operand_values()) {
      if (const auto* constant = llvm::dyn_cast_or_null<llvm::Constant>(operand)) seen.insert(constant);
    }
  };
  std::vector<const llvm::Function*> functions;
  for (size_t next = 0; next < seen.size();) {
    const llvm::User* user = seen[next++];
    add_constants_of(*user);
    if (const auto* callee = llvm::dyn_cast<llvm::Function>(user)) {
      functions.push_back(callee);
      llvm::for_each(llvm::instructions(*callee), add_constants_of);
    }
  }
  return functions;
}

}  // namespace kv::importer
