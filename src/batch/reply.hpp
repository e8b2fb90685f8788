// What a worker sends back for one kernel.
#pragma once

#include <string>
#include <vector>

#include "diagnostics/results.hpp"

namespace kv::batch {

struct Reply {
  bool has_verdict = false;
  KernelResult result;
  std::vector<Diagnostic> errors;
  std::string certificate;  // to be stored, if any
};

std::string encode(const Reply& reply);
Reply decode(const std::string& bytes);

}  // namespace kv::batch
