// Stands for the CUDA and standard headers. It is trusted, like the rest of the importer.
//
// A function marked __kv_means(...) is translated directly, one with a body is inlined, and a call of any other makes
// the kernel unknown. Functions are templates, so that a file's own version of one wins.
#pragma once

#undef __clang__
#undef __CUDA__
#define __CUDACC__ 1
#define __NVCC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define CUDA_VERSION 12000
#define CUDART_VERSION 12000

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)

#define __kv_both __host__ __device__
#define __kv_function template <int = 0> __kv_both
#define __kv_means(meaning) __kv_both __attribute__((annotate(#meaning)))
#define __kv_direct(meaning) template <int = 0> __kv_means(meaning)

// The standard library.

typedef unsigned long size_t, uintptr_t, uint64_t, ulong;
typedef long ptrdiff_t, intptr_t, ssize_t, int64_t, clock_t;
typedef unsigned uint32_t, uint;
typedef int int32_t;
typedef unsigned short uint16_t, ushort;
typedef short int16_t;
typedef unsigned char uint8_t, uchar;
typedef signed char int8_t;

#define NULL __null
#define CHAR_BIT 8
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295U
#define INT8_MAX 127
#define INT8_MIN (-128)
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX 9223372036854775807L
#define UINT64_MAX 18446744073709551615UL
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define CHAR_MAX 127
#define CHAR_MIN (-128)
#define SHRT_MIN (-32768)
#define UINT8_MAX 255
#define INT16_MAX 32767
#define INT16_MIN (-32768)
#define UINT16_MAX 65535
#define INT64_MIN (-INT64_MAX - 1)
#define LONG_MAX INT64_MAX
#define LONG_MIN INT64_MIN
#define ULONG_MAX UINT64_MAX
#define LLONG_MAX 9223372036854775807LL
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX 18446744073709551615ULL
#define SIZE_MAX UINT64_MAX
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define PTRDIFF_MAX INT64_MAX
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define INFINITY 1e39f
#define HUGE_VALF INFINITY
#define NAN __int_as_float(0x7fffffff)
#define M_E 2.718281828459045
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_LN2 0.6931471805599453
#define M_LOG2E 1.4426950408889634
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
#define M_2_SQRTPI 1.1283791670955126
#define CUDART_INF_F INFINITY
#define CUDART_PI_F 3.141592654f

__kv_direct(ignore) int printf(const char*, ...);
__kv_direct(ignore) void __nanosleep(unsigned);
__kv_direct(arbitrary) clock_t clock();
__kv_direct(arbitrary) long long clock64();
template <class To, class From> __kv_means(bitcast) To __kv_bits(From);

namespace std {
using ::size_t, ::ptrdiff_t, ::int8_t, ::uint8_t, ::int16_t, ::uint16_t, ::int32_t, ::uint32_t, ::int64_t, ::uint64_t;
template <class T, T V> struct integral_constant { static constexpr T value = V; };
using true_type = integral_constant<bool, true>;
using false_type = integral_constant<bool, false>;
template <class A, class B> struct is_same : integral_constant<bool, __is_same(A, B)> {};
template <class A, class B> constexpr bool is_same_v = __is_same(A, B);
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool C, class T = void> using enable_if_t = typename enable_if<C, T>::type;
template <bool, class A, class B> struct conditional { using type = A; };
template <class A, class B> struct conditional<false, A, B> { using type = B; };
template <bool C, class A, class B> using conditional_t = typename conditional<C, A, B>::type;
template <class T> struct is_integral : integral_constant<bool, __is_integral(T)> {};
template <class T> constexpr bool is_integral_v = __is_integral(T);
template <class T> struct is_floating_point : integral_constant<bool, __is_floating_point(T)> {};
template <class T> constexpr bool is_floating_point_v = __is_floating_point(T);
template <class T> using remove_reference_t = __remove_reference_t(T);
template <class T> __kv_both constexpr remove_reference_t<T>&& move(T&& a) { return static_cast<remove_reference_t<T>&&>(a); }
template <class T> __kv_both constexpr T&& forward(remove_reference_t<T>& a) { return static_cast<T&&>(a); }
template <class T> __kv_both constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> __kv_both constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <class T> __kv_both void swap(T& a, T& b) { const T old = a; a = b; b = old; }
template <class T> struct numeric_limits;
#define __kv_limits(T, least, smallest, most, infinite)           \
  template <> struct numeric_limits<T> {                          \
    __kv_both static constexpr T lowest() { return least; }       \
    __kv_both static constexpr T min() { return smallest; }       \
    __kv_both static constexpr T max() { return most; }           \
    __kv_both static constexpr T infinity() { return infinite; }  \
  };
__kv_limits(int8_t, -128, -128, 127, 0) __kv_limits(uint8_t, 0, 0, 255, 0)
__kv_limits(int, INT_MIN, INT_MIN, INT_MAX, 0) __kv_limits(unsigned, 0, 0, UINT_MAX, 0)
__kv_limits(float, -FLT_MAX, FLT_MIN, FLT_MAX, INFINITY) __kv_limits(double, -DBL_MAX, DBL_MIN, DBL_MAX, INFINITY)
}  // namespace std

template <class T> constexpr size_t __kv_alignment = alignof(T);
template <> constexpr size_t __kv_alignment<void> = 1;
template <> constexpr size_t __kv_alignment<const void> = 1;
template <class T, class U> __kv_both void* memcpy(T* to, const U* from, size_t bytes) {
  constexpr size_t both = __kv_alignment<T> | __kv_alignment<U> | 4;
  using Word = std::conditional_t<both % 2 != 0, uint8_t, std::conditional_t<both % 4 != 0, uint16_t, uint32_t>>;
  if (bytes == sizeof(Word)) {
    *(Word*)to = *(const Word*)from;
  } else if (bytes % sizeof(Word) == 0) {
    for (size_t i = 0; i < bytes / sizeof(Word); ++i) ((Word*)to)[i] = ((const Word*)from)[i];
  } else {
    for (size_t i = 0; i < bytes; ++i) ((uint8_t*)to)[i] = ((const uint8_t*)from)[i];
  }
  return to;
}
__kv_function void* memset(void* to, int value, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) ((uint8_t*)to)[i] = value;
  return to;
}

// Stated conditions. Other verifiers' invariants and postconditions are hints for them, and are dropped.

__kv_direct(assert) void __kv_assert(bool);
__kv_direct(assume) void __kv_assume(bool);
__kv_direct(requires) void __kv_requires(bool);
// NDEBUG may be defined after this file. Until it is, it expands to its own name.
#define __kv_quote(word) #word
#define __kv_length(word) sizeof(__kv_quote(word))
#define assert(...) (__kv_length(NDEBUG) == sizeof("NDEBUG") ? __kv_assert(__VA_ARGS__) : (void)0)
#define __assume(...) __kv_assume(__VA_ARGS__)
#define __builtin_assume(...) __kv_assume(__VA_ARGS__)
#define __builtin_expect(value, expected) ((void)(expected), (long)(value))
#define __builtin_unreachable() __kv_assert(false)
#define __trap() __kv_assert(false)
#define __requires(...) __kv_requires(__VA_ARGS__)
#ifdef __KV_CHECKS_ASSERT
#define __assert(...) __kv_assert(__VA_ARGS__)
#else
#define __assert(...) ((void)0)
#endif
#define __ensures(...) ((void)0)
#define __invariant(...) ((void)0)
#define __global_invariant(...) ((void)0)
#define __candidate_invariant(...) ((void)0)
#define __candidate_global_invariant(...) ((void)0)
#define __function_wide_invariant(...) ((void)0)
#define __global_assert(...) ((void)0)
#define __global_requires(...) __requires(__VA_ARGS__)
#define __global_ensures(...) ((void)0)
#define __axiom(...) static_assert(true)
#define __requires_fresh_array(...) ((void)0)
#define __enabled() true
#define __builtin_memcpy memcpy
#define __implies(a, b) (!(a) || (b))
#define __is_pow2(x) (((x) & ((x) - 1)) == 0)
#define __mod_pow2(x, y) ((x) & ((y) - 1))

// Vector types, and the launch.

#define __kv_vectors(name, T)                                                                   \
  struct name##1 { T x; };                                                                      \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                          \
  struct name##3 { T x, y, z; };                                                                \
  struct __align__(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; };               \
  __kv_function name##1 make_##name##1(T x) { return {x}; }                                     \
  __kv_function name##2 make_##name##2(T x, T y) { return {x, y}; }                             \
  __kv_function name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                     \
  __kv_function name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
__kv_vectors(char, signed char) __kv_vectors(uchar, unsigned char) __kv_vectors(short, short)
__kv_vectors(ushort, unsigned short) __kv_vectors(int, int) __kv_vectors(uint, unsigned) __kv_vectors(long, long)
__kv_vectors(ulong, unsigned long) __kv_vectors(longlong, long long) __kv_vectors(ulonglong, unsigned long long)
__kv_vectors(float, float) __kv_vectors(double, double)

struct dim3 {
  unsigned x, y, z;
  __kv_both constexpr dim3(unsigned a = 1, unsigned b = 1, unsigned c = 1) : x(a), y(b), z(c) {}
  __kv_both constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  __kv_both constexpr operator uint3() const { return {x, y, z}; }
};
extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;
constexpr int warpSize = 32;

typedef struct CUstream_st* cudaStream_t;
typedef enum cudaError { cudaSuccess } cudaError_t;
int cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = 0);

// Arithmetic.

#define __kv_real1(name) \
  __kv_direct(name) float name##f(float); __kv_direct(name) float name(float); __kv_direct(name) double name(double); \
  template <class T, std::enable_if_t<__is_integral(T), int> = 0> __kv_both double name(T x) { return name((double)x); } \
  namespace std { using ::name, ::name##f; }
#define __kv_real2(name, meaning)                                                                                      \
  __kv_direct(meaning) float name##f(float, float); __kv_direct(meaning) float name(float, float);                     \
  __kv_direct(meaning) double name(double, double);                                                                    \
  template <class A, class B, std::enable_if_t<__is_arithmetic(A) && __is_arithmetic(B), int> = 0>                     \
  __kv_both double name(A a, B b) { return name((double)a, (double)b); }
__kv_real1(sqrt) __kv_real1(rsqrt) __kv_real1(cbrt) __kv_real1(exp) __kv_real1(exp2) __kv_real1(exp10) __kv_real1(expm1)
__kv_real1(log) __kv_real1(log2) __kv_real1(log10) __kv_real1(log1p) __kv_real1(erf) __kv_real1(erfc) __kv_real1(sin)
__kv_real1(cos) __kv_real1(tan) __kv_real1(asin) __kv_real1(acos) __kv_real1(atan) __kv_real1(sinh) __kv_real1(cosh)
__kv_real1(tanh) __kv_real1(asinh) __kv_real1(acosh) __kv_real1(atanh) __kv_real1(floor) __kv_real1(ceil)
__kv_real1(trunc) __kv_real1(round) __kv_real1(rint)
__kv_real2(pow, pow) __kv_real2(atan2, atan2) __kv_real2(fmod, fmod) __kv_real2(hypot, hypot)
__kv_real2(copysign, copysign) __kv_real2(fmin, min) __kv_real2(fmax, max)
__kv_function float pow(float x, int n) { return powf(x, n); }

#define __kv_reals(T)                                                                                    \
  __kv_direct(abs) T fabs(T); __kv_direct(fma) T fma(T, T, T); __kv_direct(rint) T nearbyint(T);         \
  __kv_direct(isnan) bool isnan(T); __kv_direct(isinf) bool isinf(T); __kv_direct(isfinite) bool isfinite(T); \
  __kv_function void sincos(T x, T* s, T* c) { *s = sin(x); *c = cos(x); }                               \
  __kv_function T ldexp(T x, int n) { return x * exp2((double)n); }
__kv_reals(float) __kv_reals(double)
#define __kv_ordered(T) __kv_direct(min) T min(T, T); __kv_direct(max) T max(T, T);
#define __kv_mixed(A, B)                                                                                            \
  __kv_function B min(A a, B b) { return min((B)a, b); } __kv_function B min(B a, A b) { return min(a, (B)b); }     \
  __kv_function B max(A a, B b) { return max((B)a, b); } __kv_function B max(B a, A b) { return max(a, (B)b); }
#define __kv_signed(T, Other) __kv_ordered(T) __kv_ordered(Other) __kv_mixed(T, Other) __kv_direct(abs) T abs(T);
__kv_signed(int, unsigned) __kv_signed(long, unsigned long) __kv_signed(long long, unsigned long long)
__kv_signed(float, double) __kv_direct(abs) double abs(double);
__kv_direct(abs) long labs(long); __kv_direct(abs) long long llabs(long long);
__kv_direct(min) unsigned umin(unsigned, unsigned); __kv_direct(max) unsigned umax(unsigned, unsigned);
__kv_direct(abs) float fabsf(float); __kv_direct(fma) float fmaf(float, float, float);
__kv_direct(rint) float nearbyintf(float);
namespace std { using ::abs, ::fabs, ::pow, ::fmin, ::fmax, ::fma, ::isnan, ::isinf, ::isfinite, ::memcpy; }

__kv_direct(exp) float __expf(float); __kv_direct(exp10) float __exp10f(float); __kv_direct(log) float __logf(float);
__kv_direct(log2) float __log2f(float); __kv_direct(log10) float __log10f(float); __kv_direct(sin) float __sinf(float);
__kv_direct(cos) float __cosf(float); __kv_direct(tan) float __tanf(float); __kv_direct(pow) float __powf(float, float);
__kv_direct(sqrt) float __fsqrt_rn(float); __kv_direct(rsqrt) float __frsqrt_rn(float);
__kv_direct(fma) float __fmaf_rn(float, float, float); __kv_direct(fma) double __fma_rn(double, double, double);
#define __kv_rounded(name, op)                                            \
  __kv_function float __f##name##_rn(float a, float b) { return a op b; } \
  __kv_function double __d##name##_rn(double a, double b) { return a op b; }
__kv_rounded(add, +) __kv_rounded(sub, -) __kv_rounded(mul, *) __kv_rounded(div, /)
__kv_function float __fdividef(float a, float b) { return a / b; }
__kv_function float fdividef(float a, float b) { return a / b; }
__kv_function float __frcp_rn(float x) { return 1 / x; }
__kv_function float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
__kv_function float saturate(float x) { return __saturatef(x); }
__kv_function float ldexpf(float x, int n) { return ldexp(x, n); }
__kv_function void sincosf(float x, float* s, float* c) { sincos(x, s, c); }
__kv_function void __sincosf(float x, float* s, float* c) { sincos(x, s, c); }
__kv_function long lroundf(float x) { return roundf(x); }
__kv_function long lrintf(float x) { return rintf(x); }
#define __kv_to_integer(name, To, From)                                                                              \
  __kv_function To name##_rn(From x) { return rint(x); } __kv_function To name##_rz(From x) { return x; }            \
  __kv_function To name##_ru(From x) { return ceil(x); } __kv_function To name##_rd(From x) { return floor(x); }
__kv_to_integer(__float2int, int, float) __kv_to_integer(__float2uint, unsigned, float)
__kv_to_integer(__float2ll, long long, float) __kv_to_integer(__double2int, int, double)
__kv_function float __int2float_rn(int x) { return x; }
__kv_function float __uint2float_rn(unsigned x) { return x; }
__kv_direct(bitcast) int __float_as_int(float); __kv_direct(bitcast) unsigned __float_as_uint(float);
__kv_direct(bitcast) float __int_as_float(int); __kv_direct(bitcast) float __uint_as_float(unsigned);
__kv_direct(bitcast) long long __double_as_longlong(double); __kv_direct(bitcast) double __longlong_as_double(long long);

__kv_direct(popc) int __popc(unsigned); __kv_direct(popc) int __popcll(unsigned long long);
__kv_direct(clz) int __clz(int); __kv_direct(clz) int __clzll(long long);
__kv_direct(ffs) int __ffs(int); __kv_direct(ffs) int __ffsll(long long);
__kv_function int __kv_low24(int x) { return (int)(((unsigned)x + 0x800000) & 0xffffff) - 0x800000; }
__kv_function int __mul24(int a, int b) { return (long)__kv_low24(a) * __kv_low24(b); }
__kv_function unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
__kv_function int __mulhi(int a, int b) { return (long)a * b >> 32; }
__kv_function unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long)a * b >> 32; }
__kv_function unsigned __sad(int a, int b, unsigned c) { return (unsigned)max(a, b) - min(a, b) + c; }
__kv_function unsigned __usad(unsigned a, unsigned b, unsigned c) { return max(a, b) - min(a, b) + c; }
__kv_function unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed = reversed * 2 + (x >> bit & 1);
  return reversed;
}
__kv_function unsigned __byte_perm(unsigned low, unsigned high, unsigned picks) {
  const uint64_t bytes = (uint64_t)high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (unsigned)(bytes >> 8 * (picks >> 4 * i & 7) & 255) << 8 * i;
  return result;
}
__kv_function int __dp4a(int a, int b, int c) {
  unsigned sum = c;
  for (int shift = 0; shift < 32; shift += 8) sum += (int8_t)(a >> shift) * (int8_t)(b >> shift);
  return sum;
}
__kv_function unsigned __dp4a(unsigned a, unsigned b, unsigned c) {
  for (int shift = 0; shift < 32; shift += 8) c += (uint8_t)(a >> shift) * (uint8_t)(b >> shift);
  return c;
}

// 16-bit floats.

#define __kv_half_operator(H, H2, op, name)                                                                       \
  __kv_function H operator op(const H& a, const H& b) { return H((float)a op (float)b); }                         \
  __kv_function H& operator op##=(H& a, const H& b) { return a = a op b; }                                        \
  __kv_function H2 operator op(const H2& a, const H2& b) { return {a.x op b.x, a.y op b.y}; }                     \
  __kv_function H2& operator op##=(H2& a, const H2& b) { return a = a op b; }                                     \
  __kv_function H __h##name(H a, H b) { return a op b; }                                                          \
  __kv_function H2 __h##name##2(H2 a, H2 b) { return a op b; }
#define __kv_half_relation(H, op, name)                                                  \
  __kv_function bool operator op(const H& a, const H& b) { return (float)a op (float)b; } \
  __kv_function bool __h##name(H a, H b) { return a op b; }
#define __kv_half(H, H2, Raw, name, names)                                                                          \
  struct H {                                                                                                        \
    Raw __value;                                                                                                    \
    H() = default;                                                                                                  \
    template <class T, std::enable_if_t<__is_arithmetic(T), int> = 0> __kv_both H(T x) : __value(x) {}              \
    __kv_both operator float() const { return __value; }                                                            \
  };                                                                                                                \
  struct __align__(4) H2 { H x, y; };                                                                               \
  __kv_half_operator(H, H2, +, add) __kv_half_operator(H, H2, -, sub) __kv_half_operator(H, H2, *, mul)             \
  __kv_half_operator(H, H2, /, div) __kv_half_relation(H, <, lt) __kv_half_relation(H, <=, le)                      \
  __kv_half_relation(H, >, gt) __kv_half_relation(H, >=, ge) __kv_half_relation(H, ==, eq)                          \
  __kv_half_relation(H, !=, neu)                                                                                    \
  __kv_function H operator-(const H& a) { return -(float)a; }                                                       \
  __kv_function H __hneg(H a) { return -a; }                                                                        \
  __kv_function H __habs(H a) { return fabsf(a); }                                                                  \
  __kv_function H __hmax(H a, H b) { return fmaxf(a, b); }                                                          \
  __kv_function H __hmin(H a, H b) { return fminf(a, b); }                                                          \
  __kv_function H hexp(H a) { return expf(a); }                                                                     \
  __kv_function H hsqrt(H a) { return sqrtf(a); }                                                                   \
  __kv_function H hrsqrt(H a) { return rsqrtf(a); }                                                                 \
  __kv_function H __hfma(H a, H b, H c) { return fma((double)a.__value, (double)b.__value, (double)c.__value); }    \
  __kv_function H2 __hfma2(H2 a, H2 b, H2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }             \
  __kv_function float __##name##2float(H a) { return a; }                                                           \
  __kv_function H __float2##name(float x) { return x; }                                                             \
  __kv_function H __float2##name##_rn(float x) { return x; }                                                        \
  __kv_function H __double2##name(double x) { return x; }                                                           \
  __kv_function H __int2##name##_rn(int x) { return x; }                                                            \
  __kv_function H __ushort_as_##name(unsigned short x) { return __kv_bits<Raw>(x); }                                \
  __kv_function unsigned short __##name##_as_ushort(H a) { return __kv_bits<unsigned short>(a.__value); }           \
  __kv_function float2 __##name##22float2(H2 a) { return {a.x.__value, a.y.__value}; }                              \
  __kv_function H2 __floats2##name##2_rn(float x, float y) { return {H(x), H(y)}; }                                 \
  __kv_function H2 __float22##name##2_rn(float2 v) { return {H(v.x), H(v.y)}; }                                     \
  __kv_function H2 __float2##name##2_rn(float x) { return {H(x), H(x)}; }                                           \
  __kv_function H2 __##name##2##name##2(H a) { return {a, a}; }                                                     \
  __kv_function H2 __##names##2##name##2(H a, H b) { return {a, b}; }                                               \
  __kv_function H2 make_##name##2(H a, H b) { return {a, b}; }                                                      \
  __kv_function H __low2##name(H2 a) { return a.x; }                                                                \
  __kv_function H __high2##name(H2 a) { return a.y; }                                                               \
  __kv_function float __low2float(H2 a) { return a.x; }                                                             \
  __kv_function float __high2float(H2 a) { return a.y; }                                                            \
  __kv_direct(atomic_add) Raw __kv_atomic_add(Raw*, Raw);                                                           \
  __kv_function H atomicAdd(H* cell, H a) { return __kv_atomic_add(&cell->__value, a.__value); }                    \
  __kv_function H2 atomicAdd(H2* cell, H2 a) { return {atomicAdd(&cell->x, a.x), atomicAdd(&cell->y, a.y)}; }
__kv_half(__half, __half2, _Float16, half, halves)
__kv_half(__nv_bfloat16, __nv_bfloat162, __bf16, bfloat16, halves)
typedef __half half;
typedef __half2 half2;
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

// Memory and atomics.

template <class T> __kv_both T __ldg(const T* cell) { return *cell; }
template <class T> __kv_both T __ldcs(const T* cell) { return *cell; }
template <class T> __kv_both T __ldcg(const T* cell) { return *cell; }
template <class T> __kv_both void __stcs(T* cell, T value) { *cell = value; }
template <class T> __kv_both void __stcg(T* cell, T value) { *cell = value; }
__kv_direct(fence) void __threadfence(); __kv_direct(fence) void __threadfence_block();
__kv_direct(fence) void __threadfence_system();

#define __kv_atomics(T)                                                                                        \
  __kv_direct(atomic_add) T atomicAdd(T*, T); __kv_direct(atomic_exch) T atomicExch(T*, T);                    \
  __kv_direct(atomic_min) T atomicMin(T*, T); __kv_direct(atomic_max) T atomicMax(T*, T);                      \
  __kv_direct(atomic_and) T atomicAnd(T*, T); __kv_direct(atomic_or) T atomicOr(T*, T);                        \
  __kv_direct(atomic_xor) T atomicXor(T*, T); __kv_direct(atomic_cas) T atomicCAS(T*, T, T);                   \
  __kv_function T atomicSub(T* cell, T value) { return atomicAdd(cell, (T)(0 - (unsigned long long)value)); }
__kv_atomics(int) __kv_atomics(unsigned) __kv_atomics(long long) __kv_atomics(unsigned long long)
__kv_direct(atomic_add) float atomicAdd(float*, float); __kv_direct(atomic_add) double atomicAdd(double*, double);
__kv_direct(atomic_exch) float atomicExch(float*, float);
#define __kv_atomic_step(name, next)                              \
  __kv_function unsigned name(unsigned* cell, unsigned limit) {   \
    unsigned old, seen = 0;                                       \
    do {                                                          \
      old = seen;                                                 \
      seen = atomicCAS(cell, old, next);                          \
    } while (seen != old);                                        \
    return old;                                                   \
  }
__kv_atomic_step(atomicInc, old >= limit ? 0 : old + 1)
__kv_atomic_step(atomicDec, old == 0 || old > limit ? limit : old - 1)

// Barriers and warps.

extern "C" __kv_means(sync) void __kv_sync();
#define __syncthreads __kv_sync
__kv_direct(sync_count) int __syncthreads_count(int);
__kv_direct(sync_any) int __syncthreads_or(int);
__kv_direct(sync_all) int __syncthreads_and(int);
template <int = 0> __device__ unsigned __kv_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
template <int = 0> __device__ unsigned __kv_threads() { return blockDim.x * blockDim.y * blockDim.z; }

// A warp operation ends with a width and a mask. The mask -1 stands for the thread's own run of `width` lanes.
__kv_direct(warp_sync) void __kv_warp_sync(int, long);
__kv_function void __syncwarp(unsigned mask = 0xffffffff) { __kv_warp_sync(32, mask); }

#define __kv_votes(name, T)                                                                       \
  __kv_direct(name) T __kv_##name(int, int, long);                                                \
  __kv_function T __##name##_sync(unsigned mask, int holds) { return __kv_##name(holds, 32, mask); } \
  __kv_function T __##name(int holds) { return __kv_##name(holds, 32, 0xffffffff); }
__kv_votes(ballot, unsigned) __kv_votes(any, int) __kv_votes(all, int)

__kv_direct(is_constant) bool __kv_is_constant(int);
// `source` is the lane to read from, for a width that is known only at run time.
#define __kv_shuffles(name, meaning, source)                                                                         \
  template <class T> __kv_means(meaning) T __kv_##meaning(T, int, int, long);                                        \
  template <class T> __device__ auto __kv##name(long mask, T value, int operand, int width) {                        \
    if constexpr (sizeof(T) == 4 && __is_class(T)) {                                                                 \
      return T{__kv##name(mask, value.x, operand, width), __kv##name(mask, value.y, operand, width)};                \
    } else if constexpr (__is_class(T)) {                                                                            \
      return T(__kv##name(mask, (float)value, operand, width));                                                      \
    } else {                                                                                                         \
      const int n = operand & 31;                                                                                    \
      if (__kv_is_constant(width)) return __kv_##meaning(+value, n, width, mask);                                    \
      __assert(width == 1 || width == 2 || width == 4 || width == 8 || width == 16 || width == 32);                  \
      const int lane = __kv_rank() % 32, first = lane / width * width;                                               \
      return __kv_shuffle_from(+value, source, 32, mask);                                                            \
    }                                                                                                                \
  }                                                                                                                  \
  template <class T> __device__ auto name##_sync(unsigned mask, T value, int operand, int width = 32) {              \
    return __kv##name(mask, value, operand, width);                                                                  \
  }                                                                                                                  \
  template <class T> __device__ auto name(T value, int operand, int width = 32) {                                    \
    return __kv##name(0xffffffff, value, operand, width);                                                            \
  }
template <class T> __kv_means(shuffle) T __kv_shuffle_from(T, int, int, long);
__kv_shuffles(__shfl_up, shuffle_up, lane - n >= first ? lane - n : lane)
__kv_shuffles(__shfl_down, shuffle_down, lane + n < first + width ? lane + n : lane)
__kv_shuffles(__shfl_xor, shuffle_xor, (lane ^ n) < first + width ? lane ^ n : lane)
__kv_shuffles(__shfl, shuffle, first + n % width)

namespace cooperative_groups {
struct thread_block {
  __device__ static void sync() { __kv_sync(); }
  __device__ static unsigned thread_rank() { return __kv_rank(); }
  __device__ static unsigned size() { return __kv_threads(); }
  __device__ static unsigned num_threads() { return __kv_threads(); }
  __device__ static dim3 group_index() { return blockIdx; }
  __device__ static dim3 thread_index() { return threadIdx; }
  __device__ static dim3 group_dim() { return blockDim; }
  __device__ static dim3 dim_threads() { return blockDim; }
};
struct grid_group {
  __device__ void sync() const;
  __device__ static uint64_t thread_rank() {
    return (((uint64_t)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * __kv_threads() + __kv_rank();
  }
  __device__ static uint64_t size() { return (uint64_t)gridDim.x * gridDim.y * gridDim.z * __kv_threads(); }
};
template <unsigned N, class Parent = void> struct thread_block_tile {
  __device__ static void sync() { __kv_warp_sync(N, -1); }
  __device__ static unsigned thread_rank() { return __kv_rank() % N; }
  __device__ static constexpr unsigned size() { return N; }
  __device__ static constexpr unsigned num_threads() { return N; }
  __device__ static unsigned meta_group_rank() { return __kv_rank() / N; }
  __device__ static unsigned meta_group_size() { return (__kv_threads() + N - 1) / N; }
  __device__ static unsigned ballot(int holds) { return __kv_ballot(holds, N, -1) >> __kv_rank() % 32 / N * N; }
  __device__ static int any(int holds) { return __kv_any(holds, N, -1); }
  __device__ static int all(int holds) { return __kv_all(holds, N, -1); }
  template <class T> __device__ static T shfl(T value, int lane) { return __kv__shfl(-1, value, lane, N); }
  template <class T> __device__ static T shfl_up(T value, int n) { return __kv__shfl_up(-1, value, n, N); }
  template <class T> __device__ static T shfl_down(T value, int n) { return __kv__shfl_down(-1, value, n, N); }
  template <class T> __device__ static T shfl_xor(T value, int n) { return __kv__shfl_xor(-1, value, n, N); }
};
__device__ inline thread_block this_thread_block() { return {}; }
__device__ inline grid_group this_grid() { return {}; }
template <unsigned N> __device__ thread_block_tile<N> tiled_partition(const thread_block&) { return {}; }
template <class Group> __device__ void sync(const Group& group) { group.sync(); }
template <class Group> __device__ void synchronize(const Group& group) { group.sync(); }
}  // namespace cooperative_groups

// Textures and random numbers give values about which nothing is known.

enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum { cudaTextureType1D = 1, cudaTextureType2D, cudaTextureType3D, cudaTextureTypeCubemap = 12,
       cudaTextureType1DLayered = 0xF1, cudaTextureType2DLayered };
typedef unsigned long long cudaTextureObject_t;
template <class T, int = 1, cudaTextureReadMode = cudaReadModeElementType>
struct __attribute__((device_builtin_texture_type)) texture { int normalized, filterMode, addressMode[3]; };
template <class T> auto __kv_normalised(T t, int) -> decltype(t.w, float4());
template <class T> auto __kv_normalised(T t, long) -> decltype(t.y, float2());
template <class T> float __kv_normalised(T, ...);
template <class T, cudaTextureReadMode M>
using __kv_texel = std::conditional_t<M == cudaReadModeElementType, T, decltype(__kv_normalised(T(), 0))>;
#define __kv_fetch(name, ...)                                                                                    \
  template <class T> __kv_means(arbitrary) T name(cudaTextureObject_t, __VA_ARGS__);                             \
  template <class T, int D, cudaTextureReadMode M>                                                               \
  __kv_means(arbitrary) __kv_texel<T, M> name(const texture<T, D, M>&, __VA_ARGS__);
__kv_fetch(tex1Dfetch, int) __kv_fetch(tex1D, float) __kv_fetch(tex2D, float, float)
__kv_fetch(tex3D, float, float, float) __kv_fetch(texCubemap, float, float, float) __kv_fetch(tex1DLayered, float, int)
__kv_fetch(tex2DLayered, float, float, int) __kv_fetch(tex2DLod, float, float, float)

template <class T> __kv_means(arbitrary) T __kv_arbitrary();
typedef struct curandStateXORWOW { unsigned d, v[5]; int boxmuller_flag, boxmuller_flag_double; float boxmuller_extra;
                                   double boxmuller_extra_double; } curandState, curandState_t, curandStateXORWOW_t;
__kv_function void curand_init(unsigned long long, unsigned long long, unsigned long long, curandState* state) {
  *state = __kv_arbitrary<curandState>();
}
#define __kv_random(name, T) \
  __kv_function T name(curandState* state) { state->d += 1; return __kv_arbitrary<T>(); }
__kv_random(curand, unsigned) __kv_random(curand_uniform, float) __kv_random(curand_normal, float)
__kv_random(curand_uniform_double, double) __kv_random(curand_normal_double, double)
