// twin 0 "1 proved" m16n8k8.row.col.f32.tf32.tf32 ~> m16n8k32.row.col.f32.e4m3.e4m3
// twin 1 "error[barrier]" float d[4] = {}; ~> float d[4] = {}; if (threadIdx.x == 3) return;
// kverify: in x: u32[6], out y: f32[32], grid(1) block(32)
__global__ void k(const unsigned* x, float* y) {
  float d[4] = {};
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
               " {%0, %1, %2, %3};"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(x[4]), "r"(x[5]));
  y[threadIdx.x] = d[0] + d[3];
}
