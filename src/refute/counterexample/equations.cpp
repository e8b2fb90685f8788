#include "refute/counterexample/equations.hpp"

#include "checker/ir/query.hpp"
#include "execute/interpreter/steering.hpp"
#include "passes/rewrite/mutator.hpp"

namespace kv::counterexample {
namespace {

constexpr int kLargestDefinition = 400;  // in nodes, for expansion can double them at each equation

bool has_forall(const ir::Expr& expr) {
  bool found = false;
  ir::walk(expr, [&](const ir::Expr& part) { found = found || part.op == ir::Op::Forall; });
  return found;
}

// A `forall` can be long, so it is left to the run, which counts its steps.
void add_conjuncts(const ir::Kernel& kernel, const ir::Expr& expr, std::vector<ir::Expr>& conjuncts) {
  if (expr.op == ir::Op::And) {
    for (const ir::Expr& arg : expr.args) add_conjuncts(kernel, arg, conjuncts);
  } else if (!ir::reads_buffer(kernel, expr) && !has_forall(expr)) {
    conjuncts.push_back(expr);
  }
}

// The argument whose exact value the expression is, or -1.
ir::SymbolId argument_named(const ir::Expr& expr) {
  if (expr.op != ir::Op::Convert || expr.type != ir::Type::Exact) return -1;
  const ir::Expr& operand = expr.args[0];
  return operand.op == ir::Op::Read && operand.args.empty() && ir::is_integer(operand.type) ? operand.symbol : -1;
}

// Whether some precondition reads the bits of the argument, which an exact definition cannot stand for.
bool is_read_as_bits(const ir::Kernel& kernel, ir::SymbolId id) {
  int reads = 0;
  for (const ir::Clause& clause : kernel.preconditions) {
    ir::walk(clause.condition, [&](const ir::Expr& part) {
      if (part.op == ir::Op::Read && part.symbol == id) ++reads;
      if (argument_named(part) == id) --reads;
    });
  }
  return reads > 0;
}

}  // namespace

std::vector<ir::Expr> conditions_on_arguments(const ir::Kernel& kernel) {
  std::vector<ir::Expr> conjuncts;
  for (const ir::Clause& clause : kernel.preconditions) add_conjuncts(kernel, clause.condition, conjuncts);
  return conjuncts;
}

Equations::Equations(const ir::Kernel& kernel) {
  for (const ir::Expr& condition : conditions_on_arguments(kernel)) {
    if (condition.op != ir::Op::Equal) continue;
    const ir::Expr left = expanded(condition.args[0]), right = expanded(condition.args[1]);
    if (!define(kernel, left, right)) define(kernel, right, left);
  }
}

bool Equations::define(const ir::Kernel& kernel, const ir::Expr& name, const ir::Expr& value) {
  const ir::SymbolId id = argument_named(name);
  if (id < 0 || interpreter::symbols_in(value).contains(id) || is_read_as_bits(kernel, id)) return false;
  Equations more = *this;
  more.definitions_[id] = value;
  for (auto& entry : more.definitions_) {
    entry.second = more.expanded(entry.second);
    int nodes = 0;
    ir::walk(entry.second, [&](const ir::Expr& /*part*/) { ++nodes; });
    if (nodes > kLargestDefinition) return false;
  }
  *this = std::move(more);
  return true;
}

ir::Expr Equations::expanded(const ir::Expr& expr) const {
  return rewrite::replaced(expr, [&](const ir::Expr& part) -> std::optional<ir::Expr> {
    const auto found = definitions_.find(argument_named(part));
    return found == definitions_.end() ? std::nullopt : std::optional(found->second);
  });
}

}  // namespace kv::counterexample
