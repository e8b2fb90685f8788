// What the rewrites of the text refer to. In the user's files a NAME of theirs becomes __kverify_NAME, so the
// libraries, which have names such as __assert too, are left alone.
#pragma once
#pragma clang system_header

extern "C" __host__ __device__ void __kverify_requires(bool);
extern "C" __host__ __device__ void __kverify_prove(bool);

#define __kverify___requires(...) __kverify_requires(static_cast<bool>(__VA_ARGS__))
#define __kverify___global_requires(...) __kverify_requires(static_cast<bool>(__VA_ARGS__))
#define __kverify___assert(...) __kverify_prove(static_cast<bool>(__VA_ARGS__))
#define __kverify___enabled() true
#define __kverify___implies(a, b) (!(a) || (b))
#define __kverify___is_pow2(x) (((x) & ((x)-1)) == 0)
#define __kverify___mod_pow2(x, y) ((x) & ((y)-1))

// Clang drops an assumption that calls a function, as reading threadIdx.x does. nvcc relies on it.
__host__ __device__ inline void __kverify_assume(bool condition) { __builtin_assume(condition); }
#define __kverify___assume(...) __kverify_assume(static_cast<bool>(__VA_ARGS__))
#define __kverify___builtin_assume(...) __kverify_assume(static_cast<bool>(__VA_ARGS__))

// Under NDEBUG, libcu++ declares this function for both sides, which Clang's own one for the device contradicts.
#ifdef __KVERIFY_RENAMES_ASSERT_FAIL
#define __assert_fail __kverify_assert_fail
#endif

// Hints for other verifiers.
#define __kverify___ensures(...) ((void)0)
#define __kverify___invariant(...) ((void)0)
#define __kverify___global_invariant(...) ((void)0)
#define __kverify___candidate_invariant(...) ((void)0)
#define __kverify___candidate_global_invariant(...) ((void)0)
#define __kverify___function_wide_invariant(...) ((void)0)
#define __kverify___global_assert(...) ((void)0)
#define __kverify___global_ensures(...) ((void)0)
#define __kverify___requires_fresh_array(...) ((void)0)
#define __kverify___axiom(...) static_assert(true)

// nvcc runs no constructor for a __shared__ variable, and neither does a union for its member.
template <class T>
union __kverify_unconstructed {
  T value;
  __device__ __kverify_unconstructed() {}
  __device__ ~__kverify_unconstructed() {}
};
#define __kverify_dynamic static __attribute__((section("kverify.dynamic")))

// Unlike `alignas`, the attribute may follow an array's extents.
template <class T>
__host__ __device__ constexpr size_t __kverify_alignment() {
  return alignof(T);
}
template <size_t N>
__host__ __device__ constexpr size_t __kverify_alignment() {
  return N;
}
#define __kverify_alignas(...) __attribute__((aligned(__kverify_alignment<__VA_ARGS__>())))
#define __kverify_ignored_alignas(...)

// What follows it is no constant to Clang's code generator.
template <class T>
__host__ __device__ __forceinline__ constexpr T& __kverify_same(T& variable) {
  return variable;
}
// Nor is a reference that is bound to it. No constant expression may hold an address in shared memory.
template <class T>
__host__ __device__ __forceinline__ T& __kverify_same_shared(T& variable) {
  return variable;
}

// See doubt_cleanups() in importer/instances.
#define __kverify_cleanup(...) cleanup(__VA_ARGS__) __kverify_on_device(, annotate("kverify.cleanup"))
#ifdef __CUDA_ARCH__
#define __kverify_on_device(...) __VA_ARGS__
#else
#define __kverify_on_device(...)
#endif
#define __kverify_scoped_cleanup(...) cleanup(__VA_ARGS__) __kverify_on_device(, clang::annotate("kverify.cleanup"))

// The value of a name in a contract comment. No integer of 64 bits has the one that stands for "no integer".
template <class T>
__host__ __device__ constexpr __int128 __kverify_integer(const T& value) {
  if constexpr (__is_integral(T) || __is_enum(T)) {
    return static_cast<__int128>(value);
  } else {
    return __int128{1} << 100;
  }
}

#define __kverify___GNUC_PREREQ(major, minor) \
  (__kverify___GNUC__ * 1000 + __kverify___GNUC_MINOR__ >= (major)*1000 + (minor))

// A test that escapes the rewriting, through a name that ## builds, is an error.
#pragma clang deprecated(__clang__, "nvcc does not define it")
#pragma clang deprecated(__llvm__, "nvcc does not define it")
#pragma clang deprecated(__CUDA__, "nvcc does not define it")
