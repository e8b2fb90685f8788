// Clang's wrapper includes this part of cuRAND, which nvcc does not, and which a machine may lack. It is read only when
// the user's file asks for it.
#ifndef __KVERIFY_IN_WRAPPER
#include <curand.h>
#include_next <curand_mtgp32_kernel.h>
#endif
