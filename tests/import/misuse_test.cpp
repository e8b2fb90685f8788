// Faults that the IR has no notion of: a local's life and alignment, and ranges or pointers that overlap.
#include "import/verify_cuda.hpp"

namespace kv::test {
namespace {

constexpr const char* kOwnFaults = "--only assert,ready,alignment --grid 2 --block 64";

constexpr const char* kReadBack = R"(
__global__ void keep(float* a, float** slot) { *slot = a + 1; }
__global__ void shift(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }
int main() {
  float *a, *p, **slot;
  cudaMalloc(&a, 1024);
  cudaMallocManaged(&slot, 8);
  keep<<<1, 1>>>(a, slot);
  cudaMemcpy(&p, slot, 8, cudaMemcpyDeviceToHost);
  shift<<<1, 64>>>(a, p);
})";

constexpr const char* kOverlap = "two of its pointers may lie in one buffer";

}  // namespace

TEST_CASE("misuse: a local is not used after its life") {
  const std::string late = "`x` is written after its block or function has ended";
  const std::string same = "__device__ int* same(int* p) { return p; }";
  const std::string pick = "__device__ const int& pick(const int& x) { return x; }";
  const std::string guard = "struct G { int* p; __device__ ~G() { *p += 1; } };";
  check_snippets(
      {{"", "int* p; { int x = 0; p = &x; } *p = 1;", 1, late},
       {"", "int* p; { int x[4]; p = x; } p[id % 4] = 1;", 1, late},
       {"", "int y, *p = &y; if (n) { int x; p = &x; } *p = 1;", 1, late},
       {"__device__ int* f() { int x = 0; int* p = &x; return p; }", "*f() = 1;", 1, late},
       {"struct S { int v[9]; }; __device__ int* f(S s) { int* p = s.v; return p; }", "S s{}; *f(s) = 1;", 1,
        "is written after its block"},
       {"", "int y, *p = &y; for (int i = 0; i < n; ++i) { int x = 0; *p = 1; p = &x; }", 3,
        "a pointer to `x` that may be kept from an earlier iteration"},
       {"", "for (int i = 0; i < n; ++i) { int x[4]; for (int* p = x; p != x + 4; ++p) *p = 1; }", 0, "1 proved"},
       {"", "int y, *p[2] = {&y, &y}; for (int i = 0; i < 4; ++i) { int x; *p[n & 1] = 1; p[n & 1] = &x; }", 3,
        "a pointer to `x` in memory that outlasts the iteration"},
       {pick, "const int& r = pick(n / 2); a[id] = r;", 1, "error[ready]"},
       {pick, "for (int i = 0; i < 4; ++i) { const int &r = n / 2, &s = pick(r), t = pick(n / 3); a[id] = s ^ t; }", 0,
        "1 proved"},
       {same, "int* p; { int x = 0; p = same(&x); } a[id] = *p;", 1, "error[ready]"},
       {same, "int* p; { int x[4] = {}; p = same(x); } a[id] = p[id % 4];", 1, "error[ready]"},
       {same, "int y, *p = &y; if (n) { int x; p = same(&x); *p = 2; } if (!n) *p = 1;", 0, "1 proved"},
       {guard, "for (int i = 0; i < n; ++i) { int x = 0; G g{&x}, h[2] = {{&x}, {&x}}; if (a[i]) break; }", 0,
        "1 proved"}},
      kOwnFaults);
}

TEST_CASE("misuse: the ranges of a memcpy do not overlap") {
  const std::string overlap = "the ranges of this `memcpy` overlap";
  check_snippets(
      {{"", "memcpy(a + 1, a, 8);", 1, overlap},
       {"struct S { int v[4]; };", "*(S*)(a + 1) = *(S*)a;", 1, "this struct overlaps"},
       {"struct S { int v[3]; };", "((S*)a)[id] = ((S*)a)[n];", 0, "1 proved"},
       {"", "if (n > 0 && n < 9) memcpy(a, a + 1, n);", 1, overlap},
       {"", "int r[4] = {}; memcpy(r + 1, r, 8); a[id] = r[2];", 1, overlap},
       {"", "memcpy(n ? a : b, a + 1, 8);", 1, overlap},
       {"", "int r[4] = {}; memcpy(r + 2, r, 8); memcpy(a + id * 4, r, 16); memcpy(a, b, 64);", 0, "1 proved"},
       {"", "if (n > 0 && n < 5) memcpy(a, a + 1, n);", 0, "1 proved"}},
      kOwnFaults);
  const std::string twice = R"(__global__ void k(int* x, int* y) { memcpy(y, x, 8); }
int main() { int* a; cudaMalloc(&a, 64); k<<<1, 1>>>(a, a + 1); })";
  check_outcome(verify_cuda(twice, "--no-fixes"), 1, overlap);
  check_outcome(verify_cuda(replaced(twice, "a + 1", "a + 2"), ""), 0, "1 proved");
}

TEST_CASE("misuse: a local that must lie in memory is aligned for its accesses") {
  const std::string vector = " r[8] = {}; *(int4*)r = *(int4*)b; a[id] = r[id % 8];";
  check_snippets(
      {{"", "int" + vector, 3, "line 3 has an access to `r`, which is indexed at run time"},
       {"", "int r[8]; *(int4*)(r + id % 2 * 4) = *(int4*)b;", 3, "declare it `__align__(16)`"},
       {"", "__align__(16) int" + vector, 0, "1 proved"},
       {"", "int r[8];\n#pragma unroll\nfor (int i = 0; i < 8; i += 4) *(int4*)(r + i) = *(int4*)b; a[id] = r[5];", 0,
        "1 proved"}},
      kOwnFaults);
}

TEST_CASE("misuse: a pointer under a thread's key keeps its origin") {
  check_outcome(verify_cuda(R"(#include <pthread.h>
__global__ void shift(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }
void run(pthread_key_t key, float* a) {
  pthread_setspecific(key, a + 1);
  shift<<<1, 64>>>(a, (float*)pthread_getspecific(key));
})",
                            "--only race"),
                3, kOverlap);
}

TEST_CASE("misuse: a pointer keeps its origin in bytes, in text and in an integer that a call sets") {
  const std::string route = GENERATE("cudaMemcpy(text, &a, 8, cudaMemcpyHostToHost); memcpy(&b, text, 8);",
                                     R"(sprintf(text, "%p", a); sscanf(text, "%p", &b);)",
                                     "unsigned long word; look_up(a, &word); b = (int*)word;");
  check_outcome(verify_cuda(R"(void look_up(int*, unsigned long*);
__global__ void shift(int* x, int* y) { x[threadIdx.x] = y[threadIdx.x + 1]; }
void run(int* a) { int* b; char text[32]; )" +
                                route + " shift<<<1, 64>>>(a, b); }",
                            "--only race"),
                3, kOverlap);
}

TEST_CASE("misuse: PyTorch is a library, and what its bindings catch joins no tensors") {
  const Workspace folder;
  folder.write("include/ATen/ATen.h", R"(#if defined(__clang__)
namespace at { struct TensorBase { void* impl; void* data_ptr() const; void check() const; }; }
#endif
__global__ void of_library(int* a) { a[0] = threadIdx.x; })");
  folder.write("include/torch/extension.h", "#include <ATen/ATen.h>");
  const std::string file = R"(#include <torch/extension.h>
__global__ void shift(int* x, int* y) { x[threadIdx.x] = y[threadIdx.x + 1]; }
void check(const at::TensorBase&), bind(void (*)(at::TensorBase&, at::TensorBase&)), note(void**, void*);
void run(at::TensorBase& x, at::TensorBase& y) {
  x.check(), y.check(), check(x), check(y);
  shift<<<1, 64>>>((int*)x.data_ptr(), (int*)y.data_ptr());
}
extern "C" void PyInit_k() { try { bind(run); } catch (void** error) { note(error, *error); } })";
  folder.write("k.cu", file);
  check_outcome(folder.run("kverify verify k.cu -I include --only race"), 0, "1 kernel in 1 file: 1 proved");
  folder.write("k.cu", replaced(file, "PyInit_k", "other"));
  check_outcome(folder.run("kverify verify k.cu -I include --only race"), 3, kOverlap);
}

TEST_CASE("misuse: a library's allocator may free what it is given") {
  const std::string file = R"(#include <cub/util_allocator.cuh>
__global__ void fill(float* a) { a[threadIdx.x] = 1; }
void run(cub::CachingDeviceAllocator& pool) { float* a; cudaMalloc(&a, 256); fill<<<1, 64>>>(a); })";
  check_outcome(verify_cuda(file, ""), 0, "proved: fill");
  check_outcome(verify_cuda(replaced(file, "256);", "256); pool.DeviceFree(a);"), ""), 3, "extents");
}

TEST_CASE("misuse: launches that are joined are cooperative only if all are") {
  check_outcome(verify_cuda(R"(#include <cooperative_groups.h>
__global__ void k(int n) { cooperative_groups::this_grid().sync(); }
#define GO(c) (c ? cudaLaunchCooperativeKernel((void*)k, 2, 64, all, 0, 0) : cudaLaunchKernel((void*)k, 2, 64, all, 0, 0))
static void go(bool is_cooperative, int n) { void* all[] = {&n}; GO(is_cooperative); }
void run() { for (int i = 0; i < 10; ++i) go(true, i), go(true, i + 10), go(true, i + 20); go(false, 99); })",
                            ""),
                3, "cudaLaunchCooperativeKernel");
}

TEST_CASE("misuse: the verdict says what it takes for granted of streams and cooperative launches") {
  const std::string file = R"(__global__ void fill(float* a) { a[threadIdx.x] = 1; }
void run(cudaStream_t s) { float* a; cudaMalloc(&a, 256); fill<<<1, 64, 0, s>>>(a); })";
  const std::string alone = "no work on another stream touches its buffers";
  CHECK(verify_cuda(file, "").out.find(alone) == std::string::npos);
  check_outcome(verify_cuda(replaced(file, "float* a;", "float* a; cudaStreamCreate(&s);"), "--only race"), 0, alone);
  check_outcome(verify_cuda(replaced(file, "fill<<<1, 64, 0, s>>>(a)",
                                     "void* all[] = {&a}; cudaLaunchCooperativeKernel((void*)fill, 1, 64, all)"),
                            ""),
                0, "the device can hold all blocks of a cooperative launch");
}

TEST_CASE("misuse: a pointer that a kernel stores keeps its origin") {
  const std::string copy = "cudaMemcpy(&p, slot, 8, cudaMemcpyDeviceToHost);";
  const std::string named = "__device__ float* kept;" + replaced(kReadBack, "*slot = a + 1", "kept = a + 1");
  for (const std::string& text :
       {std::string(kReadBack), replaced(kReadBack, copy, "cudaDeviceSynchronize(); p = *slot;"),
        replaced(kReadBack, copy, "size_t n; cudaMemcpy(&n, slot, 8, cudaMemcpyDeviceToHost); p = (float*)n;"),
        replaced(named, copy, "cudaMemcpyFromSymbol(&p, kept, 8);")}) {
    INFO(text);
    check_outcome(verify_cuda(text, "--only race --kernel shift"), 3, kOverlap);
  }
  check_outcome(verify_cuda(replaced(kReadBack, "*slot = a + 1", "*a = 1"), "--only race"), 0, "2 proved");
}

TEST_CASE("misuse: the host's own memory reaches a kernel only if it is registered") {
  const std::string text = R"(// kverify: out a: i32[64], grid(1) block(64)
__global__ void k(int* a) { a[threadIdx.x] = 0; }
int main() { void* p = malloc(256); cudaHostRegister(p, 256, 0); k<<<1, 64>>>((int*)p); })";
  check_outcome(verify_cuda(text, ""), 0, "1 proved");
  check_outcome(verify_cuda(replaced(text, "cudaHostRegister(p, 256, 0);", ""), ""), 3, "an address of the host's");
}

TEST_CASE("misuse: a contract does not cover a launch whose pointers may overlap") {
  const std::string text =
      replaced(kReadBack, "__global__ void shift",
               "// kverify: in x: f32[64], out y: f32[64], grid(1) block(64)\n__global__ void shift");
  check_outcome(verify_cuda(text, "--kernel shift"), 3, kOverlap);
}

}  // namespace kv::test
