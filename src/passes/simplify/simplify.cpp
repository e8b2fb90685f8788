#include "passes/simplify/simplify.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"
#include "passes/rewrite/mutator.hpp"
#include "passes/simplify/steps.hpp"
#include "passes/unroll/unroll.hpp"
#include "passes/unroll/variables.hpp"

namespace kv::simplify {
namespace {

// Drops the marks, and the symbols that nothing introduces any more.
class Compactor : public rewrite::Mutator {
 public:
  void run(ir::Kernel& kernel) {
    std::vector<bool> used(kernel.symbols.size());
    const auto note = [&](const Expr& whole) {
      ir::walk(whole, [&](const Expr& part) {
        if (part.symbol >= 0) used[part.symbol] = true;
      });
    };
    ir::walk(kernel.body, [&](const Stmt& stmt) {
      if (stmt.target) used[stmt.target->symbol] = true;
      if (stmt.kind == StmtKind::Assert) note(stmt.values[0]);
    });
    for (const ir::Clause& clause : kernel.preconditions) note(clause.condition);
    for (const ir::Clause& clause : kernel.postconditions) note(clause.condition);
    std::vector<ir::Symbol> kept;
    for (size_t id = 0; id < used.size(); ++id) {
      renamed_.push_back(static_cast<SymbolId>(kept.size()));
      if (used[id] || kernel.symbols[id].space <= ir::Space::Slot) kept.push_back(std::move(kernel.symbols[id]));
    }
    kernel.symbols = std::move(kept);
    apply(kernel);
  }

  SymbolId symbol(SymbolId id) override { return renamed_[id]; }

  Expr expr(const Expr& old) override {
    Expr result = Mutator::expr(old);
    if (is_marked(result)) result.value = 0;
    return result;
  }

 private:
  std::vector<SymbolId> renamed_;
};

size_t statement_count(const ir::Kernel& kernel) {
  size_t count = 0;
  ir::walk(kernel.body, [&](const Stmt&) { ++count; });
  return count;
}

// Each step makes work for the others: one round undoes one level of `&&` or `?:`.
void restructure(ir::Kernel& kernel, const Faults& faults, Results results) {
  constexpr int kMaxRounds = 12;
  size_t before = 0;
  for (int round = 0; round < kMaxRounds; ++round) {
    remove_dead_code(kernel, faults, results);
    sink_declarations(kernel);
    forward_temporaries(kernel, faults);
    tidy_branches(kernel);
    const size_t count = statement_count(kernel);
    if (std::exchange(before, count) == count) break;
  }
}

// A While that is left does not count in equal steps. A For is unrolled only if the prover could not follow a variable
// that steers, so the loops over the registers of a matrix product stay.
bool is_worth_unrolling(const ir::Kernel& kernel, const Stmt& loop, const std::vector<bool>& steers) {
  if (loop.kind == StmtKind::While) {
    return !is_constant(loop.values[0]) || rewrite::has_loop_exit(loop.body, StmtKind::Break);
  }
  const std::vector<Expr>& bounds = loop.values;
  if (std::ranges::all_of(bounds, [](const Expr& bound) { return is_constant(bound); }) &&
      bounds[1].value - bounds[0].value <= bounds[2].value) {
    return true;
  }
  if (unroll::shifts_a_shift(loop)) return true;
  constexpr int64_t kMaxTrackedElements = 64;
  unroll::SymbolSet inner;
  bool found = false;
  ir::walk(loop.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Declare) inner.insert(stmt.target->symbol);
    if (stmt.kind != StmtKind::Assign) return;
    const SymbolId id = stmt.target->symbol;
    const ir::Symbol& symbol = kernel.symbols[id];
    if (!steers[id] || inner.contains(id) || symbol.space != ir::Space::Local || ir::is_float(symbol.type)) return;
    found = found || (symbol.shape.empty() ? unroll::scales(stmt.values[0], id)
                                           : ir::element_count(symbol) <= kMaxTrackedElements);
  });
  return found;
}

}  // namespace

void simplify(ir::Kernel& kernel, const std::set<Property>& only) {
  const auto round = [&] {
    const Faults faults(kernel, only);
    split_arrays(kernel);
    use_ranges(kernel, faults);
    restructure(kernel, faults, Results::Kept);
  };
  restructure(kernel, {kernel, only}, Results::Kept);
  round();
  round();
  // The flags that tell which elements of an array have a value steer too, if `ready` is checked.
  const Property steered = Faults(kernel, only).checks(Property::Ready) ? Property::Ready : Property::Race;
  const std::vector<bool> steers = needed_symbols({kernel, {steered}}, Results::Dropped);
  const size_t before = statement_count(kernel);
  unroll::unroll_chosen(kernel, [&](const Stmt& loop) { return is_worth_unrolling(kernel, loop, steers); });
  if (statement_count(kernel) != before) round();
  round();
  Compactor().run(kernel);
}

void slice(ir::Kernel& kernel, const std::set<Property>& only) {
  const Faults faults(kernel, only);
  // Marks are not kept between calls.
  if (faults.checks(Property::Overflow) || faults.checks(Property::Bounds)) use_ranges(kernel, faults);
  restructure(kernel, faults, Results::Dropped);
  Compactor().run(kernel);
}

}  // namespace kv::simplify
