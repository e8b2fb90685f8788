// Holds one kernel to the limits on how far it may expand. Passing one throws LimitExceeded.
#pragma once

#include "checker/ir/ir.hpp"
#include "language/frontend/override.hpp"

namespace kv::frontend {

class Budget {
 public:
  explicit Budget(int64_t& file_nodes) : file_nodes_(file_nodes) {}

  void charge(int64_t nodes, const ir::Span& span);
  void charge_copy(const ir::Expr& expr, const ir::Span& span);
  void charge_slot(const ir::Span& span);

  // These count for as long as the result lives.
  [[nodiscard]] Override<int> descend(const ir::Span& span);
  [[nodiscard]] Override<int> enter_loop(const ir::Span& span);

 private:
  int64_t& file_nodes_;
  int64_t nodes_ = 0;
  int depth_ = 0, loops_ = 0, slots_ = 0;
};

}  // namespace kv::frontend
