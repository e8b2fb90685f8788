// The rules for scalars, which differ between code and specifications.
#pragma once

#include <map>
#include <span>

#include "language/frontend/override.hpp"
#include "language/frontend/values.hpp"
#include "language/syntax/tree.hpp"

namespace kv::frontend {

// All but Code are specifications, which compute in exact integers.
enum class Context { Code, Assertion, Geometry, Precondition, Postcondition };

class Typing {
 public:
  [[nodiscard]] Override<Context> enter(Context context) { return {context_, context}; }
  Context context() const { return context_; }
  bool exact() const { return context_ != Context::Code; }

  ir::Expr coerce(Value value, ir::Type type);
  ir::Expr settle(Value value);
  ir::Expr integer(Value value, std::string_view role);
  ir::Expr lift(ir::Expr expr) const;
  Value lifted(ir::Expr expr) const;
  Value declared_as(Value value, ir::Type type);
  ir::Type computed_type(ir::Type type) const;
  void unify(std::span<Value> values, const syntax::Expr& whole);
  Value combine(ir::Op op, std::vector<Value> operands, const ir::Span& span);
  Value binary(const syntax::Expr& expr, Value left, Value right);
  Value cast(Value value, ir::Type type, const ir::Span& span);

  // For a flexible value that must be computed before its type is known: gives a flexible read of `variable`.
  Value defer(Value flexible, ir::SymbolId variable);
  // Gives those variables and their declarations what their uses have decided.
  void complete_deferred(ir::Kernel& kernel) const;

 private:
  ir::Expr adapt(ir::Expr flexible, ir::Type type);

  Context context_ = Context::Code;
  std::map<ir::SymbolId, ir::Expr> deferred_;
};

}  // namespace kv::frontend
