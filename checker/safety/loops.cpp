// A loop's body runs once, for a symbolic iteration. What it changes is a closed form, or an opaque function.
#include <set>
#include <utility>

#include "checker/ir/query.hpp"
#include "checker/logic/traversal.hpp"
#include "checker/safety/execution.hpp"
#include "checker/safety/rings.hpp"

namespace kv::checker {

using ir::StmtKind;
using logic::Interval;

namespace {

bool leaves(const std::vector<ir::Stmt>& list, bool break_counts) {
  return std::ranges::any_of(list, [&](const ir::Stmt& stmt) {
    const bool counts = break_counts && stmt.kind != StmtKind::For && stmt.kind != StmtKind::While;
    return stmt.kind == StmtKind::Return || (stmt.kind == StmtKind::Break && counts) || leaves(stmt.body, counts) ||
           leaves(stmt.otherwise, counts);
  });
}

bool has_open_exit(const ir::Stmt& loop) { return loop.kind == StmtKind::While || leaves(loop.body, true); }

template <class Subject>
bool depends_on(const std::vector<Term>& coordinates, Subject subject) {
  return logic::contains(subject,
                         [&](logic::Atom atom) { return std::ranges::count(coordinates, atom, &Term::as_atom) > 0; });
}

// If the value is a choice with a constant arm that would make `condition` false, that implies the other arm.
std::optional<Formula> arm_implied_by(Formula condition, Term value) {
  const logic::Atom branch = value.as_atom();
  for (size_t arm = 0; branch != nullptr && branch->kind == logic::AtomKind::Choice && arm < 2; ++arm) {
    logic::Substitution taken;
    taken.bind(value, branch->args[arm]);
    if (branch->args[arm].is_constant() && taken(condition).is_false())
      return arm == 0 ? !branch->condition : branch->condition;
  }
  return std::nullopt;
}

}  // namespace

struct Execution::Iteration {
  const ir::Stmt& stmt;
  const LoopBounds& bounds;
  const ChangedCells& changed;
  const LoopHint& hint;
  int id;
  Formula entry_guard, entry_facts;
  std::vector<int> cells;   // of Loop::variables
  Formula ends;             // some iteration leaves the loop
  std::vector<Term> apart;  // the coordinates that a uniform value does without

  LoopHint::Variable hinted(size_t variable) const {
    return variable < hint.variables.size() ? hint.variables[variable] : LoopHint::Variable{};
  }
};

Execution::ChangedCells Execution::changed_cells(const ir::Stmt& stmt) const {
  std::set<ir::SymbolId> written;
  std::set<int> counted;
  if (stmt.kind == StmtKind::While) add_engine_cells(stmt, {}, counted);
  ir::walk(stmt.body, [&](const ir::Stmt& inner) {
    model_.store->spend(1);
    const ir::Effects effects = ir::effects(*model_.kernel, inner);
    add_engine_cells(inner, effects, counted);
    add_ring_cells(inner, counted);
    for (const ir::Access& access : effects.accesses) {
      if (access.use == ir::Use::Write) written.insert(access.place->symbol);
    }
  });
  ChangedCells changed;
  for (const int cell : counted) changed.emplace_back(-1, cell);
  for (const ir::SymbolId id : written) {
    // A variable that the loop itself declares has no value yet.
    if (first_cell_[id] < 0 || !state_.cells[first_cell_[id]]) continue;
    for (int cell = 0; cell < ir::element_count(symbol(id)); ++cell) changed.emplace_back(id, first_cell_[id] + cell);
  }
  return changed;
}

Execution::Exits Execution::loop(const ir::Stmt& stmt) {
  LoopBounds bounds;
  if (stmt.kind == StmtKind::For) {
    const std::vector<Term> values = index_values(stmt.values);
    bounds = {values[0], values[1], values[2]};
    require(Property::Overflow, arithmetic().nonnegative(bounds.step - 1), stmt.span, "the step is at least 1");
  }
  const auto is_hintable = [&](const auto& cell) { return cell.first < 0 || !is_float(symbol(cell.first).type); };
  const ChangedCells changed = changed_cells(stmt);
  if (!has_open_exit(stmt) && std::ranges::none_of(changed, is_hintable)) return iterate(stmt, bounds, changed, {});
  const Rehearsal rehearse = [&](const LoopHint& hint) {
    Execution copy = *this;
    copy.provenance_ = nullptr;
    copy.iterate(stmt, bounds, changed, hint);
    return std::move(copy.model_);
  };
  const auto id = static_cast<int>(model_.loops.size());
  LoopHint hint = (*hints_)(site_.statement, id, rehearse);
  Exits exits = iterate(stmt, bounds, changed, hint);
  model_.loops[id].hint = std::move(hint);
  return exits;
}

// A closed form takes part in the definition of `exit`, so it may use only what is settled before the loop starts.
void Execution::check_closed_form(Term closed_form, const LoopBounds& bounds, Term counter) const {
  std::unordered_set<logic::Atom> settled;
  logic::AtomWalk collect([&](logic::Atom atom) { return settled.insert(atom).second; });
  for (const auto& terms :
       {state_.cells, instance_arguments(false), {bounds.start, bounds.end, bounds.step, counter, model_.peer}}) {
    for (const Term term : terms) {
      if (term) collect(term);
    }
  }
  const auto is_unknown = [&](logic::Atom atom) {
    if (atom->kind != logic::AtomKind::Apply || atom->has_role(Role::Operation) || atom->has_role(Role::Total) ||
        settled.contains(atom))
      return false;
    const ir::SymbolId id = atom->function.owner;
    return !atom->applies(Function::argument(id)) || id >= std::ssize(model_.kernel->symbols) ||
           symbol(id).space > ir::Space::Buffer || atom->args.size() != symbol(id).shape.size();
  };
  if (logic::contains(closed_form, is_unknown)) {
    throw BadHint("a closed form uses a value that is not known before its loop");
  }
}

// Sets the state and guard of the loop's head, where the condition is about to be tested.
void Execution::start_iteration(Iteration& iteration) {
  const auto& [start, end, step] = iteration.bounds;
  const StatementId statement = site_.statement;
  Loop loop = {.statement = statement,
               .span = iteration.stmt.span,
               .iteration = model_.store->apply({Role::Iteration, statement}),
               .has_open_exit = has_open_exit(iteration.stmt)};
  const Term k = loop.iteration;
  loop.first_event = static_cast<int>(model_.events.size());
  loop.first_obligation = model_.obligations.size();
  arithmetic().narrow(k, {.low = 0});
  for (const LoopHint::Variable& variable : iteration.hint.variables) {
    if (variable.closed_form) check_closed_form(variable.closed_form, iteration.bounds, k);
  }

  iteration.apart.assign(model_.self.thread.begin(), model_.self.thread.end());
  if (model_.is_cooperative && ir::has_grid_barrier(iteration.stmt.body))
    iteration.apart.insert(iteration.apart.end(), model_.self.block.begin(), model_.self.block.end());
  const auto arguments = [&](bool is_uniform) {
    std::vector<Term> args = instance_arguments(false);
    std::erase_if(args, [&](Term each) { return is_uniform && std::ranges::count(iteration.apart, each) > 0; });
    return args;
  };

  guard_ = guard_ && nonnegative(k);
  if (loop.has_open_exit) {
    const std::vector<Term> args = arguments(iteration.hint.uniform_exit);
    loop.exit = function({Role::Exit, statement}, args, {.low = 0});
    if (iteration.stmt.kind == StmtKind::While)
      iteration.ends = is_set(function({Role::Ends, statement}, args, {0, 1}));
    guard_ = guard_ && implies(iteration.ends, at_most(k, loop.exit));
  } else {
    const Formula runs = arithmetic().less(start, end) && arithmetic().nonnegative(step - 1);
    const Term count = arithmetic().floor_quotient(end - start - 1, step) + 1;
    loop.exit = choice(runs, count, number(0));
  }
  model_.loops.push_back(loop);
  loops_.push_back(iteration.id);
  break_stretches(iteration.stmt, {statement, false, loops_.size()});
  if (loop.has_open_exit && !model_.memory.empty()) {
    logic::Substitution previous;
    previous.bind(k, k - 1);
    model_.loops.back().repeated = progress(Role::Repeated);
    record_fact(implies(nonnegative(k - 1), is_set(previous(model_.loops.back().repeated))));
  }

  for (const auto& [id, cell] : iteration.changed) {
    const ir::Type type = id < 0 ? ir::Type::Exact : symbol(id).type;
    const auto [closed_form, uniform] =
        is_float(type) ? LoopHint::Variable{} : iteration.hinted(iteration.cells.size());
    const Function carried = {Role::Carried, statement, cell};
    // Such an invariant is also the function's range, which then holds in every lane that a shuffle may name.
    Interval range = values_of(type);
    if (!closed_form && !uniform && !is_float(type) &&
        std::ranges::count(iteration.hint.invariants, nonnegative(model_.store->apply(carried, arguments(false)))) > 0)
      range.low = 0;
    std::vector<Term> args = arguments(uniform);
    if (cell >= first_ring_cell_) {
      range = values_of(type);
      args.push_back(model_.peer);
      if (const int place = cell - first_ring_cell_; place % RingCells == Waits)
        model_.loops.back().waits[place / RingCells] = iteration.cells.size();
    }
    // Through an `exit` or a ballot of a thread that never gets here, `peer` would reach the hints of a ring.
    logic::Substitution for_one_peer;
    if (cell < first_ring_cell_) for_one_peer.bind(model_.peer, number(0));
    const Term head = closed_form ? for_one_peer(closed_form) : function(carried, std::move(args), range);
    const Term initial = std::exchange(state_.cells[cell], head);
    if (is_float(type)) continue;
    iteration.cells.push_back(cell);
    model_.loops.back().variables.push_back({id, initial, head});
  }
}

void Execution::require_hint(const Iteration& iteration, const Path& next) {
  Loop& loop = model_.loops[iteration.id];
  logic::Substitution on_entry;
  logic::Substitution on_repeat;
  on_entry.bind(loop.iteration, number(0));
  on_repeat.bind(loop.iteration, loop.iteration + 1);
  for (size_t i = 0; i < loop.variables.size(); ++i) {
    Loop::Variable& variable = loop.variables[i];
    variable.next = next.condition.is_false() ? variable.head : next.state.cells[iteration.cells[i]];
    variable.uniform = !depends_on(iteration.apart, variable.initial) && !depends_on(iteration.apart, variable.next);
    if (iteration.hinted(i).closed_form) continue;
    if (iteration.hinted(i).uniform && !variable.uniform) loop.uniformity_holds = false;
    on_entry.bind(variable.head, variable.initial);
    on_repeat.bind(variable.head, variable.next);
  }
  loop.uniform_exit = !depends_on(iteration.apart, loop.continues);
  if (iteration.hint.uniform_exit && !loop.uniform_exit) loop.uniformity_holds = false;

  loop.first_hint_obligation = model_.obligations.size();
  const Formula repeats = guard_ && next.condition;
  const Formula body_facts = facts_;
  const auto by_induction = [&](Formula at_first, Formula at_next) {
    guard_ = iteration.entry_guard;
    facts_ = iteration.entry_facts;
    require(Property::Assert, at_first, loop.span, "an inferred invariant holds on entry");
    guard_ = repeats;
    facts_ = body_facts;
    require(Property::Assert, at_next, loop.span, "an inferred invariant is preserved");
  };
  for (size_t i = 0; i < loop.variables.size(); ++i) {
    const Loop::Variable& variable = loop.variables[i];
    if (!iteration.hinted(i).closed_form) continue;
    by_induction(equal(on_entry(variable.head), variable.initial), equal(on_repeat(variable.head), variable.next));
  }
  for (const Formula invariant : iteration.hint.invariants) by_induction(on_entry(invariant), on_repeat(invariant));
  for (size_t i = loop.first_hint_obligation; i < model_.obligations.size(); ++i) model_.obligations[i].of_hint = true;

  guard_ = repeats;
  facts_ = body_facts;
  if (loop.repeated) loop.on_repeating = model_.store->all({model_.domain, guard_, facts_});
  if (!ir::must_end(iteration.stmt)) return;
  const Term measure = loop.declared_measure    ? loop.declared_measure
                       : iteration.hint.measure ? iteration.hint.measure
                                                : number(0);
  loop.ending = model_.obligations.size();
  require(Property::Termination, nonnegative(measure) && less(on_repeat(measure), measure), loop.span,
          loop.declared_measure ? "the measure after `decreases` is not negative, and falls in each iteration"
                                : "this loop ends");
}

Execution::Exits Execution::iterate(const ir::Stmt& stmt, const LoopBounds& bounds, const ChangedCells& changed,
                                    const LoopHint& hint) {
  Iteration iteration = {stmt,   bounds, changed, hint,         static_cast<int>(model_.loops.size()),
                         guard_, facts_, {},      boolean(true)};
  model_.store->spend(state_.cells.size());
  const State before = state_;
  start_iteration(iteration);
  const Moment heads = provenance_ != nullptr ? moment() : Moment();
  const Term k = model_.loops.back().iteration;
  const Term exit = model_.loops.back().exit;
  const Formula invariant = model_.store->all(hint.invariants);
  const State head = state_;

  Formula condition;
  if (stmt.kind == StmtKind::For) {
    const Term counter = state_.cells[first_cell_[stmt.target->symbol]] = bounds.start + k * bounds.step;
    condition = nonnegative(bounds.step - 1) && less(counter, bounds.end);  // unsimplified, so that it fails in the end
    guard_ = guard_ && condition;
    record_fact(invariant);
    const Term least_step = number(std::max<Integer>(arithmetic().range(bounds.step).low, 1));
    const Interval last = arithmetic().range(quotient(bounds.end - bounds.start - 1, least_step));
    arithmetic().narrow(k, {.high = std::max<Integer>(last.high, 0)});
  } else {
    record_fact(invariant);
    condition = truth(stmt.values[0]);
    guard_ = guard_ && condition;
  }
  const State tested = state_;  // the condition may have used registers that a product needs
  for (const int cell : stmt.kind == StmtKind::While ? iteration.cells : std::vector<int>()) {
    const std::optional<Formula> arm = arm_implied_by(condition, state_.cells[cell]);
    if (!arm) continue;
    guard_ = guard_ && *arm;
    for (const int each : iteration.cells) state_.cells[each] = given(*arm, state_.cells[each]);
  }
  Exits body = statements(stmt.body);
  const Formula continued = body.continues.condition;
  const Path next = {continued || body.falls, merge(continued, body.continues, {body.falls, state_}).state};
  const Formula continues = condition && !body.breaks.condition && !body.returns;
  model_.loops[iteration.id].condition = condition;
  model_.loops[iteration.id].continues = continues;
  model_.loops[iteration.id].closing_barrier = next.state.last_barrier;
  const Formula body_facts = facts_;
  require_hint(iteration, next);
  trace_carried(changed, heads, before, head, next);

  logic::Substitution at_exit;
  at_exit.bind(k, exit);
  guard_ = iteration.entry_guard;
  facts_ = iteration.entry_facts;
  record_fact(iteration.ends && at_exit(invariant));
  if (model_.loops[iteration.id].has_open_exit) {
    facts_ = facts_ && at_exit(body_facts);
    const std::vector<Term> variables = model_.coordinates(loops_).flat();
    const Formula stays = nonnegative(k) && implies(iteration.ends, less(k, exit));
    model_.axioms.push_back(
        {variables, implies(stays, continues) && implies(iteration.ends, !at_exit(continues)), iteration.id});
    if (stmt.kind == StmtKind::While) {
      model_.axioms.push_back({variables, implies(model_.domain && guard_, iteration.ends), iteration.id, true});
    }
  }
  loops_.pop_back();
  break_stretches(stmt, {site_.statement, true, loops_.size()});

  const State last = merge(condition && body.breaks.condition, body.breaks, {boolean(true), tested}).state;
  state_ = before;
  for (const auto& [id, cell] : changed) state_.cells[cell] = at_exit(last.cells[cell]);
  Exits exits = falling();
  exits.returns = at_exit(condition && body.returns);
  exits.falls = !exits.returns;
  return exits;
}

}  // namespace kv::checker
