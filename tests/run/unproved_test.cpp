// `run --unproved`, through the built tool.
#include "project.hpp"

namespace kv::test {
namespace {

// Nothing is known of floats, so this is not proved. It fails for one input, 12345.75, which no search tries.
constexpr const char* kRareFault = R"(
  kernel rare(in X: f32[N], out Y: f32[N]) grid(N) block(1) {
    let x = X[blockIdx.x];
    Y[x * 4.0 - 9383.0 == 40000.0 ? N : blockIdx.x] = x + 1.0;
  })";

// It ends at once with a leap of 1. With 0 its state repeats, and with 2 it takes 2^63 rounds to.
constexpr const char* kMaySpin = R"(
  kernel spin(in X: f32[1], out Y: f32[1], leap: u64) grid(1) block(1) {
    var i: u64 = 0;
    while i != 1 unbounded { i += leap; }
    Y[X[0] * X[0] < 0.0 ? 1 : 0] = 0.0;
  })";

TEST_CASE("--unproved runs an unknown kernel on the interpreter, which checks every access", "[unproved]") {
  const Project project;
  project.write("rare.kv", kRareFault);
  project.save("good.npy", array_of(ir::Type::F32, {2}, {1, 2}));
  project.save("bad.npy", array_of(ir::Type::F32, {2}, {1, 12345.75}));
  const std::string run = "kverify run rare.kv --out Y=y.npy ";
  project.expect(run + "--in X=good.npy", 3, "help: `--device cpu --unproved` runs it");
  project.expect(run + "--in X=good.npy --unproved --device gpu", 2, "--unproved needs --device cpu");
  project.expect(run + "--in X=good.npy --steps 5", 2, "--steps needs --unproved");
  project.expect("kverify emit rare.kv", 3, "unknown[bounds]");
  project.expect(run + "--in X=bad.npy --device cpu --unproved", 1, "error[bounds]");
  CHECK(!exists(project / "y.npy"));

  project.expect(run + "--in X=good.npy --device cpu --unproved", 0, "warning: `rare` is not proved");
  CHECK(project.load("y.npy") == array_of(ir::Type::F32, {2}, {2, 3}));
  project.expect(kWithMock + run + "--in X=good.npy --unproved", 0,
                 "on the CPU interpreter, with no fault in this launch");
}

TEST_CASE("--unproved changes nothing for a proved or a refuted kernel", "[unproved]") {
  const Project project;
  const std::string options = " --device cpu --unproved --in A=a.npy --in B=b.npy";
  project.expect("kverify run matmul.kv" + options, 0, "on the CPU interpreter\n");
  project.expect("kverify run racy.kv" + options, 1, "error[race]");
}

TEST_CASE("an unproved kernel that does not end is stopped", "[unproved]") {
  const Project project;
  project.write("spin.kv", kMaySpin);
  const std::string run = "kverify run spin.kv --device cpu --unproved --random --arg leap=";
  project.expect(run + "1", 0, "it is not proved");
  project.expect(run + "0", 3, "it never ends");
  project.expect(run + "2 --steps 100000", 3, "`spin` has not ended after 100000 steps");
}

}  // namespace
}  // namespace kv::test
