#include "checker/ensures/goal.hpp"

#include <algorithm>
#include <set>

#include "checker/ensures/rewrite.hpp"

namespace kv::ensures {

using checker::Source;
using ir::Type;
using logic::Rule;
using logic::Step;
using logic::Substitution;

namespace {

constexpr size_t kMaxGoalDepth = 48;
constexpr size_t kMaxPieces = 16384;
constexpr size_t kMaxResidues = 4096;

// Only the rules make these variables. The coordinates of a last writer are no variables: they have one meaning.
bool is_reserved(Atom atom) {
  return atom->has_role(logic::Role::Summed) || (atom->has_role(logic::Role::Rival) && !Memory::is_last_writer(atom));
}

bool is_exponential(Atom factor) {
  const std::optional<Call> call = Values::call(factor);
  return call && call->is_exponential() && factor->args.size() == 1;
}

}  // namespace

Formula Theory::reaches_head(const Source& carried) const {
  const checker::Loop& loop = model.loops[carried.moment.loops.back()];
  const Formula executes = memory.executes(carried.moment);
  // With an open exit, the guard of the head compares the iteration with it.
  return loop.has_open_exit ? executes : executes && at_most(loop.iteration, loop.exit);
}

Term Goal::variable(size_t depth, size_t position) const {
  if (position >= kMaxVariables) throw logic::TooLarge("too many sums lie inside one another");
  return theory_->model.store->apply({logic::Role::Summed, static_cast<int>(depth), static_cast<int>(position)});
}

bool Goal::is_unbound(Atom atom, size_t variables) const {
  if (!is_reserved(atom)) return false;
  const auto depth = static_cast<size_t>(atom->function.owner), position = static_cast<size_t>(atom->function.index);
  return depth > depth_ || position >= (depth < depth_ ? kMaxVariables : variables) ||
         variable(depth, position).as_atom() != atom;
}

Type Goal::type_of(Term token) const {
  const std::optional<Type> type =
      token.as_atom() != nullptr ? theory_->values.float_type(token.as_atom()) : std::nullopt;
  if (!type) throw logic::BadStep("an integer is used as a float");
  return *type;
}

void Goal::require_same_indices(Formula condition, Atom first, Atom second) const {
  demand(second != nullptr && second->applies(first->function) && first->args.size() == second->args.size(),
         "the functions differ");
  for (size_t i = 0; i < first->args.size(); ++i)
    require(condition, equal(first->args[i], second->args[i]), "the indices may differ");
}

void Goal::start_with(const Value& value) {
  for (const Part& part : value) pieces_[{0, part.guard, part.product}] = part.coefficient;
}

void Goal::require(Formula condition, Formula claim, const char* complaint) const {
  demand(theory_->impossible(theory_->model.store->all({context_, condition, !claim})), complaint);
}

Goal Goal::of_clause(Theory& theory, size_t clause) {
  logic::Store& store = *theory.model.store;
  Goal goal(theory, store.truth(true), 0);
  goal.pieces_[{0, !theory.provenance.claims.at(clause), store.constant(1)}] = 1;
  return goal;
}

Goal Goal::vanishing(Formula condition, const Value& value) const {
  if (depth_ >= kMaxGoalDepth) throw logic::TooLarge("too many functions lie inside one another");
  Goal goal(*theory_, context_ && condition, depth_ + 1);
  goal.start_with(value);
  return goal;
}

std::vector<Goal> Goal::equal_operands(Formula condition, Atom first, Atom second, bool crossed) const {
  theory_->values.demand_reals();
  const std::optional<Call> a = Values::call(first);
  const std::optional<Call> b = Values::call(second);
  const size_t count = first->args.size();
  demand(a && b && count == second->args.size() && (!crossed || count == 2), "the calls do not match");
  std::vector<Goal> goals;
  for (size_t i = 0; i < count; ++i) {
    const Value left = theory_->values.expand(first->args[i], a->operand_type);
    goals.push_back(
        vanishing(condition, left - theory_->values.expand(second->args[crossed ? 1 - i : i], b->operand_type)));
  }
  return goals;
}

// Rule `drop`: the guard never holds.
void Goal::drop(Rewrite& rewrite) const {
  rewrite.step.expect(1, 1, 1);
  require(rewrite.piece.guard, context_->store->truth(false), "the guard may hold");
}

// Rule `restate`: the guard in other words.
void Goal::restate(Rewrite& rewrite) const {
  rewrite.step.expect(2, 1, 1);
  const Formula guard = scoped(rewrite.step.formulas[1], rewrite.piece.variables);
  require(rewrite.piece.guard, guard, "the new guard may be stronger");
  require(guard, rewrite.piece.guard, "the new guard may be weaker");
  rewrite.add(rewrite.piece.variables, guard);
}

// Rule `split`: by cases.
void Goal::split(Rewrite& rewrite) const {
  rewrite.step.expect(2, 1, 1);
  const auto& [variables, guard, product] = rewrite.piece;
  const Formula condition = scoped(rewrite.step.formulas[1], variables);
  rewrite.add(variables, guard && condition);
  rewrite.add(variables, guard && !condition);
}

// Rule `residues`: each x is m * y + c for exactly one y and one c in 0..m.
void Goal::residues(Rewrite& rewrite) const {
  rewrite.step.expect(1, 3, 1);
  const Term x = variable(rewrite.step.index(1, rewrite.piece.variables));
  const size_t modulus = rewrite.step.index(2, kMaxResidues + 1);
  demand(modulus > 0, "the modulus is 0");
  for (size_t residue = 0; residue < modulus; ++residue) {
    Substitution& renaming = rewrite.renaming.emplace();
    renaming.bind(x, x * Integer(modulus) + Integer(residue));
    rewrite.add(rewrite.piece.variables, renaming(rewrite.piece.guard));
  }
}

// Rule `reindex`: if back(forth(x)) = x under the guard, the sum may run over the y with forth(back(y)) = y.
void Goal::reindex(Rewrite& rewrite) const {
  const Step& step = rewrite.step;
  const size_t old_count = rewrite.piece.variables;
  const size_t new_count = step.index(1, kMaxVariables);
  step.expect(1, 2, 1 + new_count + old_count);
  Substitution forth;
  Substitution& back = rewrite.renaming.emplace();
  for (size_t i = 0; i < new_count; ++i) forth.bind(variable(i), scoped(step.terms[1 + i], old_count));
  for (size_t i = 0; i < old_count; ++i) back.bind(variable(i), scoped(step.terms[1 + new_count + i], new_count));
  Formula returns = context_->store->truth(true);
  Formula guard = back(rewrite.piece.guard);
  for (size_t i = 0; i < old_count; ++i) returns = returns && equal(forth(back(variable(i))), variable(i));
  for (size_t i = 0; i < new_count; ++i) guard = guard && equal(back(forth(variable(i))), variable(i));
  require(rewrite.piece.guard, returns, "two terms of the sum would become one");
  rewrite.add(new_count, guard);
}

// Rule `replace`: one function gives equal results for equal arguments.
void Goal::replace(Rewrite& rewrite) const {
  rewrite.step.expect(1, 2, 3);
  const Atom from = rewrite.factor();
  const Term target = scoped(rewrite.step.terms[2], rewrite.piece.variables);
  const Atom to = target.as_atom();
  const bool crossed = rewrite.step.index(1, 2) == 1;
  demand(to != nullptr, "a factor is an atom");
  if (const std::optional<Call> call = Values::call(from)) {
    const std::optional<Call> other = Values::call(to);
    demand(other && other->function == call->function, "the functions differ");
    demand(!crossed || call->commutes(), "the operands do not commute");
    rewrite.goals = equal_operands(rewrite.piece.guard, from, to, crossed);
  } else if (const std::optional<Measure> measure = Values::measure(from)) {
    const std::optional<Measure> other = Values::measure(to);
    if (!other || other->kind != measure->kind || other->side != measure->side)
      throw logic::BadStep("the functions differ");
    // Only a leaf is measured by its value. Equal maxima may have different leaves.
    if (measure->kind == Measure::Kind::Beyond && !rewrite.values.opens(*measure)) {
      const Value& reading = rewrite.values.read(target);
      demand(reading.size() == 1 && reading[0].product == target && !rewrite.values.opens(*other), "that is no leaf");
      const Value leaf = rewrite.values.expand(measure->token, measure->type);
      const Value rise = rewrite.values.expand(other->token, other->type) - leaf;
      // A leaf that counts against an inequality may give way to one that lies further out.
      demand(!crossed || (is_inequality_ && rewrite.piece.product.as_atom() == from && pieces_.at(rewrite.piece) < 0),
             "the leaf may be needed");
      rewrite.goals = {crossed
                           ? at_least_zero(rewrite.piece.guard, rise * Rational(measure->side == Side::Low ? 1 : -1))
                           : vanishing(rewrite.piece.guard, rise * Rational(-1))};
    } else {
      demand(rewrite.values.source(rewrite.subject()) != nullptr, "the factor is of the wrong kind");
      require_same_indices(rewrite.piece.guard, rewrite.subject(), other->token.as_atom());
    }
  } else if (rewrite.values.float_type(from)) {
    require_same_indices(rewrite.piece.guard, from, to);
  } else {
    demand(!rewrite.values.float_type(to), "a float is used as an integer");
    require(rewrite.piece.guard, equal(rewrite.step.terms[1], target), "the integers may differ");
  }
  rewrite.replace_factor(rewrite.piece.variables, rewrite.piece.guard, rewrite.values.read(target));
}

// Rule `sum`: a `sum` gives the piece one more variable, and so does a `max` or `min` whose leaves are counted.
void Goal::sum(Rewrite& rewrite) const {
  rewrite.step.expect(1, 1, 2);
  const std::optional<Measure> measure = Values::measure(rewrite.factor());
  demand(!measure || measure->kind != Measure::Kind::IsFinite, "the factor is of the wrong kind");
  const Source& source = rewrite.source(measure ? fold_of(measure->side) : Source::Kind::Sum);
  const auto is_foreign = [&](Atom atom) {
    const Term term = atom->store->term(atom);
    return atom->kind == logic::AtomKind::Apply && atom->function.is_variable() && term != source.operands[0] &&
           std::ranges::count(source.application.as_atom()->args, term) == 0;
  };
  demand(!logic::contains(source.moment.guard, is_foreign) && !logic::contains(source.operands[1], is_foreign),
         "the sum depends on a variable that is not among its coordinates");
  Substitution at = Values::applied(source, rewrite.subject());
  at.bind(source.operands[0], variable(rewrite.piece.variables));
  rewrite.replace_factor(rewrite.piece.variables + 1, at(source.moment.guard),
                         rewrite.read(at(settled(source.operands[1], source.type)), source.type));
}

// Rules `previous` and `telescope`: a value that a loop carries is what the iteration before left, and so it is the
// initial value plus all the changes so far.
void Goal::carried(Rewrite& rewrite) const {
  rewrite.step.expect(1, 1, 2);
  const Source& source = rewrite.source(Source::Kind::Carried);
  const checker::Loop& loop = theory_->model.loops[source.moment.loops.back()];
  const bool counted = !loop.has_open_exit;
  Substitution at = Values::applied(source, rewrite.subject());
  const Term count = at(loop.iteration);
  require(rewrite.piece.guard, at(theory_->reaches_head(source)), "the loop may not get that far");

  const size_t variables = rewrite.piece.variables;
  const bool telescopes = rewrite.step.rule == Rule::Telescope;
  const Term iteration = telescopes ? variable(variables) : count - 1;
  Substitution then;
  const std::vector<Term>& parameters = source.application.as_atom()->args;
  for (const Term parameter : parameters) then.bind(parameter, parameter == loop.iteration ? iteration : at(parameter));
  const Value initial = rewrite.read(at(settled(source.operands[0], source.type)), source.type);
  const Value next = rewrite.read(then(settled(source.operands[1], source.type)), source.type);
  if (!telescopes) {
    rewrite.replace_factor(variables, !nonnegative(iteration), initial);
    rewrite.replace_factor(variables, nonnegative(iteration), next);
    return;
  }
  const Formula before = counted && count == at(loop.exit) ? then(loop.condition) : less(iteration, count);
  rewrite.replace_factor(variables, rewrite.piece.guard, initial);
  rewrite.replace_factor(variables + 1, nonnegative(iteration) && before,
                         next - rewrite.read(then(source.application), source.type));
}

// Rule `load`: a load gives what its base stored, plus the changes of the updates since, if nothing else intervenes.
void Goal::load(Rewrite& rewrite) const {
  const Step& step = rewrite.step;
  const Source& source = rewrite.source(Source::Kind::Load);
  const Memory& memory = theory_->memory;
  const std::vector<Write>& writes = memory.writes();
  std::optional<Memory::Writer> base;
  size_t terms = 2;
  if (const size_t chosen = step.index(1, writes.size() + 1); chosen > 0) {
    base = {&writes[chosen - 1], theory_->model.coordinates(writes[chosen - 1].moment.loops)};
    const auto take = [&](auto& axes) {
      for (Term& axis : axes) {
        demand(terms < step.terms.size(), "too few terms");
        demand(!logic::contains(step.terms[terms], is_reserved), "a variable is out of scope");
        axis = axis.is_constant() ? axis : step.terms[terms];
        ++terms;
      }
    };
    take(base->at.block);
    take(base->at.thread);
    take(base->at.iterations);
  }
  step.expect(1, step.numbers.size(), terms);
  std::set<const Write*> updates;
  for (size_t i = 2; i < step.numbers.size(); ++i) updates.insert(&writes[step.index(i, writes.size())]);

  // A fault that is ruled out for every instance of the load is ruled out for this one.
  Substitution at = Values::applied(source, rewrite.subject());
  const Formula happens = memory.happens(source);
  const auto rule_out = [&](Formula fault, const char* complaint) {
    const Formula here = rewrite.piece.guard && at(fault);
    if (here.is_false() || theory_->impossible(happens && source.moment.facts && fault)) return;
    require(rewrite.piece.guard && at(source.moment.facts), !at(fault), complaint);
  };
  require(rewrite.piece.guard, at(happens), "the load may not execute");
  const Formula found = base ? memory.reaches(*base, source) : context_->store->truth(true);
  rule_out(!found, "the writer may not reach the load");
  for (const Write& write : writes) {
    if (write.symbol != source.symbol || updates.contains(&write)) continue;
    rule_out(found && memory.rival(write, base, source), "another write may intervene");
  }

  const size_t variables = rewrite.piece.variables;
  rewrite.replace_factor(variables, rewrite.piece.guard,
                         rewrite.read(at(memory.base_value(base, source)), source.type));
  for (const Write* write : updates) {
    demand(static_cast<bool>(write->previous), "that write is no update");
    const std::optional<Measure> measure = Values::measure(rewrite.factor());
    demand(!write->atomic || !measure, "an atomic addition has no leaves to count");
    // A load of a local array that no infinity reaches counts as one leaf, whatever was stored.
    demand(!measure || measure->kind != Measure::Kind::Leaves || !memory.is_local(source.symbol),
           "the leaves in a local array do not telescope");
    size_t count = variables;
    const Memory::Writer each = memory.any_instance(*write, base, source, [&] { return variable(count++); });
    const Value after = rewrite.read(at(memory.in_cell(write->value, each, source)), source.type);
    rewrite.replace_factor(count, at(memory.intervenes(each, base, source)),
                           after - rewrite.read(at(memory.in_cell(write->previous, each, source)), source.type));
  }
}

// Rules `equal` and `alike` add a fact to the context, under a condition, for all values of the goal's variables.
std::vector<Goal> Goal::learn(const Step& step) {
  const bool alike = step.rule == Rule::Alike;
  step.expect(1, 0, alike ? 2 : 1);
  const Formula condition = scoped(step.formulas[0], kMaxVariables);
  const Term first = scoped(step.terms[0], kMaxVariables);
  const std::optional<Call> call = first.as_atom() != nullptr ? Values::call(first.as_atom()) : std::nullopt;
  Values& values = theory_->values;
  std::vector<Goal> goals;
  Formula fact;
  if (alike) {
    const Term second = scoped(step.terms[1], kMaxVariables);
    const std::optional<Call> other = second.as_atom() != nullptr ? Values::call(second.as_atom()) : std::nullopt;
    demand(call && other && !values.float_type(first.as_atom()), "`alike` needs calls that give integers");
    // Real numbers have no NaN, so a < b is the negation of b <= a.
    const bool opposed = call->compares(ir::Op::Less) && other->compares(ir::Op::LessEqual);
    demand(opposed || call->function == other->function, "the functions differ");
    goals = equal_operands(condition, first.as_atom(), second.as_atom(), opposed);
    fact = equal(first, opposed ? -second + 1 : second);
  } else if (call && call->compares(ir::Op::Equal) && first.as_atom()->args.size() == 2) {
    const Value left = values.expand(first.as_atom()->args[0], call->operand_type);
    goals = {vanishing(condition, left - values.expand(first.as_atom()->args[1], call->operand_type))};
    fact = nonnegative(first - 1);
  } else {
    goals = {vanishing(condition, values.expand(first, Type::Exact))};
    fact = is_zero(first);
  }
  context_ = context_ && implies(condition, fact);
  return goals;
}

// Rule `range`: a loaded integer is one of the values that were put there, and a carried one meets the invariants.
void Goal::learn_range(const Step& step) {
  step.expect(0, 0, 1);
  const Atom atom = scoped(step.terms[0], kMaxVariables).as_atom();
  demand(atom != nullptr && theory_->values.has_range(atom), "`range` needs a loaded or carried integer");
  const Source& source = *theory_->values.source(atom);
  Substitution at = Values::applied(source, atom);
  if (source.kind == Source::Kind::Load) {
    context_ = context_ && at(implies(theory_->memory.happens(source), theory_->memory.has_origin(source)));
  } else if (const auto& hint = theory_->model.loops[source.moment.loops.back()].hint) {
    context_ = context_ && at(implies(theory_->reaches_head(source), context_->store->all(hint->invariants)));
  }
}

std::vector<Goal> Goal::apply(const Step& step) {
  if (step.rule == Rule::Range) {
    learn_range(step);
    return {};
  }
  if (step.rule == Rule::Equal || step.rule == Rule::Alike) return learn(step);
  if (step.rule == Rule::AtMost) return learn_order(step);
  if (step.rule == Rule::Squeeze) return {squeeze(step)};
  static const std::map<Rule, void (Goal::*)(Rewrite&) const> kRules = {
      {Rule::Drop, &Goal::drop},           {Rule::Split, &Goal::split},
      {Rule::Residues, &Goal::residues},   {Rule::Reindex, &Goal::reindex},
      {Rule::Replace, &Goal::replace},     {Rule::Sum, &Goal::sum},
      {Rule::Previous, &Goal::carried},    {Rule::Telescope, &Goal::carried},
      {Rule::Load, &Goal::load},           {Rule::Restate, &Goal::restate},
      {Rule::Recall, &Goal::recall},       {Rule::Merge, &Goal::merge},
      {Rule::Same, &Goal::same},           {Rule::Differences, &Goal::differences},
      {Rule::Exponents, &Goal::exponents}, {Rule::Reciprocal, &Goal::reciprocal},
      {Rule::Extreme, &Goal::extreme},     {Rule::Positive, &Goal::positive},
      {Rule::Finite, &Goal::finite},       {Rule::Count, &Goal::count},
      {Rule::Cancel, &Goal::cancel},       {Rule::Cases, &Goal::cases},
      {Rule::Margin, &Goal::margin},       {Rule::Logarithm, &Goal::logarithm}};
  const auto rule = kRules.find(step.rule);
  demand(rule != kRules.end(), "there is no such rule");
  demand(!step.formulas.empty() && !step.terms.empty(), "the step names no piece");
  const auto named = pieces_.find({step.index(0, kMaxVariables + 1), step.formulas[0], step.terms[0]});
  demand(named != pieces_.end(), "the goal has no such piece");
  Rewrite rewrite = {step, named->first, theory_->values};
  (this->*rule->second)(rewrite);

  if (pieces_.size() + rewrite.results.size() > kMaxPieces) throw logic::TooLarge("a value has too many cases");
  const Rational coefficient = named->second;
  pieces_.erase(named);
  for (const auto& [piece, factor] : rewrite.results) {
    if (piece.guard.is_false()) continue;
    if ((pieces_[piece] += coefficient * factor) == 0) pieces_.erase(piece);
  }
  return std::move(rewrite.goals);
}

// Integer factors count as weights. Like pieces cancel if their weights do, at every value of the variables.
void Goal::close() const {
  if (summarised_) {
    theory_->summaries[*summarised_] = pieces_;
    return;
  }
  logic::Store& store = *theory_->model.store;
  struct Weight {
    Term real, term;
    Rational coefficient;
  };
  std::map<std::pair<int, size_t>, std::vector<Weight>> groups;
  for (const auto& [piece, coefficient] : pieces_) {
    Term real = store.constant(1);
    Term integer = real;
    for (const Atom atom : factors(piece.product)) {
      Term& side = theory_->values.float_type(atom) ? real : integer;
      side = side * store.term(atom);
    }
    groups[{real.id(), piece.variables}].push_back(
        {real, choice(piece.guard, integer, store.constant(0)), coefficient});
  }
  Term excess = store.constant(0);  // the weights of the products that cannot be 0
  for (const auto& [shape, weights] : groups) {
    Integer denominator = 1;
    for (const Weight& weight : weights) denominator = lcm(denominator, weight.coefficient.get_den());
    Term total = store.constant(0);
    for (const auto& [real, term, coefficient] : weights)
      total = total + term * Rational(coefficient * denominator).get_num();
    const bool may_exceed = is_inequality_ && signed_factors(weights[0].real).empty();
    require(store.truth(true), may_exceed ? nonnegative(total) : is_zero(total), "some terms do not cancel");
    if (is_strict_ && shape.second == 0 && std::ranges::all_of(factors(weights[0].real), is_exponential))
      excess = excess + total;
  }
  if (is_strict_) require(store.truth(true), nonnegative(excess - 1), "the value may be 0");
}

}  // namespace kv::ensures
