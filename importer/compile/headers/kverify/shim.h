// Read before the user's file, as nvcc reads cuda_runtime.h. It may be precompiled.
#include <kverify/runtime.h>

// What nvcc has and Clang lacks.
#include <kverify/atomic_builtins.h>
#include <kverify/cache_hints.h>
#include <kverify/host_min_max.h>
