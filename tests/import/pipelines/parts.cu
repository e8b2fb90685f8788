// twin 0 "1 proved" Storage& s = *reinterpret_cast<Storage*>(memory); ~> __shared__ Storage s;
// twin 0 "1 proved" float* stages = s.stages; ~> float* stages = reinterpret_cast<float*>(memory); ~~ *full = s.full, *empty = s.empty ~> *full = reinterpret_cast<uint64_t*>(memory + 1024), *empty = full + 2
// twin 1 "reaches the mbarriers" float* stages = s.stages; ~> float* stages = reinterpret_cast<float*>(memory); ~~ k % 2 * 128 + t] ~> k % 2 * 256 + t]
// twin 1 "error[bounds]" k % 2 * 128 + t] ~> k % 2 * 256 + t]
// twin 1 "error[bounds]" i < 2; ++i ~> i < 3; ++i
// twin 1 "the dynamic shared memory ends before" u8[1056] ~> u8[1048]
// twin 3 "shared memory: u8[...]" shared memory: u8[1056], ~>
// twin 1 "error[race]" proxy_fence(); ~>
#include "common.cuh"

struct Storage {
  alignas(16) float stages[2 * 128];
  uint64_t full[2], empty[2];
};

// kverify: in x: f32[T * 128], out y: f32[128], shared memory: u8[1056], requires tiles == T && T <= 4096
// kverify: grid(1) block(160)
__global__ void k(const float* x, float* y, int tiles) {
  extern __shared__ __align__(16) char memory[];
  Storage& s = *reinterpret_cast<Storage*>(memory);
  float* stages = s.stages;
  uint64_t *full = s.full, *empty = s.empty;
  const int t = threadIdx.x;
  if (t == 0) for (int i = 0; i < 2; ++i) {
    init_gate(&full[i], 1);
    init_gate(&empty[i], 128);
  }
  __syncthreads();
  if (t == 128) {
    for (int k = 0; k < tiles; ++k) {
      wait(&empty[k % 2], (k / 2 + 1) % 2);
      expect(&full[k % 2], 512);
      fetch(stages + k % 2 * 128, x + k * 128, 512, &full[k % 2]);
    }
  } else if (t < 128) {
    float sum = 0;
    for (int k = 0; k < tiles; ++k) {
      wait(&full[k % 2], k / 2 % 2);
      sum += stages[k % 2 * 128 + t];
      proxy_fence();
      arrive(&empty[k % 2]);
    }
    y[t] = sum;
  }
}
