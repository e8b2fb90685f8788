// The verdicts of small kernels, one construct of C++ in each.
#include <fmt/core.h>

#include "import/verify_cuda.hpp"

namespace kv::test {

TEST_CASE("what cannot be translated is unknown, by name and line") {
  check_snippets(
      {{"", "asm volatile(\"activemask.b32 _;\");", 3, "line 3 has the PTX instruction `activemask"},
       {"__device__ int f(int x) { return x ? f(x - 1) : 0; }", "a[id] = f(n);", 3, "line 1 has recursion"},
       {"struct F { __device__ static void f(void* g) { ((void (*)(void*))g)(g); } };", "F::f((void*)F::f);", 3,
        "as recursion does"},
       {"__device__ int f(int x) { return x; } __device__ int g(int) { return 0; }", "a[(n ? f : g)(id)] = 1;", 3,
        "line 3 has a function pointer whose target is not known"},
       {"__device__ void f(int*);", "f(a);", 3, "`f`, which has no body"},
       {"", "if (n) goto in; for (;;) { a[id] = 0; in: if (b[0]) break; }", 3, "a jump into the middle of a loop"},
       {"", "a[id] = __shfl_sync(~0u, n, 0, 12);", 3, "width"},
       {"", "*(int*)((size_t)a + ((size_t)b - (size_t)a)) = 1;", 3, "a distance between two objects"},
       {"", "a[(size_t)b / 4 - (size_t)a / 4 + id] = b[id + 1];", 3, "a distance between two objects"},
       {"", "*(int*)(size_t)n = 1;", 3, "a pointer that is made from a number"},
       {"", "((int**)b)[id] = a; *((int**)b)[id] = 1;", 3, "which the kernel also writes"},
       {"", "union { int* p; long x; } u[2]; u[0].p = a; u[1].p = b; u[n & 1].x = n; u[id & 1].p[id] = 1;", 3,
        "both pointers and numbers"},
       {"#include <mma.h>",
        "namespace w = nvcuda::wmma; __shared__ union { int cells[256]; int* p[128]; } s; s.p[id] = a; "
        "w::fragment<w::accumulator, 16, 16, 16, int> f; w::fill_fragment(f, 1); "
        "w::store_matrix_sync(s.cells, f, 16, w::mem_row_major); *s.p[id] = 1;",
        3, "a tile that is stored in memory that holds pointers"}},
      kRaces);
}

TEST_CASE("a file that does not compile is an input error, at its line") {
  check_snippets(
      {{"", "a[undeclared] = 1;", 2, "k.cu:3:3"},
       {"typedef Missing Cell; typedef Cell Other;", "((Other*)a)[0] = id;", 2, "unknown type name 'Missing'"},
       {"const int kAt = MISSING;\n#define AT kAt", "a[AT] = id;", 2, "'MISSING'"},
       {"#include <config.h>", "a[id] = 1;", 2, "'config.h' file not found"},
       {"#error no", "", 2, "k.cu:1:2"}},
      kRaces);
}

TEST_CASE("a launch of a kernel that another file defines is unknown") {
  const std::string others =
      "__global__ void plain(int*);\ntemplate <int N> __global__ void k(int* a) { a[threadIdx.x * N] = 1; }\n"
      "extern template __global__ void k<0>(int*);\nvoid run(int* a) { plain<<<1, 64>>>(a); k<0><<<1, 64>>>(a); "
      "k<1><<<1, 64>>>(a); }\n";
  const Execution run = verify_cuda(others, "--only race,barrier");
  check_outcome(run, 3, "`plain` is launched here, but another file defines it");
  check_outcome(run, 3, "1 proved, 2 unknown");
}

TEST_CASE("every jump keeps its meaning") {
  const std::string rounds = "for (int i = 0; i < 4; i++) ";
  check_snippets({{"", "goto end; a[0] = id; end:;", 0, "1 proved"},
                  {"", "if (n) goto end; a[0] = id; end:;", 1, "error[race]"},
                  {"", rounds + "for (int j = 0; j < 4; j++) { if (b[i] == j) goto out; } return; out: a[0] = id;", 1,
                   "error[race]"},
                  {"", rounds + "{ if (i == n) { __syncthreads(); break; } }", 0, "1 proved"},
                  {"", rounds + "{ if (i == id % 4) { __syncthreads(); break; } }", 1, "error[barrier]"},
                  {"", rounds + "{ if (i == id % 4) break; } __syncthreads();", 0, "1 proved"},
                  {"", rounds + "{ if (id == i) continue; __syncthreads(); }", 1, "error[barrier]"},
                  {"", "if (id < 5 || id > 9) a[id] = 1; else a[id] = 2; __syncthreads();", 0, "1 proved"},
                  {"", "switch (id % 2) { case 0: a[id] = 1; default: __syncthreads(); }", 0, "1 proved"},
                  {"", "switch (id % 2) { case 0: a[id] = 1; break; default: __syncthreads(); }", 1, "error[barrier]"}},
                 kRaces);
}

TEST_CASE("faults that an optimiser would delete are kept") {
  const std::string sized = "\n// kverify: inout a: i32[128], in b: i32[4]";
  check_snippets({{sized, "a[0] = a[0];", 1, "error[race]"},
                  {sized, "int unused = a[id ^ 1]; a[id] = 1;", 1, "error[race]"},
                  {sized, "int r[2]; r[2] = 0;", 1, "`r[2]` is outside"},
                  {sized, "int r[2] = {}; int unused = r[n];", 1, "error[bounds]"},
                  {"__device__ int next(int x) { return x + 1; }" + sized, "next(2147483647);", 1, "error[overflow]"},
                  {sized, "int x = 0; if (n) x = 1 << 40; a[id] = x;", 1, "error[overflow]"},
                  {sized, "for (int i = 0; i < 2; i++) { int x; if (i == 0) x = 1; a[id] = x; }", 1, "error[ready]"},
                  {sized, "int r[4]; for (int i = 0; i < 3; i++) r[i] = i; a[id] = r[id % 4];", 1, "error[ready]"},
                  {sized, "int r[4]; for (int i = 0; i < 4; i++) r[i] = i; a[id] = r[id % 4];", 0, "1 proved"},
                  {sized, "switch (n) { case 0: break; default: __builtin_unreachable(); }", 1, "error[assert]"},
                  {sized, "int* p = n ? a : nullptr; p[id] = 1;", 1, "this pointer is null"}},
                 "--grid 2 --block 64");
}

TEST_CASE("an access needs the alignment of its type, whatever it was cast from") {
  const std::string sized = "\n// kverify: inout a: i32[1024], in b: i32[1024]";
  const std::string four = "#define FOUR(x) (reinterpret_cast<int4*>(&(x))[0])" + sized;
  const std::string tile = "__shared__ __align__(16) int s[64][33], even[64][36]; const int t = threadIdx.x; ";
  const std::string three = "struct Row { int x[4]; };" + sized;
  check_snippets(
      {{four, tile + "FOUR(s[t][0]) = FOUR(b[4 * t]);", 1, "error[alignment]"},
       {four, tile + "FOUR(even[t][4]) = FOUR(b[4 * t]); FOUR(even[t][8]) = FOUR(even[t][4]);", 0, "1 proved"},
       {sized, "int4 v{}; reinterpret_cast<int4&>(a[4 * id + 1]) = v;", 1, "error[alignment]"},
       {sized, "a[id] = ((int4*)(b + 1))[id].x;", 1, "no multiple of 16 bytes"},
       {sized, "a[id] = *(short*)((char*)b + 2 * id + 1) + *(char*)b;", 1, "no multiple of 2 bytes"},
       {four, "int r[8] = {}; FOUR(a[4 * id]) = FOUR(r[1]);", 1, "no multiple of 16 bytes"},
       {sized, "int& r = a[4 * id + 1]; int4 v{}; reinterpret_cast<int4&>(r) = v;", 1, "error[alignment]"},
       {"struct D : int4 {};" + sized, tile + "D v{}; *(D*)&s[t][0] = v;", 1, "error[alignment]"},
       {three, "Row r{}; *(int4*)&a[4 * id + 1] = *(int4*)&r;", 1, "error[alignment]"},
       {four, "int r[4] = {}; __builtin_memcpy(&a[4 * id + 1], r, sizeof(int4));", 0, "1 proved"},
       {sized, tile + "even[t][0] = even[t][1] = 0; __syncthreads(); a[id] = ((int4*)(even[0] + 1))->x;", 1,
        "no multiple of 16 bytes"},
       {"struct Row { int x[4]; }; struct W { int k; Row r; };" + sized,
        "int4 v{}; Row r{}, *p = &((W*)a)[id].r; *p = r;", 0, "1 proved"},
       {"struct Row { int x[4]; }; struct W { int k; Row r; };" + sized,
        "Row r{}; *(int4*)&((W*)a)[id].r = *(int4*)&r;", 1, "error[alignment]"},
       {"__device__ const int table[8] = {1};" + sized, "int4 v = *(int4*)&table[1]; a[id] = v.x;", 1,
        "no multiple of"},
       {sized, "struct Own { int x[4]; } o{}; int4 v{}; *(Own*)&a[4 * id + 1] = o;", 0, "1 proved"},
       {three, "Row r = *(Row*)(b + id); a[id] = r.x[3];", 0, "1 proved"}},
      "--grid 2 --block 64");
}

TEST_CASE("a check is not lost to what comes after it") {
  const std::string sized = "\n// kverify: inout a: i32[128]";
  const std::string back =
      "__shared__ int s[64]; int* p = (int*)__cvta_shared_to_generic((unsigned)__cvta_generic_to_shared(s));";
  check_snippets(
      {{"#define PRE(n) __requires(n > 0); assert(n < 4)" + sized, "PRE(n);", 1, "error[assert]"},
       {"__device__ void f(int n) { __requires(n > 0); }" + sized, "f(n);", 1, "error[assert]"},
       {sized, "int r[2] = {}, u; for (int i = 0; i < n; i++) { a[id] = r[i & 1]; r[i & 1] = u; }", 1, "error[ready]"},
       {sized, back + "if (threadIdx.x == 0) (p + 1)[0xffffffffu] = 1;", 1, "error[bounds]"},
       {sized, "int r[2][4][8] = {}; int* row = r[0][4]; a[id] = row[id % 8];", 1, "error[bounds]"},
       {sized, "int v; if (id % 32 == 0) v = n; a[id] = __shfl_sync(~0u, v, 1);", 1, "error[ready]"},
       {sized, "int v; if (id % 32 == 0) v = n; a[id] = __shfl_sync(~0u, v, 0);", 0, "1 proved"},
       {"struct P { char k; int x; };" + sized, "P p; p.k = 1; p.x = 2; if (id < 64) ((P*)a)[id] = p;", 0, "1 proved"},
       {"struct P { char k, l; int x; };" + sized, "P p; p.k = 1; p.x = 2; if (id < 64) ((P*)a)[id] = p;", 1,
        "error[ready]"},
       {sized, "__shared__ int s[64]; s[threadIdx.x] = 1; a[id] = __ldg(s + threadIdx.x);", 1, "not in global memory"},
       {sized, "float x = 256; if (id < 2) a[id ? (unsigned char)x : 0] = 1;", 1, "error[race]"},
       {sized, "float x = 1.000244140625f, y = -1.00048828125f; if (x * x + y != 0) a[0] = id;", 3, "unknown[race]"},
       {sized, "float u; a[id] = tgammaf(u);", 1, "error[ready]"},
       {sized, "a[id] = 1u << (((long)n << 32) + 1);", 1, "error[overflow]"}},
      "--grid 2 --block 64");
}

TEST_CASE("a pointer keeps its object in memory and in integers") {
  const std::string pair = "int* both[2] = {a, b}; ";
  const std::string shared = "__shared__ int s[64]; unsigned at = __cvta_generic_to_shared(s); ";
  const std::string put = "asm volatile(\"st.shared.b32 [%0], %1;\" ::\"r\"(at), \"r\"(n));";
  check_snippets(
      {{"", pair + "both[n & 1][id] = 1;", 0, "1 proved"},
       {"", pair + "both[n & 1][id] = 1; b[id + 1] = 2;", 1, "error[race]"},
       {"", "__shared__ int* p; if (threadIdx.x == 0) p = a; __syncthreads(); p[0] = id;", 1, "error[race]"},
       {"", "a[id] = ((int**)b)[blockIdx.x][threadIdx.x];", 0, "1 proved"},
       {"", "((int**)b)[blockIdx.x][threadIdx.x] = 1;", 3, "unknown[race]"},
       {"", "*(int*)((size_t)a + 4 * id) = 1;", 0, "1 proved"},
       {"", "*(int*)((size_t)((short*)a + 2 * id + 1) & ~3ul) = 1;", 0, "1 proved"},
       {"", "*(int*)((size_t)(a + id) & ~7ul) = 1;", 1, "error[race]"},
       {"", "if ((size_t)a % 16 != 0) a[0] = id;", 1, "error[race]"},
       {"", shared + "at += 4 * threadIdx.x;" + put, 0, "1 proved"},
       {"", shared + "if (id > 1) return; for (int i = 0; i < 4; i++) at += id << 30;" + put, 1, "error[race]"}},
      kRaces);
}

TEST_CASE("races that hide in C++ are found") {
  check_snippets({{"", "a[(unsigned char)(id * 4)] = 1;", 1, "error[race]"},
                  {"", "a[id * 0x8000000u] = 1;", 1, "error[race]"},
                  {"", "if (threadIdx.x - 64 > 0) a[0] = id;", 1, "error[race]"},
                  {"", "a[id] = 1; ((char*)a)[4 * id + 5] = 2;", 1, "error[race]"},
                  {"", "__shared__ int s[65][2]; s[threadIdx.x][0] = 1; s[threadIdx.x][2] = 1;", 1, "error[race]"},
                  {"", "extern __shared__ int s[], t[]; s[threadIdx.x] = 1; t[threadIdx.x + 1] = 1;", 1, "error[race]"},
                  {"", "int* p = n ? a : b; p[id] = 1; b[id + 1] = 2;", 1, "error[race]"},
                  {"", "if (!b) a[0] = id;", 1, "error[race]"},
                  {"", "(volatile int&)a[0] = id;", 1, "error[race]"},
                  {"__device__ int g;", "g = id;", 1, "error[race]"},
                  {"__constant__ int stride = 1;", "a[id * stride] = 1;", 1, "error[race]"},
                  {"", "a[tex1Dfetch<int>(n, id)] = 1;", 1, "error[race]"},
                  {"", "for (int i = 0; __invariant(n == 1), i < 1; i++) a[id * n] = 1;", 1, "error[race]"},
                  {"", "__assert(n == 1); a[id * n] = 1;", 1, "error[race]"},
                  {"", "if (id < n) __syncthreads();", 1, "error[barrier]"},
                  {"", "atomicAdd(b, 1); __threadfence(); a[0] = id;", 1, "error[race]"}},
                 kRaces);
}

TEST_CASE("a value that is not modelled may differ in each thread") {
  check_snippets({{"", "if (tgamma((double)a[id]) > 1.0) __syncthreads();", 3, "unknown[barrier]"},
                  {"", "if (__dadd_rd(a[id], 0.1) > 1.0) __syncthreads();", 3, "unknown[barrier]"},
                  {"", "if (tgammaf(a[id]) > 1.0f) __syncthreads();", 3, "unknown[barrier]"}},
                 kRaces);
}

TEST_CASE("masks, widths and votes of the block keep CUDA's meaning") {
  const std::string pass = "__shared__ int s[64]; const int t = threadIdx.x; s[t] = n; ";
  check_snippets(
      {{"", pass + "if (t % 32 < 16) { __syncwarp(0xffff); a[id] = s[t ^ 15]; }", 0, "1 proved"},
       {"", pass + "if (t % 32 < 16) { __syncwarp(0xffff); a[id] = s[t + 16]; }", 1, "error[race]"},
       {"", "__syncwarp(0xffff);", 1, "error[barrier]"},
       {"", "if (id % 32 < 8) __syncwarp(0xffff);", 1, "error[barrier]"},
       {"", "if (id % 32 < 16) a[id] = __shfl_sync(0xffff, n, 35);", 0, "1 proved"},
       {"", "if (id % 32 < 16) a[id] = __shfl_down_sync(0xffff, n, 1);", 1, "error[barrier]"},
       {"", "if (id % 32 < 16) a[id] = __shfl_down_sync(0xffff, n, 1, 16);", 0, "1 proved"},
       // A width does not narrow the team.
       {"", "if (id % 32 < 16) a[id] = __shfl_down_sync(~0u, n, 1, 16);", 1, "error[barrier]"},
       {"", "if (id % 32 < 4) a[id] = __any_sync(15, n) + __all_sync(15, n) + __ballot_sync(15, n);", 0, "1 proved"},
       {"", pass + "if (__syncthreads_or(b[id])) { a[id] = s[63 - t]; __syncthreads(); }", 0, "1 proved"},
       {"", "if (id < n) a[id] = __syncthreads_count(1);", 1, "error[barrier]"},
       {"#include <cooperative_groups.h>", "cooperative_groups::this_grid().sync();", 0, "1 proved"},
       {"#include <cooperative_groups.h>",
        "namespace cg = cooperative_groups; cg::tiled_partition<64>(cg::this_thread_block()).sync();", 3,
        "cannot be translated"}},
      kRaces);
  check_snippets(
      {{"", "a[threadIdx.x] = __shfl_xor_sync(~0u, n, 7) + __ballot_sync(~0u, n); __syncwarp();", 0, "1 proved"},
       {"", "a[threadIdx.x] = __shfl_xor_sync(~0u, n, 8);", 1, "error[barrier]"}},
      "--only race,barrier --grid 1 --block 40");
  check_snippets({{"// kverify: inout a: i32[128] requires n == 4 || n == 12", "a[id] = __shfl_sync(~0u, 1, 0, n);", 1,
                   "error[assert]"}},
                 "--grid 2 --block 64");
}

TEST_CASE("calls that double at each level meet a limit") {
  std::string functions = "__device__ int f0(int x) { return x ^ 1; }";
  for (int level = 1; level <= 30; ++level) {
    functions += fmt::format(" __device__ int f{0}(int x) {{ return f{1}(f{1}(x)); }}\n", level, level - 1);
  }
  check_snippets({{functions, "a[id] = f30(n);", 3, "the importer's limit of 200000 instructions"},
                  {functions, "a[id] = f8(n);", 0, "1 proved"}},
                 kRaces);
}

TEST_CASE("corners of C++ that a near translation would prove are refuted or refused") {
  const std::string own_lambda =
      "struct S { int v; template <class F> __device__ int h(F f) { return f(); } "
      "__device__ int g(S& o) { return o.h([this] { return v; }); } };";
  check_snippets(
      {{"", "assert(blockDim.x == 256); a[0] = id;", 3, "the launch never meets this condition"},
       {"#define NDEBUG\n#include <cassert>", "assert(id < 32); a[id % 32] = 1;", 1, "error[race]"},
       {"", "#ifdef __NVCC__\na[0] = id;\n#endif", 1, "error[race]"},
       {own_lambda, "S s{0}, o{(int)id}; a[s.g(o)] = 1;", 1, "error[race]"},
       {"struct S { int v; __device__ int g(int x) { auto f = [*this] { return v; }; v = x; return f(); } };",
        "S s{0}; a[s.g(id)] = 1;", 1, "error[race]"},
       {"struct S { int a = 0; int b = a; }; struct O { int a; __device__ int g() { S s; return s.b; } };",
        "O o{(int)id}; a[o.g()] = 1;", 1, "error[race]"},
       {"", "int x = id; const int& r{x}; x = 0; a[r] = 1;", 1, "error[race]"},
       {"", "int x = 0; const int& r = true ? x : 0; x = id; a[r] = 1;", 1, "error[race]"},
       {"", "int x[2]; if (x[0] != x[1]) a[0] = id;", 3, "unknown[race]"},
       {"struct W { int v; template <class T> __device__ W(T) : v(0) {} };", "W s[1] = {(int)id}; a[s[0].v] = 1;", 1,
        "error[race]"},
       {"struct S { int v; template <class T> __device__ S& operator=(T&) { v = 0; return *this; } }; struct O { S s; "
        "};",
        "O s{{0}}, t{{(int)id}}; s = t; a[s.s.v] = 1;", 0, "1 proved"},
       {"#define IF(x) if (x)", "int i = id; IF(i; id < 2) a[0] = 1;", 1, "error[race]"},
       {"struct C { mutable int v; }; __device__ const C c = {0};", "c.v = id;", 3, "a write to the constant `c`"},
       {"__device__ void end(int** p) { **p = 1; }", "int* p __attribute__((cleanup(end))) = a;", 1, "error[race]"},
       {"", "int& r = a[0]; if (id == 0) r = 1; else { auto f = [r] {}; }", 1, "error[race]"},
       {"#include <cstdio>", "if (printf(\"%d\", n)) a[0] = id;", 1, "error[race]"}},
      kRaces);
}

TEST_CASE("no effect of an expression is dropped or repeated") {
  check_snippets(
      {{"struct G { __device__ ~G() { __syncthreads(); } };", "if (id == 0) G{};", 1, "error[barrier]"},
       {"struct V { int v; }; struct P { V m; }; __device__ int operator+(const V&, int y) { return y; }",
        "int i = 0; ((P*)b)[i++].m + 1; if (i == 1) a[0] = id;", 1, "error[race]"},
       {"", "for (static int i = 0; i < 4; i++) {}", 1, "error[race]"},
       {"#include <cstdio>", "if (id == 0) a[0] = 1; else printf(\"%5s\", (char*)a);", 3, "a string in memory"},
       {"#include <cstdio>", "if (id == 0) a[0] = 1; else printf(\"%p 9%%s\", a);", 0, "1 proved"},
       {"", "tex1Dfetch<int>((a[0] = id, n), 0);", 1, "error[race]"},
       {"", "int x = 0; __builtin_expect(n, x = 1); if (x) a[0] = id;", 1, "error[race]"},
       {"", "int x = 0; __builtin_assume((x = 1, true)); if (x) a[0] = id;", 1, "error[race]"},
       {"__device__ void end(int** p) { **p = 1; }\n#define END __attribute__((cleanup(end)))", "int* p END = a;", 1,
        "error[race]"},
       {"__device__ int g; __device__ auto f() { const int y = g; return [y] { return y; }; }", "a[id] = f()();", 0,
        "1 proved"}},
      kRaces);
  const std::string sized = "// kverify: in a: i32[128], inout b: i32[128]";
  check_snippets(
      {{"#include <curand_kernel.h>\n" + sized, "curandState s; curand_init(a[id + 1], 0, 0, &s);", 1, "error[bounds]"},
       {"#include <cuda_fp16.h>\n" + sized, "b[id] = __low2float(__halves2half2(1, ((half*)a)[999]));", 1,
        "error[bounds]"},
       {"struct E { __device__ void f() {} };\n" + sized, "((E*)b)[a[999]].f();", 1, "error[bounds]"}},
      "--grid 2 --block 64");
}

TEST_CASE("objects have the identity, layout and values that C++ gives them") {
  const std::string packed = "struct __attribute__((packed)) P { char c; int v; };";
  check_snippets(
      {{"struct S { int v; int* p; __device__ S(int x) : v(x), p(&v) {} };", "S s(id); s.v = 0; a[*s.p] = 1;", 3,
        "both pointers and numbers"},
       {"struct S { bool f; int i; };", "S* p = (S*)b; if (p->f && (p->i & 255) > 1) a[0] = id;", 1, "error[race]"},
       {"", "union { bool f[4]; int i; } u; u.f[0] = true; u.i = 2; if (u.i == 2) a[0] = id;", 1, "error[race]"},
       {packed, "if (id == 0) ((P*)a)->v = 1; if (id == 1) a[1] = 1;", 1, "error[race]"},
       {"struct O { dim3 d; };", "O o = {{2}}; if (o.d.y) a[0] = id;", 1, "error[race]"},
       {"struct O { dim3 d; int x, y; };", "O o = {2, 3, 4}; if (o.x) a[0] = id;", 1, "error[race]"},
       {"struct O { int x; __device__ int g() { struct S { int x, y = x; __device__ S() : x(0) {} } s; return s.y; } "
        "};",
        "O o{(int)id}; a[o.g()] = 1;", 1, "error[race]"},
       {"__device__ void f(const int p[], int i) { const int* const& r = (const int*)p; p += i; *(int*)r = 1; }",
        "f(a, id);", 1, "error[race]"},
       {"namespace A { extern \"C\" __device__ int g; } namespace B { extern \"C\" __device__ int g; }",
        "if (id == 0) A::g = 1; if (id == 1) B::g = 1;", 1, "error[race]"},
       {"__device__ int g; extern __device__ int h __attribute__((alias(\"g\")));",
        "if (id == 0) h = 1; if (id == 1) g = 1;", 1, "error[race]"},
       {"__device__ const volatile int step = 1;", "a[id * step] = 1;", 1, "error[race]"},
       {"", "if (__dp4a(255u, 1u, 0u) == 255) a[0] = id;", 1, "error[race]"},
       {"#include <cstdint>", "#if SIZE_MAX > UINT32_MAX && !defined(__clang__)\na[0] = id;\n#endif", 1,
        "error[race]"}},
      kRaces);
  const std::string sized = "\n// kverify: inout a: i32[256]";
  const std::string stack = "struct S { int cells[4], top; __device__ S() { top = 0; } };" + sized;
  check_snippets(
      {{packed + sized, "((P*)a)[id].v = 1;", 0, "1 proved"},
       {sized, "alignas(4) char c[8] = {}; *(int*)(c + id % 2) = 1;", 1, "no multiple of 4 bytes"},
       {"__device__ int* f() { int x = 0; return &x; }" + sized, "a[id] = *f();", 1, "error[ready]"},
       {"__device__ int f(int x) { if (x > 0) return 0; }" + sized, "a[id] = f(n);", 1, "error[assert]"},
       {"__device__ int f(int x) { for (;; x /= 2) if (x < 3) return x; }" + sized, "a[id] = f(n);", 0, "1 proved"},
       {stack, "S s; a[id] = s.top;", 0, "1 proved"},
       {stack, "S s; a[id] = s.cells[0];", 1, "error[ready]"},
       {sized, "assert(id < 128 && \"in range\"); a[id] = 1;", 0, "1 proved"},
       {"// kverify: out a: i32[256]", "((long*)a)[id] = 0;", 0, "1 proved"},
       {"// kverify: out a: i32[257]", "((long*)a)[id] = 0;", 1, "no thread writes `a[256]`"}},
      "--grid 2 --block 64");
}

TEST_CASE("base classes lie where C++ puts them") {
  const std::string two = "struct A { int x; }; struct B { int y; }; struct D : A, B {};";
  const std::string one = "struct B { int x; __device__ void clear() { x = 0; } }; struct D : B { int y; };";
  check_snippets(
      {{two, "((D*)a + id)->y = 1; a[2 * id + 3] = 2;", 1, "error[race]"},
       {two + " __device__ void f(B p[]) { p->y = 1; }", "f((D*)a + id); a[2 * id + 3] = 2;", 1, "error[race]"},
       {"struct B { int x; }; struct D : B { virtual __device__ void f(); };",
        "((D*)a + id)->x = 1; a[4 * id + 6] = 2;", 1, "error[race]"},
       {"struct B { int x; __device__ B(int y = 0) : x(y) {} }; struct D : B { using B::B; };",
        "D d(1); if (d.x) a[0] = id;", 1, "error[race]"},
       {"struct B { int x; }; struct D : B { int x; __device__ void f() { B::x = 1; } };",
        "((D*)a + id)->f(); a[2 * id + 2] = 2;", 1, "error[race]"},
       {"struct B { int x; }; template <class> struct X {}; template <> struct X<int> : B {};",
        "*(X<int>*)a = ((X<int>*)b)[id];", 1, "error[race]"},
       {one, "D d{{(int)id}, 0}; B e{1}; (n ? d : e).clear(); if (n) a[d.x] = 1;", 1, "error[race]"},
       {one, "D d{{0}, (int)id}; d.clear(); a[d.y] = d.x;", 0, "1 proved"}},
      kRaces);
}

TEST_CASE("a function pointer with one target is called, and a lambda keeps its copies") {
  const std::string both = "__device__ int same(int x) { return x; } __device__ int none(int) { return 0; } ";
  const std::string apply = both + "template <class F> __device__ int apply(F f, int x) { return (*f)(x); }";
  check_snippets({{apply, "a[apply(same, id)] = 1;", 0, "1 proved"},
                  {apply, "a[apply(&none, id)] = 1;", 1, "error[race]"},
                  {both + "__device__ auto pick(int) { return none; }", "a[pick(id)(id)] = 1;", 1, "error[race]"},
                  {both, "auto f = same; for (int i = 0; i < 2; i++) { a[f(id)] = 1; f = none; }", 3, "not known"},
                  {both + "__device__ auto pick() { return same; } "
                          "struct S { int v; __device__ S(int (*f)(int)) : v(f(0)) {} };",
                   "S s(pick()); a[s.v] = 1;", 1, "error[race]"},
                  {"", "void (*f)(int*) = [](int* p) { *p = 1; }; f(a);", 1, "error[race]"},
                  {both, "a[id] = *(int*)same;", 3, "a function that is used as data"},
                  {"", "a += id; auto f = [=] { *a = 1; }; f();", 0, "1 proved"},
                  {"", "int x; x = 0; auto f = [=] { a[x] = 1; }; x = id; f();", 1, "error[race]"},
                  {"", "int x; x = id; auto f = [=] { a[x] = 1; }; for (;;) { f(); x = 0; }", 0, "1 proved"}},
                 kRaces);
}

TEST_CASE("what is assumed raises no alarm") {
  check_snippets({{"", "for (int i = id; i < n; i += blockDim.x * gridDim.x) a[i] = b[i - 1];", 0, "1 proved"},
                  {"", "a[n * n + (int)id] = 1;", 0, "1 proved"},
                  {"", "__requires(n == 3); a[id * n] = 1;", 0, "1 proved"},
                  {"", "assert(n > 0 && n < 100); a[id * n] = 1;", 0, "1 proved"},
                  {"", "int at = b[id]; __assume(at == id); __syncthreads(); a[at] = 1;", 0, "1 proved"},
                  {"", "int x; if (n) x = 1; a[id] = x;", 0, "1 proved"},
                  {"#include <cuda_bf16.h>", "atomicAdd((__nv_bfloat162*)a, {1, 2}); atomicAdd((__nv_bfloat16*)b, 1);",
                   0, "1 proved"},
                  {"", "((float2*)a)[id] = make_float2(((float2*)a)[id].y, 2);", 0, "1 proved"},
                  {"#include <cstdio>", "printf(\"%d\", a[0]); atomicInc((unsigned*)b, 9);", 0, "1 proved"}},
                 kRaces);
}

TEST_CASE("a pointer stays with the member array that it came from") {
  const std::string pair = "struct S { int p[4], q[4]; };", sized = pair + "\n// kverify: inout a: i32[128]";
  check_snippets(
      {{pair, "S s{{1, 1, 1, 1}, {}}; int* end = s.p + 4; if (end[-1 - (int)id % 4]) a[0] = id;", 1, "error[race]"}},
      kRaces);
  check_snippets({{sized, "S s{}; int* end = &s.p[4]; a[id] = end[-1] + (s.q - 1)[1 + id % 4];", 0, "1 proved"},
                  {sized, "S s{}; a[id] = s.p[4];", 1, "`s_p[4]` is outside"}},
                 "--grid 2 --block 64");
}

TEST_CASE("code that a macro writes means what it means when written out") {
  check_snippets(
      {{"#define ROW(name) int name[2]\nstruct S { int w; ROW(v); };", "S s{0}; if (!s.v[0]) a[0] = id;", 1,
        "error[race]"},
       {"#include <type_traits>\n#define DEFINE struct S { int w; std::conditional_t<true, int, char> v; int u = 1; "
        "};\nDEFINE",
        "S s{0}; if (!s.v && s.u) a[0] = id;", 1, "error[race]"},
       {"#define PICK switch (n) { case 0: return; if (id) { switch (id) {} case 2: a[0] = id; } }", "PICK", 1,
        "error[race]"},
       {"#define DEFINE struct S { int v; template <class F> __device__ int h(F f) { return f(); } "
        "__device__ int g(S& o) { return o.h([this] { return [&](auto) { return v; }(0); }); } };\nDEFINE",
        "S s{0}, o{(int)id}; a[s.g(o)] = 1;", 1, "error[race]"},
       {"struct S { int v; template <class F> __device__ auto g(F f) { f(); return [this] { return v; }; } };",
        "S s{0}, o{(int)id}; auto f = s.g([] {}); o.g([&] { a[f()] = 1; });", 1, "error[race]"}},
      kRaces);
}

}  // namespace kv::test
