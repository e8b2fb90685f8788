// `verify --fix`.
#include "cli/reports.hpp"

namespace kv::test {
namespace {

const std::string kUnordered =
    "kernel flip(inout X: f32[8]) grid(1) block(8) {\n  let v = X[7 - threadIdx.x];  // déjà\n  X[threadIdx.x] = "
    "v;\n}\n";
const std::string kUnbounded =
    "kernel spread(inout X: f32[1 << 40], width: i32)\n  grid(1) block(2) {\n  X[threadIdx.x * width] = 0.0;\n}\n";

}  // namespace

TEST_CASE("--fix edits each kernel, keeps all other bytes, and reports on the edited file") {
  const Workspace folder;
  const auto saved = [](const std::string& text) { return "\xEF\xBB\xBF" + replaced(text, "\n", "\r\n"); };
  folder.write("my é/k.kv", saved(kUnordered + kUnbounded));
  const Execution run = folder.run("kverify verify 'my é' --fix");
  INFO(run.out << run.err);
  CHECK(run.status == 0);
  CHECK(run.err ==
        "fixed: my é/k.kv:1: `flip`: add `sync;` after line 2\n"
        "fixed: my é/k.kv:5: `spread`: add `requires width >= 1`\n");
  CHECK(folder.read("my é/k.kv") == saved(replaced(kUnordered, "déjà\n", "déjà\n  sync;\n") +
                                          replaced(kUnbounded, "  grid", "  requires width >= 1\n  grid")));
  CHECK(folder.run("kverify verify 'my é' --fix").err.empty());
}

TEST_CASE("--fix leaves a file that is read-only, a listed kernel, and a file whose other kernels it would harm") {
  const Workspace folder;
  const std::string shared_helper =
      "fn put(inout X: f32[8], v: f32) { let old = X[7 - threadIdx.x * i32(v)]; X[threadIdx.x] = v; }\n"
      "kernel all(inout X: f32[8]) grid(1) block(8) { put(X, 1.0); }\n"
      "kernel one(inout X: f32[8]) grid(1) block(8) { if threadIdx.x == 0 { put(X, 1.0); } }\n";
  folder.write("helper.kv", shared_helper);
  const Execution harmful = folder.run("kverify verify helper.kv --fix");
  CHECK(harmful.status == 1);
  CHECK_THAT(harmful.err, Catch::StartsWith("not fixed") && Catch::Contains("another kernel is no longer proved"));
  CHECK(folder.read("helper.kv") == shared_helper);

  folder.write("k.kv", kUnordered);
  CHECK(folder.run("kverify verify k.kv --baseline known --update-baseline").status == 0);
  CHECK(folder.run("kverify verify k.kv --baseline known --fix").err.empty());
  CHECK_THAT(folder.run("chmod a-w k.kv && kverify verify k.kv --fix").err, Catch::Contains("it is read-only"));
  CHECK_THAT(folder.run("kverify verify k.kv --fix --no-fixes").err, Catch::Contains("--fix cannot go with"));
  CHECK(folder.read("k.kv") == kUnordered);
}

TEST_CASE("the JSON report tells a bug from a missing bound") {
  const Workspace folder;
  folder.write("k.kv", kUnordered + kUnbounded);
  const auto kernels = nlohmann::json::parse(folder.run("kverify verify k.kv --format json").out).at("kernels");
  const auto &bug = kernels.at(0).at("findings").at(0), &unbounded = kernels.at(1).at("findings").at(0);
  CHECK(bug.at("ordinary_sizes_fail") == true);
  CHECK(bug.at("fixes").at(0).at("kind") == "code");
  CHECK(bug.at("fixes").at(0).at("requires").is_null());
  CHECK(unbounded.at("ordinary_sizes_fail") == false);
  CHECK(unbounded.at("fixes").at(0).at("kind") == "requires");
  CHECK(unbounded.at("fixes").at(0).at("requires") == "width >= 1");
}

}  // namespace kv::test
