#include "checker/ir/types.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace kv::ir {
namespace {

struct TypeRange {
  Integer low, high;
};

const TypeRange& range_of(Type type) {
  static const auto ranges = [] {
    std::array<TypeRange, kTypeNames.size()> all;
    for (size_t i = 0; i < all.size(); ++i) {
      const auto each = static_cast<Type>(i);
      const Integer count = each == Type::Bool ? Integer(2) : Integer(Integer(1) << 8UL * bytes(each));
      all[i].low = is_signed(each) ? Integer(-count / 2) : Integer(0);
      all[i].high = all[i].low + count - 1;
    }
    return all;
  }();
  return ranges.at(static_cast<size_t>(type));
}

// The narrow floats differ in how they divide their bits. e4m3 has no infinity, and one NaN of each sign.
struct NarrowFormat {
  int fraction, bias;
  uint64_t sign, largest;  // the patterns above `largest` are an infinity, if it has one, and then NaNs
  bool has_infinity = true;
};

NarrowFormat format_of(Type type) {
  if (type == Type::E4M3) return {3, 7, 0x80, 0x7e, false};
  if (type == Type::E5M2) return {2, 15, 0x80, 0x7b};
  return type == Type::F16 ? NarrowFormat{10, 15, 0x8000, 0x7bff} : NarrowFormat{7, 127, 0x8000, 0x7f7f};
}

}  // namespace

int bytes(Type type) {
  constexpr std::array<int, kTypeNames.size()> kBytes = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 1, 1, 0};
  return kBytes.at(static_cast<size_t>(type));
}

const Integer& lowest(Type type) { return range_of(type).low; }
const Integer& highest(Type type) { return range_of(type).high; }

uint64_t float_bits(Type type, double value) {
  if (type == Type::F64) return std::bit_cast<uint64_t>(value);
  if (type == Type::F32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  const NarrowFormat format = format_of(type);
  if (std::isnan(value)) return format.sign - 1;
  const uint64_t sign = std::signbit(value) ? format.sign : 0;
  const uint64_t too_large = is_byte_float(type) ? format.largest : format.largest + 1;
  if (std::isinf(value)) return sign | too_large;
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  const auto significand =
      static_cast<uint64_t>(std::nearbyint(std::ldexp(std::abs(value), format.fraction - exponent)));
  // The leading bit, or a carry from rounding, adds to the exponent field.
  const uint64_t magnitude = (static_cast<uint64_t>(exponent + format.bias - 1) << format.fraction) + significand;
  return sign | std::min(magnitude, too_large);
}

double float_value(Type type, uint64_t bits) {
  if (type == Type::F64) return std::bit_cast<double>(bits);
  if (type == Type::F32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const NarrowFormat format = format_of(type);
  const uint64_t magnitude = bits & (format.sign - 1);
  if (magnitude > format.largest + (format.has_infinity ? 1 : 0)) return std::numeric_limits<double>::quiet_NaN();
  const int field = std::max(static_cast<int>(magnitude >> format.fraction), 1);
  const uint64_t significand = magnitude - (static_cast<uint64_t>(field - 1) << format.fraction);
  const double value = magnitude > format.largest
                           ? std::numeric_limits<double>::infinity()
                           : std::ldexp(static_cast<double>(significand), field - format.bias - format.fraction);
  return (bits & format.sign) != 0 ? -value : value;
}

}  // namespace kv::ir
