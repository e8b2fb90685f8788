// twin 1 "lies outside its variable" describe(a + 16 * i) ~> describe(a - 8 * depth) + depth
// twin 0 "1 proved" describe(a + 16 * i), describe(b + 16 * i) ~> describe(a) + 2 * i, describe(b) + ((32 * i) >> 4)
// twin 0 "1 proved" for (int i = 0; i < 4; ++i) multiply(sums, describe(a + 16 * i), ~> uint64_t left = describe(a); for (int i = 0; i < 4; ++i, left += 2) multiply(sums, left,
// twin 0 "1 proved" sums[8] = {} ~> sums[8] ~~ 16 * i), 1) ~> 16 * i), k > 0 || i > 0)
// twin 0 "1 proved" sums[8] = {}; ~> sums[8]; for (int i = 0; i < 8; ++i) sums[i] = 0;
// twin 1 "error[ready]" sums[8] = {} ~> sums[8]
// twin 1 "error[race]" product_wait(); ~>
// twin 1 "error[race]" product_wait(); ~> sums[1] += 1; product_wait();
// twin 1 "error[race]" product_fence(); ~>
// twin 1 "error[race]" __syncthreads();  // each warp has waited ~>
// twin 1 "error[bounds]" i < 8; ++i) pin ~> i < 9; ++i) pin
// twin 1 "error[bounds]" describe(b + 16 * i) ~> describe(b + 512 + 16 * i)
// twin 3 "a descriptor of `wgmma` that is not an address" describe(a + 16 * i) ~> describe(a) + (uint64_t(depth) << 16)
// twin 3 "a descriptor of `wgmma` that is not an address" describe(a + 16 * i) ~> in_shared(a) >> 4
// twin 3 "with a base offset" describe(a + 16 * i) ~> describe(a) | uint64_t{1} << 49
// twin 3 "may not lie at the multiple of 1024 bytes" __align__(1024) ~> __align__(128)
#include <cuda.h>
#include <cuda_fp16.h>

#include "common.cuh"

// kverify: in A: f16[64, K] box(64, 64) swizzle(128), in B: f16[16, K] box(16, 64) swizzle(128), out C: f32[1024]
// kverify: requires K == depth * 64, grid(1) block(128)
__global__ void k(const __grid_constant__ CUtensorMap A, const __grid_constant__ CUtensorMap B, float* C, int depth) {
  __shared__ __align__(1024) half a[64 * 64], b[16 * 64];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) init_gate(&full, 1);
  __syncthreads();
  float sums[8] = {};
  for (int k = 0; k < depth; ++k) {
    if (threadIdx.x == 0) {
      expect(&full, sizeof a + sizeof b);
      fetch_box(a, &A, k * 64, 0, &full);
      fetch_box(b, &B, k * 64, 0, &full);
    }
    wait(&full, k % 2);
    product_fence();
    for (int i = 0; i < 4; ++i) multiply(sums, describe(a + 16 * i), describe(b + 16 * i), 1);
    product_commit();
    for (int i = 0; i < 8; ++i) pin(sums[i]);
    product_wait();
    __syncthreads();  // each warp has waited
  }
  for (int i = 0; i < 8; ++i) C[threadIdx.x * 8 + i] = sums[i];
}
