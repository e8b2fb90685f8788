// For the tests that run the built tools.
#pragma once

#include "support/catch.hpp"
#include "support/workspace.hpp"

namespace kv::test {

inline std::string from_root(const std::string& path) { return shell_word(std::filesystem::absolute(path)); }

inline void expect_run(const Workspace& folder, const std::string& command, int status, const std::string& part = "") {
  const Execution run = folder.run(command);
  INFO(command << "\n" << run.out << run.err);
  CHECK(run.status == status);
  CHECK((run.out + run.err).find(part) != std::string::npos);
}

inline std::string importing_steps(const std::string& source) {
  return "import \"" + std::filesystem::absolute("tests/programs/steps.kv").string() + "\";" + source;
}

}  // namespace kv::test
