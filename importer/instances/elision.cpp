#include "importer/instances/elision.hpp"

#include <fmt/format.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/ValueTracking.h>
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

const llvm::DIType* unqualified(const llvm::DIType* type) {
  const auto* derived = llvm::dyn_cast_or_null<llvm::DIDerivedType>(type);
  return derived != nullptr && holds_base_type(*derived) ? unqualified(derived->getBaseType()) : type;
}

bool is_returned(const llvm::DILocalVariable& variable, const llvm::Function& function, UserFiles& files) {
  const UserFile* file = files.find(path_of(*variable.getFile()));
  if (file == nullptr) return false;
  const Tokens& tokens = file->tokens;
  unsigned last_line = 0;
  for (const llvm::Instruction& each : llvm::instructions(function))
    last_line = std::max(last_line, each.getDebugLoc() ? each.getDebugLoc().getLine() : 0);
  const int end = tokens.first_from(static_cast<int>(last_line) + 1, 1);
  for (int i = tokens.first_from(static_cast<int>(variable.getLine()), 1); i < end; ++i) {
    int depth = 0;
    while (tokens[i] == "return" && tokens[i + depth + 1] == "(") ++depth;
    if (tokens[i] == "return" && tokens[i + depth + 1] == std::string_view(variable.getName()) &&
        tokens[i + 2 * depth + 2] == ";")
      return true;
  }
  return false;
}

// Clang has C++20's rule for a returned rvalue reference, and for a variable that is converted as it is returned.
const llvm::DILocalVariable* disputed_move(llvm::Function& function, const llvm::DIType* result, UserFiles& files,
                                           Places& places) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    for (const llvm::DbgVariableRecord& record : llvm::filterDbgVars(instruction.getDbgRecordRange())) {
      const llvm::DILocalVariable* variable = record.getVariable();
      const llvm::DIType* type = unqualified(variable->getType());
      if (type == nullptr || type == result || variable->getFile() == nullptr) continue;
      if (type->getTag() == llvm::dwarf::DW_TAG_rvalue_reference_type)
        type = llvm::cast<llvm::DIDerivedType>(type)->getBaseType();
      if (copy_runs_users_code(type, places) && is_returned(*variable, function, files)) return variable;
    }
  }
  return nullptr;
}

bool is_part_kept(const llvm::Value& address, bool is_part) {
  return llvm::any_of(address.users(), [&](const llvm::User* user) {
    if (llvm::isa<llvm::GetElementPtrInst>(user)) return is_part_kept(*user, true);
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(user);
    return store != nullptr && store->getValueOperand() == &address &&
           (is_part || llvm::getUnderlyingObject(store->getPointerOperand(), 0)->getName().starts_with("ref.tmp"));
  });
}

// nvcc's device code extends the life of a temporary only for a reference to the whole of it.
const llvm::CallBase* disputed_destruction(llvm::Function& function, Places& places) {
  for (const llvm::Instruction& each : llvm::instructions(function)) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&each);
    const llvm::Function* callee = call != nullptr && call->arg_size() == 1 ? call->getCalledFunction() : nullptr;
    const llvm::DISubprogram* method = callee != nullptr ? callee->getSubprogram() : nullptr;
    if (method == nullptr || !method->getName().starts_with("~") || places.is_library(method->getFile())) continue;
    llvm::SmallVector<const llvm::Value*> objects;
    llvm::getUnderlyingObjects(call->getArgOperand(0), objects, nullptr, 0);
    for (const llvm::Value* object : objects) {
      if (object->getName().starts_with("ref.tmp") && is_part_kept(*object, false)) return call;
    }
  }
  return nullptr;
}

// As in `T x{{T()}}`, or for the base of an aggregate.
const llvm::CallBase* disputed_copy(llvm::Function& function, Places& places) {
  for (const llvm::Instruction& each : llvm::instructions(function)) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&each);
    const llvm::Function* callee = call != nullptr && call->arg_size() >= 2 ? call->getCalledFunction() : nullptr;
    const llvm::DISubprogram* method = callee != nullptr ? callee->getSubprogram() : nullptr;
    const auto* owner = method != nullptr ? llvm::dyn_cast_or_null<llvm::DICompositeType>(method->getScope()) : nullptr;
    if (owner == nullptr || !call->getArgOperand(1)->getName().starts_with("ref.tmp") ||
        method->getName().split('<').first != owner->getName().split('<').first)
      continue;
    const auto types = method->getType()->getTypeArray();
    const auto* source = types.size() >= 3 ? llvm::dyn_cast_or_null<llvm::DIDerivedType>(types[2]) : nullptr;
    if (source != nullptr && unqualified(source->getBaseType()) == owner && copy_runs_users_code(owner, places))
      return call;
  }
  return nullptr;
}

}  // namespace

std::optional<Unsupported> disputed_object(llvm::Function& function, UserFiles& files, Places& places) {
  const auto at = [&](const auto& declared, const char* construct, std::string help) {
    const std::string name = declared.getName().str();
    return Unsupported{fmt::format(fmt::runtime(construct), name),
                       places.span(declared.getFile(), static_cast<int>(declared.getLine()), name), std::move(help)};
  };
  if (const llvm::DILocalVariable* local = disputed_result(function, files, places)) {
    return at(*local, "the returned local `{}`, which one compiler copies and another does not",
              "state the function's type, and declare the local in its outermost block, before every `return`");
  }
  const llvm::DISubprogram* described = function.getSubprogram();
  if (described == nullptr || places.is_library(described->getFile())) return std::nullopt;
  const auto types = described->getType()->getTypeArray();
  const llvm::DIType* result = types.size() > 0 ? unqualified(types[0]) : nullptr;
  if (llvm::isa_and_nonnull<llvm::DICompositeType>(result)) {
    if (const llvm::DILocalVariable* variable = disputed_move(function, result, files, places))
      return at(*variable, "the returned `{}`, which one compiler moves and another copies", "write `std::move`");
    if (described->getName().starts_with("operator ") && copy_runs_users_code(result, places))
      return at(*described, "`{}`, whose result one compiler moves and another does not", "give the function a name");
  }
  if (const llvm::CallBase* call = disputed_copy(function, places)) {
    return Unsupported{"a copy of a temporary, which one compiler makes and another does not",
                       places.span(call->getDebugLoc().get()), "make the temporary a variable"};
  }
  const bool is_device = function.getParent()->getTargetTriple().isNVPTX();
  if (const llvm::CallBase* call = is_device ? disputed_destruction(function, places) : nullptr) {
    return Unsupported{"a reference into a temporary, which nvcc destroys sooner than C++ says",
                       places.span(call->getDebugLoc().get()), "make the temporary a variable"};
  }
  return std::nullopt;
}

}  // namespace kv::importer
