#include "language/cuda_import/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "language/cuda_import/translation.hpp"

namespace kv::cuda_import {
namespace {

constexpr int64_t kMostLeaves = 4096;

[[noreturn]] void refuse_type(const CType& type, std::string_view why = "") {
  throw Unsupported{fmt::format("the type `{}`{}", type.spelling(), why), {}};
}

// libclang lists the members of an instantiated class only in its template.
std::vector<Node> members_of(const CType& type) {
  Node record = type.declaration();
  std::vector<Node> members = record.children();
  const auto is_member = [](const Node& node) {
    return node.is_function() || node.is(CXCursor_FieldDecl) || node.is(CXCursor_CXXBaseSpecifier);
  };
  while (std::ranges::none_of(members, is_member) && record.pattern()) {
    record = record.pattern().definition() ? record.pattern().definition() : record.pattern();
    members = record.children();
  }
  return members;
}

// Such a record is copied and ended without any code of its own.
void require_plain(const CType& type, bool is_member) {
  if (type.size() < 0 || clang().isInvalidDeclaration(type.declaration().raw) != 0) refuse_type(type);
  for (const Node& member : members_of(type)) {
    if (!member.is_function()) continue;
    if (clang().CXXMethod_isVirtual(member.raw) != 0) refuse_type(type, ", which has virtual functions");
    if (member.is_defaulted() || clang().CXXMethod_isDeleted(member.raw) != 0) continue;
    if (member.is(CXCursor_Destructor)) refuse_type(type, ", which has a destructor");
    const bool constructs = clang().CXXConstructor_isCopyConstructor(member.raw) != 0 ||
                            clang().CXXConstructor_isMoveConstructor(member.raw) != 0;
    const bool assigns = clang().CXXMethod_isCopyAssignmentOperator(member.raw) != 0 ||
                         clang().CXXMethod_isMoveAssignmentOperator(member.raw) != 0 ||
                         (member.is(CXCursor_FunctionTemplate) && member.name() == "operator=");
    if (constructs || (assigns && is_member)) refuse_type(type, ", which has its own way of being copied");
  }
}

std::vector<Node> fields_of(const CType& type, bool is_member) {
  if (type.is_closure()) return {};
  require_plain(type, is_member);
  std::vector<Node> fields = type.fields();
  for (const Node& field : fields) {
    if (clang().Cursor_isBitField(field.raw) != 0) refuse_type(type, ", which has a bit-field");
  }
  return fields;
}

std::string member_suffix(const std::string& outer, const Node& field) {
  const std::string name = field.name();
  return name.empty() || name.starts_with("__") || name.find('(') != std::string::npos ? outer : outer + "_" + name;
}

void add_leaves(const CType& type, int64_t offset, const std::string& suffix, bool is_member, std::vector<Leaf>& all) {
  if (std::ssize(all) > kMostLeaves) refuse_type(type, fmt::format(" more than {} times in one value", kMostLeaves));
  if (type.scalar() || type.is_pointer()) {
    all.push_back({offset, type.scalar(), type, suffix});
  } else if (type.is_array() && type.length() >= 0) {
    const CType element = type.element();
    for (int64_t i = 0; i < type.length(); ++i) {
      add_leaves(element, offset + i * element.size(), fmt::format("{}_{}", suffix, i), true, all);
    }
  } else if (type.is_union()) {
    require_plain(type, is_member);
    const int64_t width = std::min<int64_t>(type.alignment(), 4);
    for (int64_t i = 0; i * width < type.size(); ++i) {
      all.push_back({offset + i * width, unsigned_type(width), {}, fmt::format("{}_{}", suffix, i)});
    }
  } else if (type.is_record()) {
    if (const CType base = base_of(type); base.is_record()) add_leaves(base, offset, suffix, true, all);
    for (const Node& field : fields_of(type, is_member)) {
      add_leaves(field.type(), offset + field.field_offset(), member_suffix(suffix, field), true, all);
    }
  } else {
    refuse_type(type);
  }
}

bool holds_pointer(const CType& type) {
  if (type.is_array()) return holds_pointer(type.element());
  return std::ranges::any_of(leaves_of(type), [](const Leaf& leaf) { return !leaf.number; });
}

void add_parts(const CType& type, int64_t offset, const std::string& suffix, std::vector<Part>& all) {
  if (type.scalar() || type.is_pointer()) {
    all.push_back({type.scalar() ? Part::Kind::Number : Part::Kind::Pointer, offset, type.size(), suffix,
                   type.scalar().value_or(ir::Type::I64)});
  } else if (type.is_union() || (type.is_array() && !holds_pointer(type))) {
    all.push_back(array_part(type));
    all.back().offset = offset;
    all.back().suffix = suffix;
  } else if (type.is_array()) {
    for (const Leaf& leaf : leaves_of(type)) add_parts(leaf.type, offset + leaf.offset, suffix + leaf.suffix, all);
  } else if (type.is_record()) {
    if (const CType base = base_of(type); base.is_record()) add_parts(base, offset, suffix, all);
    for (const Node& field : fields_of(type, !suffix.empty())) {
      add_parts(field.type(), offset + field.field_offset(), member_suffix(suffix, field), all);
    }
  } else {
    refuse_type(type);
  }
}

}  // namespace

std::vector<Leaf> leaves_of(const CType& type) {
  std::vector<Leaf> all;
  add_leaves(type, 0, "", false, all);
  return all;
}

Part array_part(const CType& type) {
  Part part{.bytes = type.is_void() ? -1 : type.size()};
  CType element = type;
  for (; element.is_array(); element = element.element()) part.shape.push_back(element.length());
  while (element.is_record() && !element.fields().empty()) {
    const int64_t size = element.size();
    for (element = element.fields().front().type(); element.is_array();) element = element.element();
    if (element.size() != size) part.shape.clear();
  }
  part.cell = element.scalar().value_or(ir::Type::U8);
  if (part.shape.size() < 2 || part.bytes < 0 || !element.scalar()) part.shape.clear();
  return part;
}

std::vector<Part> parts_of(const CType& type, bool merged) {
  if (merged && holds_pointer(type)) refuse_type(type, ", whose pointers are reached by a computed address");
  if (merged) return {array_part(type)};
  std::vector<Part> all;
  add_parts(type, 0, "", all);
  return all;
}

// libclang 19 gives no offset for a base class, and not the base of an instantiated template.
CType base_of(const CType& type) {
  if (!type.is_record() || type.is_closure()) return {};
  const std::vector<Node> members = members_of(type);
  const auto found = std::ranges::find(members, CXCursor_CXXBaseSpecifier, &Node::kind);
  if (found == members.end()) return {};
  if (!found->type().is_record() || found->type().size() > type.size()) {
    refuse_type(type, ", whose base class depends on a template's parameter");
  }
  for (const Node& member : members) {
    const bool is_base = member.is(CXCursor_CXXBaseSpecifier);
    if (is_base && member != *found) refuse_type(type, ", which has several base classes");
    if (is_base ? clang().isVirtualBase(member.raw) != 0 : clang().CXXMethod_isVirtual(member.raw) != 0) {
      refuse_type(type, ", which has virtual functions or a virtual base class");
    }
    if (member.is(CXCursor_UsingDeclaration)) refuse_type(type, ", which may inherit constructors");
  }
  return found->type();
}

bool derives_from(const CType& type, const CType& base) {
  const CType own = base_of(type);
  return own.is_record() && (own.is_like(base) || derives_from(own, base));
}

bool has_own_constructor(const CType& type) {
  const std::string name = type.declaration().name();
  return std::ranges::any_of(members_of(type), [&](const Node& member) {
    if (member.is(CXCursor_FunctionTemplate)) return member.name() == name || member.name().starts_with(name + "<");
    return member.is(CXCursor_Constructor) && !member.is_defaulted();
  });
}

bool has_mutable_member(const CType& type) {
  if (type.is_array()) return has_mutable_member(type.element());
  const auto is_or_holds_one = [](const Node& field) {
    return clang().CXXField_isMutable(field.raw) != 0 || has_mutable_member(field.type());
  };
  return type.is_record() && (has_mutable_member(base_of(type)) || std::ranges::any_of(type.fields(), is_or_holds_one));
}

bool has_default_constructor(const CType& type) {
  return std::ranges::any_of(members_of(type), [](const Node& member) {
    return clang().CXXConstructor_isDefaultConstructor(member.raw) != 0 && !member.is_defaulted();
  });
}

Address advanced(Address address, const Scalar& index, int64_t stride) {
  address.subscripted = false;
  if (!index.is(0)) address.terms.push_back({index, stride});
  return address;
}

Address advanced(Address address, int64_t bytes) {
  return bytes == 0 ? address : advanced(std::move(address), literal(ir::Type::I64, bytes), 1);
}

// The literal terms of an address choose the member of a local. So an index that would lead out of a member array,
// if only to its end, stops being a literal.
Scalar index_within_member(const Address& address, const Scalar& index, int64_t stride) {
  if (!index.is_literal()) return index;
  const int64_t from = constant_offset(address), to = constant_offset(advanced(address, index, stride));
  const auto is_left = [&](const Part& part) {
    const auto holds = [&](int64_t at) {
      return at >= part.offset && at - part.offset <= part.bytes - std::abs(stride);
    };
    return part.kind == Part::Kind::Array && holds(from) && !holds(to);
  };
  const auto has_such_member = [&](const Object* base) {
    return base != nullptr && base->parts.size() > 1 && std::ranges::any_of(base->parts, is_left);
  };
  if (std::ranges::none_of(address.bases, has_such_member)) return index;
  Scalar hidden = convert(index, ir::Type::I64);
  hidden.code = typed(hidden);
  hidden.form = Scalar::Form::Call;
  return hidden;
}

int64_t constant_offset(const Address& address) {
  Integer sum = 0;
  for (const auto& [index, stride] : address.terms) {
    if (index.is_literal()) sum += (index.type == ir::Type::U64 ? convert(index, ir::Type::I64) : index).low * stride;
  }
  if (!sum.fits_slong_p()) throw Unsupported{"an address that overflows", {}};
  return sum.get_si();
}

bool is_constant(const Address& address) {
  return std::ranges::all_of(address.terms, [](const Term& term) { return term.index.is_literal(); });
}

int64_t granularity(const Address& address) {
  int64_t divisor = std::abs(constant_offset(address));
  for (const auto& [index, stride] : address.terms) divisor = index.is_literal() ? divisor : std::gcd(divisor, stride);
  return divisor;
}

Scalar offset_in(const Address& address, int64_t unit) {
  using ir::Type;
  if (granularity(address) % unit != 0) return binary("/", offset_in(address, 1), literal(Type::I64, unit));
  std::vector<Term> terms;
  std::ranges::copy_if(address.terms, std::back_inserter(terms),
                       [](const Term& term) { return !term.index.is_literal(); });
  const int64_t constant = constant_offset(address) / unit;
  if (terms.size() == 1 && terms[0].stride == unit && constant == 0 && terms[0].index.type != Type::Bool) {
    return terms[0].index.origin && terms[0].index.origin->type != Type::Bool ? *terms[0].index.origin : terms[0].index;
  }
  Integer reach = std::abs(constant);
  for (const auto& [index, stride] : terms)
    reach += std::max<Integer>(-index.low, index.high) * std::abs(stride / unit);
  const Type type = reach <= ir::highest(Type::I32) ? Type::I32 : Type::I64;
  Scalar sum = literal(type, 0);
  for (const auto& [index, stride] : terms) {
    sum =
        binary(stride < 0 ? "-" : "+", sum, binary("*", convert(index, type), literal(type, std::abs(stride / unit))));
  }
  return binary(constant < 0 ? "-" : "+", sum, literal(type, std::abs(constant)));
}

Scalar assemble(ir::Type type, const std::vector<Scalar>& cells) {
  if (cells.size() == 1) return reinterpret(cells[0], type);
  const ir::Type wide = unsigned_type(ir::bytes(type));
  const int width = ir::bytes(cells[0].type);
  Scalar bits = literal(wide, 0);
  for (size_t i = 0; i < cells.size(); ++i) {
    const Scalar cell = convert(reinterpret(cells[i], unsigned_type(width)), wide);
    bits = binary("+", bits, binary("<<", cell, literal(ir::Type::I32, 8 * i * width)));
  }
  return reinterpret(bits, type);
}

std::vector<Scalar> dissect(const Scalar& number, ir::Type cell) {
  const int whole = ir::bytes(number.type), width = ir::bytes(cell);
  if (whole == width) return {reinterpret(number, cell)};
  std::vector<Scalar> cells;
  for (int byte = 0; byte < whole; byte += width) {
    const Scalar bits = binary(">>", reinterpret(number, unsigned_type(whole)), literal(ir::Type::I32, 8 * byte));
    cells.push_back(reinterpret(convert(bits, unsigned_type(width)), cell));
  }
  return cells;
}

}  // namespace kv::cuda_import
