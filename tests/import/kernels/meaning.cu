// Corners of C++ whose results the translation must keep. These kernels have no twins.
#include <cooperative_groups.h>
#include <stdint.h>
#include <string.h>

// run:
// kverify: in in: i32[32], out out: i64[32, 16], grid(1) block(32)
__global__ void conversions(const int* in, long long* out) {
  const int x = in[threadIdx.x] - 60;
  long long* o = out + threadIdx.x * 16;
  *o++ = threadIdx.x - 5;
  *o++ = (int)(threadIdx.x - 5);
  *o++ = x < threadIdx.x;
  *o++ = (signed char)(x * 5u);
  unsigned char small = x;
  small += 200;
  *o++ = small++;
  *o++ = ~small;
  *o++ = x / 7 + x % 7 * 100L;
  *o++ = x / 7u;
  *o++ = x >> 2;
  *o++ = x << 27;
  short narrow = x % 50;
  narrow *= 1.5f;
  *o++ = narrow;
  *o++ = -threadIdx.x + (size_t)x;
  bool flag = x & 4;
  flag += 2;
  *o++ = flag + !x + (long)(0.1 * x * 1e10);
  *o++ = __mul24(x * 70001u, 0x1234567u) + 5000000000;
  *o++ = sizeof(short[3]) + 'a' + (x > 0 ? -1 : 1u);
  *o = (x & 3) == 1 || x % 5 == 0 ? (x ^ 9) | 64 : (0.1f < 0.1);
}

__device__ unsigned bump(unsigned& counter, unsigned by = 3) { return counter += by; }

__device__ unsigned digits(unsigned x) {
  for (unsigned i = 0; i < 4; i++) {
    for (unsigned j = 0; j < 4; ++j) {
      if (j > i) break;
      if ((x + i * j) % 7 == 0) return i * 10 + j;
    }
    switch (x % 4) {
      case 0:
        continue;
      case 1:
        if (i == 2) return 77;
        if (x > 50) break;
        x += 4;
      default:
        x += 2;
    }
    x++;
  }
  return x;
}

#define TWICE(statement) do { statement; if (x % 2) break; statement; } while (0)

// run:
// kverify: in in: u32[32], out out: u32[32, 8], grid(1) block(32)
__global__ void control(const unsigned* in, unsigned (*out)[8]) {
  unsigned x = in[threadIdx.x], count = 0, *o = out[threadIdx.x];
  o[0] = digits(x);
  o[1] = x % 3 && bump(count) > 1 ? bump(count, x) : count--;
  o[2] = count;
  TWICE(count += 10);
  o[3] = count;
  unsigned i = 0, sum = 0;
  do {
    if (++i % 3 == 0) continue;
    sum += i;
  } while (i < x % 10);
  o[4] = sum;
  for (i = x, sum = 0; i > 0; i /= 2, ++count) {
    if (i & 1) continue;
    sum += i;
  }
  o[5] = sum + count;
  (x % 2 ? sum : count) = 5;
  o[6] = sum * 1000 + count;
  unsigned cells[3] = {1, 2};
  i = 0;
  cells[i] = i++ + 7;
  if (unsigned rest = x % 4; rest > 1) cells[2] = rest;
  o[7] = cells[0] + 10 * cells[1] + 100 * cells[2];
}

struct Span {
  const float* start;
  unsigned length = 4;
  __device__ float sum() const {
    float total = 0;
    for (const float* at = start; at != start + 4; ++at) total += *at;
    return total;
  }
};

struct Counter {
  unsigned low, high;
  __device__ Counter(unsigned first) : low(first), high(low + 1) { high *= 2; }
  __device__ Counter& operator+=(unsigned by) {
    low += by;
    return *this;
  }
};

struct Mixed {
  short a;
  unsigned char b[2];
  float c;
};

// run:
// kverify: in in: f32[132], out out: f32[32, 8], inout mixed: Mixed[32], inout ticket: u32[1], grid(1) block(32)
__global__ void objects(const float* in, float* out, Mixed* mixed, unsigned* ticket) {
  const int id = threadIdx.x;
  float* o = &out[id * 8];
  const Span span{in + 4 * id};
  o[0] = span.sum() * span.length;
  Counter counter(id);
  (counter += 2) += 3;
  o[1] = counter.low + counter.high;
  float4 v = ((const float4*)in)[id];
  o[2] = ((float*)&v)[id % 4] + (&v.x)[1];
  uint32_t bits;
  memcpy(&bits, &in[id], sizeof bits);
  o[3] = bits >> 20;
  o[4] = reinterpret_cast<const unsigned char*>(in + id)[3];
  o[5] = __shfl_down_sync(0xffffffff, v.y, 3, 8) + __shfl_xor_sync(0xffffffff, v.z, 20, 16);
  Mixed m = mixed[id];
  m.b[id % 2] = m.a;
  m.c = id;
  mixed[id] = m;
  const float* chosen = id % 3 ? in : in + 100;
  o[6] = chosen[id] + (chosen - in);
  o[7] = *(const float*)((const char*)in + id * sizeof(float));
  atomicInc(ticket, 200);
}

struct Origin {
  unsigned x;
  __device__ Origin() : x(7) {}
  __device__ Origin(unsigned first) : x(first) {}
  __device__ void shift(unsigned by) { x += by; }
};

struct Point : Origin {
  unsigned y;
  Origin corners[2];
  __device__ Point(unsigned first) : Origin(first), y(x + 1) { shift(y); }
};

struct __attribute__((packed)) Tagged {
  unsigned char tag;
  unsigned value;
};

struct Flagged {
  bool flag;
  unsigned value;
};

__device__ unsigned twice(unsigned x) { return 2 * x; }
__device__ unsigned apply(unsigned (*function)(unsigned), unsigned x) { return function(x); }

// run:
// kverify: in in: u32[64], out out: u32[32, 5], grid(1) block(32)
__global__ void layouts(const unsigned* in, unsigned* out) {
  unsigned x = in[threadIdx.x];
  out += threadIdx.x * 5;
  Point point(x);
  point.corners[x % 2].shift(3);
  const Origin sliced = point;
  out[0] = sliced.x + 1000 * point.y;
  out[1] = point.corners[0].x + 100 * point.corners[1].x;
  out[2] = ((const Tagged*)in)[threadIdx.x].value;
  Flagged pair[2] = {{true, x}, {false, x + 300}};
  out[3] = pair[x % 2].flag + pair[x % 2].value;
  x += 5;
  out[4] = [=] { return apply(twice, x); }();
}

// The last warp has 16 lanes.
// run: width=4
// kverify: in in: i32[48], out out: i32[48, 12], requires width == 4 || width == 8, grid(1) block(48)
__global__ void teams(const int* in, int* out, int width) {
  const int t = threadIdx.x, x = in[t];
  out += t * 12;
  out[0] = __shfl_sync(0xffffffff, x, -x, 16);
  out[1] = __shfl_up_sync(0xffffffff, x, 35);
  out[2] = __shfl_down_sync(0xffffffff, x, 3, width);
  out[3] = __ballot_sync(0xffffffff, x & 2) + __all_sync(0xffffffff, t >= 16);
  const unsigned odd = __ballot_sync(0xffffffff, x % 2);
  out[4] = x % 2 ? __shfl_sync(odd, x, __ffs(odd) - 1) : __any_sync(~odd, x == 8);
  out[5] = t % 32 < 8 ? __shfl_xor_sync(0xff, x, 5, 4) : 0;
  out[6] = __syncthreads_count(x & 6);
  out[7] = __syncthreads_or(x & 64) + 2 * __syncthreads_or(t == 48);
  out[8] = __syncthreads_and(t + 2) + 2 * __syncthreads_and(t);
  const auto tile = cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block());
  tile.sync();
  out[9] = tile.shfl(x, 11);
  out[10] = tile.shfl_xor(x, 6);
  out[11] = tile.ballot(x > 60);
}
