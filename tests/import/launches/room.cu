// The room behind a pointer that comes from no allocation in sight.
#include <cstdlib>
#include <utility>
#include <vector>

#define KERNEL(name) __global__ void name(int4* a) { a[threadIdx.x] = {}; }

static std::vector<int4*> pair_of(size_t bytes) {
  std::vector<int4*> all(2);
  for (int4*& each : all) cudaMalloc(&each, bytes);
  return all;
}

// expect: unknown | smaller than stated
// kverify: out a: int4[16]
KERNEL(small_in_container)
void run_small_in_container() { small_in_container<<<1, 16>>>(pair_of(64)[0]); }

// expect: proved | is not followed from its allocation
// kverify: out a: int4[16]
KERNEL(large_in_container)
void run_large_in_container() { large_in_container<<<1, 16>>>(pair_of(256)[0]); }

// expect: unknown | no multiple of 16
// kverify: out a: int4[16]
KERNEL(moved_by_the_file)
void run_moved_by_the_file(int* given) { moved_by_the_file<<<1, 16>>>((int4*)(given + 1)); }

// expect: unknown | one that is unset or freed
// kverify: out a: int4[16]
KERNEL(unset_member)
void run_unset_member() {
  struct { int4* data; } record;
  unset_member<<<1, 16>>>(record.data);
}

// expect: unknown | an address of the host's
// kverify: out a: int4[16]
KERNEL(never_registered)
void run_never_registered() {
  int4 *host, *device;
  posix_memalign((void**)&host, 64, 256);
  cudaHostGetDevicePointer(&device, host, 0);
  never_registered<<<1, 16>>>(device);
}

// expect: unknown | an address of the host's
// kverify: out a: int4[16]
KERNEL(unregistered)
void run_unregistered() {
  void* host = malloc(256);
  cudaHostRegister(host, 256, 0);
  cudaHostUnregister(host);
  unregistered<<<1, 16>>>((int4*)host);
}

// expect: launch | less memory than the contract states
// kverify: out a: int4[16]
KERNEL(registered_in_part)
void run_registered_in_part() {
  void* host = malloc(256);
  cudaHostRegister(host, 32, 0);
  registered_in_part<<<1, 16>>>((int4*)host);
}

__device__ int4 variable[16];

// expect: unknown | an address of the host's
// kverify: out a: int4[16]
KERNEL(by_name)
void run_by_name() {
  void* unused;
  cudaGetSymbolAddress(&unused, variable);
  by_name<<<1, 16>>>(variable);
}

static int next(int& count) { return count += 16; }
static int first(int one, int) { return one; }

// expect: race | in_any_order
// kverify: inout a: int4[16]
KERNEL(in_either_order)
void run_in_either_order(int4* a) {
  int count = 0;
  in_either_order<<<1, first(next(count), next(count))>>>(a);
}

// expect: proved
// kverify: inout a: int4[16]
KERNEL(in_one_order)
void run_in_one_order(int4* a) {
  int count = 0;
  const int one = next(count);
  const int other = next(count);
  in_one_order<<<1, first(one, other)>>>(a);
}

// expect: launch | less memory than the contract states
// kverify: out a: int4[16]
KERNEL(pitched)
void run_pitched() {
  int4* a;
  size_t pitch;
  cudaMallocPitch(&a, &pitch, 16, 2);
  pitched<<<1, 16>>>(a);
}

// expect: proved
__global__ void pitched_rows(char* a, size_t pitch) { ((int4*)(a + blockIdx.x * pitch))[threadIdx.x] = {}; }
void run_pitched_rows() {
  char* a;
  size_t pitch;
  cudaMallocPitch(&a, &pitch, 80, 7);
  pitched_rows<<<7, 5>>>(a, pitch);
}

int4* from_a_pool();

// expect: proved | is not followed from its allocation
// kverify: out a: int4[16]
KERNEL(pooled)
void run_pooled() { pooled<<<1, 16>>>(from_a_pool()); }

// expect: unknown | an address of the host's
// kverify: out a: int4[16]
KERNEL(over_aligned)
void run_over_aligned() { over_aligned<<<1, 16>>>(new (std::align_val_t{64}) int4[16]); }

// expect: unknown | an address of the host's
// kverify: out a: int4[16]
KERNEL(one_of_many)
void run_one_of_many() {
  void* all[20];
  for (void*& each : all) each = malloc(256);
  one_of_many<<<1, 16>>>((int4*)all[3]);
}

// expect: unknown | an address of the host's
// kverify: out a: int4[16]
KERNEL(other_half)
void run_other_half() {
  int4* host = (int4*)malloc(512);
  cudaHostRegister(host + 16, 256, 0);
  other_half<<<1, 16>>>(host);
}

// expect: proved
// kverify: out a: int4[16]
KERNEL(registered_whole)
void run_registered_whole(int count) {
  void* host = malloc(count * sizeof(int4));
  cudaHostRegister(host, count * sizeof(int4), 0);
  registered_whole<<<1, 16>>>((int4*)host);
}

static int4 not_of_the_device[16];

// expect: unknown | an address of the host's
// kverify: out a: int4[16]
KERNEL(no_symbol)
void run_no_symbol() {
  void* address;
  cudaGetSymbolAddress(&address, not_of_the_device);
  no_symbol<<<1, 16>>>((int4*)address);
}

// expect: unknown | one that is unset or freed
// kverify: out a: int4[16]
KERNEL(freed_in_a_trip)
void run_freed_in_a_trip(int4* a, int trips) {
  for (int i = 0; i < trips; ++i) {
    freed_in_a_trip<<<1, 16>>>(a);
    if (i == 20) cudaFree(a);
  }
}

// expect: unknown | one that is unset or freed
// kverify: out a: int4[16]
KERNEL(after_reset)
void run_after_reset(int4* a) {
  cudaDeviceReset();
  after_reset<<<1, 16>>>(a);
}

struct Queue {
  int4* all[2];
  int taken;
  int4* next() { return all[taken++]; }
};

// expect: unknown | smaller than stated
// kverify: out a: int4[16]
__global__ void swapped(int4* a, int4*) { a[threadIdx.x] = {}; }
void run_swapped() {
  Queue queue{};
  cudaMalloc(&queue.all[0], 256);
  cudaMalloc(&queue.all[1], 16);
  swapped<<<1, 16>>>(queue.next(), queue.next());
}

// expect: bounds | in_any_order
// kverify: inout a: int4[16]
KERNEL(by_the_library)
void run_by_the_library(int4* a, bool other) {
  int count = 16;
  const int threads = first(count, other ? std::exchange(count, 32) : 0);
  by_the_library<<<1, threads>>>(a);
}

// expect: bounds
// kverify: inout a: int4[16]
KERNEL(operands_in_either_order)
void run_operands_in_either_order(int4* a) {
  int count = 0;
  const int threads = count + next(count);
  operands_in_either_order<<<1, threads>>>(a);
}
