#define CATCH_CONFIG_RUNNER
#include <cstdlib>
#include <iostream>

#include "support/catch.hpp"
#include "support/tools.hpp"

namespace kv::test {
namespace {
bool skipped = false;
}

void skip(const std::string& reason) {
  std::cerr << "SKIPPED: " << reason << "\n";
  skipped = true;
}

bool has_program(const std::string& name) {
  const bool found = std::system(("command -v " + name + " >/dev/null").c_str()) == 0;
  if (!found) skip(name + " is not on the PATH");
  return found;
}

}  // namespace kv::test

int main(int argc, char** argv) {
  // Catch2 2 returns the number of failures, which could equal the code for a skip.
  if (Catch::Session().run(argc, argv) != 0) return EXIT_FAILURE;
  return kv::test::skipped ? KVERIFY_SKIP_CODE : EXIT_SUCCESS;
}
