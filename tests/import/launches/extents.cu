// No comment gives a grid or a block.
static float* floats(size_t count) {
  float* memory;
  cudaMalloc(&memory, count * sizeof(float));
  return memory;
}

// expect: proved | inout a: f32[100]
__global__ void fits(float* a, int n) {
  if (threadIdx.x < n) a[threadIdx.x] = 0;
}
void run_fits() { fits<<<1, 128>>>(floats(100), 100); }

// expect: bounds | a[100]
__global__ void overruns(float* a, int n) {
  if (threadIdx.x <= n) a[threadIdx.x] = 0;
}
void run_overruns() { overruns<<<1, 128>>>(floats(100), 100); }

// expect: proved
__global__ void any_count(float* a, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) a[i] = 0;
}
void run_any_count(int n) {
  if (n > 0) any_count<<<(n + 255) / 256, 256>>>(floats(n), n);
}

// expect: proved
__global__ void backwards(float* a) { a[int(threadIdx.x) - 8] = 0; }
void run_backwards() { backwards<<<1, 32>>>(floats(32) + 8); }

// expect: bounds
__global__ void from_the_middle(float* a) { a[threadIdx.x] = 0; }
void run_from_the_middle() { from_the_middle<<<1, 32>>>(floats(32) + 8); }

// expect: alignment
__global__ void misaligned(float* a) { reinterpret_cast<float4*>(a)[threadIdx.x] = float4{}; }
void run_misaligned() { misaligned<<<1, 8>>>(floats(64) + 1); }

// expect: proved
__global__ void enough_shared() {
  extern __shared__ float cells[];
  cells[threadIdx.x] = 0;
}
void run_enough_shared(int threads) { enough_shared<<<1, threads, threads * sizeof(float)>>>(); }

// expect: bounds
__global__ void bytes_for_floats() {
  extern __shared__ float cells[];
  cells[threadIdx.x] = 0;
}
void run_bytes_for_floats(int threads) { bytes_for_floats<<<1, threads, threads>>>(); }

// expect: bounds
__global__ void no_shared() {
  extern __shared__ float cells[];
  cells[threadIdx.x] = 0;
}
void run_no_shared() { no_shared<<<1, 32>>>(); }

// expect: unknown | nothing gives the extents of `a`
__global__ void out_of_sight(float* a) { a[threadIdx.x] = 0; }
void run_out_of_sight(float* a) { out_of_sight<<<1, 32>>>(a); }

// expect: proved | out a: f32[threads]
// kverify: out a: f32[blockDim.x]
__global__ void stated(float* a) { a[threadIdx.x] = 0; }
void run_stated(float* a, int threads) { stated<<<1, threads>>>(a); }

// expect: launch | less memory than the contract states
// kverify: inout a: f32[n], requires n >= 0
__global__ void stated_and_smaller(float* a, int n) {
  if (threadIdx.x < n) a[threadIdx.x] = 0;
}
void run_stated_and_smaller() { stated_and_smaller<<<1, 32>>>(floats(16), 32); }

// expect: coverage | bytes_tail
// kverify: out bytes: u8[n], requires n >= 0 && n <= 128
__global__ void wide_stores(void* bytes, int n) {
  if (threadIdx.x < n / 4) static_cast<unsigned*>(bytes)[threadIdx.x] = 0;
}
void run_wide_stores(void* bytes, int n) { wide_stores<<<1, 32>>>(bytes, n); }

// The clause counts from the pointer, not from the start of its allocation.
// expect: bounds
// kverify: requires at[1] == 0
__global__ void required_cell(const int* at, float* a) { a[at[0]] = 0; }
void run_required_cell() { required_cell<<<1, 1>>>(reinterpret_cast<int*>(floats(4)) + 1, floats(1)); }

// expect: unknown | outside its allocation
// kverify: requires a[0] >= 0
__global__ void clause_before(const int* a) { int first = a[threadIdx.x]; }
void run_clause_before() { clause_before<<<1, 32>>>((int*)floats(256) - 1); }

// expect: unknown | outside its allocation
// kverify: requires a[0] >= 0
__global__ void clause_behind(const int* a) { int first = a[threadIdx.x]; }
void run_clause_behind() {
  const int* a = (int*)floats(256);
  clause_behind<<<1, 32>>>(a);
  clause_behind<<<1, 32>>>(a + 300);
}

// expect: proved | in a: i32[32]
// kverify: requires a[0] >= 0
__global__ void clause_inside(const int* a) { int first = a[threadIdx.x]; }
void run_clause_inside() { clause_inside<<<1, 32>>>((int*)floats(256) + 224); }
