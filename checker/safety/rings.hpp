// Clusters, rings and crews as formulas: specs/pipelines.md.
#pragma once

#include "checker/safety/instances.hpp"

namespace kv::checker {

Term rank_of(const Model& model, const Triple& block);
Triple block_of_rank(const Model& model, const Triple& in_cluster, Term rank);
Formula in_one_cluster(const Model& model, const Triple& one, const Triple& other);

// Throws BadHint.
void check_ring_hints(const Model& model);

bool is_remote(const Model& model, int ring);
Formula is_in_ring(Model& model, int ring, const Signal& signal);
Formula is_in_ring(const Ring& ring, Term cell);

// The thread of a block of that rank belongs to the crew, for the ring of the block `peer`.
Formula is_in_crew(const Model& model, int ring, size_t crew, Term thread, Term rank, Term peer);

// The round is of the crew's turn, if it has one. `block` is any that the crew lies in or serves in that round.
Formula has_turn(const Model& model, int ring, size_t crew, const Triple& block, Term round);

Term total_of(const Model& model, int series, const Triple& block, Term count);

// The terms of the hint, in a block.
Term rounds_of(const Model& model, int ring, const Triple& block);
Term rank_of_round(const Model& model, int ring, Term round);  // in the thread's own cluster
Term lesson_of(const Model& model, Term knows, const Triple& block, Term round);

Term token_of(const Model& model, int ring, Term earlier_arrivals);

// Equal to the term wherever `known` holds, and without the choices that its parts decide.
Term given(Formula known, Term term);

// These are right only where the event executes. Their `waits` is the first round that the thread has not waited for.
Progress progress_at(const Model& model, const Event& event, int ring, Formula known);
Progress progress_at(const Model& model, const Instance& instance, int ring, Term peer);

bool is_alike_in_block(Term term);  // it has no coordinate of a thread

}  // namespace kv::checker
