#include "checker/logic/traversal.hpp"

#include <algorithm>

namespace kv::logic {

void Substitution::bind(Term from, Term to) {
  if (const Atom atom = from.as_atom(); atom != nullptr && from != to) atoms_[atom] = to;
}

Term Substitution::replace(Atom atom) {
  if (const auto found = atoms_.find(atom); found != atoms_.end()) return found->second;
  std::vector<Term> args = (*this)(atom->args);
  Term result;
  if (atom->kind == AtomKind::Choice) {
    const Formula condition = (*this)(atom->condition);
    if (condition != atom->condition || args != atom->args) result = choice(condition, args[0], args[1]);
  } else if (args != atom->args) {
    result = atom->kind == AtomKind::Apply ? atom->store->apply(atom->function, std::move(args))
                                           : atom->store->operation(atom->kind, args[0], args[1]);
  }
  return atoms_[atom] = result;
}

Term Substitution::operator()(Term term) {
  Store& store = *term->store;
  store.spend(term->summands.size());
  const auto changes = [&](const Summand& summand) {
    return std::ranges::any_of(summand.monomial->factors, [&](Atom atom) { return static_cast<bool>(replace(atom)); });
  };
  if (std::ranges::none_of(term->summands, changes)) return term;

  Integer constant = term->constant;
  std::vector<Summand> summands;
  for (const Summand& summand : term->summands) {
    if (!changes(summand)) {
      summands.push_back(summand);
      continue;
    }
    Term product;
    for (const Atom atom : summand.monomial->factors) {
      const Term factor = replace(atom) ? replace(atom) : store.term(atom);
      product = product ? product * factor : factor;
    }
    constant += summand.coefficient * product->constant;
    for (const Summand& part : product->summands) {
      summands.push_back({part.monomial, part.coefficient * summand.coefficient});
    }
  }
  return store.sum(std::move(constant), std::move(summands));
}

Formula Substitution::operator()(Formula formula) {
  if (formula.negated()) return !(*this)(!formula);
  if (const auto found = formulas_.find(formula.id()); found != formulas_.end()) return found->second;
  Formula result = formula;
  if (formula.is_inequality()) {
    if (const Term term = (*this)(formula->term); term != formula->term) result = nonnegative(term);
  } else {
    std::vector<Formula> parts = formula->parts;
    for (Formula& part : parts) part = (*this)(part);
    if (parts != formula->parts) result = formula->store->all(parts);
  }
  return formulas_[formula.id()] = result;
}

std::vector<Term> Substitution::operator()(std::vector<Term> terms) {
  for (Term& term : terms) term = (*this)(term);
  return terms;
}

void AtomWalk::operator()(Term term) {
  term->store->spend(term->summands.size());
  for (const Summand& summand : term->summands) {
    for (const Atom atom : summand.monomial->factors) {
      if (!seen_.insert(atom).second || !visit_(atom)) continue;
      if (atom->kind == AtomKind::Choice) (*this)(atom->condition);
      for (const Term arg : atom->args) (*this)(arg);
    }
  }
}

void AtomWalk::operator()(Formula formula) {
  if (!seen_.insert(formula.operator->()).second) return;
  if (formula.is_inequality()) (*this)(formula->term);
  for (const Formula part : formula->parts) (*this)(part);
}

}  // namespace kv::logic
