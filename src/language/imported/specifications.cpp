#include "language/imported/specifications.hpp"

#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/source/source.hpp"

namespace kv::imported {

using ir::Op;
using ir::Type;

ir::Expr number(Integer value) { return rewrite::constant(Type::Exact, std::move(value), {}); }
ir::Expr truth(bool value) { return rewrite::constant(Type::Bool, value ? 1 : 0, {}); }

ir::Expr value_of(const ir::Kernel& kernel, ir::SymbolId argument) {
  const ir::Expr read{.op = Op::Read, .type = kernel.symbols[argument].type, .symbol = argument};
  return ir::is_integer(read.type) ? rewrite::convert(read, Type::Exact) : read;
}

ir::Expr combined(Op op, ir::Expr a, ir::Expr b) {
  const Type type = op >= Op::Equal && op <= Op::GreaterEqual ? Type::Bool : a.type;
  const bool is_reflexive = op == Op::Equal || op == Op::LessEqual || op == Op::GreaterEqual;
  if (is_reflexive && !ir::is_float(a.type) && rewrite::same(a, b)) return truth(true);
  if ((op == Op::Min || op == Op::Max) && rewrite::same(a, b)) return a;
  if (op == Op::Subtract && rewrite::same(a, b)) return number(0);
  return rewrite::make(op, type, {}, std::move(a), std::move(b));
}

ir::Expr negation(ir::Expr condition) {
  constexpr auto kOpposites = std::to_array<std::pair<Op, Op>>(
      {{Op::Equal, Op::NotEqual}, {Op::Less, Op::GreaterEqual}, {Op::Greater, Op::LessEqual}});
  if (condition.op == Op::Not) return std::move(condition.args[0]);
  if (condition.op == Op::And || condition.op == Op::Or) {
    return combined(condition.op == Op::And ? Op::Or : Op::And, negation(condition.args[0]),
                    negation(condition.args[1]));
  }
  for (const auto& [one, other] : kOpposites) {
    if ((condition.op != one && condition.op != other) || ir::is_float(condition.args[0].type)) continue;
    condition.op = condition.op == one ? other : one;
    return condition;
  }
  return rewrite::make(Op::Not, Type::Bool, {}, std::move(condition));
}

ir::Expr choice(ir::Expr condition, ir::Expr then, ir::Expr otherwise) {
  if (rewrite::same(then, otherwise)) return then;
  if (then.type == Type::Bool && rewrite::is_constant(then)) {
    return then.value != 0 ? combined(Op::Or, std::move(condition), std::move(otherwise))
                           : combined(Op::And, negation(std::move(condition)), std::move(otherwise));
  }
  if (then.type == Type::Bool && rewrite::is_constant(otherwise)) {
    return choice(negation(std::move(condition)), std::move(otherwise), std::move(then));
  }
  const Type type = then.type;
  return rewrite::make(Op::Select, type, {}, std::move(condition), std::move(then), std::move(otherwise));
}

ir::Expr product(const Dimensions& extents) {
  return combined(Op::Multiply, combined(Op::Multiply, extents[0], extents[1]), extents[2]);
}

std::optional<ir::Expr> exact_quotient(const ir::Expr& dividend, int64_t divisor) {
  if (divisor == 1) return dividend;
  if (rewrite::is_constant(dividend)) {
    return dividend.value % divisor == 0 ? std::optional(number(dividend.value / divisor)) : std::nullopt;
  }
  const std::vector<ir::Expr>& args = dividend.args;
  if (dividend.op == Op::ShiftLeft && rewrite::is_constant(args[1]) && args[1].value >= 0 && args[1].value <= 64) {
    return exact_quotient(combined(Op::Multiply, args[0], number(Integer(1) << args[1].value.get_ui())), divisor);
  }
  if (args.size() < 2) return std::nullopt;
  const std::optional<ir::Expr> first = exact_quotient(args[args.size() - 2], divisor);
  const std::optional<ir::Expr> second = exact_quotient(args.back(), divisor);
  if (dividend.op == Op::Multiply && second) return combined(Op::Multiply, args[0], *second);
  if (dividend.op == Op::Multiply && first) return combined(Op::Multiply, *first, args[1]);
  if (!first || !second) return std::nullopt;
  if (dividend.op == Op::Select) return choice(args[0], *first, *second);
  const bool distributes = std::ranges::count(std::array{Op::Add, Op::Subtract, Op::Min, Op::Max}, dividend.op) > 0;
  return distributes ? std::optional(combined(dividend.op, *first, *second)) : std::nullopt;
}

ir::Expr quotient(const ir::Expr& dividend, int64_t divisor) {
  return exact_quotient(dividend, divisor).value_or(combined(Op::Divide, dividend, number(divisor)));
}

ir::SymbolId bare_symbol(const ir::Expr& expr) {
  const ir::Expr& inner = expr.op == Op::Convert && expr.type == Type::Exact ? expr.args[0] : expr;
  return inner.op == Op::Read && inner.args.empty() ? inner.symbol : -1;
}

std::set<ir::SymbolId> symbols_in(const ir::Expr& expr) {
  std::set<ir::SymbolId> found;
  ir::walk(expr, [&](const ir::Expr& part) {
    if (part.symbol >= 0) found.insert(part.symbol);
  });
  return found;
}

int node_count(const ir::Expr& expr) {
  int count = 0;
  ir::walk(expr, [&](const ir::Expr&) { ++count; });
  return count;
}

std::vector<ir::Expr> conjuncts(const ir::Expr& condition) {
  if (condition.op != Op::And) return {condition};
  std::vector<ir::Expr> all = conjuncts(condition.args[0]);
  std::ranges::move(conjuncts(condition.args[1]), std::back_inserter(all));
  return all;
}

ir::Expr rewritten(const ir::Expr& expr, const std::function<ir::Expr(ir::Expr)>& change) {
  ir::Expr result{.op = expr.op, .type = expr.type, .value = expr.value, .symbol = expr.symbol, .span = expr.span};
  for (const ir::Expr& arg : expr.args) result.args.push_back(rewritten(arg, change));
  const bool folds = !ir::is_binder(expr.op) && expr.op != Op::Old;
  result = change(folds ? rewrite::fold(std::move(result)) : std::move(result));
  result.span = expr.span;
  return result;
}

ir::Expr in_launch(const ir::Expr& expr, const Dimensions& grid, const Dimensions& block) {
  return rewritten(expr, [&](ir::Expr part) {
    if (part.op != Op::Convert || part.type != Type::Exact) return part;
    const ir::Expr& inner = part.args[0];
    if (inner.op != Op::GridDim && inner.op != Op::BlockDim) return part;
    return (inner.op == Op::GridDim ? grid : block).at(inner.value.get_ui());
  });
}

ir::SymbolId add_symbol(ir::Kernel& kernel, ir::Symbol symbol) {
  const std::string stem = symbol.name = source::free_name(symbol.name);
  const auto has_its_name = [&](const ir::Symbol& other) {
    return other.space <= ir::Space::Slot && other.name == symbol.name;
  };
  for (int count = 2; std::ranges::any_of(kernel.symbols, has_its_name); ++count) {
    symbol.name = stem + "_" + std::to_string(count);
  }
  kernel.symbols.push_back(std::move(symbol));
  return static_cast<ir::SymbolId>(kernel.symbols.size()) - 1;
}

std::set<ir::SymbolId> used_symbols(const std::vector<ir::Stmt>& body) {
  std::set<ir::SymbolId> used;
  ir::walk_operands(body, [&](const ir::Expr& expr) { used.merge(symbols_in(expr)); });
  ir::walk(body, [&](const ir::Stmt& stmt) {
    if (stmt.target && stmt.kind != ir::StmtKind::Allocate) used.insert(stmt.target->symbol);
    for (const ir::Place& source : stmt.sources) used.insert(source.symbol);
  });
  return used;
}

std::set<ir::SymbolId> changed_symbols(const ir::Kernel& kernel, const std::vector<ir::Stmt>& body) {
  std::set<ir::SymbolId> changed;
  ir::walk(body, [&](const ir::Stmt& stmt) {
    for (const ir::SymbolId id : ir::written_symbols(kernel, stmt)) changed.insert(id);
  });
  return changed;
}

}  // namespace kv::imported
