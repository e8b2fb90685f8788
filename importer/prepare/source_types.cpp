#include "importer/prepare/source_types.hpp"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/GlobalVariable.h>

#include <set>

namespace kv::importer {
namespace {

namespace dwarf = llvm::dwarf;

const llvm::DIType* base_of(const llvm::DIType* type) {
  if (const auto* derived = llvm::dyn_cast<llvm::DIDerivedType>(type)) return derived->getBaseType();
  const auto* composite = llvm::dyn_cast<llvm::DICompositeType>(type);
  return composite != nullptr ? composite->getBaseType() : nullptr;
}

bool is_alias(const llvm::DIType* type) {
  return llvm::is_contained({dwarf::DW_TAG_typedef, dwarf::DW_TAG_const_type, dwarf::DW_TAG_volatile_type,
                             dwarf::DW_TAG_restrict_type, dwarf::DW_TAG_template_alias},
                            type->getTag());
}

const llvm::DIType* bare(const llvm::DIType* type) {
  while (type != nullptr && is_alias(type)) type = base_of(type);
  return type;
}

bool is_pointer(const llvm::DIType* type) {
  return llvm::is_contained(
      {dwarf::DW_TAG_pointer_type, dwarf::DW_TAG_reference_type, dwarf::DW_TAG_rvalue_reference_type}, type->getTag());
}

// Data members and base classes.
std::vector<const llvm::DIDerivedType*> fields_of(const llvm::DIType* type) {
  std::vector<const llvm::DIDerivedType*> fields;
  const auto* record = llvm::dyn_cast<llvm::DICompositeType>(type);
  if (record == nullptr) return fields;
  for (const llvm::DINode* element : record->getElements()) {
    const auto* field = llvm::dyn_cast<llvm::DIDerivedType>(element);
    if (field == nullptr || field->isStaticMember()) continue;
    if (field->getTag() == dwarf::DW_TAG_member || field->getTag() == dwarf::DW_TAG_inheritance) {
      fields.push_back(field);
    }
  }
  return fields;
}

void collect_numbers(const llvm::DIType* type, std::set<std::optional<ir::Type>>& found) {
  type = without_extents(type);
  if (type == nullptr || number_type(type) || is_pointer(type)) {
    found.insert(number_type(type));
    return;
  }
  for (const llvm::DIDerivedType* field : fields_of(type)) collect_numbers(field->getBaseType(), found);
}

}  // namespace

std::string spelling(const llvm::DIType* type) {
  type = bare(type);
  if (type == nullptr) return "void";
  return is_pointer(type) ? spelling(base_of(type)) + "*" : type->getName().str();
}

int64_t source_bytes(const llvm::DIType* type) {
  type = bare(type);
  return type == nullptr ? 0 : is_pointer(type) ? 8 : static_cast<int64_t>(type->getSizeInBits() / 8);
}

std::optional<ir::Type> number_type(const llvm::DIType* type) {
  using ir::Type;
  type = bare(type);
  if (type == nullptr) return std::nullopt;
  if (type->getTag() == dwarf::DW_TAG_enumeration_type) return number_type(base_of(type));
  const int64_t size = source_bytes(type);
  if (size == 2 && (type->getName() == "__nv_bfloat16" || type->getName() == "__bf16")) return Type::BF16;
  if (size == 2 && type->getName() == "__half") return Type::F16;
  const auto* basic = llvm::dyn_cast<llvm::DIBasicType>(type);
  if (basic == nullptr) return std::nullopt;
  if (basic->getEncoding() == dwarf::DW_ATE_boolean) return Type::Bool;
  const bool is_real = basic->getEncoding() == dwarf::DW_ATE_float;
  const bool has_sign = basic->getSignedness() == llvm::DIBasicType::Signedness::Signed;
  for (const Type each : {Type::I8, Type::U8, Type::I16, Type::U16, Type::I32, Type::U32, Type::I64, Type::U64,
                          Type::F16, Type::F32, Type::F64}) {
    if (ir::bytes(each) == size && is_float(each) == is_real && is_signed(each) == has_sign) return each;
  }
  return std::nullopt;
}

bool is_restricted(const llvm::DIType* type) {
  while (type != nullptr && is_alias(type) && type->getTag() != dwarf::DW_TAG_restrict_type) type = base_of(type);
  return type != nullptr && type->getTag() == dwarf::DW_TAG_restrict_type;
}

const llvm::DIType* pointee_of(const llvm::DIType* type) {
  type = bare(type);
  return type != nullptr && is_pointer(type) ? base_of(type) : nullptr;
}

const llvm::DIType* without_extents(const llvm::DIType* type) {
  type = bare(type);
  while (type != nullptr && type->getTag() == dwarf::DW_TAG_array_type) type = bare(base_of(type));
  return type;
}

std::optional<ir::Type> uniform_type(const llvm::DIType* type) {
  std::set<std::optional<ir::Type>> found;
  collect_numbers(type, found);
  return found.size() == 1 ? *found.begin() : std::nullopt;
}

Member member_at(const llvm::DIType* type, int64_t byte, int64_t bytes) {
  type = bare(type);
  if (type == nullptr || number_type(type) || is_pointer(type)) return {"", type};
  const auto inside = [&](const std::string& name, const llvm::DIType* part, int64_t start) {
    Member member = member_at(part, byte - start, bytes);
    member.is_restricted = member.is_restricted || is_restricted(part);
    if (!name.empty()) member.suffix.insert(0, "_" + name);
    return member;
  };
  if (type->getTag() == dwarf::DW_TAG_array_type) {
    const int64_t size = source_bytes(base_of(type));
    if (size < bytes) return {"", type};
    return inside(std::to_string(byte / size), base_of(type), byte / size * size);
  }
  for (const llvm::DIDerivedType* field : fields_of(type)) {
    const auto start = static_cast<int64_t>(field->getOffsetInBits() / 8);
    if (byte < start || byte + bytes > start + source_bytes(field->getBaseType())) continue;
    if (Member member = inside(field->getName().str(), field->getBaseType(), start); member.type) return member;
  }
  return {};
}

Variable describe(const llvm::GlobalVariable& variable) {
  llvm::SmallVector<llvm::DIGlobalVariableExpression*> descriptions;
  variable.getDebugInfo(descriptions);
  if (descriptions.empty()) return {variable.getName().drop_front(variable.getName().rfind('.') + 1).str()};
  return {descriptions[0]->getVariable()->getName().str(), descriptions[0]->getVariable()->getType()};
}

bool is_plain_constant(const llvm::DIType* type) {
  bool is_const = false;
  for (; type != nullptr && (is_alias(type) || type->getTag() == dwarf::DW_TAG_array_type); type = base_of(type))
    is_const = is_const || type->getTag() == dwarf::DW_TAG_const_type;
  return is_const && type != nullptr &&
         (type->getTag() == dwarf::DW_TAG_base_type || type->getTag() == dwarf::DW_TAG_pointer_type);
}

bool has_fixed_contents(const llvm::GlobalVariable& variable) {
  if (!variable.isConstant() || !variable.hasInitializer() || llvm::isa<llvm::UndefValue>(variable.getInitializer())) {
    return false;
  }
  // Clang calls all of constant memory constant, although the host writes it.
  bool is_const = !variable.isExternallyInitialized();
  for (const llvm::DIType* type = describe(variable).type;
       type != nullptr && (is_alias(type) || type->getTag() == dwarf::DW_TAG_array_type); type = base_of(type)) {
    if (type->getTag() == dwarf::DW_TAG_volatile_type) return false;
    is_const = is_const || type->getTag() == dwarf::DW_TAG_const_type;
  }
  return is_const;
}

}  // namespace kv::importer
