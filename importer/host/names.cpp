#include "importer/host/names.hpp"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Function.h>

#include "importer/support/symbols.hpp"

namespace kv::importer::host {
namespace {

bool is_indirection(const llvm::DIType& type) {
  return type.getTag() == llvm::dwarf::DW_TAG_pointer_type || type.getTag() == llvm::dwarf::DW_TAG_reference_type ||
         type.getTag() == llvm::dwarf::DW_TAG_rvalue_reference_type;
}

const llvm::DIType* without_aliases(const llvm::DIType* type) {
  const auto* derived = llvm::dyn_cast_or_null<llvm::DIDerivedType>(type);
  return derived && !is_indirection(*derived) ? without_aliases(derived->getBaseType()) : type;
}

unsigned encoding_of(const llvm::DIType* type) {
  const auto* basic = llvm::dyn_cast_or_null<llvm::DIBasicType>(without_aliases(type));
  return basic ? basic->getEncoding() : 0;
}

int64_t size_in_bytes(const llvm::DIType* type) {
  const llvm::DIType* bare = without_aliases(type);
  return bare ? static_cast<int64_t>(bare->getSizeInBits() / 8) : 0;
}

}  // namespace

Variable Variable::member_at(int64_t offset) const {
  const auto element = [&](const llvm::DIType* of) {
    const int64_t size = std::max<int64_t>(size_in_bytes(of), 1);
    return Variable{name + "_" + std::to_string(offset / size), of}.member_at(offset % size);
  };
  if (offset < 0) return {name};
  if (offset > 0 && offset >= size_in_bytes(type)) return element(type);
  const auto* composite = llvm::dyn_cast_or_null<llvm::DICompositeType>(without_aliases(type));
  if (!composite) return *this;
  if (composite->getTag() == llvm::dwarf::DW_TAG_array_type) return element(composite->getBaseType());
  for (const llvm::DINode* node : composite->getElements()) {
    const auto* member = llvm::dyn_cast_or_null<llvm::DIDerivedType>(node);
    if (!member || member->isStaticMember()) continue;
    const int64_t inside = offset - static_cast<int64_t>(member->getOffsetInBits() / 8);
    if (inside < 0 || inside >= size_in_bytes(member)) continue;
    const std::string own = member->getName().str();
    const std::string whole = own.empty() || own.starts_with("_M_") ? name : name == "this" ? own : name + "_" + own;
    Variable innermost = Variable{whole, member->getBaseType()}.member_at(inside);
    const bool shares_bytes = member->isBitField() || composite->getTag() == llvm::dwarf::DW_TAG_union_type;
    if (shares_bytes && innermost.is_bool()) innermost.type = nullptr;
    return innermost;
  }
  return {name};
}

Variable Variable::pointee() const {
  const auto* pointer = llvm::dyn_cast_or_null<llvm::DIDerivedType>(without_aliases(type));
  return {name, pointer ? pointer->getBaseType() : type};
}

bool Variable::is_unsigned() const {
  return encoding_of(type) == llvm::dwarf::DW_ATE_unsigned || encoding_of(type) == llvm::dwarf::DW_ATE_unsigned_char;
}

bool Variable::is_bool() const { return encoding_of(type) == llvm::dwarf::DW_ATE_boolean; }

FunctionName name_of(const llvm::Function& function) {
  Demangled parts(function.getName().str());
  return {std::move(parts.scope), std::move(parts.base)};
}

bool reads_text(const FunctionName& name) {
  const llvm::StringRef base = name.base;
  return base.contains("strto") || base.ends_with("scanf") ||
         llvm::is_contained({"__stoa", "stoi", "stol", "stoll", "stoul", "stoull", "operator>>"}, base);
}

bool only_computes(const llvm::Function* function) {
  if (function == nullptr || function->isIntrinsic()) return function != nullptr;
  const llvm::StringRef name = function->getName();
  if (!function->isDeclarationForLinker() || !function->doesNotThrow() || name.starts_with("_Z")) return false;
  const auto is_float = [](const llvm::Argument& each) { return each.getType()->isFloatingPointTy(); };
  return llvm::any_of(function->args(), is_float) || name.ends_with("abs") || name.starts_with("ffs") ||
         name == "strlen";
}

std::string device_name(const llvm::Function& function) {
  std::string name = function.getName().str();
  if (name.find(kStubPrefix) == std::string::npos || !name_of(function).base.starts_with(kStubPrefix)) return "";
  if (name.starts_with(kStubPrefix)) return name.substr(kStubPrefix.size());
  // Each identifier follows its length, whose digits may run on from the name before it. The demangler settles that.
  const std::string wanted = without(llvm::demangle(name), kStubPrefix);
  for (size_t at = name.find(kStubPrefix); at != std::string::npos; at = name.find(kStubPrefix, at + 1)) {
    for (size_t digits = 2; digits <= 4 && digits < at; ++digits) {
      size_t length = 0;
      if (llvm::StringRef(name).substr(at - digits, digits).getAsInteger(10, length)) break;
      if (length <= kStubPrefix.size()) continue;
      std::string shorter = name;
      shorter.replace(at - digits, digits + kStubPrefix.size(), std::to_string(length - kStubPrefix.size()));
      if (without(llvm::demangle(shorter), kStubPrefix) != wanted) continue;
      name = shorter;
      at -= digits;
      break;
    }
  }
  return name;
}

}  // namespace kv::importer::host
