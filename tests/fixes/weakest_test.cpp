// The `requires` that is offered where only races and barriers are checked, as for CUDA without a contract.
#include "driver/fixes/fixes.hpp"
#include "driver/pipeline/load.hpp"
#include "support/catch.hpp"

namespace kv::fixes {
namespace {

// The findings, with their fixes. Each of those gives a proved kernel.
std::vector<Diagnostic> findings_of(const std::string& kernel_text) {
  const std::string source = "const ANY = 1 << 44;\n" + kernel_text;
  const pipeline::Options options{.only = {Property::Race, Property::Barrier}};
  const frontend::Compilation compilation = pipeline::load("k.kv", source, {});
  INFO(source << (compilation.errors.empty() ? "" : compilation.errors.front().message));
  REQUIRE(compilation.kernels.size() == 1);
  KernelResult result = pipeline::verify(compilation.kernels.front(), options).result;
  REQUIRE(result.verdict != Verdict::Proved);
  suggest({compilation.sources, compilation.kernels.front(), {}, options}, result);
  for (const Fix& fix : result.findings.front().fixes) {
    const std::string edited = apply_edits(compilation.sources.front(), fix.edits);
    CHECK(pipeline::is_proved(pipeline::load("k.kv", edited, {}).kernels.at(0), options));
  }
  return result.findings;
}

TEST_CASE("a fault of unusual values gets the weakest bounds that rule it out") {
  const auto [source, expected] = GENERATE(table<std::string, std::string>({
      {"kernel k(inout Y: f32[ANY], n: i32, width: i32) grid(1) block(2) { Y[threadIdx.x * width] = f32(n); }",
       "width >= 1"},
      {"kernel k(inout Y: f32[ANY], skip: i32) grid(1) block(2) {"
       "if threadIdx.x == 0 { Y[0] = 0.0; } else { Y[1 + skip] = 0.0; } }",
       "skip >= 0"},
      {"kernel k(inout Y: f32[ANY], n: i32) grid(n) block(256) { Y[u32(blockIdx.x) * u32(256) + u32(threadIdx.x)] = "
       "0.0; }",
       "n <= 16777216"},
      {"kernel k(inout Y: f32[ANY], M: i32, N: i32, K: i32) grid(M) block(1) {"
       "for j in 0..N { Y[u32(blockIdx.x) * u32(N) + u32(j)] = f32(K); } }",
       "M * N <= 2147483647"},
      // With M at most 1,024 that bound on N would do.
      {"kernel k(inout Y: f32[ANY], M: i32, N: i32) requires N <= 2000000 grid(M) block(1) {"
       "for j in 0..N { Y[u32(blockIdx.x) * u32(N) + u32(j)] = 0.0; } }",
       "M * N <= 2147483647"},
  }));
  const Diagnostic finding = findings_of(source).front();
  CHECK((finding.is_unusual || finding.kind == Diagnostic::Kind::Unknown));
  REQUIRE(finding.fixes.size() == 1);
  CHECK(finding.fixes[0].kind == Fix::Kind::Requires);
  CHECK(finding.fixes[0].precondition == expected);
}

TEST_CASE("a ragged edge gets the least multiple, and is called one") {
  const Diagnostic finding =
      findings_of(
          "kernel k(inout Y: f32[ANY], M: i32, N: i32) requires N >= 1 grid(M) block(64) {"
          "for j in 4 * threadIdx.x..N step 256 { for lane in 0..4 { Y[blockIdx.x * N + j + lane] = 0.0; } } }")
          .front();
  CHECK(!finding.is_unusual);
  REQUIRE(finding.fixes.size() == 1);
  CHECK(finding.fixes[0].description == "add `requires N % 4 == 0`, which rules out the ragged edge");
}

TEST_CASE("a multiple is found where the contract admits none of the whole tile") {
  const Diagnostic finding =
      findings_of(
          "kernel k(inout Y: f32[ANY], N: i32) requires N >= 1 && N < 100 grid(2) block(64) {"
          "for j in 4 * threadIdx.x..N step 256 { for lane in 0..4 { Y[blockIdx.x * N + j + lane] = 0.0; } } }")
          .front();
  REQUIRE(finding.fixes.size() == 1);
  CHECK(finding.fixes[0].precondition == "N % 4 == 0");
}

TEST_CASE("no bound is offered that only hides a fault of ordinary sizes") {
  const std::string body =
      GENERATE("if n > 16 { Y[0] = 0.0; }", "if n > 3000 { Y[0] = 0.0; }", "if n > 100000 { Y[0] = 0.0; }",
               "if n >= 1 { Y[0] = 0.0; }", "if n == 3 { Y[0] = 0.0; }");
  const Diagnostic finding =
      findings_of("kernel k(inout Y: f32[ANY], n: i32) grid(2) block(1) { " + body + " }").front();
  CHECK(finding.kind == Diagnostic::Kind::Refuted);
  CHECK(!finding.is_unusual);
  CHECK(finding.fixes.empty());
}

}  // namespace
}  // namespace kv::fixes
