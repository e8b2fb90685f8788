#include "cli/kernels.hpp"

namespace kv::test {

TEST_CASE("emit calls a kernel that no GPU can hold bad input") {
  const Workspace folder;
  folder.write("k.kv", "kernel k() grid(1) block(1) { var a: f64[65536] = 0.0; }");
  const Execution run = folder.run("kverify emit k.kv");
  CHECK(run.status == 2);
  CHECK_HOLDS(run.err, "must take less than 524288");
}

TEST_CASE("emit writes SMT-LIB for a proved kernel or program, and for nothing else") {
  const Workspace folder;
  folder.write("k.kv", kSafe + "program p(out X: f32[N]) { launch fill(X); }");
  folder.write("racy.kv", kRacy);
  CHECK_HOLDS(folder.run("kverify emit k.kv --kernel fill --emit smt2").out, "(check-sat)");
  CHECK_HOLDS(folder.run("kverify emit k.kv -o p.smt2 && kverify emit k.kv -o p.smt2 && cat p.smt2").out,
              "(check-sat)");
  CHECK(folder.run("kverify emit racy.kv --emit smt2").status == 1);
}

TEST_CASE("emit says so when an operator cannot have its kernel's name") {
  const Workspace folder;
  folder.write("k.kv", replaced(kSafe, "fill", "lambda"));
  CHECK_HOLDS(folder.run("kverify emit k.kv --emit torch").err, "`torch.ops.kverify.lambda_`");
}

}  // namespace kv::test
