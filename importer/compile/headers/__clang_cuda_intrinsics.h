// nvcc's `__ldcs` and its kin are `volatile` for the built-in types, and Clang's are not.
#define asm(...) asm volatile(__VA_ARGS__)
#include_next <__clang_cuda_intrinsics.h>
#undef asm
