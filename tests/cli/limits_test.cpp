// --timeout and --memory.
#include "cli/reports.hpp"

namespace kv::test {

TEST_CASE("a limit gives unknown") {
  const Workspace folder;
  folder.write("a.kv", kSafe);
  CHECK(report_of(folder, "a.kv --timeout 1e-9", 3)["kernels"][0]["findings"][0]["property"] == "timeout");
  CHECK(report_of(folder, "a.kv --memory 1", 3)["kernels"][0]["findings"][0]["property"] == "memory");
  report_of(folder, "a.kv --timeout 600", 0);
}

TEST_CASE("a file that never finishes loading is unknown") {
  const Workspace folder;
  REQUIRE(folder.run("mkfifo never.kv").status == 0);
  const nlohmann::json report = report_of(folder, "never.kv --timeout 0.01 --set W=8", 3);
  CHECK(verdicts(report) == Names{"never.kv never.kv unknown"});
  CHECK(report["kernels"][0]["settings"]["W"] == "8");
  CHECK(report["kernels"][0]["findings"][0]["message"] == "`never.kv` was not loaded within the time limit");
}

TEST_CASE("loading counts toward the memory limit") {
  const Workspace folder;
  folder.write("a.kv", kSafe);
  CHECK_HOLDS(folder.run("kverify a.kv --memory 1").out, "`a.kv` was not loaded within the memory limit");
}

TEST_CASE("a configuration does not pay for the memory of the others") {
  const Workspace folder;
  // Each but the first unrolls to about 10 MB.
  folder.write("a.kv",
               "kernel k<C = 0>(inout Y: i32[1024]) grid(1) block(1) { var r: i32[32, 32] = 0;\n"
               "for c in 0..3 { for a in 0..min(C, 1) * 24 { for b in 0..32 {\n"
               "r[a, b] = Y[a * 32 + b]; Y[a * 32 + b] = r[a, b] ^ C; } } } }");
  const nlohmann::json report = report_of(folder, "a.kv --set C=0,1,2,3,4,5,6,7,8,9,10,11 --shard 1/12 --memory 64", 0);
  CHECK(verdicts(report) == Names{"a.kv k proved"});
}

}  // namespace kv::test
