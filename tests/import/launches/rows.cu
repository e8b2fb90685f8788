// A row or first member keeps its bounds when it is taken far from the variable's declaration.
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

int main() {
  by_argument<<<1, 16>>>();
  by_argument_within<<<1, 16>>>();
  member_by_argument<<<1, 16>>>();
  in_macro<<<1, 16>>>();
  declared_by_macro<<<1, 16>>>();
  pasted<<<1, 16>>>();
}
