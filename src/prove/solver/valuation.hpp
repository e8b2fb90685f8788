// Two readings of a point of the linear problem. They differ where a monomial or an operation has a wrong value.
#pragma once

#include <map>

#include "prove/solver/simplex.hpp"

namespace kv::solver {

class Valuation {
 public:
  // `atoms` are the ones that the point constrains.
  Valuation(const Simplex& point, const std::vector<logic::Atom>& atoms);

  // As the linear problem sees it. A monomial that it lacks is the product of its factors.
  const Integer& linear(logic::Monomial monomial);
  Integer linear(logic::Term term);
  Integer linear(logic::Atom atom) { return linear(atom->store->monomial({atom})); }

  // Computed from the applications alone; empty where that needs one that the point says nothing of.
  std::optional<Integer> actual(logic::Term term);
  std::optional<bool> actual(logic::Formula formula);

 private:
  std::optional<Integer> actual(logic::Atom atom);
  std::optional<Integer> application(logic::Atom atom);

  const Simplex& point_;
  std::multimap<logic::Function, logic::Atom> applications_;
  std::unordered_map<logic::Monomial, Integer> linear_;
  std::unordered_map<logic::Atom, std::optional<Integer>> actual_atoms_;
  std::unordered_map<int, std::optional<bool>> actual_formulas_;
};

}  // namespace kv::solver
