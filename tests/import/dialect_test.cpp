// What nvcc compiles is read, and means what it does to nvcc.
#include "import/verdicts.hpp"
#include "support/tools.hpp"

namespace kv::test {
namespace {

constexpr const char* kOneBlock = "--only race,barrier --grid 1 --block 32";

// nvcc compiles this, and Clang alone does not.
constexpr const char* kDialect = R"(#include <omp.h>
#include <cstdlib>
using namespace std;
struct Cell { int value; __device__ Cell() : value(1) {} };
extern __shared__ int sized[32];
__managed__ int managed;
__global__ void constructed(int* a) { alignas(16) static __shared__ Cell x[32], y; x[threadIdx.x].value = 1; }
__global__ void one_object(int* a) { __shared__ Cell x; x.value = threadIdx.x; }
#define CELLS(name) __shared__ Cell name##_cells[32]
#define CELL(name) __shared__ Cell name;
__global__ void by_macro() { CELLS(x); CELLS(y); x_cells[threadIdx.x].value = y_cells[31 - threadIdx.x].value; }
__global__ void one_by_macro() { CELL(x) x.value = threadIdx.x; }
// kverify: shared sized: i32[32]
__global__ void aliased(int* a) { extern __shared__ int first; sized[threadIdx.x] = 1; a[threadIdx.x] = first; }
__global__ void lane(int* a) { int id; asm("mov.u32 %0, %laneid;" : "=r"(id)); a[id] = 1; }
__global__ void copied(int* a) { const auto id = threadIdx; a[id.x] = 1; }
__global__ void hinted(int* a) { __stcs(a + threadIdx.x, __ldca(a + threadIdx.x + 1)); }
__global__ void counted() { managed = threadIdx.x; }
__device__ int jumps(int n) { switch (n) { case 0: int j = 1; return j; case 1: case 2: int k = 2; return k; default: return 0; } }
__device__ int early[4] alignas(int4);
__device__ int alignas(16) ignored[4];
__device__ void sizes() {
  static_assert(sizeof(long double) == 16 && alignof(max_align_t) == 16 && __BIGGEST_ALIGNMENT__ == 16);
  static_assert(decltype(__reduce_add_sync(1, 1))(-1) < 0 && sizeof(__tanhf(1.f)) == 4);
  static_assert(sizeof(threadIdx) == 12 && sizeof(clock()) == 8 && sizeof(pow(1.f, 2)) == 8 && sizeof(pow(1.f, 2.f)) == 4);
}
static_assert(__alignof__(early) == 16 && __alignof__(ignored) == 4);
__device__ void unused() { free(malloc(4)); }
void host(int* a, int n) { copied << <min(n, 1), max(32u, 1) >> > (a); }
)";

}  // namespace

TEST_CASE("nvcc's dialect is read") {
  check_verdicts(verify_cuda(kDialect, kOneBlock),
                 {"proved: constructed", "refuted: one_object", "refuted: aliased", "proved: lane", "proved: copied",
                  "refuted: hinted", "refuted: counted", "proved: by_macro", "refuted: one_by_macro"});
}

TEST_CASE("the dialect is nvcc's, and so are the values of its macros", "[needs-nvcc]") {
  if (!has_program("nvcc")) return;
  const Workspace folder;
  folder.write("dialect.cu", kDialect);
  CHECK(folder.run("nvcc -arch=sm_80 -ptx dialect.cu").status == 0);
  folder.write("empty.cu", "");
  std::istringstream macros(folder.run("nvcc -arch=sm_90a -E -Xcompiler -dM empty.cu").out);
  std::string file;
  for (std::string line; std::getline(macros, line);) {
    std::string define, name, value;
    std::istringstream(line) >> define >> name >> value;
    const bool is_about_compiler = name.starts_with("__CUDACC") || name.starts_with("__NVCC") ||
                                   name.starts_with("__CUDA_A") || name == "__GNUC__" || name == "__PIE__" ||
                                   name == "__cplusplus";
    if (!is_about_compiler || value.empty() || std::isdigit(value[0]) == 0) continue;
    file.append("#if defined __CUDA_ARCH__ && ").append(name).append(" != ").append(value).append("\n#error ");
    file.append(name).append("\n#endif\n");
  }
  REQUIRE(file.find("__CUDACC_VER_BUILD__") != std::string::npos);
  folder.write("k.cu", file + "__global__ void k() {}\n");
  check_verdicts(folder.run(std::string("env -u CUDA_HOME -u CUDA_PATH kverify verify k.cu --arch sm_90 ") + kOneBlock),
                 {"proved: k"});
}

TEST_CASE("a test of the compiler takes nvcc's branch, or is refused") {
  const Workspace folder;
  folder.write("named by a macro.h", "#ifndef __clang__\n#define FROM_HEADER 0\n#endif\n");
  folder.write("k.cu", R"(#define HEADER "named by a macro.h"
    #include HEADER
    #if defined __clang__ || __clang_major__ || defined __CUDA__ || defined __has_feature || __GNUC__ < 5
    #error not nvcc
    #elif defined CUDA_VERSION || !defined __NVCC__ || !defined __CUDACC__ || __CUDA_ARCH_LIST__ != 800
    #error not nvcc
    #endif
    #include <cuda.h>
    static_assert(CUDA_VERSION == CUDART_VERSION);
    __global__ void k(int* a) { a[threadIdx.x * FROM_HEADER] = 1; })");
  check_verdicts(folder.run(std::string("kverify verify k.cu ") + kOneBlock), {"refuted: k"});
  check_snippets({{"#define JOIN(a, b) a##b\n#if JOIN(__cla, ng__)\n#endif", "", 2, "nvcc does not define it"}},
                 kRaces);
}

TEST_CASE("a row keeps its bounds if another file declares its variable") {
  const Workspace folder;
  folder.write("table.cuh", "__device__ int table[2][8];\n");
  folder.write("k.cu", "#include \"table.cuh\"\n__global__ void k() { int* row = table[0]; row[threadIdx.x] = 0; }\n");
  check_outcome(folder.run("kverify verify k.cu --no-fixes --grid 1 --block 9"), 1, "`table[8]` is outside");
}

TEST_CASE("a file that needs C++20 is read as that") {
  check_snippets({{"consteval int zero() { return 0; }", "a[id * zero()] = 1;", 1, "refuted: k"}}, kRaces);
}

TEST_CASE("places stay true where the text is rewritten") {
  const Workspace folder;
  folder.write(
      "a b/é.cu",
      "\xEF\xBB\xBF#line 100 \"other.cu\"\r\n// Latin-1: \xE9\r\n"
      "__global__ void k(int* a) { __requires(a); /* é */ __invariant(x); atomicAdd(a, 1); __stcg(a, 1); }\r\n");
  check_outcome(folder.run(std::string("kverify verify 'a b/é.cu' ") + kOneBlock), 1, "a b/é.cu:3:85");
}

TEST_CASE("annotations give way to the user's own definitions, and leave libraries alone") {
  const Execution run = verify_cuda(R"(#include <cuda/std/type_traits>
      #ifndef __requires
      #define __requires(x)
      #endif
      __device__ void __invariant(int* p) { *p = 1; }
      #define __ensures(p) (*(p) = 1)
      __global__ void required(int* a, int n) { __requires(n == 1); a[threadIdx.x * n] = 1; }
      __global__ void own_function(int* a) { __invariant(a); }
      __global__ void own_macro(int* a) { __ensures(a); }
      __global__ void variable(int* a) { const int __assert = 0; a[__assert] = 1; }
      __global__ void hint(int* a) { __global_invariant(__read_implies(a, 1)); })",
                                    kOneBlock);
  check_verdicts(
      run, {"proved: required", "refuted: own_function", "refuted: own_macro", "refuted: variable", "proved: hint"});
}

TEST_CASE("a returned local that compilers may or may not copy gives no proof") {
  const Execution run =
      verify_cuda(R"(struct C { int v; __device__ C(int x) : v(x) {} __device__ C(const C&) : v(0) {} };
      struct Holder { C c; };
      __device__ C nested(int x) { if (x < 100) { C c(x); return c; } return C(0); }
      __device__ Holder late(int x) { if (x > 99) return {0}; Holder h{x}; return h; }
      __device__ auto deduced(int x) { C c(x); return c; }
      __device__ C plain(int x) { C c(x); if (x > 99) return c; c.v += 1; return c; }
      __global__ void in_block(int* a) { a[nested(threadIdx.x).v] = 0; }
      __global__ void after_return(int* a) { a[late(threadIdx.x).c.v] = 0; }
      __global__ void by_auto(int* a) { a[deduced(threadIdx.x).v] = 0; }
      __global__ void by_all(int* a) { a[plain(threadIdx.x).v] = 0; })",
                  kOneBlock);
  check_verdicts(run, {"unknown: in_block", "unknown: after_return", "unknown: by_auto", "proved: by_all"});
  check_outcome(run, 3, "line 3 has the returned local `c`");
  const auto on_host = [](const std::string& make) {
    return verify_cuda(
        "struct Buffer { int* p; Buffer() { cudaMalloc(&p, 256); } ~Buffer() { cudaFree(p); } };\n" + make +
            "__global__ void k(int* a) { a[threadIdx.x] = 1; }\nint main() { Buffer b = make(1); k<<<1, 64>>>(b.p); }",
        "");
  };
  check_outcome(on_host("Buffer make(int n) { if (n) { Buffer b; return b; } return {}; }"), 3, "returned local `b`");
  check_outcome(on_host("template <class T> auto make(T) { Buffer b; return b; }"), 3, "returned local `b`");
  check_verdicts(on_host("Buffer make(int) { Buffer b; return b; }"), {"proved: k"});
}

TEST_CASE("device code may compute with a long double, unless its layout may matter too") {
  check_snippets({{"", "a[id] *= 3.14L;", 0, "proved: k"},
                  {"struct Wide { long double x; };", "a[id] *= 3.14L;", 3, "the layout of `long double`"}},
                 kRaces);
}

TEST_CASE("a bit-field whose word holds other members gives no proof") {
  const std::string body = "Cell* p = (Cell*)a; if (id == 0) p->ready = 1; if (id == 1) p->v = 2;";
  check_snippets({{"struct Cell { unsigned ready : 1; char v; };", body, 3, "the bit-field `ready`"},
                  {"struct Cell { unsigned ready : 8; char v; };", body, 3, "the bit-field `ready`"},
                  {"struct Cell { unsigned ready : 31, more : 31, v : 31; };", body, 3, "the bit-field `"},
                  {"struct Cell { unsigned ready : 1; char v; };", "a[id] = ((Cell*)b)->ready;", 0, "proved: k"},
                  {"struct Cell { unsigned ready : 1, more : 9; unsigned v; };", body, 0, "proved: k"}},
                 kRaces);
}

TEST_CASE("tiles and ordered accesses need global or shared memory") {
  const std::string constants =
      "#include <mma.h>\nusing namespace nvcuda::wmma;\n__constant__ __align__(32) float c[256];";
  check_snippets(
      {{constants, "fragment<accumulator, 16, 16, 16, float> f; load_matrix_sync(f, c, 16, mem_row_major);", 1,
        "needs global or shared memory"},
       {"", R"(int own = 1, x; asm volatile("ld.relaxed.gpu.u32 %0, [%1];" : "=r"(x) : "l"(&own) : "memory");)", 1,
        "needs global or shared memory"}},
      "--only assert --grid 1 --block 32");
}

TEST_CASE("the rows of a stored tile are apart, also where alignment is assumed") {
  const std::string header = "#include <mma.h>\nusing namespace nvcuda::wmma;";
  const auto store = [](const std::string& pitch) {
    return "fragment<accumulator, 16, 16, 16, int> f; fill_fragment(f, 0); store_matrix_sync(a, f, " + pitch +
           ", mem_row_major);";
  };
  check_snippets({{header, store("8"), 3, "a stored tile whose rows overlap"},
                  {header, store("16"), 0, "proved: k"},
                  {header, store("n"), 0, "the rows of a tile that wmma stores do not overlap"}},
                 kOneBlock);
}

TEST_CASE("Hopper's atomics on vectors are read") {
  check_snippets({{"", "atomicAdd((float2*)a, float2{1, 2});", 0, "proved: k"},
                  {"", "atomicAdd((float4*)a, float4{}); if (id == 0) ((float*)a)[3] = 0;", 1, "error[race]"}},
                 std::string(kRaces) + " --arch sm_90");
}

TEST_CASE("a float whose bits the compiler or the GPU chooses decides no proof") {
  check_snippets({{"", "a[signbit(fmaxf(-0.f, 0.f)) ? 0 : id] = 1;", 3, "unknown: k"},
                  {"", "float x = INFINITY; a[__float_as_int(x - x) == 0x7fffffff ? 0 : id] = 1;", 3, "unknown: k"}},
                 kRaces);
}

TEST_CASE("a packed class or a choice of template or overload on which nvcc and Clang differ gives no proof") {
  const std::string packed = "#define PACKED __attribute__((packed))\nstruct V { int x = 0; };";
  const std::string sides = "__host__ char width(int); __device__ int width(long);";
  check_snippets(
      {{packed + "struct PACKED R { char c; V v; };", "a[id] = sizeof(R);", 3, "packs on the device only"},
       {packed + "struct R : V { char c; } PACKED;", "a[id] = sizeof(R);", 3, "a `packed` class with a base"},
       {packed + "struct PACKED R { char c; int x; };", "a[id] = sizeof(R);", 0, "proved: k"},
       {"template <template <class> class C> void f(C<int>);", "a[id] = 0;", 3, "a template that is deduced"},
       {"template <template <class> class C> struct S : C<int> {};", "a[id] = 0;", 0, "proved: k"},
       {"#define HERE(x) __LINE__", "a[id] = HERE(0);", 3, "a place in the source"},
       {"#define SHOW() printf(\"%d\", __LINE__)", "a[id] = 0;", 0, "proved: k"},
       {sides, "a[id] = sizeof(width(1));", 3, "overloads for the host and for the device"}},
      kRaces);
}

TEST_CASE("a call that nvcc may drop gives no proof") {
  const std::string both = "#include <algorithm>\n#define BOTH __host__ __device__\n";
  const std::string clamp = both + "BOTH int clamp(int x) { return std::max(x, 0); }";
  const std::string own = "constexpr int same(int x) { return x; } BOTH int clamp(int x) { return same(x); }";
  const std::string pure = "int sync() { __syncthreads(); return 0; }";
  check_snippets({{clamp, "a[clamp(id)] = 0;", 3, "which nvcc drops"},
                  {both + own, "a[clamp(id)] = 0;", 3, "the host's `same`"},
                  {both + "BOTH " + own, "a[clamp(id)] = 0;", 0, "proved: k"},
                  {clamp, "a[clamp(id)] = std::min(n, 1);", 0, "proved: k"},
                  {"__device__ __nv_pure__ " + pure, "sync();", 3, "and has effects"},
                  {"__device__ __attribute__((nv_pure)) " + pure, "sync();", 3, "and has effects"}},
                 kRaces);
  check_snippets({{clamp, "a[clamp(id)] = 0;", 0, "proved: k"}},
                 std::string(kRaces) + " -D __CUDACC_RELAXED_CONSTEXPR__");
}

TEST_CASE("a layout on which nvcc and Clang differ gives no proof") {
  const std::string alias = "typedef float Wide __attribute__((aligned(16)));", body = "a[id] = 0;";
  check_snippets({{alias + "template <class T> struct Box { T v; };", body, 3, "an aligned alias"},
                  {alias, body, 0, "proved: k"},
                  {"typedef struct __align__(8) { int x; } Pair; template <class T> struct Box;", body, 0, "proved: k"},
                  {"#pragma pack(2)\nstruct S { char c; alignas(8) int x; };", body, 3, "`#pragma pack` around"},
                  {"#pragma pack(2)\nstruct S { int x; };\n#pragma pack()\nalignas(8) int x;", body, 0, "proved: k"},
                  {"struct __attribute__((ms_struct)) S { char c : 1; };", body, 3, "`ms_struct`"}},
                 kRaces);
}

TEST_CASE("PTX whose result the device decides gives no proof") {
  check_snippets(
      {{"", R"(asm volatile("{ .reg .pred p; setp.eq.s32 p, %0, 0; @p bra.uni L; L: }" :: "r"(id));)", 3,
        "a conditional `bra.uni`"},
       {"",
        R"(a[id] = 1; __syncthreads(); int x; asm("ld.global.cg.u32 %0, [%1];" : "=r"(x) : "l"(a + (id ^ 1))); a[32 + id] = x;)",
        3, "unknown: k"},
       {"", R"(int x; asm volatile("ldu.u32 %0, [%1];" : "=r"(x) : "l"(a + id));)", 3, "`ldu.u32`"},
       {"", R"(int x = 0; asm volatile("sub.cc.u32 %0, %0, 1; addc.u32 %0, 0, 0;" : "+r"(x));)", 3,
        "carries and borrows"}},
      kRaces);
}

TEST_CASE("what Clang folds away or drops is not proved") {
  const std::string options = "--only overflow,assert --grid 1 --block 32";
  const Execution run = verify_cuda(R"(#pragma clang diagnostic ignored "-Winteger-overflow"
      template <int N> __device__ int square() { return N * N; }
      __global__ void folded(int* a) { a[0] = square<65536>(); }
      __global__ void unordered(int* a, int i) { i &= 1; a[0] = i++ + i; }
      __global__ void assumed() { __builtin_assume(threadIdx.x < 16); }
      __global__ void apart(int* a) { a[0] = 1; }
      int on_host() { return 65536 * 65536; })",
                                    options);
  check_verdicts(run, {"unknown: folded", "unknown: unordered", "refuted: assumed", "proved: apart"});
  check_outcome(run, 1, "line 2 has constant arithmetic that overflows");
  check_outcome(run, 1, "line 4 has side effects whose order C++ leaves open");
  check_snippets({{"const int kBytes = 65536 * 65536;", "a[0] = kBytes;", 3, "line 1 has constant arithmetic"}},
                 options);
}

}  // namespace kv::test
