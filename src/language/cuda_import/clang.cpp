#include "language/cuda_import/clang.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <memory>

#include "base/diagnostics/input_error.hpp"

namespace kv::cuda_import {
namespace {

Clang load_clang() {
  const auto require = [](void* found) {
    if (found != nullptr) return found;
    throw UsageError(std::string("reading CUDA needs libclang 19, which cannot be loaded: ") + dlerror());
  };
  void* const library = require(dlopen(KVERIFY_LIBCLANG, RTLD_LAZY | RTLD_LOCAL));
  Clang table{};
#define KVERIFY_LOAD(name) table.name = reinterpret_cast<decltype(table.name)>(require(dlsym(library, "clang_" #name)));
  KVERIFY_CLANG_FUNCTIONS(KVERIFY_LOAD)
#undef KVERIFY_LOAD
  return table;
}

template <CXChildVisitResult kNext>
std::vector<Node> nodes_under(const Node& root) {
  std::vector<Node> found;
  const auto visit = [](CXCursor cursor, CXCursor /*parent*/, CXClientData list) {
    static_cast<std::vector<Node>*>(list)->push_back({cursor});
    return kNext;
  };
  clang().visitChildren(root.raw, visit, &found);
  return found;
}

// A field's children do not tell its initialiser from an array length or a template argument, but its text does.
bool has_initializer(const Node& field) {
  const std::unique_ptr<void, void (*)(CXPrintingPolicy)> policy(clang().getCursorPrintingPolicy(field.raw),
                                                                 clang().PrintingPolicy_dispose);
  const std::string whole = take(clang().getCursorPrettyPrinted(field.raw, policy.get()));
  clang().PrintingPolicy_setProperty(policy.get(), CXPrintingPolicy_SuppressInitializers, 1);
  return whole != take(clang().getCursorPrettyPrinted(field.raw, policy.get()));
}

auto constant_of(const Node& node) {
  return std::unique_ptr<void, void (*)(CXEvalResult)>(clang().Cursor_Evaluate(node.raw), clang().EvalResult_dispose);
}

}  // namespace

const Clang& clang() {
  static const Clang table = load_clang();
  return table;
}

std::string take(CXString text) {
  const char* const bytes = clang().getCString(text);
  std::string result = bytes == nullptr ? "" : bytes;
  clang().disposeString(text);
  return result;
}

bool CType::is_union() const { return is_record() && declaration().is(CXCursor_UnionDecl); }

bool CType::is_like(const CType& other) const {
  if (raw.kind != other.raw.kind || raw.kind == CXType_Invalid) return false;
  if (is_array()) return length() == other.length() && element().is_like(other.element());
  if (raw.kind == CXType_Pointer) return pointee().is_like(other.pointee());
  return clang().equalTypes(clang().getUnqualifiedType(raw), clang().getUnqualifiedType(other.raw)) != 0;
}

std::optional<ir::Type> CType::scalar() const {
  switch (raw.kind) {
    case CXType_Bool: return ir::Type::Bool;
    case CXType_Char_S:
    case CXType_SChar: return ir::Type::I8;
    case CXType_Char_U:
    case CXType_UChar: return ir::Type::U8;
    case CXType_Short: return ir::Type::I16;
    case CXType_UShort: return ir::Type::U16;
    case CXType_Int: return ir::Type::I32;
    case CXType_UInt: return ir::Type::U32;
    case CXType_Long:
    case CXType_LongLong: return ir::Type::I64;
    case CXType_ULong:
    case CXType_ULongLong: return ir::Type::U64;
    case CXType_Float16: return ir::Type::F16;
    case CXType_BFloat16: return ir::Type::BF16;
    case CXType_Float: return ir::Type::F32;
    case CXType_Double: return ir::Type::F64;
    case CXType_Enum: return of(clang().getEnumDeclIntegerType(declaration().raw)).scalar();
    default: break;
  }
  // libclang 19 has a kind for this type, and does not use it.
  if (raw.kind == CXType_Unexposed && spelling().ends_with("__bf16")) return ir::Type::BF16;
  return std::nullopt;
}

Node CType::declaration() const { return {clang().getTypeDeclaration(raw)}; }

std::vector<Node> CType::fields() const {
  std::vector<Node> found;
  const auto visit = [](CXCursor cursor, CXClientData list) {
    static_cast<std::vector<Node>*>(list)->push_back({cursor});
    return CXVisit_Continue;
  };
  clang().Type_visitFields(raw, visit, &found);
  return found;
}

bool Node::is_function() const {
  return is(CXCursor_FunctionDecl) || is(CXCursor_CXXMethod) || is(CXCursor_Constructor) ||
         is(CXCursor_ConversionFunction) || is(CXCursor_Destructor) || is(CXCursor_FunctionTemplate);
}

bool Node::has_extent_of(const Node& other) const {
  return clang().equalRanges(clang().getCursorExtent(raw), clang().getCursorExtent(other.raw)) != 0;
}

std::vector<Node> Node::children() const { return nodes_under<CXChildVisit_Continue>(*this); }
std::vector<Node> Node::descendants() const { return nodes_under<CXChildVisit_Recurse>(*this); }

std::vector<Node> Node::operands() const {
  std::vector<Node> found = children();
  std::erase_if(found, [](const Node& node) { return !node.is_expression(); });
  return found;
}

std::vector<Node> Node::arguments() const {
  std::vector<Node> found(std::max(clang().Cursor_getNumArguments(raw), 0));
  for (unsigned i = 0; i < found.size(); ++i) found[i] = {clang().Cursor_getArgument(raw, i)};
  return found;
}

std::vector<Node> Node::template_parameters() const {
  std::vector<Node> found = children();
  std::erase_if(found, [](const Node& node) {
    return !node.is(CXCursor_TemplateTypeParameter) && !node.is(CXCursor_NonTypeTemplateParameter) &&
           !node.is(CXCursor_TemplateTemplateParameter);
  });
  return found;
}

Node Node::child(CXCursorKind wanted) const {
  const std::vector<Node> all = children();
  const auto found = std::ranges::find(all, wanted, &Node::kind);
  return found == all.end() ? Node{} : *found;
}

Node Node::initializer() const {
  if (!is(CXCursor_FieldDecl)) return {clang().Cursor_getVarDeclInitializer(raw)};
  const std::vector<Node> all = operands();
  return !all.empty() && has_initializer(*this) ? all.back() : Node{};
}

Node Node::wrapped() const {
  if (!is(CXCursor_ParenExpr) && !is(CXCursor_UnexposedExpr)) return {};
  const std::vector<Node> all = children();
  if (all.size() != 1 || !all[0].is_expression()) return {};
  return is(CXCursor_ParenExpr) || has_extent_of(all[0]) ? all[0] : Node{};
}

Node Node::unwrapped() const {
  const Node inner = wrapped();
  return inner ? inner.unwrapped() : *this;
}

bool Node::mentions_this() const {
  return std::ranges::any_of(descendants(), [](const Node& each) {
    return each.is(CXCursor_CXXThisExpr) || (each.is(CXCursor_MemberRefExpr) && each.operands().empty());
  });
}

std::string Node::binary_operator() const {
  if (!is(CXCursor_BinaryOperator) && !is(CXCursor_CompoundAssignOperator)) return "";
  return take(clang().getBinaryOperatorKindSpelling(clang().getCursorBinaryOperatorKind(raw)));
}

std::optional<Integer> Node::integer_value() const {
  const auto result = constant_of(*this);
  if (!result || clang().EvalResult_getKind(result.get()) != CXEval_Int) return std::nullopt;
  if (clang().EvalResult_isUnsignedInt(result.get()) != 0) {
    return Integer(static_cast<uint64_t>(clang().EvalResult_getAsUnsigned(result.get())));
  }
  return Integer(static_cast<int64_t>(clang().EvalResult_getAsLongLong(result.get())));
}

std::optional<double> Node::real_value() const {
  const auto result = constant_of(*this);
  if (!result || clang().EvalResult_getKind(result.get()) != CXEval_Float) return std::nullopt;
  return clang().EvalResult_getAsDouble(result.get());
}

}  // namespace kv::cuda_import
