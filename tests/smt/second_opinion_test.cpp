// Kernels on which our solver gives up, and what Z3 then adds.
#include "checker/logic/terms.hpp"
#include "driver/pipeline/pipeline.hpp"
#include "kernels/sources.hpp"
#include "prove/safety/attempt.hpp"
#include "prove/safety/prover.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

ir::Kernel asserting(const std::string& assertions) {
  return lower(
      "kernel k(a: i32, b: i32, c: i32, d: i32, e: i32, f: i32, g: i32, x: f32)\n"
      "requires a > 0 && b > 0 && c > 0 && d > 0 && e > 0 && f > 0 && g > 0 grid(1) block(1) {\n" +
      assertions + "}");
}

// True, and beyond the solver, which knows nothing of floats. After it, the searches are short.
const std::string kFirstFailure = "assert !(x < 0.0) || x < 1.0;\n";

TEST_CASE("a proof is found from Z3's core where the conditions around a claim lead the solver astray") {
  const ir::Kernel kernel =
      asserting("assert !(f*d*g + a*d > d*d + 37 && b*b + e*e < e*f*a + 7 && f*d + b*e > c*e + 47) || a*a != 50;");
  logic::Store store(150'000'000);
  const checker::Model model = checker::derive(kernel, store, checker::Hints{});
  const auto claim = std::ranges::find(model.obligations, Property::Assert, &checker::Obligation::property);
  REQUIRE(claim != model.obligations.end());
  CHECK(prover::Attempt(model, *claim, prover::kStepsForAnObligation).run({}) == solver::Outcome::GaveUp);
  CHECK(checker::check(prover::search(kernel).certificate.value()).kernel() == kernel);
}

TEST_CASE("Z3 says how an obligation looks, and its word proves nothing") {
  const auto [claim, opinion] = GENERATE(table<std::string, std::string>({
      {"a == 1 || b == 1 || a * b != 1009", "it looks true"},
      {"a == 1 || b == 1 || a * b != 2491", "it looks false"},
      {"a * a * a + b * b * b != c * c * c", "Z3 cannot tell"},
  }));
  INFO(claim);
  const prover::Search search = prover::search(asserting(kFirstFailure + "assert " + claim + ";"));
  REQUIRE(search.open.size() == 2);
  CHECK_FALSE(search.open[0].opinion);
  REQUIRE(search.open[1].opinion);
  CHECK_THAT(search.open[1].opinion(), Catch::Matchers::StartsWith(opinion));
}

TEST_CASE("an unknown finding carries Z3's opinion") {
  const pipeline::Outcome outcome =
      pipeline::verify(asserting(kFirstFailure + "assert a == 1 || b == 1 || a * b != 1009;"));
  CHECK(outcome.result.verdict == Verdict::Unknown);
  CHECK_THAT(outcome.result.findings.at(1).notes.at(1), Catch::Matchers::StartsWith("it looks true"));
}

}  // namespace
}  // namespace kv::test
