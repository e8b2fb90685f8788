// A temporary ends with its statement, unless a reference extends its life.
#include <cuda/std/tuple>
#include <initializer_list>

static int* cells(size_t count) {
  int* made;
  cudaMalloc(&made, count * sizeof(int));
  return made;
}

#define KERNEL(name, threads)                                         \
  __global__ void name(int* a, int* b);                               \
  void run_##name() { name<<<1, threads>>>(cells(256), cells(256)); } \
  __global__ void name(int* a, int* b)

struct Four {
  unsigned v[4];
};
__device__ Four four(unsigned x) { return {{x, x, x, x}}; }
__device__ const unsigned& pick(const unsigned& x) { return x; }
__device__ void keep(const unsigned** place, const unsigned& x) { *place = &x; }

struct View {
  const Four* of;
  __device__ View(const Four& whole) : of(&whole) {}
  __device__ unsigned first() const { return of->v[0]; }
};
__device__ unsigned sum(View x, View y) { return x.first() + y.first(); }

struct Bound {
  const unsigned& to;
};
struct Nested {
  const Bound& inner;
};
struct Counted {
  unsigned n;
  int* log;
  __device__ ~Counted() { *log = n; }
};

// expect: ready
KERNEL(viewed, 32) {
  const View view(four(threadIdx.x));
  a[threadIdx.x] = view.first();
}

// expect: ready
KERNEL(decayed, 32) {
  const unsigned* p = four(threadIdx.x).v;
  a[threadIdx.x] = p[1];
}

// expect: ready
KERNEL(chosen, 32) {
  const unsigned& r = b[0] ? pick(threadIdx.x + 1) : pick(threadIdx.x + 2);
  a[threadIdx.x] = r;
}

// expect: ready
KERNEL(kept_by_callee, 32) {
  const unsigned* p;
  keep(&p, threadIdx.x + 1);
  a[threadIdx.x] = *p;
}

// expect: ready
KERNEL(in_aggregate, 32) {
  const Bound bound{pick(threadIdx.x + 1)};
  a[threadIdx.x] = bound.to;
}

// expect: ready
KERNEL(captured, 32) {
  const auto get = [](const unsigned& x) { return [&x] { return x; }; }(threadIdx.x + 1);
  a[threadIdx.x] = get();
}

// expect: ready
KERNEL(from_condition, 32) {
  const unsigned* p;
  if (*(p = &pick(threadIdx.x + 1)) > 0 && b[0]) a[threadIdx.x] = *p;
}

// expect: ready
KERNEL(range_of_member, 32) {
  for (const unsigned x : View(four(threadIdx.x)).of->v) a[threadIdx.x] = x;
}

// expect: ready
KERNEL(past_its_reference, 32) {
  const unsigned* p;
  {
    const unsigned& r = threadIdx.x + 1;
    p = &r;
  }
  a[threadIdx.x] = *p;
}

// expect: assert | is written after
KERNEL(written_late, 32) {
  unsigned* p = four(threadIdx.x).v;
  p[1] = 0;
}

// expect: proved
KERNEL(within_statement, 32) {
  a[threadIdx.x] = sum(four(1), four(2)) + (b[0] ? pick(threadIdx.x + 1) : View(four(3)).first());
  for (int i = 0; pick(i + 1) < 4 && View(four(i)).first() < 9; ++i) a[threadIdx.x] = pick(pick(i + 2));
  a[threadIdx.x] = Counted{1, b + 1 + threadIdx.x}.n;
}

// expect: proved
KERNEL(extended, 32) {
  const unsigned &r = threadIdx.x + 1, &member = four(1).v[2];
  const Four& either = b[0] ? four(1) : four(2);
  const Bound bound{threadIdx.x + 2};
  const Nested nested{{threadIdx.x + 3}};
  const Counted& counted = Counted{1, b + 1 + threadIdx.x};
  a[threadIdx.x] = r + member + either.v[threadIdx.x % 4] + bound.to + nested.inner.to + counted.n;
}

// expect: proved
KERNEL(extended_by_syntax, 32) {
  unsigned total = 0;
  for (const unsigned x : {threadIdx.x, 2U}) total += x;
  for (const unsigned x : four(threadIdx.x).v) total += x;
  const std::initializer_list<unsigned> list = {threadIdx.x, 1U};
  const auto& [all] = four(threadIdx.x);
  auto&& [p, q] = cuda::std::make_tuple(a, threadIdx.x);
  p[q] = total + *list.begin() + all[1];
}
