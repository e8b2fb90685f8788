// For --only race,barrier.

// expect: race | "launch":{
// kverify: inout y: f32[128], grid(1) block(128)
__global__ void more_blocks(float* y) { y[threadIdx.x] += 1; }
void run_more_blocks(float* y) { more_blocks<<<4, 128>>>(y); }

// expect: proved | block(64)
// kverify: inout y: f32[128], grid(1) block(128)
__global__ void fewer_threads(float* y) { y[threadIdx.x] += 1; }
void run_fewer_threads(float* y) { fewer_threads<<<1, 64>>>(y); }

// The extents are apart, but `bounds` is not checked, and fails.
// expect: race
// kverify: in x: f32[32], out y: f32[32], grid(1) block(32)
__global__ void past_its_extent(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x + 1]; }
void run_past_its_extent(float* a) { past_its_extent<<<1, 32>>>(a, a + 32); }
