// Emitted programs on the CPU shim and through nvcc, and programs and tuning on the mock driver.
#include <dlfcn.h>

#include <nlohmann/json.hpp>

#include "cuda/shim/machine.hpp"
#include "execute/run/npy.hpp"
#include "programs/commands.hpp"
#include "programs/references.hpp"
#include "support/tools.hpp"

namespace kv::test {
namespace {

// The three temporaries need two regions, and the arguments take each way in which the host can work one out.
constexpr const char* kChain = R"(
program chain(in A: f32[N], out B: f32[N], k: i32, unused: f16) requires N <= 1000 && 0 <= k && k < 50 {
  buffer T: f32[2 * N]; buffer U: f32[N]; buffer V: f32[N];
  launch repeat(A, T); launch fold(T, U); launch bump(U, 2 * k); launch scale(U, V, 1.0 / f32(N)); launch scale(V, B, 2.0);
  launch scale(B, B, 3.0);
})";

void emit_both(const Workspace& folder) {
  folder.write("chain.kv", importing_steps(kChain));
  expect_run(folder, "kverify emit chain.kv -o chain.cu && kverify emit " + from_root("examples/mlp.kv") + " -o mlp.cu",
             0);
}

TEST_CASE("emitted programs compute their results in the planned workspace, and enforce their contracts") {
  const Workspace folder;
  emit_both(folder);
  expect_run(folder,
             "cat mlp.cu chain.cu >both.cpp && " + shell_word(KVERIFY_HOST_COMPILER) +
                 " -std=c++20 -shared -fPIC -Wall -Werror -Wno-unknown-pragmas -I " + shell_word(KVERIFY_SHIM_INCLUDE) +
                 " both.cpp -o both.so",
             0);
  void* library = dlopen((folder / "both.so").c_str(), RTLD_NOW);
  REQUIRE(library != nullptr);
  using Size = int64_t;
  using Bytes = const uint8_t*;
  const auto needed = reinterpret_cast<Size (*)(Size, Size, Size, Size)>(dlsym(library, "mlp_workspace"));
  const auto error = reinterpret_cast<const char* (*)(int)>(dlsym(library, "mlp_error"));
  const auto mlp = reinterpret_cast<int (*)(Bytes, Bytes, Bytes, Bytes, Bytes, uint8_t*, Size, Size, Size, Size, void*,
                                            Size, void*)>(dlsym(library, "mlp"));

  const Perceptron net;
  constexpr Size kNeeded = 6912;  // 37 x 45 floats, rounded up
  alignas(256) std::array<uint8_t, kNeeded + 256> workspace{};
  run::Array y = run::zeros(net.y.type, net.y.shape);
  const auto call = [&](Size batch, uint8_t* result, uint8_t* memory, Size bytes) -> std::string {
    shim::state() = {};
    const int status =
        mlp(net.x.bytes.data(), net.w1.bytes.data(), net.b1.bytes.data(), net.w2.bytes.data(), net.b2.bytes.data(),
            result, batch, net.kInputs, net.kHidden, net.kOutputs, memory, bytes, nullptr);
    CHECK(shim::state().launches == (status == 0 ? 2 : 0));
    return error(status);
  };
  CHECK(needed(net.kBatch, net.kInputs, net.kHidden, net.kOutputs) == kNeeded);
  CHECK(error(static_cast<int>(needed(1, 1, 0, 1))) == std::string("`1 <= HIDDEN <= 2^30` does not hold"));
  CHECK(call(1 << 21, y.bytes.data(), workspace.data(), kNeeded) == "`requires BATCH <= 65535 * TILE` does not hold");
  CHECK(call(net.kBatch, y.bytes.data(), workspace.data(), kNeeded - 1) == "the workspace is too small");
  CHECK(call(net.kBatch, y.bytes.data(), nullptr, kNeeded) == "the workspace is a null pointer");
  CHECK(call(net.kBatch, y.bytes.data(), &workspace[16], kNeeded) == "the workspace is not aligned to 256 bytes");
  CHECK(call(net.kBatch, &workspace[512], workspace.data(), kNeeded) == "the workspace overlaps `Y`");
  CHECK(call(net.kBatch, y.bytes.data(), workspace.data(), kNeeded) == "no error");
  CHECK(y == net.y);

  const auto chain =
      reinterpret_cast<int (*)(const float*, float*, Size, int, uint16_t, void*, Size, void*)>(dlsym(library, "chain"));
  const std::array<float, 4> a = {1, 2, 3, 4};
  std::array<float, 4> b{};
  CHECK(chain(a.data(), b.data(), 4, 3, 0, workspace.data(), 511, nullptr) < 0);
  CHECK(chain(a.data(), b.data(), 4, 3, 0, workspace.data(), 512, nullptr) == 0);
  CHECK(b == std::array<float, 4>{25, 25, 28, 28});
  dlclose(library);
}

TEST_CASE("a launch in place has one pointer to its buffer, and runs") {
  const Workspace folder;
  folder.write("p.kv", importing_steps("program p(inout A: f32[N]) { launch scale(A, A, 2.0); }"));
  expect_run(folder, "kverify emit p.kv", 0, "(float* __restrict__ X, int N, float a)");
  run::Array a = pattern({45}), wanted = a;
  for (int64_t i = 0; i < a.size(); ++i) set_element(wanted, i, 2 * a.value(i) + 1);
  folder.write("a.npy", run::npy_bytes(a));
  folder.write("wanted.npy", run::npy_bytes(wanted));
  expect_run(folder, "kverify run p.kv --device cpu --in A=a.npy --expect A=wanted.npy", 0, "  matches ");
}

TEST_CASE("emitted programs compile with nvcc, and link with a C caller", "[needs-nvcc]") {
  if (!has_program("nvcc")) return;
  const Workspace folder;
  emit_both(folder);
  folder.write("main.c", R"(#include <stdio.h>
      #include "mlp.h"
      int main(void) { printf("needs %d", (int)mlp_workspace(8, 1, 9, 1)); })");
  expect_run(folder,
             "kverify emit " + from_root("examples/mlp.kv") +
                 " -o mlp.h && cat mlp.cu chain.cu >both.cu && "
                 "nvcc -arch=sm_80 -Werror all-warnings both.cu main.c -o main && ./main",
             0, "needs 512");

  const std::string on_mock = "LD_LIBRARY_PATH=" + shell_word(KVERIFY_MOCK_FOLDER) + ":$LD_LIBRARY_PATH kverify ";
  const std::string subject =
      from_root("examples/mlp.kv") + " --size BATCH=8,INPUTS=8,HIDDEN=8,OUTPUTS=8 --device gpu ";
  expect_run(folder, on_mock + "tune " + subject + "--set TILE=4,8 -o r.json", 0, "ranked by measured time on");
  const nlohmann::json record = nlohmann::json::parse(folder.read("r.json"))["records"][0];
  CHECK(record["figure"] == 3.0);  // the mock takes 1.5 ms a launch
  CHECK(record["key"]["device"] != "cost model");
  expect_run(folder, on_mock + "run " + subject + "--random --tuned r.json", 0, "on the GPU");
  folder.write("other.json",
               replaced(folder.read("r.json"), record["key"]["device"].get<std::string>(), "another GPU"));
  expect_run(folder, on_mock + "run " + subject + "--random --tuned other.json", 2, "has no record of `mlp` on ");
}

}  // namespace
}  // namespace kv::test
