// The one gate to a proved `ensures`. It starts from an accepted kernel, so it cannot weaken safety.
#pragma once

#include "checker/ensures/goal.hpp"
#include "checker/safety/check.hpp"

namespace kv::ensures {

// The model in which the safety of the kernel was checked, with a new allowance of work. The kernel has clauses.
const checker::Model& model_of(const checker::Accepted& accepted);

// That no launch which ends meets the formula. It has the axioms for premises.
checker::Obligation lemma(Formula formula);

// Throws logic::BadStep unless the steps prove the clause.
void replay(Theory& theory, size_t clause, const logic::Proof& steps);

// The same for steps that start with `summary` or `defined`. The theory keeps what they show.
void replay_preliminary(Theory& theory, const logic::Proof& steps);

std::set<size_t> all_clauses(const ir::Kernel& kernel);

// True if the certificate proves every `ensures` clause, and false if it does not try to. The clauses that are listed
// must hold with machine floats. Throws checker::Rejected or checker::Unreadable.
bool check(const checker::Accepted& accepted, const std::set<size_t>& on_machine = {});

}  // namespace kv::ensures
