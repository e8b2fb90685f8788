// The launcher enforces the contract. A refused launch touches no memory, so the addresses here need not exist.
#include <bit>

#include "on_shim.hpp"
#include "shim/machine.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

constexpr uint64_t kTerabyte = uint64_t{1} << 40, kA = 1 * kTerabyte, kB = 1000 * kTerabyte, kC = 2000 * kTerabyte;
constexpr int kLaunchFailure = 719;

// "launched", "skipped", or why not.
std::string outcome(const Emitted& kernel, std::vector<uint64_t> arguments, uint64_t stream = 0) {
  arguments.push_back(stream);
  shim::state() = {.next_error = kLaunchFailure};
  const int status = call_launcher(kernel, arguments);
  shim::state().next_error = 0;
  CHECK(shim::state().launches == (status == kLaunchFailure ? 1 : 0));
  if (status == kLaunchFailure) return "launched";
  CHECK(status <= 0);
  return status == 0 ? "skipped" : launcher_error(kernel, status);
}

uint64_t negative(int64_t magnitude) { return -magnitude; }

}  // namespace

TEST_CASE("the launcher checks sizes, clauses, spans, overlap and alignment") {
  const Emitted& matmul = emitted("examples/matmul.kv");
  CHECK(outcome(matmul, {kA, kB, kC, 37, 19, 45}, 0x5000) == "launched");
  CHECK(shim::state().last.gridDim.x == 3);
  CHECK(shim::state().last.gridDim.y == 3);
  CHECK(shim::state().last.blockDim.y == 16);
  CHECK(reinterpret_cast<uintptr_t>(shim::state().last.stream) == 0x5000);
  CHECK(launcher_error(matmul, kLaunchFailure) == "a CUDA error");

  CHECK(outcome(matmul, {0, kB, 0, 0, 19, 45}) == "skipped");
  CHECK(outcome(matmul, {kA, kB, kC, 37, 0, 45}) == "`1 <= K <= 2^30` does not hold");
  CHECK(outcome(matmul, {kA, kB, kC, negative(1), 19, 45}) == "`0 <= M <= 2^30` does not hold");
  CHECK(outcome(matmul, {kA, kB, kC, 37, negative(19), 45}) == "`1 <= K <= 2^30` does not hold");
  CHECK(outcome(matmul, {kA, kB, kC, 37, 19, (1UL << 32) + 45}) == "`1 <= N <= 2^30` does not hold");
  CHECK(outcome(matmul, {kA, kB, kC, 1048560, 1, 1}) == "launched");
  CHECK(outcome(matmul, {kA, kB, kC, 1048561, 1, 1}) == "`requires M <= 65535 * TILE` does not hold");
  CHECK(outcome(matmul, {kA, kB, kC, 1, 1 << 16, 1 << 30}) == "launched");
  CHECK(outcome(matmul, {kA, kB, kC, 1, (1 << 16) + 1, 1 << 30}) == "`B` spans more than 2^48 bytes");
  CHECK(outcome(matmul, {kA, 0, kC, 2, 2, 2}) == "`B` is a null pointer");
  CHECK(outcome(matmul, {kA, kA, kA + 16, 2, 2, 2}) == "launched");
  CHECK(outcome(matmul, {kA, kB, kA + 12, 2, 2, 2}) == "`A` and `C` overlap, and the kernel writes one of them");
  CHECK(outcome(matmul, {kA, kB, kB - 12, 2, 2, 2}) == "`B` and `C` overlap, and the kernel writes one of them");
  CHECK(outcome(matmul, {kA + 2, kB, kC, 2, 2, 2}) == "`A` is not aligned to 4 bytes");
}

TEST_CASE("the launcher checks all of a contract that reads no buffer") {
  const Emitted& guarded = emitted("contracts.kv", "guarded");
  const uint64_t one = std::bit_cast<uint32_t>(1.0F), nan = 0x7fc00000;
  CHECK(outcome(guarded, {kA, kB, kC, 3, 8, 5, one}) == "launched");
  CHECK(outcome(guarded, {kA, 0, kC, 3, 8, 0, one}) == "launched");
  CHECK(shim::state().last.gridDim.y == 2);
  CHECK(outcome(guarded, {kA, kB, kC, 3, 6, 5, nan}) == "`requires N % 4 == 0` does not hold");
  CHECK(outcome(guarded, {kA, kB, kC, 3, 8, 5, nan}) == "`requires limit > 0.5` does not hold");
  CHECK(outcome(guarded, {kA, kB, kC, 12, 8, 5, one}) == "`requires forall i in 0..3: R != 10 + i` does not hold");
  CHECK(outcome(guarded, {kA, kB, kC, 3, 8, negative(1), one}) == "the extent `count` of `Ids` is not in 0..2^48");
  CHECK(outcome(guarded, {kA, kB, kC, 3, 8, 7, one}) == "`requires count != 7` does not hold");
  CHECK(outcome(guarded, {kA, kB, kC + 8, 3, 8, 5, one}) == "`Y` is not aligned to 16 bytes");
  CHECK(guarded.source.find("//   - requires forall i in 0..count: Ids[i] >= 0\n") != std::string::npos);
}

TEST_CASE("the launcher refuses rather than overflows, and skips an empty grid") {
  const Emitted& powers = emitted("contracts.kv", "powers");
  CHECK(outcome(powers, {kA, 3, (1UL << 32) - 1}) == "launched");
  CHECK(outcome(powers, {kA, 3, 1UL << 32}) == "`requires a * a < 1 << 64` does not hold");
  CHECK(outcome(powers, {kA, 3, 1UL << 63}) == "`requires a * a < 1 << 64` does not hold");
  CHECK(outcome(powers, {kA, 1UL << 46, 0}) == "`requires n * n * n >= 0` does not hold");
  CHECK(outcome(powers, {0, 0, 0}) == "skipped");
}

TEST_CASE("a view spans from its first element to its last") {
  const Emitted& view = emitted("contracts.kv", "interleaved");
  CHECK(outcome(view, {kA, kA + 84, 3, 10}) == "launched");
  CHECK(outcome(view, {kA, kA + 80, 3, 10}) == "`X` and `Y` overlap, and the kernel writes one of them");
  CHECK(outcome(view, {kA, kB, 3, negative(1)}) == "the stride `step` of `X` is not in 0..2^48");
  CHECK(outcome(view, {kA, kB, 1 << 30, 1 << 20}) == "`X` spans more than 2^48 bytes");
}

TEST_CASE("shared memory above 48 KiB is dynamic, and asked for") {
  CHECK(outcome(emitted("examples/gemm_mma.kv"), {kA, kB, kC, 1, 1, 1}) == "launched");
  CHECK(shim::state().last.dynamicSmemBytes == 98304);
  CHECK(shim::state().shared_opt_in == 98304);
}

TEST_CASE("a slot that is sized at launch gets its bytes, and the opt-in only if it needs it") {
  const Emitted& kernel = emitted("tests/cuda/kernels/memory.kv", "sized_at_launch");
  CHECK(outcome(kernel, {kA, kB, 6140, 2}) == "launched");
  CHECK(shim::state().last.dynamicSmemBytes == 49152);
  CHECK(shim::state().shared_opt_in == 0);
  CHECK(outcome(kernel, {kA, kB, 6140, 3}) == "launched");
  CHECK(shim::state().last.dynamicSmemBytes == 49160);
  CHECK(shim::state().shared_opt_in == shim::kMostSharedBytes);
}

}  // namespace kv::test
