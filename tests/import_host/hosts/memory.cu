// Pointers that are passed, and values that go through memory.
#include <cstring>
#include <utility>

void opaque();
void keep(int*);
float* pick(float*);

__global__ void twice(float*, float*, float*, float*) {}
void run_twice(float* arena, float* other, int n) { twice<<<1, 32>>>(arena, other, arena + n, nullptr); }
//= twice: <<<1, 32>>>(@0, @1, @0+n * 4, null)

__global__ void allocated(float*, float*) {}
void run_allocated(int n) {
  float *a, *b;
  cudaMalloc(&a, n * sizeof(float));
  cudaMallocManaged(&b, 64);
  allocated<<<1, 32>>>(a, b + 1);
}
//= allocated: <<<1, 32>>>(@0[n * 4], @1+4[64])

__global__ void one_of_two(float*, float*) {}
void run_one_of_two(float* a, float* b, bool in_place) { one_of_two<<<1, 32>>>(a, in_place ? a : b); }
//= one_of_two: <<<1, 32>>>(@0, @0)
//= one_of_two: <<<1, 32>>>(@0, @1)

__global__ void swapped(float*, float*) {}
void run_swapped(int steps) {
  float *a, *b;
  cudaMalloc(&a, 4);
  cudaMalloc(&b, 8);
  for (int i = 0; i < steps; ++i) {
    swapped<<<1, 32>>>(a, b);
    std::swap(a, b);
  }
}
//= swapped: <<<1, 32>>>(@0[8], @1[4])
//= swapped: <<<1, 32>>>(@0[4], @1[8])

__global__ void fed_back(float*, float*) {}
void run_fed_back(float* in, float* out, int steps) {
  for (int i = 0; i < steps; ++i) {
    fed_back<<<1, 32>>>(in, out);
    in = out;
  }
}
//= fed_back: <<<1, 32>>>(@0, @1)
//= fed_back: unread: two of its pointers may lie in one buffer

__global__ void walking(float*, float*) {}
void run_walking(float* base, int steps) {
  for (float* at = base; steps > 0; --steps, at += 32) walking<<<1, 32>>>(base, at);
}
//= walking: <<<1, 32>>>(@0, @0+at_steps * 128)

__global__ void handed_back(float*, float*) {}
void run_handed_back(float* x) { handed_back<<<1, 32>>>(x, pick(x)); }
//= handed_back: <<<1, 32>>>(@0, @1)
//= handed_back: unread: two of its pointers may lie in one buffer

__global__ void rounded_address(float*, float*) {}
void run_rounded_address(float* x) { rounded_address<<<1, 32>>>(x, (float*)((size_t)x & ~15ul)); }
//= rounded_address: <<<1, 32>>>(@0, @1)
//= rounded_address: unread: two of its pointers may lie in one buffer

__global__ void spread(float*, float*) {}
void run_spread(float* x, int n) {
  float* parts[100];
  for (int i = 0; i < n; ++i) parts[i] = x + i;
  spread<<<1, 32>>>(parts[0], parts[1]);
}
//= spread: <<<1, 32>>>(@0, @1)
//= spread: unread: two of its pointers may lie in one buffer

__global__ void overwritten(int, int, int) {}
void run_overwritten() {
  int kept = 1, copied = 2, own[1] = {3};
  keep(&kept);
  kept = 1;
  cudaMemcpy(&copied, nullptr, sizeof copied, cudaMemcpyDeviceToHost);
  opaque();
  overwritten<<<1, 32>>>(kept, copied, own[0]);
}
//= overwritten: <<<1, 32>>>(kept, copied, 3)

__global__ void aliased(int, int) {}
void run_aliased(int* a, int* b) {
  *a = 1;
  *b = 2;
  aliased<<<1, 32>>>(*a, *b);
}
//= aliased: <<<1, 32>>>(a, 2)

__global__ void kept_later(int) {}
void run_kept_later(int steps) {
  int n = 1;
  for (int i = 0; i < steps; ++i) {
    n = 1;
    opaque();
    kept_later<<<1, 32>>>(n);
    keep(&n);
  }
}
//= kept_later: <<<1, 32>>>(n)

__global__ void reached_through(int) {}
void hold(int**);
void run_reached_through() {
  int n = 1, *slot = nullptr;
  hold(&slot);
  slot = &n;
  opaque();
  reached_through<<<1, 32>>>(n);
}
//= reached_through: <<<1, 32>>>(n)

__global__ void managed(int) {}
void run_managed() {
  int* count;
  cudaMallocManaged(&count, sizeof(int));
  *count = 1;
  managed<<<1, 32>>>(*count);
}
//= managed: <<<1, 32>>>(count)

__global__ void indexed(int, int) {}
void run_indexed(int i, size_t bytes) {
  int a[2] = {1, 2}, b[2] = {3, 4};
  a[i] = 5;
  memcpy(b, a, bytes);
  indexed<<<1, 32>>>(a[0], b[1]);
}
//= indexed: <<<1, 32>>>(a_0, b_1)

int visible_threads = 64;
static int private_threads = 128, changed_threads = 256;
void change() { changed_threads = 1; }
__global__ void globals(int, int, int) {}
void run_globals() { globals<<<1, 32>>>(visible_threads, private_threads, changed_threads); }
//= globals: <<<1, 32>>>(visible_threads, 128, changed_threads)

namespace at {
struct TensorBase {
  void* implementation;
  long size(long) const;
  struct List { const long* data; long length; };
  List sizes() const;
  void* data_ptr() const;
  void resize(long) const;
  TensorBase view_as(const TensorBase&) const;
  TensorBase clone() const;
  ~TensorBase();
};
}  // namespace at
__global__ void tensors(void*, void*, int, int) {}
void run_tensors(const at::TensorBase& x) {
  tensors<<<(int)x.size(0), 32>>>(x.data_ptr(), x.data_ptr(), x.sizes().data[0], x.size(1));
}
//= tensors: <<<x_size_0, 32>>>(@0, @0, x_size_0, x_size_1)

__global__ void checked_size(int, int) {}
void run_checked_size(const at::TensorBase& x) {
  const int rows = x.size(0), columns = x.size(1);
  if (x.size(0) == rows && x.size(1) % 4 == 0) checked_size<<<1, 32>>>(rows, columns);
}
//= checked_size: <<<1, 32>>>(x_size_0, x_size_1) if 0 <= x_size_0, x_size_0 <= 2147483647, (x_size_1 + x_size_1_high * 4294967296) % 4 == 0, 0 <= x_size_1 + x_size_1_high * 4294967296, x_size_1 + x_size_1_high * 4294967296 <= 9223372036854775807

__global__ void resized(void*, void*, long, long) {}
void run_resized(const at::TensorBase& x) {
  void* data = x.data_ptr();
  const long before = x.size(0);
  x.resize(4);
  resized<<<1, 32>>>(data, x.data_ptr(), before, x.size(0));
}
//= resized: <<<1, 32>>>(@0, @1, x_size_0, x_size_0_2) if 0 <= x_size_0, 0 <= x_size_0_2
//= resized: unread: two of its pointers may lie in one buffer

__global__ void viewed(void*, void*) {}
__global__ void beside_view(void*, void*, void*) {}
void run_viewed(const at::TensorBase& x, const at::TensorBase& y) {
  const at::TensorBase view = x.view_as(y), copy = x.clone();
  viewed<<<1, 32>>>(x.data_ptr(), view.data_ptr());
  beside_view<<<1, 32>>>(y.data_ptr(), view.data_ptr(), copy.data_ptr());
}
//= viewed: <<<1, 32>>>(@0, @1)
//= viewed: unread: two of its pointers may lie in one buffer
//= beside_view: <<<1, 32>>>(@0, @1, @2)
