#include "refute/counterexample/explain.hpp"

#include "kernels/sources.hpp"
#include "support/catch.hpp"

namespace kv::counterexample {
namespace {

interpreter::Fault only_fault(const std::string& source, const std::vector<prover::OpenObligation>& open = {},
                              const Options& options = {}) {
  const ir::Kernel kernel = test::lower(source);
  const Explanation explanation = explain(kernel, open, options);
  REQUIRE(explanation.counterexamples.size() == 1);
  return explanation.counterexamples[0].fault;
}

std::string smallest_sizes(const std::string& source) { return interpreter::values_text(only_fault(source).sizes); }

TEST_CASE("the search alone refutes each faulty corpus file, and no other") {
  for (const test::CorpusFile& file : test::corpus()) {
    INFO(file.path);
    const bool is_program = file.text.find("\nprogram ") != std::string::npos;  // its fault is between its kernels
    const bool safe = file.expected.empty() || is_program || file.expected.contains(Property::Ensures);
    const ir::Kernel kernel = test::lower(file.text);
    Explanation explanation = explain(kernel, {}, {.effort = safe ? 0.02 : 1});
    CHECK(explanation.counterexamples.empty() == safe);
    bool expected = safe;
    for (Counterexample& found : explanation.counterexamples) {
      expected = expected || file.expected.contains(found.fault.property);
      const interpreter::Result again = run(kernel, found.launch, {.blocks = found.blocks, .schedule = found.schedule});
      CHECK(again.fault.value_or(interpreter::Fault()).message == found.fault.message);
    }
    CHECK(expected);
  }
}

TEST_CASE("sizes are shrunk to the smallest") {
  const auto of_file = [](const char* name) { return smallest_sizes(test::corpus_file(name).text); };
  CHECK(of_file("core/matmul.no_second_barrier") == "M = 1, K = 17, N = 1");
  CHECK(of_file("core/matmul.grid_limit") == "M = 1048561, K = 1, N = 1");
  CHECK(of_file("core/saxpy.rare_size") == "N = 777777");
  CHECK(of_file("traps/range_assumes_no_overflow") == "N = 31");
  CHECK(smallest_sizes("kernel k(in X: f32[M, N]) requires M == 2 * N && N % 6 == 0 && N > 20 grid(1) block(1) {"
                       "let x = X[M, 0]; }") == "M = 48, N = 24");
}

TEST_CASE("contents meet the contract, and the report gives them") {
  const interpreter::Fault fault = only_fault(
      "kernel k(in I: i32[N], in X: f32[N]) requires forall i in 0..N: I[i] >= 5 && I[i] <= N "
      "requires forall i in 1..N: I[i - 1] <= I[i] grid(1) block(1) { let x = X[I[N - 1]]; }");
  CHECK(interpreter::values_text(fault.sizes) == "N = 5");
  CHECK(fault.notes == std::vector<std::string>{"`I` holds [5, 5, 5, 5, 5]"});
  CHECK(only_fault(test::corpus_file("traps/nan_guard").text).notes.at(0) == "`X` holds [nan]");
}

TEST_CASE("a guess is believed only if it replays") {
  const std::string source =
      "kernel k(in I: i32[N]) grid(1) block(1) { if N > 1 && N % 1009 * (N % 1013) == 31 * 37 && I[N / 2] / 3 == 4001 {"
      "let x = I[N]; } }";
  const ir::Kernel kernel = test::lower(source);
  const auto guessing = [&](int64_t size) {
    const prover::Guess guess{.arguments = {{test::symbol_named(kernel, "N"), size}},
                              .contents = {{test::symbol_named(kernel, "I"), {{{size / 2}, 12004}}}}};
    return std::vector<prover::OpenObligation>{
        {.property = Property::Bounds, .span = {.line = 1}, .guesses = [guess] { return std::vector{guess}; }}};
  };
  int64_t size = 31;
  while (size % 1013 != 37) size += 1009;
  CHECK(only_fault(source, guessing(size), {.effort = 0.1}).property == Property::Bounds);
  const Explanation spurious = explain(kernel, guessing(size + 1), {.effort = 0.1});
  CHECK(spurious.counterexamples.empty());
  CHECK(spurious.unexplained.size() == 1);
}

TEST_CASE("two causes give two findings, and `only` picks one") {
  const std::string source =
      "kernel k(in X: f32[N], inout Y: f32[N]) grid(1) block(2) {\nif N == 1 { let x = X[1]; }\n"
      "if N > 1 { Y[0] = 1.0; } }";
  CHECK(explain(test::lower(source), {}).counterexamples.size() == 2);
  CHECK(only_fault(source, {}, {.only = {Property::Race}}).span.line == 3);
}

TEST_CASE("masks are searched, as arguments and as contents") {
  CHECK(smallest_sizes(
            "kernel k(m: u32) requires m % 2 == 1 grid(1) block(4) { if threadIdx.x == 0 { warp_sync(mask = m); } }") ==
        "m = 3");
  const interpreter::Fault fault = only_fault(
      "kernel k(in M: u32[1]) requires M[0] % 2 == 1 grid(1) block(2) { if threadIdx.x == 0 { let a = any(true, mask = "
      "M[0]); } }");
  CHECK(fault.message.starts_with("only 1 of the 2 lanes of warp 0 in the mask"));
}

TEST_CASE("a hang in an `unbounded` loop is no counterexample, and hides none in other blocks") {
  const std::string start = "kernel k(in X: f32[N]) grid(N) block(1) { while blockIdx.x == 0 unbounded { }";
  CHECK(explain(test::lower(start + "}"), {}, {.effort = 0.01}).counterexamples.empty());
  CHECK(smallest_sizes(start + "let x = X[blockIdx.x + 1]; }") == "N = 2");
}

TEST_CASE("a deadline that has passed ends the search") {
  const ir::Kernel kernel = test::lower(test::corpus_file("core/matmul").text);
  CHECK(explain(kernel, {}, {.deadline = std::chrono::steady_clock::now() - std::chrono::seconds(1)}).timed_out);
}

}  // namespace
}  // namespace kv::counterexample
