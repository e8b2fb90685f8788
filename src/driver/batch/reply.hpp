// What a worker sends back for one kernel.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/diagnostics/results.hpp"

namespace kv::batch {

struct Reply {
  bool has_verdict = false;
  KernelResult result;
  std::vector<Diagnostic> errors;
  std::string certificate;  // to be stored, if any
  std::string stale;        // the path of a stored certificate whose proofs follow other rules, if one was found
};

// From the outcome of a kernel or program, without its certificate.
template <class Outcome>
Reply reply_with(Outcome outcome) {
  if (outcome.error) return {.errors = {to_diagnostic(*outcome.error)}};
  return {.has_verdict = true, .result = std::move(outcome.result)};
}

std::string encode(const Reply& reply);
Reply decode(const std::string& bytes);

}  // namespace kv::batch
