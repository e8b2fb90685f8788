// The statements of a checking kernel, as they are written.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "passes/rewrite/build.hpp"

namespace kv::contents {

enum class Failure { TooWide = 1, Broken = 2 };

class Body {
 public:
  using Action = std::function<void()>;

  Body(ir::Kernel& kernel, ir::SymbolId flag) : kernel_(kernel), flag_(flag), list_(&kernel.body) {}

  // Failures are numbered upwards from `base`.
  void start_clause(const ir::Span& span, int base);

  template <class... Operands>
  ir::Expr make(ir::Op op, ir::Type type, Operands&&... operands) const {
    return rewrite::make(op, type, span_, std::forward<Operands>(operands)...);
  }
  ir::Expr test(ir::Op op, const ir::Expr& a, const ir::Expr& b) const { return make(op, ir::Type::Bool, a, b); }
  ir::Expr constant(ir::Type type, const Integer& value) const { return rewrite::constant(type, value, span_); }

  // Declares a variable, and gives a read of it.
  ir::Expr variable(ir::Expr value, const std::string& name = "value");
  void assign(const ir::Expr& variable, ir::Expr value);
  void branch(
      ir::Expr condition, const Action& then, const Action& otherwise = [] {});
  void loop(const std::string& name, ir::Expr start, ir::Expr end, ir::Expr step,
            const std::function<void(const ir::Expr& counter)>& round);
  void leave_loop();

  // The thread ends unless the condition holds.
  void demand(ir::Expr condition, Failure failure);

 private:
  ir::Expr introduce(const std::string& name, ir::Space space, ir::Type type);
  ir::Place place(const ir::Expr& variable) const { return {.symbol = variable.symbol, .span = span_}; }
  std::vector<ir::Stmt> written_by(const Action& action);

  ir::Kernel& kernel_;
  ir::SymbolId flag_;
  std::vector<ir::Stmt>* list_;
  ir::Span span_;
  int base_ = 0;
};

}  // namespace kv::contents
