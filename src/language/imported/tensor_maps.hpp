// What a tensor map says, by the contract or by the host's call, and the buffer and boxes that this gives the kernel.
#pragma once

#include "language/imported/specifications.hpp"
#include "language/lifted/lifted.hpp"

namespace kv::imported {

// Outermost dimension first.
struct TensorMap {
  std::vector<ir::Expr> extents;  // in elements
  std::vector<ir::Expr> strides;  // in bytes, of all dimensions but the last
  std::vector<int64_t> box;
  int64_t element_bytes = 1;
  int swizzle = 0;

  ir::Expr spanned_bytes() const;
  ir::Expr is_within_limits() const;  // those of `cuTensorMapEncodeTiled` on extents and strides
  ir::Expr equals(const TensorMap& other) const;
};

struct HostMap {
  enum class Sight { Lost, Given, Unsupported, Read };
  Sight sight = Sight::Lost;
  TensorMap map;  // if it is Read
};

// `adopted` puts one of the launch's numbers on the kernel's symbols.
HostMap host_map(const lifted::Launch& launch, lifted::ArgumentPosition position,
                 const std::function<ir::Expr(const ir::Expr&)>& adopted);

// Gives what stands in the way, or "".
std::string apply_map(ir::Kernel& kernel, ir::SymbolId buffer, const TensorMap& map);

}  // namespace kv::imported
