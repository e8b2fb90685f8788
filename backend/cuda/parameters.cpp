#include "backend/cuda/parameters.hpp"

#include <set>

#include "checker/ir/query.hpp"

namespace kv::cuda {

using ir::Op;

std::vector<ir::SymbolId> launcher_parameters(const ir::Kernel& kernel) {
  std::vector<ir::SymbolId> parameters;
  for (const ir::Space space : {ir::Space::Buffer, ir::Space::Size, ir::Space::Scalar}) {
    for (size_t id = 0; id < kernel.symbols.size(); ++id) {
      if (kernel.symbols[id].space == space) parameters.push_back(static_cast<ir::SymbolId>(id));
    }
  }
  return parameters;
}

void visit_compiled(const ir::Kernel& kernel, const ir::Stmt& stmt,
                    const std::function<void(const ir::Access&)>& on_access,
                    const std::function<void(const ir::Expr&)>& on_node) {
  if (stmt.kind == ir::StmtKind::Assert) return;
  for (const ir::Expr& value : stmt.values) ir::walk(value, on_node);
  for (const ir::Access& access : ir::effects(kernel, stmt).accesses) {
    on_access(access);
    for (const ir::Expr& index : access.place->indices) ir::walk(index, on_node);
  }
}

const ir::Expr& Derived::expr(const ir::Kernel& kernel) const {
  const ir::Symbol& symbol = kernel.symbols[buffer];
  return (kind == Kind::Extent ? symbol.shape : symbol.strides).at(dimension);
}

const ir::Expr* plain_dimension(const ir::Expr& dimension) {
  if (dimension.op == Op::Constant) return dimension.value.fits_slong_p() ? &dimension : nullptr;
  if (dimension.op != Op::Convert) return nullptr;
  const ir::Expr& operand = dimension.args[0];
  return operand.op == Op::Read && operand.type == ir::Type::I32 ? &operand : nullptr;
}

std::vector<Derived> derived_parameters(const ir::Kernel& kernel) {
  std::set<Derived> needed;
  const auto need = [&](const Derived& derived) {
    if (plain_dimension(derived.expr(kernel)) == nullptr) needed.insert(derived);
  };
  const auto access = [&](ir::SymbolId id, bool bounds_too) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (symbol.space != ir::Space::Buffer) return;
    const bool strided = !symbol.strides.empty();
    for (size_t d = 0; d < symbol.shape.size(); ++d) {
      if (strided) need({id, Derived::Kind::Stride, d});
      if (bounds_too || (!strided && d > 0)) need({id, Derived::Kind::Extent, d});
    }
  };
  const auto evaluate = [&](const ir::Expr& expr) {
    if (expr.op == Op::Read) access(expr.symbol, false);
    if (expr.op == Op::Extent) need({expr.symbol, Derived::Kind::Extent, expr.value.get_ui()});
  };
  const auto use = [&](const ir::Access& each) {
    if (!each.place->box) access(each.place->symbol, each.is_clipped);  // a tensor map has the shape of its buffer
  };
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) { visit_compiled(kernel, stmt, use, evaluate); });
  return {needed.begin(), needed.end()};
}

}  // namespace kv::cuda
