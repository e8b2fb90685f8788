// Every file of tests/corpus gets the verdict of its `// expect:` comment.
#include <algorithm>
#include <iterator>
#include <span>
#include <sstream>

#include "base/io/files.hpp"
#include "driver/batch/batch.hpp"
#include "support/catch.hpp"

namespace {

using kv::Verdict;

// The outcomes that will do: "proved", "unknown", "input-error", or a property that is refuted.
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
  if (kernel.verdict != Verdict::Refuted) return expected.contains(std::string(name(kernel.verdict)));
  return std::ranges::any_of(kernel.findings,
                             [&](const kv::Diagnostic& finding) { return expected.contains(name(finding.code)); });
}

}  // namespace

TEST_CASE("each corpus file gets its verdict") {
  const std::string folder =
      GENERATE("core", "loops", "fast", "work", "traps", "ensures", "ml", "meaning", "data", "termination");
  const auto files =
      kv::batch::verify({.paths = {"tests/corpus/" + folder}, .excluded = {"*.cu"}, .jobs = 2, .fixes = false});
  for (const kv::FileResult& file : files) {
    if (file.path.empty() && file.errors.empty()) continue;  // it lists the CUDA files, which tests/import verifies
    INFO(file.path << ": " << (file.errors.empty() ? "" : file.errors.front().message));
    const std::set<std::string> expected = expectation(file.path);
    if (expected.contains("input-error") && !file.errors.empty()) {
      CHECK(file.errors.front().kind == kv::Diagnostic::Kind::Input);
      continue;
    }
    CHECK(file.errors.empty());
    CHECK_FALSE(file.kernels.empty());
    const bool has_program = kv::io::read_file(file.path).find("\nprogram ") != std::string::npos;
    // A program stands last, and the verdict is about it.
    for (const kv::KernelResult& kernel : std::span(file.kernels).last(has_program ? 1 : file.kernels.size())) {
      INFO(account(kernel));
      CHECK(meets(kernel, expected));
    }
  }
}
