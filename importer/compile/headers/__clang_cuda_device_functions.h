// Clang's `clock` has 32 bits, and nvcc's has 64.
#define clock __kverify_short_clock
#include_next <__clang_cuda_device_functions.h>
#undef clock
static __device__ __forceinline__ long clock() { return clock64(); }
