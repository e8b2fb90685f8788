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
inline unsigned atomicInc(unsigned* cell, unsigned limit) { return shim::update(cell, *cell >= limit ? 0 : *cell + 1); }

template <class T> T __shfl_xor_sync(unsigned, T value, int flipped, int width) {
  const int source = shim::lane() ^ flipped;
  return shim::from_lane(value, source / width > shim::lane() / width ? -1 : source);
}
template <class T> T __shfl_down_sync(unsigned, T value, int delta, int width) {
  return shim::from_lane(value, shim::lane() % width + delta >= width ? -1 : shim::lane() + delta);
}

namespace cooperative_groups {
struct thread_block {
  void sync() const { __syncthreads(); }
  unsigned thread_rank() const { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
};
struct warp_tile {
  unsigned thread_rank() const { return shim::lane(); }
  float shfl_xor(float value, int flipped) const { return __shfl_xor_sync(~0U, value, flipped); }
};
inline thread_block this_thread_block() { return {}; }
inline void sync(thread_block block) { block.sync(); }
template <int N> warp_tile tiled_partition(thread_block) { return {}; }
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
