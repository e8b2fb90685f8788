// `emit` and `run` as a user meets them.
#include "execute/run/npy.hpp"
#include "fixtures.hpp"
#include "support/catch.hpp"
#include "support/workspace.hpp"

namespace kv::test {
namespace {

using ir::Type;

struct Project : Workspace {
  Project() {
    write("matmul.kv", contents("examples/matmul.kv"));
    write("racy.kv", contents("examples/faulty/missing_barrier.kv"));
    write("gather.kv", contents("tests/corpus/core/gather.kv"));
    write("saxpy.kv", contents("tests/corpus/core/saxpy.kv"));
    save("a.npy", array_of(Type::F32, {2, 3}, {1, 2, 3, 4, 5, 6}));
    save("b.npy", array_of(Type::F32, {3, 2}, {1, 0, 0, 1, 1, 1}));
  }

  void save(const std::string& name, const run::Array& array) const { write(name, run::npy_bytes(array)); }
  run::Array load(const std::string& name) const { return run::parse_npy(read(name)); }

  // The status, and a part of what it prints.
  void expect(const std::string& command, int status, const std::string& part) const {
    const Execution execution = run(command);
    INFO(command << "\n" << execution.out << execution.err);
    CHECK(execution.status == status);
    CHECK((execution.out + execution.err).find(part) != std::string::npos);
  }
};

const std::string kProduct = "kverify run matmul.kv --device cpu --in A=a.npy --in B=b.npy";
const std::string kWithMock =
    "LD_LIBRARY_PATH=" + shell_word(std::filesystem::path(KVERIFY_MOCK_DRIVER).parent_path()) + " ";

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
  project.expect("kverify emit racy.kv -o kept.cu", 1, "error[race]");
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
      {"matmul.kv --random --out C=nowhere/c.npy", "cannot write nowhere/c.npy: no such folder"},
      {"matmul.kv --random --size M=0", "`M` must be an integer from 1 to 1073741824, not `0`"},
      {"matmul.kv --random --size M=2000000,K=1,N=1", "`requires M <= 65535 * TILE` does not hold"},
      {"matmul.kv --random --size M=1000000,K=10000000,N=1", "GiB of memory"},
      {"matmul.kv --in A=a.npy --in B=b.npy --expect C=a.npy", "a.npy has the shape [2, 3], but `C` is [M, N]"},
      {"saxpy.kv --in X=a.npy --in Y=a.npy", "add --arg a=..."},
      {"saxpy.kv --random --size N=1 --arg a=two", "`a` must be a number that f32 can hold, not `two`"},
      {"gather.kv --in Table=a.npy --in Ids=ids.npy", "0 <= Ids[n] && Ids[n] < V` does not hold"}};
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
  project.expect("MOCK_FAIL=cuMemAlloc " + command + " --out C=c.npy", 4, "out of memory");
  CHECK(!exists(project / "c.npy"));
}

}  // namespace kv::test
