// The statements and variables that lowering makes, kept in the order of the source.
#pragma once

#include <functional>
#include <vector>

#include "language/frontend/budget.hpp"
#include "language/frontend/ranges.hpp"
#include "language/frontend/typing.hpp"

namespace kv::frontend {

using Stmts = std::vector<ir::Stmt>;

class Output {
 public:
  Output(ir::Kernel& kernel, Budget& budget, Typing& types, Ranges& ranges)
      : kernel_(kernel), budget_(budget), types_(types), ranges_(ranges) {}

  // The list.
  void emit(ir::Stmt stmt);
  void emit_scope(Stmts body, const ir::Span& span) { append_scope(*list_, std::move(body), span); }
  // What the step emits, after `start`.
  Stmts collect(const std::function<void()>& step, Stmts start = {});
  bool has_left() const { return always_leaves(*list_); }
  void retract_barrier(const ir::Span& span);  // if it is the last statement
  size_t position() const { return list_->size(); }

  // Variables.
  ir::SymbolId add_symbol(ir::Symbol symbol);
  ir::Expr read(const ir::Place& place) const;
  Value local_value(ir::SymbolId id, const ir::Span& span) const;
  ir::Place declare(ir::Symbol local, ir::Expr fill, const ir::Span& span);
  // A local of that name with the value in it. Nothing may write one from keep().
  ir::Place hold(Value value, const syntax::Name& name, const ir::Span& span);
  ir::Place keep(Value value, const syntax::Name& name, const ir::Span& span);
  void store(ir::Place target, std::vector<int64_t> shape, Value value, const ir::Span& span);
  // Emits the statement with a new variable as its target.
  Value result_of(ir::Stmt stmt, const std::string& name, ir::Type type);

  // Order.
  // An expression that keeps the value that `expr` has now.
  ir::Expr frozen(ir::Expr expr, const std::string& name);
  // Whether the statements from `position` on could change what `expr` gives, or whether reading it is safe.
  bool disturbed(const ir::Expr& expr, size_t position) const;
  // `value` was lowered at `position`. It is computed there if later statements could change it or hide its faults.
  void protect(Value& value, size_t position);
  void protect(std::vector<ir::Expr>& exprs, size_t position);

 private:
  const ir::Symbol& symbol(ir::SymbolId id) const { return kernel_.symbols[id]; }
  void walk_from(size_t position, const std::function<void(const ir::Stmt&)>& visit) const;
  bool may_stall(size_t position) const;

  ir::Kernel& kernel_;
  Budget& budget_;
  Typing& types_;
  Ranges& ranges_;
  Stmts* list_ = &kernel_.body;
};

}  // namespace kv::frontend
