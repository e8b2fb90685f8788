// libclang's C interface, loaded on first use so that no other run of kverify waits for it.
#pragma once

#include <clang-c/Index.h>

#include <optional>
#include <string>
#include <vector>

#include "checker/ir/types.hpp"

namespace kv::cuda_import {

// clang-format off
#define KVERIFY_CLANG_FUNCTIONS(F)                                                                                     \
  F(Cursor_Evaluate) F(Cursor_getArgument) F(Cursor_getNumArguments) F(Cursor_getNumTemplateArguments)                 \
  F(Cursor_getOffsetOfField) F(Cursor_getStorageClass) F(Cursor_getTemplateArgumentKind)                               \
  F(Cursor_getTemplateArgumentType) F(Cursor_getTemplateArgumentValue) F(Cursor_getVarDeclInitializer)                 \
  F(Cursor_hasVarDeclGlobalStorage) F(Cursor_isBitField) F(Cursor_isNull) F(Cursor_isVariadic)                         \
  F(CXXConstructor_isCopyConstructor) F(CXXConstructor_isMoveConstructor) F(CXXMethod_isCopyAssignmentOperator)        \
  F(CXXMethod_isDefaulted) F(CXXMethod_isDeleted) F(CXXMethod_isMoveAssignmentOperator) F(CXXMethod_isStatic)          \
  F(CXXMethod_isVirtual) F(EvalResult_dispose) F(EvalResult_getAsDouble) F(EvalResult_getAsLongLong)                   \
  F(EvalResult_getAsUnsigned) F(EvalResult_getKind) F(EvalResult_isUnsignedInt) F(Type_getAlignOf)                     \
  F(Type_getOffsetOf) F(Type_getSizeOf) F(Type_visitFields) F(createIndex) F(disposeDiagnostic) F(disposeIndex)        \
  F(disposeString) F(disposeTokens) F(disposeTranslationUnit) F(equalCursors) F(equalRanges) F(equalTypes)             \
  F(getArgType) F(getArrayElementType) F(getArraySize) F(getBinaryOperatorKindSpelling) F(getCString)                  \
  F(getCanonicalCursor) F(getCanonicalType) F(getCursorBinaryOperatorKind) F(getCursorDefinition) F(getCursorExtent)   \
  F(getCursorKindSpelling) F(getCursorLocation) F(getCursorReferenced) F(getCursorSemanticParent)                      \
  F(getCursorSpelling) F(getCursorType) F(getCursorUnaryOperatorKind) F(getDiagnostic) F(getDiagnosticCategoryText)    \
  F(getDiagnosticLocation) F(getDiagnosticSeverity) F(getDiagnosticSpelling) F(getEnumDeclIntegerType)                 \
  F(getExpansionLocation) F(getFileContents) F(getFileLocation) F(getFileName) F(getLocationForOffset)                 \
  F(getNullCursor) F(getNumDiagnostics) F(getPointeeType) F(getRange) F(getRangeEnd) F(getRangeStart)                  \
  F(getResultType) F(getSpecializedCursorTemplate) F(getSpellingLocation) F(getTokenKind) F(getTokenLocation)          \
  F(getTokenSpelling) F(getTranslationUnitCursor) F(getTypeDeclaration) F(getTypeSpelling) F(getUnqualifiedType)       \
  F(hashCursor) F(isConstQualifiedType) F(isCursorDefinition) F(isDeclaration) F(isExpression)                         \
  F(isInvalidDeclaration) F(isPODType) F(isVolatileQualifiedType) F(parseTranslationUnit2) F(tokenize)               \
  F(visitChildren) F(getFile) F(getSkippedRanges) F(disposeSourceRangeList) F(CXXConstructor_isDefaultConstructor)       \
  F(equalLocations) F(CXXField_isMutable) F(isVirtualBase) F(Cursor_isAnonymousRecordDecl) F(Cursor_getMangling)       \
  F(Cursor_getTemplateArgumentUnsignedValue) F(getIncludedFile) F(getCursorPrintingPolicy) F(getCursorPrettyPrinted)   \
  F(PrintingPolicy_setProperty) F(PrintingPolicy_dispose)
// clang-format on

struct Clang {
#define KVERIFY_DECLARE(name) decltype(&clang_##name) name;  // NOLINT(bugprone-macro-parentheses)
  KVERIFY_CLANG_FUNCTIONS(KVERIFY_DECLARE)
#undef KVERIFY_DECLARE
};

// Throws UsageError if the library cannot be loaded.
const Clang& clang();

std::string take(CXString text);

struct Node;

// Always canonical: no typedefs.
struct CType {
  CXType raw{};

  static CType of(CXType type) { return {clang().getCanonicalType(type)}; }
  bool is_void() const { return raw.kind == CXType_Void; }
  bool is_pointer() const { return raw.kind == CXType_Pointer || raw.kind == CXType_NullPtr; }
  bool is_reference() const { return raw.kind == CXType_LValueReference || raw.kind == CXType_RValueReference; }
  bool is_array() const { return raw.kind == CXType_ConstantArray || raw.kind == CXType_IncompleteArray; }
  bool is_record() const { return raw.kind == CXType_Record; }
  bool is_function() const { return raw.kind == CXType_FunctionProto; }
  bool is_const() const { return clang().isConstQualifiedType(raw) != 0; }
  bool is_volatile() const { return clang().isVolatileQualifiedType(raw) != 0; }
  bool is_qualified() const { return is_const() || is_volatile(); }
  bool is_plain_data() const { return clang().isPODType(raw) != 0; }
  bool is_union() const;
  bool is_closure() const {
    return is_record() && spelling().ends_with(")") && spelling().find("lambda at ") != std::string::npos;
  }
  bool is_like(const CType& other) const;  // equal but for const and volatile
  std::optional<ir::Type> scalar() const;

  CType pointee() const { return of(clang().getPointeeType(raw)); }
  CType element() const { return of(clang().getArrayElementType(raw)); }
  int64_t length() const { return clang().getArraySize(raw); }
  int64_t size() const { return clang().Type_getSizeOf(raw); }  // negative if it has none
  int64_t alignment() const { return clang().Type_getAlignOf(raw); }
  std::string spelling() const { return take(clang().getTypeSpelling(raw)); }
  Node declaration() const;
  std::vector<Node> fields() const;
};

// A declaration, statement or expression.
struct Node {
  CXCursor raw = clang().getNullCursor();

  explicit operator bool() const { return clang().Cursor_isNull(raw) == 0; }
  bool operator==(const Node& other) const { return clang().equalCursors(raw, other.raw) != 0; }
  CXCursorKind kind() const { return raw.kind; }
  bool is(CXCursorKind wanted) const { return raw.kind == wanted; }
  bool is_expression() const { return clang().isExpression(raw.kind) != 0; }
  bool is_function() const;
  bool is_kernel() const { return is_function() && child(CXCursor_CUDAGlobalAttr); }
  bool has_extent_of(const Node& other) const;
  bool is_defaulted() const { return clang().CXXMethod_isDefaulted(raw) != 0; }
  std::string name() const { return take(clang().getCursorSpelling(raw)); }
  CType type() const { return CType::of(clang().getCursorType(raw)); }
  int64_t field_offset() const { return clang().Cursor_getOffsetOfField(raw) / 8; }

  std::vector<Node> children() const;
  std::vector<Node> operands() const;   // the children that are expressions
  std::vector<Node> arguments() const;  // of a call; the parameters of a function
  std::vector<Node> descendants() const;
  std::vector<Node> template_parameters() const;
  Node child(CXCursorKind wanted) const;  // the first one, or null
  Node body() const { return child(CXCursor_CompoundStmt); }
  Node referenced() const { return {clang().getCursorReferenced(raw)}; }
  Node definition() const { return {clang().getCursorDefinition(raw)}; }
  Node canonical() const { return {clang().getCanonicalCursor(raw)}; }
  Node parent() const { return {clang().getCursorSemanticParent(raw)}; }
  Node pattern() const { return {clang().getSpecializedCursorTemplate(raw)}; }
  Node initializer() const;  // of a variable, parameter or field; may be null

  // The operand of parentheses or of a node that the compiler put in, such as a conversion; else null.
  Node wrapped() const;
  Node unwrapped() const;
  bool mentions_this() const;           // anywhere inside, if only by naming a member
  std::string binary_operator() const;  // "" if it is none

  // These ignore side effects, so they are for expressions that have none.
  std::optional<Integer> integer_value() const;
  std::optional<double> real_value() const;
};

}  // namespace kv::cuda_import
