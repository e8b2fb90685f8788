// What the generated kernels share. It compiles as CUDA, and as C++ on the shim.
#include <string.h>

using Hash = unsigned long long;

// A NaN gives `low`.
template <class T> __device__ T clamped(T x, int low, int high) { return x > T(low) ? (x < T(high) ? x : T(high)) : T(low); }

// Machines differ in the bits of a NaN.
__device__ inline unsigned bits_of(float x) {
  unsigned bits = 1;
  if (x == x) memcpy(&bits, &x, sizeof(x));
  return bits;
}

template <class T> __device__ void note(Hash& h, T x) { h = h * 1000003 + Hash(x); }
__device__ inline void note(Hash& h, float x) { note(h, bits_of(x)); }
__device__ inline void note(Hash& h, double x) {
  union { double real; Hash bits; } both = {x == x ? x : 0.5};
  note(h, both.bits);
}

// An effect for a condition to have.
__device__ inline bool noted(Hash& h, bool answer) {
  note(h, answer + 2);
  return answer;
}

template <class T> __device__ void exchange(T& a, T& b) {
  const T first = a;
  a = b;
  b = first;
}

template <class A, class B> struct Record {
  A head;
  B tail[2];
  __device__ B last() const { return tail[1]; }
  __device__ Record turned() const { return {head, {tail[1], tail[0]}}; }
  __device__ B& operator()(bool which) { return tail[which]; }
};

template <class T> struct View {
  T* cells;
  int first;
  __device__ View(T* all, int from) : cells(all), first(from) {}
  __device__ T& at(int i) const { return cells[first + i]; }
};

template <class T> struct Counted : Record<T, short> {
  Hash& h;
  __device__ Counted(Hash& hash, T value) : Record<T, short>{value, {1, 2}}, h(hash) {}
  __device__ ~Counted() { note(h, this->head); }
};

union Word {
  unsigned whole;
  short halves[2];
  unsigned char bytes[4];
};

struct Fields {
  unsigned low : 3;
  int middle : 7;
  unsigned high : 22;
};

template <class T> struct alignas(4 * sizeof(T)) Quad { T cells[4]; };
