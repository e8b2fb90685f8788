// `emit` and `run` as a user meets them.
#include <fmt/core.h>

#include "project.hpp"

namespace kv::test {
namespace {

using ir::Type;

const std::string kProduct = "kverify run matmul.kv --device cpu --in A=a.npy --in B=b.npy";

}  // namespace

TEST_CASE("emit writes each form") {
  const Project project;
  project.expect("kverify emit matmul.kv", 0,
                 "extern \"C\" int matmul(const float* A, const float* B, float* C, int64_t M");
  project.expect("kverify emit matmul.kv --set TILE=8 --name mm", 0, "__launch_bounds__(64)\nkverify_mm_kernel(");
  project.expect("kverify emit matmul.kv -o 'my kernel.h' && cat 'my kernel.h'", 0,
                 "const char* matmul_error(int status);");
  project.expect("kverify emit matmul.kv --emit torch", 0, "library.def(\"matmul(Tensor A, Tensor B) -> Tensor\");");
  project.expect("kverify emit saxpy.kv --emit torch", 0, "Y, float a) -> ()\");");
  project.expect("kverify emit gather.kv --check-contents", 0, "extern \"C\" int gather_check(");
  project.expect("kverify emit gather.kv --check-contents --emit header", 0, "const char* gather_check_error(");
  project.expect("kverify emit saxpy.kv --check-contents", 0, "cudaStream_t stream) {\n  return 0;\n}");
  project.expect("kverify emit gather.kv --check-contents --emit ptx", 2, "goes with --emit cuda, header or torch");
  project.expect("kverify emit racy.kv --emit ir", 0, "sync");
  project.expect("kverify emit racy.kv --emit events", 0, "digraph");
  project.expect("kverify emit matmul.kv --name 'a b'", 2, "--name: `a b` is not a C identifier");
  project.expect("kverify emit matmul.kv -o ./matmul.kv", 2, "the output would overwrite matmul.kv");
  project.write("select.kv", replaced(project.read("saxpy.kv"), "kernel saxpy", "kernel select"));
  project.expect("kverify emit select.kv -o select.cu", 0, "so the launcher is `select_`");
}

TEST_CASE("emit compiles a certificate alone, once it is checked") {
  const Project project;
  const std::string from_source = project.run("kverify emit matmul.kv").out;
  REQUIRE(
      project.run("kverify verify matmul.kv --cert-dir proofs && mv proofs/*.kcert m.kcert && rm matmul.kv").status ==
      0);
  CHECK(project.run("kverify emit m.kcert").out == from_source);
  project.write("forged.kcert", replaced(project.read("m.kcert"), "1048560", "9048560"));
  CHECK(project.run("kverify emit forged.kcert -o forged.cu").status != 0);
  CHECK(!exists(project / "forged.cu"));
}

TEST_CASE("emit and run refuse an unproved kernel and write nothing") {
  const Project project;
  project.write("kept.cu", "as it was");
  project.expect("kverify emit racy.kv -o kept.cu --force", 1, "error[race]");
  CHECK(project.read("kept.cu") == "as it was");
  project.expect("kverify run racy.kv --in A=a.npy --in B=b.npy --out C=c.npy", 1, "error[race]");
  CHECK(!exists(project / "c.npy"));
}

TEST_CASE("each faulty example shows the fault that it names") {
  const Project project;
  for (const auto& entry : std::filesystem::directory_iterator("examples/faulty")) {
    std::string comment, keyword, property;
    std::ifstream(entry.path()) >> comment >> keyword >> property;
    project.expect("kverify emit " + shell_word(absolute(entry.path())), 1, "error[" + property + "]");
  }
}

TEST_CASE("run computes, saves and compares") {
  const Project project;
  project.expect(kProduct + " --out C=c.npy", 0, "ran matmul with M = 2, K = 3, N = 2 on the CPU interpreter\n");
  CHECK(project.load("c.npy") == array_of(Type::F32, {2, 2}, {4, 5, 10, 11}));
  project.save("near.npy", array_of(Type::F64, {2, 2}, {4, 5, 10, 11.25}));
  project.expect(kProduct + " --expect C=c.npy", 0, "matches c.npy");
  project.expect(kProduct + " --expect C=near.npy", 1, "the worst, [1, 1], is 11");
  project.expect(kProduct + " --expect C=near.npy --rtol 0.05", 0, "matches near.npy");

  project.save("x.npy", array_of(Type::F64, {3}, {1, 2, 3}));
  project.expect("kverify run saxpy.kv --device cpu --arg a=-2 --in X=x.npy --in Y=x.npy --out Y=y.npy", 0,
                 "x.npy holds f64, converted to f32 for `X`");
  CHECK(project.load("y.npy") == array_of(Type::F32, {3}, {-1, -2, -3}));
}

TEST_CASE("random inputs follow the seed and the contract") {
  const Project project;
  const std::string command = "kverify run gather.kv --device cpu --random --size V=5,D=3 --size N=40";
  project.expect(command + " --out Rows=first.npy", 0, "Rows: f32[40, 3]");
  project.expect(command + " --expect Rows=first.npy --rtol 0", 0, "matches");
  project.expect(command + " --expect Rows=first.npy --seed 1", 1, "does not match");
}

TEST_CASE("run names what is wrong with its input") {
  const Project project;
  project.write("short.npy", project.read("b.npy").substr(0, 140));
  project.save("ids.npy", array_of(Type::I64, {2}, {1, 2}));
  const std::vector<std::pair<std::string, std::string>> table = {
      {"matmul.kv --in A=a.npy", "`B` has no contents; add --in B=FILE.npy, or --random"},
      {"matmul.kv --in A=a.npy --in B=short.npy", "cannot read short.npy: it is truncated"},
      {"matmul.kv --in A=a.npy --in B=absent.npy", "absent.npy"},
      {"matmul.kv --in A=a.npy --in A=a.npy", "--in A is given twice"},
      {"matmul.kv --in D=a.npy", "`matmul` has no buffer `D`; it has A, B, C"},
      {"matmul.kv --random --out A=a.npy", "--out A: the kernel never writes this buffer"},
      {"matmul.kv --random --out C=nowhere/c.npy", "cannot write `nowhere/c.npy`: its folder does not exist"},
      {"matmul.kv --random --size M=1,2,K=1", "`M` must be an integer from 0 to 1073741824, not `1,2`"},
      {"matmul.kv --random --size M=1,K=1 --arg M=2", "`M` is given twice"},
      {"matmul.kv --random --size 4,M=1", "--size takes NAME=VALUE, not `4`"},
      {"matmul.kv --random --size K=0", "`K` must be an integer from 1 to 1073741824, not `0`"},
      {"matmul.kv --random --size M=2000000,K=1,N=1", "`requires M <= 65535 * TILE` does not hold"},
      {"matmul.kv --random --size M=1000000,K=10000000,N=1", "GiB of memory"},
      {"matmul.kv --in A=a.npy --in B=b.npy --expect C=a.npy", "a.npy has the shape [2, 3], but `C` is [M, N]"},
      {"saxpy.kv --in X=a.npy --in Y=a.npy", "add --arg a=..."},
      {"saxpy.kv --random --size N=1 --arg a=two", "`a` must be a number that f32 can hold, not `two`"},
      {"gather.kv --random --size V=2,D=1 --in Ids=ids.npy", "does not hold for n = 1 (V = 2, D = 1, N = 2)\n"},
      {"gather.kv --in Table=a.npy --in Ids=ids.npy", "0 <= Ids[n] && Ids[n] < V` does not hold for n = 1"}};
  for (const auto& [arguments, cause] : table) project.expect("kverify run --device cpu " + arguments, 2, cause);
}

TEST_CASE("run says which device it used") {
  const Project project;
  const std::string command = kWithMock + "kverify run matmul.kv --in A=a.npy --in B=b.npy";
  project.expect("MOCK_DEVICES=0 " + command, 0, "on the CPU interpreter, because the NVIDIA driver sees no GPU");
  project.expect("MOCK_DEVICES=0 " + command + " --device gpu", 2, "--device gpu: the NVIDIA driver sees no GPU");
}

TEST_CASE("NVRTC makes PTX, and the code that runs on a GPU", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  const Project project;
  project.expect("kverify emit matmul.kv --emit ptx --arch sm_90", 0, ".target sm_90");
  const std::string command = kWithMock + "kverify run matmul.kv --in A=a.npy --in B=b.npy";
  project.expect(command, 0, "on the GPU (Mock GPU, sm_90)");
  project.expect("MOCK_FAIL=cuMemAlloc " + command + " --out C=c.npy", 2, "cannot hold the 24 bytes of `A`");
  project.expect("MOCK_FAIL=cuLaunchKernel " + command + " --out C=c.npy", 4, "cuLaunchKernel failed");
  CHECK(!exists(project / "c.npy"));
}

TEST_CASE("a GPU that is too old for the kernel is passed over", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  const Project project;
  project.write("staged.kv", kNeedsSm80);
  const std::string older = "MOCK_VERSION=75 " + kWithMock + "kverify run --random ";
  const std::string reason = "the Mock GPU is sm_75, which is older than --arch sm_80";
  project.expect(older + "staged.kv", 0, "on the CPU interpreter, because " + reason);
  project.expect(older + "staged.kv --device gpu", 2, "--device gpu: " + reason);
  project.expect(older + "saxpy.kv --size N=4", 0, "on the GPU (Mock GPU, sm_75)");
}

TEST_CASE("a kernel past a limit of CUDA is kept from the GPU", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  const Project project;
  project.write("big.kv",
                "kernel big<L = 65536>(out Y: f64[1]) grid(1) block(1) { var a: f64[L] = 0.0; Y[0] = a[0]; }");
  const std::string reason = "the local arrays of `big` take 524288 bytes a thread";
  project.expect(kWithMock + "kverify run big.kv", 0, "on the CPU interpreter, because " + reason);
  project.expect(kWithMock + "kverify run big.kv --device gpu", 2, "--device gpu: " + reason);
  project.expect("kverify tune big.kv --device model --set L=8,65536", 0, "  L=65536: " + reason);
  project.expect("kverify cost big.kv", 0, "registers  not known: " + reason);
}

TEST_CASE("NVRTC works when only CUDA_HOME leads to it", "[needs-ldso]") {
  if (!has_nvrtc() || !has_program("ld.so")) return;
  if (std::getenv("CUDA_HOME") == nullptr) return skip("CUDA_HOME is not set");
  const Project project;
  project.expect("LD_LIBRARY_PATH= ld.so --inhibit-cache \"$(command -v kverify)\" emit saxpy.kv --emit ptx", 0,
                 ".target sm_80");
}

TEST_CASE("a launch that never ends is reported at its loop") {
  const Project project;
  project.write("spin.kv",
                "kernel spin(in X: f32[N], out Y: f32[1]) grid(1) block(1) {\n"
                "  while X[0] > 0.0 unbounded { }\n  Y[0] = 0.0;\n}");
  project.expect("kverify run spin.kv --device cpu --in X=a.npy --out Y=y.npy", 3, "spin.kv:2:");
  CHECK(!exists(project / "y.npy"));
  project.expect("kverify tune spin.kv --device model --in X=a.npy", 3, "it never ends: line 2");
}

TEST_CASE("cost takes lists of sizes") {
  Project().expect("kverify cost matmul.kv --no-registers --size M=32,K=4096 --size N=8", 0,
                   "with M = 32, K = 4096, N = 8");
}

TEST_CASE("a mask does not hide wrong scores") {
  const Project project;
  const std::string dropping = R"(
    kernel mask(in S: f32[N, N], out Y: f32[N, N]) requires N <= 1024 grid(N) block(N) {
      Y[blockIdx.x, threadIdx.x] = threadIdx.x > blockIdx.x ? -1e9 : 0.0;
    })";
  project.write("wrong.kv", dropping);
  project.write("right.kv", replaced(dropping, "0.0;", "S[blockIdx.x, threadIdx.x];"));
  const std::string options = " --device cpu --random --size N=64 ";
  project.expect("kverify run right.kv" + options + "--out Y=y.npy", 0, "written to y.npy");
  project.expect("kverify run wrong.kv" + options + "--expect Y=y.npy", 1, "2080 of 4096 elements differ");
}

TEST_CASE("a result replaces no file that the run reads or writes") {
  const Project project;
  project.write("two.kv", R"(
    import "half.kv";
    kernel two<T = 1>(in X: f32[N], inout Y: f32[N], out Z: f32[N]) grid(N) block(1) {
      Y[blockIdx.x] += X[blockIdx.x] * HALF;
      Z[blockIdx.x] = 0.0;
    })");
  project.write("half.kv", "const HALF = 0.5;");
  project.write("notes.py", "pass");
  project.expect("kverify tune two.kv --size N=6 --device model -o r.json && cp b.npy z.npy && ln -s z.npy link.npy", 0,
                 "recorded");
  const std::string command =
      "kverify run two.kv --device cpu --tuned r.json --in X=a.npy --in Y=b.npy --expect Z=z.npy --out ";
  for (const std::string file : {"two.kv", "half.kv", "r.json", "a.npy", "b.npy", "z.npy"}) {
    const std::string before = project.read(file);
    project.expect(fmt::format("{}Z=./{} --force", command, file), 2, "would overwrite " + file);
    CHECK(project.read(file) == before);
  }
  project.expect(command + "Z=link.npy", 2, "would overwrite z.npy");
  project.expect(command + "Y=a.npy", 2, "would overwrite a.npy");
  project.expect(command + "Y=new.npy --out Z=./new.npy", 2, "two outputs would be written to");
  project.expect(command + "Y=b.npy --out Z=b.npy", 2, "two outputs would be written to");
  project.expect("kverify run two.kv --in X=b.npy --in Y=b.npy --out Y=b.npy", 2, "would overwrite b.npy");
  project.expect(command + "Z=notes.py", 2, "--force replaces it");
  project.expect("chmod a-w z.npy && kverify run two.kv --random --size N=1 --out Z=z.npy", 2, "it is read-only");
  CHECK(!exists(project / "new.npy"));

  project.expect("kverify run two.kv --device cpu --in X=a.npy --in Y=b.npy --out Y=./b.npy", 0, "written to ./b.npy");
  CHECK(project.load("b.npy") == array_of(Type::F32, {6}, {1.5, 1, 1.5, 3, 3.5, 4}));
}

}  // namespace kv::test
