// `kverify verify` and `kverify import` on CUDA files, as a user runs them.
#include "import/verify_cuda.hpp"

namespace kv::test {
namespace {

constexpr const char* kShift = R"(#include <cuda_runtime.h>
#include <vector>
__global__ void shift(float* a) {
  float next = a[threadIdx.x + 1];
  a[threadIdx.x] = next;
}
int main() { return std::vector<int>(3).back(); }
)";

}  // namespace

TEST_CASE("an unannotated file is checked for races, at its own lines") {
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
  check_outcome(verify_cuda("// caf\xE9\n" + std::string(kShift), kRaces), 1, "6 |   a[threadIdx.x] = next;");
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
                  {"// kverify: grid(blockDim.x)", "", 2, "cannot depend on `blockDim.x`"},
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

TEST_CASE("-I and -D reach the preprocessor, and faults in headers are shown there") {
  const Workspace folder;
  folder.write("include/put.cuh", "__device__ void put(int* a) {\n  a[threadIdx.x * STEP] = 1;\n}\n");
  folder.write("k.cu", "#include \"put.cuh\"\n__global__ void k(int* a) { put(a); }\n");
  const std::string command = "kverify verify k.cu --only race --grid 1 --block 8";
  check_outcome(folder.run(command), 2, "put.cuh");
  check_outcome(folder.run(command + " -Iinclude -DSTEP=1"), 0, "proved");
  check_outcome(folder.run(command + " -I include -D STEP=0"), 1, "put.cuh:2:3");
}

TEST_CASE("kverify says so if its importer is missing, or of another build") {
  const Workspace folder;
  folder.write("k.cu", kShift);
  const std::string command = "./kverify verify k.cu " + std::string(kRaces);
  check_outcome(folder.run("cp \"$(command -v kverify)\" . && " + command), 2, "reading CUDA needs");
  folder.write("kverify-import", "#!/bin/sh\necho 'kverify 0.0.1'\n");
  check_outcome(folder.run("chmod +x kverify-import && " + command), 2, "not of one build");
}

TEST_CASE("--timeout and --memory cover the importer") {
  const Workspace folder;
  folder.write("k.cu", kShift);
  const std::string command = " verify k.cu " + std::string(kRaces);
  check_outcome(folder.run("kverify" + command + " --memory 80"), 3, "not loaded within the memory limit");
  folder.write("kverify-import", "#!/bin/sh\nexec sleep 600\n");
  check_outcome(
      folder.run("cp \"$(command -v kverify)\" . && chmod +x kverify-import && ./kverify" + command + " --timeout 0.1"),
      3, "not loaded within the time limit");
}

TEST_CASE("import writes kernels that verify reads") {
  const Workspace folder;
  const std::string scans = std::filesystem::absolute("tests/import/kernels/scans.cu");
  check_outcome(folder.run("kverify import " + shell_word(scans) + " -o scans.kv && kverify verify scans.kv"), 0,
                "proved");
  folder.write("k.cu", std::string(kShift) + "__global__ void other() { asm(\"pmevent 1;\"); }\n");
  check_outcome(folder.run("kverify import k.cu -o k.kv"), 3, "pmevent");
  CHECK(folder.read("k.kv").find("// The block is a draft.") != std::string::npos);
  check_outcome(folder.run("kverify verify k.kv --only bounds"), 1, "a_SIZE");
  check_outcome(folder.run("kverify import k.cu -o k.cu"), 2, "named like a CUDA file");
}

}  // namespace kv::test
