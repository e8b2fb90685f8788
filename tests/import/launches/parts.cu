// Pointers to the arrays inside a variable, and what a library or an `asm` statement leaves open.
#include <cooperative_groups.h>
#include <mma.h>

#include <cuda/atomic>

static float* cells(size_t count) {
  float* made;
  cudaMalloc(&made, count * sizeof(float));
  return made;
}

#define KERNEL(name, threads) \
  __global__ void name(float* a, float* b); \
  void run_##name() { name<<<1, threads>>>(cells(1024), cells(1024)); } \
  __global__ void name(float* a, float* b)

struct Columns {
  float keys[32], values[32];
};
__device__ Columns table;
__device__ void fill(float value, float* to) { to[threadIdx.x] = value; }

// expect: bounds
KERNEL(first_row, 17) {
  __shared__ __align__(16) float other[4], tile[2][16];
  float* row = tile[0];
  row[threadIdx.x] = 1;
}

// expect: bounds
KERNEL(middle_row, 17) {
  __shared__ float tile[3][16];
  fill(1, tile[1]);
}

// expect: bounds
KERNEL(first_member, 33) {
  __shared__ Columns s;
  fill(1, s.keys);
}

// expect: bounds
KERNEL(member_of_variable, 33) { fill(1, table.keys); }

// expect: proved
KERNEL(rows_and_whole, 32) {
  __shared__ float tile[4][16];
  static_assert(sizeof(tile[0]) == 64);
  fill(1, &tile[0][0]);
  if (threadIdx.x < 16) [] { fill(2, tile[2]); }();
  fill(3, table.keys);
  {
    float own[2] = {}, tile[2] = {};
    a[threadIdx.x] = tile[0] + own[1];
  }
}

#define LOAD_IF "{.reg .pred p; setp.lt.u32 p, %1, 16; @p ld.global.f32 %0, [%2];}"

// expect: ready | asm_output
KERNEL(output_not_set, 32) {
  float x = 0;
  asm volatile(LOAD_IF : "=f"(x) : "r"(threadIdx.x), "l"(b));
  a[threadIdx.x] = x;
}

// expect: proved
KERNEL(output_kept_or_unused, 32) {
  float x = 0, y;
  asm volatile(LOAD_IF : "+f"(x) : "r"(threadIdx.x), "l"(b));
  asm volatile(LOAD_IF : "=f"(y) : "r"(threadIdx.x), "l"(b));
  a[threadIdx.x] = threadIdx.x < 16 ? y : x;
}

namespace wmma = nvcuda::wmma;
using Factor = wmma::fragment<wmma::matrix_a, 16, 16, 8, wmma::precision::tf32, wmma::row_major>;

// expect: barrier
KERNEL(tile_for_each_lane, 32) {
  Factor x;
  wmma::load_matrix_sync(x, b + threadIdx.x / 16 * 256, 16);
}

// expect: proved
KERNEL(tile_for_each_warp, 64) {
  __shared__ __align__(32) float s[2][128];
  for (int i = threadIdx.x; i < 256; i += 64) s[i / 128][i % 128] = 0;
  __syncthreads();
  Factor x;
  for (int k = 0; k < 16; k += 8) wmma::load_matrix_sync(x, b + threadIdx.x / 32 * 256 + k, 16);
  wmma::load_matrix_sync(x, &s[threadIdx.x / 32][0], 8);
}

// expect: unknown | whose scope is one thread
KERNEL(scope_of_thread, 32) { cuda::atomic_ref<float, cuda::thread_scope_thread>(*a).fetch_add(1); }

// expect: unknown | a half of the block's barrier
KERNEL(written_after_arriving, 64) {
  const cooperative_groups::thread_block block = cooperative_groups::this_thread_block();
  auto token = block.barrier_arrive();
  a[threadIdx.x] = 1;
  block.barrier_wait(std::move(token));
  b[threadIdx.x] = a[63 - threadIdx.x];
}

// expect: bounds
KERNEL(row_after_cast, 5) {
  __shared__ __align__(16) float tile[4][16];
  ((float4*)tile[0])[threadIdx.x] = {};
}

// expect: bounds
KERNEL(row_in_list, 17) {
  __shared__ float tile[3][16];
  float* rows[2] = {tile[0], tile[1]};
  fill(1, rows[1]);
}

using Tile = float[3][16];

// expect: bounds
KERNEL(row_of_alias_by_reference, 17) {
  __shared__ Tile tile;
  auto& row = tile[0];
  fill(1, row);
}

// expect: bounds
KERNEL(member_in_bytes, 33) {
  __shared__ __align__(4) char bytes[sizeof(Columns)];
  fill(1, reinterpret_cast<Columns*>(bytes)->keys);
}
