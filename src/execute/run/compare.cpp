#include "execute/run/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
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
  if (type == ir::Type::E4M3) return 0.125;  // one step, as is the next
  if (type == ir::Type::E5M2) return 0.25;
  return type == ir::Type::BF16 ? 3e-2 : 0;
}

// Below it, a type has fewer digits than the tolerance asks for.
double smallest_normal(ir::Type type) {
  if (type == ir::Type::F64) return std::numeric_limits<double>::min();
  if (type == ir::Type::E4M3) return 0x1p-6;
  return type == ir::Type::F16 || type == ir::Type::E5M2 ? 0x1p-14
         : ir::is_float(type)                            ? std::numeric_limits<float>::min()
                                                         : 0;
}

// Sums that cancel lie evenly around zero, so from zero upwards their number grows with the magnitude until the size
// of their terms is reached. This gives the first rank at which that growth stalls: the element is the median of all
// up to `reach` times its own magnitude. What lies beyond has no say, however many there are.
size_t lowest_median(const std::vector<double>& sorted) {
  constexpr double kReach = 8, kOdds = 1000;
  for (size_t rank = 1;; ++rank) {
    // The first few lie far apart by chance.
    const double reach = kReach * std::pow(kOdds, 1 / static_cast<double>(rank));
    if (2 * rank > sorted.size() || sorted[2 * rank - 1] / reach > sorted[rank - 1]) return rank;
  }
}

// The size of the terms that may have cancelled in the reference's small elements.
double cancelling_magnitude(const Array& reference) {
  std::vector<double> sorted;
  sorted.reserve(reference.size());
  for (int64_t i = 0; i < reference.size(); ++i) {
    const auto magnitude = static_cast<double>(std::abs(reference.value(i)));
    if (magnitude > 0 && std::isfinite(magnitude)) sorted.push_back(magnitude);
  }
  if (sorted.empty()) return 0;
  std::ranges::sort(sorted);
  const size_t rank = lowest_median(sorted);
  const double median = sorted[rank - 1], quartile = sorted[std::max<size_t>(rank / 2, 1) - 1];
  // Values that keep away from zero or crowd together, as those of a mask do, show no cancellation.
  return sorted[0] > median / 4 ? 0 : std::min(median, 2 * (median - quartile));
}

struct Statistics {
  long double low = kInfinity, high = -kInfinity, sum = 0;
  int64_t finite = 0;
};

Statistics finite_statistics(const Array& array) {
  Statistics all;
  for (int64_t i = 0; i < array.size(); ++i) {
    const long double value = array.value(i);
    if (!std::isfinite(value)) continue;
    all = {std::min(all.low, value), std::max(all.high, value), all.sum + value, all.finite + 1};
  }
  return all;
}

}  // namespace

Comparison compare(const Array& result, const Array& reference, const Tolerance& tolerance) {
  const double relative = tolerance.relative.value_or(default_tolerance(result.type));
  const double absolute = tolerance.absolute ? *tolerance.absolute
                          : relative == 0
                              ? 0
                              : relative * std::max(cancelling_magnitude(reference), smallest_normal(result.type));

  // A reference of zeros and outliers has no small values to go by.
  const double at_zero = tolerance.absolute ? absolute : std::min(absolute, relative);

  int64_t differing = 0, worst = 0;
  long double largest = 0, worst_error = 0;
  for (int64_t i = 0; i < result.size(); ++i) {
    const long double got = result.value(i), wanted = reference.value(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    const bool finite = std::isfinite(got) && std::isfinite(wanted);
    const long double error = finite ? std::abs(got - wanted) : kInfinity;
    largest = std::max(largest, error);
    if (finite && error <= (wanted == 0 ? at_zero : absolute + relative * std::abs(wanted))) continue;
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
