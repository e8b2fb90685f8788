// twin 0 "1 proved" while (!try_wait(&full, k % 2)) {} ~> wait(&full, k % 2);
// twin 0 "1 proved" while (!try_wait(&full, k % 2)) {} ~> for (bool done = false; !done;) done = try_wait(&full, k % 2);
// twin 0 "1 proved" while (!try_wait(&full, k % 2)) {} ~> for (unsigned ns = 8; !try_wait(&full, k % 2); ns = ns < 64 ? 2 * ns : ns) __nanosleep(ns);
// twin 3 "not in a loop which does nothing but wait" while (!try_wait(&full, k % 2)) {} ~> try_wait(&full, k % 2);
// twin 3 "not in a loop which does nothing but wait" while (!try_wait(&full, k % 2)) {} ~> while (!try_wait(&full, k % 2)) y[0] = 1;
// twin 3 "not in a loop which does nothing but wait" while (!try_wait(&full, k % 2)) {} ~> for (unsigned n = 0; !try_wait(&full, k % 2) && n < 9;) ++n;
// twin 3 "not in a loop which does nothing but wait" while (!try_wait(&full, k % 2)) {} ~> unsigned n = 0; while (!try_wait(&full, k % 2)) ++n; sum += tile[n];
// twin 3 "not in a loop which does nothing but wait" while (!try_wait(&full, k % 2)) {} ~> for (unsigned p = k; !try_wait(&full, p % 2);) ++p;
// twin 3 "not in a loop which does nothing but wait" while (!try_wait(&full, k % 2)) {} ~> while (try_wait(&full, k % 2)) {}
// twin 1 "error[termination]" try_wait(&full, k % 2) ~> try_wait(&full, 0)
// twin 1 "error[race]" proxy_fence(); ~>
// twin 1 "error[termination]" expect(&full, 256) ~> expect(&full, 512)
// twin 1 "error[bounds]" x + k * 64 ~> x + k * 64 + 4
// twin 3 "apart from all data" sum += ~> sum += full +
// twin 0 "1 proved" y[threadIdx.x] = sum; ~> y[threadIdx.x] = sum; if (threadIdx.x == 0) asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(in_shared(&full)));
// twin 1 "error[ready]" __syncthreads();  // all have read ~> __syncthreads(); if (threadIdx.x == 0) asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(in_shared(&full)));
// twin 0 "1 proved" expect(&full, 256); ~> asm volatile("mbarrier.expect_tx.relaxed.cta.shared.b64 [%0], 256;" ::"r"(in_shared(&full))); arrive(&full);
// twin 3 "`mbarrier.arrive.relaxed" expect(&full, 256); ~> asm volatile("mbarrier.arrive.relaxed.cta.shared.b64 _, [%0];" ::"r"(in_shared(&full)));
// twin 3 "a `__restrict__` pointer into a pipeline" float sum = 0; ~> float sum = 0; const float* __restrict__ kept = tile; ~~ += tile[ ~> += kept[
// twin 3 "may not lie at the multiple of 16 bytes" __align__(16) ~>
#include "common.cuh"

// kverify: in x: f32[T * 64], out y: f32[64], requires tiles == T && T <= 4096, grid(1) block(64)
__global__ void k(const float* x, float* y, int tiles) {
  __shared__ __align__(16) float tile[64];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) init_gate(&full, 1);
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < tiles; ++k) {
    if (threadIdx.x == 0) {
      expect(&full, 256);
      fetch(tile, x + k * 64, 256, &full);
    }
    while (!try_wait(&full, k % 2)) {}
    sum += tile[63 - threadIdx.x];
    proxy_fence();
    __syncthreads();  // all have read
  }
  y[threadIdx.x] = sum;
}
