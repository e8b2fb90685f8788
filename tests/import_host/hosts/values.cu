// Grids, blocks and arguments, and the conditions on the way.
#include <algorithm>
#include <cassert>
#include <cmath>
#include <stdexcept>
#include <vector>

int opaque();

template <typename T>
T ceil_div(T a, T b) { return (a + b - 1) / b; }

__global__ void rounded_up(int) {}
void run_rounded_up(int n) { rounded_up<<<ceil_div(n, 256), 256>>>(n); }
//= rounded_up: <<<(n + 255) / 256, 256>>>(n); defined n + 256 <= 2147483647

__global__ void free_block(int) {}
void run_free_block(int n, int threads) { free_block<<<n / threads, threads, threads * sizeof(float)>>>(n); }
//= free_block: <<<n / threads, threads, threads * 4>>>(n); defined threads != 0, n / threads <= 2147483647

__global__ void wraps(unsigned) {}
void run_wraps(unsigned n) { wraps<<<(n + 127) / 128, std::min(32u, n)>>>(n * 2); }
//= wraps: <<<u32(n + 127) / 128, min(32, n)>>>(u32(n * 2))

__global__ void bounded(unsigned) {}
void run_bounded(unsigned n) {
  if (n <= 1000) bounded<<<(n + 127) / 128, 128>>>(n * 2);
}
//= bounded: <<<(n + 127) / 128, 128>>>(n * 2) if n <= 1000

__global__ void narrowed(int, short) {}
void run_narrowed(long n, int m) { narrowed<<<m, 32>>>(n, m); }
//= narrowed: <<<m, 32>>>(n, bitcast<i16>(u16(m)))

__global__ void axes() {}
void run_axes(int rows, dim3 block) {
  dim3 grid(rows, 2);
  grid.z = block.z;
  axes<<<grid, block>>>();
}
//= axes: <<<(rows, 2, block_z), (block_x, block_y, block_z)>>>()

__global__ void guarded(int, int) {}
void run_guarded(int n, int m) {
  if (n <= 0) return;
  assert(m % 4 == 0 && m < n);
  if (m == 8) throw std::runtime_error("eight");
  if (n > 4096) exit(1);
  if (opaque() == 3) guarded<<<n, 32>>>(n, m);
}
//= guarded: <<<n, 32>>>(n, m) if 0 < n, m % 4 == 0, m < n, m != 8, n <= 4096

__global__ void rejoined(int) {}
void run_rejoined(int n) {
  if (n > 5) opaque();
  rejoined<<<1, 32>>>(n);
}
//= rejoined: <<<1, 32>>>(n)

__global__ void switched(int) {}
void run_switched(int n) {
  switch (n) {
    case 64: switched<<<1, n>>>(n); break;
    case 1:
    case 2: return;
    default: switched<<<2, 32>>>(n);
  }
}
//= switched: <<<1, 64>>>(64)
//= switched: <<<2, 32>>>(n) if n != 64, n != 1, n != 2

__global__ void maybe_overflows(int) {}
void run_maybe_overflows(int n, int m) { maybe_overflows<<<1, 32>>>(m > 3 ? n * n : m != 0 ? n / m : 0); }
//= maybe_overflows: <<<1, 32>>>(m <= 3 ? m == 0 ? 0 : n / m : n * n); defined 3 < m || m == 0 || n / m <= 2147483647, m <= 3 || -2147483648 <= n * n && n * n <= 2147483647

__global__ void always_overflows(int) {}
void run_always_overflows() {
  int n = 1 << 30;
  always_overflows<<<1, 32>>>(n * 4);
}
//= always_overflows: <<<1, 32>>>(4294967296); defined 4294967296 <= 2147483647
//= always_overflows: unread: the host's arithmetic overflows or divides by zero

__global__ void chosen_block(int) {}
void run_chosen_block(int n) {
  const int threads = n < 100 ? 64 : 256;
  chosen_block<<<n / threads, threads>>>(threads);
}
//= chosen_block: <<<n / 64, 64>>>(64) if n < 100
//= chosen_block: <<<n / 256, 256>>>(256) if 100 <= n

__global__ void unset(int) {}
void run_unset(bool flag) {
  int n;
  if (flag) n = 4;
  unset<<<1, 32>>>(n);
}
//= unset: <<<1, 32>>>(flag ? 4 : n)

__global__ void ceiling(int) {}
void run_ceiling(int n) {
  int count = 1000;
  ceiling<<<ceil(count / 256.f), 32>>>(0);
  ceiling<<<(int)ceil(1.0 * n / 256), 32>>>(1);
  ceiling<<<(int)ceilf((float)n / 256), 32>>>(2);
  if (n >= 0 && n < 1 << 24) ceiling<<<(int)std::ceil((float)n / 256), 32>>>(3);
}
//= ceiling: <<<4, 32>>>(0)
//= ceiling: <<<ceil_div(n, 256), 32>>>(1)
//= ceiling: <<<ceil_div(n + rounding_error, 256), 32>>>(2) if rounding_error <= max(n, 0 - n) / 16777216 * 8, 0 - max(n, 0 - n) / 16777216 * 8 <= rounding_error
//= ceiling: <<<ceil_div(n, 256), 32>>>(3) if 0 <= n, n < 16777216

__global__ void bits(int, unsigned) {}
void run_bits(int shift, unsigned n) { bits<<<n >> 5, 32>>>(1 << shift, n & 31); }
//= bits: <<<n / 32, 32>>>(1 << shift, n % 32); defined 0 <= shift && shift <= 31

struct Small { float* data; int n; bool flag; };
struct Large { float* data; long sizes[2]; Small inner; };
struct Empty {};
__global__ void members(Empty, Small, Large) {}
void run_members(float* x, int n, const Large& large) {
  members<<<large.inner.n, 32>>>({}, {x, n + 1, true}, large);
}
//= members: <<<large_inner_n, 32>>>(@0, .8=n + 1, .12=1, @1, .8=large_sizes_0, .16=large_sizes_1, .24=@2, .32=large_inner_n); defined n + 1 <= 2147483647

struct Counted {
  Counted(float* p) : data(p) {}
  Counted(const Counted& other) : data(other.data) {}
  float* data;
};
union Either { struct { int low; void* p; } parts; long whole; };
__global__ void classes(Counted, float*, Either) {}
void run_classes(float* x) { classes<<<1, 32>>>(x, x, {1, nullptr}); }
//= classes: <<<1, 32>>>(@0, @0, .8=null)

__global__ void best_block() {}
void run_best_block() {
  int blocks, threads;
  cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, best_block);
  best_block<<<blocks, threads>>>();
}
//= best_block: <<<blocks, threads>>>()

__global__ void device_sized(int) {}
void run_device_sized() {
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  device_sized<<<properties.multiProcessorCount, 32>>>(properties.multiProcessorCount);
}
//= device_sized: <<<properties_multiProcessorCount, 32>>>(properties_multiProcessorCount)

__global__ void vector_sized(int) {}
void run_vector_sized(const std::vector<float>& v) { vector_sized<<<1, 32>>>(v.size()); }
//= vector_sized: <<<1, 32>>>(v_size)

__global__ void short_loop(int) {}
void run_short_loop() {
  for (int threads = 32; threads <= 128; threads *= 2) short_loop<<<1, threads>>>(threads);
}
//= short_loop: <<<1, 32>>>(32)
//= short_loop: <<<1, 64>>>(64)
//= short_loop: <<<1, 128>>>(128)

__global__ void counted(int, int) {}
void run_counted(int n) {
  int total = 0;
  for (int i = 4; i < n; i += 4) {
    counted<<<1, 32>>>(i, total);
    total = total * 2 + 1;
  }
}
//= counted: <<<1, 32>>>(i, total) if 4 <= i, (i - 4) % 4 == 0, i < n

__global__ void after_loop(int, int) {}
void run_after_loop(int n) {
  int sizes[2] = {1, 2};
  for (int i = 0; i < n; ++i) sizes[1] += 2;
  after_loop<<<1, 32>>>(sizes[0], sizes[1]);
}
//= after_loop: <<<1, 32>>>(1, sizes_1)

__global__ void from_table(int) {}
void run_from_table(int which) {
  static const struct { int tile, threads; } table[] = {{1, 64}, {2, 128}};
  from_table<<<1, table[which].threads>>>(table[which].tile);
}
//= from_table: <<<1, 64>>>(1)
//= from_table: <<<1, 128>>>(2)

__global__ void many(int, int) {}
void run_many() {
  for (int i = 0; i < 10; ++i) {
    for (int j = 0; j < 10; ++j) many<<<i + 1, 32>>>(i + 1, j);
  }
}
//= many: <<<varying, 32>>>(varying, varying_2) if 1 <= varying && varying <= 10, varying_2 <= 9
