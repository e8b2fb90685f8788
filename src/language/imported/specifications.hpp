// Makes specifications over a kernel's arguments, as plain as the ranges of their parts allow.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::imported {

using Dimensions = std::array<ir::Expr, 3>;

ir::Expr number(Integer value);
ir::Expr truth(bool value);
ir::Expr value_of(const ir::Kernel& kernel, ir::SymbolId argument);  // Exact, unless it is a bool or a float
ir::Expr combined(ir::Op op, ir::Expr a, ir::Expr b);
ir::Expr negation(ir::Expr condition);
ir::Expr choice(ir::Expr condition, ir::Expr then, ir::Expr otherwise);
ir::Expr product(const Dimensions& extents);

// The quotient, if the form of `dividend` shows that it is exact.
std::optional<ir::Expr> exact_quotient(const ir::Expr& dividend, int64_t divisor);
ir::Expr quotient(const ir::Expr& dividend, int64_t divisor);

// The argument or size that the expression is, or -1.
ir::SymbolId bare_symbol(const ir::Expr& expr);
std::set<ir::SymbolId> symbols_in(const ir::Expr& expr);
int node_count(const ir::Expr& expr);
std::vector<ir::Expr> conjuncts(const ir::Expr& condition);

// Rewrites from the leaves up, and folds constants.
ir::Expr rewritten(const ir::Expr& expr, const std::function<ir::Expr(ir::Expr)>& change);

// With `gridDim` and `blockDim` put in.
ir::Expr in_launch(const ir::Expr& expr, const Dimensions& grid, const Dimensions& block);

// Appends a symbol, under a name that no other has.
ir::SymbolId add_symbol(ir::Kernel& kernel, ir::Symbol symbol);

std::set<ir::SymbolId> used_symbols(const std::vector<ir::Stmt>& body);
std::set<ir::SymbolId> changed_symbols(const ir::Kernel& kernel, const std::vector<ir::Stmt>& body);

}  // namespace kv::imported
