#include "prove/safety/second_opinion.hpp"

#include <unordered_set>

#include "checker/logic/traversal.hpp"
#include "checker/safety/premises.hpp"

namespace kv::prover {
namespace {

// Offers no premise: the core is enough, and more would only lead the search astray again.
class CoreOnly final : public solver::Instantiator {
 public:
  explicit CoreOnly(logic::Arithmetic ranges) : ranges_(std::move(ranges)) {}
  void notice(solver::Problem& /*problem*/, logic::Atom /*atom*/) override {}
  logic::Interval range(logic::Term term) override { return ranges_.range(term); }
  bool refine(solver::Problem& /*problem*/, solver::Valuation& /*point*/, bool /*speculate*/) override { return false; }

 private:
  logic::Arithmetic ranges_;
};

}  // namespace

// The search takes these only as it comes to need them.
void SecondOpinion::add_ground_premises() {
  const auto add = [&](const logic::Step& step, solver::Origin origin) {
    premises_.push_back({step, checker::premise(model_, obligation_, step), origin});
  };
  add({logic::Rule::Goal}, solver::Origin::Premise);
  add({logic::Rule::Facts}, solver::Origin::Premise);
  for (size_t i = 0; i < std::min(obligation_.axiom_count, model_.axioms.size()); ++i) {
    const checker::Axiom& axiom = model_.axioms[i];
    if (axiom.loop < 0 && axiom.variables.empty()) add({logic::Rule::Axiom, {}, {i}}, solver::Origin::Premise);
  }
  std::vector<logic::Term> applications;
  logic::AtomWalk note([&](logic::Atom atom) {
    if (atom->kind == logic::AtomKind::Apply) applications.push_back(model_.store->term(atom));
    return true;
  });
  for (const solver::Assumption& premise : premises_) note(premise.formula);
  for (const logic::Term term : applications) add({logic::Rule::Range, {}, {}, {term}}, solver::Origin::Unfolding);
}

const smt::Judgement& SecondOpinion::judgement() {
  if (judgement_) return *judgement_;
  add_ground_premises();
  std::vector<logic::Formula> formulas;
  std::unordered_set<int> seen;
  for (size_t i = 0; i < premises_.size(); ++i) {
    const logic::Formula whole = premises_[i].formula;
    for (const logic::Formula part : whole.is_conjunction() ? whole->parts : std::vector{whole}) {
      if (!seen.insert(part.id()).second) continue;
      parts_.push_back({i, part});
      formulas.push_back(part);
    }
  }
  return judgement_.emplace(smt::judge(formulas));
}

std::optional<logic::Proof> SecondOpinion::proof(int64_t steps, const solver::Deadline& deadline) {
  solver::check_deadline(deadline);
  if (judgement().answer != smt::Answer::Unsatisfiable) return std::nullopt;
  solver::Problem problem([](const logic::Step&) -> logic::Formula { throw logic::BadStep("no premise is on offer"); },
                          steps);
  try {
    for (const size_t i : judgement().core)
      problem.assume({logic::Rule::Facts, {}, {i}}, parts_[i].formula, premises_[parts_[i].premise].origin);
  } catch (const solver::OutOfSteps&) {
    return std::nullopt;
  }
  CoreOnly instantiator(model_.arithmetic);
  if (problem.solve(instantiator, deadline) != solver::Outcome::Refuted) return std::nullopt;
  return from_whole_premises(problem.proof());
}

// In `from_parts`, a step `facts` holds the number of a part. It becomes the steps that draw the part from its premise.
logic::Proof SecondOpinion::from_whole_premises(const logic::Proof& from_parts) const {
  logic::Proof proof;
  std::vector<size_t> moved_to;
  std::map<size_t, size_t> stated_at;  // by premise
  for (logic::Step step : from_parts) {
    if (step.rule == logic::Rule::Resolve) {
      for (Integer& cited : step.numbers) cited = moved_to.at(cited.get_ui());
    } else if (step.rule == logic::Rule::Facts) {
      const Part& part = parts_.at(step.numbers.at(0).get_ui());
      const solver::Assumption& premise = premises_[part.premise];
      const auto [stated, is_new] = stated_at.try_emplace(part.premise, proof.size());
      if (is_new) proof.push_back(premise.step);
      step = {logic::Rule::Resolve, {part.formula}, {stated->second}};
      if (part.formula != premise.formula) {
        step.numbers.emplace_back(proof.size());
        proof.push_back({logic::Rule::Part, {premise.formula, part.formula}});
      }
    }
    moved_to.push_back(proof.size());
    proof.push_back(std::move(step));
  }
  return proof;
}

std::string SecondOpinion::text(const solver::Deadline& deadline) {
  smt::Answer answer = smt::Answer::Unknown;
  try {
    if (!judgement_) solver::check_deadline(deadline);
    answer = judgement().answer;
  } catch (const solver::OutOfTime&) {
    return "no time was left to ask Z3 about it";
  } catch (const logic::TooLarge&) {
    return "it is too large to ask Z3 about";
  }
  if (answer == smt::Answer::Unsatisfiable) return "it looks true: Z3 finds that it holds, but Z3's word is no proof";
  if (answer == smt::Answer::Unknown) return "Z3 cannot tell either whether it is true";
  return "it looks false: Z3 finds values that break it and meet all that the search had learned";
}

}  // namespace kv::prover
