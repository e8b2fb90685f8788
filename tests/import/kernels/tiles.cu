#include "twin.cuh"

#define TILE 16
#define ROWS_AT_ONCE 4

// twin: race; run: H=20 W=35 height=20 width=35
// kverify: in in: f32[H, W], inout out: f32[W, H], requires width == W && height == H && W <= 4096 && H <= 4096
// kverify: grid(ceil_div(W, TILE), ceil_div(H, TILE)) block(TILE, TILE)
__global__ void transpose_naive(float* out, const float* in, int width, int height) {
  int x = blockIdx.x * TILE + threadIdx.x;
  int y = blockIdx.y * TILE + threadIdx.y;
  if (x < width && y < height) out[x * TWIN(height, (height - 1)) + y] = in[y * width + x];
}

// twin: race; run:
// kverify: in in: f32[64, 64], out out: f32[64, 64], grid(4, 4) block(TILE, ROWS_AT_ONCE)
__global__ void transpose_tiled(float* out, const float* in) {
  __shared__ float tile[TILE][TILE + 1];
  const int width = gridDim.x * TILE;
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  for (int j = 0; j < TILE; j += ROWS_AT_ONCE) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * width + x];
  TWIN(__syncthreads(), );
  x = blockIdx.y * TILE + threadIdx.x;
  y = blockIdx.x * TILE + threadIdx.y;
  for (int j = 0; j < TILE; j += ROWS_AT_ONCE) out[(y + j) * width + x] = tile[threadIdx.x][threadIdx.y + j];
}

// twin: overflow; run: M=9 N=20 K=7 m=9 n=20 k=7
// kverify: in A: f32[M, K], in B: f32[K, N], inout C: f32[M, N], requires m == M && n == N && k == K
// kverify: requires M <= 32768 && N <= 32768 && K <= 32768, grid(ceil_div(N, TILE), ceil_div(M, TILE)) block(TILE, TILE)
__global__ void sgemm_naive(int m, int n, int k, float alpha, const float* A, const float* B, float beta, float* C) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < m && column < n) {
    float sum = 0.0;
    for (int i = 0; i < k; ++i) sum += A[row * k + i] * B[i * n + column];
    C[TWIN(row * n, 4 * row * n / 4) + column] = alpha * sum + beta * C[row * n + column];
  }
}

// twin: race; run: M=20 N=18 K=35 m=20 n=18 k=35
// kverify: in A: f32[M, K], in B: f32[K, N], out C: f32[M, N], requires m == M && n == N && k == K
// kverify: requires M <= 4096 && N <= 4096 && K <= 4096, grid(ceil_div(N, TILE), ceil_div(M, TILE)) block(TILE, TILE)
__global__ void sgemm_tiled(const float* A, const float* B, float* C, int m, int n, int k) {
  __shared__ float As[TILE][TILE], Bs[TILE][TILE];
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int row = blockIdx.y * TILE + ty, column = blockIdx.x * TILE + tx;
  float sum = 0;
  for (int t = 0; t < (k + TILE - 1) / TILE; t++) {
    As[ty][tx] = row < m && t * TILE + tx < k ? A[row * k + t * TILE + tx] : 0.0f;
    Bs[ty][tx] = column < n && t * TILE + ty < k ? B[(t * TILE + ty) * n + column] : 0.0f;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < TILE; i++) sum += As[ty][i] * Bs[i][tx];
    TWIN(__syncthreads(), );
  }
  if (row < m && column < n) C[row * n + column] = sum;
}

// twin: bounds; run: STEPS=3 K=48
// kverify: in A: f32[32, 16 * STEPS], in B: f32[16 * STEPS, 32], out C: f32[32, 32]
// kverify: requires K == 16 * STEPS && STEPS <= 1024, grid(2, 2) block(256)
template <const int SIDE>
__global__ void sgemm_moving_pointers(const float* A, const float* B, float* C, int K) {
  constexpr int N = 32;
  __shared__ float As[SIDE * SIDE], Bs[SIDE * SIDE];
  const int column = threadIdx.x % SIDE, row = threadIdx.x / SIDE;
  A += (int)blockIdx.y * SIDE * K;
  B += blockIdx.x * SIDE;
  C += blockIdx.y * SIDE * N + blockIdx.x * SIDE;
  float sum = 0;
  for (int done = 0; TWIN(done < K, done <= K); done += SIDE) {
    As[row * SIDE + column] = A[row * K + column];
    Bs[row * SIDE + column] = B[row * N + column];
    __syncthreads();
    A += SIDE;
    B += SIDE * N;
    for (int i = 0; i < SIDE; ++i) sum += As[row * SIDE + i] * Bs[i * SIDE + column];
    __syncthreads();
  }
  C[row * N + column] = sum;
}
template __global__ void sgemm_moving_pointers<16>(const float*, const float*, float*, int);

#define FLOAT4(place) (reinterpret_cast<float4*>(&(place))[0])

// twin: ready; run:
// kverify: in A: f32[64, 32], in B: f32[32, 64], out C: f32[64, 64], grid(2, 2) block(64)
template <int BM, int BK, int TM>
__global__ void __launch_bounds__(64) sgemm_registers(float* A, float* B, float* C) {
  const int K = 32, N = 64;
  __shared__ __align__(16) float As[BK][BM];
  __shared__ __align__(16) float Bs[BK][BM];
  const int tx = threadIdx.x % (BM / TM), ty = threadIdx.x / (BM / TM);
  const int a_row = threadIdx.x / 2, a_column = threadIdx.x % 2 * 4;
  float sums[TM][TM] TWIN(= {}, );
  float left[TM], right[TM];
  for (int k0 = 0; k0 < K; k0 += BK) {
    const float4 a = FLOAT4(A[(blockIdx.y * BM + a_row) * K + k0 + a_column]);
    As[a_column][a_row] = a.x;
    As[a_column + 1][a_row] = a.y;
    As[a_column + 2][a_row] = a.z;
    As[a_column + 3][a_row] = a.w;
    FLOAT4(Bs[ty][tx * 4]) = FLOAT4(B[(k0 + ty) * N + blockIdx.x * BM + tx * 4]);
    __syncthreads();
    for (int k = 0; k < BK; ++k) {
      for (int i = 0; i < TM; ++i) left[i] = As[k][ty * TM + i];
      FLOAT4(right[0]) = FLOAT4(Bs[k][tx * TM]);
      for (int i = 0; i < TM; ++i)
        for (int j = 0; j < TM; ++j) sums[i][j] += left[i] * right[j];
    }
    __syncthreads();
  }
  for (int i = 0; i < TM; ++i) {
    FLOAT4(C[(blockIdx.y * BM + ty * TM + i) * N + blockIdx.x * BM + tx * TM]) = FLOAT4(sums[i][0]);
  }
}
template __global__ void sgemm_registers<32, 8, 4>(float*, float*, float*);

// twin: race; run: R=5 C=70 rows=5 columns=70
// kverify: in matrix: f32[R, C], in x: f32[C], out y: f32[R], requires rows == R && columns == C
// kverify: requires R <= 16384 && C <= 16384, grid(ceil_div(R, 4)) block(32, 4)
__global__ void gemv_warp_per_row(const float* matrix, const float* x, float* y, int rows, int columns) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  float sum = 0.f;
  for (int c = threadIdx.x; c < columns; c += 32) sum = fmaf(matrix[row * columns + c], x[c], sum);
  for (int gap = 16; gap > 0; gap >>= 1) sum += __shfl_xor_sync(~0u, sum, gap, 32);
  if (threadIdx.x < TWIN(1, 2)) y[row] = sum;
}

#define RADIUS 2
__constant__ float taps[2 * RADIUS + 1];

// twin: ready; run: N=150 n=150
// kverify: in in: f32[N], out out: f32[N], requires n == N, grid(ceil_div(N, 64)) block(64)
__global__ void convolve_rows(const float* in, float* out, int n) {
  __shared__ float window[64 + 2 * RADIUS];
  const int i = blockIdx.x * 64 + threadIdx.x;
  float* centre = window + RADIUS + threadIdx.x;
  auto fetch = [&](int at) { return at >= 0 && at < n ? in[at] : 0.0f; };
  *centre = fetch(i);
  if (threadIdx.x < TWIN(RADIUS, RADIUS - 1)) {
    centre[-RADIUS] = fetch(i - RADIUS);
    centre[64] = fetch(i + 64);
  }
  __syncthreads();
  float sum = 0;
  for (int j = -RADIUS; j <= RADIUS; j++) sum += taps[RADIUS - j] * centre[j];
  if (i < n) out[i] = sum;
}

__device__ int clamp_to(int value, int size) { return min(max(value, 0), size - TWIN(1, 0)); }

// twin: bounds; run: H=10 W=19 h=10 w=19
// kverify: in image: f32[H, W], out edges: f32[H, W], requires w == W && h == H && W <= 4096 && H <= 4096
// kverify: grid(ceil_div(W, 8), ceil_div(H, 8)) block(8, 8)
__global__ void convolve_clamped(const float* image, float* edges, int w, int h) {
  const float weights[3][3] = {{0, -1, 0}, {-1, 4, -1}, {0, -1}};
  const int2 at = make_int2(blockIdx.x * 8 + threadIdx.x, blockIdx.y * 8 + threadIdx.y);
  if (at.x >= w || at.y >= h) return;
  float sum = 0;
  for (int dy = -1; dy <= 1; ++dy) {
    for (int dx = -1; dx <= 1; ++dx) {
      if (dx != 0 && dy != 0) continue;
      sum += weights[dy + 1][dx + 1] * image[clamp_to(at.y + dy, h) * w + clamp_to(at.x + dx, w)];
    }
  }
  edges[at.y * w + at.x] = sum;
}

// twin: race; run: steps=5
// kverify: inout rod: f32[64], grid(1) block(64)
__global__ void heat_ping_pong(float* rod, int steps) {
  __shared__ float even[64], odd[64];
  float *from = even, *to = odd;
  const int i = threadIdx.x;
  even[i] = odd[i] = rod[i];
  __syncthreads();
  for (int t = 0; t < steps; ++t) {
    if (i > 0 && i < 63) to[i] = 0.25f * (from[i - 1] + from[i + 1]) + 0.5f * from[i];
    TWIN(__syncthreads(), );
    float* spare = from;
    from = to;
    to = spare;
  }
  rod[i] = from[i];
}
