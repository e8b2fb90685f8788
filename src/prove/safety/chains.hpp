// Proposes the waits and barriers through which one access is ordered before another.
#pragma once

#include "prove/safety/candidate.hpp"

namespace kv::prover {

// Each leaf is `step` with the operands of one chain from `first` to `second`.
std::vector<Candidate> chains(const Setting& setting, const logic::Step& step, const checker::Instance& first,
                              const checker::Instance& second);

// Iterations at which the event `stop` may lie just after `first`, or just before `second` if that is given.
std::vector<std::vector<logic::Term>> iterations_between(const Setting& setting, int stop,
                                                         const checker::Instance& first,
                                                         const checker::Instance* second);

// Instances of waits that may complete the copy, before `second` if that is given.
std::vector<checker::Instance> completing_waits(const Setting& setting, const checker::Instance& copy,
                                                const checker::Instance* second);

}  // namespace kv::prover
