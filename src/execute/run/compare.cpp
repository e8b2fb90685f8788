#include "execute/run/compare.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "execute/interpreter/launch.hpp"

namespace kv::run {
namespace {

constexpr long double kInfinity = std::numeric_limits<long double>::infinity();

// Wide enough for sums taken in another order, and for a GPU's own exp and log.
double default_tolerance(ir::Type type) {
  if (type == ir::Type::F64) return 1e-9;
  if (type == ir::Type::F32) return 1e-4;
  if (type == ir::Type::F16) return 4e-3;
  return type == ir::Type::BF16 ? 3e-2 : 0;
}

struct Statistics {
  long double low = kInfinity, high = -kInfinity, sum = 0, magnitudes = 0;
  int64_t finite = 0;
};

Statistics finite_statistics(const Array& array) {
  Statistics all;
  for (int64_t i = 0; i < array.size(); ++i) {
    const long double value = array.value(i);
    if (!std::isfinite(value)) continue;
    all = {std::min(all.low, value), std::max(all.high, value), all.sum + value, all.magnitudes + std::abs(value),
           all.finite + 1};
  }
  return all;
}

}  // namespace

Comparison compare(const Array& result, const Array& reference, const Tolerance& tolerance) {
  const Statistics statistics = finite_statistics(reference);
  const double relative = tolerance.relative.value_or(default_tolerance(result.type));
  const auto typical = static_cast<double>(statistics.magnitudes / std::max<int64_t>(statistics.finite, 1));
  const double absolute = tolerance.absolute.value_or(relative * typical);

  int64_t differing = 0, worst = 0;
  long double largest = 0, worst_error = 0;
  for (int64_t i = 0; i < result.size(); ++i) {
    const long double got = result.value(i), wanted = reference.value(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    const bool finite = std::isfinite(got) && std::isfinite(wanted);
    const long double error = finite ? std::abs(got - wanted) : kInfinity;
    largest = std::max(largest, error);
    if (finite && error <= absolute + relative * std::abs(wanted)) continue;
    ++differing;
    if (error > worst_error) std::tie(worst, worst_error) = std::pair(i, error);
  }
  const std::string limits = fmt::format("rtol {:.3g}, atol {:.3g}", relative, absolute);
  if (differing == 0)
    return {true, fmt::format("the largest difference is {:.3g} ({})", static_cast<double>(largest), limits)};
  return {false,
          fmt::format("{} of {} elements differ ({}); the worst, {}, is {} instead of {}", differing, result.size(),
                      limits, index_text(result.shape, worst), interpreter::value_text(result.type, result.bits(worst)),
                      interpreter::value_text(reference.type, reference.bits(worst)))};
}

std::string summary(const Array& array) {
  const Statistics all = finite_statistics(array);
  std::string text = std::string(ir::name(array.type)) + list_text(array.shape);
  if (all.finite > 0) {
    text += fmt::format(", from {:g} to {:g}, mean {:g}", static_cast<double>(all.low), static_cast<double>(all.high),
                        static_cast<double>(all.sum / all.finite));
  }
  if (all.finite < array.size()) text += fmt::format(", {} infinite or NaN", array.size() - all.finite);
  return text;
}

}  // namespace kv::run
