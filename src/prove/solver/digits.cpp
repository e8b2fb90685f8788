// Splits for indices that are written in digits. From 768 * (a - b) + (x - y) = 0, with x and y below 768, it follows
// that a = b. A split on a - b finds that at once, and splits on a alone never do.
#include <algorithm>
#include <cmath>

#include "prove/solver/simplex.hpp"

namespace kv::solver {

// Estimates only: they choose among splits, and any split is sound.
std::vector<Simplex::Range> Simplex::implied_ranges() const {
  constexpr int kRounds = 4;
  constexpr double kEndless = 1e30;
  std::vector<Range> ranges;
  ranges.reserve(variables_.size());
  for (const Variable& each : variables_) {
    const auto& [low, high] = each.bounds;
    ranges.push_back({low ? static_cast<double>(low.value.real()) : -kEndless,
                      high ? static_cast<double>(high.value.real()) : kEndless});
  }
  for (int round = 0; round < kRounds; ++round) {
    for (size_t form = 0; form < variables_.size(); ++form) {
      const Variable& sum = variables_[form];
      if (!sum.bounds[0] && !sum.bounds[1]) continue;
      for (const auto& [part, coefficient] : sum.definition) {
        Range rest = ranges[form];
        for (const auto& [other, weight] : sum.definition) {
          if (other == part) continue;
          const auto scale = static_cast<double>(weight.real());
          rest.low -= scale * (scale > 0 ? ranges[other].high : ranges[other].low);
          rest.high -= scale * (scale > 0 ? ranges[other].low : ranges[other].high);
        }
        const auto scale = static_cast<double>(coefficient.real());
        ranges[part] = {std::max(ranges[part].low, std::ceil((scale > 0 ? rest.low : rest.high) / scale)),
                        std::min(ranges[part].high, std::floor((scale > 0 ? rest.high : rest.low) / scale))};
      }
    }
  }
  budget_.spend(1 + variables_.size() / 8);
  return ranges;
}

// The value of sum(weight * variable), rounded down, if it is no integer.
std::optional<Integer> Simplex::floor_of_fraction(const Combination& sum) const {
  mpq_class total = 0;
  for (const auto& [part, weight] : sum) {
    const Variable& source = variables_[part];
    mpq_class value = source.column >= 0
                          ? mpq_class(source.value.integer())
                          : mpq_class(rows_[source.row].numerator.integer(), rows_[source.row].denominator.integer());
    value.canonicalize();
    total += value * weight.integer();
  }
  if (total.get_den() == 1) return std::nullopt;
  Integer floor;
  mpz_fdiv_q(floor.get_mpz_t(), total.get_num_mpz_t(), total.get_den_mpz_t());
  return floor;
}

std::optional<logic::Formula> Simplex::split_on_digits(double widest) const {
  const std::vector<Range> ranges = implied_ranges();
  std::optional<logic::Formula> best;
  for (size_t form = 0; form < variables_.size(); ++form) {
    const Variable& sum = variables_[form];
    if (sum.definition.size() < 3 || !sum.bounds[0] || !sum.bounds[1]) continue;
    Combination by_size = sum.definition;
    std::ranges::stable_sort(by_size,
                             [](const auto& a, const auto& b) { return magnitude(a.second) > magnitude(b.second); });
    Wide radix = 0;
    for (const auto& [ignored, leading] : by_size) {
      const Wide finer = common_divisor(radix, leading);
      if (finer == radix || finer == 1) continue;
      radix = finer;
      Combination digit;
      double low_span = ranges[form].high - ranges[form].low;
      for (const auto& [part, weight] : by_size) {
        if (weight / radix * radix == weight) {
          digit.emplace_back(part, weight / radix);
        } else {
          low_span += static_cast<double>(magnitude(weight).real()) * (ranges[part].high - ranges[part].low);
        }
      }
      const double span = low_span / static_cast<double>(radix.real());
      const std::optional<Integer> floor = span < widest ? floor_of_fraction(digit) : std::nullopt;
      if (!floor) continue;
      logic::Term term = sum.term->store->constant(-*floor - 1);
      for (const auto& [part, weight] : digit) term = term + variables_[part].term * weight.integer();
      widest = span;
      best = *floor < 0 ? nonnegative(term) : !nonnegative(term);
    }
  }
  return best;
}

}  // namespace kv::solver
