// twin 0 "`elect.sync` takes the first lane" k( ~> k(
// twin 0 "target sm_90a" k( ~> k(
// twin 1 "`setmaxnreg.inc` lowers" dec.sync.aligned.u32 40 ~> inc.sync.aligned.u32 40
// twin 1 "error[termination]" u32 232 ~> u32 240
// twin 3 "whose number of registers is not known" __launch_bounds__(384) ~>
// twin 1 "error[race]" y[threadIdx.x / 32] ~> y[threadIdx.x / 64 * 2]
// twin 1 "error[barrier]" unsigned is_elected; ~> unsigned is_elected; if (threadIdx.x == 7) return;
// twin 0 "1 proved" __launch_bounds__(384) ~> __maxnreg__(168)
// twin 1 "error[termination]" __launch_bounds__(384) ~> __maxnreg__(160)
// kverify: inout y: f32[12], grid(1) block(384)
__global__ void __launch_bounds__(384) k(float* y) {
  if (threadIdx.x < 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
  }
  unsigned is_elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(is_elected));
  if (is_elected) y[threadIdx.x / 32] = 1;
}
