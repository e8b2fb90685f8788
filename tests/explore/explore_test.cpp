#include "refute/explore/explore.hpp"

#include "kernels/sources.hpp"
#include "refute/explore/defaults.hpp"
#include "support/catch.hpp"

namespace kv::explore {
namespace {

Exploration over(const std::string& source, const std::map<std::string, std::vector<Interval>>& ranges,
                 Plan plan = {}) {
  const ir::Kernel kernel = test::lower(source);
  for (const auto& [name, intervals] : ranges) plan.ranges[test::symbol_named(kernel, name)] = intervals;
  return explore(kernel, plan);
}

TEST_CASE("every launch in the ranges runs, and one cause gives one finding") {
  const Exploration result = over(test::corpus_file("core/matmul.no_second_barrier").text,
                                  {{"M", {{1, 2}}}, {"N", {{1, 1}, {17, 18}}}, {"K", {{14, 20}}}});
  CHECK(result.clean == 18);
  CHECK(result.faulty == 24);
  CHECK(result.runs == 42);
  CHECK(result.searched.empty());
  REQUIRE(result.findings.size() == 1);
  CHECK(result.findings[0].launches == result.faulty);
  CHECK(interpreter::values_text(result.findings[0].example.fault.sizes) == "M = 1, K = 17, N = 1");
}

TEST_CASE("contents are searched within the contract") {
  const std::map<std::string, std::vector<Interval>> ranges = {{"V", {{1, 3}}}, {"D", {{1, 1}}}, {"N", {{1, 3}}}};
  const Exploration safe = over(test::corpus_file("core/gather").text, ranges);
  CHECK(safe.clean == 9);
  CHECK(safe.searched.size() == 1);
  CHECK(over(test::corpus_file("core/gather.negative_id").text, ranges).faulty == 9);
}

TEST_CASE("orders of atomics are searched") {
  const std::string source =
      "kernel k(in X: f32[N]) grid(1) block(4) { shared s: i32[1]; let t = threadIdx.x; if t == 0 { s[0] = 0; } sync;"
      "let a = atomic_add(s[0], 1); let b = atomic_add(s[0], 1); if b == a + 1 { let x = X[N]; } }";
  CHECK(over(source, {{"N", {{1, 1}}}}, {.orders = 2}).clean == 1);
  const Exploration result = over(source, {{"N", {{1, 1}}}});
  CHECK(result.orders_searched);
  REQUIRE(result.findings.size() == 1);
  CHECK(result.findings[0].example.fault.notes.at(0).find("order") != std::string::npos);
}

TEST_CASE("launches that were not covered are counted apart") {
  const Exploration result = over(
      "kernel k(in I: i32[N]) requires N != 2 requires N != 3 || I[0] * I[0] == 2 grid(1) block(1) { while N == 4 "
      "unbounded { } "
      "}",
      {{"N", {{1, 4}}}}, {.max_steps = 100'000});
  CHECK(std::array{result.clean, result.refused, result.unfilled, result.cut_short} ==
        std::array<int64_t, 4>{1, 1, 1, 1});
  CHECK(result.hung == 1);
  CHECK_FALSE(result.complete());
}

TEST_CASE("default sizes cross every kind of tile edge") {
  const auto first_faulty = [](const std::string& header, const std::string& body) {
    const ir::Kernel kernel = test::lower("kernel k(in X: f32[M, N]) " + header + " {" + body + "}");
    const Exploration result = explore(kernel, with_defaults(kernel, {}));
    CHECK(result.not_reached == 0);
    return result.findings.empty() ? "none" : interpreter::values_text(result.findings[0].example.fault.sizes);
  };
  const std::string one = "grid(1) block(1)", fault = " { let x = X[M, 0]; }";
  CHECK(first_faulty(one, "for k in 0..N step 48 { if k > 0" + fault + "}") == "M = 1, N = 49");
  CHECK(first_faulty(one, "var k = 0; while (k + 1) * 100 < M { k += 1; } if k > 1" + fault) == "M = 201, N = 1");
  CHECK(first_faulty(one, "if (N - 1) >> 6 > 0" + fault) == "M = 1, N = 65");
  CHECK(first_faulty("grid(ceil_div(M, 20), ceil_div(N, 20)) block(1)", "if blockIdx.x * blockIdx.y > 0" + fault) ==
        "M = 21, N = 21");
  CHECK(first_faulty("grid(min(ceil_div(N, 12), 50)) block(1)", "if N > gridDim.x * 12" + fault) == "M = 1, N = 601");
  CHECK(first_faulty("requires M % 24 == 0 && N % 24 == 0 " + one, "if N > M" + fault) == "M = 24, N = 48");
  CHECK(first_faulty(one, "for k in 0..N step 48 { let x = X[0, k]; }") == "none");
}

TEST_CASE("sizes that are given stay as they are") {
  const ir::Kernel kernel = test::lower(test::corpus_file("core/matmul").text);
  const Plan plan = with_defaults(
      kernel, {.ranges = {{test::symbol_named(kernel, "M"), {{3, 4}}}, {test::symbol_named(kernel, "N"), {{1, 1}}}}});
  std::set<Integer> rows, depths;
  const Exploration result = explore(kernel, plan, [&](const interpreter::NamedValues& sizes) {
    rows.insert(sizes[0].second);
    depths.insert(sizes[1].second);
  });
  CHECK(rows == std::set<Integer>{3, 4});
  CHECK(depths.contains(17));
  CHECK(result.clean == 2 * std::ssize(depths));
  CHECK(result.clean == plan.launches());
}

TEST_CASE("a fault that needs one element to stand out is found, within the contract and the steps") {
  const auto source = [](const std::string& clause) {
    return "kernel k(in F: i32[N]) " + clause +
           " grid(1) block(1) { var set = 0;"
           "for i in 0..N { if F[i] != 0 { set += 1; } } if set == 1 && F[N / 3] != 0 { let x = F[N]; } }";
  };
  for (const std::string clause : {"", "requires forall i in 0..N: 0 <= F[i] && F[i] <= 1"}) {
    const Exploration result = over(source(clause), {{"N", {{50, 50}}}});
    REQUIRE(result.findings.size() == 1);
    CHECK(result.findings[0].example.fault.notes.at(0).ends_with(" at offset 16"));
  }
  const Exploration hurried = over(source(""), {{"N", {{50, 50}}}}, {.max_steps = 100'000});
  CHECK(hurried.clean == 1);
  CHECK(hurried.extremes_left_out == 1);
}

}  // namespace
}  // namespace kv::explore
