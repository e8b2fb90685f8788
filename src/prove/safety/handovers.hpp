// Proposes chains that pass from one thread to another through a release and an acquire.
#pragma once

#include "prove/safety/candidate.hpp"

namespace kv::prover {

// Each leaf is `step` with the operands of one such chain, through one of Setting::observers.
std::vector<Candidate> handovers(const Setting& setting, const logic::Step& step, const checker::Instance& first,
                                 const checker::Instance& second);

}  // namespace kv::prover
