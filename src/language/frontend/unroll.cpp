#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "checker/ir/query.hpp"
#include "language/frontend/build.hpp"
#include "language/frontend/limits.hpp"
#include "language/frontend/passes.hpp"

namespace kv::frontend {
namespace {

using ir::StmtKind;
using ir::SymbolId;
using SymbolSet = std::set<SymbolId>;

bool is_loop(const ir::Stmt& stmt) { return stmt.kind == StmtKind::For || stmt.kind == StmtKind::While; }
SymbolId target_of(const ir::Stmt& stmt) { return stmt.target ? stmt.target->symbol : -1; }

void add_reads(const ir::Expr& expr, SymbolSet& symbols) {
  ir::walk(expr, [&](const ir::Expr& part) {
    if (part.op == ir::Op::Read) symbols.insert(part.symbol);
  });
}

bool reads_any(const ir::Expr& expr, const SymbolSet& symbols) {
  if (expr.op == ir::Op::Read && symbols.contains(expr.symbol)) return true;
  return std::ranges::any_of(expr.args, [&](const ir::Expr& arg) { return reads_any(arg, symbols); });
}

SymbolSet targets_in(const std::vector<ir::Stmt>& body) {
  SymbolSet targets;
  ir::walk(body, [&](const ir::Stmt& stmt) { targets.insert(target_of(stmt)); });
  return targets;
}

// Whether `expr` multiplies, divides or shifts something that depends on `variable`.
bool scales(const ir::Expr& expr, SymbolId variable) {
  using enum ir::Op;
  if (expr.op == Read) return false;
  const bool scaling = expr.op == Multiply || expr.op == Divide || expr.op == CeilDivide || expr.op == ShiftLeft ||
                       expr.op == ShiftRight;
  if (scaling) return reads_any(expr, {variable});
  if (expr.op == Add && expr.args[0].symbol == variable && expr.args[1].symbol == variable) return true;
  return std::ranges::any_of(expr.args, [&](const ir::Expr& arg) { return scales(arg, variable); });
}

// Whether the loop carries integers that no linear invariant describes.
bool carries_irregular_integers(const ir::Kernel& kernel, const ir::Stmt& loop) {
  SymbolSet inner, controls;
  bool found = false;
  ir::walk(loop.body, [&](const ir::Stmt& stmt) {
    if (stmt.kind == StmtKind::Declare) inner.insert(target_of(stmt));
    if (stmt.kind == StmtKind::While) add_reads(stmt.values[0], controls);
    if (stmt.kind != StmtKind::Assign && stmt.kind != StmtKind::Move) return;
    const SymbolId id = target_of(stmt);
    const ir::Symbol& symbol = kernel.symbols[id];
    if (symbol.space != ir::Space::Local || !ir::is_integer(symbol.type) || symbol.fragment) return;
    if (inner.contains(id) && !controls.contains(id)) return;
    found = found || !symbol.shape.empty() || (stmt.kind == StmtKind::Assign && scales(stmt.values[0], id));
  });
  return found;
}

// Whether each variable that decides when the loop ends only ever moves by a fixed amount.
bool has_simple_counters(const ir::Stmt& loop) {
  SymbolSet controls;
  add_reads(loop.values[0], controls);
  if (is_constant(loop.values[0])) {
    ir::walk(loop.body, [&](const ir::Stmt& stmt) {
      if (stmt.kind == StmtKind::If && has_loop_exit(stmt.body, StmtKind::Break)) add_reads(stmt.values[0], controls);
    });
  }
  const SymbolSet changing = targets_in(loop.body);
  bool simple = true;
  ir::walk(loop.body, [&](const ir::Stmt& stmt) {
    if (stmt.kind != StmtKind::Assign || !controls.contains(target_of(stmt))) return;
    const ir::Expr& value = stmt.values[0];
    const auto steps = [&](size_t self) {
      return value.args[self].symbol == target_of(stmt) && !reads_any(value.args[1 - self], changing);
    };
    simple =
        simple && ((value.op == ir::Op::Add && (steps(0) || steps(1))) || (value.op == ir::Op::Subtract && steps(0)));
  });
  return simple;
}

// Removes the Break or Continue that the list is sure to end with, and gives its kind.
std::optional<StmtKind> take_final_exit(std::vector<ir::Stmt>& body) {
  if (body.empty()) return std::nullopt;
  const StmtKind kind = body.back().kind;
  if (kind == StmtKind::Block) return take_final_exit(body.back().body);
  if (kind != StmtKind::Break && kind != StmtKind::Continue) return std::nullopt;
  body.pop_back();
  return kind;
}

// The variables that only ever hold constants and that nothing reads any more.
SymbolSet dead_variables(const ir::Kernel& kernel) {
  SymbolSet declared, needed;
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    const auto note = [&](const ir::Place& place) {
      needed.insert(place.symbol);
      for (const ir::Expr& index : place.indices) add_reads(index, needed);
    };
    for (const ir::Expr& value : stmt.values) add_reads(value, needed);
    std::ranges::for_each(stmt.sources, note);
    if (!stmt.target) return;
    const bool sets = stmt.kind == StmtKind::Declare || stmt.kind == StmtKind::Assign;
    if (sets && is_constant(stmt.values[0]) && kernel.symbols[stmt.target->symbol].shape.empty()) {
      declared.insert(stmt.target->symbol);
    } else {
      note(*stmt.target);
    }
  });
  std::erase_if(declared, [&](SymbolId id) { return needed.contains(id); });
  return declared;
}

// Copies a kernel with a new symbol table. Each declaration that it passes makes a new symbol, except that of a slot,
// and symbols that it never passes are gone.
class Specialiser {
 public:
  Specialiser(const ir::Kernel& kernel, int64_t budget, SymbolSet dead)
      : old_(kernel), dead_(std::move(dead)), budget_(budget), renamed_(kernel.symbols.size(), -1) {}

  int64_t visited() const { return visited_; }

  ir::Kernel run() {
    ir::Kernel kernel{old_.name, old_.files, old_.settings, old_.target};
    std::vector<SymbolId> arguments;
    for (SymbolId id = 0; id < std::ssize(old_.symbols); ++id) {
      const ir::Space space = old_.symbols[id].space;
      if (space == ir::Space::Size || space == ir::Space::Scalar || space == ir::Space::Buffer) {
        arguments.push_back(introduce(id));
      }
    }
    for (const SymbolId id : arguments) {
      ir::Symbol argument = symbols_[id];
      argument.shape = copy(argument.shape);
      argument.strides = copy(argument.strides);
      symbols_[id] = std::move(argument);
    }
    for (const ir::Clause& each : old_.preconditions) kernel.preconditions.push_back({copy(each.condition), each.text});
    for (const ir::Clause& each : old_.postconditions)
      kernel.postconditions.push_back({copy(each.condition), each.text});
    for (size_t axis = 0; axis < 3; ++axis) {
      kernel.grid[axis] = copy(old_.grid[axis]);
      kernel.block[axis] = copy(old_.block[axis]);
    }
    kernel.body = copy(old_.body);
    kernel.symbols = std::move(symbols_);
    kernel.min_blocks = old_.min_blocks;
    kernel.span = old_.span;
    return kernel;
  }

 private:
  using Known = std::map<SymbolId, Integer>;  // by old symbol

  SymbolId introduce(SymbolId id) {
    origins_.push_back(id);
    symbols_.push_back(old_.symbols[id]);
    return renamed_[id] = static_cast<SymbolId>(symbols_.size()) - 1;
  }

  SymbolId rename(SymbolId id) { return renamed_[id] < 0 ? introduce(id) : renamed_[id]; }

  ir::Expr copy(const ir::Expr& expr) {
    ++visited_;
    if (expr.op == ir::Op::Read) {
      if (const auto known = known_.find(expr.symbol); known != known_.end()) {
        return constant(expr.type, known->second, expr.span);
      }
    }
    ir::Expr result{.op = expr.op, .type = expr.type, .value = expr.value, .span = expr.span};
    const bool binds = expr.op == ir::Op::Forall || expr.op == ir::Op::Sum;
    for (const ir::Expr& arg : expr.args) {
      const size_t position = result.args.size();
      if (binds && position == 2) result.symbol = introduce(expr.symbol);
      result.args.push_back(position > 0 && is_skipped(result, position) ? constant(arg.type, 0, arg.span) : copy(arg));
    }
    if (!binds && expr.symbol >= 0) result.symbol = rename(expr.symbol);
    return fold(std::move(result));
  }

  // An operand that folding is about to drop must not introduce symbols.
  static bool is_skipped(const ir::Expr& expr, size_t position) {
    const ir::Expr& first = expr.args[0];
    if (expr.op == ir::Op::Select) return is_constant(first, position == 1 ? 0 : 1);
    return (expr.op == ir::Op::And && is_constant(first, 0)) || (expr.op == ir::Op::Or && is_constant(first, 1));
  }

  std::vector<ir::Expr> copy(const std::vector<ir::Expr>& exprs) {
    std::vector<ir::Expr> copies;
    copies.reserve(exprs.size());
    for (const ir::Expr& each : exprs) copies.push_back(copy(each));
    return copies;
  }

  ir::Place copy(const ir::Place& place) {
    return {rename(place.symbol), copy(place.indices), place.width, place.span};
  }

  std::vector<ir::Stmt> copy(const std::vector<ir::Stmt>& body) {
    std::vector<ir::Stmt> list;
    for (const ir::Stmt& stmt : body) {
      ++visited_;
      if (stmt.kind == StmtKind::If) {
        branch(stmt, list);
      } else if (is_loop(stmt)) {
        if (!unroll(stmt, list)) keep(stmt, list);
      } else if (!dead_.contains(target_of(stmt))) {
        list.push_back(plain(stmt));
      }
      if (always_leaves(list) || (attempts_ > 0 && visited_ > budget_)) break;
    }
    for (const ir::Stmt& stmt : body) {
      if (stmt.kind == StmtKind::Declare) known_.erase(target_of(stmt));
    }
    return list;
  }

  ir::Stmt plain(const ir::Stmt& stmt) {
    ir::Stmt result{
        .kind = stmt.kind, .mode = stmt.mode, .values = copy(stmt.values), .count = stmt.count, .span = stmt.span};
    for (const ir::Place& source : stmt.sources) result.sources.push_back(copy(source));
    result.body = copy(stmt.body);
    if (!stmt.target) return result;
    const SymbolId id = stmt.target->symbol;
    if (stmt.kind == StmtKind::Declare) introduce(id);
    result.target = copy(*stmt.target);
    const ir::Symbol& symbol = old_.symbols[id];
    const bool sets = stmt.kind == StmtKind::Declare || stmt.kind == StmtKind::Assign;
    const bool tracked = symbol.shape.empty() && !symbol.fragment && !ir::is_float(symbol.type);
    if (sets && tracked && is_constant(result.values[0]) && known_.size() < kMaxKnown) {
      known_[id] = result.values[0].value;
    } else {
      known_.erase(id);
    }
    return result;
  }

  void branch(const ir::Stmt& stmt, std::vector<ir::Stmt>& list) {
    ir::Expr condition = copy(stmt.values[0]);
    if (is_constant(condition)) {
      append_scope(list, copy(condition.value != 0 ? stmt.body : stmt.otherwise), stmt.span);
      return;
    }
    Known other = known_;
    ir::Stmt result = make_if(std::move(condition), copy(stmt.body), stmt.span);
    std::swap(other, known_);
    result.otherwise = copy(stmt.otherwise);
    if (always_leaves(result.otherwise)) {
      known_ = std::move(other);
    } else if (!always_leaves(result.body)) {
      std::erase_if(known_, [&](const auto& entry) {
        const auto found = other.find(entry.first);
        return found == other.end() || found->second != entry.second;
      });
    }
    list.push_back(std::move(result));
  }

  void keep(const ir::Stmt& loop, std::vector<ir::Stmt>& list) {
    ir::Stmt result{.kind = loop.kind, .count = loop.count, .span = loop.span};
    if (loop.kind == StmtKind::For) result.values = copy(loop.values);
    for (const SymbolId id : targets_in(loop.body)) known_.erase(id);
    if (loop.kind == StmtKind::While) result.values = copy(loop.values);
    if (loop.target) result.target = {.symbol = introduce(loop.target->symbol), .span = loop.target->span};
    Known before = known_;
    result.body = copy(loop.body);
    known_ = std::move(before);
    list.push_back(std::move(result));
  }

  bool unroll(const ir::Stmt& loop, std::vector<ir::Stmt>& list) {
    if (visited_ >= budget_ || loop.count == 1) return false;
    const bool wanted =
        carries_irregular_integers(old_, loop) || (loop.kind == StmtKind::While && !has_simple_counters(loop));
    if (!wanted) return false;
    Known before = known_;
    const size_t symbol_count = symbols_.size();
    std::vector<ir::Stmt> copies;
    ++attempts_;
    const bool unrolled = loop.kind == StmtKind::For ? unroll_for(loop, copies) : unroll_while(loop, copies);
    --attempts_;
    if (unrolled) {
      std::ranges::move(copies, std::back_inserter(list));
      return true;
    }
    known_ = std::move(before);
    for (size_t i = symbol_count; i < origins_.size(); ++i) renamed_[origins_[i]] = -1;
    symbols_.resize(symbol_count);
    origins_.resize(symbol_count);
    return false;
  }

  enum class Trip { GoesOn, Last, Failed };

  Trip add_trip(const ir::Stmt& loop, std::vector<ir::Stmt>& copies) {
    std::vector<ir::Stmt> body = copy(loop.body);
    const bool breaks = take_final_exit(body) == StmtKind::Break;
    if (visited_ > budget_ || has_loop_exit(body, StmtKind::Break) || has_loop_exit(body, StmtKind::Continue)) {
      return Trip::Failed;
    }
    for (ir::Stmt& stmt : body) {
      if (stmt.mode == ir::Mode::Invariant) stmt.mode = ir::Mode::None;
    }
    const bool returns = always_leaves(body);
    append_scope(copies, std::move(body), loop.span);
    return breaks || returns ? Trip::Last : Trip::GoesOn;
  }

  bool unroll_while(const ir::Stmt& loop, std::vector<ir::Stmt>& copies) {
    for (int trips = 0;; ++trips) {
      const ir::Expr condition = copy(loop.values[0]);
      if (is_constant(condition, 0)) return true;
      if (!is_constant(condition) || trips == kMaxUnrolledWhileTrips) return false;
      if (const Trip trip = add_trip(loop, copies); trip != Trip::GoesOn) return trip == Trip::Last;
    }
  }

  bool unroll_for(const ir::Stmt& loop, std::vector<ir::Stmt>& copies) {
    const std::vector<ir::Expr> values = copy(loop.values);
    if (!std::ranges::all_of(values, [](const ir::Expr& value) { return is_constant(value); })) return false;
    const Integer &start = values[0].value, &end = values[1].value, &step = values[2].value;
    if (step <= 0 || end - start > step * kMaxUnrolledForTrips) return false;
    Trip trip = Trip::GoesOn;
    for (Integer counter = start; counter < end && trip == Trip::GoesOn; counter += step) {
      known_[target_of(loop)] = counter;
      trip = add_trip(loop, copies);
    }
    known_.erase(target_of(loop));
    return trip != Trip::Failed;
  }

  static constexpr size_t kMaxKnown = 256;  // every branch copies them

  const ir::Kernel& old_;
  SymbolSet dead_;
  int64_t budget_, visited_ = 0;
  int attempts_ = 0;  // loops being unrolled, all of which fail once the budget is spent
  std::vector<ir::Symbol> symbols_;
  std::vector<SymbolId> origins_;  // for each new symbol, the old one
  std::vector<SymbolId> renamed_;  // for each old symbol, its latest copy
  Known known_;
};

}  // namespace

int64_t unroll_loops(ir::Kernel& kernel) {
  Specialiser unroller(kernel, kMaxUnrolledNodes, {});
  const ir::Kernel unrolled = unroller.run();
  kernel = Specialiser(unrolled, 0, dead_variables(unrolled)).run();
  return unroller.visited();
}

}  // namespace kv::frontend
