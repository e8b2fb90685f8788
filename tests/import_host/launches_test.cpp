// Each file in hosts/ lists all its launches, in comments of the form `//= kernel: launch` (see rendering.hpp).
#include <set>

#include "compiled.hpp"
#include "rendering.hpp"
#include "support/workspace.hpp"

namespace kv::test {
namespace {

void check_listed_launches(const std::string& path, const UsesByName& found) {
  std::multiset<std::string> listed;
  std::istringstream text(contents(path));
  for (std::string line; std::getline(text, line);) {
    if (line.starts_with("//= ")) listed.insert(line.substr(4));
  }
  for (const auto& [kernel, uses] : found) {
    for (const std::string& launch : rendered(uses)) {
      const std::string line = std::string(kernel).append(": ").append(launch);
      if (listed.extract(line).empty()) FAIL_CHECK("not listed: " << line);
    }
  }
  for (const std::string& line : listed) FAIL_CHECK("not found: " << line);
}

std::string text_at(const std::string& path, const ir::Span& span) {
  std::istringstream text(contents(path));
  std::string line;
  for (int number = 0; number < span.line; ++number) std::getline(text, line);
  return line.substr(span.column - 1);
}

TEST_CASE("launches keep the host's arithmetic and conditions") {
  const auto toolchain = find_toolchain();
  if (!toolchain) return;
  const std::string path = "tests/import_host/hosts/values.cu";
  const UsesByName found = launches_in(path, *toolchain);
  check_listed_launches(path, found);
  CHECK(text_at(path, found.at("rounded_up").launches.at(0).defined.at(0).span) == "+ b - 1) / b; }");
}

TEST_CASE("launches claim nothing that a write could have changed") {
  const auto toolchain = find_toolchain();
  if (!toolchain) return;
  const std::string path = "tests/import_host/hosts/memory.cu";
  check_listed_launches(path, launches_in(path, *toolchain));
}

TEST_CASE("pointers that calls hand out keep their origin") {
  const auto toolchain = find_toolchain();
  if (!toolchain) return;
  const std::string path = "tests/import_host/hosts/handed_out.cu";
  check_listed_launches(path, launches_in(path, *toolchain));
}

TEST_CASE("every route to a kernel is followed or reported") {
  const auto toolchain = find_toolchain();
  if (!toolchain) return;
  const std::string path = "tests/import_host/hosts/routes.cu";
  const UsesByName found = launches_in(path, *toolchain);
  check_listed_launches(path, found);
  CHECK(text_at(path, found.at("by_runtime").launches.at(2).site).starts_with("cudaLaunchKernelEx("));
  CHECK(text_at(path, found.at("in_graph").unread.at(0).span).starts_with("cudaGraphAddKernelNode("));
}

TEST_CASE("a program's launches have the constants of main") {
  const auto toolchain = find_toolchain();
  if (!toolchain) return;
  const std::string path = "tests/import_host/hosts/program.cu";
  const UsesByName found = launches_in(path, *toolchain);
  check_listed_launches(path, found);
  const lifted::Launch& timed = found.at("first").launches.back();
  CHECK(text_at(path, timed.site).starts_with("first<<<"));
  REQUIRE(timed.callers.size() == 2);
  CHECK(text_at(path, timed.callers[0]).starts_with("launcher("));
  CHECK(text_at(path, timed.callers[1]).starts_with("benchmark("));

  for (const char* part :
       {"tests/import_host/hosts/part_of_program.cu", "tests/import_host/hosts/named_like_cuda.cu"}) {
    check_listed_launches(part, launches_in(part, *toolchain));
  }
}

}  // namespace
}  // namespace kv::test
