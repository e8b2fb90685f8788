// Launches in host code, with and without contracts. Each file of launches/ holds many kernels, to run Clang once.
#include <nlohmann/json.hpp>
#include <set>

#include "import/verdicts.hpp"
#include "import/verify_cuda.hpp"

namespace kv::test {
namespace {

// Above each kernel stands `// expect: OUTCOME | PART | PART...`. The outcome is `proved`, `unknown` or the property
// that is refuted, and each part occurs in the kernel's report.
void check_expectations(const std::string& name, const std::string& options) {
  constexpr std::string_view kLabel = "// expect: ";
  const std::string text = contents("tests/import/launches/" + name + ".cu");
  std::map<int, std::string> expectations;
  std::istringstream lines(text);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.starts_with(kLabel)) expectations[number] = replaced(line.substr(kLabel.size()), " | ", "\n");
  }
  const Execution run = verify_cuda(text, "--no-fixes --format json " + options);
  INFO(run.err);
  const nlohmann::json report = nlohmann::json::parse(run.out);
  CHECK(report.at("errors").empty());
  std::set<int> met;
  for (const nlohmann::json& kernel : report.at("kernels")) {
    const std::string whole = kernel.dump();
    INFO(whole);
    const auto& [line, expectation] = *std::prev(expectations.upper_bound(kernel.at("line")));
    met.insert(line);
    std::istringstream parts(expectation);
    std::string part;
    std::getline(parts, part);
    CHECK((kernel.at("verdict") == "refuted" ? kernel.at("findings").at(0).at("property") : kernel.at("verdict")) ==
          part);
    while (std::getline(parts, part)) {
      INFO(part);
      CHECK(whole.find(part) != std::string::npos);
    }
  }
  CHECK(met.size() == expectations.size());
}

constexpr const char* kTwoCallers =
    R"(__global__ void rows(float* a, int width) { a[blockIdx.x * width + threadIdx.x] = 0; }
void run(float* a, int width) {
  rows<<<4, 64>>>(a, width);
}
static void wide(float* a) { run(a, 128); }
int main() {
  float* a;
  cudaMalloc(&a, 4096);
  wide(a);
  run(a, WIDTH);
}
)";

}  // namespace

TEST_CASE("launches: with no contract, the host's decide races and barriers") {
  check_expectations("races", "--only race,barrier");
}

TEST_CASE("launches: allocations and shared bytes in sight give the extents") { check_expectations("extents", ""); }

TEST_CASE("launches: each is checked against a whole contract") { check_expectations("contracts", ""); }

TEST_CASE("launches: a contract is checked of what the host decides") { check_expectations("decided", ""); }

TEST_CASE("launches: one that the contract does not cover is verified by itself if `launch` is assumed") {
  check_expectations("uncovered", "--only race,barrier");
}

TEST_CASE("launches: pointers into one allocation are verified as one") { check_expectations("overlaps", ""); }

TEST_CASE("launches: pointers keep their origin on routes that are not followed") {
  check_expectations(GENERATE("hidden_overlaps", "far_routes"), "--only race,barrier");
}

TEST_CASE("launches: a contract is not assumed of the file's numbers that are lost") { check_expectations("lost", ""); }

TEST_CASE("launches: a long table of sizes keeps its range and its stride") {
  check_expectations("tables", "--only race");
}

TEST_CASE("launches: corners of C++, PTX and the runtime give no proof") { check_expectations("corners", ""); }

TEST_CASE("launches: a temporary ends with its statement") { check_expectations("temporaries", ""); }

TEST_CASE("launches: what nvcc may drop, move or misread gives no proof") { check_expectations("liberties", ""); }

TEST_CASE("launches: `__restrict__` and the read-only cache belong to `race`") {
  check_expectations("restricted", GENERATE("", "--only race,barrier"));
}

TEST_CASE("launches: lost frees and refused launches give no proof") { check_expectations("freed", ""); }

TEST_CASE("launches: no way of taking a row or member hides its bounds") { check_expectations("rows", ""); }

TEST_CASE("launches: what Clang folds or lays out otherwise than nvcc is not proved") {
  check_expectations("folded", "");
}

TEST_CASE("launches: C++ that nvcc reads otherwise than Clang gives no proof") {
  check_expectations("disputed", "--only race,barrier");
}

TEST_CASE("launches: side effects of the host in no defined order give no proof") {
  const std::string text = R"(__global__ void k(int* a, int low, int high) { a[high - low] = 0; }
void run() { int *a, i = 0; cudaMalloc(&a, 8); k<<<1, 1>>>(a, i++, i++); })";
  check_outcome(verify_cuda(text, ""), 3, "side effects whose order C++ leaves open");
}

TEST_CASE("launches: floats are not followed in a file that changes their rounding") {
  const std::string text = R"(#include <cfenv>
__global__ void k(int* a) { a[blockIdx.x] = 1; }
void run(int n) { int* a; if (n < 3 || n >= 1 << 24) return; cudaMalloc(&a, n / 3 * 4); k<<<int(n / 3.f), 1>>>(a); })";
  check_outcome(verify_cuda(text, "--no-fixes"), 0, "proved: k");
  check_outcome(verify_cuda(replaced(text, "return;", "return; fesetround(FE_UPWARD);"), "--no-fixes"), 1,
                "is outside");
}

TEST_CASE("launches: a function of the C library may set errno") {
  const std::string text = R"(#include <cerrno>
__global__ void k(int* a) { a[threadIdx.x] = 1; }
void run(double x) { int *a, &error = errno; cudaMalloc(&a, 32); error = 0; x = log(x); k<<<1, error ? 64 : 8>>>(a); })";
  check_outcome(verify_cuda(text, ""), 1, "`a[8]` is outside");
}

TEST_CASE("launches: neither a library's answer nor a builtin makes the file's own numbers given") {
  const auto with = [](const std::string& step) {
    return verify_cuda(R"(struct Context { int stride; cudaStream_t stream; char name[4]; };
// kverify: requires stride >= 1 && stride <= 4
__global__ void k(int* a, int stride) { a[threadIdx.x * stride] = 0; }
void run() { int* a; cudaMalloc(&a, 4096); Context c{}; )" +
                           step + "; k<<<1, 64>>>(a, c.stride); }",
                       "");
  };
  check_outcome(with("cudaStreamCreate(&c.stream)"), 1, "error[launch]");
  check_verdicts(with("c.stride = 1; cudaStreamCreate(&c.stream)"), {"proved: k"});
  for (const char* step : {R"(printf("%s", c.name))", "c.stride = __builtin_popcount(c.stride)",
                           "c.stride = lround(c.stride * 0.5)", R"(asm("" : "+r"(c.stride)))"}) {
    CAPTURE(step);
    const Execution run = with(step);
    CHECK(run.status != 0);
    CHECK_THAT(run.out, Catch::Contains("[launch]"));
  }
}

TEST_CASE("launches: what the host's arguments write may come out in any order") {
  const auto with = [](const std::string& steps, const std::string& grid) {
    return verify_cuda(R"(static int first(int x, int) { return x; }
static int put(int* p, int v) { *p = v; return 0; }
struct Late { int *p, v; ~Late() { *p = v; } };
static void take(Late, Late) {}
__global__ void k(int* a) { a[threadIdx.x] = 0; }
void run(int* a) { int g = 1; )" +
                           steps + "; k<<<" + grid + ", 32>>>(a); }",
                       "--only race,barrier");
  };
  check_verdicts(with("put(&g, 2); put(&g, 1)", "g"), {"proved: k"});
  check_outcome(with("first(put(&g, 2), put(&g, 1))", "g"), 1, "error[race]");
  check_outcome(with("take(Late{&g, 1}, Late{&g, 2})", "g"), 1, "error[race]");
  check_outcome(with("auto next = [&] { return ++g; }", "first(g, next())"), 1, "error[race]");
  check_outcome(with("", R"(first(g, sscanf("2", "%d", &g)))"), 1, "error[race]");
  check_outcome(with("", "first(g, g++)"), 3, "side effects whose order C++ leaves open");
}

TEST_CASE("launches: a thread, a container or a stream may run behind the host's back") {
  const auto with = [](const std::string& steps) {
    return verify_cuda(R"(#include <memory>
#include <queue>
#include <thread>
__global__ void k(int* a, int stride) { a[threadIdx.x * stride] = 0; }
void run() { int* a; size_t size = 0; cudaMalloc(&a, 256); )" +
                           steps + "; k<<<1, 64>>>(a, size == 0); }",
                       "--no-fixes");
  };
  const std::string owner = "std::shared_ptr<int> owner(a, [](int* p) { cudaFree(p); });";
  check_verdicts(with(owner), {"proved: k"});
  check_verdicts(with("std::queue<std::shared_ptr<int>> q;" + owner + "q.push(std::move(owner)); q.pop()"),
                 {"unknown: k"});
  check_verdicts(with("std::thread other([=] { cudaFree(a); }); other.join()"), {"unknown: k"});
  check_outcome(with(R"(char* text; FILE* f = open_memstream(&text, &size); fputs("a", f); size = 0; fflush(f))"), 1,
                "error[race]");
}

TEST_CASE("launches: a captured one whose node may be edited is not read") {
  const std::string text = R"(__global__ void k(int* a) { a[threadIdx.x] = 0; }
void run(int* a, cudaStream_t stream, cudaGraphNode_t node, cudaKernelNodeParams* other) {
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  k<<<1, 32, 0, stream>>>(a);
  cudaGraphKernelNodeSetParams(node, other);
})";
  check_outcome(verify_cuda(text, "--only race"), 3, "whose nodes the file edits");
}

TEST_CASE("launches: a pointer from no allocation in sight has only so much room") { check_expectations("room", ""); }

TEST_CASE("launches: inner arrays, outputs of `asm` and tiles are checked") { check_expectations("parts", ""); }

TEST_CASE("launches: pointers lead to memory that the GPU has, and structs do not overlap") {
  check_expectations("addresses", "");
}

TEST_CASE("launches: a texture or a kept pointer may lead into an argument") {
  check_expectations("second_routes", "--only race,barrier");
}

TEST_CASE("launches: reports name the sites and their callers") {
  const Workspace folder;
  folder.write("k.cu", kTwoCallers);
  const Execution proved = folder.run("kverify verify k.cu -DWIDTH=64 --cert-dir proofs --html k.html");
  check_outcome(proved, 0, "launched at k.cu:3, called from k.cu:5, called from k.cu:9: requires width == 128\n");
  check_outcome(proved, 0, "launched at k.cu:3, called from k.cu:10: requires width == 64\n");
  CHECK(folder.read("k.html").find("launched at k.cu:3, called from k.cu:10") != std::string::npos);
  CHECK(folder.list("proofs").empty());  // neither proof is of the whole verdict

  const Execution refuted = folder.run("kverify verify k.cu -DWIDTH=32 --no-fixes --report json=k.json");
  check_outcome(refuted, 1, "in the launch at k.cu:3, called from k.cu:10\n");
  const nlohmann::json launch = nlohmann::json::parse(folder.read("k.json"))["kernels"][0]["findings"][0]["launch"];
  CHECK(launch["line"] == 3);
  CHECK(launch["callers"][0]["line"] == 10);
}

TEST_CASE("launches: a header's kernel is verified for the files that launch it") {
  const Workspace folder;
  folder.write("k.cuh", "static __global__ void k(int* a) { a[threadIdx.x] = 0; }\n");
  folder.write("idle.cu", "#include \"k.cuh\"\n");
  folder.write("user.cu", "#include \"k.cuh\"\nvoid run(int* a) { k<<<1, 32>>>(a); }\n");
  const Execution run = folder.run("kverify verify . --only race");
  check_outcome(run, 0, "1 kernel in 2 files");
  check_outcome(run, 0, "user.cu:2");
}

TEST_CASE("launches: a contract that no kernel takes is an error") {
  const Execution run = verify_cuda(R"(// kverify: grid(1) block(1)
__global__ void declared();
/// kverify: grid(1) block(1)
__global__ void documented() {}
// kverify: grid(1) block(1)
#if 1
__global__ void guarded() {}
#endif
// kverify: grid(1) block(1)
/* Does nothing. */
__global__ void described() {}
// kverify: out a: i32[2], grid(1) block(2), ensures a[0] == 1
// && a[1] == 7
__global__ void continued(int* a) { a[threadIdx.x] = 1; }
)",
                                    "--no-fixes");
  for (const char* part : {"it is on a prototype", "it does not start with", "a directive follows it",
                           "comment follows it", "refuted: continued"}) {
    check_outcome(run, 2, part);
  }
}

TEST_CASE("launches: a kernel that a stray contract may be meant for is not proved") {
  const Workspace folder;
  folder.write("k.cuh", "// kverify: ensures a[0] == 1\n__global__ void declared(int* a);\n");
  folder.write("k.cu", R"(#include "k.cuh"
// kverify: grid(1) block(1)
__global__ void declared(int* a) {}
__global__ void inside(int* a) {
  // kverify: ensures a[0] == 1
}
// kverify: grid(1) block(1)
__global__ void stated() {}

__global__ void beside(int* a) {}  // kverify: ensures a[0] == 1
)");
  const Execution run = folder.run("kverify verify k.cu --grid 1 --block 1");
  for (const char* part :
       {"it is on a prototype", "it is below the kernel's name", "k.cu:10:39", "may be meant for `declared`",
        "may be meant for `inside`", "may be meant for `beside`", "proved: stated"}) {
    check_outcome(run, 2, part);
  }
}

TEST_CASE("launches: a function of the user's is read, though it and its header are named like CUDA's") {
  const Workspace folder;
  folder.write("cuda_fp8.hpp", "__device__ short __nv_cvt_fp8_to_halfraw(int* a, int) { return a[0] = 1; }\n");
  folder.write("k.cu", "#include \"cuda_fp8.hpp\"\n__global__ void k(int* a) { __nv_cvt_fp8_to_halfraw(a, 0); }\n");
  check_outcome(folder.run(std::string("kverify verify k.cu --no-fixes ") + kRaces), 1, "error[race]");
}

TEST_CASE("launches: one with no shared bytes is imported with its fault") {
  const Workspace folder;
  folder.write("k.cu", "__global__ void k() { extern __shared__ int s[]; s[0] = 1; }\nvoid run() { k<<<1, 1>>>(); }\n");
  check_outcome(folder.run("kverify import k.cu -o k.kv && kverify verify k.kv --no-fixes"), 1, "error[bounds]");
}

TEST_CASE("launches: --grid and --block replace the host's") {
  check_outcome(verify_cuda(kTwoCallers, "-DWIDTH=32 --only race --block 32"), 0, "launched at k.cu:3");
  check_outcome(verify_cuda(kTwoCallers, "-DWIDTH=32 --only race --grid 1 --block 64"), 0, "grid(1)");
}

TEST_CASE("launches: a finding that a baseline lists hides none in a later launch") {
  const std::string text = R"(__global__ void k(int* a, int mode) {
  if (mode == 1) a[0] = threadIdx.x;
  if (mode == 2) a[1] = threadIdx.x;
}
void run(int* a) {
  k<<<1, 2>>>(a, 1);
  k<<<1, 2>>>(a, MODE);
}
)";
  const Workspace folder;
  folder.write("k.cu", text);
  const std::string command = "kverify verify k.cu --only race --no-fixes --baseline known.json ";
  check_outcome(folder.run(command + "-DMODE=0 --update-baseline"), 0, "1 listed");
  check_outcome(folder.run(command + "-DMODE=2"), 1, "in the launch at k.cu:7");
}

TEST_CASE("launches: import takes the only one, and a contract's certificate is reused") {
  const std::string kernel = "__global__ void k(int* a, int n) { if (threadIdx.x < n) a[threadIdx.x] = 1; }\n";
  const std::string host =
      "void run(int n) { int* a; if (n < 1) return; cudaMalloc(&a, n * sizeof(int)); k<<<1, 96>>>(a, n); }\n";
  const Workspace folder;
  folder.write("k.cu", kernel + host);
  check_outcome(folder.run("kverify import k.cu -o k.kv && kverify verify k.kv"), 0, "block(96)");
  folder.write("k.cu", "// kverify: inout a: i32[N], requires n == N, grid(1) block(96)\n" + kernel + host);
  check_outcome(folder.run("kverify verify k.cu --cert-dir proofs && kverify verify k.cu --cert-dir proofs"), 0,
                "(reused)");
}

}  // namespace kv::test
