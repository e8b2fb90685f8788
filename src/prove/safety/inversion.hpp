// Guesses which thread and iteration make an index take a given value, by reading the index as a number in mixed
// radix. A wrong guess costs only time: whatever is built from it still has to be proved.
#pragma once

#include "checker/logic/arithmetic.hpp"

namespace kv::prover {

struct Equation {
  logic::Term pattern;      // over the unknowns
  logic::Term target;       // without them
  bool is_divided = false;  // an index is made of the pattern's quotients and remainders
};

// Values for the unknowns, in their order. One that nothing determines is null.
using Solution = std::vector<logic::Term>;

// The unknowns are variables, with their ranges in `arithmetic`. `guard` settles what the equations leave open.
std::vector<Solution> invert(const std::vector<logic::Term>& unknowns, const std::vector<Equation>& equations,
                             logic::Formula guard, logic::Arithmetic& arithmetic);

}  // namespace kv::prover
