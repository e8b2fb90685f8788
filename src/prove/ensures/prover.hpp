// The untrusted search for a proof of the `ensures` clauses.
#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "checker/safety/check.hpp"

namespace kv::ensures_prover {

struct OpenClause {
  size_t clause = 0;  // index into Kernel::postconditions
  std::string reason;
};

struct Search {
  std::optional<std::string> certificate;  // the given one with the proofs added, if none is open; still to be checked
  std::vector<OpenClause> open;
  bool timed_out = false;
};

// The search is bounded by counted steps, so its result repeats. The deadline is only for --timeout. The clauses
// that are listed are proved with machine floats. Thread-safe.
Search search(const checker::Accepted& accepted, std::optional<std::chrono::steady_clock::time_point> deadline = {},
              const std::set<size_t>& on_machine = {});

}  // namespace kv::ensures_prover
