#include "refute/explore/explore.hpp"

#include "kernels/sources.hpp"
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
      "kernel k(in I: i32[N]) requires N != 2 requires N != 3 || I[0] * I[0] == 2 grid(1) block(1) { while N == 4 { } "
      "}",
      {{"N", {{1, 4}}}}, {.max_steps = 100'000});
  CHECK(std::array{result.clean, result.refused, result.unfilled, result.cut_short} ==
        std::array<int64_t, 4>{1, 1, 1, 1});
  CHECK_FALSE(result.complete());
}

}  // namespace
}  // namespace kv::explore
