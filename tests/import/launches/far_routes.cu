// Each kernel races, since the host gives it one buffer by two routes.
#include <pthread.h>
#include <thrust/device_vector.h>

#include <vector>

#define SHIFT(name) \
  __global__ void name(int* to, const int* from) { to[threadIdx.x] = from[threadIdx.x + 1]; }

static uintptr_t first, second;
void set_both(uintptr_t address) { first = second = address; }

// expect: unknown | may lie in one buffer
SHIFT(in_integer_variables)
void run_in_integer_variables() { in_integer_variables<<<1, 64>>>((int*)first, (int*)second); }

// expect: unknown | may lie in one buffer
SHIFT(moved_vector)
void run_moved_vector() {
  thrust::device_vector<int> old(128);
  int* kept = thrust::raw_pointer_cast(old.data());
  thrust::device_vector<int> moved(std::move(old));
  moved_vector<<<1, 64>>>(kept, thrust::raw_pointer_cast(moved.data()));
}

// expect: unknown | may lie in one buffer
SHIFT(byte_by_byte)
void run_byte_by_byte(int* a) {
  struct {
    int *pointer, rest[8];
  } from{a}, to;
  for (size_t i = 0; i < sizeof from; ++i) ((char*)&to)[i] = ((char*)&from)[i];
  byte_by_byte<<<1, 64>>>(a, to.pointer);
}

// expect: unknown | may lie in one buffer
SHIFT(in_halves)
void run_in_halves(int* a) {
  std::vector<unsigned> halves;
  halves.push_back((uintptr_t)a);
  halves.push_back((uintptr_t)a >> 32);
  in_halves<<<1, 64>>>(a, (int*)(halves[0] | (uintptr_t)halves[1] << 32));
}

// expect: unknown | may lie in one buffer
SHIFT(from_thread)
void run_from_thread(int* a, void* (*work)(void*)) {
  pthread_t thread;
  void* result;
  pthread_create(&thread, nullptr, work, a);
  pthread_join(thread, &result);
  from_thread<<<1, 64>>>(a, (int*)result);
}

__device__ int cells[128];
__device__ int* view;

// expect: unknown | a pointer that is kept in memory may lead into `cells`
__global__ void variable_and_its_address() { cells[threadIdx.x] = view[threadIdx.x + 1]; }
void run_variable_and_its_address() {
  void* address;
  cudaGetSymbolAddress(&address, cells);
  cudaMemcpyToSymbol(view, &address, sizeof address);
  variable_and_its_address<<<1, 64>>>();
}

// expect: unknown | a texture may lead into `cells`
__global__ void variable_and_its_texture(cudaTextureObject_t t) { cells[threadIdx.x] = tex1Dfetch<int>(t, 1); }
void run_variable_and_its_texture(const cudaTextureDesc* sampling) {
  cudaResourceDesc resource{cudaResourceTypeLinear};
  cudaGetSymbolAddress(&resource.res.linear.devPtr, cells);
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, sampling, nullptr);
  variable_and_its_texture<<<1, 64>>>(texture);
}
