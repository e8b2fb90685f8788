// For --only race,barrier.
#include <cassert>

// expect: proved | requires width >= 1 | block(width)
__global__ void same_unknown(float* a, int width) { a[size_t(blockIdx.x) * width + threadIdx.x] = 0; }
void run_same_unknown(float* a, int rows, int width) { same_unknown<<<rows, width>>>(a, width); }

// expect: race | "launch":{
__global__ void other_unknown(float* a, int width) { a[size_t(blockIdx.x) * width + threadIdx.x] = 0; }
void run_other_unknown(float* a, int rows, int width, int threads) { other_unknown<<<rows, threads>>>(a, width); }

// expect: proved
__global__ void guarded(float* a, int width) { a[size_t(blockIdx.x) * width + threadIdx.x] = 0; }
void run_guarded(float* a, int rows, int width, int threads) {
  if (threads > width) return;
  guarded<<<rows, threads>>>(a, width);
}

// expect: race
__global__ void second_site(float* a, int width) { a[blockIdx.x * width + threadIdx.x] = 0; }
void run_second_site(float* a) {
  second_site<<<2, 64>>>(a, 64);
  second_site<<<2, 64>>>(a, 63);
}

// expect: race
__global__ void narrowed(float* a, unsigned char step) { a[threadIdx.x * step] = 0; }
void run_narrowed(float* a, int step) {
  if (step > 0) narrowed<<<1, 2>>>(a, step);
}

// expect: proved | threads <= 64
__global__ void __launch_bounds__(64) bounded(float* a) { a[threadIdx.x % 64] = 0; }
void run_bounded(float* a, int threads) { bounded<<<1, threads>>>(a); }

// expect: unknown | no launch of `too_wide` runs anything
__global__ void too_wide(float* a) { a[0] = threadIdx.x; }
void run_too_wide(float* a) { too_wide<<<1, 2048>>>(a); }

// expect: proved | requires threads == 32
__global__ void asserted(float* a) {
  assert(blockDim.x == 32 && gridDim.x > 0);
  a[blockIdx.x * 32 + threadIdx.x] = 0;
}
void run_asserted(float* a, int threads) { asserted<<<4, threads>>>(a); }

// expect: unknown | never meets this condition
__global__ void never_asserted(float* a, int n) {
  assert(n > 4);
  a[0] = threadIdx.x;
}
void run_never_asserted(float* a) { never_asserted<<<1, 32>>>(a, 4); }

// expect: proved
__global__ void asserted_by_thread(float* a, const int* at) {
  const int i = at[threadIdx.x];
  assert(i == threadIdx.x);
  a[i] = 0;
}
void run_asserted_by_thread(float* a, const int* at) { asserted_by_thread<<<1, 32>>>(a, at); }

// expect: race
__global__ void asserted_after_return(float* a, int n) {
  a[threadIdx.x * n] = 0;
  if (threadIdx.x < 32) return;
  assert(n != 0);
}
void run_asserted_after_return(float* a, int n) { asserted_after_return<<<1, 32>>>(a, n); }

// expect: proved | threads % 32 == 0
// kverify: requires blockDim.x % 32 == 0
__global__ void whole_warps(int* a) { a[threadIdx.x] = __shfl_xor_sync(~0u, 1, 16); }
void run_whole_warps(int* a, int threads) { whole_warps<<<1, threads>>>(a); }

// expect: unknown | breaks the kernel's contract
// kverify: requires step >= 1
__global__ void required(float* a, int step) { a[threadIdx.x * step] = 0; }
void run_required(float* a) {
  required<<<1, 32>>>(a, 1);
  required<<<1, 32>>>(a, 0);
}

// expect: proved
__global__ void null_passed(float* a, const float* bias) { a[bias ? 0 : threadIdx.x] = 0; }
void run_null_passed(float* a) { null_passed<<<1, 32>>>(a, nullptr); }

// expect: race
__global__ void null_unknown(float* a, const float* bias) { a[bias ? threadIdx.x : 0] = 0; }
void run_null_unknown(float* a, const float* bias) { null_unknown<<<1, 32>>>(a, bias); }

// expect: race | `from_and_to
__global__ void in_place(const float* from, float* to) { to[threadIdx.x] = from[threadIdx.x + 1]; }
void run_in_place(float* a) { in_place<<<1, 32>>>(a, a); }

// expect: proved | point into one allocation
__global__ void shifted(const float* from, float* to) { to[threadIdx.x] = from[threadIdx.x + 1]; }
void run_shifted(float* a) { shifted<<<1, 32>>>(a, a + 1); }

// expect: proved
__global__ void halves(const float* from, float* to, int n) {
  if (threadIdx.x < n) to[threadIdx.x] = from[n - 1 - threadIdx.x];
}
void run_halves(float* a, int n) {
  if (n > 0) halves<<<1, 256>>>(a, a + n, n);
}

// expect: unknown | may be launched in a way that kverify cannot read
__global__ void escapes(float* a) { a[threadIdx.x] = 0; }
void hand_over(void (*)(float*));
void run_escapes(float* a) {
  escapes<<<1, 32>>>(a);
  hand_over(escapes);
}

// expect: proved | every grid and block along the axes that it reads
__global__ void any_shape(float* a) { a[size_t(blockIdx.x) * blockDim.x + threadIdx.x] = 0; }

// expect: unknown | nothing says how `one_block` is launched
__global__ void one_block(float* a) { a[threadIdx.x] = 0; }

// expect: unknown | pointer kept in memory
__global__ void stored_pointers(float** rows) { rows[threadIdx.x][0] = 0; }
void run_stored_pointers(float** rows) { stored_pointers<<<1, 32>>>(rows); }

// expect: unknown | never meets this condition
// kverify: grid(1) block(64)
__global__ void required_block(float* a) {
  __requires(blockDim.x == 32);
  a[0] = threadIdx.x;
}

// expect: race
__global__ void asserts_too_late(int* a, int n) {
  while (n == 3) *(volatile int*)a = threadIdx.x;
  assert(n != 3);
}
void run_asserts_too_late(int* a, int n) { asserts_too_late<<<1, 2>>>(a, n); }

// expect: proved
__global__ void at_start_of_allocation(short* a) { a[(size_t)a & 3 ? 0 : threadIdx.x] = threadIdx.x; }
void run_at_start_of_allocation() {
  short* a;
  cudaMalloc(&a, 128);
  at_start_of_allocation<<<1, 32>>>(a);
}

// expect: race
__global__ void inside_allocation(short* a) { a[(size_t)a & 3 ? 0 : threadIdx.x] = threadIdx.x; }
void run_inside_allocation() {
  short* a;
  cudaMalloc(&a, 128);
  inside_allocation<<<1, 32>>>(a + 1);
}

// expect: race | does not follow exactly how the host computes `n`
__global__ void after_doubling(int* a, int n) { a[n == 3 ? 0 : threadIdx.x] = threadIdx.x; }
void run_after_doubling(int* a) {
  for (int n = 1; n < 100000; n *= 2) after_doubling<<<1, 32>>>(a, n);
}

__device__ int table[128], other_table[128];
__managed__ int managed[128];

// expect: unknown | may lie in a variable
__global__ void symbol_passed(int* a) { a[threadIdx.x] = table[threadIdx.x + 1]; }
// expect: proved
__global__ void other_symbol_passed(int* a) { a[threadIdx.x] = other_table[threadIdx.x + 1]; }
void run_symbol_passed() {
  int* a;
  cudaGetSymbolAddress((void**)&a, table);
  symbol_passed<<<1, 64>>>(a);
  other_symbol_passed<<<1, 64>>>(a);
}

// expect: unknown | may lie in a variable
__global__ void managed_passed(int* a) { a[threadIdx.x] = managed[threadIdx.x + 1]; }
void run_managed_passed() { managed_passed<<<1, 64>>>(managed); }

struct Many {
  int* rows[70];
};
// expect: race
__global__ void many_pointers(Many m) { m.rows[0][threadIdx.x] = m.rows[1][threadIdx.x]; }
void run_many_pointers(int* a) { many_pointers<<<1, 64>>>({{a, a + 1}}); }

// expect: race
__global__ void second_flag(float* a) { a[0] = threadIdx.x; }
struct Flags { bool first : 1, second : 1; };
void run_second_flag(float* a, Flags* flags) { second_flag<<<1, flags->second ? 64 : 1>>>(a); }

// expect: race
__global__ void flag_or_count(float* a) { a[0] = threadIdx.x; }
union FlagOrCount { bool flag; unsigned char count; };
void run_flag_or_count(float* a, FlagOrCount* value) { flag_or_count<<<1, value->count > 1 ? 64 : 1>>>(a); }

// expect: unknown | two of its pointers may lie in one buffer
__global__ void loaded_twice(float* a, const float* b) { a[threadIdx.x] = b[threadIdx.x + 1]; }
struct TwoPointers { float *a, *b; };
void unfollowed_loaded(float* a, float* b, ...) { loaded_twice<<<1, 32>>>(a, b); }
void run_loaded_twice(TwoPointers* both) { unfollowed_loaded(both->a, both->a, 0); }

// expect: unknown | two of its pointers may lie in one buffer
__global__ void stored_twice(float* a, const float* b) { a[threadIdx.x] = b[threadIdx.x + 1]; }
void unfollowed_stored(TwoPointers* both, ...) { stored_twice<<<1, 32>>>(both->a, both->b); }
void run_stored_twice(float* a) {
  TwoPointers both{a, a};
  unfollowed_stored(&both, 0);
}

// expect: proved
__global__ void loaded_apart(float* a, const float* b) { a[threadIdx.x] = b[threadIdx.x + 1]; }
void unfollowed_apart(float* a, float* b, ...) { loaded_apart<<<1, 32>>>(a, b); }
void run_loaded_apart(TwoPointers* both) { unfollowed_apart(both->a, both->b, 0); }

// So many launches are joined. Only the first gives `tag` a known value, and one has the stride 0.
// expect: race
__global__ void joined(int* a, char tag, int stride, int last) { a[threadIdx.x * stride] = tag; }
static void join(int* a, char tag, int stride) { joined<<<1, 32>>>(a, tag, stride, 5); }
#define JOIN_FOUR(n) join(a, *tag, n), join(a, *tag, n + 1), join(a, *tag, n + 2), join(a, *tag, n + 3)
void run_joined(int* a, const char* tag) {
  join(a, 1, 1);
  JOIN_FOUR(0), JOIN_FOUR(4), JOIN_FOUR(8), JOIN_FOUR(12), JOIN_FOUR(16), JOIN_FOUR(20), JOIN_FOUR(24);
}
