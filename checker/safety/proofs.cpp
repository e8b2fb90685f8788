#include "checker/safety/proofs.hpp"

#include <algorithm>

#include "checker/logic/rules.hpp"
#include "checker/safety/check.hpp"
#include "checker/safety/premises.hpp"

namespace kv::checker {
namespace {

// The step would give the same clause in any obligation with the same goal, facts and axioms.
bool is_reusable(const logic::Step& step) {
  using enum logic::Rule;
  constexpr std::array kReusable = {Part,     Whole,   Farkas,   Product, Definition, Congruence,  NestedQuotient,
                                    XorMatch, XorHigh, Resolve,  Goal,    Facts,      Axiom,       Range,
                                    Reached,  Met,     Repeated, Content, Written,    Overwritten, Ticket,
                                    Tickets,  Turns,   Ballot,   Rank,    Masked,     Crossing};
  return std::ranges::count(kReusable, step.rule) > 0;
}

}  // namespace

bool Ledger::needs_proof(const Obligation& obligation) const {
  return !obligation.goal.is_false() &&
         !refuted_.contains({obligation.goal.id(), obligation.facts.id(), obligation.axiom_count});
}

void Ledger::record(const Obligation& obligation, const logic::Proof& proof) {
  if (obligation.assumes_termination() || !std::ranges::all_of(proof, is_reusable)) return;
  refuted_.insert({obligation.goal.id(), obligation.facts.id(), obligation.axiom_count});
}

void replay(const Model& model, const Obligation& obligation, const logic::Proof& proof) {
  logic::replay(proof, [&](const logic::Step& step) { return premise(model, obligation, step); });
}

void replay_all(const Model& model, const Proofs& proofs) {
  Ledger ledger;
  size_t used = 0;
  for (const Obligation& obligation : model.obligations) {
    const auto proof = proofs.find(obligation.key());
    if (proof == proofs.end() && !ledger.needs_proof(obligation)) continue;
    try {
      if (proof == proofs.end()) throw logic::BadStep("it has no proof");
      replay(model, obligation, proof->second);
    } catch (const logic::BadStep& error) {
      throw Rejected(std::string(name(obligation.property)) + " at line " + std::to_string(obligation.span.line) +
                     " (" + obligation.claim + "): " + error.what());
    }
    ledger.record(obligation, proof->second);
    ++used;
  }
  if (used != proofs.size()) throw Rejected("a proof is for an obligation that the kernel does not have");
}

}  // namespace kv::checker
