// nvcc's `__ldcs` and its kin are `volatile` for the built-in types, as are its atomics on vectors. Clang's are not.
#define asm(...) asm volatile(__VA_ARGS__)
#define __asm__(...) __asm__ volatile(__VA_ARGS__)
#include_next <__clang_cuda_intrinsics.h>
#undef asm
#undef __asm__
