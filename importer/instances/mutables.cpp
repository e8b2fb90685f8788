#include "importer/instances/mutables.hpp"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>

#include <set>

#include "importer/support/held_types.hpp"

namespace kv::importer {
namespace {

struct MutableMembers {
  std::set<std::string_view> names;
  bool may_be_any = false;  // a macro holds the word

  void read(const Tokens& tokens) {
    for (int i = 0; i < tokens.size(); ++i) {
      if (tokens[i] != "mutable") continue;
      may_be_any = may_be_any || tokens.at(i).directive >= 0;
      for (int next = i + 1; next < tokens.size() && tokens[next] != ";"; ++next) {
        if (tokens[next] == "{") next = tokens.closing(next);
        names.insert(tokens[next]);
      }
    }
  }

  bool occur_in(const llvm::DINode* node) const {
    if (const auto* composite = llvm::dyn_cast_or_null<llvm::DICompositeType>(node)) {
      return occur_in(composite->getBaseType()) ||
             llvm::any_of(composite->getElements(), [&](const llvm::DINode* element) { return occur_in(element); });
    }
    const auto* derived = llvm::dyn_cast_or_null<llvm::DIDerivedType>(node);
    if (derived == nullptr || !holds_base_type(*derived)) return false;
    const bool is_member = derived->getTag() == llvm::dwarf::DW_TAG_member;
    return (is_member && (may_be_any || names.contains(derived->getName()))) || occur_in(derived->getBaseType());
  }
};

}  // namespace

void unfix_mutable_variables(llvm::Module& device, UserFiles& files) {
  MutableMembers members;
  for (const UserFile& file : files.all()) members.read(file.tokens);
  for (llvm::GlobalVariable& variable : device.globals()) {
    llvm::SmallVector<llvm::DIGlobalVariableExpression*> descriptions;
    variable.getDebugInfo(descriptions);
    if (!descriptions.empty() && members.occur_in(descriptions[0]->getVariable()->getType()))
      variable.setConstant(false);
  }
}

void unfix_overwritten_variables(llvm::Module& device, const llvm::Module& host) {
  const auto copies_to_symbol = [](const llvm::Use& use) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    return call != nullptr && call->getCalledOperand()->getName().contains("MemcpyToSymbol") && use.getOperandNo() == 0;
  };
  for (llvm::GlobalVariable& variable : device.globals()) {
    // The device's name for a static variable may have a suffix.
    const llvm::GlobalVariable* shadow = host.getNamedGlobal(variable.getName().split('.').first);
    if (shadow != nullptr && llvm::any_of(shadow->uses(), copies_to_symbol)) variable.setConstant(false);
  }
}

}  // namespace kv::importer
