// bench/gpu, with stand-ins for the GPU and its tools.
#include "on_shim.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

// `sanitizer` is a script's body, in which $2 is the tool and "${@:7}" the command to check.
Execution benchmark(const std::string& sanitizer) {
  const Workspace folder;
  folder.write("bin/emit", "#!/bin/sh\ntouch \"$4\"\n");
  folder.write("bin/nvcc", "#!/usr/bin/env bash\ncp bin/ladder \"${*: -1}\"\n");
  folder.write("bin/ladder", "#!/bin/sh\necho \"ladder $*: every kernel agrees with its reference\"\n");
  folder.write("bin/python3", "#!/bin/sh\necho 0.5 0.25\n");
  folder.write("bin/compute-sanitizer", "#!/usr/bin/env bash\n" + sanitizer + "\n");
  return folder.run("chmod +x bin/* && PATH=$PWD/bin:$PATH KVERIFY=emit " +
                    shell_word(std::filesystem::absolute("bench/gpu/run")) + " --arch sm_90 --size 256 2>&1");
}

void check_benchmark(const std::string& sanitizer, int status, const std::string& part) {
  const Execution run = benchmark(sanitizer);
  INFO(sanitizer << "\n" << run.out);
  CHECK(run.status == status);
  CHECK(run.out.find(part) != std::string::npos);
  CHECK(run.out.find("ladder time 256 0.5 0.25") != std::string::npos);
}

}  // namespace

TEST_CASE("the GPU benchmark times the kernels whatever compute-sanitizer does") {
  check_benchmark(R"("${@:7}")", 0, "--tool initcheck\nladder check-unfilled:");
  check_benchmark(R"(echo '========= Error: Device not supported. Please refer to'; "${@:7}"; exit 1)", 0,
                  "SKIPPED: compute-sanitizer does not support this device");
  check_benchmark(R"("${@:7}"; [[ $2 != racecheck ]])", 1, "error: compute-sanitizer did not pass: racecheck\n");
  check_benchmark("exit 0", 1, "did not pass: memcheck racecheck synccheck initcheck\n");
}

TEST_CASE("the GPU benchmark can leave outputs unwritten, for initcheck") {
  const Workspace folder;
  folder.write("cuda_runtime.h", R"(#include <cstdio>
    enum { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
    using cudaEvent_t = int;
    int cudaEventCreate(...), cudaEventRecord(...), cudaEventSynchronize(...), cudaEventElapsedTime(...), cudaEventDestroy(...);
    inline int cudaMalloc(...) { return std::printf(" allocate") < 0; }
    inline int cudaMemcpy(...) { return std::printf(" copy") < 0; }
    inline int cudaMemset(void*, int byte, size_t bytes) { return std::printf(" %zu x %d", bytes, byte) < 0; }
    inline int cudaFree(...) { return 0; })");
  folder.write("main.cpp", R"(#include "support.cuh"
    int main() {
      const DeviceArray<float> input(2, 1), poisoned(3);
      poisons_outputs = false;
      const DeviceArray<float> other_input(2, 1), unwritten(3);
    })");
  CHECK(must_run(folder, shell_word(KVERIFY_HOST_COMPILER) + " -std=c++17 -I . -I " +
                             shell_word(std::filesystem::absolute("bench/gpu")) + " main.cpp && ./a.out")
            .out == " allocate copy allocate 12 x 255 allocate copy allocate");
}

}  // namespace kv::test
