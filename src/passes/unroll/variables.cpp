#include "passes/unroll/variables.hpp"

#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "passes/rewrite/build.hpp"

namespace kv::unroll {
namespace {

using ir::StmtKind;
using ir::SymbolId;
using rewrite::has_loop_exit;
using rewrite::is_constant;

void add_reads(const ir::Expr& expr, SymbolSet& symbols) {
  ir::walk(expr, [&](const ir::Expr& part) {
    if (part.op == ir::Op::Read) symbols.insert(part.symbol);
  });
}

bool reads_any(const ir::Expr& expr, const SymbolSet& symbols) {
  if (expr.op == ir::Op::Read && symbols.contains(expr.symbol)) return true;
  return std::ranges::any_of(expr.args, [&](const ir::Expr& arg) { return reads_any(arg, symbols); });
}

bool carries_irregular_integers(const ir::Kernel& kernel, const ir::Stmt& loop) {
  SymbolSet inner, controls;
  bool found = false;
  ir::walk(loop.body, [&](const ir::Stmt& stmt) {
    if (stmt.kind == StmtKind::While) add_reads(stmt.values[0], controls);
    const ir::Result result = ir::effects(kernel, stmt).result;
    if (!stmt.target || (result != ir::Result::Value && result != ir::Result::Copy)) return;
    const SymbolId id = stmt.target->symbol;
    if (stmt.kind == StmtKind::Declare) {
      inner.insert(id);
      return;
    }
    const ir::Symbol& symbol = kernel.symbols[id];
    if (symbol.space != ir::Space::Local || !ir::is_integer(symbol.type) || symbol.fragment) return;
    if (inner.contains(id) && !controls.contains(id)) return;
    found = found || !symbol.shape.empty() || (result == ir::Result::Value && scales(stmt.values[0], id));
  });
  return found;
}

// Whether each variable that decides when the loop ends only ever moves by a fixed amount.
bool has_simple_counters(const ir::Kernel& kernel, const ir::Stmt& loop) {
  SymbolSet controls;
  add_reads(loop.values[0], controls);
  if (is_constant(loop.values[0])) {
    ir::walk(loop.body, [&](const ir::Stmt& stmt) {
      if (stmt.kind == StmtKind::If && has_loop_exit(stmt.body, StmtKind::Break)) add_reads(stmt.values[0], controls);
    });
  }
  const SymbolSet changing = changed_in(kernel, loop.body);
  bool simple = true;
  ir::walk(loop.body, [&](const ir::Stmt& stmt) {
    if (stmt.kind != StmtKind::Assign || !stmt.target || !controls.contains(stmt.target->symbol)) return;
    const ir::Expr& value = stmt.values[0];
    const auto steps = [&](size_t self) {
      return value.args[self].symbol == stmt.target->symbol && !reads_any(value.args[1 - self], changing);
    };
    simple =
        simple && ((value.op == ir::Op::Add && (steps(0) || steps(1))) || (value.op == ir::Op::Subtract && steps(0)));
  });
  return simple;
}

// The scalar variable that the statement sets to a constant, or -1.
SymbolId set_to_constant(const ir::Kernel& kernel, const ir::Stmt& stmt) {
  if (!stmt.target || !kernel.symbols[stmt.target->symbol].shape.empty()) return -1;
  const bool sets = ir::effects(kernel, stmt).result == ir::Result::Value && is_constant(stmt.values[0]);
  return sets ? stmt.target->symbol : -1;
}

}  // namespace

bool scales(const ir::Expr& expr, SymbolId variable) {
  using enum ir::Op;
  if (expr.op == Read) return false;
  const bool scaling = expr.op == Multiply || expr.op == Divide || expr.op == CeilDivide || expr.op == ShiftLeft ||
                       expr.op == ShiftRight;
  if (scaling) return reads_any(expr, {variable});
  if (expr.op == Add && expr.args[0].symbol == variable && expr.args[1].symbol == variable) return true;
  return std::ranges::any_of(expr.args, [&](const ir::Expr& arg) { return scales(arg, variable); });
}

SymbolSet changed_in(const ir::Kernel& kernel, const std::vector<ir::Stmt>& body) {
  SymbolSet changed;
  ir::walk(body, [&](const ir::Stmt& stmt) {
    for (const SymbolId id : ir::written_symbols(kernel, stmt)) changed.insert(id);
    if (stmt.kind == StmtKind::For) changed.insert(stmt.target->symbol);
  });
  return changed;
}

bool shifts_a_shift(const ir::Stmt& loop) {
  if (loop.kind != StmtKind::For) return false;
  SymbolSet powers;
  bool found = false;
  const auto is_shift = [](const ir::Expr& expr) {
    return (expr.op == ir::Op::ShiftLeft || expr.op == ir::Op::ShiftRight) && !is_constant(expr.args[1]);
  };
  ir::walk(loop.body, [&](const ir::Stmt& stmt) {
    for (const ir::Expr& value : stmt.values) {
      ir::walk(value, [&](const ir::Expr& part) {
        if (!is_shift(part)) return;
        found = found || reads_any(part.args[0], powers);
        if (stmt.target && reads_any(part.args[1], {loop.target->symbol})) powers.insert(stmt.target->symbol);
      });
    }
  });
  return found && std::ranges::any_of(loop.body, rewrite::is_loop);
}

bool is_irregular(const ir::Kernel& kernel, const ir::Stmt& loop) {
  return carries_irregular_integers(kernel, loop) || shifts_a_shift(loop) ||
         (loop.kind == StmtKind::While && !has_simple_counters(kernel, loop));
}

SymbolSet dead_variables(const ir::Kernel& kernel) {
  SymbolSet constants, needed;
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    const auto note = [&](const ir::Place& place) {
      needed.insert(place.symbol);
      for (const ir::Expr& index : place.indices) add_reads(index, needed);
    };
    for (const ir::Expr& value : stmt.values) add_reads(value, needed);
    std::ranges::for_each(stmt.sources, note);
    if (const SymbolId id = set_to_constant(kernel, stmt); id >= 0) {
      constants.insert(id);
    } else if (stmt.target) {
      note(*stmt.target);
    }
  });
  std::erase_if(constants, [&](SymbolId id) { return needed.contains(id); });
  return constants;
}

}  // namespace kv::unroll
