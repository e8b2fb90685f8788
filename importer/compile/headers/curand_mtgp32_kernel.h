// Clang's wrapper includes this part of cuRAND, which nvcc does not, and which a machine may lack. It is read only when
// the user's file asks for it, and then as the wrapper would: it declares threadIdx and blockDim again.
#ifndef __KVERIFY_IN_WRAPPER
#include <curand.h>
#pragma push_macro("dim3")
#pragma push_macro("uint3")
#define dim3 __cuda_builtin_blockDim_t
#define uint3 __cuda_builtin_threadIdx_t
#include_next <curand_mtgp32_kernel.h>
#pragma pop_macro("dim3")
#pragma pop_macro("uint3")
#endif
