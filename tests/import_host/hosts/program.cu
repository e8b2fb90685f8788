// A file with `main` is the whole program.
#include <cstdio>
#include <cstdlib>
#include <utility>

int rows = 8;

void check(cudaError_t status) {
  if (status != cudaSuccess) exit(1);
}

template <typename Launcher, typename... Arguments>
void benchmark(int repeats, Launcher launcher, Arguments&&... arguments) {
  for (int i = 0; i < repeats; ++i) {
    check(cudaDeviceSynchronize());
    launcher(std::forward<Arguments>(arguments)...);
  }
}

__global__ void first(float*, int) {}
__global__ void second(float*, int) {}
void forward(int which, float* x, int n, int threads) {
  switch (which) {
    case 1: first<<<n / threads, threads>>>(x, n); break;
    case 2: second<<<rows, 32>>>(x + n, n); break;
    default: exit(1);
  }
}
//= first: <<<32, 32>>>(@0[8192], 1024)
//= first: <<<16, 64>>>(@0[8192], 1024)
//= first: <<<8, 128>>>(@0[8192], 1024)
//= first: <<<4, 256>>>(@0[8192], 1024)
//= second: <<<8, 32>>>(@0+4096[8192], 1024)

__global__ void uncalled(int) {}
void run_uncalled(int n) { uncalled<<<1, 32>>>(n); }
//= uncalled: <<<1, 32>>>(n)

int width, height, depth;
float* scratch;
void set_height(...) { height = 5; }
void set_depth() { depth = 7; }

__global__ void from_globals(float*, int, int, int) {}
__global__ void in_loop(int) {}
void run_from_globals(int steps) {
  width = height = depth = 3;
  check(cudaMalloc(&scratch, 16));
  set_height();
  atexit(set_depth);
  from_globals<<<1, 32>>>(scratch, width, height, depth);
  for (int i = 0; i < steps; ++i) in_loop<<<1, 32>>>(width++);
}
//= from_globals: <<<1, 32>>>(@0[16], 3, height, depth)
//= in_loop: <<<1, 32>>>(width)

int main(int argc, char** argv) {
  int n = rows * 128;
  float* x;
  check(cudaMalloc(&x, 2 * n * sizeof(float)));
  const int which = argc > 1 ? atoi(argv[1]) : 1;
  int block_sizes[] = {32, 64, 128};
  for (int j = 0; j < sizeof block_sizes / sizeof(int); ++j) {
    printf("%d\n", block_sizes[j]);
    forward(which, x, n, block_sizes[j]);
  }
  benchmark(100, forward, which, x, n, 256);
}
