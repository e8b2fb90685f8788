// Rewrites IR. Each method copies its node and recurses, so a pass overrides only what it changes.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::rewrite {

class Mutator {
 public:
  virtual ~Mutator() = default;

  virtual ir::SymbolId symbol(ir::SymbolId id) { return id; }
  virtual ir::Expr expr(const ir::Expr& old);
  virtual ir::Place place(const ir::Place& old);
  virtual ir::Stmt stmt(const ir::Stmt& old);
  virtual std::vector<ir::Stmt> list(const std::vector<ir::Stmt>& old);

  std::vector<ir::Expr> exprs(const std::vector<ir::Expr>& old);

  // Replaces the buffers' shapes, the clauses, the grid, the block and the body. The other fields stay.
  void apply(ir::Kernel& kernel);
};

// `expr` with each outermost part for which `replacement` gives something replaced by that.
ir::Expr replaced(const ir::Expr& expr, const std::function<std::optional<ir::Expr>(const ir::Expr&)>& replacement);

}  // namespace kv::rewrite
