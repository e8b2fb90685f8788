// Errors in what the user gave us (exit status 2), as opposed to findings about a kernel.
#pragma once

#include <stdexcept>
#include <string>

#include "checker/ir/ir.hpp"

namespace kv {

struct InputError {
  std::string message;
  ir::Span span;  // line 0 if it concerns the whole file
  std::string hint;
};

// For bad input that has no place in a source file: an option, a data file, a path.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace kv
