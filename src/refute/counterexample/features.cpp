#include "refute/counterexample/features.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "checker/ir/query.hpp"
#include "execute/interpreter/steering.hpp"

namespace kv::counterexample {
namespace {

using ir::Op;
using ir::StmtKind;

constexpr int64_t kLargestTile = 1 << 16;

bool divides(Op op) { return op == Op::Divide || op == Op::Remainder || op == Op::CeilDivide; }

bool wraps_product(const ir::Expr& expr) {
  return expr.op == Op::WrappingMultiply || (expr.op == Op::Multiply && expr.type == ir::Type::U32);
}

struct Numbers {
  void add_tile(const ir::Expr& expr) {
    if (expr.op == Op::Constant && expr.value > 1 && expr.value <= kLargestTile) tiles.insert(expr.value.get_si());
  }

  void add_factor(const ir::Expr& expr) {
    if (expr.op == Op::Constant && expr.value > factor && expr.value <= kLargestTile) factor = expr.value.get_si();
  }

  void add(const ir::Expr& whole) {
    ir::walk(whole, [&](const ir::Expr& expr) {
      if (ir::is_integer(expr.type) && divides(expr.op)) add_tile(expr.args[1]);
      if (wraps_product(expr)) std::ranges::for_each(expr.args, [&](const ir::Expr& each) { add_factor(each); });
      if (expr.op != Op::Constant) return;
      if (ir::is_float(expr.type)) {
        const double value = ir::float_value(expr.type, expr.value.get_ui());
        if (std::isfinite(value)) reals.insert(value);
      } else if (expr.value.fits_slong_p()) {
        constants.insert(expr.value.get_si());
      }
    });
  }

  void add(const ir::Place& place) {
    for (const ir::Expr& index : place.indices) add(index);
  }

  std::set<int64_t> tiles, constants;
  std::set<double> reals;
  int64_t factor = 1;
};

}  // namespace

Integer Features::usual_value(ir::SymbolId id, const Integer& otherwise) const {
  const auto found = usual.find(id);
  return found == usual.end() ? otherwise : found->second;
}

Features::Features(const ir::Kernel& kernel, Equations solved) : equations(std::move(solved)) {
  const std::set<ir::SymbolId> decisive = interpreter::steering_symbols(kernel, interpreter::Outcome::Faults);
  Numbers numbers;
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    const ir::Symbol& symbol = kernel.symbols[id];
    const bool argument = symbol.space == ir::Space::Size || symbol.space == ir::Space::Scalar;
    const bool input = argument || (symbol.space == ir::Space::Buffer && symbol.direction != ir::Direction::Out);
    if (argument && !ir::is_float(symbol.type)) {
      if (!equations.definitions().contains(id)) integers.push_back(id);
    } else if (input && decisive.contains(id)) {
      steering.push_back(id);
    }
    for (const ir::Expr& extent : symbol.shape) {
      numbers.add(extent);
      if (symbol.space == ir::Space::Slot) numbers.add_tile(extent);
    }
  }
  for (const ir::Clause& clause : kernel.preconditions) numbers.add(clause.condition);
  for (const ir::Expr& extent : kernel.grid) numbers.add(extent);
  for (const ir::Expr& extent : kernel.block) {
    numbers.add(extent);
    numbers.add_tile(extent);
  }
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    for (const ir::Expr& value : stmt.values) numbers.add(value);
    for (const ir::Place& source : stmt.sources) numbers.add(source);
    if (stmt.target) numbers.add(*stmt.target);
    if (stmt.kind == StmtKind::For) numbers.add_tile(stmt.values[2]);
    if ((stmt.kind == StmtKind::Warp || stmt.kind == StmtKind::WarpSync) && stmt.count > 1)
      numbers.tiles.insert(stmt.count);
    has_phases = has_phases || stmt.kind == StmtKind::Await || stmt.kind == StmtKind::NamedSync;
    if (stmt.kind != StmtKind::Atomic || !decisive.contains(stmt.sources[0].symbol)) return;
    atomics_steer = true;
    const ir::SymbolId updated = stmt.sources[0].symbol;
    if (stmt.target && std::ranges::count(steering, updated) > std::ranges::count(counters, updated))
      counters.push_back(updated);
  });
  largest_wrapping_factor = numbers.factor;
  tiles.assign(numbers.tiles.begin(), numbers.tiles.end());
  constants.assign(numbers.constants.begin(), numbers.constants.end());
  reals.assign(numbers.reals.begin(), numbers.reals.end());
}

}  // namespace kv::counterexample
