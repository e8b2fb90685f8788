// Finds the preprocessor conditionals whose outcome a header that was not found could change.
#pragma once

#include "language/cuda_import/unit.hpp"

namespace kv::cuda_import {

// The text from an `#if` to its `#endif`, or a file that is included there.
struct Doubt {
  Position begin;
  unsigned end = 0;
  std::string cause;
  std::set<std::string> macros;  // those that any of its branches defines or undefines
};

std::vector<Doubt> find_doubts(const Unit& unit);

}  // namespace kv::cuda_import
