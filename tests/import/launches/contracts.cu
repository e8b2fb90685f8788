// Each kernel is right under its contract.
__device__ void clear(float* a, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) a[i] = 0;
}

// expect: proved | "launches":[{
// kverify: out a: f32[N], requires n == N, grid(ceil_div(N, 256)) block(256)
__global__ void kept(float* a, int n) { clear(a, n); }
void run_kept(float* a, int n) { kept<<<(n + 255) / 256, 256>>>(a, n); }

// expect: launch | the grid of this launch is not the contract's | the launch's grid.x is 2, and the contract's is 1
// kverify: out a: f32[N], requires n == N, grid(ceil_div(N, 256)) block(256)
__global__ void one_too_many(float* a, int n) { clear(a, n); }
void run_one_too_many(float* a, int n) { one_too_many<<<n / 256 + 1, 256>>>(a, n); }

// expect: launch | the block of this launch is not the contract's
// kverify: out a: f32[N], requires n == N, grid(ceil_div(N, 256)) block(256)
__global__ void other_block(float* a, int n) { clear(a, n); }
void run_other_block(float* a, int n) { other_block<<<(n + 255) / 256, dim3(256, 2)>>>(a, n); }

// expect: launch | empty grid | n = 1
// kverify: out a: f32[N], requires n == N, grid(ceil_div(N, 256)) block(256)
__global__ void rounded_down(float* a, int n) { clear(a, n); }
void run_rounded_down(float* a, int n) { rounded_down<<<n / 256, 256>>>(a, n); }

// expect: launch | the host's arithmetic for this launch overflows
// kverify: inout a: f32[n], requires n >= 1, grid(ceil_div(n, 256)) block(256)
__global__ void overflows(float* a, int n) { clear(a, n); }
void run_overflows(float* a, int n) { overflows<<<(n + 255) / 256, 256>>>(a, n); }

// expect: launch | breaks the kernel's contract | n = 1001
// kverify: out a: f32[N], requires n == N && N % 4 == 0, grid(ceil_div(N, 256)) block(256)
__global__ void odd_constant(float* a, int n) { clear(a, n); }
void run_odd_constant(float* a) { odd_constant<<<4, 256>>>(a, 1001); }

// expect: launch | breaks the kernel's contract
// kverify: inout a: f32[256], grid(1) block(256)
__global__ void required_in_code(float* a, int n) {
  __requires(n > 0);
  clear(a, n);
}
void run_required_in_code(float* a) { required_in_code<<<1, 256>>>(a, 0); }

// expect: launch | less memory than the contract states | the number of bytes that it has is 1000, and the contract's is 4000
// kverify: out a: f32[N], requires n == N, grid(ceil_div(N, 256)) block(256)
__global__ void small_allocation(float* a, int n) { clear(a, n); }
void run_small_allocation() {
  float* a;
  cudaMalloc(&a, 1000);
  small_allocation<<<4, 256>>>(a, 1000);
}

// expect: launch | less shared memory than the contract states
// kverify: shared cells: f32[n], requires n >= 1 && n <= 1024, grid(1) block(n)
__global__ void few_shared_bytes(int n) {
  extern __shared__ float cells[];
  cells[threadIdx.x] = 0;
}
void run_few_shared_bytes(int n) { few_shared_bytes<<<1, n, n>>>(n); }

// expect: proved
// kverify: out a: f32[B, 256], requires B <= 65536, grid(B) block(256)
__global__ void tied_by_grid(float* a) { a[blockIdx.x * 256 + threadIdx.x] = 0; }
void run_tied_by_grid(float* a, int blocks) { tied_by_grid<<<blocks, 256>>>(a); }

// expect: launch | breaks the kernel's contract
// kverify: out a: f32[2 * B, 256], requires B <= 65536, grid(2 * B) block(256)
__global__ void no_such_size(float* a) { a[blockIdx.x * 256 + threadIdx.x] = 0; }
void run_no_such_size(float* a) { no_such_size<<<3, 256>>>(a); }

// The grid is the contract's for one N, and the kernel is right for the others too.
// expect: proved
// kverify: inout a: f32[N], requires n >= 1 && n <= N, grid(ceil_div(N, 256)) block(256)
__global__ void loose_size(float* a, int n) { clear(a, n); }
void run_loose_size(float* a, int n) { loose_size<<<(n + 255) / 256, 256>>>(a, n); }

// expect: bounds
// kverify: in bias: f32[32], out a: f32[32], grid(1) block(32)
__global__ void null_for_extents(const float* bias, float* a) { a[threadIdx.x] = bias[threadIdx.x]; }
void run_null_for_extents(float* a) { null_for_extents<<<1, 32>>>(nullptr, a); }

// expect: alignment | no multiple of 16
// kverify: out a: f32[32], grid(1) block(8)
__global__ void odd_address(float* a) { reinterpret_cast<float4*>(a)[threadIdx.x] = float4{}; }
void run_odd_address() {
  float* a;
  cudaMalloc(&a, 1024);
  odd_address<<<1, 8>>>(a + 2);
}

// expect: launch | __launch_bounds__
// kverify: out a: f32[256], grid(1) block(256)
__global__ void __launch_bounds__(128) past_its_bounds(float* a) { a[threadIdx.x] = 0; }

// expect: proved | is not checked against its contract
// kverify: out a: f32[32], grid(1) block(32)
__global__ void handed_over(float* a) { a[threadIdx.x] = 0; }
void hand_over(void (*)(float*));
void run_handed_over() { hand_over(handed_over); }
