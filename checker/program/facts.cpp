#include "checker/program/facts.hpp"

#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"

namespace kv::program {
namespace {

bool may_write(const ir::Kernel& kernel, ir::SymbolId parameter) {
  const ir::Direction direction = kernel.symbols[parameter].direction;
  if (direction != ir::Direction::InOut) return direction == ir::Direction::Out;
  bool writes = false;
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    writes = writes || std::ranges::count(ir::written_symbols(kernel, stmt), parameter) > 0;
  });
  return writes;
}

// Of the elements that a specification of launch `index` reads, once `ended` launches have.
void add_writers(const Program& program, size_t index, size_t ended, const ir::Expr& expr, std::set<size_t>& writers) {
  const Launch& launch = program.launches[index];
  if (expr.op == ir::Op::Read && launch.buffers.contains(expr.symbol)) {
    if (const auto writer = last_writer(program, launch.buffers.at(expr.symbol), ended)) writers.insert(*writer);
  }
  for (const ir::Expr& arg : expr.args)
    add_writers(program, index, expr.op == ir::Op::Old ? index : ended, arg, writers);
}

}  // namespace

bool is_fact(const ir::Kernel& kernel, const ir::Clause& clause) {
  bool is_plain = true;
  ir::walk(clause.condition,
           [&](const ir::Expr& part) { is_plain = is_plain && !is_float(part.type) && part.op != ir::Op::Sum; });
  return is_plain && ir::reads_buffer(kernel, clause.condition);
}

std::optional<size_t> last_writer(const Program& program, ir::SymbolId buffer, size_t count) {
  for (size_t index = count; index-- > 0;) {
    const Launch& launch = program.launches[index];
    for (const auto& [parameter, given] : launch.buffers) {
      if (given == buffer && may_write(program.kernels[launch.kernel], parameter)) return index;
    }
  }
  return std::nullopt;
}

std::set<size_t> lenders(const Program& program, size_t first, size_t count, size_t most) {
  std::set<size_t> writers, found;
  for (size_t index = first; index < first + count; ++index) {
    for (const ir::Clause& clause : program.kernels[program.launches.at(index).kernel].preconditions) {
      add_writers(program, index, index, clause.condition, writers);
    }
  }
  for (size_t index = first; index-- > 0 && found.size() < most;) {
    if (!writers.contains(index)) continue;
    const ir::Kernel& kernel = program.kernels[program.launches[index].kernel];
    for (const ir::Clause& clause : kernel.postconditions) {
      if (!is_fact(kernel, clause)) continue;
      found.insert(index);
      add_writers(program, index, index + 1, clause.condition, writers);
    }
  }
  return found;
}

}  // namespace kv::program
