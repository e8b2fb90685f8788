// Infers the hints on memory: which of it matters, and then its tallies and invariants, pruned until the rest hold.
#pragma once

#include <set>

#include "checker/safety/model.hpp"
#include "prove/solver/budget.hpp"

namespace kv::prover {

// The written memory whose values the obligations may depend on.
std::set<ir::SymbolId> memory_behind(const checker::Model& model, const std::vector<const checker::Obligation*>& open);

// Whether the memory is likely to be ordered by barriers alone, and is not better taken as a tally of the whole launch.
bool is_worth_following(const checker::Model& model, ir::SymbolId memory);

// `hints` says which memory is watched and followed. Gives the model under all that could be added to them.
checker::Model with_inferred_hints(const checker::MemoryHints& hints,
                                   const std::function<checker::Model(const checker::MemoryHints&)>& derive,
                                   const solver::Deadline& deadline);

// Whether the obligations may depend on what another lane knew of a value that it passed on.
bool needs_other_lanes(const checker::Model& model, const std::vector<const checker::Obligation*>& open);

}  // namespace kv::prover
