#include "importer/instances/elision.hpp"

#include <llvm/Analysis/CFG.h>
#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "importer/support/held_types.hpp"

namespace kv::importer {
namespace {

// A destructor, or a constructor from a reference to a class, as those that copy and move are.
bool runs_at_copy(const llvm::DISubprogram& method, llvm::StringRef class_name) {
  if (method.isArtificial() || method.isDeleted()) return false;
  if (method.getName().starts_with("~")) return true;
  const auto types = method.getType()->getTypeArray();
  return method.getName().split('<').first == class_name.split('<').first && types.size() >= 3 && types[2] != nullptr &&
         llvm::is_contained({llvm::dwarf::DW_TAG_reference_type, llvm::dwarf::DW_TAG_rvalue_reference_type},
                            types[2]->getTag());
}

bool copy_runs_users_code(const llvm::DINode* node, Places& places) {
  if (const auto* derived = llvm::dyn_cast_or_null<llvm::DIDerivedType>(node))
    return holds_base_type(*derived) && copy_runs_users_code(derived->getBaseType(), places);
  const auto* type = llvm::dyn_cast_or_null<llvm::DICompositeType>(node);
  if (type == nullptr) return false;
  if (type->getTag() == llvm::dwarf::DW_TAG_array_type) return copy_runs_users_code(type->getBaseType(), places);
  const bool is_users = type->getFile() != nullptr && !places.is_library(type->getFile());
  if (type->isForwardDecl()) return is_users && type->getTag() != llvm::dwarf::DW_TAG_enumeration_type;
  return type->isTypePassByReference() && llvm::any_of(type->getElements(), [&](const llvm::DINode* element) {
           const auto* method = llvm::dyn_cast<llvm::DISubprogram>(element);
           return method == nullptr ? copy_runs_users_code(element, places)
                                    : is_users && runs_at_copy(*method, type->getName());
         });
}

bool has_deduced_type(const llvm::DISubprogram& function, UserFiles& files) {
  const UserFile* file = files.find(path_of(*function.getFile()));
  if (file == nullptr) return false;  // Clang does not elide for a template with such a type
  const auto* owner = llvm::dyn_cast_or_null<llvm::DICompositeType>(function.getScope());
  if (owner != nullptr && owner->getName().empty()) return true;  // a lambda
  const Tokens& tokens = file->tokens;
  const int line = static_cast<int>(function.getLine());
  for (int i = tokens.start_of_statement(tokens.first_from(line, 1)); i < tokens.size() && tokens.at(i).line <= line;
       ++i) {
    if (tokens[i] == "auto" && tokens[i + 2] != "=") return true;
  }
  return false;
}

bool may_return_without(llvm::BasicBlock* passed, llvm::Function& function) {
  if (passed == &function.getEntryBlock()) return false;
  const llvm::SmallPtrSet<llvm::BasicBlock*, 1> avoided = {passed};
  return llvm::any_of(function, [&](const llvm::BasicBlock& block) {
    return llvm::isa<llvm::ReturnInst>(block.getTerminator()) &&
           llvm::isPotentiallyReachable(&function.getEntryBlock(), &block, &avoided);
  });
}

// Clang names the place of an elided local directly, or by a cell that holds its address.
bool is_result(const llvm::Value* place, const llvm::Argument& result) {
  return place == &result || llvm::any_of(result.users(), [&](const llvm::User* user) {
           const auto* store = llvm::dyn_cast<llvm::StoreInst>(user);
           return store != nullptr && store->getPointerOperand() == place && place->getName() == "result.ptr";
         });
}

bool is_only_copied_from(const llvm::Value* place, const llvm::Argument& result) {
  return llvm::any_of(result.users(), llvm::IsaPred<llvm::CallBase>) &&
         llvm::all_of(result.users(), [&](const llvm::User* user) {
           const auto* call = llvm::dyn_cast<llvm::CallBase>(user);
           return call == nullptr || (call->arg_size() >= 2 && call->getArgOperand(1) == place);
         });
}

}  // namespace

const llvm::DILocalVariable* disputed_result(llvm::Function& function, UserFiles& files, Places& places) {
  const llvm::DISubprogram* described = function.getSubprogram();
  if (described == nullptr || function.arg_empty() || !function.getArg(0)->hasStructRetAttr()) return nullptr;
  const llvm::Argument& result = *function.getArg(0);
  const bool is_device = function.getParent()->getTargetTriple().isNVPTX();
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    for (const llvm::DbgVariableRecord& record : llvm::filterDbgVars(instruction.getDbgRecordRange())) {
      const llvm::DILocalVariable* local = record.getVariable();
      if (local->isParameter()) continue;
      // nvcc and GCC elide if every `return` names one local of the outermost block; nvcc, only for a stated type.
      const bool is_disputed = is_result(record.getAddress(), result)
                                   ? local->getScope() != described ||
                                         may_return_without(instruction.getParent(), function) ||
                                         (is_device && has_deduced_type(*described, files))
                                   : !is_device && is_only_copied_from(record.getAddress(), result);
      if (is_disputed && copy_runs_users_code(local->getType(), places)) return local;
    }
  }
  return nullptr;
}

}  // namespace kv::importer
