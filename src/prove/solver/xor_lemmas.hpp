// Reasons about swizzles by the algebra of exclusive or, which is far cheaper than taking the bits apart.
#pragma once

#include "checker/logic/arithmetic.hpp"
#include "checker/logic/rules.hpp"
#include "prove/solver/valuation.hpp"

namespace kv::solver {

// Steps of the rules `xor_high` and `xor_match` that are false at the point.
std::vector<logic::Step> xor_lemmas(const std::vector<logic::Atom>& atoms, Valuation& point,
                                    const std::function<logic::Interval(logic::Term)>& range);

}  // namespace kv::solver
