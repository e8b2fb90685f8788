// What expressions and names lower to.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "passes/rewrite/build.hpp"

namespace kv::frontend {

using namespace rewrite;

struct Value {
  ir::Expr expr;  // of an array, only the type counts
  // Built from literals, so that its context decides the type. Until then it is Exact or F64.
  bool flexible = false;
  bool temporary = false;  // a whole local that nothing else names, so that a `let` may take it over
  std::optional<ir::Place> array;
  std::vector<int64_t> shape;
  std::optional<ir::Type> written;  // of a specification's integer: the type that it would have in code, if any

  ir::Type type() const { return expr.type; }
};

struct Binding {
  enum class Kind {
    Value,    // value
    Storage,  // the part of `symbol` that `indices` leads to
    Extent,   // of the buffer `symbol`, in `dimension`
    Type,     // type
    Broken,   // its declaration has an error
  };
  Kind kind = Kind::Broken;
  Value value;
  ir::SymbolId symbol = -1;
  std::vector<ir::Expr> indices;
  size_t dimension = 0;
  ir::Type type = ir::Type::I32;
  std::string_view read_only;  // why it cannot be written; empty if it can
  std::string_view keyword;    // how it was declared
  ir::Span span;
  bool at_launch = false;  // it was declared inside `old`
};

// Compile-time parameters by name: each a Value or a Type.
using Arguments = std::map<std::string, Binding>;

// A place, as its expression sees it.
struct Location {
  ir::Place place;
  std::vector<int64_t> shape;  // of its value; empty for one cell
  size_t rank = 0;             // of its name. A helper that is given a row cannot reach the dimensions before these
};

inline Binding value_binding(Value value) { return {.kind = Binding::Kind::Value, .value = std::move(value)}; }
inline Binding type_binding(ir::Type type) { return {.kind = Binding::Kind::Type, .type = type}; }
inline Binding storage_binding(ir::SymbolId symbol, std::string_view read_only = {}) {
  return {.kind = Binding::Kind::Storage, .symbol = symbol, .read_only = read_only};
}

std::string constant_text(const Value& value);
std::string type_text(const Value& value);
std::optional<ir::Type> find_scalar_type(std::string_view name);

// An i32 where the shape has one as it stands, else an i64.
ir::Expr extent_of(const ir::Kernel& kernel, ir::SymbolId memory, size_t dimension, const ir::Span& span);

// blockDim, as a constant where the contract fixes it.
ir::Expr block_extent(const ir::Kernel& kernel, int axis, const ir::Span& span);

// "[a, b]", or nothing for no parts.
std::string bracketed(const std::vector<std::string>& parts);

}  // namespace kv::frontend
