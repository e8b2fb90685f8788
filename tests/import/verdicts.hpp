// For files that hold many kernels, so that Clang runs once.
#pragma once

#include "import/verify_cuda.hpp"

namespace kv::test {

// The run's lines such as "refuted: k<N = 0>" are these, in any order.
inline void check_verdicts(const Execution& run, std::vector<std::string> wanted) {
  INFO(run.out << run.err);
  std::vector<std::string> found;
  std::istringstream lines(run.out);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("proved: ") || line.starts_with("refuted: ") || line.starts_with("unknown: ")) {
      found.push_back(line.substr(0, line.rfind(" (", line.rfind(".cu"))));
    }
  }
  std::ranges::sort(found);
  std::ranges::sort(wanted);
  CHECK(found == wanted);
}

}  // namespace kv::test
