// What an operation or a statement counts as, apart from its traffic.
#pragma once

#include <utility>

#include "checker/ir/asynchronous.hpp"
#include "checker/ir/effects.hpp"
#include "execute/cost/cost.hpp"

namespace kv::cost {

// For one thread. `expr` evaluates all of its operands.
inline std::pair<Metric, int64_t> operation_cost(const ir::Expr& expr) {
  const bool is_free = expr.op == ir::Op::Convert || expr.op == ir::Op::Bitcast, fused = expr.args.size() == 3;
  return {ir::is_float(expr.args[0].type) ? Metric::FloatOps : Metric::IntegerOps, is_free ? 0 : fused ? 2 : 1};
}

// For one warp.
inline int64_t tensor_operations(const ir::Kernel& kernel, const ir::Stmt& stmt) {
  if (stmt.kind == ir::StmtKind::Wgmma) {
    const auto [n, k] = ir::product_of(kernel, stmt);
    return 2 * ir::kProductRows * n * k * ir::kWarpSize / ir::kWarpgroupSize;
  }
  if (stmt.kind != ir::StmtKind::Mma) return 0;
  const std::optional<ir::Fragment>& fragment = kernel.symbols[stmt.sources[0].symbol].fragment;
  return int64_t{2} * (fragment ? fragment->m * fragment->n * fragment->k : 16 * 8 * 2 * stmt.sources[0].width);
}

// An engine takes a whole line of the banks at a time, and so has no conflicts.
inline int64_t engine_passes(int64_t bytes) {
  constexpr int64_t kLineBytes = 128;
  return (bytes + kLineBytes - 1) / kLineBytes;
}

// Of shared memory, for one warpgroup.
inline int64_t product_passes(const ir::Kernel& kernel, const ir::Stmt& stmt) {
  if (stmt.kind != ir::StmtKind::Wgmma) return 0;
  const auto [n, k] = ir::product_of(kernel, stmt);
  return engine_passes((n + (stmt.sources[0].box ? ir::kProductRows : 0)) * k *
                       ir::bytes(kernel.symbols[stmt.sources[1].symbol].type));
}

inline bool is_block_barrier(const ir::Effects& effects) {
  return effects.orders && effects.team.scope == ir::Scope::Block;
}

}  // namespace kv::cost
