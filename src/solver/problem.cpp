#include "solver/problem.hpp"

#include <algorithm>

#include "solver/products.hpp"

namespace kv::solver {

using logic::Atom;
using logic::AtomKind;
using logic::Formula;
using logic::Term;

Formula Problem::premise(const logic::Step& step) {
  constexpr size_t kPremiseCost = 20;
  budget_.spend(kPremiseCost);
  return premises_(step);
}

void Problem::assume(const logic::Step& step, Formula formula, Origin origin) {
  if (formula.is_true() || !assumed_ids_.insert(formula.id()).second) return;
  assumed_.push_back(formula);
  refuter_.add(step, {formula}, {origin});
}

bool Problem::add_lemma(const logic::Step& step, Formula lemma) {
  if (lemma.is_true() || !assumed_ids_.insert(lemma.id()).second) return false;
  refuter_.add(step, {lemma}, {Origin::Unfolding});
  return true;
}

bool Problem::define(Atom atom) {
  const Term term = atom->store->term(atom);
  return add_lemma({.rule = "definition", .terms = {term}}, logic::definition(term));
}

// The arms of a choice wait until one is taken, and bits until they are wrong.
void Problem::notice(Instantiator& instantiator, Term term) {
  for (const logic::Summand& summand : term->summands) {
    for (const Atom atom : summand.monomial->factors) {
      if (!noticed_.insert(atom).second) continue;
      atoms_.push_back(atom);
      instantiator.notice(*this, atom);
      if (atom->kind != AtomKind::Apply && atom->kind != AtomKind::BitAnd) define(atom);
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

bool Problem::repair_functions(Valuation& point) {
  std::map<std::tuple<AtomKind, std::string_view, std::vector<Integer>>, Atom> by_arguments;
  std::vector<std::pair<Atom, Atom>> clashes;
  std::vector<Atom> wrong_bits;
  for (const Atom atom : atoms_) {
    // For a constant divisor, the definitions give congruence.
    const bool divides_by_constant =
        (atom->kind == AtomKind::Quotient || atom->kind == AtomKind::Remainder) && atom->args[1].is_constant();
    if (atom->args.empty() || atom->kind == AtomKind::Choice || divides_by_constant) continue;
    std::vector<Integer> args;
    for (const Term arg : atom->args) args.push_back(point.linear(arg));
    if (atom->kind == AtomKind::BitAnd && point.linear(atom) != (args[0] & args[1])) wrong_bits.push_back(atom);
    const Atom first = by_arguments.try_emplace({atom->kind, atom->name, std::move(args)}, atom).first->second;
    if (point.linear(first) != point.linear(atom)) clashes.emplace_back(first, atom);
  }
  bool added = false;
  for (const auto& [first, second] : clashes) {
    const std::vector<Term> pair = {first->store->term(first), first->store->term(second)};
    added = add_lemma({.rule = "congruence", .terms = pair}, logic::congruence(pair[0], pair[1])) || added;
  }
  for (const Atom atom : wrong_bits) added = define(atom) || added;
  return added;
}

bool Problem::repair_products(Valuation& point) {
  bool added = false;
  for (const auto& [p, q] : product_lemmas(assertions_, point, budget_)) {
    if (!products_.insert(std::minmax({p.id(), q.id()})).second) continue;
    refuter_.add({"product", {p, q}}, logic::product(p, q), {Origin::Factor, Origin::Factor, Origin::Product});
    added = true;
  }
  return added;
}

Outcome Problem::search(Instantiator& instantiator, const Deadline& deadline) {
  constexpr int kSplitsPerRound = 40;
  constexpr int kProductRoundsBetweenGuesses = 4;
  for (int product_rounds = 0;;) {
    check_deadline(deadline);
    if (refuter_.refute(0)) return Outcome::Refuted;
    if (notice_new_atoms(instantiator)) continue;
    if (!refuter_.is_integral()) {
      if (refuter_.refute(kSplitsPerRound)) return Outcome::Refuted;
      if (notice_new_atoms(instantiator)) continue;
    }
    Valuation at = point();
    if (refuter_.is_integral() && repair_functions(at)) continue;
    if (instantiator.refine(*this, at, false)) continue;
    const bool spurious = std::ranges::any_of(assumed_, [&](Formula formula) { return at.actual(formula) == false; });
    const bool guess_first = !spurious || ++product_rounds % kProductRoundsBetweenGuesses == 0;
    if (guess_first && instantiator.refine(*this, at, true)) continue;
    if (!spurious) return Outcome::Satisfied;
    if (repair_products(at) || !refuter_.is_integral()) continue;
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
