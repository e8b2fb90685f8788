#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "twin.cuh"

#define THREADS 128

// twin: bounds; run: N=300 n=300
// kverify: in x: f32[N], inout y: f32[N], requires n == N, grid(ceil_div(N, THREADS)) block(THREADS)
__global__ void saxpy(int n, float a, const float* __restrict__ x, float* __restrict__ y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (TWIN(i < n, i <= n)) y[i] = a * x[i] + y[i];
}

// twin: race; run: N=1500 n=1500
// kverify: inout data: f32[N], requires n == N, grid(4) block(THREADS)
__global__ void relu_grid_stride(float* data, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += TWIN(blockDim.x * gridDim.x, blockDim.x)) {
    data[i] = fmaxf(data[i], 0.0f);
  }
}

// twin: alignment; run: N=200 quads=200
// kverify: in a: f32[4 * N + 4], out b: f32[4 * N], requires quads == N, grid(ceil_div(N, THREADS)) block(THREADS)
__global__ void scale_float4(const float* a, float* b, float factor, int quads) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  if (i >= quads) return;
  float4 v = reinterpret_cast<const float4*>(a + TWIN(0, 1))[i];
  v.x *= factor;
  v.y *= factor;
  v.z *= factor;
  v.w *= factor;
  reinterpret_cast<float4*>(b)[i] = v;
}

__device__ __forceinline__ float silu(float x) { return x / (1.0f + expf(-x)); }

// twin: coverage; run: ROWS=3 D=200 d=200
// kverify: in input: f16[ROWS, 2 * D], out out: f16[ROWS, D], requires d == D && D <= 16384
// kverify: requires ROWS <= 4096, grid(ROWS) block(THREADS)
__global__ void silu_and_mul(half* out, const half* input, const int d) {
  const int64_t token = blockIdx.x;
  for (int64_t i = threadIdx.x; i < TWIN(d, d - 1); i += blockDim.x) {
    const float gate = __half2float(input[token * 2 * d + i]);
    const float up = __half2float(input[token * 2 * d + d + i]);
    out[token * d + i] = __float2half(silu(gate) * up);
  }
}

// twin: bounds; run: N=100 pairs=100
// kverify: in a: f16[2 * N], inout b: f16[2 * N], requires pairs == N, grid(ceil_div(N, THREADS)) block(THREADS)
__global__ void add_half2(const half* a, half* b, int pairs) {
  int i = threadIdx.x + blockIdx.x * blockDim.x;
  if (i < TWIN(pairs, 2 * (long)pairs)) ((half2*)b)[i] = __hadd2(((const half2*)a)[i], ((half2*)b)[i]);
}

enum Activation { kIdentity, kRelu, kLeaky, kClip, kClipToo };

// twin: ready; run: N=200 n=200 kind=3
// kverify: inout x: f32[N], requires n == N, grid(ceil_div(N, THREADS)) block(THREADS)
__global__ void activate(float* x, int n, int kind) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float value = x[i], result;
  switch (kind) {
    case kLeaky:
      result = value < 0 ? 0.125f * value : value;
      break;
    case kClip:
    case kClipToo:
      value = fminf(value, 1.0f);
    case kRelu:
      result = fmaxf(value, 0.0f);
      break;
    TWIN(default, case kIdentity):
      result = value;
  }
  x[i] = result;
}

struct Particle {
  float3 position;
  int bounces;
  __device__ void move(float3 by) {
    position.x += by.x;
    position.y += by.y;
    position.z += by.z;
  }
};

__device__ void bounce(Particle& p) {
  if (p.position.y >= 0) return;
  p.position.y = -p.position.y;
  p.bounces ^= 1;
}

// twin: race; run: N=70 count=70
// kverify: inout particles: Particle[N], in velocity: float3[N], requires count == N
// kverify: grid(ceil_div(N, 64)) block(64)
__global__ void step_particles(Particle* particles, const float3* velocity, int count) {
  int id = blockIdx.x * 64 + threadIdx.x;
  if (id < count) {
    Particle p = particles[id];
    p.move(velocity[id]);
    bounce(p);
    particles[TWIN(id, id / 2)] = p;
  }
}

// twin: bounds; run: H=9 W=21 height=9 width=21
// kverify: in rgba: u8[H, W, 4], out grey: u8[H, W], requires width == W && height == H && W <= 8192 && H <= 8192
// kverify: grid(ceil_div(W, 16), ceil_div(H, 8)) block(16, 8)
__global__ void to_grey(const uchar4* rgba, unsigned char* grey, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (TWIN(x >= width || y >= height, x >= width && y >= height)) return;
  uchar4 pixel = rgba[y * width + x];
  grey[y * width + x] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
}

// twin: bounds; run: N=100 n=100
// kverify: in x: f32[N], out d: f32[N], requires n == N, grid(ceil_div(N, THREADS)) block(THREADS)
__global__ void difference(const float* x, float* d, int n) {
  auto i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) d[i] = TWIN(i >= 1, i - 1 >= 0) ? x[i] - x[i - 1] : x[i];
}
