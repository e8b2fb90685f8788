#include "passes/rewrite/mutator.hpp"

#include "checker/ir/query.hpp"

namespace kv::rewrite {
namespace {

class Replacer : public Mutator {
 public:
  using Replacement = std::function<std::optional<ir::Expr>(const ir::Expr&)>;
  explicit Replacer(const Replacement& replacement) : replacement_(replacement) {}

  ir::Expr expr(const ir::Expr& old) override {
    std::optional<ir::Expr> other = replacement_(old);
    return other ? std::move(*other) : Mutator::expr(old);
  }

 private:
  const Replacement& replacement_;
};

}  // namespace

ir::Expr Mutator::expr(const ir::Expr& old) {
  return {old.op, old.type, exprs(old.args), old.value, old.symbol < 0 ? -1 : symbol(old.symbol), old.span};
}

std::vector<ir::Expr> Mutator::exprs(const std::vector<ir::Expr>& old) {
  std::vector<ir::Expr> all;
  all.reserve(old.size());
  for (const ir::Expr& each : old) all.push_back(expr(each));
  return all;
}

ir::Place Mutator::place(const ir::Place& old) {
  return {symbol(old.symbol), exprs(old.indices), old.width, old.span, old.box};
}

ir::Stmt Mutator::stmt(const ir::Stmt& old) {
  ir::Stmt result{.kind = old.kind,
                  .mode = old.mode,
                  .values = exprs(old.values),
                  .count = old.count,
                  .span = old.span,
                  .reach = old.reach,
                  .ordering = old.ordering};
  for (const ir::Place& source : old.sources) result.sources.push_back(place(source));
  if (old.target) result.target = place(*old.target);
  result.body = list(old.body);
  result.otherwise = list(old.otherwise);
  return result;
}

std::vector<ir::Stmt> Mutator::list(const std::vector<ir::Stmt>& old) {
  std::vector<ir::Stmt> all;
  all.reserve(old.size());
  for (const ir::Stmt& each : old) all.push_back(stmt(each));
  return all;
}

void Mutator::apply(ir::Kernel& kernel) {
  for (ir::Symbol& each : kernel.symbols) {
    if (each.space != ir::Space::Buffer && !ir::is_dynamic(each)) continue;
    each.shape = exprs(each.shape);
    each.strides = exprs(each.strides);
  }
  for (ir::Clause& clause : kernel.preconditions) clause.condition = expr(clause.condition);
  for (ir::Clause& clause : kernel.postconditions) clause.condition = expr(clause.condition);
  for (size_t axis = 0; axis < 3; ++axis) {
    kernel.grid[axis] = expr(kernel.grid[axis]);
    kernel.block[axis] = expr(kernel.block[axis]);
  }
  kernel.body = list(kernel.body);
}

ir::Expr replaced(const ir::Expr& expr, const std::function<std::optional<ir::Expr>(const ir::Expr&)>& replacement) {
  return Replacer(replacement).expr(expr);
}

}  // namespace kv::rewrite
