#include "checker/ir/held_arrays.hpp"

#include <algorithm>
#include <map>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"

namespace kv::ir {
namespace {

bool can_unroll(const Stmt& loop) {
  if (std::ranges::count(loop.values, Op::Constant, &Expr::op) != 3 || loop.values[2].value < 1) return false;
  const Integer trips = (loop.values[1].value - loop.values[0].value + loop.values[2].value - 1) / loop.values[2].value;
  return trips <= kMostUnrolled && (loop.count <= 0 || trips <= loop.count);
}

class IndexFinder {
 public:
  explicit IndexFinder(const Kernel& kernel) : kernel_(kernel) {}

  HeldArrays run() && {
    walk(kernel_.body, [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::Wgmma) return;
      held_.insert(stmt.target->symbol);
      if (!stmt.sources[0].box) held_.insert(stmt.sources[0].symbol);
    });
    if (held_.empty()) return {};
    walk(kernel_.body, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::Declare || stmt.kind == StmtKind::For) return;
      for (const SymbolId id : written_symbols(kernel_, stmt)) changed_.insert(id);
    });
    walk(kernel_.body, [&](const Stmt& stmt) { visit(stmt); });
    for (const auto& [counter, test] : equated_) {
      if (found_.counters.contains(counter)) found_.varying.emplace_back(test, *held_.begin());
    }
    return std::move(found_);
  }

 private:
  // Whether the value is a constant once the loops of some counters are unrolled. Adds those counters.
  bool settles(const Expr& value, std::set<SymbolId>& counters) const {
    bool is_settled = true;
    walk(value, [&](const Expr& part) {
      const auto known = settled_.find(part.symbol);
      if (part.op == Op::Read && known != settled_.end()) {
        counters.insert(known->second.begin(), known->second.end());
      } else if (is_float(part.type) || part.op == Op::Math ||
                 (part.args.empty() ? part.op != Op::Constant : part.op == Op::Read)) {
        is_settled = false;
      }
    });
    return is_settled;
  }

  void note_use(const Stmt& stmt, SymbolId array, const std::vector<Expr>& indices) {
    const auto is_settled = [&](const Expr& index) { return settles(index, found_.counters); };
    if (held_.contains(array) && !std::ranges::all_of(indices, is_settled)) found_.varying.emplace_back(&stmt, array);
  }

  // The counters that the value is computed from.
  std::set<SymbolId> counters_in(const Expr& value) const {
    std::set<SymbolId> counters;
    walk(value, [&](const Expr& part) {
      if (const auto known = computed_from_.find(part.symbol); known != computed_from_.end())
        counters.insert(known->second.begin(), known->second.end());
    });
    return counters;
  }

  // Where a counter equals a value that varies, the compiler may take that value for it before it unrolls.
  void note_equation(const Stmt& stmt, const Expr& test) {
    if ((test.op != Op::Equal && test.op != Op::NotEqual) || !is_integer(test.args[0].type)) return;
    if (std::set<SymbolId> unused; settles(test, unused)) return;
    for (const SymbolId counter : counters_in(test)) equated_.emplace(counter, &stmt);
  }

  void note_reads(const Stmt& stmt, const std::vector<Expr>& operands) {
    for (const Expr& operand : operands) {
      walk(operand, [&](const Expr& part) {
        note_use(stmt, part.op == Op::Read ? part.symbol : -1, part.args);
        note_equation(stmt, part);
      });
    }
  }

  void visit(const Stmt& stmt) {
    if (stmt.kind == StmtKind::Assert) return;
    note_reads(stmt, stmt.values);
    const auto note_place = [&](const Place& place) {
      note_use(stmt, place.symbol, place.indices);
      note_reads(stmt, place.indices);
    };
    std::ranges::for_each(stmt.sources, note_place);
    if (!stmt.target) return;
    note_place(*stmt.target);
    const SymbolId id = stmt.target->symbol;
    if (stmt.kind == StmtKind::For && can_unroll(stmt)) computed_from_[id] = settled_[id] = {id};
    if (stmt.kind == StmtKind::Declare || stmt.kind == StmtKind::Assign) {
      if (is_integer(kernel_.symbols[id].type) && kernel_.symbols[id].shape.empty())
        computed_from_[id].merge(counters_in(stmt.values[0]));
    }
    if (stmt.kind != StmtKind::Declare || changed_.contains(id) || !kernel_.symbols[id].shape.empty()) return;
    if (std::set<SymbolId> counters; settles(stmt.values[0], counters)) settled_[id] = std::move(counters);
  }

  const Kernel& kernel_;
  std::set<SymbolId> held_, changed_;
  std::map<SymbolId, std::set<SymbolId>> settled_;        // scalars, each with the counters that it needs
  std::map<SymbolId, std::set<SymbolId>> computed_from_;  // likewise, of any integer scalar
  std::map<SymbolId, const Stmt*> equated_;               // by counter
  HeldArrays found_;
};

}  // namespace

HeldArrays held_arrays(const Kernel& kernel) { return IndexFinder(kernel).run(); }

}  // namespace kv::ir
