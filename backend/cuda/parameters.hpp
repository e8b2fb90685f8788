// What the launcher takes, and what it hands to the kernel.
#pragma once

#include <functional>
#include <tuple>
#include <vector>

#include "checker/ir/effects.hpp"

namespace kv::cuda {

// Buffers, then sizes, then scalars, each in the order of their declaration.
std::vector<ir::SymbolId> launcher_parameters(const ir::Kernel& kernel);

// The accesses of the statement itself, and each node of its operands. An assertion is not compiled, and has none.
void visit_compiled(const ir::Kernel& kernel, const ir::Stmt& stmt,
                    const std::function<void(const ir::Access&)>& on_access,
                    const std::function<void(const ir::Expr&)>& on_node);

// An extent or stride that the kernel needs and that the host works out, as an int64_t.
struct Derived {
  enum class Kind { Extent, Stride };
  ir::SymbolId buffer = -1;  // or the dynamic slot
  Kind kind = Kind::Extent;
  size_t dimension = 0;

  const ir::Expr& expr(const ir::Kernel& kernel) const;
  bool operator<(const Derived& other) const {
    return std::tie(buffer, kind, dimension) < std::tie(other.buffer, other.kind, other.dimension);
  }
};

// The kernel takes the launcher's parameters, with sizes as `int`, then these, and last its ir::tensor_maps().
std::vector<Derived> derived_parameters(const ir::Kernel& kernel);

// The constant, size or i32 scalar that the extent or stride is, if it is no more than that.
const ir::Expr* plain_dimension(const ir::Expr& dimension);

}  // namespace kv::cuda
