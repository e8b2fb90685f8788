#include "prove/solver/problem.hpp"

#include <algorithm>

#include "checker/logic/traversal.hpp"
#include "prove/solver/products.hpp"
#include "prove/solver/xor_lemmas.hpp"

namespace kv::solver {

using logic::Atom;
using logic::AtomKind;
using logic::Formula;
using logic::Term;

namespace {

bool is_bitwise(Atom atom) { return atom->kind == AtomKind::BitAnd || atom->kind == AtomKind::BitXor; }

}  // namespace

Formula Problem::premise(const logic::Step& step) {
  constexpr size_t kPremiseCost = 20;
  budget_.spend(kPremiseCost);
  return premises_(step);
}

void Problem::assume(const logic::Step& step, Formula formula, Origin origin) {
  if (formula.is_true() || !assumed_ids_.insert(formula.id()).second) return;
  assumptions_.push_back({step, formula, origin});
  refuter_.add(step, {formula}, {origin});
}

std::vector<Formula> Problem::assumed() const {
  std::vector<Formula> formulas;
  formulas.reserve(assumptions_.size());
  for (const Assumption& assumption : assumptions_) formulas.push_back(assumption.formula);
  return formulas;
}

bool Problem::add_lemma(const logic::Step& step) {
  const Formula lemma = logic::conclusion(step, {}, premises_)[0];
  if (lemma.is_true() || !assumed_ids_.insert(lemma.id()).second) return false;
  refuter_.add(step, {lemma}, {Origin::Unfolding});
  return true;
}

bool Problem::define(Atom atom) {
  return add_lemma({.rule = logic::Rule::Definition, .terms = {atom->store->term(atom)}});
}

// The arms of a choice wait until one is taken, and bits until they are wrong.
void Problem::notice(Instantiator& instantiator, Term term) {
  for (const logic::Summand& summand : term->summands) {
    for (const Atom atom : summand.monomial->factors) {
      if (!noticed_.insert(atom).second) continue;
      atoms_.push_back(atom);
      instantiator.notice(*this, atom);
      if (atom->kind != AtomKind::Apply && !is_bitwise(atom)) define(atom);
      if (atom->kind == AtomKind::Choice) continue;
      for (const Term arg : atom->args) notice(instantiator, arg);
    }
  }
}

bool Problem::notice_new_atoms(Instantiator& instantiator) {
  const size_t before = assumed_ids_.size();
  assertions_ = refuter_.assertions();
  budget_.spend(1 + assertions_.size() / 8);
  for (const Assertion& assertion : assertions_) notice(instantiator, assertion.inequality->term);
  return assumed_ids_.size() > before;
}

// A formula cannot be judged at a point that lacks one of its sizes or scalars, or the round of a ring.
bool Problem::notice_missing_arguments(Instantiator& instantiator, Valuation& point) {
  std::vector<Atom> missing;
  logic::AtomWalk look([&](Atom atom) {
    const bool is_wanted = atom->has_role(logic::Role::Argument) || atom->has_role(logic::Role::Round);
    if (is_wanted && atom->args.empty() && !noticed_.contains(atom)) missing.push_back(atom);
    return true;
  });
  for (const Assumption& each : assumptions_) {
    if (!point.actual(each.formula)) look(each.formula);
  }
  for (const Atom atom : missing) notice(instantiator, atom->store->term(atom));
  return !missing.empty();
}

bool Problem::repair_congruence(Valuation& point) {
  std::map<std::tuple<AtomKind, logic::Function, std::vector<Integer>>, Atom> by_arguments;
  bool added = false;
  for (const Atom atom : atoms_) {
    // For a constant divisor, the definitions give congruence.
    const bool divides_by_constant =
        (atom->kind == AtomKind::Quotient || atom->kind == AtomKind::Remainder) && atom->args[1].is_constant();
    if (atom->args.empty() || atom->kind == AtomKind::Choice || divides_by_constant) continue;
    std::vector<Integer> args;
    for (const Term arg : atom->args) args.push_back(point.linear(arg));
    const Atom first = by_arguments.try_emplace({atom->kind, atom->function, std::move(args)}, atom).first->second;
    if (point.linear(first) == point.linear(atom)) continue;
    added =
        add_lemma({.rule = logic::Rule::Congruence, .terms = {first->store->term(first), atom->store->term(atom)}}) ||
        added;
  }
  return added;
}

bool Problem::repair_bits(Instantiator& instantiator, Valuation& point) {
  const auto range = [&](Term term) { return instantiator.range(term); };
  bool added = false;
  for (const logic::Step& step : xor_lemmas(atoms_, point, range)) added = add_lemma(step) || added;
  if (added) return true;
  for (const Atom atom : atoms_) {
    if (!is_bitwise(atom)) continue;
    const Integer a = point.linear(atom->args[0]);
    const Integer b = point.linear(atom->args[1]);
    if (point.linear(atom) != (atom->kind == AtomKind::BitAnd ? Integer(a & b) : Integer(a ^ b)))
      added = define(atom) || added;
  }
  return added;
}

bool Problem::repair_products(Valuation& point) {
  bool added = false;
  for (const logic::Step& step : quotient_lemmas(atoms_)) added = add_lemma(step) || added;
  if (added) return true;
  for (const auto& [p, q] : product_lemmas(assertions_, point, budget_)) {
    if (!products_.insert(std::minmax({p.id(), q.id()})).second) continue;
    refuter_.add({logic::Rule::Product, {p, q}}, logic::product(p, q),
                 {Origin::Factor, Origin::Factor, Origin::Product});
    added = true;
  }
  return added;
}

Outcome Problem::search(Instantiator& instantiator, const Deadline& deadline) {
  constexpr int kSplitsPerRound = 40;
  constexpr int kProductRoundsBetweenGuesses = 10;
  constexpr int kManyChoices = 12;
  size_t atoms_at_last_try = kManyChoices;
  for (int product_rounds = 0;;) {
    check_deadline(deadline);
    if (refuter_.refute(0)) return Outcome::Refuted;
    // Choices can unfold for long, though their bounds and a product would do.
    if (atoms_.size() >= 2 * atoms_at_last_try) {
      atoms_at_last_try = atoms_.size();
      const auto is_choice = [](Atom atom) { return atom->kind == AtomKind::Choice; };
      assertions_ = refuter_.assertions();
      Valuation early = point();
      if (std::ranges::count_if(atoms_, is_choice) >= kManyChoices && repair_products(early)) continue;
    }
    if (notice_new_atoms(instantiator)) continue;
    if (!refuter_.is_integral()) {
      if (refuter_.refute(kSplitsPerRound)) return Outcome::Refuted;
      if (notice_new_atoms(instantiator)) continue;
    }
    Valuation at = point();
    if (refuter_.is_integral() && repair_congruence(at)) continue;
    if (instantiator.refine(*this, at, false)) continue;
    const bool spurious =
        std::ranges::any_of(assumptions_, [&](const Assumption& each) { return at.actual(each.formula) == false; });
    const bool guess_first = !spurious || ++product_rounds % kProductRoundsBetweenGuesses == 0;
    if (guess_first && instantiator.refine(*this, at, true)) continue;
    if (!spurious && notice_missing_arguments(instantiator, at)) continue;
    if (!spurious) return Outcome::Satisfied;
    const bool mended_bits = refuter_.is_integral() && repair_bits(instantiator, at);
    if (repair_products(at) || mended_bits || !refuter_.is_integral()) continue;
    if (!instantiator.refine(*this, at, true)) return Outcome::GaveUp;
  }
}

Outcome Problem::solve(Instantiator& instantiator, const Deadline& deadline) {
  try {
    return search(instantiator, deadline);
  } catch (const OutOfSteps&) {
    return Outcome::GaveUp;
  }
}

}  // namespace kv::solver
