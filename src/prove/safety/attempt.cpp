#include "prove/safety/attempt.hpp"

#include <algorithm>
#include <utility>

#include "checker/logic/traversal.hpp"
#include "checker/safety/premises.hpp"
#include "prove/safety/inversion.hpp"
#include "prove/safety/recurrences.hpp"

namespace kv::prover {

using checker::Axiom;
using logic::Atom;
using logic::AtomKind;
using logic::Formula;
using logic::Step;
using logic::Term;
using solver::Origin;
using solver::Valuation;
using Form = checker::Obligation::Form;

namespace {

// An instance may mention new applications, which call for more instances without end.
constexpr int kMaxInstancesOfAnAxiom = 16;

bool is_useful(Formula premise, Valuation& point, bool speculate) {
  const std::optional<bool> holds = point.actual(premise);
  return holds ? !*holds : speculate;
}

bool is_ground(const Axiom& axiom) { return axiom.loop < 0 && axiom.variables.empty(); }

bool is_nonlinear(Formula formula) {
  return formula.is_inequality() ? degree(formula->term) > 1 : std::ranges::any_of(formula->parts, is_nonlinear);
}

Step axiom_step(size_t index, std::vector<Term> values = {}) {
  return {logic::Rule::Axiom, {}, {index}, std::move(values)};
}

}  // namespace

bool is_evident(const checker::Model& model, const checker::Obligation& obligation, int64_t steps,
                const solver::Deadline& deadline, Paths* paths) {
  return obligation.goal.is_false() ||
         Attempt(model, obligation, steps, paths).run(deadline) == solver::Outcome::Refuted;
}

Attempt::Attempt(const checker::Model& model, const checker::Obligation& obligation, int64_t steps, Paths* paths)
    : model_(model),
      obligation_(obligation),
      paths_(paths),
      problem_([&](const Step& step) { return checker::premise(model, obligation, step); }, steps,
               obligation.form == Form::Coverage ? solver::Splits::Rows : solver::Splits::RowsAndDigits),
      axiom_count_(std::min(obligation.axiom_count, model.axioms.size())),
      instances_assumed_(axiom_count_) {}

solver::Outcome Attempt::run(const solver::Deadline& deadline) {
  try {
    problem_.assume({logic::Rule::Goal}, Origin::Premise);
    problem_.assume({logic::Rule::Facts}, Origin::Premise);
  } catch (const solver::OutOfSteps&) {
    return solver::Outcome::GaveUp;
  }
  return problem_.solve(*this, deadline);
}

logic::Arithmetic& Attempt::arithmetic() {
  if (!arithmetic_) arithmetic_ = model_.arithmetic;
  return *arithmetic_;
}

void Attempt::notice(solver::Problem& problem, Atom atom) {
  if (atom->kind != AtomKind::Apply) return;
  problem.assume({.rule = logic::Rule::Range, .terms = {model_.store->term(atom)}}, Origin::Unfolding);
  has_values_ = has_values_ || atom->function.tells_progress() || atom->has_role(logic::Role::Vote) ||
                (atom->has_role(logic::Role::Argument) && !atom->args.empty());
  if (!atom->function.is_pure()) return;
  for (size_t i = 0; i < axiom_count_; ++i) {
    const Axiom& axiom = model_.axioms[i];
    if (!is_ground(axiom) || is_nonlinear(axiom.body)) continue;
    if (logic::contains(axiom.body, [&](Atom each) {
          return each == atom || (atom->has_role(logic::Role::Argument) && each->applies(atom->function));
        }))
      problem.assume(axiom_step(i), Origin::Premise);
  }
}

bool Attempt::offer_axiom(size_t index, const Binding& values, Valuation& point, bool speculate) {
  // A crossing is there to be such an instance.
  const bool is_awaited = std::ranges::any_of(values, [](Term value) {
    return value.as_atom() != nullptr && value.as_atom()->has_role(logic::Role::Crossing);
  });
  if (instances_assumed_[index] >= kMaxInstancesOfAnAxiom && !is_awaited) return false;
  std::vector<int> key = {static_cast<int>(index)};
  for (const Term value : values) key.push_back(value.id());
  auto known = axiom_instances_.find(key);
  if (known == axiom_instances_.end())
    known = axiom_instances_.emplace(key, problem_.premise(axiom_step(index, values))).first;
  if (problem_.is_assumed(known->second) || !is_useful(known->second, point, speculate)) return false;
  ++instances_assumed_[index];
  problem_.assume(axiom_step(index, values), known->second, Origin::Unfolding);
  return true;
}

// Bindings under which the axiom's buffer reads are ones that the problem has.
std::vector<Attempt::Binding> Attempt::matches(const Axiom& axiom) {
  constexpr size_t kMaxBindings = 200;
  std::vector<Term> unknowns;
  logic::Substitution renamed;
  for (const Term variable : axiom.variables) {
    unknowns.push_back(model_.store->apply(variable.as_atom()->function.as(logic::Copy::Unknown)));
    renamed.bind(variable, unknowns.back());
  }
  std::vector<Atom> patterns;
  logic::AtomWalk([&](Atom atom) {
    if (atom->kind == AtomKind::Apply && !atom->args.empty()) patterns.push_back(atom);
    return true;
  })(renamed(axiom.body));

  std::vector<Binding> bindings = {Binding(unknowns.size())};
  for (const Atom pattern : patterns) {
    const std::vector<Binding> before = bindings;
    for (const Atom read : problem_.atoms()) {
      if (!read->applies(pattern->function) || read->args.size() != pattern->args.size()) continue;
      std::vector<Equation> equations;
      for (size_t i = 0; i < read->args.size(); ++i) equations.push_back({pattern->args[i], read->args[i]});
      for (const Solution& solution : invert(unknowns, equations, model_.store->truth(true), arithmetic())) {
        for (Binding binding : before) {
          for (size_t i = 0; i < binding.size(); ++i) binding[i] = binding[i] ? binding[i] : solution[i];
          if (bindings.size() < kMaxBindings && std::ranges::count(bindings, binding) == 0) bindings.push_back(binding);
        }
      }
    }
  }
  bindings.erase(bindings.begin());
  for (Binding& binding : bindings) std::ranges::replace(binding, Term(), model_.store->constant(0));
  return bindings;
}

bool Attempt::refine_contract(size_t index, Valuation& point, bool speculate) {
  const Axiom& axiom = model_.axioms[index];
  bool added = false;
  if (!is_ground(axiom)) {
    for (const Binding& binding : matches(axiom)) added = offer_axiom(index, binding, point, speculate) || added;
    return added;
  }
  if (problem_.is_assumed(axiom.body)) return false;
  // A bound on a product of sizes matters where one of them is multiplied.
  const auto multiplies = [&](Atom size) {
    return std::ranges::any_of(problem_.assertions(), [&](const solver::Assertion& assertion) {
      return std::ranges::any_of(assertion.inequality->term->summands, [&](const logic::Summand& summand) {
        return summand.monomial->factors.size() > 1 && std::ranges::count(summand.monomial->factors, size) > 0;
      });
    });
  };
  const bool bounds_a_value = obligation_.property == Property::Overflow || obligation_.property == Property::Launch;
  if (point.actual(axiom.body) != false && !(bounds_a_value && logic::contains(axiom.body, multiplies))) return false;
  problem_.assume(axiom_step(index), Origin::Premise);
  return true;
}

// An exit is compared with iterations and with other exits: those are the iterations worth asking about.
bool Attempt::refine_exit(size_t index, Valuation& point, bool speculate) {
  const Axiom& axiom = model_.axioms[index];
  if (axiom.needs_termination && !obligation_.assumes_termination()) return false;
  const checker::Loop& loop = model_.loops[axiom.loop];
  const Atom pattern = loop.exit.as_atom();
  std::vector<Atom> exits;
  std::map<int, std::vector<Term>> comparisons;
  std::set<int> visited;
  const std::function<void(Formula)> collect = [&](Formula formula) {
    if (!visited.insert(formula->id).second) return;
    std::ranges::for_each(formula->parts, collect);
    if (!formula.is_inequality()) return;
    for (const auto& [monomial, coefficient] : formula->term->summands) {
      const Atom atom = monomial->factors[0];
      if (!atom->applies(pattern->function) || monomial->factors.size() > 1 || abs(coefficient) != 1) continue;
      if (std::ranges::count(exits, atom) == 0) exits.push_back(atom);
      comparisons[atom->id].push_back(model_.store->term(atom) - formula->term * coefficient);
    }
  };
  collect(obligation_.goal);
  std::ranges::for_each(witnesses_assumed_, collect);
  const logic::Function ends = {logic::Role::Ends, loop.statement};
  for (const Atom atom : problem_.atoms()) {
    if (!atom->applies(pattern->function) && !atom->applies(ends)) continue;
    const Atom exit = model_.store->apply(pattern->function, atom->args).as_atom();
    if (std::ranges::count(exits, exit) == 0) exits.push_back(exit);
  }
  for (const Atom atom : exits) {
    const Term exit = model_.store->term(atom);
    std::vector<Term> iterations;
    for (const Term compared : comparisons[atom->id])
      iterations.insert(iterations.end(), {compared - 1, compared, compared - 2});
    for (const Atom other : exits) iterations.push_back(other == atom ? exit - 1 : model_.store->term(other));
    iterations.push_back(model_.store->constant(0));
    logic::Substitution placed;
    for (size_t i = 0; i < atom->args.size(); ++i) placed.bind(pattern->args[i], atom->args[i]);
    // A test such as `i != end` fails in just one iteration, which the loop cannot pass.
    for (const Formula part : loop.continues.is_conjunction() ? loop.continues->parts : std::vector{loop.continues}) {
      for (const Formula side : part->parts) {
        const std::optional<Term> turn = side.is_inequality() ? turning_point(side, loop.iteration) : std::nullopt;
        if (turn) iterations.push_back(placed(*turn));
      }
    }
    for (const Formula test : sentinel_tests(loop)) {
      if (const std::optional<Term> turn = turning_point(test, loop.iteration)) iterations.push_back(placed(*turn));
    }
    Binding values = placed(axiom.variables);
    for (const Term iteration : iterations) {
      values.back() = iteration;
      if (offer_axiom(index, values, point, speculate)) return true;
    }
  }
  return false;
}

// Relates each two totals that the problem has, and each to the empty one.
bool Attempt::refine_total(size_t index, Valuation& point, bool speculate) {
  std::vector<Atom> totals;
  std::ranges::copy_if(problem_.atoms(), std::back_inserter(totals), [&](Atom atom) {
    return atom->applies({logic::Role::Total, model_.axioms[index].series});
  });
  const auto offer = [&](Binding values, Term few, Term many) {
    values.back() = few;
    values.push_back(many);
    return offer_axiom(index, values, point, speculate);
  };
  bool added = false;
  for (const Atom total : totals) {
    const Term count = total->args.back();
    added = offer(total->args, count * 0, count) || added;
    for (const Atom other : totals) added = (other != total && offer(total->args, count, other->args.back())) || added;
  }
  return added;
}

bool Attempt::refine_witnesses(Candidate& candidate, Valuation& point, bool speculate) {
  if (candidate.needs && !is_useful(!*candidate.needs, point, speculate)) return false;
  if (!candidate.step) {
    if (candidate.grow) {
      problem_.spend(candidate.cost);
      candidate.children = std::exchange(candidate.grow, nullptr)();
    }
    return std::ranges::any_of(candidate.children,
                               [&](Candidate& child) { return refine_witnesses(child, point, speculate); });
  }
  if (!candidate.premise) candidate.premise = problem_.premise(*candidate.step);
  if (problem_.is_assumed(*candidate.premise) || !is_useful(*candidate.premise, point, speculate)) return false;
  problem_.assume(*candidate.step, *candidate.premise, Origin::Premise);
  witnesses_assumed_.push_back(*candidate.premise);
  return true;
}

bool Attempt::refine(solver::Problem& /*problem*/, Valuation& point, bool speculate) {
  bool added = has_values_ && !ignores_values_ && axiom_count_ == model_.axioms.size() &&
               values_.refine(setting(), problem_, point, speculate);
  for (size_t i = 0; i < axiom_count_; ++i) {
    const Axiom& axiom = model_.axioms[i];
    const auto way = axiom.is_of_contract() ? &Attempt::refine_contract
                     : axiom.loop >= 0      ? &Attempt::refine_exit
                                            : &Attempt::refine_total;
    added = (this->*way)(i, point, speculate) || added;
  }
  if (added || obligation_.form == Form::Plain || paths_ == nullptr) return added;
  // A point that a witness already rules out has a wrong product in it; another witness would not mend that.
  const auto rules_out = [&](Formula premise) { return point.actual(premise) == false; };
  if (std::ranges::any_of(witnesses_assumed_, rules_out)) return false;
  if (std::exchange(observers_used_, values_.observers().size()) < values_.observers().size()) witnesses_.reset();
  if (!witnesses_) witnesses_ = witnesses(setting());
  if (refine_witnesses(*witnesses_, point, speculate)) return true;
  return speculate && (obligation_.form == Form::Ready || obligation_.form == Form::Coverage) &&
         search_for_writer(point);
}

bool Attempt::search_for_writer(Valuation& point) {
  constexpr int kStepsForAWriter = 5000;
  // Where the cells depend on sizes, each search finds one more, and there is no end to them.
  const bool endless =
      std::ranges::any_of(obligation_.cell, [&](Term index) { return point.actual(index) > Integer(1 << 12); });
  if (endless || point.actual(obligation_.goal) == false) return false;
  const WriterSearch search = [&](Formula hits, const Binding& unknowns) -> std::optional<std::vector<Integer>> {
    if (hits.is_false()) return std::nullopt;
    problem_.spend(kStepsForAWriter / 5);
    const checker::Obligation question = {.goal = hits, .facts = model_.store->truth(true), .axiom_count = 0};
    Attempt attempt(model_, question, kStepsForAWriter);
    if (attempt.run({}) != solver::Outcome::Satisfied) return std::nullopt;
    Valuation answer = attempt.problem().point();
    std::vector<Integer> values;
    for (const Term unknown : unknowns) values.push_back(answer.linear(unknown));
    return values;
  };
  Candidate searched = searched_witnesses(setting(), point, search);
  return refine_witnesses(searched, point, true);
}

}  // namespace kv::prover
