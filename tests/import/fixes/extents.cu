// Each kernel lacks extents. extents.fixed.cu is what --fix makes of this file.
template <typename T>
__global__ void scale(const T* x, T* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] + x[i];
}

__global__ void gemv(const float* a, const float* x, float* y, int rows, int columns) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int i = 0; i < columns; ++i) sum += a[row * columns + i] * x[i];
  y[row] = sum;
}

__global__ void firsts(const float4* x, float* y, int n) {
  if (threadIdx.x == 0) y[blockIdx.x] = x[blockIdx.x * 64].x;
}

__global__ void gather(const int* index, const float* x, float* y) { y[threadIdx.x] = x[index[threadIdx.x]]; }

void run(float* x, float* y, float* z, double* u, double* v, float4* w, int* index, int m, int n) {
  scale<<<(n + 63) / 64, 64>>>(x, y, n);
  scale<<<(n + 63) / 64, 64>>>(u, v, n);
  gemv<<<(m + 63) / 64, 64>>>(x, y, z, m, n);
  firsts<<<(n + 63) / 64, 64>>>(w, y, n);
  gather<<<1, 64>>>(index, x, y);
}
