// Makes IR nodes, folding constants on the way.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::rewrite {

// Unlike a braced list, this moves its arguments.
template <class T, class... Items>
std::vector<T> list_of(Items&&... items) {
  std::vector<T> list;
  list.reserve(sizeof...(items));
  (list.push_back(std::forward<Items>(items)), ...);
  return list;
}

ir::Expr constant(ir::Type type, Integer value, const ir::Span& span);
ir::Expr float_constant(ir::Type type, double value, const ir::Span& span);
double float_of(const ir::Expr& constant);

inline bool is_constant(const ir::Expr& expr) { return expr.op == ir::Op::Constant; }
inline bool is_constant(const ir::Expr& expr, int value) { return is_constant(expr) && expr.value == value; }
bool fits(const Integer& value, ir::Type type);

// The same but for spans.
bool same(const ir::Expr& a, const ir::Expr& b);

// Simplifies the root, whose operands are folded already. What would fault at run time stays as it is, so that the
// verifier finds it if it can be reached. So does float arithmetic, whose rounding is the device's.
ir::Expr fold(ir::Expr expr);

template <class... Operands>
ir::Expr make(ir::Op op, ir::Type type, const ir::Span& span, Operands&&... operands) {
  return fold({.op = op, .type = type, .args = list_of<ir::Expr>(std::forward<Operands>(operands)...), .span = span});
}

ir::Expr convert(ir::Expr expr, ir::Type type);
ir::Expr negated(ir::Expr condition);

ir::Stmt make_if(ir::Expr condition, std::vector<ir::Stmt> body, const ir::Span& span);
ir::Stmt make_assign(ir::Place target, ir::Expr value, const ir::Span& span);

inline bool is_loop(const ir::Stmt& stmt) { return stmt.kind == ir::StmtKind::For || stmt.kind == ir::StmtKind::While; }

// Whether control never reaches the end of the list, because of a Break, Continue or Return.
bool always_leaves(const std::vector<ir::Stmt>& body);

// Whether the body holds a Break or Continue of the loop around it.
bool has_loop_exit(const std::vector<ir::Stmt>& body, ir::StmtKind kind);

// Adds the statements as a scope: in a Block only if a slot's lifetime needs one.
void append_scope(std::vector<ir::Stmt>& list, std::vector<ir::Stmt> body, const ir::Span& span);

// Of the loops that must end, those that `is_chosen` accepts no longer must.
void mark_unbounded(std::vector<ir::Stmt>& body, const std::function<bool(const ir::Stmt&)>& is_chosen);

}  // namespace kv::rewrite
