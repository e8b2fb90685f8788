#include "language/frontend/integer_clauses.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "passes/rewrite/mutator.hpp"

namespace kv::frontend {
namespace {

bool needs_reals(const ir::Expr& expr) {
  return is_float(expr.type) || expr.op == ir::Op::Sum || std::ranges::any_of(expr.args, needs_reals);
}

// A condition that follows from this one, or nothing if only `true` is left.
std::optional<ir::Expr> integer_part(const ir::Expr& condition) {
  if (!needs_reals(condition)) return condition;
  if (condition.op != ir::Op::And && condition.op != ir::Op::Or && condition.op != ir::Op::Forall) return std::nullopt;
  std::vector<ir::Expr> parts;
  for (const ir::Expr& arg : condition.args) {
    if (std::optional<ir::Expr> part = integer_part(arg)) parts.push_back(std::move(*part));
  }
  if (condition.op == ir::Op::And && parts.size() == 1) return parts[0];
  if (parts.size() < condition.args.size()) return std::nullopt;
  return ir::Expr{condition.op, condition.type, std::move(parts), 0, condition.symbol, condition.span};
}

class ClauseMover : public rewrite::Mutator {
 public:
  ClauseMover(ir::Kernel& kernel, const ir::Kernel& contract, const std::map<std::string, std::string>& merged)
      : kernel_(kernel), contract_(contract), merged_(merged) {}

  // An input that is also given as a result stands for its contents at launch.
  ir::Expr expr(const ir::Expr& old) override {
    ir::Expr moved = Mutator::expr(old);
    if (is_machine_integer(old) || !reads_overwritten_input(old)) return moved;
    return {ir::Op::Old, old.type, {std::move(moved)}, 0, -1, old.span};
  }

 private:
  static bool is_machine_integer(const ir::Expr& expr) { return is_signed(expr.type) || is_unsigned(expr.type); }

  bool reads_overwritten_input(const ir::Expr& expr) {
    if (expr.op == ir::Op::Read) {
      return contract_.symbols[expr.symbol].direction == ir::Direction::In &&
             kernel_.symbols[symbol(expr.symbol)].direction != ir::Direction::In;
    }
    return std::ranges::any_of(
        expr.args, [&](const ir::Expr& arg) { return is_machine_integer(arg) && reads_overwritten_input(arg); });
  }

  ir::SymbolId symbol(ir::SymbolId id) override {
    const ir::Symbol& old = contract_.symbols[id];
    if (old.space == ir::Space::Bound) {
      const auto [entry, is_new] = bound_.try_emplace(id, static_cast<ir::SymbolId>(kernel_.symbols.size()));
      if (is_new) kernel_.symbols.push_back(old);
      return entry->second;
    }
    const std::string& name = merged_.contains(old.name) ? merged_.at(old.name) : old.name;
    const auto found = std::ranges::find_if(
        kernel_.symbols, [&](const ir::Symbol& each) { return each.space == old.space && each.name == name; });
    return static_cast<ir::SymbolId>(found - kernel_.symbols.begin());
  }

  ir::Kernel& kernel_;
  const ir::Kernel& contract_;
  const std::map<std::string, std::string>& merged_;
  std::map<ir::SymbolId, ir::SymbolId> bound_;
};

}  // namespace

bool has_integer_results(const ir::Kernel& kernel) {
  return std::ranges::any_of(kernel.symbols, [](const ir::Symbol& symbol) {
    return symbol.direction != ir::Direction::In && !is_float(symbol.type);
  });
}

void add_integer_clauses(ir::Kernel& kernel, const ir::Kernel& contract,
                         const std::map<std::string, std::string>& merged) {
  ClauseMover mover(kernel, contract, merged);
  for (const ir::Clause& clause : contract.postconditions) {
    const std::optional<ir::Expr> part = integer_part(clause.condition);
    if (!part || !ir::reads_buffer(contract, *part)) continue;
    kernel.postconditions.push_back({mover.expr(*part), ir::text(contract, *part)});
  }
}

void add_real_clauses(ir::Kernel& kernel, const ir::Kernel& contract,
                      const std::map<std::string, std::string>& merged) {
  ClauseMover mover(kernel, contract, merged);
  for (const ir::Clause& clause : contract.postconditions) {
    if (needs_reals(clause.condition)) kernel.postconditions.push_back({mover.expr(clause.condition), clause.text});
  }
}

}  // namespace kv::frontend
