// What hand-written kernels use beyond emitted ones, for the CPU shim. It shares nothing with the importer's prelude.
#pragma once

#include <assert.h>

#include "../cuda/shim/cuda.hpp"

// A block's threads are fibers of one thread. Unlike `static`, this can follow `extern`.
#undef __shared__
#define __shared__ thread_local
#define __constant__

// GCC calls the initialising function of an array that a template declares `extern`, even if it has none.
thread_local int dynamic_words[4096] = {shim::lane()};
thread_local float dynamic_floats[4096];
constexpr int warpSize = 32;

struct alignas(8) int2 { int x, y; };
struct alignas(4) uchar4 { unsigned char x, y, z, w; };
struct alignas(8) float2 { float x, y; };
struct float3 { float x, y, z; };
struct alignas(16) float4 { float x, y, z, w; };
inline int2 make_int2(int x, int y) { return {x, y}; }
inline float2 make_float2(float x, float y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

struct half : __half {
  half() = default;
  half(__half same) : __half(same) {}
  half(float number) : __half(of(number)) {}
  operator float() const { return value(); }
};
struct alignas(4) half2 { half x, y; };
inline half2 __hadd2(half2 a, half2 b) { return {__hadd(a.x, b.x), __hadd(a.y, b.y)}; }

template <class T> T __ldg(const T* cell) { return *cell; }
inline unsigned __umul24(unsigned a, unsigned b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline int __mul24(int a, int b) { return (long)(a << 8 >> 8) * (b << 8 >> 8); }

namespace cooperative_groups {
struct thread_block {
  void sync() const { __syncthreads(); }
  unsigned thread_rank() const { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
};
template <int N> struct warp_tile {
  unsigned first() const { return shim::lane() - thread_rank(); }
  unsigned mask() const { return ~0U >> (32 - N) << first(); }
  unsigned thread_rank() const { return shim::lane() % N; }
  void sync() const { __syncwarp(mask()); }
  unsigned ballot(int vote) const { return __ballot_sync(mask(), vote) >> first(); }
  template <class T> T shfl(T value, int source) const { return __shfl_sync(mask(), value, source, N); }
  template <class T> T shfl_xor(T value, int flipped) const { return __shfl_xor_sync(mask(), value, flipped, N); }
};
inline thread_block this_thread_block() { return {}; }
inline void sync(thread_block block) { block.sync(); }
template <int N> warp_tile<N> tiled_partition(thread_block) { return {}; }
}  // namespace cooperative_groups

// Each parameter takes the next buffer or the next scalar.
template <class... Parameters>
int launch_original(void (*kernel)(Parameters...), const shim::Launch* launch, const uint64_t* buffers, const uint64_t* scalars) {
  const auto next = [&]<class T>() { return shim::from_bits<T>(std::is_pointer_v<T> ? *buffers++ : *scalars++); };
  struct InOrder {
    InOrder(const shim::Launch* launch, void (*kernel)(Parameters...), Parameters... arguments)
        : status(cudaLaunchKernelEx(launch, kernel, arguments...)) {}
    int status;
  };
  return InOrder{launch, kernel, next.template operator()<Parameters>()...}.status;
}
