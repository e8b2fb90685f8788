// A kernel races with itself if it reaches an argument's buffer by another route too.
#include <cstdlib>

static int* cells(size_t count) {
  int* made;
  cudaMalloc(&made, count * sizeof(int));
  return made;
}

static cudaTextureObject_t texture_of(int* p) {
  cudaResourceDesc resource{};
  resource.res.linear.devPtr = p;
  const cudaTextureDesc description{};
  cudaTextureObject_t made;
  cudaCreateTextureObject(&made, &resource, &description, nullptr);
  return made;
}

// expect: unknown | a texture may lead into `a`
__global__ void texture_of_output(int* a, cudaTextureObject_t t) {
  a[threadIdx.x] = tex1Dfetch<int>(t, threadIdx.x + 1);
}
void run_texture_of_output() {
  int* p = cells(128);
  texture_of_output<<<1, 64>>>(p, texture_of(p));
}

// expect: proved
__global__ void texture_of_input(int* a, cudaTextureObject_t t) {
  a[threadIdx.x] = tex1Dfetch<int>(t, threadIdx.x + 1);
}
void run_texture_of_input() {
  int* p = cells(128);
  texture_of_input<<<1, 64>>>(p, texture_of(cells(128)));
}

// expect: unknown | kept in memory may lead into `a`
__global__ void table_with_output(int* a, int* const* table) { a[threadIdx.x] = table[0][threadIdx.x + 1]; }
void run_table_with_output() {
  int *p = cells(128), **table;
  cudaMallocManaged(&table, 8);
  table[0] = p;
  table_with_output<<<1, 64>>>(p, table);
}

// expect: proved
__global__ void table_of_inputs(int* a, int* const* table) { a[threadIdx.x] = table[0][threadIdx.x + 1]; }
void run_table_of_inputs() {
  int *p = cells(128), **table;
  cudaMallocManaged(&table, 8);
  table[0] = cells(128);
  table_of_inputs<<<1, 64>>>(p, table);
}

int order(const void*, const void*);

// expect: unknown | two of its pointers may lie in one buffer
__global__ void sorted_with_repeat(int* a, const int* b) { a[threadIdx.x] = b[threadIdx.x + 1]; }
void run_sorted_with_repeat() {
  int* all[3] = {cells(128), cells(128)};
  all[2] = all[0];
  qsort(all, 3, 8, order);
  sorted_with_repeat<<<1, 64>>>(all[0], all[1]);
}

// expect: proved
__global__ void sorted_apart(int* a, const int* b) { a[threadIdx.x] = b[threadIdx.x + 1]; }
void run_sorted_apart() {
  int* all[3] = {cells(128), cells(128)};
  all[2] = cells(128);
  qsort(all, 3, 8, order);
  sorted_apart<<<1, 64>>>(all[0], all[1]);
}
