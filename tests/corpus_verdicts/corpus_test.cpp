// Every file of tests/corpus gets the verdict of its `// expect:` comment.
#include <algorithm>
#include <iterator>
#include <sstream>

#include "base/io/files.hpp"
#include "driver/batch/batch.hpp"
#include "support/catch.hpp"

namespace {

using kv::Verdict;

// {"proved"}, or the properties of which at least one must be refuted.
std::set<std::string> expectation(const std::string& path) {
  const std::string text = kv::io::read_file(path), marker = "// expect:";
  const size_t at = text.find(marker);
  REQUIRE(at != std::string::npos);
  std::istringstream words(text.substr(at + marker.size(), text.find('\n', at) - at - marker.size()));
  std::set<std::string> expected(std::istream_iterator<std::string>(words), {});
  expected.erase("or");
  return expected;
}

std::string account(const kv::KernelResult& kernel) {
  std::string text(name(kernel.verdict));
  for (const kv::Diagnostic& finding : kernel.findings) {
    text += "\n" + std::to_string(finding.span().line) + ": " + name(finding.code) + ": " + finding.message;
  }
  return text;
}

bool meets(const kv::KernelResult& kernel, const std::set<std::string>& expected) {
  if (expected.contains("proved")) return kernel.verdict == Verdict::Proved;
  return kernel.verdict == Verdict::Refuted && std::ranges::any_of(kernel.findings, [&](const kv::Diagnostic& finding) {
           return expected.contains(name(finding.code));
         });
}

}  // namespace

TEST_CASE("each corpus file gets its verdict") {
  const std::string folder = GENERATE("core", "loops", "fast", "work", "traps", "ensures");
  const auto files = kv::batch::verify({.paths = {"tests/corpus/" + folder}, .jobs = 2, .fixes = false});
  for (const kv::FileResult& file : files) {
    INFO(file.path << ": " << (file.errors.empty() ? "" : file.errors.front().message));
    CHECK(file.errors.empty());
    CHECK_FALSE(file.kernels.empty());
    const std::set<std::string> expected = expectation(file.path);
    for (const kv::KernelResult& kernel : file.kernels) {
      INFO(account(kernel));
      CHECK(meets(kernel, expected));
    }
  }
}
