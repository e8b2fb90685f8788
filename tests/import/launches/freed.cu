// Memory that may have been freed out of sight, and launches that CUDA always refuses.
#include <cuda.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

static int* cells(size_t count) {
  int* made;
  cudaMalloc(&made, count * sizeof(int));
  return made;
}

#define KERNEL(name) __global__ void name(int* a) { a[threadIdx.x] = 0; }

// expect: unknown | the extents of `a`
KERNEL(by_deleter)
void run_by_deleter() {
  int* p = std::unique_ptr<int, cudaError_t (*)(void*)>(cells(32), cudaFree).get();
  by_deleter<<<1, 32>>>(p);
}

// expect: unknown | the extents of `a`
KERNEL(by_shared_owner)
void run_by_shared_owner() {
  int* p = cells(32);
  { const std::shared_ptr<int> owner(p, cudaFree); }
  by_shared_owner<<<1, 32>>>(p);
}

// expect: unknown | one that is unset or freed
// kverify: out a: i32[32], grid(1) block(32)
KERNEL(from_container)
void run_from_container() {
  int* p = cells(32);
  for (int* each : std::vector<int*>{p}) cudaFree(each);
  from_container<<<1, 32>>>(p);
}

// expect: unknown | the extents of `a`
KERNEL(in_earlier_trip)
void run_in_earlier_trip(int trips) {
  int* p = cells(32);
  std::shared_ptr<int> owner(p, cudaFree);
  for (int i = 0; i < trips; ++i) {
    in_earlier_trip<<<1, 32>>>(p);
    if (i == 50) owner.reset();
  }
}

// expect: unknown | one that is unset or freed
// kverify: out a: i32[32], grid(1) block(32)
KERNEL(callers_memory)
void run_callers_memory(int* p) {
  cudaFree(p);
  callers_memory<<<1, 32>>>(p);
}

// expect: proved
KERNEL(others_or_later)
void run_others_or_later(int* unrelated) {
  int* p = cells(32);
  const std::shared_ptr<int> owner(p, cudaFree);
  cudaFree(unrelated);
  for (int* each : std::vector<int*>{cells(1)}) cudaFree(each);
  others_or_later<<<1, 32>>>(p);
}

// expect: launch | the number of threads in a block is more than 1024
KERNEL(wide_block)
void run_wide_block() {
  wide_block<<<1, 32>>>(cells(32));
  wide_block<<<1, dim3(64, 32)>>>(cells(64));
}

// expect: launch | grid.y is more than 65535
KERNEL(tall_grid)
void run_tall_grid() { tall_grid<<<dim3(1, 65536), 1>>>(cells(1)); }

// expect: launch | is more than 128
__global__ void __launch_bounds__(128) past_bounds(int* a) { a[threadIdx.x] = 0; }
void run_past_bounds() {
  for (int threads = 128; threads <= 256; threads *= 2) past_bounds<<<1, threads>>>(cells(256));
}

// expect: unknown | with no `cudaFuncSetAttribute`
KERNEL(much_shared)
void run_much_shared() { much_shared<<<1, 32, 65536>>>(cells(32)); }

// expect: unknown | the extents of `a`
KERNEL(by_callback)
void run_by_callback() {
  int* p = cells(32);
  const std::function<void()> done = [p] { cudaFree(p); };
  done();
  by_callback<<<1, 32>>>(p);
}

// expect: launch | its grid is empty
KERNEL(rounded_to_nothing)
void run_rounded_to_nothing() {
  for (const int n : {256, 32}) rounded_to_nothing<<<n / 256, 256>>>(cells(256));
}

void defined_elsewhere(int* a);

// expect: proved | no other file frees the memory
KERNEL(after_other_file)
void run_after_other_file() {
  int* p = cells(32);
  defined_elsewhere(p);
  after_other_file<<<1, 32>>>(p);
}

// expect: unknown | the extents of `a`
KERNEL(by_algorithm)
void run_by_algorithm() {
  int* p = cells(32);
  const std::vector<int*> all{p};
  std::for_each(all.begin(), all.end(), [](int* each) { cudaFree(each); });
  by_algorithm<<<1, 32>>>(p);
}

struct Owner {
  int* held = nullptr;
  ~Owner() { cudaFree(held); }
};

// expect: unknown | the extents of `a`
KERNEL(by_growth)
void run_by_growth() {
  int* p = cells(32);
  std::vector<Owner> owners(1);
  owners[0].held = p;
  owners.reserve(100);
  by_growth<<<1, 32>>>(p);
}

static void reset_at(int depth) { depth > 0 ? reset_at(depth - 1) : (void)cudaDeviceReset(); }

// expect: unknown | the extents of `a`
KERNEL(by_lost_reset)
void run_by_lost_reset() {
  int* p = cells(32);
  reset_at(1);
  by_lost_reset<<<1, 32>>>(p);
}

// expect: bounds
KERNEL(by_driver)
void run_by_driver() {
  int* p = cells(32);
  cuMemFree((CUdeviceptr)p);
  by_driver<<<1, 32>>>(p);
}

// expect: unknown | with no `cudaFuncSetAttribute`
KERNEL(other_attribute)
void run_other_attribute() {
  cudaFuncSetAttribute(other_attribute, cudaFuncAttributePreferredSharedMemoryCarveout, 100);
  other_attribute<<<1, 32, 65536>>>(cells(32));
}

// expect: unknown | with no `cudaFuncSetAttribute`
KERNEL(allowed_late)
void run_allowed_late() {
  allowed_late<<<1, 32, 65536>>>(cells(32));
  cudaFuncSetAttribute(allowed_late, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536);
}

// expect: unknown | than `cudaFuncSetAttribute` has allowed
KERNEL(allowed_less)
void run_allowed_less() {
  cudaFuncSetAttribute(allowed_less, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000);
  allowed_less<<<1, 32, 65536>>>(cells(32));
}

// expect: proved | has allowed its shared memory | for as long as it runs
KERNEL(allowed_apart)
void allow() { cudaFuncSetAttribute(allowed_apart, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536); }
void run_allowed_apart() { allowed_apart<<<1, 32, 65536>>>(cells(32)); }

// expect: unknown | the extents of `a`
KERNEL(captured)
void run_captured(cudaStream_t stream, cudaGraphExec_t graph) {
  int* p = cells(32);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  captured<<<1, 32, 0, stream>>>(p);
  cudaFree(p);
  cudaGraphLaunch(graph, stream);
}

#define FILLS(name, statics)             \
  __global__ void name() {               \
    extern __shared__ __align__(1024) int dynamic[]; \
    __shared__ int fixed[statics];       \
    dynamic[0] = fixed[0] = 1;           \
  }
#define ALLOW(name, bytes) cudaFuncSetAttribute(name, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes)

// expect: unknown | on this target
FILLS(allowance_fails, 1)
void run_allowance_fails() {
  ALLOW(allowance_fails, 227 * 1024);
  allowance_fails<<<1, 1, 100 * 1024>>>();
}

// expect: unknown | on this target
FILLS(beside_static, 10000)
void run_beside_static() {
  beside_static<<<1, 1, 1024>>>();
  ALLOW(beside_static, 160 * 1024);
  beside_static<<<1, 1, 160 * 1024>>>();
}

// expect: unknown | more than 48 KiB
FILLS(padded, 1)
void run_padded() { padded<<<1, 1, 48 * 1024 - 4>>>(); }

// expect: proved
FILLS(padded_within, 1)
void run_padded_within() { padded_within<<<1, 1, 47 * 1024>>>(); }

// expect: launch | no multiple of 2 blocks
__global__ void part_of_cluster() {}
void run_part_of_cluster() {
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t configuration{3, 1, 0, nullptr, &cluster, 1};
  cudaLaunchKernelEx(&configuration, part_of_cluster);
}

// expect: unknown | more than 48 KiB
FILLS(allowed_before_reset, 1)
void run_allowed_before_reset() {
  ALLOW(allowed_before_reset, 64 * 1024);
  cudaDeviceReset();
  allowed_before_reset<<<1, 1, 64 * 1024>>>();
}
