#include "importer/prepare/prepare.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "checker/ir/validate.hpp"
#include "importer/library/library.hpp"
#include "importer/prepare/layout.hpp"
#include "importer/prepare/pipelines.hpp"
#include "importer/prepare/steps.hpp"
#include "importer/support/primitives.hpp"
#include "importer/support/unsupported.hpp"

namespace kv::importer {
namespace {

constexpr size_t kMostInstructions = 200'000;
constexpr int kMostRounds = 64;

void replace_by_refusal(llvm::CallInst& site, const std::string& construct) {
  llvm::IRBuilder<> builder(&site);
  site.replaceAllUsesWith(refuse(builder, site.getType(), construct));
  site.eraseFromParent();
}

// What a device function requires, its callers must prove.
void demand_requirements(llvm::Function& function) {
  for (llvm::Instruction& each : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* site = llvm::dyn_cast<llvm::CallInst>(&each);
    if (site == nullptr || site->getCalledOperand()->getName() != "__kverify_requires") continue;
    llvm::IRBuilder<> builder(site);
    call(builder, Primitive::Assert, builder.getVoidTy(), site->getArgOperand(0));
    site->eraseFromParent();
  }
}

bool has_outer_effect(const llvm::Instruction& each) {
  if (const auto* site = llvm::dyn_cast<llvm::CallInst>(&each))
    return !primitive_of(site) && !site->onlyReadsMemory() && !site->doesNotReturn();
  const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&each);
  return each.mayWriteToMemory() &&
         (pointer == nullptr || !llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(pointer, 0)));
}

bool reads_outer_memory(const llvm::Instruction& each) {
  if (primitive_of(&each) || !each.mayReadFromMemory()) return false;
  const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&each);
  if (pointer == nullptr) return true;
  const llvm::Value* object = llvm::getUnderlyingObject(pointer, 0);
  const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(object);
  if (variable != nullptr) return !variable->isConstant() && variable->getAddressSpace() != kConstantSpace;
  return !llvm::isa<llvm::AllocaInst>(object);
}

// Beyond what C++ says of every reference.
bool promises_more(const llvm::AttributeSet& pointer) {
  return pointer.hasAttribute(llvm::Attribute::NonNull) && !pointer.hasAttribute(llvm::Attribute::Dereferenceable);
}

// Null if the call keeps what the function's attributes promise.
const char* broken_promise(const llvm::CallInst& site, const llvm::Function& declared, const llvm::Function& body) {
  const bool is_aligned = site.getRetAlign() && site.getRetDereferenceableBytes() == 0;
  if (is_aligned || declared.returnDoesNotAlias() || llvm::any_of(declared.getAttributes(), promises_more))
    return "a call of a function that is declared `malloc`, `nonnull` or `assume_aligned`";
  if (declared.onlyReadsMemory() && llvm::any_of(llvm::instructions(body), has_outer_effect))
    return "a call of a function that is declared `const` or `pure`, and has effects";
  if (declared.doesNotAccessMemory() && llvm::any_of(llvm::instructions(body), reads_outer_memory))
    return "a call of a function that is declared `const`, and reads memory";
  return nullptr;
}

// CloneFunction would copy the debug information of every type and scope too.
llvm::Function* copy_of(llvm::Function& original) {
  llvm::Function* copy = llvm::Function::Create(original.getFunctionType(), llvm::GlobalValue::InternalLinkage,
                                                "kverify copy", original.getParent());
  llvm::ValueToValueMapTy values;
  for (const llvm::Argument& each : original.args()) values[&each] = copy->getArg(each.getArgNo());
  llvm::SmallVector<llvm::BasicBlock*> blocks;
  for (const llvm::BasicBlock& block : original) {
    values[&block] = blocks.emplace_back(llvm::CloneBasicBlock(&block, values, "", copy));
  }
  llvm::remapInstructionsInBlocks(blocks, values);
  return copy;
}

}  // namespace

Prepared::Prepared(llvm::Function& kernel, const Alignments* alignments, Places& places)
    : kernel_(kernel),
      places_(places),
      alignments_(alignments),
      may_have_products_(mentions_ptx(*kernel.getParent(), "wgmma.mma_async")) {
  function_ = flattened(kernel);
  read_arguments(kernel);
  settle(*function_);
  lower_library(*function_);
  simplify(*function_);
  resolve_pipelines();
  if (expand_copies(*function_, true)) simplify(*function_);
  expand_switches(*function_);
}

// Null for a function that is calling itself.
llvm::Function* Prepared::flattened(llvm::Function& original) {
  if (const auto [known, is_new] = copies_.try_emplace(&original); !is_new) return known->second;
  llvm::Function* copy = owned_.emplace_back(copy_of(original)).get();
  restore_signed_operations(*copy);
  const llvm::DISubprogram* description = original.getSubprogram();
  if (alignments_ != nullptr && description != nullptr && !places_.is_library(description->getFile()))
    alignments_->restore(*copy);
  if (&original != &kernel_) demand_requirements(*copy);
  read_debug_information(*copy, places_, locals_);
  if (may_have_products_) hold_registers(*copy);
  // The kernel's `__restrict__` members are known only once its arguments are read.
  if (&original == &kernel_) {
    simplify(*copy, true);
  } else {
    settle(*copy);
  }
  return copies_[&original] = copy;
}

void Prepared::settle(llvm::Function& copy) {
  simplify(copy, true);
  while (resolve_constants(copy)) simplify(copy, true);
  if (resolve_restrictions(copy)) simplify(copy);
}

// Each step can make work for the others: a promoted pointer is a known callee, or frees the local that it points to.
void Prepared::simplify(llvm::Function& copy, bool marks_members) {
  for (int round = 0; round < kMostRounds; ++round) {
    if (marks_members) mark_restricted_members(copy, locals_);
    bool has_changed = expand_copies(copy, false);
    has_changed = promote_locals(copy, locals_) || has_changed;
    has_changed = forward_bit_fields(copy) || has_changed;
    has_changed = fold(copy) || has_changed;
    if (!inline_calls(copy) && !has_changed) return;
  }
  throw Unsupported{"calls through pointers that go on too long, as recursion does"};
}

bool Prepared::inline_calls(llvm::Function& copy) {
  std::vector<std::pair<llvm::CallInst*, llvm::Function*>> sites;
  for (llvm::Instruction& each : llvm::instructions(copy)) {
    auto* site = llvm::dyn_cast<llvm::CallInst>(&each);
    auto* callee = site != nullptr
                       ? llvm::dyn_cast<llvm::Function>(site->getCalledOperand()->stripPointerCastsAndAliases())
                       : nullptr;
    if (callee != nullptr && !callee->isDeclaration() && !is_modelled(*callee, places_))
      sites.emplace_back(site, callee);
  }
  size_t size = copy.getInstructionCount();
  // From the end, so that splitting a block moves little.
  for (const auto& [site, callee] : llvm::reverse(sites)) {
    if (site->getFunctionType() != callee->getFunctionType() || callee->isVarArg()) {
      replace_by_refusal(*site, "a call whose arguments are not those that the function declares");
      continue;
    }
    // The linker may take another definition.
    const llvm::Function* body = callee->isInterposable() ? nullptr : flattened(*callee);
    if (body == nullptr) {
      replace_by_refusal(*site, callee->isInterposable() ? "a call of a weak function" : "recursion");
      continue;
    }
    if ((size += body->getInstructionCount()) > kMostInstructions) {
      throw Unsupported{"more code than the importer's limit of " + std::to_string(kMostInstructions) +
                            " instructions, with calls inlined",
                        places_.span(site->getDebugLoc().get())};
    }
    const bool is_users = callee->getSubprogram() != nullptr && !places_.is_library(callee->getSubprogram()->getFile());
    if (const char* construct = is_users ? broken_promise(*site, *callee, *body) : nullptr) {
      replace_by_refusal(*site, construct);
      continue;
    }
    inline_call(*site, *body, is_users && !callee->hasFnAttribute(llvm::Attribute::AlwaysInline), locals_);
  }
  return !sites.empty();
}

// A struct becomes a local that is filled from one argument a member.
void Prepared::read_arguments(const llvm::Function& kernel) {
  const llvm::DISubprogram* description = kernel.getSubprogram();
  if (description == nullptr || description->getType()->getTypeArray().size() != kernel.arg_size() + 1) {
    throw Unsupported{"parameters that the compiler does not describe"};
  }
  const llvm::DataLayout& layout = kernel.getDataLayout();
  llvm::IRBuilder<> builder(&function_->getEntryBlock(), function_->getEntryBlock().begin());
  const auto add = [&](Argument argument) {
    if (std::cmp_greater_equal(arguments_.size(), ir::kMaxArguments / 2)) throw Unsupported{"too many arguments"};
    arguments_.push_back(std::move(argument));
    return call(builder, Primitive::Argument, arguments_.back().type, builder.getInt64(arguments_.size() - 1));
  };
  for (const llvm::Argument& parameter : kernel.args()) {
    const auto number = static_cast<int>(parameter.getArgNo());
    const std::string name = parameter.hasName() ? parameter.getName().split('.').first.str() : "unnamed";
    const llvm::DIType* type = description->getType()->getTypeArray()[number + 1];
    if (!parameter.hasByValAttr()) {
      function_->getArg(number)->replaceAllUsesWith(add({{name, type}, {number}, parameter.getType()}));
      continue;
    }
    llvm::AllocaInst* whole = builder.CreateAlloca(parameter.getParamByValType(), nullptr, name);
    whole->setAlignment(std::max(whole->getAlign(), parameter.getParamAlign().valueOrOne()));
    locals_.push_back({name, type, false, parameter.hasAttribute("nvvm.grid_constant")});
    if (locals_.back().is_constant) add_mark(*whole, Mark::GridConstant);
    call(builder, Primitive::Forget, builder.getVoidTy(), {whole, builder.getInt64(locals_.size() - 1)});
    parameters_[locals_.size() - 1] = number;
    for (const auto& [byte, leaf] : leaves_of(whole->getAllocatedType(), layout)) {
      const Member member = member_at(type, byte, value_bytes(leaf));
      llvm::Value* given = lies_in_tensor_map(whole->getAllocatedType(), byte, layout)
                               ? call(builder, Primitive::Arbitrary, leaf)
                               : add({{name + member.suffix, member.type}, {number, byte}, leaf});
      builder
          .CreateAlignedStore(given, builder.CreatePtrAdd(whole, builder.getInt64(byte)),
                              llvm::commonAlignment(layout.getABITypeAlign(leaf), byte))
          ->setDebugLoc({});
    }
    function_->getArg(number)->replaceAllUsesWith(whole);
  }
}

}  // namespace kv::importer
