#include "backend/cuda/helpers.hpp"

#include <algorithm>

namespace kv::cuda {
namespace {

constexpr const char* kBitcastText = R"(
template <typename To, typename From>
__host__ __device__ inline To bitcast(From from) {
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}
)";

constexpr const char* kCeilDivideText = R"(
template <typename T>
__device__ __forceinline__ T ceil_div(T a, T b) {
  return T(a / b + (a % b != 0 && (a > 0) == (b > 0)));
}
)";

constexpr const char* kSaturateText = R"(
// A C++ cast is undefined outside the integer's range.
template <typename T, typename Float>
__host__ __device__ inline T saturate(Float x, T lowest, T highest) {
  return x != x ? T(0) : x <= Float(lowest) ? lowest : x >= Float(highest) ? highest : T(x);
}
)";

constexpr const char* kAdvanceText = R"(
// The counter's next value, or `end` in place of one beyond it.
template <typename T>
__device__ __forceinline__ T advance(T counter, T end, T step) {
  return uint64_t(end) - uint64_t(counter) > uint64_t(step) ? counter + step : end;
}
)";

constexpr const char* kFillText = R"(
template <typename T>
__device__ __forceinline__ void fill(T& cell, T value) {
  cell = value;
}
template <typename Row, int N, typename T>
__device__ __forceinline__ void fill(Row (&rows)[N], T value) {
#pragma unroll(N <= 256 ? N : 1)
  for (int i = 0; i < N; ++i) kv::fill(rows[i], value);
}
template <int N, typename T>
__device__ __forceinline__ void fill(T* cells, T value) {
#pragma unroll(N <= 256 ? N : 1)
  for (int i = 0; i < N; ++i) cells[i] = value;
}
)";

constexpr const char* kFillFragmentText = R"(
template <typename Fragment, typename T>
__device__ __forceinline__ void fill_fragments(Fragment& fragment, T value) {
  wmma::fill_fragment(fragment, value);
}
template <typename Row, int N, typename T>
__device__ __forceinline__ void fill_fragments(Row (&rows)[N], T value) {
#pragma unroll
  for (int i = 0; i < N; ++i) kv::fill_fragments(rows[i], value);
}
template <int N, typename Fragment, typename T>
__device__ __forceinline__ void fill_fragments(Fragment* fragments, T value) {
#pragma unroll
  for (int i = 0; i < N; ++i) wmma::fill_fragment(fragments[i], value);
}
)";

constexpr const char* kVectorText = R"(
// N neighbours in one access. A struct of T may alias T, which float4 and its like may not.
template <typename T, int N>
struct alignas(N * sizeof(T)) Vector {
  T cells[N];
};
template <int N, typename T>
__device__ __forceinline__ void load(void* local, const T* memory) {
  const Vector<T, N> vector = *reinterpret_cast<const Vector<T, N>*>(memory);
  memcpy(local, &vector, sizeof(vector));
}
template <int N, typename T>
__device__ __forceinline__ void store(T* memory, const void* local) {
  Vector<T, N> vector;
  memcpy(static_cast<void*>(&vector), local, sizeof(vector));
  *reinterpret_cast<Vector<T, N>*>(memory) = vector;
}
template <int N, typename T>
__device__ __forceinline__ void copy(T* to, const T* from) {
  const Vector<T, N> vector = *reinterpret_cast<const Vector<T, N>*>(from);
  *reinterpret_cast<Vector<T, N>*>(to) = vector;
}
)";

constexpr const char* kCopyLocalText = R"(
// Between a thread's own arrays. The two parts may overlap.
template <typename T, int N>
__device__ __forceinline__ void move(void* to, const void* from) {
  T kept[N];
  memcpy(static_cast<void*>(kept), from, sizeof(kept));
  memcpy(to, kept, sizeof(kept));
}
)";

constexpr const char* kInsideText = R"(
// 0 <= index < extent, for an extent that is not negative.
__device__ __forceinline__ bool inside(int index, int extent) { return uint32_t(index) < uint32_t(extent); }
template <typename Index, typename Extent>
__device__ __forceinline__ bool inside(Index index, Extent extent) {
  return uint64_t(index) < uint64_t(extent);
}
)";

constexpr const char* kWarpMaskText = R"(
// The lanes that this warp has: the block's last warp may be short.
__device__ __forceinline__ uint32_t warp_mask() {
  const uint32_t thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  const uint32_t lanes = blockDim.x * blockDim.y * blockDim.z - thread / 32 * 32;
  return lanes >= 32 ? 0xffffffffu : (1u << lanes) - 1;
}
)";

constexpr const char* kRunMaskText = R"(
// This thread's own aligned run of lanes.
template <int Width>
__device__ __forceinline__ uint32_t run_mask() {
  const uint32_t thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  return ((1u << Width) - 1) << (thread % 32 / Width * Width);
}
)";

constexpr const char* kSwizzledText = R"(
// Panels of `Width` bytes, each with all the rows. In a panel, a row's number permutes its 16-byte chunks.
template <typename T, uint32_t Rows, uint32_t Columns, uint32_t Width>
struct Swizzled {
  static constexpr uint32_t kLine = Width / sizeof(T), kChunk = 16 / sizeof(T);
  T cells[Rows * Columns];
  __device__ __forceinline__ T& at(uint32_t row, uint32_t column) {
    const uint32_t flipped = row / (128 / Width) % (Width / 16) * kChunk;
    return cells[(column / kLine * Rows + row) * kLine + ((column % kLine) ^ flipped)];
  }
  // For a multiple of 8 rows, where nothing is permuted.
  __device__ __forceinline__ T* corner(uint32_t row) { return cells + row * kLine; }
};
)";

constexpr const char* kTensorMapText = R"(
// A CUtensorMap.
struct alignas(128) TensorMap {
  uint64_t opaque[16];
};
)";

constexpr const char* kProductText = R"(
// One wgmma of 64 x N. An operand is transposed if k runs down its rows.
template <int N, typename Sum, typename A, typename B, bool TransposedA, bool TransposedB>
struct Product {};
// Of an operand that starts `offset` bytes after an address in shared memory. All its fields count 16 bytes.
template <int Swizzle, uint32_t Leading, uint32_t Stride>
__device__ __forceinline__ uint64_t descriptor(uint32_t address, uint32_t offset) {
  constexpr uint32_t kMode = Swizzle == 128 ? 1 : Swizzle == 64 ? 2 : Swizzle == 32 ? 3 : 0;
  const uint32_t low = (address & 0x3ffff) / 16 + (offset / 16 + (Leading / 16 << 16));
  return uint64_t(kMode << 30 | Stride / 16) << 32 | low;
}
)";

const char* text_of(Helper helper) {
  switch (helper) {
    case Helper::Bitcast: return kBitcastText;
    case Helper::CeilDivide: return kCeilDivideText;
    case Helper::Saturate: return kSaturateText;
    case Helper::Advance: return kAdvanceText;
    case Helper::Fill: return kFillText;
    case Helper::FillFragment: return kFillFragmentText;
    case Helper::Vector: return kVectorText;
    case Helper::CopyLocal: return kCopyLocalText;
    case Helper::Inside: return kInsideText;
    case Helper::WarpMask: return kWarpMaskText;
    case Helper::RunMask: return kRunMaskText;
    case Helper::Swizzled: return kSwizzledText;
    case Helper::TensorMap: return kTensorMapText;
    case Helper::Product: return kProductText;
  }
  return "";
}

}  // namespace

std::string float_includes(const Helpers& used) {
  return std::string(used.types.contains(ir::Type::F16) ? "#include <cuda_fp16.h>\n" : "") +
         (used.types.contains(ir::Type::BF16) ? "#include <cuda_bf16.h>\n" : "") +
         (std::ranges::any_of(used.types, ir::is_byte_float) ? "#include <cuda_fp8.h>\n" : "");
}

std::string helper_text(const Helpers& used) {
  std::string portable, ptx;
  for (const Helper helper : used.portable) portable += text_of(helper);
  for (const std::string& definition : used.ptx) ptx += definition;
  std::string text;
  if (!portable.empty()) text += "namespace kv {\n" + portable + "\n}  // namespace kv\n\n";
  if (!ptx.empty()) text += "#ifdef __CUDACC__\nnamespace ptx {\n" + ptx + "\n}  // namespace ptx\n#endif\n\n";
  return text;
}

std::string_view contract_helper_text() {
  return R"(namespace kv {

// The contract speaks of unbounded integers. A result that 128 bits cannot hold sets `inexact`, and the launch is
// refused.
static thread_local bool inexact;

struct Exact {
  __int128 value;
  Exact(__int128 number) : value(number) {}
};
inline Exact undefined() {
  inexact = true;
  return 0;
}
inline Exact checked(bool overflowed, const Exact& result) { return overflowed ? undefined() : result; }
inline Exact operator+(Exact a, Exact b) { return checked(__builtin_add_overflow(a.value, b.value, &a.value), a); }
inline Exact operator-(Exact a, Exact b) { return checked(__builtin_sub_overflow(a.value, b.value, &a.value), a); }
inline Exact operator*(Exact a, Exact b) { return checked(__builtin_mul_overflow(a.value, b.value, &a.value), a); }
inline Exact operator-(Exact a) { return 0 - a; }
inline bool operator==(Exact a, Exact b) { return a.value == b.value; }
inline bool operator!=(Exact a, Exact b) { return a.value != b.value; }
inline bool operator<(Exact a, Exact b) { return a.value < b.value; }
inline bool operator<=(Exact a, Exact b) { return a.value <= b.value; }
inline bool operator>(Exact a, Exact b) { return a.value > b.value; }
inline bool operator>=(Exact a, Exact b) { return a.value >= b.value; }
inline Exact operator/(Exact a, Exact b) { return b == 0 ? undefined() : b == -1 ? -a : Exact(a.value / b.value); }
inline Exact operator%(Exact a, Exact b) { return b == 0 ? undefined() : Exact(b == -1 ? 0 : a.value % b.value); }
inline Exact operator~(Exact a) { return ~a.value; }
inline Exact operator&(Exact a, Exact b) { return a.value & b.value; }
inline Exact operator|(Exact a, Exact b) { return a.value | b.value; }
inline Exact operator^(Exact a, Exact b) { return a.value ^ b.value; }
inline bool within(Exact a, Exact low, Exact high) { return low <= a && a <= high; }
inline Exact operator<<(Exact a, Exact n) { return within(n, 0, 64) ? a * (__int128(1) << n.value) : undefined(); }
inline Exact operator>>(Exact a, Exact n) { return within(n, 0, 64) ? Exact(a.value >> n.value) : undefined(); }
inline Exact abs(Exact a) { return a < 0 ? -a : a; }
inline Exact min(Exact a, Exact b) { return a < b ? a : b; }
inline Exact max(Exact a, Exact b) { return a < b ? b : a; }
inline Exact ceil_div(Exact a, Exact b) { return a / b + (a % b != 0 && (a > 0) == (b > 0)); }

struct Buffer {
  const void* base;
  Exact bytes;  // from the base to the end of the last element
  Exact start() const { return reinterpret_cast<uintptr_t>(base); }
  bool present() const { return base != nullptr || bytes == 0; }
  bool aligned(int alignment) const { return start() % alignment == 0; }
  bool apart(const Buffer& other) const {
    return kv::min(start() + bytes, other.start() + other.bytes) <= kv::max(start(), other.start());
  }
};

}  // namespace kv
)";
}

}  // namespace kv::cuda
