// The side conditions of the rules: each is put to the integer solver once, and its proof is kept.
#pragma once

#include "checker/logic/rules.hpp"
#include "checker/safety/model.hpp"
#include "prove/solver/budget.hpp"

namespace kv::ensures_prover {

using logic::Formula;
using logic::Term;

class Lemmas {
 public:
  Lemmas(const checker::Model& model, solver::Deadline deadline) : model_(model), deadline_(deadline) {}

  // Throws solver::OutOfTime, or solver::OutOfSteps once the questions have taken too many steps in all.
  bool impossible(Formula formula);
  const logic::Proof* proof(Formula formula) const;

  void check_deadline() const { solver::check_deadline(deadline_); }

  // Most questions are guesses, and get few steps. This is for those on which the whole proof depends.
  void insist(bool value) { insists_ = value; }

 private:
  struct Answer {
    std::optional<logic::Proof> proof;
    bool is_final = false;  // more steps would not change it
  };

  const checker::Model& model_;
  solver::Deadline deadline_;
  std::unordered_map<int, Answer> answers_;
  int64_t spent_steps_ = 0, wasted_steps_ = 0;
  bool insists_ = false;
};

}  // namespace kv::ensures_prover
