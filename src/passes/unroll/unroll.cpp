#include "passes/unroll/unroll.hpp"

#include <algorithm>
#include <iterator>
#include <map>

#include "checker/ir/effects.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/rewrite/mutator.hpp"
#include "passes/unroll/variables.hpp"

namespace kv::unroll {
namespace {

using namespace rewrite;
using ir::StmtKind;
using ir::SymbolId;

SymbolId target_of(const ir::Stmt& stmt) { return stmt.target ? stmt.target->symbol : -1; }

// Removes the Break or Continue that the list is sure to end with, and gives its kind.
std::optional<StmtKind> take_final_exit(std::vector<ir::Stmt>& body) {
  if (body.empty()) return std::nullopt;
  const StmtKind kind = body.back().kind;
  if (kind == StmtKind::Block) return take_final_exit(body.back().body);
  if (kind != StmtKind::Break && kind != StmtKind::Continue) return std::nullopt;
  body.pop_back();
  return kind;
}

// An operand that folding is about to drop must not introduce symbols.
bool is_skipped(const ir::Expr& expr, size_t position) {
  const ir::Expr& first = expr.args[0];
  if (expr.op == ir::Op::Select) return is_constant(first, position == 1 ? 0 : 1);
  return (expr.op == ir::Op::And && is_constant(first, 0)) || (expr.op == ir::Op::Or && is_constant(first, 1));
}

// Gives a kernel a new symbol table. Each declaration that it passes makes a new symbol, except that of a slot, and
// symbols that it never passes are gone.
class Unroller : private Mutator {
 public:
  Unroller(ir::Kernel& kernel, int64_t budget, SymbolSet dead, Choice is_chosen = {})
      : kernel_(kernel),
        is_chosen_(std::move(is_chosen)),
        dead_(std::move(dead)),
        budget_(budget),
        renamed_(kernel.symbols.size(), -1) {}

  // Gives the nodes that it visited. The symbols of each space up to `kept` stay, in their order.
  int64_t run(ir::Space kept = ir::Space::Buffer) {
    for (SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
      if (kernel_.symbols[id].space <= kept) introduce(id);
    }
    apply(kernel_);
    std::vector<ir::Symbol> symbols;
    symbols.reserve(origins_.size());
    for (const SymbolId id : origins_) symbols.push_back(kernel_.symbols[id]);
    kernel_.symbols = std::move(symbols);
    return visited_;
  }

 private:
  using Known = std::map<SymbolId, Integer>;  // by old symbol

  SymbolId introduce(SymbolId id) {
    origins_.push_back(id);
    return renamed_[id] = static_cast<SymbolId>(origins_.size()) - 1;
  }

  SymbolId symbol(SymbolId id) override { return renamed_[id] < 0 ? introduce(id) : renamed_[id]; }

  ir::Expr expr(const ir::Expr& old) override {
    ++visited_;
    if (old.op == ir::Op::Read) {
      if (const auto known = known_.find(old.symbol); known != known_.end()) {
        return constant(old.type, known->second, old.span);
      }
    }
    ir::Expr result{.op = old.op, .type = old.type, .value = old.value, .span = old.span};
    const bool binds = ir::is_binder(old.op);
    for (const ir::Expr& arg : old.args) {
      const size_t position = result.args.size();
      if (binds && position == 2) result.symbol = introduce(old.symbol);
      result.args.push_back(position > 0 && is_skipped(result, position) ? constant(arg.type, 0, arg.span) : expr(arg));
    }
    if (!binds && old.symbol >= 0) result.symbol = symbol(old.symbol);
    return fold(std::move(result));
  }

  std::vector<ir::Stmt> list(const std::vector<ir::Stmt>& old) override {
    std::vector<ir::Stmt> result;
    for (const ir::Stmt& each : old) {
      ++visited_;
      if (each.kind == StmtKind::If) {
        branch(each, result);
      } else if (is_loop(each)) {
        if (!unroll(each, result)) keep(each, result);
      } else if (!dead_.contains(target_of(each))) {
        result.push_back(stmt(each));
      }
      if (always_leaves(result) || (attempts_ > 0 && visited_ > budget_)) break;
    }
    for (const ir::Stmt& each : old) {
      if (each.kind == StmtKind::Declare) known_.erase(target_of(each));
    }
    return result;
  }

  ir::Stmt stmt(const ir::Stmt& old) override {
    const SymbolId id = target_of(old);
    if (old.kind == StmtKind::Declare) introduce(id);
    ir::Stmt result = Mutator::stmt(old);
    if (id < 0) return result;
    const ir::Symbol& target = kernel_.symbols[id];
    const bool tracked = target.shape.empty() && !target.fragment && !ir::is_float(target.type);
    if (tracked && ir::effects(kernel_, old).result == ir::Result::Value && is_constant(result.values[0]) &&
        known_.size() < kMaxKnown) {
      known_[id] = result.values[0].value;
    } else {
      known_.erase(id);
    }
    return result;
  }

  void branch(const ir::Stmt& old, std::vector<ir::Stmt>& into) {
    ir::Expr condition = expr(old.values[0]);
    if (is_constant(condition)) {
      append_scope(into, list(condition.value != 0 ? old.body : old.otherwise), old.span);
      return;
    }
    Known other = known_;
    ir::Stmt result = make_if(std::move(condition), list(old.body), old.span);
    std::swap(other, known_);
    result.otherwise = list(old.otherwise);
    if (always_leaves(result.otherwise)) {
      known_ = std::move(other);
    } else if (!always_leaves(result.body)) {
      std::erase_if(known_, [&](const auto& entry) {
        const auto found = other.find(entry.first);
        return found == other.end() || found->second != entry.second;
      });
    }
    into.push_back(std::move(result));
  }

  void keep(const ir::Stmt& loop, std::vector<ir::Stmt>& into) {
    ir::Stmt result{.kind = loop.kind, .mode = loop.mode, .count = loop.count, .span = loop.span};
    if (loop.kind == StmtKind::For) result.values = exprs(loop.values);
    for (const SymbolId id : changed_in(kernel_, loop.body)) known_.erase(id);
    if (loop.kind == StmtKind::While) result.values = exprs(loop.values);
    if (loop.target) result.target = {.symbol = introduce(loop.target->symbol), .span = loop.target->span};
    Known before = known_;
    result.body = list(loop.body);
    known_ = std::move(before);
    into.push_back(std::move(result));
  }

  bool unroll(const ir::Stmt& loop, std::vector<ir::Stmt>& into) {
    if (visited_ >= budget_ || loop.count == 1 || !is_chosen_(loop)) return false;
    Known before = known_;
    const size_t symbol_count = origins_.size();
    std::vector<ir::Stmt> copies;
    ++attempts_;
    const bool unrolled = loop.kind == StmtKind::For ? unroll_for(loop, copies) : unroll_while(loop, copies);
    --attempts_;
    if (unrolled) {
      std::ranges::move(copies, std::back_inserter(into));
      return true;
    }
    known_ = std::move(before);
    for (size_t i = symbol_count; i < origins_.size(); ++i) renamed_[origins_[i]] = -1;
    origins_.resize(symbol_count);
    return false;
  }

  enum class Trip { GoesOn, Last, Failed };

  Trip add_trip(const ir::Stmt& loop, std::vector<ir::Stmt>& copies) {
    std::vector<ir::Stmt> body = list(loop.body);
    const bool breaks = take_final_exit(body) == StmtKind::Break;
    if (visited_ > budget_ || has_loop_exit(body, StmtKind::Break) || has_loop_exit(body, StmtKind::Continue)) {
      return Trip::Failed;
    }
    std::erase_if(body, [](const ir::Stmt& each) { return each.mode == ir::Mode::Decreases; });
    for (ir::Stmt& each : body) {
      if (each.mode == ir::Mode::Invariant) each.mode = ir::Mode::None;
    }
    const bool returns = always_leaves(body);
    append_scope(copies, std::move(body), loop.span);
    return breaks || returns ? Trip::Last : Trip::GoesOn;
  }

  bool unroll_while(const ir::Stmt& loop, std::vector<ir::Stmt>& copies) {
    for (int trips = 0;; ++trips) {
      const ir::Expr condition = expr(loop.values[0]);
      if (is_constant(condition, 0)) return true;
      if (!is_constant(condition) || trips == kMaxWhileTrips) return false;
      if (const Trip trip = add_trip(loop, copies); trip != Trip::GoesOn) return trip == Trip::Last;
    }
  }

  bool unroll_for(const ir::Stmt& loop, std::vector<ir::Stmt>& copies) {
    const std::vector<ir::Expr> values = exprs(loop.values);
    if (!std::ranges::all_of(values, [](const ir::Expr& value) { return is_constant(value); })) return false;
    const Integer &start = values[0].value, &end = values[1].value, &step = values[2].value;
    if (step <= 0 || end - start > step * kMaxForTrips) return false;
    Trip trip = Trip::GoesOn;
    for (Integer counter = start; counter < end && trip == Trip::GoesOn; counter += step) {
      known_[target_of(loop)] = counter;
      trip = add_trip(loop, copies);
    }
    known_.erase(target_of(loop));
    return trip != Trip::Failed;
  }

  static constexpr size_t kMaxKnown = 256;  // every branch copies them

  ir::Kernel& kernel_;  // has its old symbols until run() ends
  Choice is_chosen_;
  SymbolSet dead_;
  int64_t budget_, visited_ = 0;
  int attempts_ = 0;               // loops being unrolled, all of which fail once the budget is spent
  std::vector<SymbolId> origins_;  // for each new symbol, the old one
  std::vector<SymbolId> renamed_;  // for each old symbol, its latest copy
  Known known_;
};

}  // namespace

int64_t unroll_loops(ir::Kernel& kernel) {
  const Choice is_chosen = [&](const ir::Stmt& loop) { return is_irregular(kernel, loop); };
  const int64_t visited = Unroller(kernel, kMaxNodes, {}, is_chosen).run();
  Unroller(kernel, 0, dead_variables(kernel)).run();
  return visited;
}

void unroll_chosen(ir::Kernel& kernel, const Choice& is_chosen) {
  Unroller(kernel, kMaxNodes, {}, is_chosen).run(ir::Space::Slot);
}

}  // namespace kv::unroll
