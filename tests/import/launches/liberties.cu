// What nvcc may drop, move or misread, although each statement looks right.

static int* cells(size_t count) {
  int* made;
  cudaMalloc(&made, count * sizeof(int));
  return made;
}

#define KERNEL(name, threads)                                         \
  __global__ void name(int* a, int* b);                               \
  void run_##name() { name<<<1, threads>>>(cells(256), cells(256)); } \
  __global__ void name(int* a, int* b)

// expect: unknown | a pointer to the local `x` in shared memory
KERNEL(local_of_another, 32) {
  __shared__ int* p;
  int x = threadIdx.x;
  if (threadIdx.x == 0) p = &x;
  __syncthreads();
  a[*p] = 0;
}

// expect: unknown | `bar.red.popc.u32` in an `asm` statement that is neither
KERNEL(dropped_barrier, 64) {
  __shared__ int s[64];
  s[threadIdx.x] = 1;
  int count;
  asm("{.reg .pred p; setp.ne.s32 p, %1, 0; bar.red.popc.u32 %0, 0, p;}" : "=r"(count) : "r"(threadIdx.x));
  a[threadIdx.x] = s[63 - threadIdx.x];
}

// expect: unknown | `atom.add.s32` in an `asm` statement that is neither
KERNEL(dropped_atomic, 32) {
  int old;
  asm("atom.add.s32 %0, [%1], 1;" : "=r"(old) : "l"(a));
}

// expect: unknown | a read of shared memory in an `asm` statement that is neither
KERNEL(moved_read, 32) {
  __shared__ int s[32];
  s[threadIdx.x] = 1;
  __syncthreads();
  asm("ld.s32 %0, [%1];" : "=r"(a[threadIdx.x]) : "l"(s));
}

// expect: proved
KERNEL(barrier_without_clobber, 64) {
  __shared__ int s[64];
  asm("ld.global.s32 %0, [%1];" : "=r"(s[threadIdx.x]) : "l"(b));
  asm volatile("bar.sync 0;");
  a[threadIdx.x] = s[63 - threadIdx.x];
}

__attribute__((const)) __device__ int wait(int x) {
  __syncthreads();
  return x;
}

// expect: unknown | declared `const` or `pure`, and has effects
KERNEL(dropped_call, 64) {
  __shared__ int s[64];
  s[threadIdx.x] = 1;
  wait(0);
  a[threadIdx.x] = s[63 - threadIdx.x];
}

__attribute__((pure)) __device__ int first(const int* p) {
  int copy[2] = {p[0], p[1]};
  return copy[threadIdx.x % 2];
}

// expect: proved
KERNEL(pure_call, 32) { a[threadIdx.x] = first(b); }

// expect: unknown | `a` is read as if it were constant
KERNEL(cached_after_barrier, 32) {
  a[threadIdx.x] = 1;
  __syncthreads();
  b[threadIdx.x] = __ldg(a + 31 - threadIdx.x);
}

// expect: unknown | `a` is read as if it were constant
KERNEL(cached_in_loop, 32) {
  for (int i = 0; i < 100; ++i) {
    int v;
    asm volatile("ld.global.nc.s32 %0, [%1];" : "=r"(v) : "l"(a + threadIdx.x));
    a[threadIdx.x] = v ^ i;
  }
}

// expect: unknown | `a` is read as if it were constant
KERNEL(hoisted_read, 32) {
  for (int i = 0; i < 100; ++i) {
    int v;
    asm("ld.global.s32 %0, [%1];" : "=r"(v) : "l"(a + threadIdx.x));
    a[threadIdx.x] = v ^ i;
  }
}

// expect: proved
KERNEL(cached_before_write, 32) {
  a[threadIdx.x] = __ldg(a + threadIdx.x);
  for (int i = 0; i < 4; ++i) a[threadIdx.x] ^= __ldg(b + i);
}

__device__ void rotate(int* __restrict__ p, int* out) {
  const int next = p[threadIdx.x + 1];
  __syncwarp();
  p[threadIdx.x] = next;
  __syncwarp();
  *out = p[threadIdx.x + 1];
}

// expect: race | while its pointer is `__restrict__`
KERNEL(restricted_parameter, 32) { rotate(a, b + threadIdx.x); }

// expect: race | while its pointer is `__restrict__`
KERNEL(restricted_local, 32) {
  int* __restrict__ p = a;
  for (int i = 0; i < 2; ++i) {
    if (threadIdx.x == i) p[0] ^= 1;
    __syncthreads();
  }
}

__device__ void flip(int* __restrict__ p) { p[threadIdx.x] ^= 1; }

// expect: proved
KERNEL(restricted_between_barriers, 32) {
  for (int i = 0; i < 4; ++i) {
    flip(a);
    __syncthreads();
    b[threadIdx.x] = a[31 - threadIdx.x];
    __syncthreads();
  }
}

// expect: unknown | although one is `__restrict__`
__global__ void restricted_twice(int* __restrict__ a, int* __restrict__ b) {
  b[threadIdx.x] = 64;
  a[threadIdx.x] = 0;
  a[b[threadIdx.x] + threadIdx.x] = 1;
}
void run_restricted_twice() {
  int* p = cells(32);
  restricted_twice<<<1, 32>>>(p, p);
}

// expect: proved
__global__ void restricted_in_place(int* __restrict__ a, const int* __restrict__ b) {
  a[threadIdx.x] = b[threadIdx.x] ^ 1;
}
void run_restricted_in_place() {
  int* p = cells(32);
  restricted_in_place<<<1, 32>>>(p, p);
}

// expect: assert | is not converted for its kind of memory
KERNEL(not_converted, 32) {
  __shared__ int s[32];
  asm volatile("st.shared.s32 [%0], 1;" ::"l"(s + threadIdx.x) : "memory");
}

// expect: assert | is not converted for its kind of memory
KERNEL(only_truncated, 32) {
  __shared__ int s[32];
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;" ::"r"((unsigned)(size_t)(s + threadIdx.x)),
               "l"(b)
               : "memory");
}

// expect: assert | converted for another kind of memory
KERNEL(needlessly_converted, 32) {
  __shared__ int s[32];
  asm volatile("st.s32 [%0], 1;" ::"l"(__cvta_generic_to_shared(s + threadIdx.x)) : "memory");
}

// expect: assert | is no pointer
KERNEL(converted_as_pointer, 32) {
  __shared__ int s[32];
  *(int*)__cvta_generic_to_shared(s + threadIdx.x) = 1;
}

// expect: proved
KERNEL(converted, 32) {
  __shared__ int s[128];
  unsigned at = (unsigned)__cvta_generic_to_shared(s + threadIdx.x);
  for (int i = 0; i < 2; ++i, at += 128) asm volatile("st.shared.s32 [%0], 1;" ::"r"(at) : "memory");
  asm volatile("{.reg .u64 t; cvta.to.shared.u64 t, %0; st.shared.s32 [t], 1;}" ::"l"(s + 64 + threadIdx.x) : "memory");
  *(int*)__cvta_shared_to_generic(__cvta_generic_to_shared(s + 96 + threadIdx.x)) = 1;
}

// expect: assert | converted for another kind of memory
KERNEL(global_as_shared, 32) {
  asm volatile("st.global.s32 [%0], 1;" ::"l"(__cvta_generic_to_shared(a + threadIdx.x)) : "memory");
}

// expect: assert | is not converted for its kind of memory
KERNEL(converted_twice, 32) {
  __shared__ int s[32];
  asm volatile(
      "st.shared.s32 [%0], 1;" ::"l"(__cvta_generic_to_shared((void*)__cvta_generic_to_shared(s + threadIdx.x)))
      : "memory");
}

__constant__ int table[4];

// expect: assert | is not converted for its kind of memory
KERNEL(constant_not_converted, 32) { asm volatile("ld.const.s32 %0, [%1];" : "=r"(a[threadIdx.x]) : "l"(table)); }

// expect: proved
KERNEL(constant_converted, 32) {
  asm volatile("ld.const.s32 %0, [%1];" : "=r"(a[threadIdx.x]) : "l"(__cvta_generic_to_constant(table)));
}

__device__ int set_and_get(int* to, const int* __restrict__ from) {
  for (int i = 0; i < 2; ++i, ++from) to[i] = *from;
  return *from;
}

// expect: unknown | a `__restrict__` pointer into `a` beside another one
KERNEL(restricted_in_callee, 1) { b[0] = set_and_get(a + 1, a); }

// expect: proved
KERNEL(restricted_apart, 1) {
  int own[2];
  set_and_get(a, b);
  set_and_get(b, a);
  set_and_get(own, a);
}

struct Sizes {
  int v[4];
};

// expect: unknown | which is `__grid_constant__`
__global__ void writes_parameter(const __grid_constant__ Sizes sizes) { const_cast<Sizes&>(sizes).v[0] = 1; }
void run_writes_parameter() { writes_parameter<<<1, 1>>>({}); }

// expect: proved
__global__ void reads_parameter(const __grid_constant__ Sizes sizes, int* a) { a[threadIdx.x] = sizes.v[threadIdx.x]; }
void run_reads_parameter() { reads_parameter<<<1, 4>>>({}, cells(4)); }

struct Quad {
  int v[4];
};
__device__ void fill(void* to, const int* from) { *(int4*)to = *(const int4*)from; }

// expect: unknown | passed to a function, and may not lie at the multiple of 16
KERNEL(passed_local, 32) {
  Quad q;
  fill(&q, b);
  a[threadIdx.x] = q.v[1];
}

// expect: proved
KERNEL(passed_aligned, 32) {
  __align__(16) Quad q;
  fill(&q, b);
  a[threadIdx.x] = q.v[1];
}

// expect: race
KERNEL(counter_wraps, 32) {
  __shared__ unsigned count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  a[atomicInc(&count, 30)] = 0;
}

// expect: race
KERNEL(countdown_wraps, 32) {
  __shared__ unsigned count;
  if (threadIdx.x == 0) count = 30;
  __syncthreads();
  a[atomicDec(&count, 30)] = 0;
}

// expect: unknown | a read of a local in an `asm` statement
KERNEL(pure_read_of_local, 32) {
  int x = threadIdx.x, y;
  asm("ld.b32 %0, [%1];" : "=r"(y) : "l"(&x));
  a[y] = 0;
}

__device__ __attribute__((const)) int first_of(const int* p) { return *p; }
__device__ __attribute__((const)) int twice(int x) { return 2 * x; }

// expect: unknown | declared `const`, and reads memory
KERNEL(const_function_reads, 1) {
  b[0] = 1;
  a[first_of(b)] = 0;
}

// expect: proved
KERNEL(const_function_computes, 32) { a[twice(threadIdx.x)] = 0; }

__device__ int reread(int* __restrict__ p, int* __restrict__ q) {
  *p = 500;
  *q = 0;
  return *p;
}

// expect: unknown | a `__restrict__` pointer into `x` beside another one
KERNEL(one_local_twice, 1) {
  int x;
  a[reread(&x, &x)] = 0;
}

// expect: proved
KERNEL(two_locals, 1) {
  int x, y;
  a[reread(&x, &y) - 500] = 0;
}

// expect: unknown | a `__restrict__` pointer into `x` beside another one
KERNEL(local_and_its_pointer, 1) {
  int x[2];
  int* __restrict__ p = x;
  *p = 500;
  x[0] = 0;
  a[*p] = 0;
}

struct View {
  int* cells;
};
__device__ void fill_view(View* __restrict__ view, int at) {
  view->cells += at;
  *view->cells = 0;
}

// expect: proved
KERNEL(pointer_in_restricted_local, 32) {
  View view{a};
  fill_view(&view, threadIdx.x);
}

template <class Clear>
__device__ int around(int* __restrict__ p, Clear clear) {
  *p = 500;
  clear();
  return *p;
}

// expect: unknown | a `__restrict__` pointer into `b` beside another one
KERNEL(cleared_by_ptx, 1) {
  a[around(b, [=] { asm volatile("st.b32 [%0], 0;" ::"l"(b) : "memory"); })] = 0;
}

// expect: unknown | a `__restrict__` pointer into `b` beside another one
KERNEL(cleared_by_atomic, 1) {
  a[around(b, [=] { atomicExch(b, 0); })] = 0;
}

// expect: unknown | a `__restrict__` pointer into `b` beside another one
KERNEL(cleared_through_closure, 1) {
  a[around(b, [&] { *b = 0; })] = 0;
}

// expect: proved
KERNEL(another_cleared, 1) {
  a[around(b, [&] { *a = atomicExch(a, 0); }) - 500] = 0;
}

// expect: alignment | no multiple of 8
__global__ void adds_wide(int* p) {
  atomicAdd(reinterpret_cast<unsigned long long*>(p), 1);
  p[2] = 0;
}
void run_adds_wide() { adds_wide<<<1, 1>>>(cells(8) + 1); }

// expect: assert | no multiple of 8
KERNEL(relaxed_pair, 1) { asm volatile("st.relaxed.gpu.v2.b32 [%0], {0, 0};" ::"l"(a + 1) : "memory"); }

__constant__ const int in_constant[2] = {1, 2};
__device__ const int in_global[2] = {1, 2};

// expect: assert | not in global memory
KERNEL(cached_constant, 1) { a[0] = __ldg(in_constant + 1); }

// expect: proved
KERNEL(cached_table, 2) { a[threadIdx.x] = __ldg(in_global + threadIdx.x); }

// expect: assert | not in the kind of memory that it is converted from
KERNEL(converted_back_wrongly, 1) {
  __shared__ int s[2];
  *static_cast<int*>(__cvta_local_to_generic(__cvta_generic_to_shared(s))) = 1;
}

// expect: proved
KERNEL(converted_back, 1) {
  __shared__ int s[2];
  *static_cast<int*>(__cvta_shared_to_generic(__cvta_generic_to_shared(s))) = 1;
}

// expect: assert | not in the kind of memory
KERNEL(shared_as_global, 1) {
  __shared__ int s[2];
  int* p;
  asm("cvta.to.global.u64 %0, %1;" : "=l"(p) : "l"(s));
  *p = 1;
}

// expect: bounds
KERNEL(kept_far_outside, 1) {
  __shared__ int x[4], y[4];
  int* both[2] = {x + (1LL << 48), y};
  *both[a[0] & 1] = 1;
}

__device__ void set_anyway(const int& place) { const_cast<int&>(place) = 0; }

// expect: unknown | a write to a `const` local
KERNEL(constant_written, 1) {
  const int at[2] = {2000, 2000};
  set_anyway(at[1]);
  a[at[1]] = 0;
}

// expect: unknown | a write to a `const` local
KERNEL(constant_assigned, 1) {
  const int at = a[0];
  const_cast<int&>(at) = 0;
  a[at] = 0;
}

// expect: proved
KERNEL(constant_read, 32) {
  const int at[2] = {int(threadIdx.x), 1}, *const first = at;
  [&] { a[*first] = 0; }();
}

// expect: unknown | applypriority
KERNEL(misaligned_hint, 1) { asm volatile("applypriority.global.L2::evict_normal [%0], 128;" ::"l"(a + 1)); }

// expect: unknown | may hide one of nvcc's own
KERNEL(operand_hidden, 32) {
  int at;
  asm("{ .reg .b32 %%r<3>; mov.b32 %%r2, 0; add.s32 %0, %1, %%r2; }" : "=r"(at) : "r"(threadIdx.x));
  a[at] = 0;
}

// expect: unknown | a `__restrict__` pointer into `b` beside another one
KERNEL(cleared_through_table, 1) {
  int* both[2] = {b, a};
  a[around(b, [&] { *both[threadIdx.x] = 0; })] = 0;
}
