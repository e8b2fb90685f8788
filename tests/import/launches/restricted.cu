// Barriers and fences do not order accesses through a `__restrict__` pointer, or reads through the read-only cache.
#include <cuda_bf16.h>

static int* cells(size_t count) {
  int* made;
  cudaMalloc(&made, count * sizeof(int));
  return made;
}

#define KERNEL(name)                                                                      \
  __global__ void name(int* __restrict__ a, int* b, int n);                               \
  void run_##name(int n) {                                                                \
    if (n > 0 && n <= 512) name<<<2, 64>>>(cells(1024), cells(1024), n); \
  }                                                                                       \
  __global__ void name(int* __restrict__ a, int* b, int n)
#define ID (blockIdx.x * 64 + threadIdx.x)

// expect: race | while its pointer is `__restrict__`
KERNEL(written_then_read) {
  a[ID] = 1;
  __syncthreads();
  b[ID] = a[ID ^ 1];
}

// expect: race | while its pointer is `__restrict__`
KERNEL(read_then_written) {
  const int next = a[ID ^ 1];
  __syncwarp();
  a[ID] = next;
}

// expect: race | while its pointer is `__restrict__`
KERNEL(written_twice) {
  for (int i = 0; i < 2; ++i) {
    if (threadIdx.x == i) a[blockIdx.x] = i;
    __syncthreads();
  }
}

// expect: race | while its pointer is `__restrict__`
KERNEL(counted_then_read) {
  atomicAdd(a + blockIdx.x, 1);
  __syncthreads();
  b[ID] = a[blockIdx.x];
}

// expect: race | while its pointer is `__restrict__`
KERNEL(one_lane_of_vector) {
  reinterpret_cast<int4*>(a)[ID] = {};
  __syncthreads();
  b[ID] = a[(ID ^ 1) * 4 + 3];
}

// expect: race | while its pointer is `__restrict__`
KERNEL(behind_a_return) {
  if (n < 7) return;
  a[ID] = 1;
  __syncthreads();
  for (int i = 0; i < 9; ++i) {
    if (i == n) return;
    b[ID] = a[i == 8 ? ID ^ 1 : ID];
  }
}

// expect: race
KERNEL(race_before_a_return) {
  b[0] = 1;
  if (n > 0) return;
  a[ID] = 1;
  __syncthreads();
  a[ID] = 2;
}

// expect: unknown | threads may share cells of `a`
KERNEL(at_an_exchanged_place) {
  __shared__ int at[64];
  at[threadIdx.x] = ID;
  a[ID] = 1;
  __syncthreads();
  b[ID] = a[at[63 - threadIdx.x]];
}

// expect: unknown | depends on others
KERNEL(under_an_exchanged_condition) {
  a[ID] = 1;
  if (__syncthreads_or(n > 4)) b[ID] = a[ID ^ 1];
}

// expect: proved
KERNEL(own_cells) {
  __shared__ int top;
  int* row = a + blockIdx.x * 512;
  if (blockIdx.x >= n) return;
  for (int i = threadIdx.x; i < n; i += 64) row[i] = i;
  if (threadIdx.x == 0) top = row[0];
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += 64) {
    if (row[i] > top) row[i] = top;
  }
}

// expect: proved
KERNEL(own_cell_in_loop) {
  for (int i = 0; i < n; ++i) {
    a[ID] ^= b[i];
    __syncthreads();
  }
}

// expect: proved
KERNEL(one_writer_a_row) {
  for (int row = blockIdx.x; row < n; row += 2) {
    const int count = __syncthreads_count(b[ID] > row);
    if (threadIdx.x == 0) a[row] = count;
  }
}

__device__ int mirror(int* __restrict__ s, unsigned from) {
  s[threadIdx.x] = 1;
  __syncthreads();
  return s[from];
}

// expect: race | a cell of `s`
KERNEL(shared_with_others) {
  __shared__ int s[64];
  a[ID] = mirror(s, blockIdx.x == 1 ? 0 : threadIdx.x);
}

// expect: proved
KERNEL(shared_but_own) {
  __shared__ int s[64];
  a[ID] = mirror(s, threadIdx.x);
}

__device__ void publish(int* __restrict__ data, int* flag) {
  *data = 1;
  __threadfence();
  atomicExch(flag, 1);
}

// expect: unknown | `__restrict__`
// kverify: requires flag[0] == 0
__global__ void published(int* data, int* flag) {
  if (blockIdx.x == 0) {
    publish(data, flag);
  } else if (atomicAdd(flag, 0) == 1) {
    __threadfence();
    data[1] = data[0];
  }
}
void run_published() { published<<<2, 1>>>(cells(2), cells(1)); }

struct Pair {
  int* __restrict__ to;
  int* __restrict__ from;
};

// expect: race | a cell of `p_to`
__global__ void member_shared(Pair p) {
  p.to[threadIdx.x] = 1;
  __syncthreads();
  p.from[threadIdx.x] = p.to[threadIdx.x ^ 1];
}
void run_member_shared() { member_shared<<<1, 64>>>({cells(64), cells(64)}); }

// expect: unknown | although one is `__restrict__`
__global__ void members_overlap(Pair p) {
  p.to[threadIdx.x] = 1;
  p.to[threadIdx.x + 64] = p.from[threadIdx.x];
}
void run_members_overlap() {
  int* both = cells(128);
  members_overlap<<<1, 64>>>({both, both});
}

struct Cursor {
  int* __restrict__ at;
  __device__ explicit Cursor(int* start) : at(start) {}
};

// expect: unknown | a `__restrict__` pointer into `b` beside another one
KERNEL(member_of_local) {
  const Cursor cursor(b);
  b[ID] = 1;
  a[ID] = cursor.at[ID];
}

// expect: proved
__global__ void members_apart(Pair p) {
  const auto copy = [=](unsigned i) { p.to[i] ^= p.from[i]; };
  copy(threadIdx.x);
  __syncthreads();
  const Cursor cursor(p.to);
  cursor.at[threadIdx.x] ^= 1;
}
void run_members_apart() { members_apart<<<1, 64>>>({cells(64), cells(64)}); }

// expect: unknown | `b` is read as if it were constant
KERNEL(cached) {
  b[ID] = 1;
  __syncthreads();
  a[ID] = __ldg(b + (ID ^ 1));
}

// expect: proved
KERNEL(coherent_hints) {
  b[ID] = 1;
  __syncthreads();
  a[ID] = __ldcs(b + (ID ^ 1)) ^ __ldcg(b + ID) ^ __ldca(b + ID) ^ __ldlu(b + ID) ^ __ldcv(b + ID);
}

// expect: unknown | read as if it were constant
KERNEL(hint_in_place) {
  __nv_bfloat16* x = reinterpret_cast<__nv_bfloat16*>(b);
  for (int i = ID; i < n; i += 128) x[i] = __hneg(__ldcs(x + i));
}

// expect: race | while its pointer is `__restrict__`
KERNEL(read_with_hint) {
  a[ID] = 1;
  __syncthreads();
  b[ID] = __ldcg(a + (ID ^ 1));
}

// expect: race | while its pointer is `__restrict__`
KERNEL(through_integer) {
  *(int*)((size_t)a + 4 * ID) = 1;
  __syncthreads();
  b[ID] = a[ID ^ 1];
}

// expect: race | while its pointer is `__restrict__`
KERNEL(through_memory) {
  int* halves[2] = {a, a + 512};
  halves[n & 1][ID] = 1;
  __syncthreads();
  b[ID] = halves[n & 1][ID ^ 1];
}

// expect: unknown | threads may share cells of `a`
KERNEL(overwritten_at_exchanged_place) {
  a[ID] = 1;
  __syncwarp();
  a[__shfl_xor_sync(~0U, ID, 1)] = 2;
}

// expect: proved
KERNEL(scattered_in_loop) {
  for (int i = 0; i < 2; ++i) {
    a[i * 128 + __shfl_xor_sync(~0U, ID, 1)] = 2;
    __syncthreads();
  }
}
