// twin 0 "1 proved" __cluster_dims__(2, 1, 1) ~> ~~ k<<<2, 32>>>(x); ~> cudaLaunchKernelEx(&launch, k, x);
// twin 1 "error[assert]" __cluster_dims__(2, 1, 1) ~> ~~ cluster.sync(); ~> __builtin_assume(cluster.num_blocks() == 2); return;
// twin 1 "error[assert]" __cluster_dims__(2, 1, 1) ~> ~~ cluster.sync(); ~> __builtin_assume(cluster.num_blocks() == 2); return; ~~ k<<<2, 32>>>(x); ~> launch.numAttrs = 0; cudaLaunchKernelEx(&launch, k, x);
// twin 3 "nothing says what cluster" __cluster_dims__(2, 1, 1) ~> ~~ k<<<2, 32>>>(x); ~> attribute.val.clusterDim.x = rand(); cudaLaunchKernelEx(&launch, k, x);
// twin 0 "1 proved" __cluster_dims__(2, 1, 1) ~> ~~ f32[64] ~> f32[64], grid(2) block(32) cluster(2) ~~ k<<<2, 32>>>(x); ~> cudaLaunchKernelEx(&launch, k, x);
// twin 1 "the cluster of this launch is not the contract's" __cluster_dims__(2, 1, 1) ~> ~~ f32[64] ~> f32[64], grid(2) block(32) cluster(2)
// twin 1 "error[race]" cluster.sync(); ~> __syncthreads();
// twin 0 "1 proved" cluster.sync(); ~> asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;");
// twin 3 "do not follow each other" cluster.sync(); ~> cluster.barrier_arrive(); x[0] = 1; cluster.barrier_wait();
// twin 3 "do not follow each other" cluster.sync(); ~> cluster.barrier_arrive(); if (threadIdx.x) cluster.barrier_wait();
// twin 3 "a `.relaxed` arrival" cluster.sync(); ~> __cluster_barrier_arrive_relaxed(); __cluster_barrier_wait();
// twin 3 "an address in another block" cluster.sync(); ~> __shared__ float s; *cluster.map_shared_rank(&s, 0) = 1;
// twin 0 "1 proved" __cluster_dims__(2, 1, 1) ~> __attribute__((cluster_dims(2)))
// twin 3 "`__block_size__`" __cluster_dims__(2, 1, 1) ~> __block_size__((32, 1, 1))
#include <cooperative_groups.h>

// kverify: inout x: f32[64]
__global__ void __cluster_dims__(2, 1, 1) k(float* x) {
  const cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
  const float other = x[(cluster.block_rank() + 1) % 2 * 32 + threadIdx.x];
  cluster.sync();
  x[blockIdx.x * 32 + threadIdx.x] = other;
}

void run(float* x) {
  cudaLaunchAttribute attribute;
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t launch = {.gridDim = 2, .blockDim = 32, .attrs = &attribute, .numAttrs = 1};
  k<<<2, 32>>>(x);
}
