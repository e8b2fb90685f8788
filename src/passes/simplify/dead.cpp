// Drops the values that nothing needs. What could fault in computing them stays.
#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "passes/simplify/steps.hpp"

namespace kv::simplify {
namespace {

// How many of the statement's first values go nowhere but into what it writes.
size_t data_count(const ir::Kernel& kernel, const Stmt& stmt) {
  if (stmt.kind == StmtKind::Atomic) return stmt.values.size();
  const ir::Result result = ir::effects(kernel, stmt).result;
  return result == ir::Result::Value || result == ir::Result::Shuffle || result == ir::Result::Vote ? 1 : 0;
}

bool is_harmless(const Faults& faults, const ir::Place& place) {
  const ir::Symbol& symbol = faults.kernel.symbols[place.symbol];
  if (ir::is_memory(symbol) || faults.held.contains(place.symbol)) return false;
  for (size_t i = 0; i < place.indices.size(); ++i) {
    const Expr& index = place.indices[i];
    const int cells = i + 1 == place.indices.size() ? place.width : 1;
    const bool is_inside = is_constant(index) && index.value >= 0 && index.value + cells <= symbol.shape[i].value;
    if (faults.within(index) || (!is_inside && faults.checks(Property::Bounds))) return false;
  }
  return true;
}

// Whether the statement must run although nothing needs what it writes, or what is inside it.
bool must_stay(const Faults& faults, const Stmt& stmt) {
  const auto faulting = [&](const Expr& value) { return faults.within(value); };
  switch (stmt.kind) {
    case StmtKind::Block:
    case StmtKind::Declare: return false;
    case StmtKind::If: return faulting(stmt.values[0]);
    case StmtKind::For:
      return std::ranges::any_of(stmt.values, faulting) ||
             (faults.checks(Property::Overflow) && !(is_constant(stmt.values[2]) && stmt.values[2].value > 0));
    case StmtKind::Assign: return !is_harmless(faults, *stmt.target);
    case StmtKind::Move: return !is_harmless(faults, *stmt.target) || !is_harmless(faults, stmt.sources[0]);
    default: return true;
  }
}

bool has_lazy_faults(const Faults& faults, const Expr& expr) {
  return is_lazy(expr) && (faults.within(expr.args[1]) || faults.within(expr.args.back()));
}

class Needs {
 public:
  Needs(const Faults& faults, Results results)
      : faults_(faults), kernel_(faults.kernel), needed_(kernel_.symbols.size()), writers_(needed_.size()) {
    const bool keeps_memory =
        results == Results::Kept || (faults.checks(Property::Ensures) && !kernel_.postconditions.empty());
    for (SymbolId id = 0; id < std::ssize(needed_); ++id) {
      if (keeps_memory && ir::is_memory(kernel_.symbols[id])) need(id);
    }
    visit(kernel_.body, -1);
    while (!queue_.empty()) {
      const SymbolId id = queue_.back();
      queue_.pop_back();
      for (const int writer : writers_[id]) {
        for_reads(*nodes_[writer].stmt, [&](SymbolId read) { need(read); });
        keep(writer);
      }
    }
  }

  std::vector<bool> take() && { return std::move(needed_); }

 private:
  struct Node {
    const Stmt* stmt;
    int parent;
    bool is_kept = false;
  };

  void need(SymbolId id) {
    if (!needed_[id]) queue_.push_back(id);
    needed_[id] = true;
  }
  void need(const Expr& expr) {
    for_reads(expr, [&](SymbolId id) { need(id); });
  }

  void need_for_faults(const Expr& expr) {
    const bool needs_all = faults_.at_root(expr);
    if (has_lazy_faults(faults_, expr)) need(expr.args[0]);
    for (const Expr& arg : expr.args) needs_all ? need(arg) : need_for_faults(arg);
  }

  // It runs, so its indices and masks count, and so do the conditions around it.
  void keep(int node) {
    for (; node >= 0 && !nodes_[node].is_kept; node = nodes_[node].parent) {
      nodes_[node].is_kept = true;
      const Stmt& stmt = *nodes_[node].stmt;
      size_t data = data_count(kernel_, stmt);
      for_operands(stmt, [&](const Expr& operand) {
        data > 0 ? need_for_faults(operand) : need(operand);
        data -= data > 0 ? 1 : 0;
      });
    }
  }

  void visit(const List& body, int parent) {
    for (const Stmt& stmt : body) {
      const auto self = static_cast<int>(nodes_.size());
      nodes_.push_back({&stmt, parent});
      for (const SymbolId id : ir::written_symbols(kernel_, stmt)) writers_[id].push_back(self);
      if (must_stay(faults_, stmt) || (!stmt.values.empty() && faults_.within(stmt.values[0]))) keep(self);
      visit(stmt.body, self);
      visit(stmt.otherwise, self);
    }
  }

  const Faults& faults_;
  const ir::Kernel& kernel_;
  std::vector<bool> needed_;
  std::vector<std::vector<int>> writers_;
  std::vector<Node> nodes_;
  std::vector<SymbolId> queue_;
};

// Goes backwards, with the locals whose present value may yet be read.
class Sweeper {
 public:
  Sweeper(ir::Kernel& kernel, const Faults& faults, Results results)
      : kernel_(kernel), faults_(faults), needed_(needed_symbols(faults, results)), mentioned_(needed_.size()) {}

  void list(List& body) {
    List reversed;
    for (; !body.empty(); body.pop_back()) {
      Stmt& stmt = body.back();
      const bool steers =
          is_jump(stmt) || rewrite::is_loop(stmt) || stmt.kind == StmtKind::Block || stmt.kind == StmtKind::If;
      List rest;
      if (steers ? control(stmt) : instruction(stmt, rest)) {
        note(stmt);
        reversed.push_back(std::move(stmt));
      }
      ir::walk(rest, [&](const Stmt& each) { note(each); });
      std::move(rest.rbegin(), rest.rend(), std::back_inserter(reversed));
    }
    body.assign(std::make_move_iterator(reversed.rbegin()), std::make_move_iterator(reversed.rend()));
  }

 private:
  using Bits = Integer;  // by symbol

  void note(const Stmt& stmt) {
    for_reads(stmt, [&](SymbolId id) {
      mpz_setbit(live_.get_mpz_t(), id);
      mentioned_[id] = true;
    });
    if (stmt.target && stmt.kind != StmtKind::Declare) mentioned_[stmt.target->symbol] = true;
  }

  // Adds statements that have the faults and the accesses of the expression.
  void add_faults(Expr expr, List& out) {
    const ir::Span span = expr.span;
    if (faults_.at_root(expr)) {
      const SymbolId id = add_symbol(kernel_, "unused", ir::Space::Local, expr.type, span);
      out.push_back(declaration(id, std::move(expr), span));
    } else if (has_lazy_faults(faults_, expr)) {
      Stmt branch = rewrite::make_if(std::move(expr.args[0]), {}, span);
      add_faults(std::move(expr.args[1]), expr.op == Op::Or ? branch.otherwise : branch.body);
      if (expr.op == Op::Select) add_faults(std::move(expr.args[2]), branch.otherwise);
      out.push_back(std::move(branch));
    } else {
      for (Expr& arg : expr.args) add_faults(std::move(arg), out);
    }
  }

  // These two tell whether the statement stays. `before` gets what must run before it, or in its place.
  bool instruction(Stmt& stmt, List& before) {
    const std::vector<SymbolId> written = ir::written_symbols(kernel_, stmt);
    const bool is_needed = std::ranges::any_of(written, [&](SymbolId id) {
      return needed_[id] && (ir::is_memory(kernel_.symbols[id]) || mpz_tstbit(live_.get_mpz_t(), id) != 0);
    });
    if (const SymbolId id = local_set_by(kernel_, stmt); id >= 0) mpz_clrbit(live_.get_mpz_t(), id);
    if (is_needed) return true;
    const SymbolId variable = variable_set_by(kernel_, stmt);
    const bool declares = stmt.kind == StmtKind::Declare;
    if (declares && variable >= 0 && !mentioned_[variable] && faults_.at_root(stmt.values[0])) return true;
    for (size_t i = 0; i < data_count(kernel_, stmt); ++i) {
      Expr& value = stmt.values[i];
      if (!is_constant(value)) add_faults(std::exchange(value, rewrite::constant(value.type, 0, value.span)), before);
    }
    return declares ? mentioned_[stmt.target->symbol] : must_stay(faults_, stmt);
  }

  bool control(Stmt& stmt) {
    if (is_jump(stmt)) {
      live_ = stmt.kind == StmtKind::Return ? 0 : stmt.kind == StmtKind::Break ? at_exit_ : at_head_;
    } else if (rewrite::is_loop(stmt)) {
      Bits head = live_;
      const auto add_reads = [&](const Stmt& each) {
        for_reads(each, [&](SymbolId id) { mpz_setbit(head.get_mpz_t(), id); });
      };
      if (stmt.kind == StmtKind::While) add_reads(stmt);
      add_exposed_reads(stmt.body, head);
      Bits outer_exit = std::exchange(at_exit_, live_), outer_head = std::exchange(at_head_, head);
      live_ = head;
      list(stmt.body);
      live_ = std::move(head);
      at_exit_ = std::move(outer_exit);
      at_head_ = std::move(outer_head);
    } else {
      Bits other = live_;
      list(stmt.body);
      if (stmt.kind == StmtKind::If) {
        std::swap(other, live_);
        list(stmt.otherwise);
        live_ |= other;
      }
    }
    return !stmt.body.empty() || !stmt.otherwise.empty() || must_stay(faults_, stmt);
  }

  // What the list may read before it has set it.
  void add_exposed_reads(const List& body, Bits& exposed) const {
    Bits found;
    for (size_t i = body.size(); i-- > 0;) {
      const Stmt& stmt = body[i];
      if (const SymbolId id = local_set_by(kernel_, stmt); id >= 0) mpz_clrbit(found.get_mpz_t(), id);
      add_exposed_reads(stmt.body, found);
      add_exposed_reads(stmt.otherwise, found);
      for_reads(stmt, [&](SymbolId id) { mpz_setbit(found.get_mpz_t(), id); });
    }
    if (!body.empty()) exposed |= found;
  }

  ir::Kernel& kernel_;
  const Faults& faults_;
  std::vector<bool> needed_, mentioned_;
  Bits live_, at_exit_, at_head_;
};

}  // namespace

std::vector<bool> needed_symbols(const Faults& faults, Results results) { return Needs(faults, results).take(); }

void remove_dead_code(ir::Kernel& kernel, const Faults& faults, Results results) {
  Sweeper(kernel, faults, results).list(kernel.body);
}

}  // namespace kv::simplify
