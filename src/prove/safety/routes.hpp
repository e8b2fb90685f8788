// Proposes the chains of a kernel with a pipeline, which may pass through proxy fences and the rounds of rings.
#pragma once

#include "prove/safety/candidate.hpp"

namespace kv::prover {

// Each leaf is `step` with the operands of one chain from `first` to `second`.
std::vector<Candidate> routes(const Setting& setting, const logic::Step& step, const checker::Instance& first,
                              const checker::Instance& second);

// For an obligation of the form Early or Late.
std::vector<Candidate> timely_routes(const Setting& setting);

// Coordinates at which the write may serve the round that the reader last waited for. `open` has only unknowns.
std::vector<checker::Coordinates> in_awaited_round(const Setting& setting, const checker::Event& writer,
                                                   const checker::Coordinates& open, const checker::Instance& reader);

}  // namespace kv::prover
