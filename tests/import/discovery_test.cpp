// Which kernels and instances a file has, when errors, macros and missing headers may hide some.
#include "import/verify_cuda.hpp"

namespace kv::test {
namespace {

constexpr const char* kUnresolved = "a template with unknown arguments";

// `q<0>` has a race, and no other instance has.
constexpr const char* kStrided =
    "template <int N> __global__ void q(int* a) { a[(blockIdx.x * 64 + threadIdx.x) * N] = 1; }\n";

struct HostCode {
  std::string text;
  int status;
  std::string part;
};

void check_launches(const std::vector<HostCode>& cases) {
  for (const auto& [text, status, part] : cases) {
    INFO(text);
    check_outcome(verify_cuda(kStrided + text + "\n", kRaces), status, part);
  }
}

Execution verify_with_header(const std::string& header, const std::string& text) {
  const Workspace folder;
  folder.write("h.cuh", header + "\n");
  folder.write("k.cu", "#include \"h.cuh\"\n__global__ void k() {}\n" + text + "\n");
  return folder.run(std::string("kverify verify k.cu ") + kRaces);
}

}  // namespace

TEST_CASE("an overload's number hides no kernel") {
  const Execution run = verify_cuda(R"(__global__ void k(int* a) {}
                                       __global__ void k(float* a) {}
                                       __global__ void k_2(int* a) { a[0] = 1; })",
                                    kRaces);
  check_outcome(run, 1, "2 proved, 1 refuted");
  check_outcome(run, 1, "refuted: k_2 ");
  check_outcome(run, 1, ": k_3 ");
}

TEST_CASE("code that a missing header could change is unknown") {
  const std::string missing = "#include \"config.h\"\n", step = "#ifndef STEP\n#define STEP 1\n#endif\n";
  const std::string cause = "which the missing header `config.h` may define";
  check_snippets(
      {{missing, "#ifdef FAST\na[0] = id;\n#endif", 3, "a test of `FAST`, " + cause},
       {"#include <custom.h>", "#if 0\n#elif 0 /*\n*/ || \\\n FAST\na[0] = id;\n#endif", 3, "a test of `FAST`"},
       {"#define ON (LEVEL > 1)\n" + missing, "#if ON\na[0] = id;\n#endif", 3, "a test of `LEVEL`"},
       {missing + step, "a[id * STEP] = 1;", 3, cause},
       {missing + step + "constexpr int f() { return STEP; } const int kStep = f();", "a[id * kStep] = 1;", 3, cause},
       {missing + "#ifdef X\ntypedef char T;\n#else\ntypedef int T;\n#endif", "a[(T)(id * 4)] = 1;", 3, cause},
       {missing + "struct S {\n#ifdef X\nint p;\n#endif\nint q; };", "((S*)a)[id].q = 1;", 3, cause},
       {missing + "__device__ void f(void*) {}\n#ifdef X\n__device__ void f(int* p) { *p = 1; }\n#endif", "f(a);", 3,
        cause},
       {missing + "#ifdef X\n__global__ void other(int* a) { *a = 1; }\n#endif", "", 3, "a kernel that is left out"},
       {missing + "KERNEL void other(int* a) { *a = threadIdx.x; }", "", 3, "may be a kernel"},
       {missing + "KERNEL void other(int* a) { *a = 1; } void h() { other<<<1, 2>>>(0); }", "", 3, "may be a kernel"},
       {missing + "KERNEL(other, int* a) { *a = threadIdx.x; }", "", 3, "may be a kernel"},
       {missing + "extern \"C\" KERNEL BOUNDS(3) void other(int* a) { *a = threadIdx.x; }", "", 3, "may be a kernel"}},
      kRaces);
  check_outcome(
      verify_cuda(missing + step + "template <class T> __global__ void k(T* a) { a[threadIdx.x].v[0] = 1; }\n" +
                      "struct S { int v[STEP]; }; void h(S* a) { k<<<1, 8>>>(a); }",
                  kRaces),
      3, cause);
}

TEST_CASE("what the compiler drops from another declaration makes a kernel unknown") {
  const std::string step = "#include \"config.h\"\n#ifndef STEP\n#define STEP 1\n#endif\n";
  const std::string general = "template <class T> __device__ void f(T*) {}\n";
  check_snippets(
      {{"constexpr int f() { int s = 1; s -= MISSING; return s; } const int kStep = f();", "a[id * kStep] = 1;", 3,
        "'MISSING'"},
       {general + "template <class T, std::enable_if_t<std::is_signed<T>::value, int> = 0>\n"
                  "__device__ void f(T*& p) { *p = 1; }",
        "f(a);", 3, "`f`, which depends on an error"},
       {"template <class T, class = void> struct C { static const int kStep = 1; };\n"
        "template <class T> struct C<T, std::enable_if_t<std::is_signed<T>::value>> { static const int kStep = 0; };",
        "a[id * C<int>::kStep] = 1;", 3, "`C`, which depends on an error"},
       {general + "template <> __device__ void f<__nv_fp8_e4m3>(__nv_fp8_e4m3*) {}", "f(a);", 0, "1 proved"},
       {step + "template <int N = STEP> __device__ int f() { return N; }", "a[id * f()] = 1;", 3, "`STEP`"},
       {step + "__device__ int f(int s = STEP); __device__ int f(int s) { return s; }", "a[id * f()] = 1;", 3,
        "`STEP`"},
       {general + "template <class T, std::enable_if_t<std::is_signed<T>::value, int> = 0> void h(T* p) { f(p); }",
        "f(a);", 0, "1 proved"}},
      kRaces);
}

TEST_CASE("a missing header does not stand in the way of code that it cannot change") {
  const std::string missing = "#include \"config.h\"\n", step = "#ifndef STEP\n#define STEP 1\n#endif\n";
  check_snippets({{step + missing, "a[id * STEP] = 1;", 0, "1 proved"},
                  {missing + step + "EXPORT void h() {\n#ifdef DEBUG\nlog();\n#endif\n}", "a[id] = 1;", 0, "1 proved"},
                  {missing + "#undef SLOW\n#define AT(x) (x > 1)",
                   "#if defined SLOW || AT(0) || _WIN32 || CUDART_VERSION < 9000\na[0] = id;\n#endif", 0, "1 proved"},
                  {"#include <vector>\n#include <helper_cuda.h>\n" + step, "a[id * STEP] = 1;", 0, "1 proved"}},
                 kRaces);
  const Workspace folder;
  folder.write("step.h", "#ifndef STEP_H\n#define STEP_H\n__device__ int one() { return 1; }\n" + step + "#endif\n");
  folder.write("k.cu", missing + "#include \"step.h\"\n__global__ void k(int* a) { a[threadIdx.x * one()] = 1; }\n" +
                           "__global__ void other(int* a) { a[threadIdx.x * STEP] = 1; }\n");
  const std::string command = "kverify verify k.cu --only race --grid 1 --block 8";
  check_outcome(folder.run(command), 3, "1 proved, 1 unknown");
  check_outcome(folder.run(command + " -D STEP=1"), 0, "2 proved");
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
  const std::string launcher =
      safe_launch + "}\ntemplate <int N> void run(int* p) { k<N><<<1, 8>>>(p); }\nvoid g(int* p) { run<2>(p); }\n";
  check_outcome(verify_cuda(launcher + "template void run<0>(int*);", options), 1, "2 proved, 1 refuted");
  check_outcome(verify_cuda(launcher + "void f(Unknown u) { run<0>(u.p); }", options), 1, "2 proved, 1 refuted");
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
  const std::string narrow =
      "// kverify: requires n == N\n"
      "template <bool B, unsigned char N> __global__ void k(int* a, int n) { if (n > 0) a[0] = B; }\n"
      "void h(int* a) { k<true, 200><<<1, 8>>>(a, 200); }\n";
  check_outcome(verify_cuda(narrow, options), 1, "k<B = 1, N = 200>");
}

TEST_CASE("a launch that has an error is not taken for another instance") {
  check_launches(
      {{"const int M = 1; void h(Unknown u) { constexpr int M = 0; q<M><<<2, 64>>>(u.p); }", 3, kUnresolved},
       {"const int M = 1; namespace z { const int M = 0; void h(Unknown u) { q<M><<<2, 64>>>(u.p); } }", 3,
        kUnresolved},
       {"#define M 0\nvoid h(Unknown u) { q<M><<<2, 64>>>(u.p); }\n#undef M\n#define M 1", 3, kUnresolved},
       {"const int B = 2;\n#define M (B + 1)\nvoid h(Unknown u) { q<M><<<2, 64>>>(u.p); }", 0, "q<N = 3>"},
       {"template <int N, class T = int> __global__ void r(T* a) {}\n"
        "void h(Unknown u, int* p) { q<1><<<2, 64>>>(p); r<1><<<2, 64>>>(u.p); }",
        3, kUnresolved},
       {"void h(Unknown u, int* p) { q<1><<<2, 64>>>(p); q<int{0}><<<2, 64>>>(u.p); }", 1, "refuted: q<N = 0>"},
       {"namespace z { template <int N> __global__ void q(int* a) { *a = 1; } }\n"
        "void h(Unknown u, int* p) { z::q<1><<<2, 64>>>(u.p); }",
        1, "error[race]"},
       {"#define L(n, p) q<n><<<2, 64>>>(p);\n#define BOTH L(1, p) L(0, u.p)\nvoid h(Unknown u, int* p) { BOTH }", 3,
        kUnresolved},
       {"#define L(f) f<0><<<2, 64>>>(u.p)\nvoid h(Unknown u, int* p) { q<1><<<2, 64>>>(p); L(q); }", 3, kUnresolved}});
}

TEST_CASE("each use of a host template that launches a kernel is accounted for") {
  const std::string run = "template <int N> void run(int* p) { q<N><<<2, 64>>>(p); } void g(int* p) { run<1>(p); }\n";
  const std::string deduced = "void g(int* p, std::vector<char> v) { run(p); run(v.data()); }";
  const std::string member =
      "template <int N> struct L { void f(int* p) { q<N><<<2, 64>>>(p); } }; void g(int* p) { L<1>().f(p); }\n";
  check_launches(
      {{run + "#define MAKE(n) template void run<n>(int*);\nMAKE(0)", 3, kUnresolved},
       {run + "#define ONE(n) run<n>(u.p);\n#define EACH(F) F(0)\nvoid h(Unknown u) { EACH(ONE) }", 3, kUnresolved},
       {"template <class T> void run(T* p) { q<sizeof(T) - 1><<<2, 64>>>((int*)p); }\n" + deduced, 3, kUnresolved},
       {"template <class T> void run(T* p) { q<2><<<2, 64>>>(p); }\n" + deduced, 0, "1 proved"},
       {"template <class T> int run(T* p) { q<sizeof(T) - 1><<<2, 64>>>((int*)p); return 0; }\n"
        "template int run(char*); template int run<int>(int*);",
        1, "1 proved, 1 refuted"},
       {"namespace z { " + run + "} void h(Unknown u) { u.run(); thrust::run(u); z::run<2>(u.p); }", 0, "2 proved"},
       {"template <int N> struct L { L(int* p) { q<N><<<2, 64>>>(p); } };\n"
        "void g(int* p, Unknown u) { L<1> one(p); L<0> none(u.p); }",
        3, kUnresolved},
       {replaced(member, "void f", "virtual void f") + "void h() { new L<0>; }", 3, kUnresolved},
       {member + "template struct L<0>;", 3, kUnresolved},
       {"template <int N> struct L { L(int* p) { q<N><<<2, 64>>>(p); } }; void g(int* p) { L<0> l(p); }", 1,
        "refuted: q<N = 0>"},
       {run + "#define ONE(n) run<n>(p);\n#define EACH(F) F(2) F(3)\n#define TIME(x) x\n"
              "void h(int* p) { const int n = 4; EACH(ONE) TIME(run<n>(p)); TIME(ONE(5)) cudaDeviceSynchronize(); }\n"
              "template <int N> void unused(int* p) { run<N>(p); }\n"
              "#ifdef __CUDA_ARCH__\n#endif\n#if 0\nrun<m>(p);\n#endif",
        0, "5 proved"}});
}

TEST_CASE("headers and macros hide no kernel and no launch") {
  const std::string launch = "void h(Unknown u) { const int n = 0; q<n><<<2, 64>>>(u.p); }";
  const std::string broken = "__global__ void BOUNDS(3) other(int* a) { *a = 1; }", unparsed = "does not parse";
  check_outcome(verify_with_header(kStrided, launch), 3, kUnresolved);
  check_outcome(verify_with_header(kStrided + replaced(launch, "<n>", "<0>"), ""), 1, "refuted: q<N = 0>");
  check_outcome(verify_with_header(broken, ""), 3, unparsed);
  const std::string unused = "template <int N> void run(int* p) { q<N><<<2, 64>>>(p); cudaFree(p); }\n";
  check_outcome(verify_with_header(kStrided + unused + "#ifndef __global__\n#define __global__\n#endif", ""), 0,
                "1 proved");
  check_snippets({{"#define KERNEL __global__\nKERNEL void BOUNDS other(int* a) { *a = 1; }", "", 3, unparsed},
                  {"struct S { friend __global__ void other(int* a) { *a = 1; } };", "", 3, unparsed},
                  {"#define DEFINE(f) __global__ void f() {}\n#define KEEP(x) x\n"
                   "KEEP(DEFINE(one)) KEEP(__global__ void two() {}) Unknown u;",
                   "", 0, "3 proved"},
                  {"#define KERNEL __global__\n#ifdef KERNEL\nstruct S { friend KERNEL void other(); };\n#endif\n"
                   "KERNEL void other() {} Unknown u;",
                   "", 0, "2 proved"}},
                 kRaces);
}

}  // namespace kv::test
