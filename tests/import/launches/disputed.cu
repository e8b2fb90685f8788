// Forms that nvcc may read otherwise than Clang, and their plain twins.
#include <functional>

#define KERNEL(name)                                 \
  __global__ void name(int* a);                      \
  void run_##name(int* a) { name<<<1, 64>>>(a); }    \
  __global__ void name(int* a)
#define EXCHANGE(write) \
  __shared__ int s[64]; \
  write;                \
  a[threadIdx.x] = s[63 - threadIdx.x]

template <class T>
__device__ int stride(T) {
  return 1;
}
__device__ int stride(const dim3& extents) { return extents.y - 1; }

// expect: race
KERNEL(type_of_extents) { a[threadIdx.x * stride(blockDim)] = 0; }

// expect: proved
KERNEL(type_of_index) {
  const auto& index = threadIdx;
  a[index.x * stride(threadIdx)] = signbit(nan("")) ? 1 : 0;
}

__device__ unsigned along(const uint3& index, unsigned axis) { return (&index.x)[axis]; }

// expect: unknown | the address of `threadIdx`
KERNEL(axis_by_number) { a[along(threadIdx, blockIdx.x + 1)] = 0; }

__device__ void synchronise(int*) { __syncthreads(); }

// expect: unknown | could not show that the two accesses
KERNEL(ignored_cleanup) {
  EXCHANGE({
    __attribute__((cleanup(synchronise))) int first = 0;
    [[gnu::cleanup(synchronise)]] int second = 0;
    s[threadIdx.x] = 0;
  });
}

struct [[clang::trivial_abi]] Guard {
  int member = 0;
  __device__ ~Guard() { __syncthreads(); }
};
__device__ void put(Guard, int* s) { s[threadIdx.x] = 0; }

// expect: race
KERNEL(ignored_abi) {
  __shared__ int s[64];
  put(Guard(), s), a[threadIdx.x] = s[63 - threadIdx.x];
}

// expect: unknown | a reference into a temporary
KERNEL(member_of_temporary) {
  EXCHANGE({
    const int& kept = Guard().member;
    s[threadIdx.x] = 0;
  });
}

using Guards = Guard[2];

// expect: unknown | a reference into a temporary
KERNEL(element_of_temporary) {
  EXCHANGE({
    const Guard& kept = Guards{}[1];
    s[threadIdx.x] = 0;
  });
}

// expect: proved
KERNEL(whole_temporary) {
  EXCHANGE({
    const Guard& kept = Guard();
    s[threadIdx.x] = 0;
  });
}

struct Step {
  int size = 1;
  Step() = default;
  __device__ Step(const Step&) : size(0) {}
  __device__ Step(Step&&) {}
};
struct Wrapped {
  int size;
  __device__ Wrapped(Step step) : size(step.size) {}
};
struct Source {
  __device__ operator Step() { return Step(); }
};
__device__ Step passed(Step&& step) { return (step); }
__device__ Step moved(Step&& step) { return static_cast<Step&&>(step); }
__device__ Wrapped wrapped() {
  Step step;
  return step;
}

// expect: unknown | which one compiler moves and another copies
KERNEL(returned_reference) { a[threadIdx.x * passed(Step()).size] = 0; }

// expect: unknown | which one compiler moves and another copies
KERNEL(converted_local) { a[threadIdx.x * wrapped().size] = 0; }

// expect: unknown | whose result one compiler moves
KERNEL(conversion) { a[threadIdx.x * static_cast<Step>(Source()).size] = 0; }

// expect: proved
KERNEL(explicit_move) { a[threadIdx.x * moved(Step()).size] = 0; }

struct Bits {
  unsigned count : 31;
};

// expect: unknown | the result of `++` on a bit-field
KERNEL(promoted_bits) {
  Bits bits{};
  a[bits.count++ - 1 > 0 ? threadIdx.x : 0] = 0;
}

__device__ __attribute__((nonnull)) int is_given(int* p) { return p == nullptr; }
__device__ __attribute__((assume_aligned(16))) int* as_aligned(int* p) { return p; }

// expect: unknown | `nonnull`
KERNEL(promised_not_null) { a[threadIdx.x * is_given(nullptr)] = 0; }

// expect: unknown | `assume_aligned`
KERNEL(promised_aligned) { as_aligned(a + 1)[threadIdx.x] = 0; }

__device__ __attribute__((malloc)) int* as_fresh(int* p) { return p; }

// expect: unknown | `malloc`
KERNEL(promised_fresh) { as_fresh(a)[threadIdx.x] = 0; }

__device__ int table[64];
__device__ int* view = table;

// expect: unknown | `view`, which starts with a pointer into `table`
KERNEL(second_name) { table[threadIdx.x] = view[63 - threadIdx.x]; }

// expect: race
__global__ void after_assignment(int* a, int step) { a[threadIdx.x * step] = 0; }
static int next(int& i) { return ++i; }
void run_after_assignment(int* a) {
  int i = 0, steps[2] = {};
  steps[i] = next(i);
  after_assignment<<<1, 64>>>(a, steps[1]);
}

// expect: race
__global__ void after_destructors(int* a, int step) { a[threadIdx.x * step] = 0; }
struct Setter {
  int *place, value;
  Setter(int* to, int what) : place(to), value(what) {}
  ~Setter() { *place = value; }
};
static void take(Setter, Setter) {}
void run_after_destructors(int* a) {
  int step = 1;
  take(Setter(&step, 1), Setter(&step, 0));
  after_destructors<<<1, 64>>>(a, step);
}

__device__ const int fixed[2] = {1, 2};

// expect: race
KERNEL(space_of_table) {
  if (__isGlobal(fixed)) a[0] = 0;
}

#define STEPPED(name) \
  __global__ void name(int* a, int step, int) { a[threadIdx.x * step] = 0; }
struct Counter {
  int left;
};
#define LAUNCH(...) __VA_ARGS__

// expect: race
STEPPED(member_changed_twice)
void run_member_changed_twice(int* a) {
  Counter c{1};
  LAUNCH(member_changed_twice<<<1, 64>>>(a, c.left--, c.left--));
}

// expect: race
STEPPED(changed_through_pointer)
void run_changed_through_pointer(int* a) {
  int step = 1, *place = &step;
  changed_through_pointer<<<1, 64>>>(a, step, *place = 0);
}

// expect: race
STEPPED(changed_by_two_names)
static int lower(int& x) { return x--; }
static void with_two_names(int* a, int& x, int& y) { changed_by_two_names<<<1, 64>>>(a, lower(x), lower(y)); }
void run_changed_by_two_names(int* a) {
  int step = 1;
  with_two_names(a, step, step);
}

// expect: race
STEPPED(changed_by_function_object)
void run_changed_by_function_object(int* a) {
  int step = 1;
  const std::function<int()> change = [&] { return step--; };
  changed_by_function_object<<<1, 64>>>(a, step + 0, change());
}

struct Derived : Step {};

// expect: unknown | a copy of a temporary
KERNEL(copied_base) { a[threadIdx.x * Derived{Step()}.size] = 0; }

// expect: unknown | `a` is read as if it were constant
KERNEL(cached_before_barrier) {
  const int next = __ldg(a + threadIdx.x + 1);
  __syncthreads();
  a[threadIdx.x] = next;
}

void* operator new(size_t, Counter& arena);

// expect: race
STEPPED(changed_by_new)
void run_changed_by_new(int* a) {
  Counter arena{1};
  new (arena) int;
  changed_by_new<<<1, 64>>>(a, arena.left, 0);
}

// expect: race
KERNEL(macro_of_gcc) {
#if __FLOAT_WORD_ORDER__ == __ORDER_LITTLE_ENDIAN__ && !defined(__POINTER_WIDTH__)
  a[0] = 0;
#endif
}

struct TwoSided {
#ifdef __CUDA_ARCH__
  int step;
#else
  short step, high;
#endif
};

// expect: race
__global__ void wider_on_device(int* a, TwoSided s) { a[s.step == 1 ? threadIdx.x : 0] = 0; }
void run_wider_on_device(int* a) {
  TwoSided s;
  s.step = 1;
  wider_on_device<<<1, 64>>>(a, s);
}

// expect: race
__global__ void space_of_parameter(int* a, const __grid_constant__ Counter c) { a[__isLocal(&c) ? threadIdx.x : 0] = 0; }
void run_space_of_parameter(int* a) { space_of_parameter<<<1, 64>>>(a, {}); }

__constant__ const int steps[2] = {1, 1};

// expect: race
__global__ void table_overwritten(int* a) { a[threadIdx.x * steps[blockIdx.x]] = 0; }
void run_table_overwritten(int* a, const int* others) {
  cudaMemcpyToSymbol(steps, others, sizeof steps);
  table_overwritten<<<1, 64>>>(a);
}
