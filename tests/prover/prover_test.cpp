#include "prove/safety/prover.hpp"

#include <algorithm>
#include <filesystem>

#include "driver/pipeline/pipeline.hpp"
#include "language/frontend/frontend.hpp"
#include "support/catch.hpp"

namespace kv {
namespace {

template <class Visit>
void for_each_kernel(const std::string& folder, Visit visit) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const frontend::Compilation compiled = frontend::compile_file(entry.path(), {});
    for (const InputError& error : compiled.errors)
      FAIL_CHECK(entry.path() << ":" << error.span.line << ": " << error.message);
    for (const ir::Kernel& kernel : compiled.kernels) {
      INFO(entry.path() << ": " << kernel.name);
      visit(kernel, compiled.sources[0]);
      ++count;
    }
  }
  CHECK(count > 0);
}

ir::Kernel kernel_of(const std::string& source) {
  frontend::Compilation compiled = frontend::compile("test.kv", source, {});
  REQUIRE(compiled.kernels.size() == 1);
  return compiled.kernels[0];
}

TEST_CASE("safe kernels get certificates that the checker accepts") {
  for_each_kernel("tests/prover/safe", [](const ir::Kernel& kernel, const SourceFile&) {
    const prover::Search search = prover::search(kernel);
    for (const prover::OpenObligation& open : search.open) FAIL_CHECK("line " << open.span.line << ": " << open.claim);
    if (search.open.empty()) CHECK(checker::check(search.certificate.value()).kernel().name == kernel.name);
  });
}

TEST_CASE("faulty kernels leave the expected property open, and are refuted") {
  for_each_kernel("tests/prover/faulty", [](const ir::Kernel& kernel, const SourceFile& source) {
    const auto is_expected = [&](Property property) {
      return source.line(kernel.span.line - 1) == "// expect: " + std::string(name(property));
    };
    CHECK(std::ranges::any_of(prover::search(kernel).open, is_expected, &prover::OpenObligation::property));
    CHECK(pipeline::verify(kernel).result.verdict == Verdict::Refuted);
  });
}

TEST_CASE("a certificate is the same from run to run") {
  for (const char* path : {"tests/corpus/core/matmul_flat.kv", "tests/corpus/loops/binary_search.kv"}) {
    const ir::Kernel kernel = frontend::compile_file(path, {}).kernels.at(0);
    CHECK(prover::search(kernel).certificate.value() == prover::search(kernel).certificate.value());
  }
}

TEST_CASE("a contract that nothing meets is an error that names the clause") {
  const auto [clauses, culprit] = GENERATE(table<std::string, std::string>({
      {"requires N > 4 requires N < 3", "N < 3"},
      {"requires N % 4 == 1 requires N % 2 == 0", "N % 2 == 0"},
      {"requires N * N == 2", "N * N == 2"},
      {"requires forall i in 0..N: X[i] > 0 requires X[0] < 0", "X[0] < 0"},
  }));
  const prover::Search search = prover::search(kernel_of("kernel k(in X: i32[N]) " + clauses + " grid(1) block(1) {}"));
  CHECK_FALSE(search.certificate);
  CHECK(search.unsatisfiable.value().message.find(culprit) != std::string::npos);
}

TEST_CASE("an admitted launch is found where size 1 and zeros will not do") {
  const std::string clauses = GENERATE("requires N == 1000 && N % 8 == 0", "requires a > 3.0 && a < 3.5",
                                       "requires N >= 3 && forall i in 0..N - 1: X[i] < X[i + 1]",
                                       "requires N >= 30 && forall i in 0..N - 1: X[i] < X[i + 1]",
                                       "requires N >= 5 && forall i in 0..N: forall j in 0..i: X[i] != X[j]");
  const prover::Search search =
      prover::search(kernel_of("kernel k(in X: i32[N], a: f32) " + clauses + " grid(1) block(1) {}"));
  CHECK(checker::check(search.certificate.value()).kernel().name == "k");
}

TEST_CASE("a float contract that nothing meets is not proved") {
  const std::string clause = GENERATE("a > 1.0 && a < 0.0", "x == 9007199254740995 && f64(x) == 9007199254740994.0");
  const prover::Search search =
      prover::search(kernel_of("kernel k(a: f32, x: i64) requires " + clause + " grid(1) block(1) {}"));
  CHECK_FALSE(search.certificate);
  CHECK(search.open.at(0).claim == "some launch meets the contract");
}

TEST_CASE("an open obligation names the variable that needs an invariant") {
  const prover::Search search = prover::search(kernel_of(R"(
    kernel k(in X: f32[N]) requires N <= 1000 grid(1) block(1) {
      var a = 0;
      var b = 0;
      while a < N {
        if X[b / 3] > 0.0 { a += 1; b += 3; } else { a += 2; b += 6; }
      }
    })"));
  CHECK(search.open.at(0).help.starts_with("give the loop at line 5 an `invariant` about `"));
}

}  // namespace
}  // namespace kv
