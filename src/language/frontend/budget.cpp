#include "language/frontend/budget.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "language/frontend/limits.hpp"

namespace kv::frontend {
namespace {

int expression_depth(const ir::Expr& expr, int64_t& nodes) {
  int deepest = 0;
  for (const ir::Expr& arg : expr.args) deepest = std::max(deepest, expression_depth(arg, nodes));
  ++nodes;
  return deepest + 1;
}

}  // namespace

void Budget::charge(int64_t nodes, const ir::Span& span) {
  nodes_ += nodes;
  file_nodes_ += nodes;
  const bool kernel = nodes_ > kMaxKernelNodes;
  if (!kernel && file_nodes_ <= kMaxFileNodes) return;
  throw LimitExceeded{
      {fmt::format("with helpers and constants put in, the {} is larger than the limit of {} operations",
                   kernel ? "kernel" : "file", kernel ? kMaxKernelNodes : kMaxFileNodes),
       span, kernel ? "call helpers from loops instead of repeating the calls" : "split the file"}};
}

// A few lines of constants or helpers can stand for an expression of any size.
void Budget::charge_copy(const ir::Expr& expr, const ir::Span& span) {
  int64_t nodes = 0;
  const Override substituted(depth_, depth_ + expression_depth(expr, nodes));
  const Override checked = descend(span);
  charge(nodes - 1, span);
}

Override<int> Budget::descend(const ir::Span& span) {
  charge(1, span);
  if (depth_ >= kMaxExpandedDepth) {
    throw LimitExceeded{{fmt::format("with helpers and constants put in, this is deeper than the limit of {} levels",
                                     kMaxExpandedDepth),
                         span, ""}};
  }
  return {depth_, depth_ + 1};
}

void Budget::charge_slot(const ir::Span& span) {
  if (++slots_ <= kMaxKernelSlots) return;
  throw LimitExceeded{{fmt::format("the kernel has more than the limit of {} slots", kMaxKernelSlots), span, ""}};
}

Override<int> Budget::enter_loop(const ir::Span& span) {
  if (loops_ >= kMaxLoopDepth) {
    throw LimitExceeded{{fmt::format("with helpers put in, this is deeper than the limit of {} loops", kMaxLoopDepth),
                         span, "merge loops into one that counts over their product"}};
  }
  return {loops_, loops_ + 1};
}

}  // namespace kv::frontend
