// CUDA's libraries at work. Each kernel writes what it got to y, and what plain code gives to z.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <curand_kernel.h>
#include <mma.h>

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cuda/atomic>
#include <cuda/pipeline>

namespace cg = cooperative_groups;
using namespace nvcuda;

#define ME threadIdx.x
#define SHARED(pointer) static_cast<unsigned>(__cvta_generic_to_shared(pointer))

__device__ float sum(const float* x, unsigned first, unsigned end) {
  float total = 0;
  for (unsigned i = first; i < end; ++i) total += x[i];
  return total;
}

// kverify: in x: f32[64], out y: f32[1], out z: f32[1]
// kverify: grid(1) block(64)
__global__ void block_reduce(const float* x, float* y, float* z) {
  using Reduce = cub::BlockReduce<float, 64>;
  __shared__ Reduce::TempStorage storage;
  const float total = Reduce(storage).Sum(x[ME], 43);
  if (ME == 0) *y = total, *z = sum(x, 0, 43);
}

// kverify: in x: f32[64], out y: f32[64], out z: f32[64]
// kverify: grid(1) block(64)
__global__ void block_scan(const float* x, float* y, float* z) {
  using Scan = cub::BlockScan<float, 64>;
  __shared__ Scan::TempStorage storage;
  Scan(storage).InclusiveSum(x[ME], y[ME]);
  z[ME] = sum(x, 0, ME + 1);
}

// kverify: in x: f32[64], out y: f32[64], out z: f32[64]
// kverify: grid(1) block(64)
__global__ void warp_scan(const float* x, float* y, float* z) {
  using Scan = cub::WarpScan<float, 8>;
  __shared__ Scan::TempStorage storage[8];
  Scan(storage[ME / 8]).InclusiveSum(x[ME], y[ME]);
  z[ME] = sum(x, ME / 8 * 8, ME + 1);
}

// kverify: in x: f32[64], out y: f32[64], out z: f32[64]
// kverify: grid(1) block(64)
__global__ void tile_reduce(const float* x, float* y, float* z) {
  const auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  y[ME] = cg::reduce(tile, x[ME], cg::plus<float>()) + cg::reduce(tile, static_cast<int>(8 * x[ME]), cg::plus<int>());
  z[ME] = 9 * sum(x, ME / 16 * 16, ME / 16 * 16 + 16);
}

__device__ float mirrored(cg::thread_group group, float* cells, float value) {
  cells[group.thread_rank()] = value;
  group.sync();
  return cells[group.size() - 1 - group.thread_rank()];
}

// kverify: in x: f32[64], out y: f32[64], out z: f32[64]
// kverify: grid(1) block(64)
__global__ void any_group(const float* x, float* y, float* z) {
  __shared__ float cells[64];
  y[ME] = mirrored(cg::this_thread_block(), cells, x[ME]);
  z[ME] = x[63 - ME];
}

// kverify: in x: f32[128], out y: f32[64], out z: f32[64]
// kverify: grid(1) block(64)
__global__ void copies(const float* x, float* y, float* z) {
  __shared__ float first[64], second[64];
  cg::memcpy_async(cg::this_thread_block(), first, x, sizeof first);
  cg::wait(cg::this_thread_block());
  auto pipeline = cuda::make_pipeline();
  pipeline.producer_acquire();
  cuda::memcpy_async(second + ME, x + 64 + ME, sizeof(float), pipeline);
  pipeline.producer_commit();
  pipeline.consumer_wait();
  __syncthreads();
  y[ME] = first[63 - ME] * second[63 - ME];
  z[ME] = x[63 - ME] * x[127 - ME];
}

// kverify: out y: u32[2], out z: u32[2]
// kverify: grid(1) block(64)
__global__ void atomics(unsigned* y, unsigned* z) {
  __shared__ unsigned cells[2];
  if (ME < 2) cells[ME] = 0;
  __syncthreads();
  atomicInc(cells, 9);
  cuda::atomic_ref<unsigned, cuda::thread_scope_block>(cells[1]).fetch_add(ME, cuda::memory_order_relaxed);
  atomicMax_block(cells + 1, 0U);
  __syncthreads();
  if (ME < 2) y[ME] = cells[ME], z[ME] = ME == 0 ? 64 % 10 : 63 * 32;
}

// kverify: in x: f32[64], out y: f32[64], out z: f32[64]
// kverify: grid(1) block(64)
__global__ void small_floats(const float* x, float* y, float* z) {
  const half2 pair = __hfma2(__floats2half2_rn(x[ME], 3), __float2half2_rn(2), __floats2half2_rn(1, x[ME]));
  const nv_bfloat16 twice = __float2bfloat16(x[ME]) * __float2bfloat16(2);
  const float large = float(__nv_fp8_e4m3(1000.F * ME)) + float(__nv_fp8_e5m2(-1.125F - 0.25F * (ME % 2)));
  y[ME] = __low2float(pair) + __high2float(pair) + __bfloat162float(twice) + float(__nv_fp8_e4m3(x[ME])) + large;
  z[ME] = 6 * x[ME] + 7 + (ME == 0 ? 0 : 448) - (ME % 2 == 0 ? 1 : 1.5F);
}

// kverify: in a: f16[256], in b: f16[256], out y: f32[256], out z: f32[256]
// kverify: grid(1) block(32)
__global__ void tile_product(const half* a, const half* b, float* y, float* z) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> product;
  wmma::fill_fragment(product, 1);
  wmma::load_matrix_sync(left, a, 16);
  wmma::load_matrix_sync(right, b, 16);
  wmma::mma_sync(product, left, right, product);
  wmma::store_matrix_sync(y, product, 16, wmma::mem_row_major);
  for (int i = 0; i < 8; ++i) {
    const int cell = 32 * i + ME;
    float total = 1;
    for (int k = 0; k < 16; ++k) total += float(a[cell / 16 * 16 + k]) * float(b[cell % 16 * 16 + k]);
    z[cell] = total;
  }
}

// kverify: in x: f16[128], out y: f16[128], out z: f16[128]
// kverify: grid(1) block(32)
__global__ void transposed(const half* x, half* y, half* z) {
  __shared__ __align__(16) half before[128], after[128];
  for (int i = 0; i < 4; ++i) before[32 * i + ME] = x[32 * i + ME];
  __syncwarp();
  asm volatile(
      "{ .reg .b32 r<2>;"
      "  ldmatrix.sync.aligned.m8n8.x2.shared.b16 {r0, r1}, [%0];"
      "  stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%1], {r0, r1}; }" ::"r"(SHARED(before + ME % 16 * 8)),
      "r"(SHARED(after + ME % 16 * 8)));
  __syncwarp();
  for (int i = 0; i < 4; ++i) {
    const int cell = 32 * i + ME;
    y[cell] = after[cell];
    z[cell] = x[cell / 64 * 64 + cell % 8 * 8 + cell / 8 % 8];
  }
}

// kverify: in a: f32[127]
// kverify: grid(1) block(32)
__global__ void tf32_tile_too_long(const float* a) {
  wmma::fragment<wmma::matrix_a, 16, 16, 8, wmma::precision::tf32, wmma::row_major> left;
  wmma::load_matrix_sync(left, a, 8);
}

// kverify: grid(1) block(64)
__global__ void one_random_state() {
  __shared__ curandState state;
  if (ME == 0) curand_init(1, 2, 3, &state);
  __syncthreads();
  skipahead_sequence(5, &state);
}

// kverify: inout y: f16[4]
// kverify: grid(1) block(64)
__global__ void pair_at_odd_index(half* y) { atomicAdd(reinterpret_cast<half2*>(y + 1), __float2half2_rn(1)); }

// kverify: grid(1) block(1)
__global__ void shared_as_global() {
  __shared__ float cell;
  __stwt(&cell, 1.F);
}

// kverify: grid(2) block(64)
__global__ void grid_barrier() { cg::this_grid().barrier_wait(cg::this_grid().barrier_arrive()); }
