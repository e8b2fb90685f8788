// Kernels as the importer makes them: plain scalars, buffers without extents, and constants from the host.
#include "kernels/sources.hpp"
#include "refute/counterexample/explain.hpp"
#include "support/catch.hpp"

namespace kv::counterexample {
namespace {

Explanation races_of(const std::string& source) {
  const ir::Kernel kernel = test::lower("const ANY = 1 << 44;\n" + source);
  const std::set<Property> only = {Property::Race, Property::Barrier};
  return explain(kernel, prover::search(kernel, {.only = only}).open, {.only = only});
}

Counterexample the_race_of(const std::string& source) {
  Explanation explanation = races_of(source);
  REQUIRE(explanation.counterexamples.size() == 1);
  CHECK(explanation.counterexamples[0].fault.property == Property::Race);
  return explanation.counterexamples[0];
}

std::string arguments_text(const Counterexample& found) { return interpreter::values_text(found.fault.sizes); }

TEST_CASE("a width of 0 does not hide a race that needs a second tile") {
  const Counterexample found = the_race_of(R"(
kernel k(inout Y: f32[ANY], width: i32, tiles: i32) grid(1) block(32) {
  shared s: f32[32];
  let t = threadIdx.x;
  Y[t * width] = 0.0;
  for tile in 0..tiles { s[t] = 1.0; sync; if tile > 40 { let x = s[31 - t]; } }
})");
  CHECK(found.oddity.empty());
  CHECK(arguments_text(found) == "width = 1, tiles = 43");
}

TEST_CASE("a fault of unusual values alone says which value is unusual") {
  const Counterexample zero =
      the_race_of("kernel k(inout Y: f32[ANY], n: i32, width: i32) grid(1) block(2) { Y[threadIdx.x * width] = 0.0; }");
  CHECK(arguments_text(zero) == "n = 1, width = 0");
  CHECK(zero.oddity == "`width` is 0");

  const Counterexample wrapped = the_race_of(
      "kernel k(inout Y: f32[ANY], rows: i32, width: i32) requires rows >= 1 && rows <= 1 << 20 && width >= 1 && width "
      "<= 65536 "
      "grid(rows) block(1) { Y[u32(blockIdx.x) * u32(width)] = 0.0; }");
  CHECK(wrapped.oddity == "a product of the arguments passes 2^31");

  const Counterexample partial = the_race_of(
      "kernel k(inout Y: f32[ANY], threads: i32) requires threads >= 1 && threads <= 1024 grid(2) block(threads) {"
      "if threadIdx.x % 32 == 0 { Y[blockIdx.x * (threads / 32) + threadIdx.x / 32] = 0.0; } }");
  CHECK(partial.oddity == "a block has 1 thread");
}

TEST_CASE("what the contract forces is ordinary") {
  for (const std::string clause : {"step == 0", "step <= 0"}) {
    CHECK(the_race_of("kernel k(inout Y: f32[ANY], step: i32) requires " + clause +
                      " grid(1) block(2) { Y[threadIdx.x * step] = 0.0; }")
              .oddity.empty());
  }
}

TEST_CASE("a race is replayed in one of many large blocks, with arguments that equations tie") {
  const Counterexample found = the_race_of(R"(
kernel k(inout Y: f32[ANY], in X: f32[ANY], N: i32, C: i32, B: i32, T: i32, threads: i32, warps: i32)
  requires N == B * T && B == 8 && T == 1024 && C == 50257 && threads == 32 * warps && warps >= 1 && threads <= 1024
  grid(N) block(threads) {
  shared s: f32[32];
  let t = threadIdx.x;
  let row = blockIdx.x * C;
  var most = 0.0;
  for pass in 0..N / 1024 { for i in t..C step blockDim.x { most = max(most, X[row + i]); } }
  if t % 32 == 0 { s[t / 32] = most; }
  sync;
  let offset = s[0];
  for i in t..C step blockDim.x { Y[row + i] = X[row + i] - offset; }
  if t % 32 == 0 { s[t / 32] = offset; }
})");
  CHECK(found.oddity.empty());
  CHECK(arguments_text(found) == "N = 8192, C = 50257, B = 8, T = 1024, threads = 32, warps = 1");
}

TEST_CASE("a race of the last block to count itself is found without running the others") {
  const std::string clause = GENERATE("processors == 132", "processors >= 1 && processors <= 65536");
  const Counterexample found = the_race_of(R"(
kernel k(inout scratch: u32[ANY], in X: u32[ANY], processors: i32) requires )" +
                                           clause + R"(
  grid(2 * processors) block(512) {
  shared ticket: u32[1];
  let t = threadIdx.x;
  var total = u32(0);
  for row in blockIdx.x..8192 step gridDim.x { for i in t..16000 step 512 { total += X[row * 16000 + i]; } }
  scratch[32 + blockIdx.x * 512 + t] = total;
  sync;
  if t == 0 { ticket[0] = atomic_add(scratch[0], u32(1)); }
  sync;
  if ticket[0] == u32(gridDim.x - 1) { for other in 0..gridDim.x { total += scratch[32 + other * 512 + t]; } }
})");
  REQUIRE(found.fault.parties.size() == 2);
  CHECK(found.fault.parties[0].block != found.fault.parties[1].block);
  CHECK(found.oddity.empty());
}

TEST_CASE("a ragged edge does not hide a race between whole tiles") {
  const Explanation explanation = races_of(R"(
kernel k(inout Y: f32[ANY], n: i32) grid(1) block(64) {
  shared s: f32[64];
  let t = threadIdx.x;
  if n % 64 != 0 && t > 0 { Y[0] = 0.0; }
  for tile in 0..n / 64 {
    s[t] = 1.0;
    sync;
    for i in 0..n * 200 { let x = s[i % 64]; }
  }
})");
  CHECK(explanation.counterexamples.size() == 2);
}

TEST_CASE("a replay in which an assumed property fails first refutes nothing") {
  const auto [failure, property] = GENERATE(table<std::string, Property>({
      {"s[threadIdx.x + 2] = 0.0;", Property::Bounds},
      {"let large = 2147483647 + threadIdx.x;", Property::Overflow},
      {"assert threadIdx.x > 5;", Property::Assert},
  }));
  const Explanation explanation =
      races_of("kernel k(inout Y: f32[ANY]) grid(1) block(2) { shared s: f32[2]; " + failure + " Y[0] = 0.0; }");
  CHECK(explanation.counterexamples.empty());
  REQUIRE(explanation.assumed_fault);
  CHECK(explanation.assumed_fault->property == property);
}

TEST_CASE("an ordinary race is found behind an alignment that is assumed") {
  const Counterexample found = the_race_of(
      "kernel k(inout Y: f32[ANY], n: i32) grid(1) block(2) { var r: f32[4] = 0.0;"
      "Y[threadIdx.x * n +: 4] = r; if n % 16 == 0 { Y[0] = 0.0; } }");
  CHECK(arguments_text(found) == "n = 16");
}

TEST_CASE("a pointer without extents may have cells before it") {
  the_race_of("kernel k(inout Y: f32[ANY]) grid(1) block(4) { Y[threadIdx.x] = Y[threadIdx.x - 1]; }");
}

}  // namespace
}  // namespace kv::counterexample
