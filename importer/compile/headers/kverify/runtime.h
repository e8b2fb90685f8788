// Clang's view of CUDA's runtime, with the macros that nvcc would leave defined.
// The `__clang_cuda_*.h` files beside this folder amend those that the wrapper includes.
#pragma once

// CUDA 13.2 needs this, and the wrapper of Clang 22.1.0 lacks it.
#include <features.h>
#if __GLIBC_PREREQ(2, 42)
#define _NV_RSQRT_SPECIFIER noexcept(true)
#else
#define _NV_RSQRT_SPECIFIER
#endif

// Clang gives these types of their own. With nvcc's they are variables, whose reads importer/prepare replaces.
#define threadIdx __kverify_threadIdx
#define blockIdx __kverify_blockIdx
#define blockDim __kverify_blockDim
#define gridDim __kverify_gridDim
#include <__clang_cuda_builtin_vars.h>
#undef threadIdx
#undef blockIdx
#undef blockDim
#undef gridDim

// The wrapper wants two names of cuda.h. Under nvcc a file sees its macros only if it includes that header.
#define __cuda_cuda_h__
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
typedef unsigned cuuint32_t;
#define __KVERIFY_IN_WRAPPER
#include <__clang_cuda_runtime_wrapper.h>
#undef __KVERIFY_IN_WRAPPER
#undef CUDA_VERSION
#undef __cuda_cuda_h__
#undef __CUDA_INTERNAL_COMPILATION__
#undef __CUDACC__
#define __CUDACC__ 1

extern "C" {
extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;
}

// nvcc's device side has these too.
#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include <new>

// Clang has only the unsigned form.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
__device__ inline int __reduce_add_sync(unsigned mask, int value) { return __nvvm_redux_sync_add(value, mask); }
#endif
static __device__ __forceinline__ float __tanhf(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

// Clang only declares these. The bits of a NaN that is computed stay unknown.
static __device__ __forceinline__ double nan(const char*) {
  double zero = 0;
  return zero / zero;
}
static __device__ __forceinline__ float nanf(const char* tag) { return nan(tag); }

// Clang's gives a float. The attribute makes this one the better match.
static __device__ __forceinline__ double pow(float base, int exponent) __attribute__((enable_if(true, ""))) {
  return pow(static_cast<double>(base), exponent);
}
namespace std {
using ::pow;
}

// Clang takes the attribute only in HIP. The section tells the host's side that a kernel can follow its address.
#undef __managed__
#define __managed__ __device__ __attribute__((section("kverify.managed")))

// Clang puts every `const` variable in constant memory, and nvcc only these.
#ifdef __CUDA_ARCH__
#undef __constant__
#define __constant__ __attribute__((constant, annotate("kverify.constant")))
#endif

#undef __nv_pure__
#define __nv_pure__ __attribute__((pure))

// Clang passes none of these on. As annotations, they become attributes when the device's side is read.
#ifdef __CUDA_ARCH__
#define __kverify_attribute(...) annotate(__VA_ARGS__)
#else
#define __kverify_attribute(...)
#endif
#define __kverify_cluster_dims(...) __kverify_attribute("nvvm.cluster_dim", ##__VA_ARGS__)
#define __kverify_maxnreg(count) __kverify_attribute("nvvm.maxnreg", count)
#define __kverify_block_size(...) __kverify_attribute("kverify.block_size")
#undef __cluster_dims__
#undef __maxnreg__
#undef __block_size__
#define __cluster_dims__(...) __attribute__((__kverify_cluster_dims(__VA_ARGS__)))
#define __maxnreg__(count) __attribute__((__kverify_maxnreg(count)))
#define __block_size__(...) __attribute__((__kverify_block_size()))
