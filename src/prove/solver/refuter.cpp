#include "prove/solver/refuter.hpp"

#include <algorithm>

namespace kv::solver {

using logic::Formula;

Refuter::Literal Refuter::literal(Formula formula, Origin origin) {
  const int sign = formula.negated() ? 1 : 0;
  if (const auto found = by_formula_.find(formula->id); found != by_formula_.end()) {
    variables_[found->second].origin = std::min(variables_[found->second].origin, origin);
    return 2 * found->second + sign;
  }
  Variable variable = {formula.positive(), origin};
  if (formula.is_inequality()) {
    variable.form = simplex_.variable(formula->term - formula->term->constant);
    variable.least = -Wide(formula->term->constant);
  }
  for (const Formula part : formula->parts) variable.parts.push_back(literal(part, origin));
  const int index = by_formula_[formula->id] = static_cast<int>(variables_.size());
  variables_.push_back(std::move(variable));
  occurrences_.resize(2 * variables_.size());
  if (!formula.is_inequality()) {
    Clause whole = {Source::Whole, {2 * index}};
    for (const Literal part : variables_[index].parts) {
      examine(store({Source::Part, {2 * index + 1, part}}));
      whole.literals.push_back(part ^ 1);
    }
    demands_.push_back(store(std::move(whole)));
    examine(demands_.back());
  }
  return 2 * index + sign;
}

Formula Refuter::formula(Literal literal) const {
  const Formula positive = variables_[literal / 2].formula;
  return literal % 2 == 0 ? positive : !positive;
}

int Refuter::store(Clause clause) {
  const auto index = static_cast<int>(clauses_.size());
  for (const Literal each : clause.literals) occurrences_[each].push_back(index);
  clauses_.push_back(std::move(clause));
  return index;
}

void Refuter::add(logic::Step step, const logic::Clause& clause, std::initializer_list<Origin> origins) {
  backtrack(0);
  Clause given = {Source::Given, {}, static_cast<int>(steps_.size())};
  steps_.push_back(std::move(step));
  for (size_t i = 0; i < clause.size(); ++i) {
    const Literal each = literal(clause[i], origins.begin()[std::min(i, origins.size() - 1)]);
    if (std::ranges::count(given.literals, each) == 0) given.literals.push_back(each);
  }
  demands_.push_back(store(std::move(given)));
  examine(demands_.back());
}

void Refuter::assign(Literal literal, int reason) {
  Variable& variable = variables_[literal / 2];
  variable.value = literal % 2 == 0 ? 1 : -1;
  variable.level = static_cast<int>(levels_.size());
  variable.reason = reason;
  trail_.push_back(literal);
}

void Refuter::examine(int clause) {
  Literal open = -1;
  for (const Literal each : clauses_[clause].literals) {
    if (value(each) > 0 || (value(each) == 0 && open >= 0)) return;
    if (value(each) == 0) open = each;
  }
  if (open >= 0) {
    assign(open, clause);
  } else if (conflict_ < 0) {
    conflict_ = clause;
  }
}

void Refuter::propagate() {
  bool consistent = true;
  for (; consistent && conflict_ < 0 && propagated_ < trail_.size(); ++propagated_) {
    const Literal made_true = trail_[propagated_];
    budget_.spend(occurrences_[made_true ^ 1].size() / 32);
    for (const int clause : occurrences_[made_true ^ 1]) examine(clause);
    const Variable& variable = variables_[made_true / 2];
    const bool upper = made_true % 2 == 1;
    if (variable.form >= 0)
      consistent = simplex_.bound(variable.form, upper, variable.least - (upper ? 1 : 0), made_true);
  }
  if (conflict_ >= 0 || (consistent && simplex_.check())) return;
  Clause lemma = {.source = Source::Farkas, .weights = simplex_.conflict().weights};
  for (const Literal reason : simplex_.conflict().reasons) lemma.literals.push_back(reason ^ 1);
  conflict_ = store(std::move(lemma));
}

void Refuter::backtrack(size_t level) {
  if (levels_.size() <= level) return;
  for (; trail_.size() > levels_[level].trail; trail_.pop_back()) variables_[trail_.back() / 2].value = 0;
  simplex_.retract(levels_[level].bounds);
  levels_.resize(level);
  propagated_ = trail_.size();
}

// Resolves back to the first unique implication point. Literals of level 0 are resolved away entirely.
void Refuter::learn() {
  int top = 0;
  for (const Literal each : clauses_[conflict_].literals) top = std::max(top, variables_[each / 2].level);
  Clause learned = {.source = Source::Resolve, .cited = {conflict_}};
  std::vector<bool> marked(variables_.size());
  int pending_at_top = 0;
  const auto mark = [&](int clause) {
    for (const Literal each : clauses_[clause].literals) {
      if (marked[each / 2]) continue;
      marked[each / 2] = true;
      variables_[each / 2].activity += bump_;
      if (variables_[each / 2].level == top) ++pending_at_top;
    }
  };
  mark(conflict_);
  size_t resume = 0;
  budget_.spend(1 + trail_.size() / 64);
  for (size_t i = trail_.size(); i-- > 0;) {
    const Variable& variable = variables_[trail_[i] / 2];
    if (!marked[trail_[i] / 2]) continue;
    if (variable.level == 0 || (variable.level == top && pending_at_top-- > 1)) {
      learned.cited.push_back(variable.reason);
      mark(variable.reason);
    } else {
      learned.literals.push_back(trail_[i] ^ 1);
      if (variable.level < top) resume = std::max(resume, static_cast<size_t>(variable.level));
    }
  }
  constexpr double kActivityGrowth = 1.05;
  constexpr double kMaxBump = 1e200;
  bump_ = std::min(bump_ * kActivityGrowth, kMaxBump);
  std::ranges::reverse(learned.cited);
  const int clause = learned.cited.size() == 1 && top > 0 ? conflict_ : store(std::move(learned));
  conflict_ = -1;
  if (top == 0) {
    empty_clause_ = clause;
    return;
  }
  backtrack(resume);
  examine(clause);
}

void Refuter::decide(Literal literal) {
  levels_.push_back({trail_.size(), simplex_.mark()});
  assign(literal, -1);
}

bool Refuter::holds_at_point(Literal literal) {
  if (value(literal) != 0) return value(literal) > 0;
  Variable& variable = variables_[literal / 2];
  if (variable.estimated_at != simplex_.version()) {
    variable.estimated_at = simplex_.version();
    constexpr long double kMidway = 0.5;
    variable.estimate = variable.form >= 0
                            ? simplex_.estimate(variable.form) + kMidway > variable.least.real()
                            : std::ranges::all_of(variable.parts, [&](Literal part) { return holds_at_point(part); });
  }
  return variable.estimate == (literal % 2 == 0);
}

// A conjunction needs a false part only once it is known to be false.
bool Refuter::is_open(int clause) const {
  const std::vector<Literal>& literals = clauses_[clause].literals;
  if (clauses_[clause].source == Source::Whole && value(literals[0]) >= 0) return false;
  return std::ranges::none_of(literals, [&](Literal each) { return value(each) > 0; });
}

// Decides a literal of a clause that the current point breaks, or else all the literals that the point meets.
// False if every clause is satisfied already.
bool Refuter::justify() {
  budget_.spend(1 + demands_.size() / 16);
  Literal urgent = -1;
  std::vector<std::pair<int, Literal>> met;
  for (const int clause : demands_) {
    if (!is_open(clause)) continue;
    Literal busiest = -1;
    Literal holding = -1;
    for (const Literal each : clauses_[clause].literals) {
      if (value(each) != 0) continue;
      if (holds_at_point(each)) holding = each;
      if (busiest < 0 || variables_[each / 2].activity >= variables_[busiest / 2].activity) busiest = each;
    }
    if (holding >= 0) {
      met.emplace_back(clause, holding);
    } else if (urgent < 0 || variables_[busiest / 2].activity > variables_[urgent / 2].activity) {
      urgent = busiest;
    }
  }
  if (urgent >= 0) {
    decide(urgent);
    return true;
  }
  const int64_t version = simplex_.version();
  for (const auto& [clause, holding] : met) {
    if (conflict_ >= 0 || simplex_.version() != version) break;
    if (value(holding) != 0 || !is_open(clause)) continue;
    decide(holding);
    propagate();
  }
  return !met.empty();
}

bool Refuter::refute(int max_splits) {
  while (empty_clause_ < 0) {
    propagate();
    if (conflict_ >= 0) {
      learn();
    } else if (!justify()) {
      const std::optional<Formula> split = simplex_.split();
      integral_ = !split;
      if (integral_ || max_splits-- <= 0) return false;
      decide(literal(*split, Origin::Split));
    }
  }
  return true;
}

std::vector<Assertion> Refuter::assertions() const {
  std::vector<Assertion> result;
  for (const Literal each : trail_) {
    const Variable& variable = variables_[each / 2];
    if (variable.form >= 0 && variable.origin != Origin::Split) result.push_back({formula(each), variable.origin});
  }
  return result;
}

logic::Proof Refuter::proof() const {
  std::vector<bool> needed(clauses_.size());
  needed[empty_clause_] = true;
  for (int i = empty_clause_; i >= 0; --i) {
    if (!needed[i]) continue;
    for (const int cited : clauses_[i].cited) needed[cited] = true;
  }
  logic::Proof proof;
  std::vector<size_t> position(clauses_.size());
  for (int i = 0; i <= empty_clause_; ++i) {
    if (!needed[i]) continue;
    const Clause& clause = clauses_[i];
    const std::vector<Literal>& literals = clause.literals;
    position[i] = proof.size();
    logic::Step& step = proof.emplace_back();
    switch (clause.source) {
      case Source::Given: step = steps_[clause.step]; break;
      case Source::Part: step = {logic::Rule::Part, {!formula(literals[0]), formula(literals[1])}}; break;
      case Source::Whole: step = {logic::Rule::Whole, {formula(literals[0])}}; break;
      case Source::Farkas:
        step.rule = logic::Rule::Farkas;
        for (const Literal each : literals) step.formulas.push_back(!formula(each));
        for (const Wide& weight : clause.weights) step.numbers.push_back(weight.integer());
        break;
      case Source::Resolve:
        step.rule = logic::Rule::Resolve;
        for (const Literal each : literals) step.formulas.push_back(formula(each));
        for (const int cited : clause.cited) step.numbers.emplace_back(position[cited]);
        break;
    }
  }
  return proof;
}

}  // namespace kv::solver
