// twin 3 "nothing says what the tensor map `from` holds" const __grid_constant__ CUtensorMap from ~> const void* from ~~ fetch_box(tile, &from ~> fetch_box(tile, from ~~ k<<<rows / 16, 128>>>(from ~> char* far; cudaMalloc(&far, 256); cudaMemcpy(far + 8, &from, 128, cudaMemcpyHostToDevice); k<<<rows / 16, 128>>>(far + 8
// twin 1 "less memory than the tensor map states" &x, size_t{4} * rows ~> &x, size_t{2} * rows
// twin 3 "may overlap, although one is a tensor map" map_of(y, ~> map_of(x,
// twin 3 "two of its pointers may lie in one buffer" map_of(y, ~> map_of(somewhere(x),
// twin 1 "error[race]" send_box(&to, 0, blockIdx.x * 16 ~> send_box(&to, 0, blockIdx.x * 8
// twin 1 "error[termination]" box[] = {32, 16} ~> box[] = {32, 8}
// twin 1 "error[race]" proxy_fence(); ~>
// twin 3 "may not lie at the multiple of 1024 bytes" SWIZZLE_NONE ~> SWIZZLE_128B
// twin 3 "is of a kind that is not understood" steps[] = {1, 1} ~> steps[] = {1, 2}
// twin 1 "refuses the extents or strides of `from`" strides[] = {128} ~> strides[] = {136} ~~ != CUDA_SUCCESS) abort() ~> != CUDA_SUCCESS) {}
// twin 0 "1 proved" if (cuTensorMapEncodeTiled( ~> void* found; cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, cudaEnableDefault); if (reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(found)(
// twin 3 "nothing says what the tensor map `from` holds" k<<< ~> change(&from); k<<<
// twin 3 "is not at one fixed place" const __grid_constant__ CUtensorMap from ~> CUtensorMap from
// twin 0 "1 proved" const __grid_constant__ CUtensorMap from ~> const CUtensorMap* from ~~ fetch_box(tile, &from ~> fetch_box(tile, from ~~ k<<<rows / 16, 128>>>(from ~> CUtensorMap* far; cudaMalloc(&far, 128); cudaMemcpy(far, &from, 128, cudaMemcpyHostToDevice); k<<<rows / 16, 128>>>(far
// twin 3 "nothing says what the tensor map `from` holds" const __grid_constant__ CUtensorMap from ~> const CUtensorMap* from ~~ fetch_box(tile, &from ~> fetch_box(tile, from ~~ k<<<rows / 16, 128>>>(from ~> CUtensorMap* far; cudaMalloc(&far, 128); cudaMemcpy(far, &from, 128, cudaMemcpyHostToDevice); cudaMemset(far, 0, 8); k<<<rows / 16, 128>>>(far
// twin 0 "1 proved" __global__ void k(const __grid_constant__ CUtensorMap from, ~> __constant__ CUtensorMap from; __global__ void k( ~~ k<<<rows / 16, 128>>>(from, ~> cudaMemcpyToSymbol(::from, &from, 128); k<<<rows / 16, 128>>>(
// twin 0 "1 proved" // stated ~> // kverify: in from: f32[R, 32] box(16, 32), out to: f32[R, 32] box(16, 32), requires R % 16 == 0 && R <= 65536, grid(R / 16) block(128) ~~ rows < 16 ~> rows < 16 || rows % 16 != 0
// twin 1 "the tensor map `from` of this launch is not the contract's" // stated ~> // kverify: in from: f32[R, 32] box(16, 32) stride(64, 1)
// twin 3 "could not rule out that the tensor map `from`" // stated ~> // kverify: in from: f32[R, 32] box(16, 32) ~~ k<<< ~> change(&from); k<<<
// twin 2 "needs a type, extents and a box" // stated ~> // kverify: in from: f32[R, 32]
#include <cuda.h>

#include "common.cuh"

// stated
__global__ void k(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to) {
  __shared__ __align__(128) float tile[16][32];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&to));
    init_gate(&full, 1);
    expect(&full, sizeof tile);
    fetch_box(tile, &from, 0, blockIdx.x * 16, &full);
  }
  __syncthreads();
  wait(&full, 0);
  for (int row = threadIdx.x / 32; row < 16; row += 4) tile[row][threadIdx.x % 32] *= 2;
  proxy_fence();
  __syncthreads();
  if (threadIdx.x == 0) {
    send_box(&to, 0, blockIdx.x * 16, tile);
    wait_for_sends();
  }
}

void change(CUtensorMap*);
float* somewhere(float*);

static CUtensorMap map_of(float* data, int rows) {
  CUtensorMap map;
  const cuuint64_t extents[] = {32, static_cast<cuuint64_t>(rows)}, strides[] = {128};
  const cuuint32_t box[] = {32, 16}, steps[] = {1, 1};
  if (cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, data, extents, strides, box, steps,
                             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS) abort();
  return map;
}

void run(int rows) {
  if (rows < 16 || rows > 65536) return;
  float *x, *y;
  cudaMalloc(&x, size_t{4} * rows * 32);
  cudaMalloc(&y, size_t{4} * rows * 32);
  CUtensorMap from = map_of(x, rows), to = map_of(y, rows);
  k<<<rows / 16, 128>>>(from, to);
}
