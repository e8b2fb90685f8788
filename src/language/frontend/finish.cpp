#include "language/frontend/finish.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "checker/ir/asynchronous.hpp"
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

void check_byte_floats(const ir::Expr& expr) {
  ir::walk(expr, [](const ir::Expr& part) {
    const auto narrow = std::ranges::find_if(part.args, ir::is_byte_float, &ir::Expr::type);
    const ir::Op op = part.op;
    if (narrow == part.args.end() || op == ir::Op::Convert || op == ir::Op::Select || op == ir::Op::Bitcast ||
        op == ir::Op::Old)
      return;
    fail(part.span, fmt::format("an {} is only stored and converted", name(narrow->type)), "compute in `f32(...)`");
  });
}

void check_byte_floats(const ir::Kernel& kernel) {
  for (const ir::Symbol& symbol : kernel.symbols) {
    if (symbol.space == ir::Space::Scalar && ir::is_byte_float(symbol.type))
      fail(symbol.span, fmt::format("a scalar argument cannot be an {}", name(symbol.type)), "pass an f32");
  }
  const auto check = [](const ir::Expr& expr) { check_byte_floats(expr); };
  std::ranges::for_each(kernel.preconditions, check, &ir::Clause::condition);
  std::ranges::for_each(kernel.postconditions, check, &ir::Clause::condition);
  ir::walk_operands(kernel.body, check);
}

// What only the whole kernel shows.
void check_pipeline(const ir::Kernel& kernel) {
  if (!ir::is_pipelined(kernel)) return;
  ir::walk(kernel.body, [](const ir::Stmt& loop) {
    if (loop.kind != ir::StmtKind::For && loop.kind != ir::StmtKind::While) return;
    ir::walk(loop.body, [](const ir::Stmt& stmt) {
      if (stmt.kind == ir::StmtKind::SetRegisters) fail(stmt.span, "`setmaxnreg` cannot stand in a loop");
    });
  });
  if (ir::is_cooperative(kernel))
    fail(kernel.span, "a kernel with `grid_sync` cannot have a cluster, a named barrier or a pipeline");
  std::map<ir::SymbolId, int> lives;
  std::map<ir::SymbolId, std::pair<int, int>> shapes;
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    if (stmt.kind == ir::StmtKind::Allocate || stmt.kind == ir::StmtKind::Free) ++lives[stmt.target->symbol];
  });
  for (const ir::Stmt& stmt : kernel.body) {
    if (stmt.kind == ir::StmtKind::Allocate) --lives[stmt.target->symbol];
  }
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    for (const ir::Access& access : ir::effects(kernel, stmt).accesses) {
      const ir::Place& place = *access.place;
      const ir::Symbol& used = kernel.symbols[place.symbol];
      if ((used.is_mbarrier || access.queue == ir::Queue::Phase) && lives[place.symbol] > 0) {
        fail(used.span,
             fmt::format("`{}` must last as long as its block, since a phase may end at any time", used.name),
             "declare it in the kernel's outermost scope, and do not free it");
      }
      if (access.queue != ir::Queue::Products || place.box) continue;
      const int factor_bytes = bytes(kernel.symbols[stmt.sources[1].symbol].type);
      const auto shape = access.use == ir::Use::Write ? std::pair(place.width, factor_bytes) : std::pair(0, 0);
      if (shapes.emplace(place.symbol, shape).first->second != shape)
        fail(place.span, fmt::format("`wgmma` uses `{}` in two shapes", used.name),
             "give each shape an array of its own");
    }
  });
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
  check_byte_floats(kernel);
  const int64_t visited = unroll::unroll_loops(kernel);
  check_pipeline(kernel);
  bool sets_registers = false;
  ir::walk(kernel.body,
           [&](const ir::Stmt& stmt) { sets_registers = sets_registers || stmt.kind == ir::StmtKind::SetRegisters; });
  if (!sets_registers) kernel.registers = 0;
  lay_out_slots(kernel);
  return visited / 2;
}

}  // namespace kv::frontend
