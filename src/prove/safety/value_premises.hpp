// Proposes the premises about values that passed through memory, atomics, shuffles or ballots.
#pragma once

#include "prove/safety/candidate.hpp"
#include "prove/solver/problem.hpp"

namespace kv::prover {

class ValuePremises {
 public:
  // Assumes those that may be false at the point, and tells whether there were any. Without `speculate`, it leaves out
  // the numerous kinds unless they surely are.
  bool refine(const Setting& setting, solver::Problem& problem, solver::Valuation& point, bool speculate);

  // The atomics with a result that the problem knows to have happened, or may.
  const std::vector<checker::Instance>& observers() const { return observers_; }

 private:
  class Round;

  std::map<std::vector<int64_t>, logic::Formula> known_;   // by the operands of their steps
  std::map<int, std::vector<checker::Instance>> writers_;  // by the term that was read
  std::vector<checker::Instance> observers_;
  int assumed_ = 0;
};

}  // namespace kv::prover
