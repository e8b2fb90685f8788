// twin 0 "1 proved" bar.arrive 1, 64 ~> barrier.sync 1, 64
// twin 0 "1 proved" bar.arrive 1, 64 ~> bar.sync 1 ~~ bar.sync 1, 64 ~> bar.sync 1
// twin 1 "error[race]" bar.sync 1, 64 ~> bar.sync 2, 32
// twin 1 "error[race]" bar.sync 1, 64 ~> bar.arrive 1, 64
// twin 1 "error[termination]" bar.arrive 1, 64 ~> bar.arrive 2, 64
// twin 3 "no multiple of 32" bar.sync 1, 64 ~> bar.sync 1, 48
// kverify: out y: f32[32], grid(1) block(64)
__global__ void k(float* y) {
  __shared__ float cells[32];
  if (threadIdx.x < 32) {
    cells[threadIdx.x] = 1;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    y[threadIdx.x - 32] = cells[63 - threadIdx.x];
  }
}
