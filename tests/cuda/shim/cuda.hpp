// What emitted text uses of CUDA C++, on the machine of machine.hpp. It offers the overloads that CUDA does and no
// more, so that text which compiles here means the same there.
#pragma once

#include <math.h>

#include <cstring>
#include <utility>

#include "machine.hpp"

#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

// The runtime API.

enum cudaError_t : int { cudaSuccess, cudaErrorCallRequiresNewerDriver = 36 };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum cudaDeviceAttr { cudaDevAttrMaxSharedMemoryPerBlockOptin };
using cudaStream_t = void*;
using cudaLaunchConfig_t = shim::Launch;

inline const char* cudaGetErrorString(cudaError_t error) { return error == cudaSuccess ? "no error" : "a CUDA error"; }

inline cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

template <typename T>
cudaError_t cudaGetSymbolAddress(void** address, T& symbol) {
  *address = &symbol;
  return cudaSuccess;
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*device*/) {
  *value = shim::kMostSharedBytes;
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* /*kernel*/, cudaFuncAttribute /*attribute*/, int bytes) {
  shim::state().shared_opt_in = bytes;
  return cudaSuccess;
}

// From the linker: the variables of this loaded file that start as zeros.
extern "C" [[gnu::visibility("hidden")]] char __bss_start[], _end[];

template <typename... Parameters>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Parameters... arguments) {
  const auto thread = [&] { kernel(arguments...); };
  const auto enter = [](const void* closure) { (*static_cast<decltype(&thread)>(closure))(); };
  return cudaError_t(shim::launch(*config, enter, &thread, {__bss_start, _end}));
}

namespace shim {

template <typename T>
T from_bits(uint64_t bits) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof(T));
  return value;
}

// Calls a launcher with arguments that the test holds as 64-bit patterns.
template <typename... Parameters>
int call(int (*launcher)(Parameters...), const uint64_t* bits) {
  return [&]<size_t... I>(std::index_sequence<I...>) { return launcher(from_bits<Parameters>(bits[I])...); }
  (std::index_sequence_for<Parameters...>());
}

template <Element E>
struct Half {
  static Half of(double value) {
    Half half;
    encode(E, value, &half);
    return half;
  }
  double value() const { return decode(E, this); }
  uint16_t bits;
};

template <Element E>
struct Byte {
  Byte() = default;
  explicit Byte(float value) { encode(E, value, this); }
  explicit operator float() const { return static_cast<float>(decode(E, this)); }
  uint8_t bits;
};

template <typename T>
T update(T* cell, T value) {
  return std::exchange(*cell, value);
}

template <typename T>
T shuffled(Site site, unsigned mask, Source form, T value, int operand, int width) {
  static_assert(sizeof(T) >= 4 || __is_class(T), "CUDA shuffles no narrow integers");
  shuffle(site, mask, form, &value, sizeof(T), operand, width);
  return value;
}

}  // namespace shim

// Narrow floats.

using __nv_fp8_e4m3 = shim::Byte<shim::Element::E4M3>;
using __nv_fp8_e5m2 = shim::Byte<shim::Element::E5M2>;
using __half = shim::Half<shim::Element::F16>;
using __nv_bfloat16 = shim::Half<shim::Element::BF16>;

inline float __half2float(__half x) { return static_cast<float>(x.value()); }
inline float __bfloat162float(__nv_bfloat16 x) { return static_cast<float>(x.value()); }
inline __half __float2half(float x) { return __half::of(x); }
inline __half __double2half(double x) { return __half::of(x); }
inline __nv_bfloat16 __float2bfloat16(float x) { return __nv_bfloat16::of(x); }
inline __nv_bfloat16 __double2bfloat16(double x) { return __nv_bfloat16::of(x); }
inline __nv_bfloat16 __int2bfloat16_rn(int x) { return __nv_bfloat16::of(x); }
inline __nv_bfloat16 __uint2bfloat16_rn(unsigned x) { return __nv_bfloat16::of(x); }
inline __nv_bfloat16 __ull2bfloat16_rn(unsigned long long x) {
  // Folding the bits that a double lacks into one keeps it from rounding first.
  return __nv_bfloat16::of(static_cast<double>(x >> 53 == 0 || x % 2048 == 0 ? x : (x & ~2047ULL) | 2048));
}
inline __nv_bfloat16 __ll2bfloat16_rn(long long x) {
  const auto bits = static_cast<unsigned long long>(x);
  return x < 0 ? __nv_bfloat16::of(-__ull2bfloat16_rn(0 - bits).value()) : __ull2bfloat16_rn(bits);
}

template <typename H>
H __hneg(H a) {
  return H::of(-a.value());
}
template <typename H>
H __habs(H a) {
  return H::of(fabs(a.value()));
}
template <typename H>
H __hadd(H a, H b) {
  return H::of(a.value() + b.value());
}
template <typename H>
H __hsub(H a, H b) {
  return H::of(a.value() - b.value());
}
template <typename H>
H __hmul(H a, H b) {
  return H::of(a.value() * b.value());
}
template <typename H>
H __hfma(H a, H b, H c) {
  return H::of(fma(a.value(), b.value(), c.value()));
}

// Arithmetic.

template <typename T>
T min(T a, T b) {
  return a < b ? a : b;
}
template <typename T>
T max(T a, T b) {
  return a < b ? b : a;
}
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return static_cast<float>(rsqrt(x)); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }

// Atomics. A fiber is never interrupted.

template <typename T>
T atomicAdd(T* cell, T value) {
  if constexpr (__is_class(T)) {
    return shim::update(cell, __hadd(*cell, value));
  } else if constexpr (std::is_floating_point_v<T>) {
    return shim::update(cell, *cell + value);
  } else {
    return __atomic_fetch_add(cell, value, __ATOMIC_RELAXED);
  }
}
inline float atomicAdd(float* cell, float value) {
  if (shim::is_shared(cell)) return shim::update(cell, *cell + value);
  const auto flushed = [](float x) { return fpclassify(x) == FP_SUBNORMAL ? copysignf(0, x) : x; };
  return shim::update(cell, flushed(flushed(*cell) + flushed(value)));
}
template <typename T>
T atomicMin(T* cell, T value) {
  return shim::update(cell, min(*cell, value));
}
template <typename T>
T atomicMax(T* cell, T value) {
  return shim::update(cell, max(*cell, value));
}
template <typename T>
T atomicAnd(T* cell, T value) {
  return shim::update(cell, *cell & value);
}
template <typename T>
T atomicOr(T* cell, T value) {
  return shim::update(cell, *cell | value);
}
template <typename T>
T atomicXor(T* cell, T value) {
  return shim::update(cell, *cell ^ value);
}
template <typename T>
T atomicExch(T* cell, T value) {
  return shim::update(cell, value);
}
template <typename T>
T atomicCAS(T* cell, T expected, T value) {
  shim::let_others_run();
  return shim::update(cell, *cell == expected ? value : *cell);
}
inline unsigned atomicInc(unsigned* cell, unsigned limit) { return shim::update(cell, *cell >= limit ? 0 : *cell + 1); }

// Blocks run one after another, so a scope makes no difference. CUDA has none for 16-bit floats.
#define SHIM_OF_BLOCK(name)                   \
  template <typename T, typename... Values>   \
  T name##_block(T* cell, Values... values) { \
    static_assert(sizeof(T) >= 4);            \
    return name(cell, values...);             \
  }
SHIM_OF_BLOCK(atomicAdd)
SHIM_OF_BLOCK(atomicMin)
SHIM_OF_BLOCK(atomicMax)
SHIM_OF_BLOCK(atomicAnd)
SHIM_OF_BLOCK(atomicOr)
SHIM_OF_BLOCK(atomicXor)
SHIM_OF_BLOCK(atomicExch)
SHIM_OF_BLOCK(atomicInc)
SHIM_OF_BLOCK(atomicCAS)

inline void __threadfence() {}
inline void __threadfence_block() {}

// Barriers, shuffles and votes.

// A last parameter that holds the caller's line.
#define SHIM_SITE shim::Site site = {__builtin_LINE()}

inline void __syncthreads(SHIM_SITE) { shim::sync_block(site); }
namespace cooperative_groups {
struct grid_group {
  static void sync(SHIM_SITE) { shim::sync_grid(site); }
};
inline grid_group this_grid() { return {}; }
}  // namespace cooperative_groups

inline int __syncthreads_count(int vote, SHIM_SITE) { return shim::sync_block(site, vote != 0); }
inline int __syncthreads_or(int vote, SHIM_SITE) { return shim::sync_block(site, vote != 0) != 0 ? 1 : 0; }
inline int __syncthreads_and(int vote, SHIM_SITE) { return shim::sync_block(site, vote == 0) == 0 ? 1 : 0; }
inline void __syncwarp(unsigned mask = UINT32_MAX, SHIM_SITE) { shim::meet(site, mask); }

template <typename T>
T __shfl_sync(unsigned mask, T value, int operand, int width = 32, SHIM_SITE) {
  return shim::shuffled(site, mask, shim::Source::Index, value, operand, width);
}
template <typename T>
T __shfl_up_sync(unsigned mask, T value, int operand, int width = 32, SHIM_SITE) {
  return shim::shuffled(site, mask, shim::Source::Up, value, operand, width);
}
template <typename T>
T __shfl_down_sync(unsigned mask, T value, int operand, int width = 32, SHIM_SITE) {
  return shim::shuffled(site, mask, shim::Source::Down, value, operand, width);
}
template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int operand, int width = 32, SHIM_SITE) {
  return shim::shuffled(site, mask, shim::Source::Xor, value, operand, width);
}

inline unsigned __ballot_sync(unsigned mask, int vote, SHIM_SITE) { return shim::ballot(site, mask, vote != 0); }
inline int __any_sync(unsigned mask, int vote, SHIM_SITE) { return shim::ballot(site, mask, vote != 0) != 0 ? 1 : 0; }
inline int __all_sync(unsigned mask, int vote, SHIM_SITE) { return shim::ballot(site, mask, vote == 0) == 0 ? 1 : 0; }

// Host versions of the helpers that an emitted file defines only for CUDA's compilers.
namespace ptx {

using shim::commit;
using shim::dynamic_shared;

template <int Bytes>
void copy_async(void* to, const void* from, int present = Bytes) {
  shim::copy_async(to, from, Bytes, present);
}
template <bool OfBlock>
void fence() {}
// The thread may be waiting for another to store.
template <typename T>
T load_relaxed(const T* cell) {
  shim::let_others_run();
  T bits;
  std::memcpy(&bits, cell, sizeof(T));
  return bits;
}
template <typename T>
void store_relaxed(T* cell, T bits) {
  std::memcpy(cell, &bits, sizeof(T));
}
template <int Pending>
void wait() {
  shim::wait(Pending);
}

}  // namespace ptx
