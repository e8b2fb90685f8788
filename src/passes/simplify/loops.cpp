// Finds what holds at the head of a loop by rehearsing its body, and turns a While that counts into a For.
#include <algorithm>

#include "checker/ir/query.hpp"
#include "passes/simplify/ranges.hpp"
#include "passes/unroll/variables.hpp"

namespace kv::simplify {

// A variable that the loop changes. At the head it is `initial + iteration * step`, or else lies within the bounds.
struct Ranges::Carried {
  SymbolId id = -1;
  Known initial;
  Term head;
  std::optional<Term> step;
  bool is_guess = true;
  std::vector<Term> lower, upper;
};

struct Ranges::Loop {
  const Stmt& stmt;
  unroll::SymbolSet changed;
  std::vector<Carried> variables;
  std::vector<Value> bounds;  // of a For
  int age = 0;                // of the facts on entry
  Term iteration;
};

namespace {

// Whether it has one value, and the same faults, throughout a loop that changes these symbols.
bool is_invariant(const ir::Kernel& kernel, const Expr& expr, const unroll::SymbolSet& changed) {
  // The importer writes a value that may differ at each use, such as a clock, as the bits of a float.
  if (expr.op == Op::Bitcast && ir::is_float(expr.args[0].type)) return false;
  if (expr.op == Op::Read) {
    const ir::Symbol& symbol = kernel.symbols[expr.symbol];
    if (changed.contains(expr.symbol) || symbol.space == ir::Space::Slot || symbol.direction != ir::Direction::In) {
      return false;
    }
  }
  return std::ranges::all_of(expr.args, [&](const Expr& arg) { return is_invariant(kernel, arg, changed); });
}

}  // namespace

void Ranges::enter_head(Loop& loop) {
  constexpr unsigned kIterationBits = 100;  // no run has more
  loop.iteration = facts_.unknown({0, Integer(1) << kIterationBits});
  for (Carried& variable : loop.variables) {
    if (!variable.step) {
      forget(variable.id);
    } else if (*variable.step == facts_.constant(0)) {
      set(variable.id, {variable.initial.term, variable.initial.truth});
    } else {
      set(variable.id, {variable.initial.term + loop.iteration * *variable.step});
      facts_.learn(known_[variable.id].term, Interval::of(kernel_.symbols[variable.id].type));
    }
    variable.head = known_[variable.id].term;
    if (variable.step) continue;
    for (const Term bound : variable.lower) facts_.learn(at_most(bound, variable.head));
    for (const Term bound : variable.upper) facts_.learn(at_most(variable.head, bound));
  }
}

// Whether a difference that the loop tests against 0 falls towards it in equal steps, and cannot jump past it.
bool Ranges::approaches(const Loop& loop, Term difference) {
  const auto slope =
      std::ranges::find(difference->summands, loop.iteration->summands[0].monomial, &logic::Summand::monomial);
  if (slope == difference->summands.end() || slope->coefficient > 0) return false;
  const Term first = difference - loop.iteration * slope->coefficient;
  return facts_.is_settled(first, loop.age) && exact_quotient(first, slope->coefficient) &&
         facts_.is_nonnegative(first);
}

// Evaluates a While's condition, which is returned, or sets a For's counter. The caller assumes the condition.
std::optional<Value> Ranges::enter_body(const Loop& loop) {
  if (loop.stmt.kind == StmtKind::For) {
    const Term counter = loop.bounds[0].term + loop.iteration * loop.bounds[2].term;
    facts_.learn(less(counter, loop.bounds[1].term));
    set(loop.stmt.target->symbol, {counter});
    return std::nullopt;
  }
  const Expr& test = loop.stmt.values[0];
  Value condition = value(test);
  if (test.op == Op::NotEqual && ir::is_integer(test.args[0].type)) {
    const Term difference = value(test.args[0]).term - value(test.args[1]).term;
    for (const Term side : {difference, -difference}) {
      if (approaches(loop, side)) facts_.learn(nonnegative(side));
    }
  }
  return condition;
}

// Runs one iteration for its facts alone. Inner loops are passed over, so each statement is rehearsed for one loop.
void Ranges::rehearse(Loop& loop, const std::function<void(Carried&)>& at_end) {
  const Trial trial(*this);
  enter_head(loop);
  if (const std::optional<Value> condition = enter_body(loop)) facts_.learn(condition->truth);
  is_rehearsal_ = true;
  List unused;
  list(loop.stmt.body, unused);
  is_rehearsal_ = false;
  std::ranges::for_each(loop.variables, at_end);
}

void Ranges::find_invariants(Loop& loop) {
  const auto is_float = [&](const Carried& variable) { return ir::is_float(kernel_.symbols[variable.id].type); };
  if (std::ranges::all_of(loop.variables, is_float) || rewrite::has_loop_exit(loop.stmt.body, StmtKind::Continue)) {
    return;
  }
  std::map<SymbolId, Interval> on_entry;
  for (const Carried& variable : loop.variables) on_entry[variable.id] = facts_.range(variable.initial.term);
  bool has_guesses = false;
  rehearse(loop, [&](Carried& variable) {
    const Type type = kernel_.symbols[variable.id].type;
    const Term next = known_[variable.id].term;
    if (next != variable.head && !ir::is_integer(type)) return;
    const Term step = before_wrapping(next, type) - variable.head;
    if (facts_.is_settled(step, loop.age)) variable.step = step;
    variable.is_guess = !variable.step || next != variable.head + step;
    if (!variable.is_guess) return;
    has_guesses = true;
    const Interval& first = on_entry.at(variable.id);
    const Term initial = variable.initial.term;
    variable.lower = {initial, facts_.constant(first.low), facts_.constant(std::min<Integer>(first.low, 0))};
    variable.upper = {initial, facts_.constant(first.high), facts_.constant(std::max<Integer>(first.high, 1)),
                      facts_.constant(std::max(first.high, facts_.range(next).high))};
  });
  // All guesses hold on entry. They are invariants once an iteration that assumes them all keeps them all.
  constexpr int kMaxRehearsals = 5;
  for (int round = 0; has_guesses && round < kMaxRehearsals; ++round) {
    has_guesses = false;
    rehearse(loop, [&](Carried& variable) {
      const Term next = known_[variable.id].term;
      if (!variable.is_guess || (variable.step && next == variable.head + *variable.step)) return;
      const size_t failed =
          variable.step
              ? 1
              : std::erase_if(variable.lower, [&](Term low) { return !facts_.is_nonnegative(next - low); }) +
                    std::erase_if(variable.upper, [&](Term high) { return !facts_.is_nonnegative(high - next); });
      variable.step.reset();
      has_guesses = has_guesses || failed > 0;
    });
  }
  for (Carried& variable : loop.variables) {
    if (has_guesses && variable.is_guess) variable = {variable.id, variable.initial};
  }
}

// An expression for the amount that cannot fault on entry to the loop.
std::optional<Value> Ranges::step_of(const Loop& loop, Term amount) {
  if (amount.is_constant()) {
    if (amount->constant < 1 || !rewrite::fits(amount->constant, Type::I64)) return std::nullopt;
    return value(rewrite::constant(Type::I64, amount->constant, loop.stmt.span));
  }
  constexpr int kMaxCandidates = 32;
  Faults all = faults_;
  all.only.clear();
  std::optional<Value> found;
  int tried = 0;
  const auto consider = [&](const Expr& part) {
    const bool adds =
        part.op == Op::Add || part.op == Op::Subtract || part.op == Op::WrappingAdd || part.op == Op::WrappingSubtract;
    if (!adds || !ir::is_integer(part.type)) return;
    for (const Expr& operand : part.args) {
      if (found || !is_invariant(kernel_, operand, loop.changed) || ++tried > kMaxCandidates) continue;
      const Facts::Scope scope(facts_);
      Value step = value(operand);
      if (step.term == amount && !all.within(step.expr) && facts_.is_nonnegative(amount - 1)) found = std::move(step);
    }
  };
  std::for_each(loop.stmt.body.rbegin(), loop.stmt.body.rend(), [&](const Stmt& stmt) {
    if (variable_set_by(kernel_, stmt) >= 0) ir::walk(stmt.values[0], consider);
  });
  return found;
}

// The For sets the old variable to the value that it has anyway, and keeps the whole body.
std::optional<List> Ranges::counted(Loop& loop) {
  const Stmt& old = loop.stmt;
  const Expr& test = old.values[0];
  if (old.kind != StmtKind::While || !is_comparison(test) || test.op == Op::Equal ||
      !ir::is_integer(test.args[0].type) ||
      (!old.body.empty() && old.body[0].kind == StmtKind::Assert && old.body[0].mode != ir::Mode::None)) {
    return std::nullopt;
  }
  const size_t side = is_invariant(kernel_, test.args[1], loop.changed) ? 0 : 1;
  const Expr& limit = test.args[1 - side];
  if (!is_invariant(kernel_, limit, loop.changed)) return std::nullopt;
  bool rises = (test.op == Op::Less || test.op == Op::LessEqual) == (side == 0);
  auto variable = loop.variables.end();
  Integer lead;  // of the tested value over the variable
  {
    const Trial trial(*this);
    enter_head(loop);
    const Value tested = value(test.args[side]);
    variable = std::ranges::find_if(loop.variables, [&](const Carried& each) {
      return each.step && reads(test.args[side], each.id) && (tested.term - each.head).is_constant();
    });
    if (variable == loop.variables.end() || faults_.within(tested.expr)) return std::nullopt;
    lead = (tested.term - variable->head)->constant;
    if (test.op == Op::NotEqual) {
      const Term distance = value(limit).term - tested.term;
      rises = approaches(loop, distance);
      if (!rises && !approaches(loop, -distance)) return std::nullopt;
    }
  }
  const std::optional<Value> step = step_of(loop, rises ? *variable->step : -*variable->step);
  if (!step) return std::nullopt;

  const Facts::Scope scope(facts_);
  const ir::Symbol symbol = kernel_.symbols[variable->id];
  const ir::Span& span = old.span;
  const Value start = value(read_of(kernel_, variable->id, span)), end = value(limit);
  const Integer extra = (test.op == Op::LessEqual || test.op == Op::GreaterEqual ? 1 : 0) + (rises ? -lead : lead);
  const auto all_fit = [&](Type type) {
    return fits(start, type, Effort::Search) && fits(end, type, Effort::Search) && fits(*step, type, Effort::Search);
  };
  const Type type = all_fit(Type::I64) ? Type::I64 : Type::U64;
  const Term last = (rises ? end.term : start.term - end.term) + extra;
  if (!all_fit(type) || !rewrite::fits(extra, type)) return std::nullopt;
  if ((extra != 0 || !rises) && !facts_.is_within(last, Interval::of(type))) return std::nullopt;
  if (!rises && !facts_.is_within(last - extra, Interval::of(type))) return std::nullopt;

  List result;
  const SymbolId counter = add_symbol(kernel_, symbol.name, ir::Space::Counter, type, symbol.span);
  Expr from = exactly_as(start.expr, type), to = exactly_as(end.expr, type), current = read_of(kernel_, counter, span);
  if (!rises) {
    const SymbolId first = add_symbol(kernel_, symbol.name + "_first", ir::Space::Local, type, symbol.span);
    kernel_.symbols[counter].name += "_done";
    result.push_back(declaration(first, std::exchange(from, rewrite::constant(type, 0, span)), span));
    to = rewrite::make(Op::Subtract, type, span, read_of(kernel_, first, span), std::move(to));
    current = rewrite::make(Op::Subtract, type, span, read_of(kernel_, first, span), std::move(current));
  }
  to = rewrite::make(Op::Add, type, span, std::move(to), rewrite::constant(type, extra, span));
  Stmt& counting = result.emplace_back(Stmt{.kind = StmtKind::For,
                                            .target = ir::Place{.symbol = counter, .span = span},
                                            .values = {from, to, exactly_as(step->expr, type)},
                                            .count = old.count,
                                            .span = span});
  counting.body.push_back(
      rewrite::make_assign({.symbol = variable->id, .span = span}, exactly_as(std::move(current), symbol.type), span));
  counting.body.insert(counting.body.end(), old.body.begin(), old.body.end());
  return result;
}

void Ranges::loop(const Stmt& old, List& out) {
  Loop loop = {old, unroll::changed_in(kernel_, old.body)};
  for (const SymbolId id : loop.changed) {
    if (is_variable(kernel_.symbols[id]) && known_[id].term) loop.variables.push_back({id, known_[id]});
  }
  const auto forget_all = [&] {
    for (const Carried& variable : loop.variables) forget(variable.id);
  };
  if (is_rehearsal_) return forget_all();

  Stmt result = {.kind = old.kind, .target = old.target, .count = old.count, .span = old.span};
  if (old.kind == StmtKind::For) {
    for (const Expr& bound : old.values) loop.bounds.push_back(value(bound));
    facts_.learn(nonnegative(loop.bounds[2].term - 1));
    Type& type = kernel_.symbols[old.target->symbol].type;
    if (!fixed_types_.contains(old.target->symbol)) {
      type = common_type({&loop.bounds[0], &loop.bounds[1], &loop.bounds[2]}, type);
    }
    for (const Value& bound : loop.bounds) result.values.push_back(exactly_as(bound.expr, type));
  } else {
    const Facts::Scope scope(facts_);
    if (is_constant(value(old.values[0]).expr, 0)) return;
  }
  loop.age = facts_.age();
  find_invariants(loop);
  if (const std::optional<List> replacement = counted(loop)) {
    list(*replacement, out);
    return;
  }
  enter_head(loop);
  {
    const Trial trial(*this);
    if (std::optional<Value> condition = enter_body(loop)) {
      facts_.learn(condition->truth);
      result.values.push_back(std::move(condition->expr));
    }
    list(old.body, result.body);
  }
  if (rewrite::has_loop_exit(old.body, StmtKind::Break)) forget_all();
  out.push_back(std::move(result));
}

}  // namespace kv::simplify
