// Infers each loop's hint by rehearsing the loop: closed forms, then uniformity, then invariants, which are pruned
// until the rest are inductive.
#pragma once

#include "checker/safety/model.hpp"
#include "prove/solver/budget.hpp"

namespace kv::prover {

class LoopHints {
 public:
  explicit LoopHints(solver::Deadline deadline) : deadline_(deadline) {}

  checker::LoopHint infer(int loop, const checker::Rehearsal& rehearse);

 private:
  checker::Model settle_shape(int loop, const checker::Rehearsal& rehearse, checker::LoopHint& hint);
  void prune_invariants(int loop, const checker::Rehearsal& rehearse, checker::LoopHint& hint);
  bool holds(const checker::Model& model, const checker::Obligation& obligation) const;

  solver::Deadline deadline_;
  int shaping_ = 0;  // enclosing loops that are still looking for their shape, and need no invariants from inner ones
  int attempts_left_ = 20000;  // nested loops multiply the candidates to try
};

// The hints that the model was built with, but for those that say nothing.
checker::Hints hints_of(const checker::Model& model);

}  // namespace kv::prover
