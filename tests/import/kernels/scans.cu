#include <cassert>

#include "twin.cuh"

// twin: ready; run:
// kverify: inout data: f32[64], shared dynamic_floats: f32[128], grid(1) block(64)
__global__ void scan_double_buffered(float* data) {
  extern __shared__ float dynamic_floats[];
  const int n = blockDim.x, id = threadIdx.x;
  int to = 0, from = 1;
  dynamic_floats[id] = data[id];
  __syncthreads();
  for (int offset = 1; offset < n; offset *= 2) {
    to = 1 - to;
    from = TWIN(1 - to, to);
    dynamic_floats[to * n + id] = dynamic_floats[from * n + id] + (id >= offset ? dynamic_floats[from * n + id - offset] : 0);
    __syncthreads();
  }
  data[id] = dynamic_floats[to * n + id];
}

// twin: race; run:
// kverify: in in: u32[64], out out: u32[64], grid(1) block(32)
__global__ void scan_up_and_down(unsigned* out, const unsigned* in) {
  constexpr int n = 64;
  __shared__ unsigned tree[n];
  const int id = threadIdx.x;
  int offset = 1;
  tree[2 * id] = in[2 * id];
  tree[2 * id + 1] = in[2 * id + 1];
  for (int active = n >> 1; active > 0; active >>= 1, offset *= 2) {
    __syncthreads();
    if (id < active) tree[offset * (2 * id + 2) - 1] += tree[offset * (2 * id + 1) - 1];
  }
  if (id == 0) tree[n - 1] = 0;
  for (int active = 1; active < n; active *= 2) {
    offset >>= 1;
    __syncthreads();
    if (id < active) {
      unsigned &left = tree[offset * (2 * id + 1) - 1], &right = tree[offset * (2 * id + 2) - 1];
      const unsigned carried = left;
      left = right;
      right += carried;
    }
  }
  TWIN(__syncthreads(), );
  out[id] = tree[id];
  out[id + n / 2] = tree[id + n / 2];
}

// twin: barrier; run: B=2
// kverify: inout data: u32[B * 64], requires B <= 65536, grid(B) block(64)
__global__ void scan_warps(unsigned* data) {
  const unsigned lane = threadIdx.x % 32;
  unsigned* mine = &data[blockIdx.x * blockDim.x + threadIdx.x];
  unsigned sum = *mine;
  for (unsigned gap = 1; gap < 32; gap <<= 1) {
    TWIN(, if (lane < gap) break);
    const unsigned before = __shfl_up_sync(0xffffffffu, sum, gap);
    if (lane >= gap) sum += before;
  }
  *mine = sum;
}

// twin: race; run: N=500 n=500
// kverify: in bytes: u8[N], inout bins: u32[256], requires n == N, grid(2) block(128)
__global__ void histogram_global(const unsigned char* bytes, long n, unsigned* bins) {
  int i = threadIdx.x + blockIdx.x * blockDim.x;
  const int stride = blockDim.x * gridDim.x;
  while (i < n) {
    TWIN(atomicAdd(&bins[bytes[i]], 1u), bins[bytes[i]]++);
    i += stride;
  }
}

// twin: race; run: N=300 words=300
// kverify: in data: u32[N], inout bins: u32[64], requires words == N, grid(2) block(64)
__global__ void histogram_shared(const unsigned* data, unsigned words, unsigned* bins) {
  __shared__ unsigned counts[64];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned at = __umul24(blockIdx.x, blockDim.x) + threadIdx.x; at < words; at += __umul24(blockDim.x, gridDim.x)) {
    const unsigned word = data[at];
    for (int shift = 2; shift < 32; shift += 8) atomicAdd(counts + ((word >> shift) & 0x3FU), 1u);
  }
  TWIN(__syncthreads(), );
  atomicAdd(bins + threadIdx.x, counts[63 - threadIdx.x]);
}

template <typename T>
__device__ inline void order(T& a, T& b, bool rising) {
  if ((a > b) == rising) {
    T spare = a;
    a = b;
    b = spare;
  }
}

// twin: race; run:
// kverify: inout keys: i32[32], grid(1) block(16)
__global__ void bitonic_sort(int* keys) {
  __shared__ int held[32];
  held[threadIdx.x] = keys[threadIdx.x];
  held[threadIdx.x + 16] = keys[threadIdx.x + 16];
  for (unsigned size = 2; size <= 32; size <<= 1) {
    const bool rising = (threadIdx.x & (size / 2)) == 0;
    for (unsigned stride = size / 2; stride > 0; stride >>= 1) {
      __syncthreads();
      const unsigned at = 2 * threadIdx.x - TWIN((threadIdx.x & (stride - 1)), threadIdx.x % 2);
      order(held[at], held[TWIN(at + stride, (at + stride) % 32)], rising);
    }
  }
  __syncthreads();
  keys[threadIdx.x] = held[threadIdx.x];
  keys[threadIdx.x + 16] = held[threadIdx.x + 16];
}

__device__ int first_at_least(const float* sorted, int count, float wanted) {
  for (int i = 0; TWIN(i < count, i <= count); i++) {
    if (sorted[i] >= wanted) return i;
  }
  return -1;
}

// twin: bounds; run: N=9 count=9
// kverify: in edges: f32[N], in x: f32[64], out bucket: i32[64], requires count == N, grid(1) block(64)
__global__ void bucketize(const float* edges, int count, const float* x, int* bucket) {
  bucket[threadIdx.x] = first_at_least(edges, count, x[threadIdx.x]);
}

// twin: assert; run: N=64 n=64
// kverify: inout data: i32[N], requires n == N && N % 2 == 0 && N <= 256, grid(1) block(128)
__global__ void reverse_in_place(int* data, int n) {
  assert(n % TWIN(2, 4) == 0);
  int *low = data + threadIdx.x, *high = data + n - 1 - threadIdx.x;
  if (low >= high) return;
  const int spare = *low;
  *low = *high;
  *high = spare;
}

// twin: bounds; run: B=3
// kverify: in in: i16[B * 32 * 4], out out: i32[B * 32], requires B <= 65536, grid(B) block(32)
__global__ void sum_runs(const short* in, int* out) {
  const int id = blockIdx.x * 32 + threadIdx.x;
  const short* next = in + 4 * id;
  int left = 4;
  unsigned sum = 0;
  do {
    sum += TWIN(*next++, *++next);
  } while (--left > 0);
  out[id] = sum;
}
