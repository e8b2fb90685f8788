// twin 0 "1 proved" gate.wait(std::move(token)); ~> gate.wait_parity(k % 2);
// twin 0 "1 proved" gate.wait(std::move(token)); ~> while (!cuda::ptx::mbarrier_try_wait_parity(cuda::device::barrier_native_handle(gate), k % 2)) {}
// twin 0 "1 proved" cuda::device::memcpy_async_tx(tile, x + k * 64, cuda::aligned_size_t<16>(256), gate); ~> cde::cp_async_bulk_global_to_shared(tile, x + k * 64, 256, gate);
// twin 1 "error[race]" gate.wait(std::move(token)); ~>
// twin 1 "error[termination]" init(&gate, blockDim.x) ~> init(&gate, blockDim.x + 1)
// twin 1 "error[ready]" __syncthreads();  // it is initialised ~>
// twin 3 "`mbarrier.arrive_drop" token = gate.arrive(); ~> gate.arrive_and_drop();
#include <cuda/barrier>
#include <cuda/ptx>
#include <utility>

using Barrier = cuda::barrier<cuda::thread_scope_block>;
namespace cde = cuda::device::experimental;

// kverify: in x: f32[T * 64], out y: f32[64], requires tiles == T && T <= 4096, grid(1) block(64)
__global__ void k(const float* x, float* y, int tiles) {
  __shared__ alignas(16) float tile[64];
  __shared__ Barrier gate;
  if (threadIdx.x == 0) init(&gate, blockDim.x);
  __syncthreads();  // it is initialised
  float sum = 0;
  for (int k = 0; k < tiles; ++k) {
    Barrier::arrival_token token;
    if (threadIdx.x == 0) {
      cuda::device::memcpy_async_tx(tile, x + k * 64, cuda::aligned_size_t<16>(256), gate);
      token = cuda::device::barrier_arrive_tx(gate, 1, 256);
    } else {
      token = gate.arrive();
    }
    gate.wait(std::move(token));
    sum += tile[63 - threadIdx.x];
    cde::fence_proxy_async_shared_cta();
    __syncthreads();
  }
  y[threadIdx.x] = sum;
}
