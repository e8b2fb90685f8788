// Kernels that lack a precondition. bounds.fixed.cu is what --fix makes of this file.
#include "bounds.cuh"

// kverify: requires rows <= 4096
// Remarks go on here.
__global__ void fill_rows(float* a, int rows, int columns) {
  for (int i = threadIdx.x * 4; i < columns; i += 256) {
    for (int j = 0; j < 4; ++j) a[(int)blockIdx.x * columns + i + j] = 0;
  }
}

template <int kWidth>
__global__ void fill_vectors(float* a, int columns) {
  for (int i = 0; i < columns; i += kWidth) {
    for (int j = 0; j < kWidth; ++j) a[(int)blockIdx.x * columns + i + j] = 0;
  }
}

__global__ void one_for_each_warp(float* a) {
  if (threadIdx.x % 32 == 0) a[blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32] = 0;
}

__global__ void wraps(float* a, int rows, int columns) {
  for (int i = 0; i < columns; ++i) a[blockIdx.x * columns + i] = 0;
}

// No fix: the host always passes a ragged width.
__global__ void never_whole(float* a, int columns) {
  for (int i = 0; i < columns; i += 2) a[(int)blockIdx.x * columns + i] = a[(int)blockIdx.x * columns + i + 1];
}

// No fix: a bound would only hide the race.
__global__ void second_tile(float* a, int columns) {
  if (columns > 2048) a[0] = 0;
}

void run(float* a, int rows, int columns, int threads) {
  project::clear_column<<<1, 64>>>(a, columns);
  fill_rows<<<rows, 64>>>(a, rows, columns);
  fill_vectors<2><<<rows, 1>>>(a, columns);
  fill_vectors<4><<<rows, 1>>>(a, columns);
  one_for_each_warp<<<8, threads>>>(a);
  wraps<<<rows, 1>>>(a, rows, columns);
  never_whole<<<rows, 1>>>(a, 2 * columns + 1);
  second_tile<<<2, 1>>>(a, columns);
}
