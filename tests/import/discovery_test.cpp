// Which kernels and instances a file has, when macros, templates and headers may hide some.
#include "import/verdicts.hpp"

namespace kv::test {
namespace {

constexpr const char* kUnresolved = "a template with unknown arguments";

// `q<0>` has a race, and no other instance has.
constexpr const char* kStrided =
    "template <int N> __global__ void q(int* a) { a[(blockIdx.x * 64 + threadIdx.x) * N] = 1; }\n";

// Each piece of host code gets its own namespace, in which `q` has a name of its own: q0, q1...
struct HostCode {
  std::string text;
  std::vector<int> instances;
};

void check_instances(const std::vector<HostCode>& cases) {
  std::string file = "#include <vector>\nstruct Holder { int* p; void run(); };\n";
  std::vector<std::string> verdicts;
  for (size_t i = 0; i < cases.size(); ++i) {
    const std::string name = "q" + std::to_string(i);
    file.append("#define q ").append(name).append("\nnamespace of_").append(name).append(" {\n").append(kStrided);
    file.append(cases[i].text).append("\n}\n#undef q\n#undef M\n#undef L\n#undef ONE\n#undef EACH\n");
    for (const int stride : cases[i].instances) {
      verdicts.push_back((stride == 0 ? "refuted: " : "proved: ") + name + "<N = " + std::to_string(stride) + ">");
    }
  }
  check_verdicts(verify_cuda(file, kRaces), verdicts);
}

Execution verify_with_header(const std::string& header, const std::string& text, const std::string& options = "") {
  const Workspace folder;
  folder.write("h.cuh", header + "\n");
  folder.write("k.cu", "#include \"h.cuh\"\n__global__ void k() {}\n" + text + "\n");
  return folder.run(std::string("kverify verify k.cu ") + kRaces + options);
}

}  // namespace

TEST_CASE("an overload's number hides no kernel") {
  const std::string file = R"(__global__ void k(int* a) {}
                              __global__ void k(float* a) {}
                              __global__ void k_2(int* a) { a[0] = 1; })";
  check_verdicts(verify_cuda(file, kRaces), {"proved: k", "proved: k_3", "refuted: k_2"});
  check_verdicts(verify_cuda(file, kRaces + std::string(" --kernel k_3")), {"proved: k_3"});
}

TEST_CASE("no two instances have one title") {
  const Execution run = verify_cuda(R"(namespace a { struct S {}; __global__ void k() {} }
                                       namespace b { struct S {}; __global__ void k() {} }
                                       template <int> __global__ void unnamed() {}
                                       template <class... Ts> __global__ void pack(Ts...) {}
                                       template <class T> __global__ void typed() {}
                                       enum Mode { kBack = -1 };
                                       template <Mode M, unsigned U, char C> __global__ void numbers() {}
                                       void h() {
                                         unnamed<1><<<1, 1>>>(); unnamed<2><<<1, 1>>>();
                                         pack<<<1, 1>>>(1); pack<<<1, 1>>>(1, 2u);
                                         typed<a::S><<<1, 1>>>(); typed<b::S><<<1, 1>>>();
                                         numbers<kBack, ~0u, ','><<<1, 1>>>();
                                       })",
                                    kRaces);
  check_verdicts(run, {"proved: k", "proved: k_2", "proved: unnamed", "proved: unnamed_2", "proved: pack<Ts = int>",
                       "proved: pack<Ts = int, unsigned int>", "proved: typed<T = a::S>", "proved: typed<T = b::S>",
                       "proved: numbers<M = -1, U = 4294967295, C = 44>"});
}

TEST_CASE("a header that is not found is an error, since it could change anything") {
  const std::string step = "#ifndef STEP\n#define STEP 1\n#endif\n";
  const Workspace folder;
  folder.write("step.h", "#ifndef STEP_H\n#define STEP_H\n#include <config.h>\n" + step + "#endif\n");
  folder.write("k.cu", "#include \"step.h\"\n__global__ void k(int* a) { a[threadIdx.x * STEP] = 1; }\n");
  folder.write("zero/config.h", "#define STEP 0\n");
  folder.write("empty/config.h", "");
  const std::string command = "kverify verify k.cu --only race --grid 1 --block 8";
  const Execution missing = folder.run(command);
  for (const char* part : {"'config.h' file not found", "step.h:3:10", "with -I"}) check_outcome(missing, 2, part);
  check_verdicts(folder.run(command + " -I zero"), {"refuted: k"});
  check_verdicts(folder.run(command + " -I empty"), {"proved: k"});
  check_verdicts(folder.run(command + " -I empty -D STEP=0"), {"refuted: k"});
}

TEST_CASE("an error anywhere in the file is an input error at its line") {
  check_snippets({{"constexpr int f() { int s = 1; s -= MISSING; return s; }", "", 2, "k.cu:1:37"},
                  {"KERNEL void other(int* a) { *a = threadIdx.x; }", "", 2, "unknown type name 'KERNEL'"},
                  {"#ifndef __CUDA_ARCH__\nvoid h(Unknown u);\n#endif", "", 2, "k.cu:2:8"}},
                 kRaces);
}

TEST_CASE("the standard library takes part in overloads and specialisations") {
  const Execution run = verify_cuda(R"(#include <type_traits>
      template <class T> __device__ void f(T*, long) {}
      template <class T, std::enable_if_t<std::is_signed<T>::value, int> = 0> __device__ void f(T* p, int) { *p = 1; }
      template <class T, class = void> struct C { static const int kStep = 1; };
      template <class T> struct C<T, std::enable_if_t<std::is_signed<T>::value>> { static const int kStep = 0; };
      __global__ void enabled(int* a) { f(a, 0); }
      __global__ void disabled(unsigned* a) { f(a, 0); }
      __global__ void special(int* a) { a[(blockIdx.x * 64 + threadIdx.x) * C<int>::kStep] = 1; }
      __global__ void general(int* a) { a[(blockIdx.x * 64 + threadIdx.x) * C<unsigned>::kStep] = 1; })",
                                    kRaces);
  check_verdicts(run, {"refuted: enabled", "proved: disabled", "refuted: special", "proved: general"});
}

TEST_CASE("no launch of a template is passed over in silence") {
  const std::string safe = "void g(int* p) { q<1><<<2, 64>>>(p); }\n";
  check_instances(
      {{safe + "#define L(n) q<n><<<2, 64>>>(v.data())\nvoid h(std::vector<int> v) { L(0); }", {1, 0}},
       {safe + "#ifndef __CUDA_ARCH__\nvoid h(int* p) { q<0><<<2, 64>>>(p); }\n#endif", {1, 0}},
       {safe + "void h(void** all) { cudaLaunchKernel((void*)q<0>, 1, 8, all); }", {1, 0}},
       {safe + "template __global__ void q<0>(int*);", {1, 0}},
       {"const int M = 1; void h(Holder u) { constexpr int M = 0; q<M><<<2, 64>>>(u.p); }", {0}},
       {"const int M = 1; namespace z { const int M = 0; void h(Holder u) { q<M><<<2, 64>>>(u.p); } }", {0}},
       {"#define M 0\nvoid h(Holder u) { q<M><<<2, 64>>>(u.p); }\n#undef M\n#define M 1", {0}},
       {"const int B = 2;\n#define M (B + 1)\nvoid h(Holder u) { q<M><<<2, 64>>>(u.p); }", {3}},
       {safe + "void h(Holder u) { q<int{0}><<<2, 64>>>(u.p); }", {1, 0}},
       {safe + "#define L(f) f<0><<<2, 64>>>(u.p)\nvoid h(Holder u) { L(q); }", {1, 0}},
       {"void h(int* p) { [](auto x) { q<sizeof x - 1><<<2, 64>>>(nullptr); }('a'); }", {0}}});
}

TEST_CASE("each use of a host template that launches a kernel is accounted for") {
  const std::string run = "template <int N> void run(int* p) { q<N><<<2, 64>>>(p); } void g(int* p) { run<1>(p); }\n";
  const std::string sized = "template <class T> void run(T* p) { q<sizeof(T) - 1><<<2, 64>>>((int*)p); }\n";
  const std::string member =
      "template <int N> struct S { void f(int* p) { q<N><<<2, 64>>>(p); } }; void g(int* p) { S<1>().f(p); }\n";
  check_instances(
      {{run + "#define ONE(n) template void run<n>(int*);\nONE(0)", {1, 0}},
       {run + "#define ONE(n) run<n>(u.p);\n#define EACH(F) F(0) F(2)\nvoid h(Holder u) { EACH(ONE) }", {1, 0, 2}},
       {sized + "void g(int* p, std::vector<char> v) { run(p); run(v.data()); }", {3, 0}},
       {sized + "template void run(char*); template void run<int>(int*);", {0, 3}},
       {"namespace z { " + run + "} void h(Holder u) { u.run(); z::run<2>(u.p); }", {1, 2}},
       {"template <int N> struct S { S(int* p) { q<N><<<2, 64>>>(p); } }; void g(int* p) { S<0> s(p); }", {0}},
       {replaced(member, "void f", "virtual void f") + "void* h() { return new S<0>; }", {1, 0}},
       {member + "template struct S<0>;", {1, 0}},
       {run + "template <int N> void unused(int* p) { run<N>(p); }\n#if 0\nrun<0>(p);\n#endif", {1}}});
}

TEST_CASE("templates are instantiated as they are launched, or by --set") {
  const std::string kernel = "template <class T, int STEP> __global__ void k(T* a) { a[threadIdx.x * STEP] = a[0]; }\n";
  const std::string own_cells = replaced(kernel, "= a[0]", "= 1"), options = "--only race --grid 1 --block 8";
  check_outcome(verify_cuda(own_cells, options), 3, "--set T=... --set STEP=...");
  check_outcome(verify_cuda(own_cells, options + " --set STEP=2"), 3, "the values of --set do not instantiate");
  check_verdicts(verify_cuda(kernel, options + " --set T=f16 --set STEP=2"), {"refuted: k<T = __half, STEP = 2>"});
  const std::string launches = own_cells + "template <int S> void run(int* a) { k<int, S><<<1, 8>>>(a); }\n" +
                               "void f(char* c, int* a) { run<1>(a); run<2>(a); k<char, 0><<<1, 8>>>(c); }\n";
  check_outcome(verify_cuda(launches, options), 1, "2 proved, 1 refuted");
  check_verdicts(verify_cuda(launches, options + " --set STEP=3"),
                 {"proved: k<T = char, STEP = 3>", "proved: k<T = int, STEP = 3>"});
  check_outcome(verify_cuda(launches, options + " --set STEP=float"), 3, "Clang says: ");
  const std::string narrow =
      "// kverify: requires n == N\n"
      "template <bool B, unsigned char N> __global__ void k(int* a, int n) { if (n > 0) a[0] = B; }\n"
      "void h(int* a) { k<true, 200><<<1, 8>>>(a, 200); }\n";
  check_verdicts(verify_cuda(narrow, options), {"refuted: k<B = 1, N = 200>"});
}

TEST_CASE("the launches of one instance do not count for another that --set makes") {
  const std::string file = kStrided + std::string("void h(int* a) { q<1><<<2, 64>>>(a); }");
  check_verdicts(verify_cuda(file, "--only race --set N=1"), {"proved: q<N = 1>"});
  check_verdicts(verify_cuda(file, "--only race --set N=2"), {"unknown: q<N = 2>"});
}

TEST_CASE("a template with no instance is unknown, whatever writes it") {
  const Execution run = verify_cuda(R"(#define KERNEL __global__
                                       #define DEFINE(f) template <class T> __global__ void f##_typed(T*) {}
                                       namespace a::b { template <int N> KERNEL void __launch_bounds__(N) bounded() {} }
                                       DEFINE(made)
                                       template <int N> __global__ void only_declared();
                                       template <int N = 2> __global__ void with_default() {}
                                       template <int N> __global__ void special() {}
                                       template <> __global__ void special<1>() {}
                                       #if 0
                                       template <int N> __global__ void left_out() {}
                                       #endif
                                       #ifndef __CUDA_ARCH__
                                       __global__ void on_host() {}
                                       #endif)",
                                    kRaces);
  check_verdicts(run, {"unknown: bounded", "unknown: made_typed", "proved: with_default<N = 2>",
                       "proved: special<N = 1>", "unknown: on_host"});
  check_outcome(run, 3, kUnresolved);
  check_outcome(run, 3, "only the host's side");
}

TEST_CASE("headers and macros hide no kernel and no launch") {
  const std::string launch = "void h(int* p) { const int n = 0; q<n><<<2, 64>>>(p); }";
  check_verdicts(verify_with_header(kStrided, launch), {"proved: k", "refuted: q<N = 0>"});
  check_verdicts(verify_with_header(kStrided + launch, ""), {"proved: k", "refuted: q<N = 0>"});
  // A header's template may be meant for other files.
  check_verdicts(verify_with_header(kStrided, ""), {"proved: k"});
  check_verdicts(verify_with_header(kStrided, "", " --set N=0"), {"proved: k", "refuted: q<N = 0>"});
  const Execution run = verify_cuda(R"(#define DEFINE(f) __global__ void f() {}
                                       #define KEEP(x) x
                                       KEEP(DEFINE(one)) KEEP(__global__ void two() {})
                                       struct S { friend __global__ void befriended(int* a) { *a = 1; } };
                                       static __global__ void unused_static(int* a) { *a = 1; }
                                       inline __global__ void unused_inline(int* a) { *a = 1; }
                                       namespace { __global__ void anonymous(int* a) { *a = 1; } }
                                       extern "C" __global__ void unmangled(int* a) { *a = 1; }
                                       #ifdef __CUDA_ARCH__
                                       #endif)",
                                    kRaces);
  check_verdicts(run, {"proved: one", "proved: two", "refuted: befriended", "refuted: unused_static",
                       "refuted: unused_inline", "refuted: anonymous", "refuted: unmangled"});
}

TEST_CASE("a library's kernels are not reported") {
  const Workspace folder;
  folder.write("copy/cub/version.cuh", "__global__ void of_cub(int* a) { *a = 1; }\n");
  folder.write("copy/own.cuh", "__global__ void own() {}\n");
  folder.write("k.cu", "#include <cub/version.cuh>\n#include <own.cuh>\n");
  check_verdicts(folder.run(std::string("kverify verify k.cu -I copy ") + kRaces), {"proved: own"});
}

TEST_CASE("a contract's constants have the values that the kernel sees") {
  const Execution run = verify_cuda(R"(#define STEP 1
      constexpr int kOne = STEP; enum { kZero }; const float kHalf = 0.5f;
      // kverify: requires n == STEP && m == kOne + kZero + OPTION + LATE
      __global__ void one(int* a, int n, int m) { a[threadIdx.x * n * m] = 1; }
      #undef STEP
      #define STEP 0
      // kverify: requires n == STEP
      __global__ void zero(int* a, int n) { a[threadIdx.x * n] = 1; }
      namespace inner {
      constexpr int kZero = 1;
      template <int M> __global__ void shadowed(int* a, int n);
      template <int STRIDE>
      // kverify: requires n == kZero * STRIDE
      __global__ void shadowed(int* a, int n) { a[threadIdx.x * n] = 1; }
      template __global__ void shadowed<2>(int*, int);
      }
      #define BOUNDED(n) __global__ __launch_bounds__(n)
      BOUNDED(8)
      // kverify: requires n == kOne
      void split(int* a, int n) { a[threadIdx.x * n] = 1; }
      #define LATE (-7))",
                                    "--only race --grid 1 --block 8 -D OPTION=7");
  check_verdicts(run, {"proved: one", "refuted: zero", "proved: shadowed<STRIDE = 2>", "proved: split"});
}

}  // namespace kv::test
