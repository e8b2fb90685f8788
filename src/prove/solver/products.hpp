// Chooses instances of rule `product` that exclude a point at which monomials have wrong values.
#pragma once

#include "prove/solver/refuter.hpp"
#include "prove/solver/valuation.hpp"

namespace kv::solver {

// Two inequalities that hold at the point, while their product does not.
using FactorPair = std::pair<logic::Formula, logic::Formula>;

// Tries the families that follow the structure of an index first, and wider ones only if those give nothing.
std::vector<FactorPair> product_lemmas(const std::vector<Assertion>& assertions, Valuation& point, Budget& budget);

// Steps of rule `nested_quotient` for an index that is divided both by a product and by one of its factors.
std::vector<logic::Step> quotient_lemmas(const std::vector<logic::Atom>& atoms);

}  // namespace kv::solver
