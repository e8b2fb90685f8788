#include <cuda_fp16.h>
#include <float.h>
#include <stdint.h>

#include "twin.cuh"

#define WARP_SIZE 32
#define FULL_MASK 0xffffffff

struct Sum {
  __device__ float operator()(float a, float b) const { return a + b; }
};
struct Max {
  __device__ float operator()(float a, float b) const { return a > b ? a : b; }
};

template <class Op>
static __device__ __forceinline__ float warp_reduce(float x, Op op = Op()) {
#pragma unroll
  for (int mask = WARP_SIZE / 2; mask > 0; mask >>= 1) x = op(x, __shfl_xor_sync(FULL_MASK, x, mask, WARP_SIZE));
  return x;
}

template <class Op, bool kFenced = true>
static __device__ float block_reduce(float x, float neutral) {
  static __shared__ float of_warps[WARP_SIZE];
  const int lane = threadIdx.x % WARP_SIZE, warp = threadIdx.x / WARP_SIZE;
  x = warp_reduce<Op>(x);
  if constexpr (kFenced) __syncthreads();
  if (lane == 0) of_warps[warp] = x;
  __syncthreads();
  return warp_reduce<Op>(lane < blockDim.x / WARP_SIZE ? of_warps[lane] : neutral);
}

// twin: race; run: T=2 H=100 hidden=100
// kverify: in input: scalar_t[T, H], in weight: scalar_t[H], out out: scalar_t[T, H], requires hidden == H
// kverify: requires H <= 16384 && T <= 65536, grid(T) block(64)
template <typename scalar_t>
__global__ void rms_norm(scalar_t* __restrict__ out, const scalar_t* __restrict__ input, const scalar_t* weight,
                         const int hidden) {
  __shared__ float scale;
  float squares = 0.0f;
  for (int i = threadIdx.x; i < hidden; i += blockDim.x) {
    const float x = (float)input[blockIdx.x * hidden + i];
    squares += x * x;
  }
  squares = block_reduce<Sum>(squares, 0);
  if (threadIdx.x == 0) scale = rsqrtf(squares / hidden + 1e-5f);
  TWIN(__syncthreads(), );
  for (int i = threadIdx.x; i < hidden; i += blockDim.x) {
    out[blockIdx.x * hidden + i] = (scalar_t)((float)input[blockIdx.x * hidden + i] * scale * (float)weight[i]);
  }
}
template __global__ void rms_norm<half>(half*, const half*, const half*, int);

// twin: race; run: T=2 C=90 channels=90
// kverify: inout x: f32[T, C], requires channels == C && C <= 16384 && T <= 65536, grid(T) block(64)
__global__ void layer_norm(float* x, int channels) {
  x += (int64_t)blockIdx.x * channels;
  float2 moments = make_float2(0.f, 0.f);
  for (int c = threadIdx.x; c < channels; c += 64) {
    moments.x += x[c];
    moments.y += x[c] * x[c];
  }
  const float mean = block_reduce<Sum, TWIN(true, false)>(moments.x, 0) / channels;
  const float variance = block_reduce<Sum, TWIN(true, false)>(moments.y, 0) / channels - mean * mean;
  for (int c = threadIdx.x; c < channels; c += 64) x[c] = (x[c] - mean) / sqrtf(variance + 1e-5f);
}

// twin: barrier; run: R=2 C=50 columns=50
// kverify: in x: f32[R, C], out y: f32[R, C], requires columns == C && C <= 16384 && R <= 65536, grid(R) block(64)
__global__ void softmax_rows(const float* x, float* y, const int columns) {
  const int start = blockIdx.x * columns;
  TWIN(, if (threadIdx.x >= columns) return);
  float largest = -FLT_MAX, total = 0;
  for (int c = threadIdx.x; c < columns; c += blockDim.x) largest = fmaxf(largest, x[start + c]);
  largest = block_reduce<Max>(largest, -FLT_MAX);
  for (int c = threadIdx.x; c < columns; c += blockDim.x) total += expf(x[start + c] - largest);
  total = block_reduce<Sum>(total, 0);
  for (int c = threadIdx.x; c < columns; c += blockDim.x) y[start + c] = expf(x[start + c] - largest) / total;
}

// twin: ready; run: R=2 C=100 columns=100
// kverify: inout x: f32[R, C], requires columns == C && C <= 128 && R <= 65536, grid(R) block(WARP_SIZE)
__global__ void softmax_in_registers(float* x, int columns) {
  float* row = x + blockIdx.x * columns;
  float held[4], total = 0;
  for (int i = 0; i < 4; ++i) {
    const int c = i * WARP_SIZE + threadIdx.x;
    if (c < columns) {
      held[i] = expf(row[c]);
    } else {
      TWIN(held[i] = 0, );
    }
  }
  for (int i = 0; i < 4; ++i) total += held[i];
  total = warp_reduce<Sum>(total);
  for (int i = 0; i < 4; ++i) {
    const int c = i * WARP_SIZE + threadIdx.x;
    if (c >= columns) break;
    row[c] = held[i] / total;
  }
}

template <bool kHalves>
inline __device__ void rotate(float* head, int pair, int pairs, float angle) {
  int first, second;
  if (kHalves) {
    first = pair;
    second = TWIN(pairs, pairs - 1) + pair;
  } else {
    first = 2 * pair;
    second = first + 1;
  }
  const float x = head[first], y = head[second];
  head[first] = x * cosf(angle) - y * sinf(angle);
  head[second] = y * cosf(angle) + x * sinf(angle);
}

// twin: race; run: T=3
// kverify: in positions: i64[T], inout query: f32[T, 4, 32], requires T <= 65536, grid(T) block(32)
__global__ void rotary(const int64_t* __restrict__ positions, float* query) {
  constexpr int heads = 4, head_size = 32, pairs = head_size / 2;
  const int64_t position = positions[blockIdx.x];
  for (int i = threadIdx.x; i < heads * pairs; i += blockDim.x) {
    const float angle = position % 64 * powf(10000.0f, -2.0f * (i % pairs) / head_size);
    rotate<true>(query + (blockIdx.x * heads + i / pairs) * head_size, i % pairs, pairs, angle);
  }
}

typedef struct {
  half scale;
  uint8_t nibbles[16];
} Block4;

// twin: coverage; run: N=5 blocks=5
// kverify: in packed: u8[18 * N], out y: f32[32 * N], requires blocks == N && N <= 1000000
// kverify: grid(ceil_div(N, 4)) block(64)
__global__ void dequantize_4bit(const void* __restrict__ packed, float* __restrict__ y, const int blocks) {
  const int index = blockIdx.x * 4 + threadIdx.x / 16, j = threadIdx.x % 16;
  if (index >= blocks) return;
  const Block4* block = (const Block4*)packed + index;
  const float scale = block->scale;
  y[32 * index + j] = ((block->nibbles[j] & 0xF) - 8) * scale;
  TWIN(y[32 * index + j + 16], y[32 * index + j]) = ((block->nibbles[j] >> 4) - 8) * scale;
}

union Packed {
  uint32_t word;
  int8_t bytes[4];
};

// twin: bounds; run: N=70 words=70
// kverify: in q: u32[N], in scales: f32[ceil_div(N, 8)], out y: f32[4 * N], requires words == N && N <= 1000000
// kverify: grid(ceil_div(N, 64)) block(64)
__global__ void dequantize_8bit(const uint32_t* q, const float* scales, float4* y, int words) {
  const int i = blockDim.x * blockIdx.x + threadIdx.x;
  if (i >= words) return;
  Packed packed;
  packed.word = __ldg(&q[i]);
  const float scale = scales[i >> TWIN(3, 2)];
  y[i] = make_float4(packed.bytes[0] * scale, packed.bytes[1] * scale, packed.bytes[2] * scale, packed.bytes[3] * scale);
}

// twin: race; run: B=3
// kverify: in x: f32[B, 32], out q: i8[B, 32], out scales: f32[B], requires B <= 65536, grid(B) block(32)
__global__ void quantize_8bit(const float* x, int8_t* q, float* scales) {
  const int i = blockIdx.x * 32 + threadIdx.x;
  const float scale = warp_reduce<Max>(fabsf(x[i])) / 127;
  q[i] = scale == 0.0f ? 0 : roundf(x[i] / scale);
  if (threadIdx.x > 0) return;
  scales[TWIN(blockIdx.x, 0)] = scale;
}

// twin: bounds; run: T=3 V=200 D=40 width=40
// kverify: in tokens: i32[T], in table: f32[V, D], out y: f32[T, D], requires width == D && D <= 8192 && T <= 65536
// kverify: requires forall t in 0..T: 0 <= tokens[t] && tokens[t] < V
// kverify: grid(T) block(32)
__global__ void embedding(const int* tokens, const float* table, float* y, int width) {
  const float* row = table + (int64_t)(tokens[blockIdx.x] + TWIN(0, 1L)) * width;
  for (int d = threadIdx.x; d < width; d += blockDim.x) y[blockIdx.x * width + d] = row[d];
}

template <typename T, int N>
struct alignas(sizeof(T) * N) Pack {
  T items[N];
  __device__ T& operator[](int i) { return items[i]; }
};

// twin: alignment; run: N=40 packs=40
// kverify: inout x: f16[8 * N + 8], in residual: f16[8 * N], requires packs == N && N <= 1000000
// kverify: grid(ceil_div(N, 32)) block(32)
__global__ void add_residual(half* x, const half* residual, int packs) {
  using Eight = Pack<half, 8>;
  const int i = blockIdx.x * 32 + threadIdx.x;
  if (i >= packs) return;
  Eight& target = *reinterpret_cast<Eight*>(x + 8 * i + TWIN(0, 4));
  Eight sum = target, other = reinterpret_cast<const Eight*>(residual)[i];
  for (int k = 0; k < 8; ++k) sum[k] = __hadd(sum[k], other[k]);
  target = sum;
}
