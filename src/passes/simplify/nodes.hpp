// What the steps ask about expressions and statements.
#pragma once

#include <functional>
#include <set>

#include "checker/ir/ir.hpp"
#include "passes/rewrite/build.hpp"

namespace kv::simplify {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;
using ir::SymbolId;
using ir::Type;
using rewrite::is_constant;
using List = std::vector<Stmt>;

// Between the steps, an operation or a Read that ranges have shown not to fault has a `value` of 1.
bool can_be_marked(const Expr& expr);
inline bool is_marked(const Expr& expr) { return expr.value == 1 && can_be_marked(expr); }

// The faults that must stay.
struct Faults {
  Faults(const ir::Kernel& subject, std::set<Property> checked);

  bool checks(Property property) const { return only.empty() || only.contains(property); }
  bool at_root(const Expr& expr) const;  // a read of memory counts, but for one that has no checked fault
  bool within(const Expr& expr) const;

  const ir::Kernel& kernel;
  std::set<Property> only;
  std::set<SymbolId> blank;  // the slots that nothing writes, which stand for locals that have no value
  std::set<SymbolId> held;   // the local arrays of `wgmma`: any access may be a race, so none is dropped or moved
};

inline bool is_lazy(const Expr& expr) { return expr.op == Op::And || expr.op == Op::Or || expr.op == Op::Select; }
inline bool is_comparison(const Expr& expr) { return expr.op >= Op::Equal && expr.op <= Op::GreaterEqual; }
inline bool is_jump(const Stmt& stmt) { return stmt.kind >= StmtKind::Break && stmt.kind <= StmtKind::Return; }
inline bool is_variable(const ir::Symbol& symbol) {
  return symbol.space == ir::Space::Local && symbol.shape.empty() && !symbol.fragment;
}

// The local that a Declare or Assign sets as a whole, or -1.
SymbolId local_set_by(const ir::Kernel& kernel, const Stmt& stmt);
// The same, if it is a scalar.
SymbolId variable_set_by(const ir::Kernel& kernel, const Stmt& stmt);

// The values and the indices of the statement itself.
template <class Statement, class Visit>
void for_operands(Statement& stmt, Visit visit) {
  for (auto& value : stmt.values) visit(value);
  for (auto& source : stmt.sources) {
    for (auto& index : source.indices) visit(index);
  }
  if (!stmt.target) return;
  for (auto& index : stmt.target->indices) visit(index);
}

using SymbolVisitor = std::function<void(SymbolId)>;
void for_reads(const Expr& expr, const SymbolVisitor& visit);
void for_reads(const Stmt& stmt, const SymbolVisitor& visit);  // its operands, its sources and an accumulator
bool reads(const Expr& expr, SymbolId id);
std::set<SymbolId> product_registers(const ir::Kernel& kernel);
bool has_allocation(const List& list);

// For a value that is known to fit. Conversions that keep the value are left out of the operand.
Expr exactly_as(Expr expr, Type type);

Expr read_of(const ir::Kernel& kernel, SymbolId id, const ir::Span& span);
Stmt declaration(SymbolId id, Expr value, const ir::Span& span);
SymbolId add_symbol(ir::Kernel& kernel, std::string name, ir::Space space, Type type, const ir::Span& span);

}  // namespace kv::simplify
