// Arguments that the contract defines from others, as `N == B * T` does. A search varies only the rest.
#pragma once

#include <map>

#include "checker/ir/ir.hpp"

namespace kv::counterexample {

class Equations {
 public:
  Equations() = default;
  explicit Equations(const ir::Kernel& kernel);

  // Each is a specification over arguments that have none.
  const std::map<ir::SymbolId, ir::Expr>& definitions() const { return definitions_; }

  // The specification, with each defined argument replaced by its definition.
  ir::Expr expanded(const ir::Expr& expr) const;

 private:
  bool define(const ir::Kernel& kernel, const ir::Expr& name, const ir::Expr& value);

  std::map<ir::SymbolId, ir::Expr> definitions_;
};

// The conjuncts of the preconditions that read no buffer and have no `forall`, first to last.
std::vector<ir::Expr> conditions_on_arguments(const ir::Kernel& kernel);

}  // namespace kv::counterexample
