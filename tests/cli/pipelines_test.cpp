#include "cli/reports.hpp"

namespace kv::test {
namespace {

const std::string kRing = R"(kernel sums(in X: f32[T, 32], out Y: f32[32]) target(sm_90) grid(1) block(64) {
  shared stage: f32[3, 32];
  shared full: mbarrier<1>[3];
  shared empty: mbarrier<32>[3];
  let t = threadIdx.x;
  if t == 32 {
    for k in 0..T {
      await(empty[k % 3], (k / 3 + 1) % 2);
      arrive(full[k % 3], bytes = 128);
      tma_load(stage[k % 3], X[k, 0], full[k % 3]);
    }
  } else if t < 32 {
    var total = 0.0;
    for k in 0..T {
      await(full[k % 3], k / 3 % 2);
      total += stage[k % 3, t];
      proxy_fence();
      arrive(empty[k % 3]);
    }
    Y[t] = total;
  }
}
)";

}  // namespace

TEST_CASE("a pipeline that hangs tells who waits for what, and its page draws the ring", "[pipelines]") {
  const Workspace folder;
  folder.write("k.kv", replaced(kRing, "bytes = 128", "bytes = 256"));
  const Execution run = folder.run("kverify k.kv --html page.html");
  CHECK(run.status == 1);
  CHECK_HOLDS(run.out, "error[termination]: no thread can go on");
  CHECK_HOLDS(run.out, "threads 0..32 wait at line 15 for phase 0 of `full[0]`, which lacks 128 bytes");

  const std::string page = folder.read("page.html");
  CHECK_HOLDS(page, "<h4>The ring <code>full</code> at the fault</h4>");
  CHECK_HOLDS(page, R"(<circle class="awaited" cx="0.0" cy="-44.0")");
  CHECK_HOLDS(page, R"(<li class="awaited"><b>0</b> phase 0, 1 of 1 arrivals, 128 bytes to come; awaited by )");
  CHECK_HOLDS(page, R"(<li class="idle"><b>2</b> phase 0, 0 of 1 arrivals</li>)");
}

TEST_CASE("a pipeline's certificate is accepted by itself, and only with its own hints", "[pipelines]") {
  const Workspace folder;
  folder.write("k.kv", kRing);
  REQUIRE(folder.run("kverify k.kv --cert-dir kept").status == 0);
  CHECK_HOLDS(folder.run("kverify-check kept/sums.sm_90.kcert").out, "accepted: kernel sums");
  CHECK_HOLDS(folder.run("kverify k.kv --cert-dir kept").out, "sums.sm_90.kcert (reused)");
  CHECK(folder.run("kverify kept/sums.sm_90.kcert --cert-dir again").status == 0);
  CHECK(folder.read("again/sums.sm_90.kcert") == folder.read("kept/sums.sm_90.kcert"));

  nlohmann::json certificate = nlohmann::json::parse(folder.read("kept/sums.sm_90.kcert"));
  certificate["pipeline"]["rings"][0]["crews"][0]["quota"][2] = 16;
  folder.write("changed.kcert", certificate.dump());
  const Execution run = folder.run("kverify-check changed.kcert");
  CHECK(run.status == 1);
  CHECK_HOLDS(run.out + run.err, "the bytes of a round do not add up");
}

TEST_CASE("certificates with turns, skips and series fit their schema", "[pipelines][needs-jsonschema]") {
  if (!has_program("jsonschema")) return;
  const Workspace folder;
  const std::string verify =
      "kverify --cert-dir . " + shell_word(std::filesystem::absolute("tests/prover/safe/pipelines.kv"));
  REQUIRE(folder.run(verify + " --kernel turns_by_named_barriers").status == 0);
  REQUIRE(folder.run(verify + " --kernel counted_causal_tiles").status == 0);
  const std::string schema = shell_word(std::filesystem::absolute("specs/certificate.schema.json"));
  const Execution run = folder.run("jsonschema $(printf -- '-i %s ' *.kcert) " + schema);
  INFO(run.err);
  CHECK(run.status == 0);
}

}  // namespace kv::test
