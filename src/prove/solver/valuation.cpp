#include "prove/solver/valuation.hpp"

#include <algorithm>

namespace kv::solver {

using logic::Atom;
using logic::AtomKind;

Valuation::Valuation(const Simplex& point, const std::vector<Atom>& atoms) : point_(point) {
  for (const Atom atom : atoms) {
    if (atom->kind != AtomKind::Apply) continue;
    actual_atoms_[atom] = linear(atom);
    if (!atom->args.empty()) applications_.emplace(atom->function, atom);
  }
}

const Integer& Valuation::linear(logic::Monomial monomial) {
  if (const auto found = linear_.find(monomial); found != linear_.end()) return found->second;
  if (auto value = point_.value(monomial)) return linear_[monomial] = std::move(*value);
  Integer product = monomial->factors.size() == 1 ? 0 : 1;
  for (size_t i = 0; i < monomial->factors.size() && product != 0; ++i) product *= linear(monomial->factors[i]);
  return linear_[monomial] = product;
}

Integer Valuation::linear(logic::Term term) {
  Integer total = term->constant;
  for (const auto& [monomial, coefficient] : term->summands) {
    mpz_addmul(total.get_mpz_t(), coefficient.get_mpz_t(), linear(monomial).get_mpz_t());
  }
  return total;
}

std::optional<Integer> Valuation::application(Atom atom) {
  const auto agrees = [&](logic::Term mine, logic::Term theirs) {
    const auto value = actual(mine);
    return value && value == actual(theirs);
  };
  const auto [first, last] = applications_.equal_range(atom->function);
  for (auto known = first; known != last; ++known) {
    if (std::ranges::equal(atom->args, known->second->args, agrees)) return actual(known->second);
  }
  return std::nullopt;
}

std::optional<Integer> Valuation::actual(Atom atom) {
  if (const auto found = actual_atoms_.find(atom); found != actual_atoms_.end()) return found->second;
  actual_atoms_[atom] = std::nullopt;  // a look-up among the known applications may come back to this atom
  const auto compute = [&]() -> std::optional<Integer> {
    if (atom->kind == AtomKind::Apply) return application(atom);
    if (atom->kind == AtomKind::Choice) {
      const std::optional<bool> condition = actual(atom->condition);
      if (condition) return actual(atom->args[*condition ? 0 : 1]);
      // The search need not have decided it, if both arms are equal.
      return actual(atom->args[0]) == actual(atom->args[1]) ? actual(atom->args[0]) : std::nullopt;
    }
    const auto a = actual(atom->args[0]);
    const auto b = actual(atom->args[1]);
    if (!a || !b) return std::nullopt;
    if (atom->kind == AtomKind::BitAnd) return *a & *b;
    if (atom->kind == AtomKind::BitXor) return *a ^ *b;
    if (*b < 1) return linear(atom);
    const Integer whole = logic::floor_divide(*a, *b);
    return atom->kind == AtomKind::Quotient ? whole : *a - whole * *b;
  };
  std::optional<Integer> result = compute();
  return actual_atoms_[atom] = std::move(result);
}

std::optional<Integer> Valuation::actual(logic::Term term) {
  Integer total = term->constant;
  for (const auto& [monomial, coefficient] : term->summands) {
    Integer product = coefficient;
    for (const Atom factor : monomial->factors) {
      const std::optional<Integer> value = actual(factor);
      if (!value) return std::nullopt;
      product *= *value;
    }
    total += product;
  }
  return total;
}

std::optional<bool> Valuation::actual(logic::Formula formula) {
  if (formula.negated()) {
    const std::optional<bool> opposite = actual(!formula);
    return opposite ? std::optional(!*opposite) : std::nullopt;
  }
  if (const auto found = actual_formulas_.find(formula.id()); found != actual_formulas_.end()) return found->second;
  std::optional<bool> result = true;
  if (formula.is_inequality()) {
    const std::optional<Integer> value = actual(formula->term);
    result = value ? std::optional(*value >= 0) : std::nullopt;
  }
  for (const logic::Formula part : formula->parts) {
    const std::optional<bool> holds = actual(part);
    if (holds != true) result = holds;
    if (holds == false) break;
  }
  return actual_formulas_[formula.id()] = result;
}

}  // namespace kv::solver
