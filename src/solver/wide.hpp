// The tableau's numbers. An overflow only ends the search: the checker redoes every sum without bounds.
#pragma once

#include <numeric>

#include "checker/ir/types.hpp"
#include "solver/budget.hpp"

namespace kv::solver {

using Wide = __int128;

inline bool is_narrow(Wide value) { return value == static_cast<int64_t>(value); }
inline Wide magnitude(Wide value) { return value < 0 ? -value : value; }

inline Wide plus(Wide a, Wide b) {
  Wide sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw OutOfSteps{};
  return sum;
}

inline Wide times(Wide a, Wide b) {
  if (is_narrow(a) && is_narrow(b)) return static_cast<Wide>(static_cast<int64_t>(a)) * static_cast<int64_t>(b);
  Wide product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw OutOfSteps{};
  return product;
}

inline Wide common_divisor(Wide a, Wide b) {
  a = magnitude(a);
  b = magnitude(b);
  while (!is_narrow(a) || !is_narrow(b)) {
    if (b == 0) return a;
    a %= b;
    std::swap(a, b);
  }
  return std::gcd(static_cast<uint64_t>(a), static_cast<uint64_t>(b));
}

inline Wide rounded_down(Wide numerator, Wide denominator) {
  if (denominator == 1) return numerator;
  return numerator / denominator - (numerator % denominator < 0 ? 1 : 0);
}

inline Wide to_wide(const Integer& value) {
  if (value.fits_slong_p()) return value.get_si();
  const Integer high = value >> 62;
  if (!high.fits_slong_p()) throw OutOfSteps{};
  return static_cast<Wide>(high.get_si()) * (Wide{1} << 62) + Integer(value - (high << 62)).get_si();
}

inline Integer to_integer(Wide value) {
  if (is_narrow(value)) return static_cast<int64_t>(value);
  return (Integer(static_cast<int64_t>(value >> 64)) << 64) + static_cast<uint64_t>(value);
}

}  // namespace kv::solver
