// `kverify verify` and `kverify import` on CUDA files, as a user runs them.
#include "support/catch.hpp"
#include "support/workspace.hpp"

namespace kv::test {
namespace {

constexpr const char* kRaces = "--only race,barrier --grid 2 --block 64";

constexpr const char* kShift = R"(#include <cuda_runtime.h>
#include <vector>
__global__ void shift(float* a) {
  float next = a[threadIdx.x + 1];
  a[threadIdx.x] = next;
}
int main() { std::vector<Thing> things; return missing(); }
)";

Execution verify_cuda(const std::string& text, const std::string& options) {
  const Workspace folder;
  folder.write("k.cu", text);
  return folder.run("kverify verify k.cu " + options);
}

void check_outcome(const Execution& run, int status, const std::string& part) {
  INFO(run.out << run.err);
  CHECK(run.status == status);
  CHECK((run.out + run.err).find(part) != std::string::npos);
}

struct Snippet {
  std::string before, body;
  int status;
  std::string part;
};

// The kernel's body starts on line 3.
void check_snippets(const std::vector<Snippet>& snippets, const std::string& options) {
  for (const auto& [before, body, status, part] : snippets) {
    INFO(before << "\n" << body);
    std::string text = before;
    text.append("\n__global__ void k(int* a, int* b, int n) { const unsigned id = blockIdx.x * 64 + threadIdx.x;\n");
    check_outcome(verify_cuda(text.append(body).append("\n}\n"), options), status, part);
  }
}

}  // namespace

TEST_CASE("an unannotated file is checked for races, at its own lines, whatever its host code holds") {
  check_outcome(verify_cuda(kShift, "--only race,barrier --grid 1 --block 64"), 1, "k.cu:5:3");
  const std::string fixed = replaced(kShift, "  a[threadIdx.x] =", "  __syncthreads();\n  a[threadIdx.x] =");
  check_outcome(verify_cuda(fixed, "--only race,barrier --grid 1 --block 64"), 0, "assumed");
  check_outcome(verify_cuda(fixed, kRaces), 1, "race");
}

TEST_CASE("a file gives the same place however it was saved") {
  const std::string text = replaced(kShift, "  a[threadIdx.x] =", "/* \xC3\xA9 */ a[threadIdx.x] =");
  const Workspace folder;
  folder.write("my kernels/k.cu", "\xEF\xBB\xBF// caf\xE9\r\n" + replaced(text, "\n", "\r\n"));
  check_outcome(folder.run("kverify verify 'my kernels/k.cu' --only race --grid 1 --block 64"), 1, "k.cu:6:9");
  check_outcome(verify_cuda(std::string("\xFF\xFE#\0", 4), kRaces), 2, "UTF-16");
}

TEST_CASE("what the contract lacks is named, and nothing is proved without it") {
  const std::string copy = "__global__ void k(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }\n";
  check_outcome(verify_cuda(copy, ""), 3, "--grid 4 --block 256");
  check_outcome(verify_cuda(copy, "--grid 1 --block 64"), 3, "// kverify: in in: f32[...] inout out: f32[...]");
  check_outcome(verify_cuda(copy, "--only bounds --grid 1 --block 64"), 3, "nothing gives the extents");
  const std::string extents = "// kverify: in in: f32[64], out out: f32[64]\n";
  check_outcome(verify_cuda(extents + copy, "--grid 1 --block 64"), 0, "proved");
  check_outcome(verify_cuda(extents + copy, "--grid 1 --block 32"), 1, "coverage");
  check_snippets(
      {{"", "__shared__ int s[32]; s[threadIdx.x] = 0;", 1, "bounds"}, {"", "a[id] = b[(int)id - 1];", 3, "extents"}},
      "--grid 2 --block 64");
}

TEST_CASE("mistakes in a contract or an option are input errors") {
  check_snippets({{"// kverify: in a: i32[n]", "a[id] = 0;", 2, "the kernel writes it"},
                  {"// kverify: in c: i32[n]", "", 2, "no pointer parameter `c`"},
                  {"// kverify: in a: f64[n]", "", 2, "holds `int`"},
                  {"// kverify: grid(4", "", 2, "never closed"},
                  {"// kverify: require n > 0", "", 2, "k.cu:1:13"},
                  {"// kverify: requires m > 0", "", 2, "k.cu:1:22"}},
                 kRaces);
  check_outcome(verify_cuda(kShift, "--grid 0 --block 1"), 2, "--grid: 0 is not between");
  check_outcome(verify_cuda(kShift, "--grid 1 --block 64,64"), 2, "at most 1024 threads");
  check_outcome(verify_cuda("int main() {}", kRaces), 2, "found no kernel");
}

TEST_CASE("what cannot be translated is unknown, by name and line") {
  check_snippets(
      {{"", "asm volatile(\"membar.gl;\");", 3, "line 3 has inline PTX"},
       {"__device__ int f(int x) { return x ? f(x - 1) : 0; }", "a[id] = f(n);", 3, "line 1 has recursion"},
       {"__device__ int f(int x) { return x; }", "int (*g)(int) = f; a[id] = g(1);", 3,
        "line 3 has a function pointer"},
       {"__device__ void f(int*);", "f(a);", 3, "`f`, which has no body"},
       {"", "goto end; a[0] = id; end:;", 3, "`goto`"},
       {"", "__syncwarp(0xffff);", 3, "mask"},
       {"struct S { int* p; __device__ ~S() { *p = 1; } };", "S s{a};", 3, "destructor"},
       {"", "a[undeclared] = 1;", 3, "undeclared identifier"},
       {"typedef Missing Cell; typedef Cell Other;", "((Other*)a)[0] = id;", 3, "unknown type name 'Missing'"},
       {"const int kAt = MISSING;\n#define AT kAt", "a[AT] = id;", 3, "kAt"},
       {"INLINE void f(int* p) { *p = 1; }", "f(a);", 3, "'f'"},
       {"#error no", "", 3, "an error: no"},
       {"__global__ void BOUNDS other(int* a) { a[0] = threadIdx.x; }", "", 3, "line 1"}},
      kRaces);
}

TEST_CASE("races that hide in C++ are found") {
  check_snippets({{"", "a[(unsigned char)(id * 4)] = 1;", 1, "race"},
                  {"", "a[id * 0x8000000u] = 1;", 1, "race"},
                  {"", "if (threadIdx.x - 64 > 0) a[0] = id;", 1, "race"},
                  {"", "a[id] = 1; ((char*)a)[4 * id + 5] = 2;", 1, "race"},
                  {"", "__shared__ int s[64][2]; s[threadIdx.x][0] = 1; s[threadIdx.x][2] = 1;", 1, "race"},
                  {"", "extern __shared__ int s[], t[]; s[threadIdx.x] = 1; t[threadIdx.x + 1] = 1;", 1, "race"},
                  {"", "int* p = n ? a : b; p[id] = 1; b[id + 1] = 2;", 1, "race"},
                  {"", "if (!b) a[0] = id;", 1, "race"},
                  {"", "(volatile int&)a[0] = id;", 1, "race"},
                  {"__device__ int g;", "g = id;", 1, "race"},
                  {"__constant__ int stride = 1;", "a[id * stride] = 1;", 1, "race"},
                  {"texture<int> t;", "a[tex1Dfetch(t, id)] = 1;", 1, "race"},
                  {"", "for (int i = 0; __invariant(n == 1), i < 1; i++) a[id * n] = 1;", 1, "race"},
                  {"", "__assert(n == 1); a[id * n] = 1;", 1, "race"},
                  {"", "if (id < n) __syncthreads();", 1, "barrier"},
                  {"", "atomicAdd(b, 1); __threadfence(); a[0] = id;", 3, "fences"}},
                 kRaces);
}

TEST_CASE("corners of C++ that a near translation would prove are refuted or refused") {
  const std::string own_lambda =
      "struct S { int v; template <class F> __device__ int h(F f) { return f(); } "
      "__device__ int g(S& o) { return o.h([this] { return v; }); } };";
  check_snippets(
      {{"", "assert(blockDim.x == 256); a[0] = id;", 3, "a condition that this launch does not meet"},
       {"#define NDEBUG", "assert(id < 32); a[id % 32] = 1;", 1, "race"},
       {"", "#ifdef __NVCC__\na[0] = id;\n#endif", 1, "race"},
       {"#include <config.h>", "a[id] = 1;", 0, "taken to be empty"},
       {own_lambda, "S s{0}, o{(int)id}; a[s.g(o)] = 1;", 1, "race"},
       {"struct S { int v; __device__ int g(int x) { auto f = [*this] { return v; }; v = x; return f(); } };",
        "S s{0}; a[s.g(id)] = 1;", 3, "a lambda that copies"},
       {"struct S { int a = 0; int b = a; }; struct O { int a; __device__ int g() { S s; return s.b; } };",
        "O o{(int)id}; a[o.g()] = 1;", 3, "uses another member"},
       {"", "int x = id; const int& r{x}; x = 0; a[r] = 1;", 3, "a reference that a list initialises"},
       {"", "int x = 0; const int& r = true ? x : 0; x = id; a[r] = 1;", 1, "race"},
       {"", "int x[2]; if (x[0] != x[1]) a[0] = id;", 3, "race"},
       {"struct W { int v; template <class T> __device__ W(T) : v(0) {} };", "W s[1] = {(int)id}; a[s[0].v] = 1;", 3,
        "a list that initialises"},
       {"struct S { int v; template <class T> __device__ S& operator=(T&) { v = 0; return *this; } }; struct O { S s; "
        "};",
        "O s{{0}}, t{{(int)id}}; s = t; a[s.s.v] = 1;", 3, "its own way of being copied"},
       {"#define IF(x) if (x)", "int i = id; IF(i; id < 2) a[0] = 1;", 3, "this form of `if`"},
       {"struct C { mutable int v; }; __device__ const C c = {0};", "c.v = id;", 1, "race"},
       {"__device__ void end(int** p) { **p = 1; }", "int* p __attribute__((cleanup(end))) = a;", 3, "`cleanup`"},
       {"", "static int x = a[0]++;", 3, "initialiser is not constant"},
       {"", "int& r = a[0]; if (id == 0) r = 1; else { auto f = [r] {}; }", 3, "captures a reference"},
       {"", "if (printf(\"x\")) a[0] = id;", 3, "the result of `printf`"}},
      kRaces);
}

TEST_CASE("no launch of a template is passed over in silence") {
  const std::string safe_launch =
      "template <int N> __global__ void k(int* a) { a[threadIdx.x * N] = 1; }\n#define L(n) k<n><<<1, 8>>>(v.data())\n"
      "void h(int* p, Unknown v) { k<1><<<1, 8>>>(p);\n";
  const std::string options = "--only race --grid 1 --block 8";
  check_outcome(verify_cuda(safe_launch + "}", options), 0, "1 proved");
  check_outcome(verify_cuda(safe_launch + "L(0); }", options), 3, "a template with unknown arguments");
  check_outcome(verify_cuda(safe_launch + "#ifndef __CUDA_ARCH__\nk<0><<<1, 8>>>(p);\n#endif\n}", options), 1,
                "1 refuted");
  check_outcome(verify_cuda(safe_launch + "cudaLaunchKernel((void*)k<0>, 1, 8, v.data()); }", options), 1, "1 refuted");
}

TEST_CASE("what is assumed raises no alarm") {
  check_snippets({{"", "for (int i = id; i < n; i += blockDim.x * gridDim.x) a[i] = b[i - 1];", 0, "proved"},
                  {"", "a[n * n + (int)id] = 1;", 0, "proved"},
                  {"", "__requires(n == 3); a[id * n] = 1;", 0, "proved"},
                  {"", "assert(n > 0 && n < 100); a[id * n] = 1;", 0, "proved"},
                  {"", "int at = b[id]; __assume(at == id); __syncthreads(); a[at] = 1;", 0, "proved"},
                  {"", "int x; if (n) x = 1; a[id] = x;", 0, "proved"},
                  {"", "((float2*)a)[id] += make_float2(1, 2) * 2.f;", 0, "proved"},
                  {"", "printf(\"%d\", a[0]); atomicInc((unsigned*)b, 9);", 0, "proved"}},
                 kRaces);
}

TEST_CASE("templates are instantiated as they are launched, or by --set") {
  const std::string kernel = "template <class T, int STEP> __global__ void k(T* a) { a[threadIdx.x * STEP] = 1; }\n";
  const std::string options = "--only race --grid 1 --block 8";
  check_outcome(verify_cuda(kernel, options), 3, "--set T=... --set STEP=...");
  check_outcome(verify_cuda(kernel, options + " --set T=f32 --set STEP=2"), 0, "k<T = float, STEP = 2>");
  const std::string launches = kernel + "template <int S> void run(int* a) { k<int, S><<<1, 8>>>(a); }\n" +
                               "void f(Unknown u, int* a) { run<1>(a); k<char, 0><<<1, 8>>>(u.p); }\n";
  check_outcome(verify_cuda(launches, options), 1, "1 proved, 1 refuted");
  check_outcome(verify_cuda(launches, options + " --set STEP=3"), 0, "k<T = char, STEP = 3>");
}

TEST_CASE("-I and -D reach the preprocessor, and faults in headers are shown there") {
  const Workspace folder;
  folder.write("include/put.cuh", "__device__ void put(int* a) {\n  a[threadIdx.x * STEP] = 1;\n}\n");
  folder.write("k.cu", "#include \"put.cuh\"\n__global__ void k(int* a) { put(a); }\n");
  const std::string command = "kverify verify k.cu --only race --grid 1 --block 8";
  check_outcome(folder.run(command), 3, "'put.cuh' file not found");
  check_outcome(folder.run(command + " -Iinclude -DSTEP=1"), 0, "proved");
  check_outcome(folder.run(command + " -I include -D STEP=0"), 1, "put.cuh:2:3");
}

TEST_CASE("import writes kernels that verify reads") {
  const Workspace folder;
  const std::string scans = std::filesystem::absolute("tests/cuda_import/kernels/scans.cu");
  check_outcome(folder.run("kverify import " + shell_word(scans) + " -o scans.kv && kverify verify scans.kv"), 0,
                "proved");
  folder.write("k.cu", std::string(kShift) + "__global__ void other() { asm(\"exit;\"); }\n");
  check_outcome(folder.run("kverify import k.cu -o k.kv"), 3, "inline PTX");
  CHECK(folder.read("k.kv").find("block(256)  // a draft") != std::string::npos);
  check_outcome(folder.run("kverify verify k.kv --only bounds"), 1, "a_SIZE");
  check_outcome(folder.run("kverify import k.cu -o k.cu"), 2, "named like a CUDA file");
}

}  // namespace kv::test
