// Pointers that pass through functions which are long, or out of sight.
#include <vector>

struct View {
  int* data;
  long size, stride;
};
struct Pair {
  int *first, *second;
};
struct Pool {
  int* base;
  int* get(int);
};
View slice(int*);
void shift(int*, int**);
void show(Pair*);
void compare(const View&, const View&);
void step();

__global__ void by_out_parameter(int*, int*) {}
void run_by_out_parameter(int* a) {
  int* b;
  shift(a, &b);
  by_out_parameter<<<1, 32>>>(a, b);
}
//= by_out_parameter: <<<1, 32>>>(@0, @1)
//= by_out_parameter: unread: two of its pointers may lie in one buffer

__global__ void in_result(int*, int*) {}
void run_in_result(int* a) { in_result<<<1, 32>>>(a, slice(a).data); }
//= in_result: <<<1, 32>>>(@0, @1)
//= in_result: unread: two of its pointers may lie in one buffer

__global__ void from_pool(int*, int*) {}
void run_from_pool(int* a) {
  Pool pool{a};
  from_pool<<<1, 32>>>(pool.get(0), pool.get(1));
}
//= from_pool: <<<1, 32>>>(@0, @1)
//= from_pool: unread: two of its pointers may lie in one buffer

__global__ void in_container(int*, int*) {}
void run_in_container(int* a) {
  std::vector<int*> all;
  all.push_back(a);
  all.push_back(a + 1);
  in_container<<<1, 32>>>(all[0], all[1]);
}
//= in_container: <<<1, 32>>>(@0, @1)
//= in_container: unread: two of its pointers may lie in one buffer

__global__ void only_shown(int*, int*) {}
void run_only_shown(Pair* pair) {
  show(pair);
  only_shown<<<1, 32>>>(pair->first, pair->second);
}
//= only_shown: <<<1, 32>>>(@0, @1)

__global__ void only_read(int*, int*) {}
void run_only_read(View& a, View& b) {
  compare(a, b);
  only_read<<<1, 32>>>(a.data, b.data);
}
//= only_read: <<<1, 32>>>(@0, @1)

__global__ void mapped(int*, int*) {}
void run_mapped(int* a) {
  int* b;
  cudaHostGetDevicePointer(&b, a, 0);
  mapped<<<1, 32>>>(a, b + 1);
}
//= mapped: <<<1, 32>>>(@0, @0+4)

__global__ void after_long_loops(int*, int*) {}
static int* next_cell(int* a) {
  for (int i = 0; i < 100; ++i)
    for (int j = 0; j < 100; ++j)
      for (int k = 0; k < 100; ++k)
        for (int l = 0; l < 100; ++l) step();
  return a + 1;
}
void run_after_long_loops(int* a) { after_long_loops<<<1, 32>>>(a, next_cell(a)); }
//= after_long_loops: <<<1, 32>>>(@0, @0+4)

__global__ void by_recursion(int*, int*) {}
static void carve(Pair* pair, int depth) {
  if (depth > 0) return carve(pair, depth - 1);
  cudaMalloc(&pair->first, 512);
  pair->second = pair->first + 1;
}
void run_by_recursion() {
  Pair pair;
  carve(&pair, 3);
  by_recursion<<<1, 32>>>(pair.first, pair.second);
}
//= by_recursion: <<<1, 32>>>(@0, @1)
//= by_recursion: unread: two of its pointers may lie in one buffer
