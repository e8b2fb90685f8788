// Where the pointers of a launch lead, and the memory that it asks for.
#include <cstdlib>
#include <vector>

static int* cells(size_t count) {
  int* made;
  cudaMalloc(&made, count * sizeof(int));
  return made;
}

struct Three {
  int v[3];
};

// expect: assert | this struct overlaps
__global__ void struct_overlaps(Three* to, const Three* from) { *to = *from; }
void run_struct_overlaps() {
  int* p = cells(64);
  struct_overlaps<<<1, 1>>>((Three*)(p + 1), (Three*)p);
}

// expect: unknown | at a distance that is no constant
__global__ void struct_may_overlap(Three* to, const Three* from) { *to = *from; }
void run_struct_may_overlap(int n) {
  int* p = cells(64);
  if (n >= 0 && n < 9) struct_may_overlap<<<1, 1>>>((Three*)(p + n), (Three*)p);
}

// expect: unknown | differently in each launch
__global__ void struct_overlaps_once(Three* to, const Three* from) { *to = *from; }
void run_struct_overlaps_once() {
  int* p = cells(64);
  struct_overlaps_once<<<1, 1>>>((Three*)(p + 3), (Three*)p);
  struct_overlaps_once<<<1, 1>>>((Three*)(p + 2), (Three*)p);
}

// expect: proved
__global__ void structs_in_step(Three* to, const Three* from) { *to = *from; }
void run_structs_in_step(int n) {
  int* p = cells(64);
  if (n >= 0 && n < 9) structs_in_step<<<1, 1>>>((Three*)p + n, (Three*)p + 1);
  structs_in_step<<<1, 1>>>((Three*)p, (Three*)p);
  structs_in_step<<<1, 1>>>((Three*)p, (Three*)cells(3));
}

// expect: proved
__global__ void structs_apart(Three* to, const Three* from) { *to = *from; }
void run_structs_apart() {
  int* p = cells(64);
  structs_apart<<<1, 1>>>((Three*)(p + 4), (Three*)p);
}

__device__ int small[16], large[64];
__managed__ int managed_small[16], managed_large[128];
__device__ int never_mapped[64];

// expect: unknown | an address of the host's
// kverify: out a: i32[64], grid(1) block(64)
__global__ void from_malloc(int* a) { a[threadIdx.x] = 0; }
void run_from_malloc() { from_malloc<<<1, 64>>>((int*)malloc(256)); }

// expect: unknown | an address of the host's
// kverify: out a: i32[64], grid(1) block(64)
__global__ void from_calloc(int* a) { a[threadIdx.x] = 0; }
void run_from_calloc() { from_calloc<<<1, 64>>>((int*)calloc(64, 4)); }

// expect: unknown | an address of the host's
// kverify: out a: i32[64], grid(1) block(64)
__global__ void from_vector(int* a) { a[threadIdx.x] = 0; }
void run_from_vector() {
  std::vector<int> all(64);
  from_vector<<<1, 64>>>(all.data());
}

// expect: unknown | an address of the host's
// kverify: out a: i32[64], grid(1) block(64)
__global__ void address_of_pointer(int* a) { a[threadIdx.x] = 0; }
void run_address_of_pointer() {
  int* p = cells(64);
  address_of_pointer<<<1, 64>>>((int*)&p);
}

// expect: unknown | an address of the host's
// kverify: out a: i32[64], grid(1) block(64)
__global__ void symbol_itself(int* a) { a[threadIdx.x] = 0; }
void run_symbol_itself() { symbol_itself<<<1, 64>>>(never_mapped); }

// expect: launch | less memory than the contract states
// kverify: out a: i32[64], grid(1) block(64)
__global__ void small_symbol(int* a) { a[threadIdx.x] = 0; }
void run_small_symbol() {
  void* p;
  cudaGetSymbolAddress(&p, small);
  small_symbol<<<1, 64>>>((int*)p);
}

// expect: proved
// kverify: out a: i32[64], grid(1) block(64)
__global__ void large_symbol(int* a) { a[threadIdx.x] = 0; }
void run_large_symbol() {
  void* p;
  cudaGetSymbolAddress(&p, large);
  large_symbol<<<1, 64>>>((int*)p);
}

// expect: launch | less memory than the contract states
// kverify: out a: i32[64], grid(1) block(64)
__global__ void small_managed(int* a) { a[threadIdx.x] = 0; }
void run_small_managed() { small_managed<<<1, 64>>>(managed_small); }

// expect: proved
// kverify: out a: i32[64], grid(1) block(64)
__global__ void large_managed(int* a) { a[threadIdx.x] = 0; }
void run_large_managed() { large_managed<<<1, 64>>>(managed_large); }

// expect: unknown | no multiple of 4
// kverify: out a: i32[64], grid(1) block(64)
__global__ void between_cells(int* a) { a[threadIdx.x] = 0; }
void run_between_cells() { between_cells<<<1, 64>>>((int*)((char*)managed_large + 1)); }

// expect: unknown | with no `cudaFuncSetAttribute`
// kverify: out a: i32[64], grid(1) block(64)
__global__ void not_allowed(int* a) { a[threadIdx.x] = 0; }
void run_not_allowed() { not_allowed<<<1, 64, 65536>>>(cells(64)); }

// expect: proved
// kverify: out a: i32[64], grid(1) block(64)
__global__ void allowed(int* a) { a[threadIdx.x] = 0; }
void run_allowed() {
  cudaFuncSetAttribute(allowed, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536);
  allowed<<<1, 64, 65536>>>(cells(64));
}

// expect: launch | less memory than the contract states
// kverify: out a: i32[64], grid(1) block(64)
__global__ void after_reset(int* a) { a[threadIdx.x] = 0; }
void run_after_reset() {
  int* p = cells(64);
  cudaDeviceReset();
  after_reset<<<1, 64>>>(p);
}

// expect: proved
// kverify: out a: i32[64], grid(1) block(64)
__global__ void between_resets(int* a) { a[threadIdx.x] = 0; }
void run_between_resets() {
  cudaDeviceReset();
  between_resets<<<1, 64>>>(cells(64));
  cudaDeviceReset();
}

// expect: unknown | unset or freed
// kverify: out a: i32[64], grid(1) block(64)
__global__ void never_allocated(int* a) { a[threadIdx.x] = 0; }
void run_never_allocated() {
  int* p;
  never_allocated<<<1, 64>>>(p);
}
