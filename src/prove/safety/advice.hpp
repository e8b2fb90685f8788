// What to tell the user about an obligation that stays open.
#pragma once

#include <string>

#include "checker/safety/model.hpp"
#include "prove/solver/problem.hpp"

namespace kv::prover {

struct Advice {
  std::string reason, help;  // the help may be empty
};

Advice advice_on(const checker::Model& model, const checker::Obligation& obligation, solver::Outcome outcome);

}  // namespace kv::prover
