// A contract binds callers, and not the values that the file's own code decides.

// expect: launch | breaks the kernel's contract | does not always meet this
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void counts_too_far(int* a, int k) { a[k] = 0; }
void run_counts_too_far(int* a) {
  for (int i = 0; i < 100; ++i) counts_too_far<<<1, 1>>>(a, i);
}

// expect: proved
// kverify: inout a: i32[n], requires k >= 0 && k < n, grid(1) block(1)
__global__ void counts_within(int* a, int k, int n) { a[k] = 0; }
void run_counts_within(int* a, int n) {
  for (int i = 0; i < n; ++i) counts_within<<<1, 1>>>(a, i, n);
}

// expect: launch | breaks the kernel's contract
// kverify: inout a: i32[64]
__global__ void required_in_code(int* a, int k) {
  __requires(k < 64);
  a[k] = 0;
}
void run_required_in_code(int* a) {
  for (int i = 0; i < 100; ++i) required_in_code<<<1, 1>>>(a, i);
}

// expect: launch | breaks the kernel's contract | k = 100
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void chosen(int* a, int k) { a[k] = 0; }
void run_chosen(int* a, int mode) { chosen<<<1, 1>>>(a, mode > 1 ? 100 : 10); }

// expect: proved
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void with_default(int* a, int k) { a[k] = 0; }
void run_with_default(int* a, int k, bool is_given) { with_default<<<1, 1>>>(a, is_given ? k : 10); }

// expect: launch | breaks the kernel's contract | n = 0
// kverify: inout a: i32[N], requires n == N, grid(1) block(1)
__global__ void counted_size(int* a, int n) { a[n - 1] = 0; }
void run_counted_size(int* a) {
  for (int i = 0; i < 100; ++i) counted_size<<<1, 1>>>(a, i);
}

// expect: proved
// kverify: inout a: i32[N], requires n == N, grid(ceil_div(N, 32)) block(32)
__global__ void counted_from_one(int* a, int n) { atomicAdd(&a[n - 1], 1); }
void run_counted_from_one(int* a) {
  for (int i = 1; i < 100; ++i) counted_from_one<<<(i + 31) / 32, 32>>>(a, i);
}

// expect: launch | the host's arithmetic for this launch overflows
// kverify: inout a: i32[100], grid(1) block(1)
__global__ void tested_too_late(int* a, int m) { a[m < 0 || m > 99 ? 0 : m] = 0; }
void run_tested_too_late(int* a, int n) {
  const int m = n * n;
  if (m < 100) tested_too_late<<<1, 1>>>(a, m);
}

// expect: proved
// kverify: inout a: i32[100], requires n >= 0 && n <= 1000, grid(1) block(1)
__global__ void tested_safely(int* a, int n) { a[n % 100] = 0; }
void run_tested_safely(int* a, int n) {
  if (n * n < 100) tested_safely<<<1, 1>>>(a, n);
}

int blocks_for(int n);
// expect: unknown | could not rule out
// kverify: out a: i32[N], requires n == N, grid(N) block(1)
__global__ void grid_of_a_call(int* a, int n) { a[blockIdx.x] = 0; }
void run_grid_of_a_call(int* a, int n) { grid_of_a_call<<<blocks_for(n), 1>>>(a, n); }

// expect: launch | breaks the kernel's contract
// kverify: inout a: i32[64], requires x > 0.5, grid(1) block(1)
__global__ void float_too_small(int* a, float x) { a[0] = x; }
void run_float_too_small(int* a, bool is_first) { float_too_small<<<1, 1>>>(a, is_first ? 1.f : 0.25f); }

// expect: unknown | breaks the kernel's contract
// kverify: inout a: i32[64], requires x > 0.5, grid(1) block(1)
__global__ void float_computed(int* a, float x) { a[0] = x; }
void run_float_computed(int* a, int n) { float_computed<<<1, 1>>>(a, 1.f / n); }

// expect: proved
// kverify: inout a: i32[64], requires x > 0.5 && y > 0.5, grid(1) block(1)
__global__ void floats_met_or_given(int* a, float x, double y) { a[0] = x + y; }
void run_floats_met_or_given(int* a, double y) { floats_met_or_given<<<1, 1>>>(a, 0.75f, y); }

// expect: proved | the host fills the buffers as the `requires` say
// kverify: inout a: i32[64], in at: i32[1], requires at[0] == 3, grid(1) block(1)
__global__ void on_contents(int* a, const int* at) { a[at[0]] = 0; }
void run_on_contents(int* a, const int* at) { on_contents<<<1, 1>>>(a, at); }
