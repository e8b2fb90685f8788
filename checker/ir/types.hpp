// Element types, and the properties that a kernel is judged by.
#pragma once

#include <gmpxx.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace kv {

using Integer = mpz_class;

enum class Property {
  Allocated,
  Ready,
  Bounds,
  Race,
  Barrier,
  Overflow,
  Launch,
  Coverage,
  Alignment,
  Assert,
  Termination,
  Ensures
};
inline constexpr std::array<std::string_view, 12> kPropertyNames = {"allocated", "ready",    "bounds",      "race",
                                                                    "barrier",   "overflow", "launch",      "coverage",
                                                                    "alignment", "assert",   "termination", "ensures"};
inline std::string_view name(Property property) { return kPropertyNames.at(static_cast<size_t>(property)); }

}  // namespace kv

namespace kv::ir {

// `Exact` is the unbounded integer of contracts and assertions. No compiled code holds one.
// The floats of one byte are only stored, and converted from and to f32.
enum class Type { Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64, E4M3, E5M2, Exact };
inline constexpr std::array<std::string_view, 16> kTypeNames = {
    "bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64", "e4m3", "e5m2", "exact"};
inline std::string_view name(Type type) { return kTypeNames.at(static_cast<size_t>(type)); }

constexpr bool is_signed(Type t) { return t == Type::I8 || t == Type::I16 || t == Type::I32 || t == Type::I64; }
constexpr bool is_unsigned(Type t) { return t == Type::U8 || t == Type::U16 || t == Type::U32 || t == Type::U64; }
constexpr bool is_integer(Type t) { return is_signed(t) || is_unsigned(t) || t == Type::Exact; }
constexpr bool is_float(Type t) { return t >= Type::F16 && t <= Type::E5M2; }
constexpr bool is_byte_float(Type t) { return t == Type::E4M3 || t == Type::E5M2; }

int bytes(Type type);  // 0 for Exact
inline int longest_shift(Type type) { return type == Type::Exact ? 64 : 8 * bytes(type) - 1; }

// The range of a machine integer or bool; for a float, of its bit patterns.
const Integer& lowest(Type type);
const Integer& highest(Type type);

// The bit pattern of `value` rounded to the float type (to nearest, ties to even), and back. A float of one byte
// saturates to its largest finite value.
uint64_t float_bits(Type type, double value);
double float_value(Type type, uint64_t bits);

}  // namespace kv::ir
