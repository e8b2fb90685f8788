// Infers each loop's hint by rehearsing the loop: closed forms, then uniformity, then invariants, which are pruned
// until the rest are inductive, and at last a measure.
#pragma once

#include "checker/safety/model.hpp"
#include "prove/solver/budget.hpp"

namespace kv::prover {

class LoopHints {
 public:
  LoopHints(solver::Deadline deadline, bool wants_measures) : deadline_(deadline), wants_measures_(wants_measures) {}

  void seek_no_invariants() { ++shaping_; }
  checker::LoopHint infer(int loop, const checker::Rehearsal& up_to_its_end);

 private:
  checker::Model settle_shape(int loop, const checker::Rehearsal& rehearse, checker::LoopHint& hint);
  void prune_invariants(int loop, const checker::Rehearsal& rehearse, checker::LoopHint& hint);
  void find_measure(int loop, const checker::Rehearsal& rehearse, checker::LoopHint& hint);
  bool holds(const checker::Model& model, const checker::Obligation& obligation) const;

  solver::Deadline deadline_;
  bool wants_measures_;
  int depth_ = 0;    // of the loops being inferred. Only the last run through a loop needs its measure
  int shaping_ = 0;  // enclosing loops that are still looking for their shape, and need no invariants from inner ones
  int attempts_left_ = 20000;  // nested loops multiply the candidates to try
};

// The hints that the model was built with, but for those that say nothing.
checker::Hints hints_of(const checker::Model& model);

}  // namespace kv::prover
