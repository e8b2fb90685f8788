// The schedule of examples/gemm_double_buffer.kv in plain CUDA, with every shortcut that it allows: pointers that
// step, float4 casts, and sizes that must be multiples of 128.
#include <cuda_runtime.h>

#include <cstdint>

namespace {

constexpr int kTile = 128, kDepth = 8;

__global__ void __launch_bounds__(256, 2)
    multiply(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int depth, int columns) {
  __shared__ __align__(16) float a_tiles[2][kDepth][kTile + 4];
  __shared__ __align__(16) float b_tiles[2][kDepth][kTile];
  const unsigned t = threadIdx.x;
  const unsigned row = (t / 64 * 4 + t % 32 / 8) * 4, column = (t / 32 % 2 * 8 + t % 8) * 4;
  a += (blockIdx.y * kTile + t / 2) * depth + t % 2 * 4;
  b += t / 32 * columns + blockIdx.x * kTile + t % 32 * 4;
  c += (blockIdx.y * kTile + row) * columns + blockIdx.x * kTile + column;

  float sums[8][8] = {};
  float4 next_a = *reinterpret_cast<const float4*>(a), next_b = *reinterpret_cast<const float4*>(b);
  for (int left = depth, side = 0; left > 0; left -= kDepth, side ^= 1) {
    a_tiles[side][t % 2 * 4 + 0][t / 2] = next_a.x;
    a_tiles[side][t % 2 * 4 + 1][t / 2] = next_a.y;
    a_tiles[side][t % 2 * 4 + 2][t / 2] = next_a.z;
    a_tiles[side][t % 2 * 4 + 3][t / 2] = next_a.w;
    *reinterpret_cast<float4*>(&b_tiles[side][t / 32][t % 32 * 4]) = next_b;
    __syncthreads();
    if (left > kDepth) {
      next_a = *reinterpret_cast<const float4*>(a += kDepth);
      next_b = *reinterpret_cast<const float4*>(b += kDepth * columns);
    }
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      __align__(16) float x[8], y[8];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        reinterpret_cast<float4*>(x)[half] = *reinterpret_cast<const float4*>(&a_tiles[side][k][half * 64 + row]);
        reinterpret_cast<float4*>(y)[half] = *reinterpret_cast<const float4*>(&b_tiles[side][k][half * 64 + column]);
      }
#pragma unroll
      for (int e = 0; e < 64; ++e) sums[e / 8][e % 8] += x[e / 8] * y[e % 8];
    }
  }
#pragma unroll
  for (int e = 0; e < 16; ++e) {
    const float* quad = &sums[e / 2][e % 2 * 4];
    *reinterpret_cast<float4*>(c + (e / 8 * 64 + e / 2 % 4) * columns + e % 2 * 64) = {quad[0], quad[1], quad[2],
                                                                                       quad[3]};
  }
}

}  // namespace

int plain_gemm(const float* a, const float* b, float* c, int64_t rows, int64_t depth, int64_t columns,
               cudaStream_t stream) {
  multiply<<<dim3(columns / kTile, rows / kTile), 256, 0, stream>>>(a, b, c, depth, columns);
  return cudaGetLastError();
}
