#include "passes/simplify/ranges.hpp"

#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "passes/rewrite/mutator.hpp"
#include "passes/simplify/steps.hpp"

namespace kv::simplify {
namespace {

bool is_failure(const Stmt& stmt) {
  return stmt.kind == StmtKind::Assert && stmt.mode != ir::Mode::Decreases && is_constant(stmt.values[0], 0);
}
bool never_ends(const List& list) { return rewrite::always_leaves(list) || std::ranges::any_of(list, is_failure); }

// Follows a change in the types of variables and of nothing else.
class Retyper : public rewrite::Mutator {
 public:
  explicit Retyper(const ir::Kernel& kernel) : kernel_(kernel) {}

  Expr expr(const Expr& old) override {
    Expr result = Mutator::expr(old);
    if (old.op == Op::Read && old.args.empty()) return exactly_as(read_of(kernel_, old.symbol, old.span), old.type);
    for (Expr& arg : result.args) {
      if (old.op == Op::Read || old.op == Op::Convert) arg = bare(std::move(arg));
    }
    return old.op == Op::Convert ? rewrite::fold(std::move(result)) : result;
  }

  Stmt stmt(const Stmt& old) override {
    Stmt result = Mutator::stmt(old);
    if (const SymbolId id = variable_set_by(kernel_, old); id >= 0) {
      result.values[0] = exactly_as(std::move(result.values[0]), kernel_.symbols[id].type);
    }
    for (ir::Place& source : result.sources) strip(source);
    if (result.target) strip(*result.target);
    return result;
  }

 private:
  static Expr bare(Expr expr) { return expr.op == Op::Convert && is_marked(expr) ? std::move(expr.args[0]) : expr; }
  static void strip(ir::Place& place) {
    for (Expr& index : place.indices) index = bare(std::move(index));
  }

  const ir::Kernel& kernel_;
};

}  // namespace

Ranges::Trial::~Trial() {
  for (auto& log = owner_.overwritten_; log.size() > size_; log.pop_back()) {
    owner_.known_[log.back().first] = std::move(log.back().second);
  }
}

std::set<SymbolId> Ranges::Trial::assigned() const {
  std::set<SymbolId> ids;
  for (size_t i = size_; i < owner_.overwritten_.size(); ++i) {
    const SymbolId id = owner_.overwritten_[i].first;
    if (owner_.known_[id].term) ids.insert(id);
  }
  return ids;
}

Ranges::Ranges(ir::Kernel& kernel, const Faults& faults)
    : kernel_(kernel), faults_(faults), known_(kernel.symbols.size()) {
  const auto fix = [&](SymbolId id) { fixed_types_.insert(id); };
  ir::walk(kernel.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Assert) for_reads(stmt, fix);
    for (const ir::Place& source : stmt.sources) fix(source.symbol);
    if (stmt.target && stmt.kind != StmtKind::For && variable_set_by(kernel, stmt) < 0) fix(stmt.target->symbol);
  });
}

void Ranges::run() {
  assume_launch();
  List body;
  list(kernel_.body, body);
  kernel_.body = std::move(body);
  retype_variables();
}

void Ranges::retype_variables() {
  for (const auto& [id, type] : widest_) {
    if (!fixed_types_.contains(id)) kernel_.symbols[id].type = type;
  }
  kernel_.body = Retyper(kernel_).list(kernel_.body);
}

void Ranges::set(SymbolId id, Known known) {
  if (id >= std::ssize(known_)) known_.resize(kernel_.symbols.size());
  overwritten_.emplace_back(id, std::exchange(known_[id], std::move(known)));
}

void Ranges::forget(SymbolId id, const Interval& interval) {
  const Value any = unknown(read_of(kernel_, id, {}));
  if (ir::is_integer(any.expr.type)) facts_.learn(any.term, interval);
  set(id, {any.term, any.truth});
}

bool Ranges::list(const List& old, List& out) {
  bool goes_on = true;
  for (const Stmt& stmt : old) {
    goes_on = statement(stmt, out) && goes_on;
    if (!goes_on && rewrite::always_leaves(out)) break;
  }
  for (const Stmt& stmt : old) {
    if (stmt.kind == StmtKind::Declare) set(stmt.target->symbol, {});
  }
  return goes_on;
}

bool Ranges::statement(const Stmt& old, List& out) {
  if (old.kind == StmtKind::If) return branch(old, out);
  if (old.kind == StmtKind::Block) return list(old.body, out.emplace_back(Stmt{.span = old.span}).body);
  if (rewrite::is_loop(old)) {
    loop(old, out);
  } else if (old.mode == ir::Mode::Decreases) {
    out.push_back(old);
  } else if (old.kind == StmtKind::Assert) {
    facts_.learn(value(old.values[0]).truth);
    if (!is_constant(old.values[0], 1)) out.push_back(old);
  } else if (const SymbolId id = variable_set_by(kernel_, old); id >= 0) {
    assignment(old, id, out);
  } else {
    instruction(old, out);
  }
  return !is_jump(old) && !is_failure(old);
}

void Ranges::assignment(const Stmt& old, SymbolId id, List& out) {
  Value result = value(old.values[0]);
  const Type type = kernel_.symbols[id].type;
  if (old.kind == StmtKind::Assign && known_[id].term == result.term && !faults_.within(result.expr)) return;
  if (ir::is_integer(type) && !is_rehearsal_) {
    // Another type is worth having if it is i32, or spares a conversion to an unsigned one.
    Type wanted = ir::is_unsigned(type) && result.expr.type == Type::I64 ? Type::I64 : type;
    if (std::max(bytes(type), bytes(result.expr.type)) >= 4 && fits(result, Type::I32, Effort::Ranges))
      wanted = Type::I32;
    Type& widest = widest_.try_emplace(id, wanted).first->second;
    if (widest == Type::I32 || wanted == type) widest = wanted;
  }
  Known known = {result.term, result.truth};
  if (result.expr.args.empty() && result.expr.symbol != id) known.copied = result.expr;
  set(id, std::move(known));
  out.push_back(
      {.kind = old.kind, .target = old.target, .values = {exactly_as(std::move(result.expr), type)}, .span = old.span});
}

void Ranges::instruction(const Stmt& old, List& out) {
  Stmt& result = out.emplace_back(old);
  const Expr* lane = ir::is_shuffle(old.mode) ? &result.values[1] : nullptr;
  for_operands(result, [&](Expr& operand) {
    const bool is_value = std::ranges::any_of(result.values, [&](const Expr& each) { return &each == &operand; });
    Expr rewritten = value(operand).expr;
    operand = is_value && &operand != lane ? exactly_as(std::move(rewritten), operand.type) : std::move(rewritten);
  });
  const ir::Team team = ir::effects(kernel_, result).team;
  if (has_whole_warps_ && team.mask != nullptr && team.width == ir::kWarpSize && is_constant(*team.mask) &&
      team.mask->value == ir::highest(Type::U32)) {
    result.values.pop_back();
  }
  for (const SymbolId id : ir::written_symbols(kernel_, old)) {
    if (is_variable(kernel_.symbols[id])) forget(id);
  }
}

bool Ranges::branch(const Stmt& old, List& out) {
  Value condition = value(old.values[0]);
  if (is_constant(condition.expr)) {
    List taken;
    const bool goes_on = list(condition.expr.value != 0 ? old.body : old.otherwise, taken);
    rewrite::append_scope(out, std::move(taken), old.span);
    return goes_on;
  }
  Stmt result = rewrite::make_if(std::move(condition.expr), {}, old.span);
  const auto run_arm = [&](bool taken) {
    facts_.learn(taken ? condition.truth : !condition.truth);
    return taken ? list(old.body, result.body) : list(old.otherwise, result.otherwise);
  };
  struct Arm {
    bool goes_on = false;
    std::map<SymbolId, std::pair<Known, Interval>> assigned;
  };
  const auto try_arm = [&](bool taken) {
    const Trial trial(*this);
    Arm arm = {run_arm(taken)};
    for (const SymbolId id : trial.assigned()) arm.assigned[id] = {known_[id], facts_.range(known_[id].term)};
    return arm;
  };
  bool goes_on = true;
  if (const bool first_leaves = never_ends(old.body); first_leaves || never_ends(old.otherwise)) {
    try_arm(first_leaves);
    goes_on = run_arm(!first_leaves);
  } else {
    std::array<Arm, 2> arms = {try_arm(true), try_arm(false)};
    goes_on = arms[0].goes_on || arms[1].goes_on;
    for (size_t side = 0; side < 2; ++side) {
      for (const auto& [id, state] : arms[side].assigned) {
        arms[1 - side].assigned.try_emplace(id, known_[id], facts_.range(known_[id].term));
      }
    }
    for (const auto& [id, first] : arms[0].assigned) {
      const auto& second = arms[1].assigned.at(id);
      if (first.first.term.is_constant() && first.first.term == second.first.term) {
        set(id, {first.first.term, first.first.truth});
      } else {
        forget(id, hull(first.second, second.second));
      }
    }
  }
  out.push_back(std::move(result));
  return goes_on;
}

void use_ranges(ir::Kernel& kernel, const Faults& faults) {
  const std::vector<ir::Symbol> symbols = kernel.symbols;
  try {
    Ranges(kernel, faults).run();
  } catch (const logic::TooLarge&) {
    kernel.symbols = symbols;  // the body is replaced only at the end
  }
}

}  // namespace kv::simplify
