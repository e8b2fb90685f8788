#include "refute/bounded/enclosure.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kv::ensures_bounded {
namespace {

// A C library's maths functions are wrong by a few units in the last place. This allows for 256.
constexpr double kLibraryError = 0x1p-44;
constexpr double kSmallestNormal = std::numeric_limits<double>::min();
constexpr double kInfinite = std::numeric_limits<double>::infinity();

bool is_one_of(std::string_view function, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, function) > 0;
}

MaybeEnclosure hull(std::initializer_list<double> values) {
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) return std::nullopt;
  return Enclosure{std::min(values), std::max(values)};
}

// For ends that were rounded to a neighbouring double.
MaybeEnclosure past_rounding(MaybeEnclosure ends) {
  return ends ? hull({std::nextafter(ends->low, -kInfinite), std::nextafter(ends->high, kInfinite)}) : ends;
}

MaybeEnclosure past_library_error(MaybeEnclosure ends) {
  const auto error = [](double value) { return std::abs(value) * kLibraryError + kSmallestNormal; };
  return ends ? hull({ends->low - error(ends->low), ends->high + error(ends->high)}) : ends;
}

MaybeEnclosure not_negative(MaybeEnclosure ends) {
  if (ends) ends->low = std::max(ends->low, 0.0);
  return ends;
}

bool holds_zero(Enclosure a) { return a.low <= 0 && a.high >= 0; }

Enclosure magnitude(Enclosure a) {
  const double low = std::abs(a.low), high = std::abs(a.high);
  return {holds_zero(a) ? 0 : std::min(low, high), std::max(low, high)};
}

// For a function that is monotone in each operand, throughout these bounds.
MaybeEnclosure at_corners(HostFunction host, Enclosure a, Enclosure b = {}) {
  return past_library_error(
      hull({host(a.low, b.low, 0), host(a.low, b.high, 0), host(a.high, b.low, 0), host(a.high, b.high, 0)}));
}

// For sine and cosine, whose slope is at most 1.
MaybeEnclosure on_wave(HostFunction host, Enclosure a) {
  const MaybeEnclosure at_low = at_corners(host, {a.low, a.low});
  const double reach = std::nextafter(a.high - a.low, kInfinite);
  const MaybeEnclosure around = at_low ? enclose_sum(*at_low, {-reach, reach}) : at_low;
  return around ? hull({std::max(around->low, -1.0), std::min(around->high, 1.0)}) : around;
}

}  // namespace

MaybeEnclosure enclose(const mpq_class& number) {
  const double near = number.get_d();
  const MaybeEnclosure point = hull({near});
  return point && number == near ? point : past_rounding(point);
}

MaybeEnclosure enclose_sum(Enclosure a, Enclosure b) {
  const MaybeEnclosure sum = past_rounding(hull({a.low + b.low, a.high + b.high}));
  return a.low >= 0 && b.low >= 0 ? not_negative(sum) : sum;
}

MaybeEnclosure enclose_product(Enclosure a, Enclosure b) {
  const MaybeEnclosure product = past_rounding(hull({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high}));
  return (a.low >= 0 && b.low >= 0) || (a.high <= 0 && b.high <= 0) ? not_negative(product) : product;
}

bool rounds_to_integer(std::string_view function) {
  return is_one_of(function, {"floor", "ceil", "trunc", "round", "rint"});
}

MaybeEnclosure enclose_call(std::string_view function, HostFunction host, std::span<const Enclosure> operands) {
  const Enclosure a = operands.front(), b = operands.back();
  if (function == "reciprocal") return holds_zero(a) ? std::nullopt : past_rounding(hull({1 / a.low, 1 / a.high}));
  if (function == "min") return Enclosure{std::min(a.low, b.low), std::min(a.high, b.high)};
  if (function == "max") return Enclosure{std::max(a.low, b.low), std::max(a.high, b.high)};
  if (rounds_to_integer(function)) return hull({host(a.low, 0, 0), host(a.high, 0, 0)});
  if (is_one_of(function, {"sqrt", "rsqrt", "exp", "exp2", "exp10", "acos", "acosh", "erfc"})) {
    return not_negative(at_corners(host, a));
  }
  if (is_one_of(function, {"cbrt", "expm1", "log", "log2", "log10", "log1p", "asin", "atan", "sinh", "tanh", "asinh",
                           "atanh", "erf"})) {
    return at_corners(host, a);
  }
  if (is_one_of(function, {"cosh", "hypot"})) return not_negative(at_corners(host, magnitude(a), magnitude(b)));
  if (is_one_of(function, {"sin", "cos"})) return on_wave(host, a);
  if (function == "tan") {
    const MaybeEnclosure cosine = on_wave([](double x, double, double) { return std::cos(x); }, a);
    return cosine && !holds_zero(*cosine) ? at_corners(host, a) : std::nullopt;
  }
  if (function == "pow" && (a.low > 0 || (a.low == 0 && b.low > 0))) return not_negative(at_corners(host, a, b));
  // It jumps across the negative x axis, and has no value at the origin.
  if (function == "atan2" && (b.low > 0 || !holds_zero(a) || (a.low == 0 && b.high < 0))) return at_corners(host, a, b);
  return std::nullopt;
}

}  // namespace kv::ensures_bounded
