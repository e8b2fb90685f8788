#include "language/frontend/finish.hpp"

#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"
#include "language/frontend/errors.hpp"
#include "language/frontend/limits.hpp"
#include "passes/unroll/unroll.hpp"

namespace kv::frontend {
namespace {

// Early returns and substituted helpers can make the IR deeper than the walk that built it.
void check_depth(const ir::Expr& expr, int depth) {
  if (depth >= ir::kMaxDepth - 2)
    throw LimitExceeded{{"with helpers put in, this is nested too deeply", expr.span, ""}};
  for (const ir::Expr& arg : expr.args) check_depth(arg, depth + 1);
}

void check_depth(const std::vector<ir::Stmt>& body, int depth) {
  for (const ir::Stmt& stmt : body) {
    check_depth({.span = stmt.span}, depth + 1);
    const auto check_place = [&](const ir::Place& place) {
      for (const ir::Expr& index : place.indices) check_depth(index, depth + 2);
    };
    if (stmt.target) check_place(*stmt.target);
    std::ranges::for_each(stmt.sources, check_place);
    for (const ir::Expr& value : stmt.values) check_depth(value, depth + 1);
    check_depth(stmt.body, depth + 1);
    check_depth(stmt.otherwise, depth + 1);
  }
}

void check_depth(const ir::Kernel& kernel) {
  check_depth(kernel.body, 1);
  const auto check = [](const ir::Expr& expr) { check_depth(expr, 2); };
  for (const ir::Symbol& symbol : kernel.symbols) {
    std::ranges::for_each(symbol.shape, check);
    std::ranges::for_each(symbol.strides, check);
  }
  std::ranges::for_each(kernel.preconditions, check, &ir::Clause::condition);
  std::ranges::for_each(kernel.postconditions, check, &ir::Clause::condition);
  std::ranges::for_each(kernel.grid, check);
  std::ranges::for_each(kernel.block, check);
}

void lay_out_slots(ir::Kernel& kernel) {
  const std::vector<int64_t> required = ir::required_alignments(kernel);
  std::vector<ir::SymbolId> slots;
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    if (kernel.symbols[id].space == ir::Space::Slot) slots.push_back(id);
  }
  std::ranges::stable_sort(slots, {}, [&](ir::SymbolId id) { return ir::is_dynamic(kernel.symbols[id]); });
  if (slots.size() > 1 && ir::is_dynamic(kernel.symbols[slots.end()[-2]])) {
    fail(kernel.symbols[slots.back()].span, "a kernel can have only one slot that is sized at launch",
         "put both arrays in one slot, or give one a constant shape");
  }
  // The CUDA compiler merges neighbouring accesses to a slot that is 16-byte aligned, so that is tried first.
  for (const int64_t least : {16, 1}) {
    int64_t end = 0;
    for (const ir::SymbolId id : slots) {
      ir::Symbol& slot = kernel.symbols[id];
      const int64_t alignment = std::max(least, required[id]);
      slot.offset = (end + alignment - 1) / alignment * alignment;
      end = slot.offset + ir::byte_count(slot);
    }
    if (end <= kernel.target.shared_bytes) return;
  }
}

}  // namespace

int64_t finish(ir::Kernel& kernel) {
  check_depth(kernel);
  const int64_t visited = unroll::unroll_loops(kernel);
  lay_out_slots(kernel);
  return visited / 2;
}

}  // namespace kv::frontend
