// expect: proved | point into one allocation
// kverify: in x: f32[64], out y: f32[64], grid(1) block(64)
__global__ void in_place(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
void run_in_place(float* a) { in_place<<<1, 64>>>(a, a); }

// expect: race | x_and_y
// kverify: in x: f32[64], out y: f32[64], grid(1) block(64)
__global__ void partly(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
void run_partly(float* a) { partly<<<1, 64>>>(a + 63, a); }

// expect: proved | ensures
// kverify: in x: f32[N], out y: f32[N], requires n == N && N <= 1024, grid(1) block(N)
// kverify: ensures forall i in 0..N: y[i] == x[i]
__global__ void apart(const float* x, float* y, int n) { y[threadIdx.x] = x[threadIdx.x]; }
void run_apart(float* a, int n) { apart<<<1, n>>>(a, a + n, n); }

// expect: unknown | `ensures` cannot be judged
// kverify: in x: f32[64], out y: f32[64], grid(1) block(64), ensures forall i in 0..64: y[i] == x[i] + 1.0
__global__ void ensured(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x] + 1; }
void run_ensured(float* a) { ensured<<<1, 64>>>(a, a); }

// What is required of `at` no longer holds once `y` is written.
// expect: unknown | `requires` was not applied
// kverify: in at: i32[1], inout y: i32[1], inout z: i32[1], requires at[0] == 0, grid(1) block(1)
__global__ void overwritten(const int* at, int* y, int* z) {
  y[0] = 5;
  z[at[0]] = 1;
}
void run_overwritten(int* a, int* z) { overwritten<<<1, 1>>>(a, a, z); }

// expect: proved
// kverify: in x: f32[64], in y: f32[64], out z: f32[64], grid(1) block(64)
__global__ void read_twice(const float* x, const float* y, float* z) { z[threadIdx.x] = x[threadIdx.x] * y[63 - threadIdx.x]; }
void run_read_twice(const float* a, float* z) { read_twice<<<1, 64>>>(a, a, z); }

// expect: coverage
// kverify: in x: f32[64], out y: f32[64]
__global__ void half_written(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }
void run_half_written(float* a) { half_written<<<1, 32>>>(a, a); }

// expect: bounds | x_and_y[96]
__global__ void one_arena(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }
void run_one_arena() {
  float* arena;
  cudaMalloc(&arena, 96 * sizeof(float));
  one_arena<<<1, 64>>>(arena, arena + 64);
}
