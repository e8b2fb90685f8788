// twin 3 "a `.relaxed` arrival" asm volatile("fence.mbarrier_init.release.cluster;"); ~>
// twin 1 "error[termination]" uint16_t{3} ~> uint16_t{1}
// twin 1 "error[bounds]" "r"(0), "r"(1)); ~> "r"(2), "r"(1));
// twin 1 "error[termination]" "r"(0), "r"(1)); ~> "r"(rank), "r"(1));
// twin 3 "an address in another block" arrive.release.cluster.shared::cluster ~> arrive.shared::cta
#include "common.cuh"

// kverify: in x: f32[32], out y: f32[64], grid(2) block(32)
__global__ void __cluster_dims__(2) k(const float* x, float* y) {
  __shared__ __align__(16) float tile[32];
  __shared__ uint64_t full, ready;
  uint32_t rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  if (threadIdx.x == 0) {
    init_gate(&full, 1);
    init_gate(&ready, 2);
    asm volatile("fence.mbarrier_init.release.cluster;");
  }
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;");
  if (threadIdx.x == 0) {
    expect(&full, 128);
    asm volatile("{ .reg .pred p; .reg .b32 far; setp.eq.u32 p, %2, 1; @p mapa.shared::cluster.u32 far, %0, %1;"
                 "@p mbarrier.arrive.release.cluster.shared::cluster.b64 _, [far]; }" ::"r"(in_shared(&ready)),
                 "r"(0), "r"(1));
  }
  if (threadIdx.x == 0 && rank == 0) {
    wait(&ready, 0);
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1], 128, [%2], %3;" ::"r"(in_shared(tile)), "l"(x), "r"(in_shared(&full)), "h"(uint16_t{3}));
  }
  wait(&full, 0);
  y[blockIdx.x * 32 + threadIdx.x] = tile[threadIdx.x];
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;");
}
