// Infers each loop's hint by rehearsing the loop: closed forms, then uniformity, then invariants, which are pruned
// until the rest are inductive.
#pragma once

#include <map>

#include "checker/safety/model.hpp"
#include "prove/solver/budget.hpp"

namespace kv::prover {

class LoopHints {
 public:
  explicit LoopHints(solver::Deadline deadline) : deadline_(deadline) {}

  checker::LoopHint infer(int loop, const checker::Rehearsal& rehearse);

  // The last answer for each loop, which is the one that the final model was built with.
  const std::map<int, checker::LoopHint>& chosen() const { return chosen_; }

 private:
  checker::Model settle_shape(int loop, const checker::Rehearsal& rehearse, checker::LoopHint& hint);
  void prune_invariants(int loop, const checker::Rehearsal& rehearse, checker::LoopHint& hint);
  bool holds(const checker::Model& model, const checker::Obligation& obligation) const;

  solver::Deadline deadline_;
  std::map<int, checker::LoopHint> chosen_;
  int shaping_ = 0;  // enclosing loops that are still looking for their shape, and need no invariants from inner ones
  int attempts_left_ = 20000;  // nested loops multiply the candidates to try
};

}  // namespace kv::prover
