// Our solver against Z3, and both against plain evaluation. KVERIFY_SOLVER_CASES sets the cases of each feature.
#include <map>

#include "checker/logic/traversal.hpp"
#include "prove/smt/judgement.hpp"
#include "prove/solver/problem.hpp"
#include "solver/random_formulas.hpp"
#include "support/catch.hpp"
#include "support/setting.hpp"

namespace kv::test {
namespace {

using logic::Atom;
using logic::AtomKind;
using logic::Formula;
using logic::Term;
using smt::Answer;
using solver::Outcome;

struct NoPremises final : solver::Instantiator {
  void notice(solver::Problem& /*problem*/, Atom /*atom*/) override {}
  logic::Interval range(Term term) override { return ranges.range(term); }
  bool refine(solver::Problem& /*problem*/, solver::Valuation& /*point*/, bool /*speculate*/) override { return false; }
  logic::Arithmetic ranges;
};

// It shares no code with either solver. A function is 0 wherever the table has nothing.
struct Evaluation {
  using Call = std::pair<logic::Function, std::vector<Integer>>;
  std::map<Call, Integer> table;

  Call call(Atom atom) const {
    Call made = {atom->function, {}};
    for (const Term arg : atom->args) made.second.push_back(value(arg));
    return made;
  }

  Integer value(Atom atom) const {
    if (atom->kind == AtomKind::Choice) return value(atom->args[holds(atom->condition) ? 0 : 1]);
    const Call made = call(atom);
    if (atom->kind == AtomKind::Apply) return table.contains(made) ? table.at(made) : 0;
    const Integer &a = made.second[0], &b = made.second[1];
    if (atom->kind == AtomKind::BitAnd) return a & b;
    if (atom->kind == AtomKind::BitXor) return a ^ b;
    const Integer rest = (a % b + b) % b;
    return atom->kind == AtomKind::Remainder ? rest : Integer((a - rest) / b);
  }

  Integer value(Term term) const {
    Integer total = term->constant;
    for (const auto& [monomial, coefficient] : term->summands) {
      Integer product = coefficient;
      for (const Atom factor : monomial->factors) product *= value(factor);
      total += product;
    }
    return total;
  }

  bool holds(Formula formula) const {
    if (formula.is_inequality()) return (value(formula->term) >= 0) != formula.negated();
    return all_hold(formula->parts) != formula.negated();
  }

  bool all_hold(const std::vector<Formula>& formulas) const {
    return std::ranges::all_of(formulas, [&](Formula formula) { return holds(formula); });
  }
};

// The solver's point, with the inner applications first.
Evaluation evaluation_at(const solver::Problem& problem) {
  std::vector<Atom> atoms = problem.atoms();
  std::ranges::stable_sort(atoms, {}, &logic::Node::depth);
  solver::Valuation point = problem.point();
  Evaluation evaluation;
  for (const Atom atom : atoms) {
    if (atom->kind == AtomKind::Apply) evaluation.table.emplace(evaluation.call(atom), point.linear(atom));
  }
  return evaluation;
}

bool some_values_meet(const std::vector<Formula>& formulas, Evaluation& evaluation, int variable = 0) {
  if (variable == RandomFormulas::kVariables) return evaluation.all_hold(formulas);
  for (int value = RandomFormulas::kLeast; value <= RandomFormulas::kMost; ++value) {
    evaluation.table[{{logic::Role::Cell, variable}, {}}] = value;
    if (some_values_meet(formulas, evaluation, variable + 1)) return true;
  }
  return false;
}

struct Tally {
  int refuted = 0, satisfied = 0, undecided = 0;  // the last by either solver
};

void compare(Feature feature, unsigned seed, Tally& tally) {
  constexpr int64_t kSteps = 30'000;
  INFO("feature " << static_cast<int>(feature) << ", seed " << seed);
  logic::Store store;
  const bool is_bounded = seed % 4 != 0;
  const std::vector<Formula> formulas = RandomFormulas(store, feature, seed).problem(is_bounded);
  const auto premise = [&](const logic::Step& step) { return formulas[step.index(0, formulas.size())]; };
  solver::Problem problem(premise, kSteps);
  for (size_t i = 0; i < formulas.size(); ++i) problem.assume({logic::Rule::Facts, {}, {i}}, solver::Origin::Premise);
  NoPremises instantiator;
  const Outcome outcome = problem.solve(instantiator, {});
  const smt::Judgement judgement = outcome == Outcome::GaveUp ? smt::Judgement() : smt::judge(formulas);
  ++(judgement.answer == Answer::Unknown ? tally.undecided
     : outcome == Outcome::Refuted       ? tally.refuted
                                         : tally.satisfied);
  if (outcome == Outcome::GaveUp) return;
  if (outcome == Outcome::Satisfied) {
    CHECK(judgement.answer != Answer::Unsatisfiable);
    CHECK(evaluation_at(problem).all_hold(formulas));
    return;
  }
  CHECK(judgement.answer != Answer::Satisfiable);
  CHECK_NOTHROW(logic::replay(problem.proof(), premise));
  if (is_bounded) {
    // The core must be as contradictory as the whole.
    std::vector<Formula> core;
    for (const size_t i : judgement.core) core.push_back(formulas.at(i));
    Evaluation evaluation;
    CHECK_FALSE(some_values_meet(judgement.answer == Answer::Unsatisfiable ? core : formulas, evaluation));
  }
}

TEST_CASE("the solver agrees with Z3 on random formulas") {
  const Feature feature = GENERATE(Feature::Linear, Feature::Division, Feature::Choice, Feature::Function,
                                   Feature::Bits, Feature::Product, Feature::All);
  const auto cases = static_cast<int>(setting("KVERIFY_SOLVER_CASES", 40));
  Tally tally;
  for (int seed = 0; seed < cases; ++seed) compare(feature, seed, tally);
  INFO("feature " << static_cast<int>(feature));
  CHECK(tally.refuted >= cases / 10);
  CHECK(tally.satisfied >= cases / 10);
  CHECK(tally.undecided <= cases / 3);
}

TEST_CASE("Z3's model of a large bit operation is not believed unless it is right") {
  logic::Store store;
  const Term a = store.apply({logic::Role::Cell, 0}), b = store.apply({logic::Role::Cell, 1});
  const auto exceeds = [&](int low, int high) {
    return smt::judge({inside(a, {low, high}), inside(b, {low, high}), less(a, bit_and(a, b))}).answer;
  };
  CHECK(exceeds(0, 31) == Answer::Unsatisfiable);
  CHECK(exceeds(1 << 20, 1 << 21) == Answer::Unknown);
}

}  // namespace
}  // namespace kv::test
