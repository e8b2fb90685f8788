#include "prove/ensures/simplify.hpp"

#include <algorithm>

namespace kv::ensures_prover {

using logic::Atom;
using logic::AtomKind;
using logic::Formula;
using logic::Term;

Term Simplifier::rebuilt(Atom atom) {
  if (const auto found = atoms_.find(atom); found != atoms_.end()) return found->second;
  std::vector<Term> args;
  args.reserve(atom->args.size());
  for (const Term arg : atom->args) args.push_back((*this)(arg));
  Term result;
  switch (atom->kind) {
    case AtomKind::Apply: result = atom->store->apply(atom->function, std::move(args)); break;
    case AtomKind::Quotient: result = divided(args[0], args[1]).first; break;
    case AtomKind::Remainder: result = divided(args[0], args[1]).second; break;
    case AtomKind::Choice: result = choice((*this)(atom->condition), args[0], args[1]); break;
    case AtomKind::BitAnd:
    case AtomKind::BitXor: result = atom->store->operation(atom->kind, args[0], args[1]); break;
  }
  return atoms_[atom] = result;
}

// For b = c * stride and a = stride * whole + rest, with rest below the stride, only `whole` is left to divide by c.
std::pair<Term, Term> Simplifier::divided(Term a, Term b) {
  logic::Store& store = *a->store;
  if (holds_ && b->constant == 0 && b->summands.size() == 1 && b->summands[0].coefficient > 0) {
    const logic::Monomial divisor = b->summands[0].monomial;
    const Term stride = store.sum(0, {{divisor, 1}});
    Term whole = store.constant(0);
    for (const logic::Summand& summand : a->summands) {
      std::vector<Atom> others = summand.monomial->factors;
      for (const Atom factor : divisor->factors) {
        if (const auto found = std::ranges::find(others, factor); found != others.end()) others.erase(found);
      }
      if (others.size() + divisor->factors.size() != summand.monomial->factors.size()) continue;
      Term multiple = store.constant(summand.coefficient);
      for (const Atom factor : others) multiple = multiple * store.term(factor);
      whole = whole + multiple;
    }
    const Term rest = a - whole * stride;
    if (holds_(below(rest, stride))) {
      const Term count = store.constant(b->summands[0].coefficient);
      return {math_.floor_quotient(whole, count), math_.floor_remainder(whole, count) * stride + rest};
    }
  }
  return {math_.floor_quotient(a, b), math_.floor_remainder(a, b)};
}

// b * (a div b) + a mod b is a.
Term Simplifier::recombined(Term term) {
  logic::Store& store = *term->store;
  const auto count = [](Term sum, Atom atom) {
    return std::ranges::count_if(sum->summands, [&](const logic::Summand& summand) {
      return std::ranges::count(summand.monomial->factors, atom) > 0;
    });
  };
  for (const auto& [monomial, coefficient] : term->summands) {
    for (const Atom rest : monomial->factors) {
      if (rest->kind != AtomKind::Remainder) continue;
      const Term whole = quotient(rest->args[0], rest->args[1]);
      if (whole.as_atom() == nullptr || count(term, whole.as_atom()) == 0) continue;
      Term weight = store.constant(coefficient);
      for (const Atom factor : monomial->factors) weight = factor == rest ? weight : weight * store.term(factor);
      const Term joined = term + weight * (rest->args[0] - rest->args[1] * whole - store.term(rest));
      const auto pieces = [&](Term sum) { return count(sum, whole.as_atom()) + count(sum, rest); };
      if (pieces(joined) + 1 < pieces(term)) return recombined(joined);
    }
  }
  return term;
}

Term Simplifier::operator()(Term term) {
  Term total = term->store->constant(term->constant);
  for (const auto& [monomial, coefficient] : term->summands) {
    Term product = term->store->constant(coefficient);
    for (const Atom factor : monomial->factors) product = product * rebuilt(factor);
    total = total + product;
  }
  return recombined(total);
}

Formula Simplifier::operator()(Formula formula) {
  if (formula.negated()) return !(*this)(!formula);
  if (formula.is_inequality()) return math_.nonnegative((*this)(formula->term));
  std::vector<Formula> parts = formula->parts;
  for (Formula& part : parts) part = (*this)(part);
  return formula->store->all(parts);
}

}  // namespace kv::ensures_prover
