// The GPU runtime against the mock driver.
#include "fixtures.hpp"
#include "support/catch.hpp"
#include "support/workspace.hpp"

namespace kv::test {
namespace {

// Sets the mock's variables for as long as it lives.
class MockDriver {
 public:
  explicit MockDriver(const std::string& settings = "") : settings_(assignments(settings)) {
    settings_.emplace_back("MOCK_LOG", folder_ / "log");
    for (const auto& [name, value] : settings_) setenv(name.c_str(), value.c_str(), 1);
  }
  ~MockDriver() {
    for (const auto& [name, value] : settings_) unsetenv(name.c_str());
  }

  std::string log() const { return folder_.read("log"); }

  int count(const std::string& call) const {
    int found = 0;
    std::istringstream lines(log());
    for (std::string line; std::getline(lines, line);) found += line.starts_with(call) ? 1 : 0;
    return found;
  }

 private:
  Workspace folder_;
  std::vector<std::pair<std::string, std::string>> settings_;
};

const checker::Accepted& accumulate_kernel() {
  static const checker::Accepted accepted = proved_text(R"(
    kernel accumulate(shift: i8, in X: u8[N, W + 1], inout Sum: u8[N], out Copy: u8[N], in Spare: f32[n], n: i32)
      grid(N) block(1)
    {
      Sum[blockIdx.x] += X[blockIdx.x, W] + u8(shift);
      Copy[blockIdx.x] = X[blockIdx.x, 0];
    })");
  return accepted;
}

run::Prepared accumulate_launch() {
  const ir::Kernel& kernel = accumulate_kernel().kernel();
  run::Request request = request_of(
      kernel, "shift=-1 n=0", {{"X", array_of(ir::Type::U8, {3, 5})}, {"Sum", array_of(ir::Type::U8, {3}, {4, 5, 6})}});
  request.seed = 0;
  return run::prepare(kernel, request);
}

void run_with_slot(int cells) {
  const checker::Accepted accepted = proved_text("kernel big(out Y: f32[1]) grid(1) block(1) { shared s: f32[" +
                                                 std::to_string(cells) + "]; s[0] = 1.0; Y[0] = s[0]; }");
  run::Prepared prepared = run::prepare(accepted.kernel(), {});
  gpu::Device(KVERIFY_MOCK_DRIVER).run(accepted, run::gpu_launch(prepared));
}

}  // namespace

TEST_CASE("without a driver or a device, the GPU is unavailable") {
  CHECK_THROWS_AS(gpu::Device("no-such-driver.so"), gpu::Unavailable);
  CHECK_THROWS_WITH(gpu::Device("libm.so.6"), "the NVIDIA driver is too old: it has no cuInit");
  {
    const MockDriver mock("MOCK_DEVICES=0");
    CHECK_THROWS_WITH(gpu::Device(KVERIFY_MOCK_DRIVER), "the NVIDIA driver sees no GPU");
  }
  const MockDriver mock("MOCK_FAIL=cuInit");
  CHECK_THROWS_AS(gpu::Device(KVERIFY_MOCK_DRIVER), gpu::Unavailable);
  CHECK(mock.log() == "cuInit 0\n");
}

TEST_CASE("a run makes the driver's calls in order", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  const MockDriver mock("MOCK_ARGUMENTS=888844148");
  run::Prepared prepared = accumulate_launch();
  gpu::Device(KVERIFY_MOCK_DRIVER).run(accumulate_kernel(), run::gpu_launch(prepared));
  CHECK(mock.log() == R"(cuInit 0
cuDeviceGetCount
cuDeviceGet 0
cuDevicePrimaryCtxRetain 7
cuCtxSetCurrent
cuModuleLoadData cubin
cuModuleGetFunction kverify_accumulate_kernel
cuMemAlloc 15
cuMemAlloc 3
cuMemAlloc 3
cuMemcpyHtoD 1000
cuMemcpyHtoD 2000
cuLaunchKernel grid 3 1 1 block 1 1 1 shared 0 arguments 1000 2000 3000 0 3 4 255 0 5
cuCtxSynchronize
cuMemcpyDtoH 2000
cuMemcpyDtoH 3000
cuModuleUnload
cuMemFree 1000
cuMemFree 2000
cuMemFree 3000
cuDevicePrimaryCtxRelease 7
)");
  const ir::Kernel& kernel = accumulate_kernel().kernel();
  CHECK(prepared.contents(kernel, run::find_argument(kernel, "Sum", true)) == array_of(ir::Type::U8, {3}, {5, 6, 7}));
  CHECK(cuda::source(accumulate_kernel()).find("int64_t X_extent1)") != std::string::npos);
}

TEST_CASE("a call that fails is named, and everything is released", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  for (const std::string call :
       {"cuCtxSetCurrent", "cuModuleGetFunction", "cuMemcpyHtoD", "cuLaunchKernel", "cuCtxSynchronize"}) {
    const MockDriver mock("MOCK_FAIL=" + call);
    run::Prepared prepared = accumulate_launch();
    CHECK_THROWS_WITH(
        gpu::Device(KVERIFY_MOCK_DRIVER).run(accumulate_kernel(), run::gpu_launch(prepared)),
        Catch::Matchers::StartsWith(call) && Catch::Matchers::EndsWith(" failed: out of memory (CUDA error 2)"));
    CHECK(mock.count("cuMemFree") == mock.count("cuMemAlloc"));
    CHECK(mock.count("cuModuleUnload") == mock.count("cuModuleLoadData"));
    CHECK(mock.count("cuDevicePrimaryCtxRelease") == 1);
    CHECK(mock.count("cuMemcpyDtoH") == 0);
  }
}

TEST_CASE("an empty grid launches nothing", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  const MockDriver mock;
  const checker::Accepted accepted =
      proved_text("kernel fill(out Y: f32[n], n: i32) grid(n) block(1) { Y[blockIdx.x] = 1.0; }");
  run::Prepared prepared = run::prepare(accepted.kernel(), request_of(accepted.kernel(), "n=0"));
  gpu::Device(KVERIFY_MOCK_DRIVER).run(accepted, run::gpu_launch(prepared));
  CHECK(mock.count("cuLaunchKernel") == 0);
}

TEST_CASE("a kernel with a barrier of the grid is launched cooperatively", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  const MockDriver mock;
  const checker::Accepted accepted = proved_text("kernel k() grid(3) block(32) { grid_sync(); }");
  run::Prepared prepared = run::prepare(accepted.kernel(), {});
  gpu::Device(KVERIFY_MOCK_DRIVER).run(accepted, run::gpu_launch(prepared));
  CHECK(mock.count("cuLaunchCooperativeKernel grid 3 1 1 block 32 1 1") == 1);
  CHECK(mock.count("cuLaunchKernel") == 0);
}

TEST_CASE("large shared memory is asked for, if the device has it", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  const MockDriver mock;
  run_with_slot(20000);
  CHECK(mock.count("cuFuncSetAttribute 80000") == 1);
  CHECK(mock.count("cuLaunchKernel grid 1 1 1 block 1 1 1 shared 80000") == 1);
  CHECK_THROWS_WITH(run_with_slot(30000),
                    "the kernel needs 120000 bytes of shared memory, and the Mock GPU has 101376");
}

TEST_CASE("a slot that is sized at launch gets its bytes", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  const MockDriver mock;
  const checker::Accepted accepted = proved_text(R"(
    kernel sized(in X: f32[1], n: i32) requires 0 <= n && n <= 10000 grid(1) block(1) {
      shared flag: f32[4];
      shared s: f32[2 * n];
      load s from X[0] else 0.0;
    })");
  run::Prepared prepared =
      run::prepare(accepted.kernel(), request_of(accepted.kernel(), "n=10000", {{"X", array_of(ir::Type::F32, {1})}}));
  gpu::Device(KVERIFY_MOCK_DRIVER).run(accepted, run::gpu_launch(prepared));
  CHECK(mock.count("cuFuncSetAttribute 80016") == 1);
  CHECK(mock.count("cuLaunchKernel grid 1 1 1 block 1 1 1 shared 80016") == 1);
}

TEST_CASE("a device newer than NVRTC gets PTX, and one too old is unavailable", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  {
    const MockDriver mock("MOCK_VERSION=990");
    run_with_slot(1);
    CHECK(mock.count("cuModuleLoadData ptx") == 1);
  }
  const MockDriver mock("MOCK_VERSION=20");
  CHECK_THROWS_WITH(run_with_slot(1), "this NVRTC cannot compile for sm_20");
}

TEST_CASE("a kernel with TMA gets its tensor maps, and one for sm_90a runs on sm_90 alone", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  const auto run_file = [](const char* file, const char* kernel, const char* arguments) {
    const checker::Accepted accepted = proved_file(std::string("tests/cuda/pipelines/") + file, kernel);
    run::Request request = request_of(accepted.kernel(), arguments, {});
    request.seed = 0;
    run::Prepared prepared = run::prepare(accepted.kernel(), request);
    gpu::Device(KVERIFY_MOCK_DRIVER).run(accepted, run::gpu_launch(prepared));
  };
  {
    const MockDriver mock("MOCK_ARGUMENTS=88444488");
    run_file("copies.kv", "shifted", "B=2 R=21 C=80 pitch=96");
    INFO(mock.log());
    CHECK(
        mock.count(
            "cuTensorMapEncodeTiled 1000 type 2 extents 80,21,2 strides 384,8064 box 32,16,1 steps 1,1,1 swizzle 3") ==
        1);
    CHECK(mock.count("cuTensorMapEncodeTiled 2000 type 2 extents 80,21,2 strides 320,6720 box 32,16,1") == 1);
    CHECK(mock.count("cuLaunchKernel grid 2 2 2 block 64 1 1 shared 4104 arguments 1000 2000 2 21 80 96 1000 2000") ==
          1);
  }
  {
    const MockDriver mock;
    run_file("products.kv", "from_slots", "");
    CHECK(mock.count("cuModuleLoadData cubin") == 1);
  }
  const MockDriver mock("MOCK_VERSION=120");
  CHECK_THROWS_WITH(run_file("products.kv", "from_slots", ""),
                    "the Mock GPU is sm_120, and code for sm_90a runs on sm_90 alone");
}

TEST_CASE("timing warms up, and starts each launch from the same contents", "[needs-nvrtc]") {
  if (!has_nvrtc()) return;
  const MockDriver mock;
  run::Prepared prepared = accumulate_launch();
  CHECK(gpu::Device(KVERIFY_MOCK_DRIVER).time(accumulate_kernel(), run::gpu_launch(prepared), 3) ==
        std::vector{1.5, 1.5, 1.5});
  CHECK(mock.count("cuLaunchKernel") == 4);
  CHECK(mock.count("cuEventRecord") == 6);
  CHECK(mock.count("cuEventDestroy") == 2);
  CHECK(mock.count("cuMemcpyHtoD 1000") == 1);
  CHECK(mock.count("cuMemcpyHtoD 2000") == 4);
}

}  // namespace kv::test
