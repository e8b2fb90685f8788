// A row or member keeps its bounds, however it is taken.
#include <mma.h>

#define ROW(array, r) (array)[r]
#define FIRST(record) record.first
#define TOP_ROW grid[0]
#define DECLARE(name) __shared__ int name[2][8]
#define LINES(name) __shared__ int name##_lines[2][8]; int* row = name##_lines[1]

struct Pair {
  int first[8], second[8];
};
__device__ Pair pair;

// expect: bounds
__global__ void by_argument() {
  __shared__ int tile[2][8];
  int* row = ROW(tile, 0);
  row[threadIdx.x] = 0;
}

// expect: proved
__global__ void by_argument_within() {
  __shared__ int tile[2][8];
  int* row = ROW(tile, 0);
  if (threadIdx.x < 8) row[threadIdx.x] = 0;
}

// expect: bounds
__global__ void member_by_argument() {
  int* row = FIRST(pair);
  row[threadIdx.x] = 0;
}

// expect: bounds
__global__ void in_macro() {
  __shared__ int grid[2][8];
  int* row = TOP_ROW;
  row[threadIdx.x] = 0;
}

// expect: bounds
__global__ void declared_by_macro() {
  DECLARE(cells);
  int* row = cells[0];
  row[threadIdx.x] = 0;
}

// expect: proved
__global__ void pasted() {
  LINES(tile);
  if (threadIdx.x < 8) row[threadIdx.x] = 0;
}

using Cells = int*;
namespace space {
__device__ int table[2][8];
}
__device__ Pair pairs[2];

// expect: bounds
__global__ void after_sum() {
  __shared__ int tile[2][8];
  int* row = threadIdx.x + tile[1];
  *row = 0;
}

// expect: bounds
__global__ void after_cast() {
  __shared__ int tile[2][8];
  int* row = (Cells)tile[0];
  row[threadIdx.x] = 0;
}

// expect: bounds
__global__ void dereferenced() {
  __shared__ int tile[2][8];
  int* row = *tile;
  row[threadIdx.x] = 0;
}

// expect: bounds
__global__ void enclosed() {
  __shared__ int tile[2][8];
  int* row = (tile)[1];
  row[threadIdx.x] = 0;
}

// expect: bounds
__global__ void qualified() {
  int* row = space::table[0];
  row[threadIdx.x] = 0;
}

// expect: bounds
__global__ void by_arrow() {
  int* row = pairs->first;
  row[threadIdx.x] = 0;
}

// expect: bounds
__global__ void by_address() {
  int* row = (&pair)->first;
  row[threadIdx.x] = 0;
}

// expect: bounds
__global__ void by_reference() {
  __shared__ int tile[2][8];
  auto& same = tile;
  int* row = same[1];
  row[threadIdx.x] = 0;
}

__device__ void clear(int (&table)[2][8], int (*pairs)[8]) { table[0][threadIdx.x % 8] = pairs[0][0]; }

struct Four {
  int cells[4];
};

// expect: bounds | `first[
__global__ void through_a_struct() { ((Four*)pair.first)[threadIdx.x / 4].cells[threadIdx.x % 4] = 0; }

// expect: bounds | `first[
__global__ void through_a_longer_array() { (*(int(*)[16])pair.first)[threadIdx.x] = 0; }

struct alignas(32) Tiles {
  float first[256], second[256];
};
__device__ Tiles tiles;
__device__ void store_zeros(float* corner, int pitch) {
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> zeros;
  fill_fragment(zeros, 0.0f);
  store_matrix_sync(corner, zeros, pitch, nvcuda::wmma::mem_row_major);
}

// expect: proved
__global__ void tile_in_member() { store_zeros(tiles.first, 16); }

// expect: bounds | `first[
__global__ void tile_past_member() { store_zeros(tiles.first, 24); }

int main() {
  after_sum<<<1, 16>>>();
  after_cast<<<1, 16>>>();
  dereferenced<<<1, 16>>>();
  enclosed<<<1, 16>>>();
  qualified<<<1, 16>>>();
  by_arrow<<<1, 16>>>();
  by_address<<<1, 16>>>();
  by_reference<<<1, 16>>>();
  through_a_struct<<<1, 16>>>();
  through_a_longer_array<<<1, 16>>>();
  tile_in_member<<<1, 32>>>();
  tile_past_member<<<1, 32>>>();
  by_argument<<<1, 16>>>();
  by_argument_within<<<1, 16>>>();
  member_by_argument<<<1, 16>>>();
  in_macro<<<1, 16>>>();
  declared_by_macro<<<1, 16>>>();
  pasted<<<1, 16>>>();
}
