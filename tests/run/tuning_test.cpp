// `tune` and its records, through the built tools.
#include <nlohmann/json.hpp>

#include "backend/cuda/manifest.hpp"
#include "project.hpp"

namespace kv::test {
namespace {

using nlohmann::json;

// Faulty when ROWS is 3.
constexpr const char* kTunable = R"(
kernel copy<ROWS = 4, COLUMNS = 8, T: type = f32>(in X: T[M, N], out Y: T[M, N])
  requires M <= 65535 * ROWS grid(ceil_div(N, COLUMNS), ceil_div(M, ROWS)) block(COLUMNS, ROWS) {
  let row = blockIdx.y * ROWS + threadIdx.y;
  let col = blockIdx.x * COLUMNS + threadIdx.x;
  if (row < M || ROWS == 3) && col < N { Y[row, col] = X[row, col]; }
})";
constexpr const char* kTune = "kverify tune copy.kv --size M=1024,N=1024 --device model ";

TEST_CASE("tune proves and ranks the candidates, and says why it refuses some") {
  const Project folder;
  folder.write("copy.kv", kTunable);
  const Execution run = folder.run(std::string(kTune) + "--set ROWS=3,8,64 --set COLUMNS=1,32");
  CHECK(run.status == 0);
  for (const char* part : {"3 proved, 3 refused", "ranked by the cost model", "   1  COLUMNS=32 ROWS=8 ",
                           "  COLUMNS=1 ROWS=3: refuted: bounds at line 6", "  COLUMNS=32 ROWS=64: "}) {
    INFO(run.out << run.err << part);
    CHECK(run.out.find(part) != std::string::npos);
  }
  folder.expect(std::string(kTune) + "--set ROWS=1,2,4,8 --budget 2", 0,
                "2 proved, 0 refused, 2 not tried within --budget 2");
  folder.expect(std::string(kTune) + "--set ROWS=3 -o none.json", 1, "0 proved, 1 refused");
  CHECK(!exists(folder / "none.json"));
  folder.expect(std::string(kTune) + "--set ROW=1,2", 2, "has no parameter `ROW`");
  folder.expect(std::string(kTune) + "--set T=f16,f32", 2, "differ in their element types");
  folder.expect(std::string(kTune) + "-o copy.kv --force", 2, "would overwrite copy.kv");
  folder.expect(std::string(kTune) + "-o a.npy", 2, "does not hold tuning records");
  folder.expect(std::string(kTune) + "-o no/r.json", 2, "its folder does not exist");
  folder.expect("kverify tune " + shell_word(std::filesystem::absolute("examples/mlp.kv")) +
                    " --size BATCH=512,INPUTS=64,HIDDEN=64,OUTPUTS=64 --set TILE=2,16 --device model",
                0, "   1  TILE=16");
}

TEST_CASE("a record is used only for what it was made for, and is proved again") {
  const Project folder;
  folder.write("copy.kv", kTunable);
  const std::string emit = "kverify emit copy.kv --tuned ";
  folder.expect(std::string(kTune) + "--set ROWS=3,8 --set COLUMNS=1,32 -o r.json", 0, "recorded");
  folder.expect(emit + "r.json", 0, "copy<ROWS = 8, COLUMNS = 32, T = f32>");
  folder.expect("kverify run copy.kv --tuned r.json --random --size M=1024,N=1024 --device cpu", 0, "ran copy");
  folder.expect("kverify run copy.kv --tuned r.json --random --size M=3,N=5 --device cpu", 2,
                "no record of `copy` at M=3 N=5");
  folder.expect(emit + "r.json --set T=f16", 2, "with the types X=f16 Y=f16");
  folder.expect(emit + "r.json --arch sm_90", 2, "for sm_90");
  folder.expect(emit + "r.json --set ROWS=4", 2, "contradicts");

  const auto edited = [&](const char* pointer, const json& value) {
    json records = json::parse(folder.read("r.json"));
    records[json::json_pointer(pointer)] = value;
    folder.write("edited.json", records.dump());
    return emit + "edited.json";
  };
  folder.expect(edited("/records/0/best/ROWS", "2"), 2, "records ROWS=2 for `copy`, which is not among its candidates");
  folder.expect(edited("/records/0/best/ROWS", "3"), 1, "error[bounds]");
  folder.expect(edited("/version", 3), 2, "has version 3");

  folder.expect("kverify tune copy.kv --size M=64,N=64 --device model --set ROWS=2 -o r.json", 0, "recorded");
  folder.expect(emit + "r.json", 2, "several records");
  folder.write("copy.kv", std::string("// A comment changes nothing.\n") + kTunable);
  folder.expect(emit + "r.json --size M=64", 0, "copy<ROWS = 2, COLUMNS = 8, T = f32>");
  folder.write("copy.kv", replaced(kTunable, "= X[row, col]", "= -X[row, col]"));
  folder.expect(emit + "r.json --size M=64", 2, "it has changed since it was tuned");
}

// Short rows suit few lanes, and long rows many.
constexpr const char* kRagged = R"(
kernel rows<LANES = 32>(in Lengths: i32[R], in X: f32[R, S], out Y: f32[R, LANES]) grid(R) block(LANES) {
  var total = 0.0;
  for i in threadIdx.x..min(Lengths[blockIdx.x], S) step LANES { total += X[blockIdx.x, i]; }
  Y[blockIdx.x, threadIdx.x] = total;
}
kernel halve(in From: i32[R], out To: i32[R], in Other: f32[R], out Copy: f32[R]) grid(R) block(1) {
  To[blockIdx.x] = From[blockIdx.x] / 2;
  Copy[blockIdx.x] = Other[blockIdx.x];
}
program halved<LANES = 32>(in Twice: i32[R], in Spare: f32[R], in X: f32[R, S]) {
  buffer Lengths: i32[R];
  buffer Copy: f32[R];
  buffer Y: f32[R, LANES];
  launch halve(Twice, Lengths, Spare, Copy);
  launch rows<LANES = LANES>(Lengths, X, Y);
})";

TEST_CASE("loops whose lengths depend on data are ranked only on given contents") {
  const Project folder;
  folder.write("ragged.kv", kRagged);
  folder.save("short.npy", array_of(ir::Type::I32, {4}, {2}));
  folder.save("long.npy", array_of(ir::Type::I64, {4}, {8192}));
  const std::string tune = "kverify tune ragged.kv --set LANES=32,256 --size S=4096 ";
  const std::string kernel = tune + "--device model --kernel rows ", program = tune + "--device model ";
  folder.expect(kernel + "--size R=4 -o r.json", 2, "give typical contents with --in Lengths=FILE.npy\n");
  folder.expect(program + "--size R=4 -o r.json", 2, "give typical contents with --in Twice=FILE.npy\n");
  CHECK(!exists(folder / "r.json"));
  for (const std::string& command : {kernel + "--in Lengths=", program + "--in Twice="}) {
    folder.expect(command + "short.npy", 0, "   1  LANES=32 ");
    folder.expect(command + "long.npy", 0, "   1  LANES=256 ");
  }
  folder.expect(kernel + "--in Lengths=short.npy", 0, "counted on the interpreter, with the files of --in");
  folder.expect(kernel + "--in Lengths=short.npy -o short.npy", 2, "would overwrite short.npy");
  folder.expect(kernel + "--in Y=a.npy", 2, "--in Y: the kernel never reads");

  folder.write("until.kv", R"(
    kernel until(in X: f32[N], in W: f32[N], out Y: f32[1]) grid(1) block(1) {
      var total = 0.0;
      for i in 0..N { if X[i] < 0.0 { break; } total += W[i]; }
      Y[0] = total;
    })");
  folder.expect("kverify tune until.kv --device model --size N=8", 2, "with --in X=FILE.npy\n");
  const std::string gather = "kverify tune gather.kv --device model --size V=2,D=3,N=4";
  folder.expect(gather, 0, "midway between its bounds");
  folder.expect(gather + " --in Ids=short.npy", 2, "does not hold for n = 0");
}

TEST_CASE("a GPU times each launch on the given contents", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  const Project folder;
  folder.write("ragged.kv", kRagged);
  folder.save("long.npy", array_of(ir::Type::I32, {4}, {8192}));
  const std::string tune = "kverify tune ragged.kv --size S=4096 ";
  folder.expect(kWithMock + tune + "--size R=4", 2, "--in Twice=FILE.npy");
  folder.expect(kWithMock + tune + "--in Twice=long.npy", 0, "1.00x  3.0000 ms");
}

TEST_CASE("tune times on a GPU only if it is new enough", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  const Project folder;
  folder.write("staged.kv", kNeedsSm80);
  const std::string tune = kWithMock + "kverify tune staged.kv";
  folder.expect("MOCK_DEVICES=0 " + tune + " --device gpu", 2, "--device gpu: the NVIDIA driver sees no GPU");
  const std::string reason = "the Mock GPU is sm_75, which is older than --arch sm_80";
  folder.expect(tune, 0, "ranked by measured time on Mock GPU");
  folder.expect("MOCK_VERSION=75 " + tune, 0, "ranked by the cost model, which predicts no time (" + reason);
  folder.expect("MOCK_VERSION=75 " + tune + " --device gpu", 2, "the defaults: " + reason);
}

TEST_CASE("a record follows the source that its program uses, and nothing else") {
  const Project folder;
  const std::string helpers = "const GAIN = 2.0; const SPARE = 1; fn boost(x: f32) -> f32 { return x * GAIN; }";
  const std::string main = R"(import "helpers.kv";
    kernel scale<T = 1>(inout X: f32[N]) grid(N) block(1) { X[blockIdx.x] = boost(X[blockIdx.x]); }
    kernel x(out Y: f32[1]) grid(1) block(1) { Y[0] = 7.0; }
    program p(inout X: f32[N]) { launch scale(X); })";
  const auto emit_after = [&](const std::string& from, const std::string& to) {
    folder.write("main.kv", replaced(main, from, to));
    folder.write("helpers.kv", replaced(helpers, from, to));
    return "kverify emit main.kv --tuned r.json --emit ir";
  };
  emit_after("none", "");
  folder.expect("kverify tune main.kv --size N=4 --set T=2 --device model -o r.json", 0, "recorded");
  // Stored records hold such digests, so this one may never change.
  CHECK(json::parse(folder.read("r.json"))["records"][0]["key"]["digest"] ==
        manifest::digest("const GAIN=2.0;\n"
                         "fn boost(x:f32)->f32{return x*GAIN;}\n"
                         "kernel scale<T=1>(inout X:f32[N])grid(N)block(1){X[blockIdx.x]=boost(X[blockIdx.x]);}\n"
                         "program p(inout X:f32[N]){launch scale(X);}"));
  using Edits = std::vector<std::pair<std::string, std::string>>;
  for (const auto& [from, to] : Edits{{"; ", "; /* é */\r\n"}, {"SPARE = 1", "SPARE = 2"}, {"7.0", "8.0"}}) {
    folder.expect(emit_after(from, to), 0, "T = 2");
  }
  for (const auto& [from, to] : Edits{{"2.0", "3.0"},
                                      {"x * GAIN", "x + GAIN"},
                                      {"= boost", "+= boost"},
                                      {"scale(X);", "scale(X); launch scale(X);"}}) {
    folder.expect(emit_after(from, to), 2, "it has changed since it was tuned");
  }
}

TEST_CASE("records of version 1 still choose their configuration") {
  const Project folder;
  for (const std::string name : {"tuned", "tuned_matmul", "statements"}) {
    folder.write(name + ".kv", contents("tests/released/1/" + name + ".kv"));
  }
  for (const std::string name : {"tuned", "tuned_matmul", "tuned_twice"}) {
    folder.write(name + ".json", contents("tests/released/1/" + name + ".json"));
  }
  const std::string staged = "kverify emit tuned_matmul.kv --tuned tuned_matmul.json";
  folder.expect("kverify emit tuned.kv --tuned tuned.json", 0, "copy<THREADS = 128>");
  folder.expect(staged, 0, "staged<TILE = 32>");
  folder.expect(staged, 0, "note: the record in `tuned_matmul.json` is of version 1");
  folder.expect("kverify emit statements.kv --tuned tuned_twice.json", 0, "scale<THREADS = 128>");
  folder.expect("kverify run statements.kv --tuned tuned_twice.json --device cpu --random --size N=4096", 0,
                "ran twice");
  folder.expect(staged + " --size M=8", 2, "no record of `staged` at M=8");
  folder.write("renamed.kv", replaced(folder.read("tuned.kv"), "THREADS", "WIDTH"));
  folder.expect("kverify emit renamed.kv --tuned tuned.json", 2, "it has changed since it was tuned");

  json old = json::parse(folder.read("tuned_matmul.json"))["records"][0];
  const std::string tune = "kverify tune --device model -o tuned_matmul.json ";
  folder.expect(tune + "tuned.kv --size N=64 --set THREADS=64", 0, "recorded");
  old["key"]["digest_of"] = "listing";
  CHECK(json::parse(folder.read("tuned_matmul.json"))["version"] == 2);
  CHECK(json::parse(folder.read("tuned_matmul.json"))["records"][0] == old);
  folder.expect(staged, 0, "staged<TILE = 32>");

  folder.expect(tune + "tuned_matmul.kv --size M=256,K=256 --set TILE=4", 0, "recorded");
  CHECK(json::parse(folder.read("tuned_matmul.json"))["records"].size() == 2);
  folder.expect(staged, 0, "staged<TILE = 4>");
  CHECK(folder.run(staged).err.empty());
}

TEST_CASE("of two records of version 1 for one launch, the later one counts") {
  const Project folder;
  json file = json::parse(contents("tests/released/1/tuned.json")), later = file["records"][0];
  later["key"]["digest"] = "sha256:0";
  later["candidates"]["THREADS"] = {"64"};
  later["best"]["THREADS"] = "64";
  file["records"].push_back(later);
  folder.write("tuned.json", file.dump());
  folder.write("tuned.kv", contents("tests/released/1/tuned.kv"));
  folder.expect("kverify emit tuned.kv --tuned tuned.json", 0, "copy<THREADS = 64>");
}

}  // namespace
}  // namespace kv::test
