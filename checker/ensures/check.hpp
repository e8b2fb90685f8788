// The one gate to a proved `ensures`. It starts from an accepted kernel, so it cannot weaken safety.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "checker/ensures/goal.hpp"
#include "checker/safety/check.hpp"

namespace kv::ensures {

inline constexpr size_t kMaxTermWork = 150'000'000;

// The model of an accepted kernel, under the hints that its safety proof has established.
struct Traced {
  Traced(const checker::Accepted& accepted, const nlohmann::json& document);

  logic::Store store{kMaxTermWork};
  checker::Provenance provenance;
  checker::Model model;
};

// That no launch which ends meets the formula. It has the axioms for premises, and no writer.
checker::Obligation lemma(Formula formula);

// Throws logic::BadStep unless the steps prove the clause.
void replay(Theory& theory, size_t clause, const logic::Proof& steps);

// True if the certificate proves every `ensures` clause, over the real numbers, and false if it does not try to.
// Throws checker::Rejected or checker::Unreadable.
bool check(const checker::Accepted& accepted);

}  // namespace kv::ensures
