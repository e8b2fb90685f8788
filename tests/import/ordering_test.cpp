// Fences, ordered atomics, barriers of the grid and loops that need not end, as CUDA writes them.
#include "import/verify_cuda.hpp"

namespace kv::test {
namespace {

constexpr const char* kLastBlock = R"(
// kverify: inout part: f32[B], inout count: u32[1], inout total: f32[1], requires count[0] == 0, grid(B) block(32)
__global__ void k(float* part, unsigned* count, float* total) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    part[blockIdx.x] = 1;
    __threadfence();
    is_last = atomicInc(count, gridDim.x) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (is_last && threadIdx.x == 1) for (unsigned b = 0; b < gridDim.x; ++b) *total += part[b];
})";

constexpr const char* kFlag = R"(#include <cuda/atomic>
// kverify: inout data: f32[2], inout flag: i32[1], requires flag[0] == 0, grid(2) block(1), unbounded
__global__ void k(float* data, int* flag) {
  cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flag);
  if (blockIdx.x == 0) {
    data[0] = 1;
    ready.store(1, cuda::memory_order_release);
  } else {
    while (ready.load(cuda::memory_order_acquire) == 0) {}
    data[1] = data[0];
  }
})";

constexpr const char* kLock = R"(
// kverify: inout lock: i32[1], inout sum: f32[1], grid(4) block(32), unbounded
__global__ void k(int* lock, float* sum) {
  if (threadIdx.x != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *sum += 1;
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
  atomicExch(lock, 0);
})";

constexpr const char* kGrid = R"(#include <cooperative_groups.h>
// kverify: inout x: f32[128]
__global__ void k(float* x) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const float next = x[(grid.thread_rank() + 1) % 128];
  grid.sync();
  x[grid.thread_rank()] = next;
}
void run(float* x) { void* arguments[] = {&x}; cudaLaunchCooperativeKernel((void*)k, 4, 32, arguments); })";

}  // namespace

TEST_CASE("data that CUDA code hands over is proved, unless a fence or an ordering is too weak") {
  const auto [source, right, wrong] = GENERATE(table<std::string, std::string, std::string>({
      {kLastBlock, "__threadfence();\n    is_last", "__threadfence_block();\n    is_last"},
      {kLastBlock, "gridDim.x - 1;", "0;"},
      {kFlag, "memory_order_release", "memory_order_relaxed"},
      {kFlag, "memory_order_acquire", "memory_order_relaxed"},
      {kFlag, "thread_scope_device", "thread_scope_block"},
      {kLock, "__threadfence();", ""},
      {kLock, "acq_rel.gpu", "acq_rel.cta"},
      {kGrid, "grid.sync();", "__syncthreads();"},
  }));
  INFO(wrong);
  check_outcome(verify_cuda(source, "--no-fixes"), 0, "1 proved");
  check_outcome(verify_cuda(replaced(source, right, wrong), "--no-fixes"), 1, "error[race]");
}

TEST_CASE("a barrier of the grid needs a cooperative launch") {
  const std::string plain = replaced(kGrid, "cudaLaunchCooperativeKernel", "cudaLaunchKernel");
  check_outcome(verify_cuda(plain, ""), 3, "this launch is not one by `cudaLaunchCooperativeKernel`");
  const std::string held = replaced(kGrid, "f32[128]", "f32[128], grid(4) block(32)") + "void (*held)(float*) = k;";
  check_outcome(verify_cuda(held, ""), 3, "this launch cannot be read, so it may not be one by");
}

TEST_CASE("an ordering in an `asm` statement that the compiler may move is not trusted") {
  const std::string source =
      replaced(kFlag, "while (ready.load(cuda::memory_order_acquire) == 0) {}",
               R"(int v; do asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(v) : "l"(flag)); while (v == 0);)");
  check_outcome(verify_cuda(source, ""), 0, "1 proved");
  check_outcome(verify_cuda(replaced(source, "asm volatile", "asm"), ""), 3, "neither `volatile` nor clobbers");
}

// PTX has one ordering for both outcomes, and nvcc gives it the stronger.
TEST_CASE("a compare-and-swap has the stronger of its two orderings") {
  const std::string source =
      "#include <cuda/atomic>" + replaced(kLock, "while (atomicCAS(lock, 0, 1) != 0) {}\n  __threadfence();",
                                          R"(cuda::atomic_ref<int, cuda::thread_scope_device> held(*lock);
  for (int v = 0; !held.compare_exchange_strong(v, 1, cuda::memory_order_relaxed, cuda::memory_order_acquire);) v = 0;)");
  check_outcome(verify_cuda(source, "--no-fixes"), 0, "1 proved");
  check_outcome(verify_cuda(replaced(source, "order_acquire", "order_relaxed"), "--no-fixes"), 1, "error[race]");
}

TEST_CASE("atomics of different sizes are found in a buffer that is passed twice") {
  const std::string source = R"(
__global__ void k(int* x, int* y) { if (threadIdx.x) atomicAdd(x + 1, 1); else atomicAdd((unsigned long long*)y, 1); }
int main() { int* a; cudaMalloc(&a, 64); k<<<1, 2>>>(a, a); })";
  check_outcome(verify_cuda(source, ""), 3, "atomic operations of different sizes");
  check_outcome(verify_cuda(replaced(source, "(a, a)", "(a, a + 2)"), ""), 0, "1 proved");
}

TEST_CASE("the mark `unbounded` is offered for a loop that waits, and not for one that hangs") {
  check_outcome(verify_cuda(replaced(kFlag, ", unbounded", ""), ""), 3, "add `// kverify: unbounded`");
  check_outcome(verify_cuda(kFlag, ""), 0, "unbounded: the loop at line 9 may not end");
  const Execution hung = verify_cuda(replaced(replaced(kFlag, ", unbounded", ""), "store(1,", "store(0,"), "");
  check_outcome(hung, 1, "error[termination]");
  CHECK(hung.out.find("unbounded") == std::string::npos);
}

}  // namespace kv::test
