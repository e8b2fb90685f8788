// The real header would find the real curand_mtgp32_kernel.h beside it, and pass over ours.
#include <curand_mtgp32_kernel.h>
#include_next <curand_kernel.h>
