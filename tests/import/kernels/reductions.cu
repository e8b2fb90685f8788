#include <cooperative_groups.h>

#include "twin.cuh"

namespace cg = cooperative_groups;

constexpr int kBlock = 128;

// twin: barrier; run: B=3
// kverify: in in: f32[B * kBlock], out out: f32[B], requires B <= 65536, grid(B) block(kBlock)
__global__ void reduce_modulo(const float* in, float* out) {
  __shared__ float partial[kBlock];
  unsigned tid = threadIdx.x;
  partial[tid] = in[blockIdx.x * blockDim.x + tid];
  __syncthreads();
  for (unsigned s = 1; s < blockDim.x; s *= 2) {
    if (tid % (2 * s) == 0) {
      partial[tid] += partial[tid + s];
      TWIN(, __syncthreads());
    }
    TWIN(__syncthreads(), );
  }
  if (tid == 0) out[blockIdx.x] = partial[0];
}

// twin: race; run: B=2
// kverify: in in: f32[B * kBlock], out out: f32[B], requires B <= 65536, grid(B) block(kBlock)
__global__ void reduce_strided(const float* in, float* out) {
  __shared__ float partial[kBlock];
  partial[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  for (unsigned s = 1; s < blockDim.x; s <<= 1) {
    int index = 2 * s * threadIdx.x;
    if (index < blockDim.x) partial[index] += partial[index + s];
    TWIN(__syncthreads(), );
  }
  if (!threadIdx.x) out[blockIdx.x] = partial[0];
}

template <class T>
struct DynamicShared {
  __device__ operator T*() {
    extern __shared__ int dynamic_words[];
    return (T*)dynamic_words;
  }
};

// twin: ready; run: N=300 n=300
// kverify: in in: T[N], out out: T[ceil_div(N, kBlock)], shared dynamic_words: T[kBlock], requires n == N
// kverify: grid(ceil_div(N, kBlock)) block(kBlock)
template <class T>
__global__ void reduce_sequential(const T* in, T* out, unsigned n) {
  cg::thread_block block = cg::this_thread_block();
  T* partial = DynamicShared<T>();
  unsigned tid = block.thread_rank(), i = blockIdx.x * blockDim.x + tid;
  TWIN(partial[tid] = i < n ? in[i] : 0, if (i < n) partial[tid] = in[i]);
  cg::sync(block);
  for (unsigned s = blockDim.x / 2; s > 0; s >>= 1) {
    if (tid < s) partial[tid] += partial[tid + s];
    block.sync();
  }
  if (tid == 0) out[blockIdx.x] = partial[0];
}
template __global__ void reduce_sequential<float>(const float*, float*, unsigned);

// twin: bounds; run: N=700 n=700
// kverify: in in: f32[N], out out: f32[ceil_div(N, 256)], requires n == N, grid(ceil_div(N, 256)) block(128)
__global__ void reduce_two_loads(const float* in, float* out, unsigned n) {
  __shared__ float partial[kBlock];
  unsigned tid = threadIdx.x, i = blockIdx.x * (blockDim.x * 2) + tid;
  float sum = i < n ? in[i] : 0;
  if (TWIN(i + blockDim.x, i) < n) sum += in[i + blockDim.x];
  partial[tid] = sum;
  __syncthreads();
  unsigned s = blockDim.x;
  while (s >>= 1) {
    if (tid < s) partial[tid] = sum = sum + partial[tid + s];
    __syncthreads();
  }
  if (tid == 0) out[blockIdx.x] = sum;
}

__device__ void last_warp(volatile float* partial, unsigned tid) {
#pragma unroll
  for (int s = 32; s > 0; s /= 2) {
    const float sum = partial[tid] + partial[tid + s];
    TWIN(__syncwarp(), );
    partial[tid] = sum;
    TWIN(__syncwarp(), );
  }
}

// twin: race; run: N=900 n=900
// kverify: in in: f32[N], out out: f32[2], requires n == N, grid(2) block(BLOCK)
template <unsigned BLOCK>
__global__ void reduce_unrolled(const float* in, float* out, unsigned n) {
  __shared__ float partial[BLOCK];
  unsigned tid = threadIdx.x, i = blockIdx.x * BLOCK + tid;
  float sum = 0;
  while (i < n) {
    sum += in[i];
    i += BLOCK * gridDim.x;
  }
  partial[tid] = sum;
  __syncthreads();
  if (BLOCK >= 256) {
    if (tid < 128) partial[tid] += partial[tid + 128];
    __syncthreads();
  }
  if (BLOCK >= 128) {
    if (tid < 64) partial[tid] += partial[tid + 64];
    __syncthreads();
  }
  if (tid < 32) last_warp(partial, tid);
  if (tid == 0) out[blockIdx.x] = partial[0];
}
template __global__ void reduce_unrolled<128>(const float*, float*, unsigned);

__inline__ __device__ int warp_sum(int value) {
  for (int offset = warpSize / 2; offset > 0; offset /= 2) value += __shfl_down_sync(0xffffffff, (unsigned)value, offset);
  return value;
}

// twin: barrier; run: N=200 n=200
// kverify: in in: u8[N], inout total: i32[1], requires n == N, grid(ceil_div(N, kBlock)) block(kBlock)
__global__ void reduce_shuffle(const unsigned char* in, int* total, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  TWIN(, if (i >= n) return);
  const int sum = warp_sum(i < n ? in[i] : 0);
  if ((threadIdx.x & (warpSize - 1)) == 0) atomicAdd(total, sum);
}

struct Best {
  float value;
  int index;
};

__device__ Best better(const Best& a, const Best& b) {
  if (b.value > a.value) return b;
  return a;
}

// twin: race; run: ROWS=2 C=150 columns=150
// kverify: in logits: f32[ROWS, C], out winner: i32[ROWS], requires columns == C && C <= 65536 && ROWS <= 1024
// kverify: grid(ROWS) block(64)
__global__ void argmax(const float* logits, int* winner, int columns) {
  __shared__ Best best[64];
  const float* row = logits + blockIdx.x * columns;
  Best mine = {-1e30f, -1};
  for (int c = threadIdx.x; c < columns; c += 64) mine = better(mine, Best{row[c], c});
  best[threadIdx.x] = mine;
  for (int half = 32; half >= 1; half >>= 1) {
    __syncthreads();
    if (threadIdx.x < half) best[threadIdx.x] = better(best[threadIdx.x], best[threadIdx.x + half]);
  }
  if (threadIdx.x == TWIN(0, 1)) winner[blockIdx.x] = best->index;
}

// twin: race; run: N=333 n=333
// kverify: in a: f32[N], in b: f32[N], out result: f32[1], requires n == N, grid(1) block(kBlock)
__global__ void dot_product(const float* a, const float* b, float* result, int n) {
  __shared__ float lanes[kBlock / 32];
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += kBlock) sum += a[i] * b[i];
  for (int mask = 16; mask; mask >>= 1) sum += warp.shfl_xor(sum, mask);
  if (TWIN(warp.thread_rank() == 0, true)) lanes[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  sum = 0;
  for (float part : lanes) sum += part;
  *result = sum;
}
