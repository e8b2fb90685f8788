// From a kernel to its verdict.
#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>

#include "base/diagnostics/results.hpp"
#include "checker/safety/check.hpp"

namespace kv::pipeline {

struct Options {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  std::set<Property> only;                        // if not empty, the rest is assumed and no certificate is made
  std::optional<std::string> stored_certificate;  // used if the checker accepts it for this very kernel
  bool visits_all_launches = false;               // of an imported kernel, even after one has failed

  bool checks(Property property) const { return only.empty() || only.contains(property); }
};

struct Outcome {
  KernelResult result;
  std::optional<checker::Accepted> accepted;  // exactly if the kernel is proved and nothing is assumed
  std::optional<InputError> error;            // no launch meets the contract, so `result` means nothing
};

// The kernel comes from load(). Thread-safe.
Outcome verify(const ir::Kernel& kernel, const Options& options = {});

// The verdict that a certificate supports by itself, with no search. Throws checker::Unreadable or checker::Rejected.
Outcome verify_certificate(std::string certificate);

// As verify(), but with nothing to say about a kernel that is not proved. It stops at the first open obligation and
// looks for no counterexample.
Outcome try_to_prove(const ir::Kernel& kernel, const Options& options = {});
bool is_proved(const ir::Kernel& kernel, const Options& options = {});

}  // namespace kv::pipeline
