// Each kernel races if its two pointers are one, and the host makes them so by a route that is not followed.
#include <pthread.h>

#include <cstdarg>
#include <cstring>
#include <functional>
#include <map>

struct Pair {
  float *a, *b;
};
void opaque();
Pair* same(Pair*);
#define SHIFT \
  { a[threadIdx.x] = b[threadIdx.x + 1]; }

// expect: unknown | two of its pointers may lie in one buffer
__global__ void intricate(float* a, const float* b) SHIFT;
static void go_intricate(float* a, float* b) { intricate<<<1, 32>>>(a, b); }
void run_intricate(float* p, int n) {
  if (n > 0) goto inside;
  for (; n < 9; ++n) {
    opaque();
  inside:
    go_intricate(p, p);
  }
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void intricate_variables(float* a, const float* b) SHIFT;
static float *first, *second;
static void go_intricate_variables() { intricate_variables<<<1, 32>>>(first, second); }
void run_intricate_variables(float* p, int n) {
  first = second = p;
  if (n > 0) goto inside;
  for (; n < 9; ++n) {
    opaque();
  inside:
    go_intricate_variables();
  }
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void by_pointer(float* a, const float* b) SHIFT;
static void go_by_pointer(float* a, float* b, char) { by_pointer<<<1, 32>>>(a, b); }
void (*launcher)(float*, float*, char) = go_by_pointer;
void run_by_pointer(float* p) { launcher(p, p, 0); }

// expect: proved
__global__ void apart_by_pointer(float* a, const float* b) SHIFT;
static void go_apart_by_pointer(Pair* both, short) { apart_by_pointer<<<1, 32>>>(both->a, both->b); }
void (*pair_launcher)(Pair*, short) = go_apart_by_pointer;
void run_apart_by_pointer(Pair* both) { pair_launcher(both, 0); }

// expect: unknown | two of its pointers may lie in one buffer
__global__ void by_method(float* a, const float* b) SHIFT;
struct Layer {
  virtual void go(float* a, float* b, double) { by_method<<<1, 32>>>(a, b); }
};
Layer* make_layer() { return new Layer; }
void run_by_method(Layer* layer, float* p) { layer->go(p, p, 0); }

// expect: unknown | two of its pointers may lie in one buffer
__global__ void by_function(float* a, const float* b) SHIFT;
static std::function<void(float*, float*)> kept;
void keep() {
  kept = [](float* a, float* b) { by_function<<<1, 32>>>(a, b); };
}
void run_by_function(float* p) { kept(p, p); }

// expect: unknown | two of its pointers may lie in one buffer
__global__ void by_thread(float* a, const float* b) SHIFT;
static void* go_by_thread(void* both) {
  by_thread<<<1, 32>>>(((Pair*)both)->a, ((Pair*)both)->b);
  return nullptr;
}
void run_by_thread(float* p, pthread_t* thread) {
  Pair both{p, p};
  pthread_create(thread, nullptr, go_by_thread, &both);
  pthread_join(*thread, nullptr);
}

// expect: proved
__global__ void only_registered(float* a, const float* b) SHIFT;
static void go_only_registered(float* a, float* b, long) { only_registered<<<1, 32>>>(a, b); }
void enrol(const char*, void (*)(float*, float*, long));
void run_only_registered() { enrol("go", go_only_registered); }

// expect: unknown | two of its pointers may lie in one buffer
__global__ void by_ellipsis(float* a, const float* b) SHIFT;
static void go_by_ellipsis(float* a, ...) {
  va_list rest;
  va_start(rest, a);
  by_ellipsis<<<1, 32>>>(a, va_arg(rest, float*));
  va_end(rest);
}
void run_by_ellipsis(float* p) { go_by_ellipsis(p, p); }

// expect: unknown | two of its pointers may lie in one buffer
__global__ void set_elsewhere(float* a, const float* b) SHIFT;
static float *base, *view;
void set_up() {
  cudaMalloc(&base, 1024);
  view = base;
}
void run_set_elsewhere() { set_elsewhere<<<1, 32>>>(base, view); }

// expect: proved
__global__ void set_apart(float* a, const float* b) SHIFT;
static float *left, *right;
void set_up_apart() {
  cudaMalloc(&left, 1024);
  cudaMalloc(&right, 1024);
}
void run_set_apart() { set_apart<<<1, 32>>>(left, right); }

// expect: unknown | two of its pointers may lie in one buffer
__global__ void initialised(float* a, const float* b) SHIFT;
static float storage[64];
float *front = storage, *back = storage;
void run_initialised() { initialised<<<1, 32>>>(front, back); }

// expect: unknown | two of its pointers may lie in one buffer
__global__ void managed(float* a, const float* b) SHIFT;
void run_managed(float* p) {
  Pair* both;
  cudaMallocManaged(&both, sizeof(Pair));
  both->a = both->b = p;
  managed<<<1, 32>>>(both->a, both->b);
}

// expect: proved
__global__ void managed_apart(float* a, const float* b) SHIFT;
void run_managed_apart(float* p, float* q) {
  Pair* both;
  cudaMallocManaged(&both, sizeof(Pair));
  *both = {p, q};
  managed_apart<<<1, 32>>>(both->a, both->b);
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void any_and_first(float* a, const float* b) SHIFT;
void run_any_and_first(float** all, int i) { any_and_first<<<1, 32>>>(all[i], all[0]); }

// expect: unknown | two of its pointers may lie in one buffer
__global__ void second_members(float* a, const float* b) SHIFT;
void run_second_members(Pair* all, int i) {
  const Pair x = all[i], y = all[i];
  second_members<<<1, 32>>>(x.b, y.b);
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void copied_struct(float* a, const float* b) SHIFT;
void run_copied_struct(Pair* from, Pair* to) {
  *to = *from;
  opaque();
  copied_struct<<<1, 32>>>(to->b, from->b);
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void copied_bytes(float* a, const float* b) SHIFT;
void run_copied_bytes(Pair* from, size_t bytes) {
  Pair to;
  memcpy(&to, from, bytes);
  copied_bytes<<<1, 32>>>(to.b, from->b);
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void byte_by_byte(float* a, const float* b) SHIFT;
void run_byte_by_byte(float* p) {
  float* q;
  for (int i = 0; i < 8; ++i) ((char*)&q)[i] = ((char*)&p)[i];
  byte_by_byte<<<1, 32>>>(q, p);
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void linked(float* a, const float* b) SHIFT;
struct Node {
  Node* next;
  float* data;
};
void run_linked(Node* head) {
  for (Node* node = head; node; node = node->next) linked<<<1, 32>>>(node->data, head->data);
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void stored_through_alias(float* a, const float* b) SHIFT;
void run_stored_through_alias(float* p) {
  std::map<int, float*> by_key;
  by_key[0] = p;
  stored_through_alias<<<1, 32>>>(by_key[0], p);
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void filled_through_alias(float* a, const float* b) SHIFT;
void fill(Pair*, float*);
void run_filled_through_alias(float* p) {
  Pair both{};
  fill(same(&both), p);
  filled_through_alias<<<1, 32>>>(both.a, p);
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void kept_as_number(float* a, const float* b) SHIFT;
void run_kept_as_number(float* p, int i, int j) {
  size_t all[64];
  all[i] = (size_t)p + 4;
  kept_as_number<<<1, 32>>>((float*)all[j], p + 1);
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void given_as_number(float* a, const float* b) SHIFT;
void convert(float**, size_t);
void run_given_as_number(float* p) {
  float* q;
  convert(&q, (size_t)p + 4);
  given_as_number<<<1, 32>>>(q, p + 1);
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void widened(float* a, const float* b) SHIFT;
void run_widened(float* p) {
  unsigned __int128 wide = (size_t)p;
  widened<<<1, 32>>>((float*)(size_t)(wide + 4), p + 1);
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void exchanged(float* a, const float* b) SHIFT;
void run_exchanged(float* p) {
  float* cell = nullptr;
  __atomic_exchange_n(&cell, p, 0);
  exchanged<<<1, 32>>>(__atomic_exchange_n(&cell, nullptr, 0), p);
}

// expect: unknown | two of its pointers may lie in one buffer
__global__ void thrown(float* a, const float* b) SHIFT;
[[noreturn]] static void fail(float* p) { throw p; }
void run_thrown(float* p) {
  try {
    fail(p);
  } catch (float* q) {
    thrown<<<1, 32>>>(q, p);
  }
}

namespace at {
struct Tensor {
  Tensor(const Tensor&);
  void* data_ptr() const;
  void* implementation;
};
}  // namespace at

// expect: proved
__global__ void copies_words(long* to, const long* from) { to[threadIdx.x] = from[threadIdx.x + 1]; }
static void copy(at::Tensor to, at::Tensor from) { copies_words<<<1, 32>>>((long*)to.data_ptr(), (long*)from.data_ptr()); }
void run_copies_words(at::Tensor to, at::Tensor from) { copy(to, from); }
