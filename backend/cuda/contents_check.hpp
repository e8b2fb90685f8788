// SYMBOL_check(), which tests the `requires` about contents on the device. docs/cuda.md describes it.
#pragma once

#include <string>
#include <vector>

#include "checker/safety/check.hpp"

namespace kv::cuda {

struct ContentsCheck {
  // It takes the launcher's arguments and, as its last buffer, a flag of one i32 that starts as 0.
  checker::Accepted kernel;
  std::vector<std::string> failures;  // what the values of the flag mean, from 1. Without any, nothing is launched
};

std::string check_symbol(const std::string& launcher);

// These follow source() and header() of the launcher, in the same file.
std::string check_source(const ContentsCheck& check, const std::string& launcher);
std::string check_header(const ContentsCheck& check, const std::string& launcher);

}  // namespace kv::cuda
