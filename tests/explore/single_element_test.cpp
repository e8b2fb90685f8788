// Faults that show only where one element of a buffer is set.
#include "driver/pipeline/load.hpp"
#include "refute/counterexample/explain.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

TEST_CASE("the search for a counterexample sets one element at the ends and at the edges of warps and tiles") {
  const int position = GENERATE(0, 31, 32, 47, 48, 95);
  const std::string type = GENERATE("bool", "f32");
  const std::string source =
      "kernel k(in X: " + type + "[96], out Y: i32[1]) grid(1) block(1) { var sum = 0;" +
      "for tile in 0..96 step 48 { for i in 0..48 { if i32(X[tile + i]) != 0 { sum += 1000 + tile + i; } } }" +
      "Y[sum == " + std::to_string(1000 + position) + " ? 1 : 0] = 0; }";
  INFO(source);
  const frontend::Compilation compilation = pipeline::load("k.kv", source, {});
  const counterexample::Explanation found = counterexample::explain(compilation.kernels.at(0), {}, {.effort = 0.05});
  REQUIRE(found.counterexamples.size() == 1);
  const interpreter::Fault& fault = found.counterexamples[0].fault;
  CHECK(fault.property == Property::Bounds);
  CHECK(fault.notes.at(0).ends_with(" at offset " + std::to_string(position)));
}

}  // namespace
}  // namespace kv::test
