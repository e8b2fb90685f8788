// `explore`, `cost` and `run --unproved` on whole programs, through the built tools.
#include <nlohmann/json.hpp>

#include "driver/pipeline/load.hpp"
#include "execute/programs/sequence.hpp"
#include "programs/commands.hpp"

namespace kv::test {
namespace {

const std::string kVectors = "program p(in A: f32[N], out B: f32[N]) ";

std::string importing_indices(const std::string& source) {
  return "import \"" + std::filesystem::absolute("tests/programs/indices.kv").string() + "\";" + source;
}

TEST_CASE("explore runs a program's launches in turn, and finds the faults between them", "[sequence]") {
  const std::string picks =
      "program p(in Key: u32[T], in W: f32[E], out Y: f32[T]) { buffer I: i32[T]; launch hash(Key, I, ";
  const std::string racy =
      "kernel k(in X: f32[N], out Y: f32[N]) grid(N) block(1) { Y[min(blockIdx.x, 40)] = X[0]; }\n";
  const std::vector<std::tuple<std::string, int, std::string>> cases = {
      {importing_steps(kVectors + "{ buffer T: f32[2 * N]; launch repeat(A, T); launch fold(T, B); }"), 0,
       "no fault in these"},
      {importing_indices(picks + "E); launch pick(I, W, Y); }"), 0, "fillings of `Key` a launch"},
      {importing_indices(picks + "E + 1); launch pick(I, W, Y); }"), 1, "by then `I` holds [1]"},
      {importing_steps(kVectors + "{ buffer T: f32[N]; launch scale(T, B, 1.0); }"), 1,
       "error[ready]: `scale` gets `T`"},
      {importing_steps(kVectors + "{ buffer T: f32[N]; launch scale(A, T, 1.0); }"), 1,
       "error[coverage]: no launch writes `B`"},
      {importing_steps("program p(in A: f32[N], out B: f32[M]) { launch scale(A, B, 1.0); }"), 1,
       "`B` has the shape [2], and `Y` needs [1]"},
      {importing_steps(kVectors + "{ launch scale(A, B, 1.0); launch bump(B, 20 * N); }"), 1,
       "`k` is 140, which does not fit in i8"},
      {importing_steps(kVectors + "{ launch scale(A, B, f32(8 / (N - 5))); }"), 1, "the argument for `a` is undefined"},
      // Only past the default range, at one of the kernel's edges.
      {racy + kVectors + "{ launch k(A, B); }", 1, "in `k`, which `p` launches on line 2 with N = "},
  };
  const Workspace folder;
  for (const auto& [source, status, part] : cases) {
    INFO(source);
    folder.write("p.kv", source);
    expect_run(folder, "kverify explore p.kv", status, part);
  }
  expect_run(folder, "kverify explore p.kv --kernel k --size N=1..8", 0, "explored k: no fault");
  expect_run(folder, "kverify explore p.kv --size N=1000000000", 3, "1 cut short by --steps");
  const auto report =
      nlohmann::json::parse(folder.run("kverify explore p.kv --size N=40..43 --format json --html p.html").out);
  CHECK(report["kernels"][0]["verdict"] == "refuted");
  CHECK(report["kernels"][0]["explored"]["clean"] == 2);
  CHECK(report["kernels"][0]["explored"]["faulty"] == 2);
  CHECK(report["kernels"][0]["explored"]["launches_in_a_call"] == 1);
}

TEST_CASE("the interpreter sees a plan that reuses memory too soon", "[sequence]") {
  const std::string source = kVectors +
                             "{ buffer T: f32[N]; buffer U: f32[N]; launch scale(A, T, 1.0); "
                             "launch scale(A, U, 1.0); launch subtract(T, U, B); }";
  program::Program program = pipeline::load("p.kv", importing_steps(source), {}).programs.at(0);
  constexpr ir::SymbolId kSize = 2;
  interpreter::Launch call{.arguments = {{kSize, 3}}};
  CHECK(programs::Sequence(program).run(call).result.status == interpreter::Status::Finished);
  for (auto& [id, region] : program.regions) region = 0;
  const programs::Outcome outcome = programs::Sequence(program).run(call);
  CHECK(outcome.launch == 2);
  CHECK(outcome.result.fault.value_or(interpreter::Fault()).property == Property::Allocated);
}

TEST_CASE("the cost of a program is that of its launches", "[sequence]") {
  const Workspace folder;
  folder.write("p.kv", importing_steps(
                           "program p(in A: f32[N], out B: f32[N], a: f32, k: i32) { buffer T: f32[2 * N];\n"
                           "launch repeat(A, T);\nlaunch scale(T, T, a);\nlaunch fold(T, B);\nlaunch bump(B, k); }"));
  const auto cost = [&](const std::string& subject) {
    return nlohmann::json::parse(folder.run("kverify cost --no-registers --format json " + subject).out);
  };
  const nlohmann::json whole = cost("p.kv --size N=100 --arg k=1");
  REQUIRE(whole["launches"].size() == 4);
  const nlohmann::json alone = cost(from_root("tests/programs/steps.kv") + " --kernel scale --size N=200");
  for (const char* field : {"kernel", "sizes", "grid", "block", "total", "occupancy"}) {
    CHECK(whole["launches"][1][field] == alone[field]);
  }
  CHECK(whole["launches"][1]["line"] == 3);
  CHECK(whole["total"]["global_bytes"]["low"] == 4 * (400 + 400 + 300 + 200));
  CHECK(whole["workspace_bytes"] == 1024);
  expect_run(folder, "kverify cost p.kv --no-registers --size N=100 --arg k=1", 0, "  scale<Y = X> with N = 200\n");
  expect_run(folder, "kverify cost p.kv", 2, "add --arg k=VALUE --size N=VALUE");
  expect_run(folder, "kverify cost p.kv --size N=100 --arg k=200", 2,
             "for `bump` on line 5, `k` is 200, which does not fit");
}

TEST_CASE("a program that is not proved runs only with --unproved, which checks each launch", "[sequence]") {
  const Workspace folder;
  folder.write("p.kv", importing_indices(R"(
      kernel make(out Id: i32[T], key: u32) grid(T) block(1) { Id[blockIdx.x] = key * 2654435761 == 1 ? -1 : 0; }
      program p(in W: f32[E], out Y: f32[T], key: u32) { buffer I: i32[T]; launch make(I, key); launch pick(I, W, Y); })"));
  const std::string run = "kverify run p.kv --device cpu --random --size T=3,E=1 --out Y=y.npy --arg key=";
  expect_run(folder, run + "5", 3, "--unproved");
  expect_run(folder, run + "244002641 --unproved", 1, "error[launch]: this launch breaks the contract of `pick`");
  CHECK(!exists(folder / "y.npy"));
  expect_run(folder, run + "5 --unproved", 0, "it is not proved");
  folder.write(
      "q.kv",
      importing_indices(
          "program q(in W: f32[E], out Y: f32[T]) { buffer I: i32[T]; launch fill(I, 0); launch pick(I, W, Y); }"));
  expect_run(folder, "kverify run q.kv --device cpu --random --size T=3,E=1 --expect Y=y.npy", 0, "matches");
  expect_run(folder, "kverify verify q.kv --cert-dir . && kverify-check q.kcert && kverify emit q.kcert -o q.cu", 0,
             "accepted: program q");
  expect_run(folder, "kverify verify q.kv --cert-dir .", 0, "(reused)");
  expect_run(folder, "kverify verify q.kcert --cert-dir afresh && cmp q.kcert afresh/q.kcert", 0);
  expect_run(folder, "kverify emit q.kv --size T=8 -o fixed.cu && kverify emit q.kv --emit smt2", 0,
             "ensures of kernel fill");
}

}  // namespace
}  // namespace kv::test
