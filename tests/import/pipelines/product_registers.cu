// twin 0 "1 proved" m64n8k16.f32.bf16.bf16 ~> m64n8k8.f32.tf32.tf32 ~~ 1, 1, 1, 0; ~> 1, 1, 1; ~~ __nv_bfloat16 b[8 * 64] ~> float b[8 * 32] ~~ i < 8 * 64 ~> i < 8 * 32
// twin 0 "1 proved" m64n8k16.f32.bf16.bf16 ~> m64n8k32.f32.e4m3.e5m2 ~~ 1, 1, 1, 0; ~> 1, 1, 1; ~~ __nv_bfloat16 b[8 * 64] ~> uint8_t b[8 * 128] ~~ i < 8 * 64 ~> i < 8 * 128
// twin 1 "error[race]" proxy_fence(); ~>
// twin 1 "error[race]" product_commit(); ~> product_commit(); a[2] = 0;
// twin 1 "error[race]" product_wait(); ~> y[threadIdx.x] = d[1][3]; product_wait();
// twin 3 "not neighbouring elements of one local array" "r"(a[2]) ~> "r"(a[0])
// twin 3 "not neighbouring elements of one local array" "+f"(d[m][3]) ~> "+f"(d[1 - m][3])
// twin 3 "that negates an operand" 1, 1, 1, 0; ~> 1, -1, 1, 0;
#include <cuda_bf16.h>

#include "common.cuh"

union Descriptor {
  uint64_t bits = 0;
  struct {
    uint16_t start : 14, : 2;
    uint16_t leading : 14, : 2;
    uint16_t stride : 14, : 2;
    uint8_t : 1, base : 3, : 4;
    uint8_t : 6, swizzle : 2;
  } fields;
};

// kverify: in x: u32[512], out y: f32[128], grid(1) block(128)
__global__ void k(const uint32_t* x, float* y) {
  __shared__ __align__(1024) __nv_bfloat16 b[8 * 64];
  for (int i = threadIdx.x; i < 8 * 64; i += 128) b[i] = 0.f;
  proxy_fence();
  __syncthreads();
  Descriptor tile;
  tile.fields.swizzle = 1;
  tile.fields.start = static_cast<uint16_t>(in_shared(b) >> 4);
  tile.fields.stride = 1024 >> 4;
  uint32_t a[4] = {x[threadIdx.x], x[threadIdx.x + 128], x[threadIdx.x + 256], x[threadIdx.x + 384]};
  float d[2][4] = {};
  product_fence();
  for (int m = 0; m < 2; ++m) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0, %1, %2, %3}, {%4, %5, %6, %7}, %8, 1, 1, 1, 0;"
                 : "+f"(d[m][0]), "+f"(d[m][1]), "+f"(d[m][2]), "+f"(d[m][3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(tile.bits));
  }
  product_commit();
  product_wait();
  y[threadIdx.x] = d[0][0] + d[1][3];
}
