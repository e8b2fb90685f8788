// nvcc declares min and max for the host too.
#pragma once

#define __KVERIFY_INTEGERS(least, most, R, A, B)                  \
  static inline R least(A a, B b) { return (R)a < (R)b ? a : b; } \
  static inline R most(A a, B b) { return (R)a > (R)b ? a : b; }
#define __KVERIFY_EITHER_SIGN(T)                          \
  __KVERIFY_INTEGERS(min, max, T, T, T)                   \
  __KVERIFY_INTEGERS(min, max, unsigned T, unsigned T, T) \
  __KVERIFY_INTEGERS(min, max, unsigned T, T, unsigned T) \
  __KVERIFY_INTEGERS(min, max, unsigned T, unsigned T, unsigned T)
#define __KVERIFY_FLOATS(R, A, B)                                \
  static inline R min(A a, B b) { return __builtin_fmin(a, b); } \
  static inline R max(A a, B b) { return __builtin_fmax(a, b); }

__KVERIFY_EITHER_SIGN(int)
__KVERIFY_EITHER_SIGN(long)
__KVERIFY_EITHER_SIGN(long long)
__KVERIFY_INTEGERS(umin, umax, unsigned, unsigned, unsigned)
__KVERIFY_INTEGERS(llmin, llmax, long long, long long, long long)
__KVERIFY_INTEGERS(ullmin, ullmax, unsigned long long, unsigned long long, unsigned long long)
__KVERIFY_FLOATS(float, float, float)
__KVERIFY_FLOATS(double, double, double)
__KVERIFY_FLOATS(double, float, double)
__KVERIFY_FLOATS(double, double, float)

#undef __KVERIFY_FLOATS
#undef __KVERIFY_EITHER_SIGN
#undef __KVERIFY_INTEGERS
