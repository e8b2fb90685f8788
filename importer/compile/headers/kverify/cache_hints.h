// The loads and stores with a cache hint that Clang does not declare. They are plain ones of global memory.
#pragma once

template <class T>
__device__ inline T* __kverify_global(T* address) {
  const bool is_global = __nvvm_isspacep_global(address);
  __builtin_assume(is_global);
  return address;
}

#define __KVERIFY_LOAD(name, T) \
  inline __device__ T name(const T* address) { return *__kverify_global(address); }
#define __KVERIFY_STORE(name, T) \
  inline __device__ void name(T* address, T value) { *__kverify_global(address) = value; }
#define __KVERIFY_HINTS(T)   \
  __KVERIFY_LOAD(__ldca, T)  \
  __KVERIFY_LOAD(__ldlu, T)  \
  __KVERIFY_STORE(__stwb, T) \
  __KVERIFY_STORE(__stcg, T) \
  __KVERIFY_STORE(__stcs, T)
#define __KVERIFY_HINTS_OF_4(A, B, C, D) __KVERIFY_HINTS(A) __KVERIFY_HINTS(B) __KVERIFY_HINTS(C) __KVERIFY_HINTS(D)

__KVERIFY_HINTS_OF_4(signed char, unsigned char, short, unsigned short)
__KVERIFY_HINTS_OF_4(int, unsigned, long, unsigned long)
__KVERIFY_HINTS_OF_4(long long, unsigned long long, float, double)
__KVERIFY_HINTS_OF_4(char2, char4, uchar2, uchar4)
__KVERIFY_HINTS_OF_4(short2, short4, ushort2, ushort4)
__KVERIFY_HINTS_OF_4(int2, int4, uint2, uint4)
__KVERIFY_HINTS_OF_4(longlong2, ulonglong2, float2, float4)
__KVERIFY_HINTS(char)
__KVERIFY_HINTS(double2)

__KVERIFY_LOAD(__ldcg, unsigned long)
__KVERIFY_LOAD(__ldcs, unsigned long)
__KVERIFY_LOAD(__ldcv, unsigned long)
__KVERIFY_STORE(__stwt, long)
__KVERIFY_STORE(__stwt, unsigned long)

#undef __KVERIFY_HINTS_OF_4
#undef __KVERIFY_HINTS
#undef __KVERIFY_STORE
#undef __KVERIFY_LOAD
