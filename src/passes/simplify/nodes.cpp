#include "passes/simplify/nodes.hpp"

#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"

namespace kv::simplify {
namespace {

bool can_overflow(const Expr& expr) {
  if (!ir::is_integer(expr.type)) return false;
  switch (expr.op) {
    case Op::Negate:
    case Op::Abs:
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply: return ir::is_signed(expr.type);
    case Op::Convert: return ir::is_signed(expr.type) && ir::is_integer(expr.args[0].type);
    case Op::Divide:
    case Op::Remainder:
    case Op::CeilDivide:
    case Op::ShiftLeft:
    case Op::ShiftRight: return true;
    default: return false;
  }
}

bool is_between_integers(const Expr& expr) {
  return expr.op == Op::Convert && ir::is_integer(expr.type) && ir::is_integer(expr.args[0].type);
}

}  // namespace

bool can_be_marked(const Expr& expr) {
  return can_overflow(expr) || is_between_integers(expr) || (expr.op == Op::Read && !expr.args.empty());
}

Faults::Faults(const ir::Kernel& subject, std::set<Property> checked)
    : kernel(subject), only(std::move(checked)), held(product_registers(subject)) {
  for (SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    if (kernel.symbols[id].space == ir::Space::Slot) blank.insert(id);
  }
  ir::walk(kernel.body, [&](const Stmt& stmt) {
    for (const SymbolId id : ir::written_symbols(kernel, stmt)) blank.erase(id);
  });
}

bool Faults::at_root(const Expr& expr) const {
  if (expr.op != Op::Read) return expr.value == 0 && can_overflow(expr) && checks(Property::Overflow);
  if (expr.args.empty()) return false;
  if (held.contains(expr.symbol)) return true;
  if (blank.contains(expr.symbol)) {
    return checks(Property::Ready) || checks(Property::Allocated) || checks(Property::Bounds);
  }
  return ir::is_memory(kernel.symbols[expr.symbol]) || (expr.value == 0 && checks(Property::Bounds));
}

bool Faults::within(const Expr& expr) const {
  return at_root(expr) || std::ranges::any_of(expr.args, [&](const Expr& arg) { return within(arg); });
}

SymbolId local_set_by(const ir::Kernel& kernel, const Stmt& stmt) {
  const bool sets = (stmt.kind == StmtKind::Declare || stmt.kind == StmtKind::Assign) && stmt.target->indices.empty();
  return sets && kernel.symbols[stmt.target->symbol].space == ir::Space::Local ? stmt.target->symbol : -1;
}

SymbolId variable_set_by(const ir::Kernel& kernel, const Stmt& stmt) {
  const SymbolId id = local_set_by(kernel, stmt);
  return id >= 0 && is_variable(kernel.symbols[id]) ? id : -1;
}

void for_reads(const Expr& expr, const SymbolVisitor& visit) {
  if (expr.op == Op::Read) visit(expr.symbol);
  for (const Expr& arg : expr.args) for_reads(arg, visit);
}

void for_reads(const Stmt& stmt, const SymbolVisitor& visit) {
  for_operands(stmt, [&](const Expr& operand) { for_reads(operand, visit); });
  for (const ir::Place& source : stmt.sources) visit(source.symbol);
  if (stmt.kind == StmtKind::Mma || stmt.kind == StmtKind::Wgmma) visit(stmt.target->symbol);
}

bool reads(const Expr& expr, SymbolId id) {
  return (expr.op == Op::Read && expr.symbol == id) ||
         std::ranges::any_of(expr.args, [&](const Expr& arg) { return reads(arg, id); });
}

std::set<SymbolId> product_registers(const ir::Kernel& kernel) {
  std::set<SymbolId> arrays;
  ir::walk(kernel.body, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Wgmma) return;
    arrays.insert(stmt.target->symbol);
    if (!stmt.sources[0].box) arrays.insert(stmt.sources[0].symbol);
  });
  return arrays;
}

bool has_allocation(const List& list) { return std::ranges::find(list, StmtKind::Allocate, &Stmt::kind) != list.end(); }

Expr exactly_as(Expr expr, Type type) {
  if (expr.type == type) return expr;
  if (is_between_integers(expr) && is_marked(expr)) return exactly_as(std::move(expr.args[0]), type);
  // The prover cannot bound a bit operation on negative numbers, so it could not show that the result fits.
  const bool is_bitwise = expr.op >= Op::BitAnd && expr.op <= Op::BitXor;
  if (is_bitwise && (type == Type::I8 || type == Type::I16) && bytes(type) < bytes(expr.type)) {
    const ir::Span span = expr.span;
    return rewrite::make(Op::Bitcast, type, span,
                         rewrite::convert(std::move(expr), type == Type::I8 ? Type::U8 : Type::U16));
  }
  Expr result = rewrite::convert(std::move(expr), type);
  if (is_between_integers(result)) result.value = 1;
  return result;
}

Expr read_of(const ir::Kernel& kernel, SymbolId id, const ir::Span& span) {
  return {.op = Op::Read, .type = kernel.symbols[id].type, .symbol = id, .span = span};
}

Stmt declaration(SymbolId id, Expr value, const ir::Span& span) {
  Stmt stmt = rewrite::make_assign({.symbol = id, .span = span}, std::move(value), span);
  stmt.kind = StmtKind::Declare;
  return stmt;
}

SymbolId add_symbol(ir::Kernel& kernel, std::string name, ir::Space space, Type type, const ir::Span& span) {
  kernel.symbols.push_back({.name = std::move(name), .space = space, .type = type, .span = span});
  return static_cast<SymbolId>(kernel.symbols.size()) - 1;
}

}  // namespace kv::simplify
