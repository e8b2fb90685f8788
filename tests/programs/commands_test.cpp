// Programs, the library and launch documents, through the built tools.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "backend/cuda/manifest.hpp"
#include "execute/run/npy.hpp"
#include "programs/commands.hpp"
#include "programs/references.hpp"
#include "support/tools.hpp"

namespace kv::test {
namespace {

using nlohmann::json;

// Runs on the given inputs, and compares the last buffer with its reference.
void expect_result(const std::string& subject, const std::vector<std::pair<std::string, run::Array>>& buffers) {
  const Workspace folder;
  std::string command = "kverify run --device cpu " + subject;
  for (const auto& [name, array] : buffers) {
    folder.write(name + ".npy", run::npy_bytes(array));
    command += fmt::format(" {0} {1}={1}.npy", &name == &buffers.back().first ? "--expect" : "--in", name);
  }
  expect_run(folder, command, 0, "  matches ");
}

TEST_CASE("the perceptron matches a reference at ragged sizes") {
  const Perceptron net;
  expect_result(from_root("examples/mlp.kv"),
                {{"X", net.x}, {"W1", net.w1}, {"B1", net.b1}, {"W2", net.w2}, {"B2", net.b2}, {"Y", net.y}});
}

TEST_CASE("the library's products match references at ragged sizes") {
  const run::Array a = pattern({70, 19}), b = pattern({19, 67}), c = product_of(a, b);
  expect_result("linalg --kernel matmul", {{"A", a}, {"B", b}, {"C", c}});
  expect_result("linalg --kernel matmul_f16", {{"A", a}, {"B", b}, {"C", c}});
  const auto as_vector = [](run::Array array) {
    array.shape = {array.size()};
    return array;
  };
  const run::Array wide = pattern({5, 77}), column = pattern({77, 1}), row = pattern({1, 45});
  expect_result("linalg --kernel matvec",
                {{"A", wide}, {"X", as_vector(column)}, {"Y", as_vector(product_of(wide, column))}});
  expect_result("linalg --kernel outer",
                {{"X", as_vector(column)}, {"Y", as_vector(row)}, {"C", product_of(column, row)}});
  const run::Array as = pattern({3, 17, 5}), bs = pattern({3, 5, 18});
  expect_result("linalg --kernel batched_matmul", {{"A", as}, {"B", bs}, {"C", product_of(as, bs)}});
}

TEST_CASE("a stored certificate does not cover a program whose launch or kernel has changed") {
  const std::string safe =
      "kernel k(inout Y: f32[4], i: i32) requires 0 <= i && i < 4 grid(1) block(1) { Y[i + 0] = 0.0; }"
      "program p(inout A: f32[4]) { launch k(A, 3); }";
  const std::string verify = "kverify verify p.kv --kernel p --cert-dir certs";
  const Workspace folder;
  folder.write("p.kv", safe);
  expect_run(folder, verify, 0);
  expect_run(folder, verify, 0, "(reused)");
  // Each edit leaves every source place as it was.
  folder.write("p.kv", replaced(safe, "(A, 3)", "(A, 4)"));
  expect_run(folder, verify, 1, "error[launch]");
  folder.write("p.kv", replaced(safe, "i + 0", "i + 1"));
  expect_run(folder, verify, 1, "error[bounds]");
}

TEST_CASE("a program's certificate is stored, reused, checked and compiled") {
  const Workspace folder;
  const std::string source = from_root("examples/mlp.kv");
  expect_run(folder, "kverify verify " + source + " --kernel mlp --cert-dir certs", 0, "mlp");
  const std::string stored = folder.read("certs/mlp.kcert");
  expect_run(folder, "kverify verify " + source + " --kernel mlp --cert-dir certs", 0, "mlp.kcert (reused)");
  expect_run(folder, "kverify verify certs/mlp.kcert --cert-dir afresh && cmp certs/mlp.kcert afresh/mlp.kcert", 0);
  expect_run(folder, "kverify-check certs/mlp.kcert", 0, "  buffer H: f32[BATCH, HIDDEN]\n");
  expect_run(folder, "kverify emit certs/mlp.kcert -o a.cu && kverify emit " + source + " -o b.cu && cmp a.cu b.cu", 0);
  CHECK(json::parse(folder.run("kverify emit " + source + " --emit launch").out)["certificate"] ==
        manifest::digest(stored));

  json damaged = json::parse(stored);
  damaged["kernels"][0]["proofs"].erase(0);
  folder.write("bad.kcert", damaged.dump());
  expect_run(folder, "kverify-check bad.kcert", 1, "rejected: kernel dense");
  expect_run(folder, "kverify emit bad.kcert -o bad.cu", 1, "the checker rejects");
  folder.write("loose.kv", replaced(contents("examples/mlp.kv"), "requires BATCH <= 65535 * TILE", ""));
  expect_run(folder, "kverify emit loose.kv -o bad.cu", 1, "give the program `requires BATCH <= 1048560`");
  CHECK(!exists(folder / "bad.cu"));
  expect_run(folder, "kverify run " + source + " --random --size BATCH=1,INPUTS=1,HIDDEN=1,OUTPUTS=1 --out H=h.npy", 2,
             "`H` is a temporary");
}

void write_documents(const Workspace& folder) {
  const std::string steps = from_root("tests/programs/steps.kv");
  folder.write("p.kv", importing_steps(R"(
      program p(in A: f32[M, N] stride(S, 1), out B: f32[M], a: f32) {
        buffer T: f32[M]; launch column(A, T); launch scale(T, B, sqrt(a) * 0.5);
      })"));
  expect_run(folder, "kverify emit p.kv -o p.json && kverify emit " + steps + " --kernel gather -o k.json", 0);
  expect_run(folder,
             "kverify verify p.kv " + from_root("tests/corpus/loops/while_stride.kv") + " " + steps + " --cert-dir .",
             0);
}

TEST_CASE("launch documents describe the launches, the workspace and the contract") {
  const Workspace folder;
  CHECK(manifest::digest("abc") == "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  write_documents(folder);
  const json program = json::parse(folder.read("p.json")), kernel = json::parse(folder.read("k.json"));
  CHECK(program["workspace"]["regions"][0][0]["launches"] == json({0, 1}));
  CHECK(program["launches"][1]["grid"][0]["tree"] ==
        json::parse(R"({"op": "ceil_div", "type": "exact", "args": ["N", 32]})"));
  CHECK(program["launches"][1]["bindings"][2]["value"]["text"] == "M");
  CHECK(kernel["requires"][0]["checked"] == false);
  CHECK(kernel["arguments"][3] ==
        json::parse(R"({"name": "N", "kind": "size", "dtype": "i64", "min": 1, "max": 1073741824})"));
}

TEST_CASE("certificates and launch documents fit their schemas", "[needs-jsonschema]") {
  if (!has_program("jsonschema")) return;
  const Workspace folder;
  write_documents(folder);
  folder.write(
      "facts.kv",
      replaced(
          importing_steps(
              "program facts(in W: f32[E], out Y: f32[E]) { buffer I: i32[E]; launch iota(I); launch pick(I, W, Y); }"),
          "steps.kv", "indices.kv"));
  expect_run(folder, "kverify verify facts.kv --cert-dir .", 0);
  const std::string launch = " " + from_root("specs/launch.schema.json");
  const std::string certificate = " " + from_root("specs/certificate.schema.json");
  expect_run(folder, "jsonschema -i p.json -i k.json" + launch, 0);
  expect_run(folder, "jsonschema $(printf -- '-i %s ' *.kcert)" + certificate, 0);
  folder.write("bad.json", replaced(folder.read("k.json"), "\"grid\"", "\"grill\""));
  expect_run(folder, "jsonschema -i bad.json" + launch, 1, "'grid' is a required property");
  folder.write("bad.json", replaced(folder.read("gather.kcert"), "\"forall\"", "\"exists\""));
  expect_run(folder, "jsonschema -i bad.json" + certificate, 1, "is not valid under any");
}

constexpr const char* kSizedAtLaunch = R"(
    kernel reverse(in X: i32[N], out Y: i32[N]) requires N <= 20000 grid(1) block(32) {
      shared s: i32[N];
      shared flag: i32[4];
      load s from X[0];
      sync;
      for i in threadIdx.x..N step 32 { Y[i] = s[N - 1 - i]; }
    }
    program twice(in A: i32[M], out B: i32[M]) requires M <= 20000 {
      buffer T: i32[M]; launch reverse(A, T); launch reverse(T, B);
    })";

TEST_CASE("a slot that is sized at launch has its bytes as an expression, until --size fixes them") {
  const Workspace folder;
  folder.write("p.kv", kSizedAtLaunch);
  expect_run(folder, "kverify emit p.kv --kernel twice -o open.json", 0);
  const json open = json::parse(folder.read("open.json"));
  CHECK(open["version"] == 2);
  CHECK(open["launches"][1]["dynamic_shared_bytes"]["text"] == "16 + N * 4");
  CHECK(open["launches"][1]["slots"][0]["offset"] == 16);

  expect_run(folder, "kverify emit p.kv --kernel twice --size M=100 -o fixed.json", 0);
  const json fixed = json::parse(folder.read("fixed.json"));
  CHECK(fixed["version"] == 1);
  CHECK(fixed["launches"][1]["shared_bytes"] == 416);
  CHECK(fixed["launches"][1]["dynamic_shared_bytes"] == 0);
}

TEST_CASE("documents with a slot that is sized at launch fit their schemas", "[needs-jsonschema]") {
  if (!has_program("jsonschema")) return;
  const Workspace folder;
  folder.write("p.kv", kSizedAtLaunch);
  expect_run(folder, "kverify emit p.kv --kernel twice -o p.json", 0);
  expect_run(folder, "jsonschema -i p.json " + from_root("specs/launch.schema.json"), 0);
  expect_run(folder, "kverify verify " + from_root("tests/prover/safe/memory_forms.kv") + " --cert-dir .", 0);
  expect_run(folder, "jsonschema $(printf -- '-i %s ' *.kcert) " + from_root("specs/certificate.schema.json"), 0);
}

constexpr const char* kForHopper = R"(
  kernel first_row<W = 32>(in X: e4m3[N, 128], out Y: f32[2, 128]) target(sm_90a) grid(2) block(128) cluster(2) {
    shared rows: swizzled<e4m3, W>[8, 128];
    shared full: mbarrier<1>;
    if threadIdx.x == 0 { arrive(full, bytes = 1024); tma_load(rows, X[0, 0], full); }
    await(full, 0);
    Y[blockIdx.x, threadIdx.x] = f32(rows[0, threadIdx.x]);
  }
  kernel doubled(inout Y: f32[2, 128]) grid(2) block(128) { Y[blockIdx.x, threadIdx.x] *= 2.0; }
)";
constexpr const char* kMixedProgram =
    "program both(in X: e4m3[N, 128], out Y: f32[2, 128]) { launch first_row(X, Y); launch doubled(Y); }";

TEST_CASE("kernels of one file keep their own targets, and those of a program need one") {
  const Workspace folder;
  folder.write("k.kv", kForHopper);
  folder.write("p.kv", std::string(kForHopper) + kMixedProgram);
  expect_run(folder, "kverify verify k.kv --cert-dir certs", 0, "2 proved");
  expect_run(folder, "kverify emit k.kv --kernel first_row", 0, "target sm_90a");
  expect_run(folder, "kverify emit k.kv --kernel doubled", 0, "target sm_80");
  expect_run(folder, "kverify emit k.kv --kernel first_row --arch sm_90", 2, "is for sm_90a, not sm_90");
  expect_run(folder, "kverify tune k.kv --kernel first_row --size N=3 --set W=32,128 -o tuned.json", 0, "sm_90a");
  expect_run(folder, "kverify emit k.kv --kernel first_row --tuned tuned.json", 0, "__cluster_dims__(2, 1, 1)");
  folder.write("k.kv", replaced(kForHopper, "cluster(2)", "cluster(1)"));
  expect_run(folder, "kverify emit k.kv --kernel first_row --tuned tuned.json", 2, "changed");

  expect_run(folder, "kverify verify p.kv --kernel both", 2, "`first_row` is for sm_90a, and the program for sm_80");
  expect_run(folder, "kverify emit p.kv --kernel both --arch sm_90a", 0, "cuTensorMapEncodeTiled");
  expect_run(folder, "kverify run p.kv --kernel both --arch sm_90a --random --size N=3 --device cpu", 0,
             "Y: f32[2, 128]");
}

TEST_CASE("a document with a cluster and tensor maps fits its schema", "[needs-jsonschema]") {
  if (!has_program("jsonschema")) return;
  const Workspace folder;
  folder.write("p.kv", std::string(kForHopper) + kMixedProgram);
  expect_run(folder, "kverify emit p.kv --kernel both --arch sm_90a -o p.json", 0);
  CHECK(folder.read("p.json").find("tensor_maps") != std::string::npos);
  expect_run(folder, "jsonschema -i p.json " + from_root("specs/launch.schema.json"), 0);
}

TEST_CASE("--size fixes sizes at emit, and the result is proved again") {
  const Workspace folder;
  const std::string outer = "kverify emit linalg --kernel outer --size ";
  expect_run(folder, outer + "N=100 --emit ir", 0, "col < 100");
  expect_run(folder, outer + "N=100", 0, "`requires N == 100` does not hold");
  expect_run(folder, outer + "N=0", 2, "`1 <= N <= 2^30` does not hold");
  expect_run(folder, outer + "M=1000000", 2, "M <= 65535 * BM");
  expect_run(folder, outer + "Q=1", 2, "`outer` has no such size; it has M, N");
  expect_run(folder, "kverify emit " + from_root("examples/mlp.kv") + " --size HIDDEN=48", 0,
             "`requires K == 48` does not hold");
  folder.write("rare.kv", "kernel k(out Y: f32[N]) grid(N) block(1) { if N != 7 { Y[blockIdx.x] = 0.0; } }");
  expect_run(folder, "kverify emit rare.kv --size N=8", 0);
  expect_run(folder, "kverify emit rare.kv --size N=7", 1, "error[coverage]");
}

}  // namespace
}  // namespace kv::test
