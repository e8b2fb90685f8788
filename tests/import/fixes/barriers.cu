// Each kernel lacks barriers. barriers.fixed.cu is what --fix makes of this file.
__global__ void reverse(float* a) {
  __shared__ float tile[64];
  tile[threadIdx.x] = a[threadIdx.x];  // staged
  // The comment of the next statement.
  a[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void reverse_rows(float* a, int rows) {
  __shared__ float tile[64];
  for (int row = 0; row < rows; ++row) {
    tile[threadIdx.x] = a[row * 64 + (int)threadIdx.x];
#pragma unroll
    for (int i = 0; i < 2; ++i) a[row * 64 + (int)threadIdx.x] += tile[63 - threadIdx.x];
  }
}

__global__ void braceless(float* a) {
  __shared__ float tile[64];
  for (int step = 0; step < 4; ++step)
    if (threadIdx.x == step) tile[0] = a[step];
}

#define STAGE(value) tile[threadIdx.x] = (value)

__global__ void by_macro(float* a) {
  __shared__ float tile[64];
  const char* text = "} /* ;"; STAGE(a[threadIdx.x]); a[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void first_warp(float* a) {
  __shared__ float tile[32];
  if (threadIdx.x < 32) {
    tile[threadIdx.x] = a[threadIdx.x];
    a[threadIdx.x] = tile[31 - threadIdx.x];
  }
}

__device__ float broadcast(float value) {
  __shared__ float cell;
  if (threadIdx.x == 0) cell = value;
  __syncthreads();
  return cell;
}

__global__ void twice(float* a) {
  const float first = broadcast(a[threadIdx.x]);
  const float second = broadcast(first + 1);
  a[threadIdx.x] = second;
}

// A barrier in either helper would not be reached by all threads of `few`.
__device__ void put(float* tile, float value) { tile[threadIdx.x] = value; }
__device__ float get(const float* tile) { return tile[threadIdx.x ^ 32]; }

__global__ void many(float* a) {
  __shared__ float tile[64];
  put(tile, a[threadIdx.x]);
  a[threadIdx.x] = get(tile);
}

__global__ void few(float* a) {
  if (threadIdx.x == 0) put(a, get(a));
}

__global__ void also_unbounded(float* a, int width) {
  __shared__ float tile[64];
  tile[threadIdx.x] = 1;
  a[(int)threadIdx.x * width] = tile[63 - threadIdx.x];
}
