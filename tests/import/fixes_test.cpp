// What `--fix` makes of CUDA files. Each NAME.cu in tests/import/fixes has its result in NAME.fixed.cu.
#include <nlohmann/json.hpp>

#include "import/verify_cuda.hpp"

namespace kv::test {
namespace {

const std::filesystem::path kUnfixed = "tests/import/fixes";

// Gives "name verdict" for each kernel of the edited file that is not proved.
std::vector<std::string> left_after_fixes(const std::vector<std::string>& files, const std::string& options) {
  const Workspace folder;
  for (const std::string& file : files) folder.write("my é/" + file, contents(kUnfixed / file));
  const Execution run = folder.run("kverify verify 'my é/" + files[0] + "' --fix --format json " + options);
  INFO(run.err);
  CHECK(run.err.find("not fixed") == std::string::npos);
  for (const std::string& file : files) {
    const std::string edited = folder.read("my é/" + file);
    CHECK(edited == snapshot(kUnfixed / replaced(file, ".cu", ".fixed.cu"), edited));
  }
  std::vector<std::string> left;
  const nlohmann::json report = nlohmann::json::parse(run.out);
  for (const auto& kernel : report.at("kernels")) {
    if (kernel.at("verdict") != "proved") left.push_back(kernel.value("name", "") + " " + kernel.value("verdict", ""));
  }
  return left;
}

}  // namespace

TEST_CASE("missing barriers are added between the statements of CUDA text") {
  CHECK(left_after_fixes({"barriers.cu"}, "--only race,barrier --grid 1 --block 64").empty());
}

TEST_CASE("preconditions go in the comment, in a header too, and once for a template") {
  CHECK(left_after_fixes({"bounds.cu", "bounds.cuh"}, "--only race,barrier") ==
        std::vector<std::string>{"never_whole refuted", "second_tile refuted"});
}

TEST_CASE("the extents that a kernel needs are stated, unless its data choose them") {
  CHECK(left_after_fixes({"extents.cu"}, "") == std::vector<std::string>{"gather unknown"});
}

TEST_CASE("a launch whose grid is empty only for an empty batch gets a precondition") {
  check_outcome(
      verify_cuda("// kverify: out y: f32[n], grid((n + 63) / 64), block(64), requires n >= 0 && n <= 1000000\n"
                  "__global__ void k(float* y, int n) { int i = blockIdx.x * 64 + threadIdx.x; if (i < n) y[i] = 0; }\n"
                  "void run(float* y, int n) { k<<<(n + 63) / 64, 64>>>(y, n); }\n",
                  ""),
      1, "add `// kverify: requires n >= 1`");
}

TEST_CASE("a CUDA file keeps its line ends, its mark and its stray bytes") {
  const Workspace folder;
  const std::string head = "\xEF\xBB\xBF// caf\xE9\r\n", kernel = "__global__ void k(int* a, int n) {\r\n";
  const std::string first = "  int v = a[63 - threadIdx.x];  // \xE9\r\n", rest = "  a[threadIdx.x] = v;\r\n}\r\n";
  folder.write("k.cu", head + kernel + "  /* é */" + first + rest);
  const Execution run = folder.run("kverify verify k.cu --fix --only race,barrier --grid 1 --block 64");
  check_outcome(run, 0, "fixed: k.cu:2");
  CHECK(folder.read("k.cu") ==
        head + kernel + "  /* é */" +
            replaced(first, "v = a[63 - threadIdx.x];", "v = a[63 - threadIdx.x]; __syncthreads();") + rest);
}

}  // namespace kv::test
