// Faults that a near reading of C++, PTX or the runtime would miss.
static void* memory(size_t bytes) {
  void* made;
  cudaMalloc(&made, bytes);
  return made;
}
#define RUN(kernel) \
  void run_##kernel() { kernel<<<1, 32>>>((float*)memory(4096)); }

struct Two {
  int a, b;
};
// expect: assert | this address is no multiple of
__global__ void plain_struct(float* a) {
  __shared__ __align__(16) char bytes[512];
  *(Two*)&bytes[1 + 8 * threadIdx.x] = Two{1, 2};
}
RUN(plain_struct);

struct Padded {
  __device__ Padded() {}
  float x[7];
  char last;
};
// expect: alignment
__global__ void in_padded_class(float* a) { *(float4*)&((Padded*)a)[threadIdx.x].x[1] = float4{}; }
RUN(in_padded_class);

struct __attribute__((packed)) Packed {
  char first;
  int count;
  float x[8];
};
// expect: assert | this address is no multiple of
__global__ void cast_in_packed(float* a) {
  if (threadIdx.x == 0) *(float4*)&((Packed*)a)->x[0] = float4{};
}
RUN(cast_in_packed);

// expect: proved
__global__ void packed_members(float* a) {
  Packed& own = ((Packed*)a)[threadIdx.x];
  own.count = 1;
  own.x[1] = 2;
}
RUN(packed_members);

// expect: unknown | may not lie at the multiple of 16 bytes | __align__(16)
__global__ void beside_odd_size(float* a) {
  __shared__ float other[1], tile[128];
  *(float4*)&tile[4 * threadIdx.x] = float4{};
  if (threadIdx.x == 0) other[0] = 0;
}
RUN(beside_odd_size);

// expect: proved
__global__ void declared_aligned(float* a) {
  __shared__ float other[1];
  __shared__ __align__(16) float tile[128];
  *(float4*)&tile[4 * threadIdx.x] = float4{};
  if (threadIdx.x == 0) other[0] = 0;
}
RUN(declared_aligned);

// expect: proved
__global__ void beside_whole_vectors(float* a) {
  __shared__ float other[4], tile[128];
  *(float4*)&tile[4 * threadIdx.x] = float4{};
  if (threadIdx.x == 0) other[0] = 0;
}
RUN(beside_whole_vectors);

__device__ char flag;
__device__ float results[128];
// expect: unknown | may not lie at the multiple of 16 bytes
__global__ void variable_beside_odd_size(float* a) { *(float4*)&results[4 * threadIdx.x] = float4{}; }
RUN(variable_beside_odd_size);

struct Cursor {
  mutable int at;
};
__device__ const Cursor cursor = {0};
// expect: bounds
__global__ void mutable_member(float* a) {
  if (threadIdx.x == 0) a[cursor.at] = 0;
}
RUN(mutable_member);

// expect: unknown | race
__global__ void approximate_quotient(float* a) {
  float r;
  asm("div.approx.f32 %0, %1, %2;" : "=f"(r) : "f"(1.f), "f"(1e38f));
  if (r == 0) a[0] = threadIdx.x;
}
RUN(approximate_quotient);

// expect: unknown | race
__global__ void flushed_sum(float* a) {
  float r;
  asm("add.ftz.f32 %0, %1, %2;" : "=f"(r) : "f"(1e-40f), "f"(1e-40f));
  if (r == 0) a[0] = threadIdx.x;
}
RUN(flushed_sum);

// expect: unknown | race
__global__ void fast_quotient(float* a) {
  if (__fdividef(1.f, 1e38f) == 0) a[0] = threadIdx.x;
}
RUN(fast_quotient);

// expect: race
__global__ void flushed_maximum(float* a) {
  float r;
  asm("max.ftz.f32 %0, %1, %2;" : "=f"(r) : "f"(1e-40f), "f"(0.f));
  if (r == 0) a[0] = threadIdx.x;
}
RUN(flushed_maximum);

// expect: ready
__global__ void after_its_block(float* a) {
  float* kept;
  {
    float local[2] = {};
    kept = local;
  }
  a[threadIdx.x] = kept[threadIdx.x % 2];
}
RUN(after_its_block);

// expect: proved
__global__ void within_its_block(float* a) {
  for (int i = 0; i < 4; ++i) {
    float local[2] = {};
    float* kept = local;
    if (i == 2) continue;
    a[threadIdx.x] += kept[threadIdx.x % 2];
  }
}
RUN(within_its_block);

// expect: unknown | atomic operations of different sizes
__global__ void mixed_atomics(float* a) {
  if (threadIdx.x > 0) atomicAdd((int*)a + 1, 1);
  if (threadIdx.x == 0) atomicAdd((unsigned long long*)a, 1);
}
RUN(mixed_atomics);

// expect: proved
__global__ void atomics_side_by_side(float* a) {
  atomicAdd((int*)a + 2, 1);
  atomicAdd((unsigned long long*)a, 1);
}
RUN(atomics_side_by_side);

// expect: bounds
__global__ void freed(float* a) { a[threadIdx.x] = 0; }
void run_freed() {
  auto* a = (float*)memory(128);
  cudaFree(a);
  freed<<<1, 32>>>(a);
}

// expect: bounds
__global__ void freed_in_loop(float* a) { a[threadIdx.x] = 0; }
void run_freed_in_loop() {
  auto* a = (float*)memory(128);
  for (int i = 0; i < 100; ++i) {
    freed_in_loop<<<1, 32>>>(a);
    cudaFree(a);
  }
}

// expect: proved
__global__ void freed_on_failure(float* a) { a[threadIdx.x] = 0; }
static bool clear(float* a) {
  if (cudaMemset(a, 0, 128) == cudaSuccess) return true;
  cudaFree(a);
  return false;
}
void run_freed_on_failure() {
  auto* a = (float*)memory(128);
  if (!clear(a)) return;
  freed_on_failure<<<1, 32>>>(a);
  cudaFree(a);
}

// expect: barrier
__global__ void no_bytes(float* a) {
  if (a == nullptr && threadIdx.x == 0) __syncthreads();
}
void run_no_bytes() { no_bytes<<<1, 32>>>((float*)memory(0)); }

// expect: proved
// kverify: out a: i32[1], grid(1) block(1), ensures a[0] == 1
template <class T>
__global__ void specialised(int* a) {
  a[0] = 1;
}
template __global__ void specialised<int>(int*);

// expect: unknown | an explicit specialisation with no contract
template <>
__global__ void specialised<char>(int* a) {
  a[0] = 2;
}
void run_specialised() { specialised<char><<<1, 1>>>((int*)memory(4)); }

// expect: ensures
// kverify: out a: i32[1], grid(1) block(1), ensures a[0] == 1
template <>
__global__ void specialised<short>(int* a) {
  a[0] = 2;
}
