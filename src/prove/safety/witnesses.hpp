// Proposes the writers and chains at which the premises `unordered`, `unwritten` and `unfinished` are taken.
#pragma once

#include "prove/safety/candidate.hpp"
#include "prove/solver/valuation.hpp"

namespace kv::prover {

// Values of the unknowns that make the formula true, if it finds any.
using WriterSearch =
    std::function<std::optional<std::vector<Integer>>(logic::Formula, const std::vector<logic::Term>&)>;

Candidate witnesses(const Setting& setting);

// Instances of a thread's own writes that may be the last to write the cell before the read.
std::vector<checker::Instance> likely_writers(Setting setting, const checker::Instance& reader,
                                              const std::vector<logic::Term>& cell);

// For an index that cannot be inverted: searches for a writer of the point's own cell, and generalises it to the
// cells at the same distance from a guessed one. Each call covers few cells, so this serves small tiles only.
Candidate searched_witnesses(const Setting& setting, solver::Valuation& point, const WriterSearch& search);

}  // namespace kv::prover
