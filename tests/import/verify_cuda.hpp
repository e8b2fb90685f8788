// Runs `kverify verify` on CUDA text.
#pragma once

#include "support/catch.hpp"
#include "support/workspace.hpp"

namespace kv::test {

inline constexpr const char* kRaces = "--only race,barrier --grid 2 --block 64";

inline Execution verify_cuda(const std::string& text, const std::string& options) {
  const Workspace folder;
  folder.write("k.cu", text);
  return folder.run("kverify verify k.cu " + options);
}

inline void check_outcome(const Execution& run, int status, const std::string& part) {
  INFO(run.out << run.err);
  CHECK(run.status == status);
  CHECK((run.out + run.err).find(part) != std::string::npos);
}

struct Snippet {
  std::string before, body;
  int status;
  std::string part;
};

// The kernel's body starts on line 3.
inline void check_snippets(const std::vector<Snippet>& snippets, const std::string& options) {
  for (const auto& [before, body, status, part] : snippets) {
    INFO(before << "\n" << body);
    std::string text = before;
    text.append("\n__global__ void k(int* a, int* b, int n) { const unsigned id = blockIdx.x * 64 + threadIdx.x;\n");
    check_outcome(verify_cuda(text.append(body).append("\n}\n"), options + " --no-fixes"), status, part);
  }
}

}  // namespace kv::test
