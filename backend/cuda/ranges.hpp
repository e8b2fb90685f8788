// Bounds on integer expressions. They only ever choose a plainer spelling of the same operation.
#pragma once

#include <map>
#include <set>

#include "checker/ir/ir.hpp"
#include "checker/logic/arithmetic.hpp"

namespace kv::cuda {

using Range = logic::Interval;

class Ranges {
 public:
  explicit Ranges(const ir::Kernel& kernel);

  // Holds in every admitted launch of a kernel that is free of overflow.
  Range of(const ir::Expr& expr) const;
  const Range& block(size_t axis) const { return block_.at(axis); }
  int64_t most_threads() const;
  bool has_whole_warps() const;

  // Whether it is threadIdx.x, or a local that always holds that.
  bool is_thread_x(const ir::Expr& expr) const;

  // Whether anything but its declaration writes the symbol.
  bool changes(ir::SymbolId id) const { return changing_.contains(id); }

 private:
  std::optional<Range> unclamped(const ir::Expr& expr) const;

  std::map<ir::SymbolId, Range> symbols_;
  std::set<ir::SymbolId> changing_, thread_x_;
  std::array<Range, 3> grid_, block_;
};

}  // namespace kv::cuda
