// Faults that Clang's code shows less plainly than nvcc's.
constexpr int kLarge = 65536;
__device__ const float kThree[3] = {1, 2, 3};
__device__ float eight[8];

// expect: overflow
__global__ void in_a_choice(int* a, int n) {
  const long product = n != 0 ? kLarge * kLarge : 0;
  a[threadIdx.x] = product;
}

// expect: unknown | may not lie at the multiple of 16
__global__ void after_a_constant(int* a, int) { a[threadIdx.x] = ((float4*)eight)[1].x + kThree[threadIdx.x % 3]; }

__device__ const float kEight[8] = {1, 2, 3};

// expect: unknown | may not lie at the multiple of 16
__global__ void in_a_table(int* a, int) { ((float4*)a)[threadIdx.x] = ((const float4*)kEight)[threadIdx.x]; }

// expect: alignment | no multiple of 8
__global__ void members_only(int2* a, int) { a[threadIdx.x].x = a[threadIdx.x].y; }

// expect: proved | each `bool` in memory is 0 or 1
__global__ void by_a_flag(int* a, const bool* flags) { a[threadIdx.x * 2 + flags[0]] = 0; }

// expect: unknown | with no `&` in its constraint
__global__ void one_register(int* a, int) {
  int x = 0;
  asm("add.s32 %0, %0, 20; add.s32 %0, %0, %1;" : "+r"(x) : "r"(x));
  a[x] = 0;
}

// expect: proved
__global__ void two_registers(int* a, int) {
  int x = 0;
  asm("add.s32 %0, %0, 20; add.s32 %0, %0, %1;" : "+&r"(x) : "r"(x));
  a[x] = 0;
}

// expect: ready
__global__ void unset_sums(int* a, int n) {
  float sums[4] = {};
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %4}, {%4}, {%0, %1, %2, %3};"
               : "=f"(sums[0]), "=f"(sums[1]), "=f"(sums[2]), "=f"(sums[3]) : "r"(n));
  a[threadIdx.x] = sums[0];
}

// expect: bounds | lies before its variable
__global__ void downwards(int*, int) {
  __shared__ int cells[8];
  if (threadIdx.x == 0) {
    for (int* each = cells + 7; each >= cells; --each) *each = 0;
  }
}

// expect: assert
__global__ void hint_for_shared(int*, int) {
  __shared__ int cells[32];
  __stcs(cells + threadIdx.x, 0);
}

// expect: assert | is no pointer
__global__ void cut_short(int*, int) {
  __shared__ int cells[32];
  ((int*)(size_t)(unsigned)(size_t)cells)[threadIdx.x] = 0;
}

void run(int n) {
  int* a;
  cudaMalloc(&a, 128);
  in_a_choice<<<1, 32>>>(a, n);
  after_a_constant<<<1, 32>>>(a, n);
  in_a_table<<<1, 2>>>(a, n);
  members_only<<<1, 2>>>((int2*)(a + 1), n);
  bool* flags;
  cudaMalloc(&flags, 1);
  by_a_flag<<<1, 16>>>(a, flags);
  one_register<<<1, 1>>>(a, n);
  two_registers<<<1, 1>>>(a, n);
  unset_sums<<<1, 32>>>(a, n);
  downwards<<<1, 32>>>(a, n);
  hint_for_shared<<<1, 32>>>(a, n);
  cut_short<<<1, 32>>>(a, n);
}
