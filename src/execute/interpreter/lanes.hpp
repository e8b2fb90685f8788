// Threads run in lockstep wherever they can, so a value is a column with one entry a thread.
#pragma once

#include <bit>
#include <vector>

#include "execute/interpreter/launch.hpp"

namespace kv::interpreter {

using Lane = uint16_t;            // a thread's position in its block, with x fastest
using Lanes = std::vector<Lane>;  // in rising order

using Mask = uint32_t;  // lanes of a warp

inline constexpr unsigned kWarp = ir::kWarpSize;
inline constexpr Mask kAllLanes = ~Mask{0};

inline Mask bit_of(unsigned lane) { return Mask{1} << lane % kWarp; }

// The numbers of a mask's set bits, as a range.
class LanesIn {
 public:
  explicit LanesIn(Mask mask) : rest_(mask) {}
  LanesIn begin() const { return *this; }
  static LanesIn end() { return LanesIn(0); }
  unsigned operator*() const { return std::countr_zero(rest_); }
  void operator++() { rest_ &= rest_ - 1; }
  bool operator==(const LanesIn&) const = default;

 private:
  Mask rest_;
};

struct Column {
  const Bits* data = nullptr;
  unsigned mask = 0;  // 0 if all threads have the one value at `data`

  static Column same(const Bits* value) { return {value, 0}; }
  static Column each(const Bits* values) { return {values, ~0U}; }
  bool uniform() const { return mask == 0; }
  Bits operator[](unsigned lane) const { return data[lane & mask]; }
  int64_t number(unsigned lane) const { return static_cast<int64_t>(data[lane & mask]); }
};

}  // namespace kv::interpreter
