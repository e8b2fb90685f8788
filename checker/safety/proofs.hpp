// Which obligations need a proof, and the replay of those proofs.
#pragma once

#include <set>

#include "checker/logic/step.hpp"
#include "checker/safety/model.hpp"

namespace kv::checker {

using Proofs = std::map<Obligation::Key, logic::Proof>;

// An obligation that repeats the formulas of an earlier one needs no proof, provided that the earlier proof drew on
// nothing but those formulas and the axioms.
class Ledger {
 public:
  bool needs_proof(const Obligation& obligation) const;
  void record(const Obligation& obligation, const logic::Proof& proof);

 private:
  std::set<std::tuple<int, int, size_t>> refuted_;
};

// Throws logic::BadStep unless the proof refutes the obligation.
void replay(const Model& model, const Obligation& obligation, const logic::Proof& proof);

// Throws Rejected unless each obligation that needs a proof has a right one, and no proof is left over.
void replay_all(const Model& model, const Proofs& proofs);

}  // namespace kv::checker
