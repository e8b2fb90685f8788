// Instances of events, the order between them, and the premises that an obligation's proof may draw on.
#pragma once

#include <set>

#include "checker/logic/rules.hpp"
#include "checker/logic/traversal.hpp"
#include "checker/safety/model.hpp"

namespace kv::checker {

// Takes the variables of the event to the coordinates.
logic::Substitution placed_at(const Model& model, const Event& event, const Coordinates& at);
Instance instance(const Model& model, int event, const Coordinates& at);

size_t common_loops(const Event& a, const Event& b);
Formula same(const Triple& a, const Triple& b);
Formula same_iterations(const Instance& a, const Instance& b, size_t depth);

// The access covers the cell.
Formula covers(const Model& model, const Instance& access, const std::vector<Term>& cell);

// Between any two instances of the events, the later one's thread has passed a barrier of the given scope.
bool fenced(const Model& model, int a, int b, int Fences::*scope);

// The rules of specs/proofs.md that name a premise. Throws BadStep if the obligation has no such premise.
Formula premise(const Model& model, const Obligation& obligation, const logic::Step& step);

// Says which obligations need a proof. One that repeats the formulas of an earlier one does not, provided that the
// earlier proof drew on nothing but those formulas and the axioms.
class Ledger {
 public:
  bool needs_proof(const Obligation& obligation) const;
  void record(const Obligation& obligation, const logic::Proof& proof);

 private:
  std::set<std::tuple<int, int, size_t>> refuted_;
};

}  // namespace kv::checker
