#include "refute/counterexample/contents.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <random>
#include <set>

namespace kv::counterexample {
namespace {

constexpr size_t kMostConstants = 48;
constexpr int64_t kStepsToLearnShapes = 100'000;

Filling regular_filling(ir::Type type, uint64_t variant, const Integer& largest_argument) {
  const auto number = [&](const Integer& value) { return interpreter::from_integer(type, value); };
  const auto extreme = [&](double real, const Integer& integer) {
    return ir::is_float(type) ? ir::float_bits(type, real) : number(integer);
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (variant) {
    case 1: return {{number(1)}};
    case 2: return {{number(-1)}};
    case 3: return {{number(0), number(1)}};
    case 4: return {{extreme(std::numeric_limits<double>::quiet_NaN(), largest_argument)}};
    case 5: return {.counting = true};
    case 6: return {{extreme(kInfinity, ir::highest(type))}};
    case 7: return {{number(1), number(0)}};
    case 8: return {{extreme(-kInfinity, ir::lowest(type))}};
    case 9: return {{number(largest_argument - 1)}};
    default: return {};
  }
}

// The ends come first, and then both sides of each edge, counted from either end.
std::vector<int64_t> telling_offsets(const Features& features, const interpreter::Shape& shape) {
  std::set<int64_t> edges(features.tiles.begin(), features.tiles.end());
  edges.insert(ir::kWarpSize);
  edges.insert(shape.strides.begin(), shape.strides.end());
  std::vector<int64_t> offsets;
  const auto add = [&](int64_t offset) {
    if (offset >= 0 && offset < shape.span && std::ranges::count(offsets, offset) == 0) offsets.push_back(offset);
  };
  add(0);
  add(shape.span - 1);
  for (const int64_t edge : edges) {
    for (const int64_t offset : {edge - 1, edge, shape.span - edge, shape.span - edge - 1}) add(offset);
  }
  return offsets;
}

}  // namespace

std::vector<Bits> telling_values(const ir::Kernel& kernel, const Features& features, const Trial& trial,
                                 ir::Type type) {
  std::vector<Bits> values;
  const auto add = [&](Bits bits) {
    if (std::ranges::count(values, bits) == 0) values.push_back(bits);
  };
  const auto add_around = [&](const Integer& middle) {
    for (const int distance : {0, -1, 1}) add(interpreter::from_integer(type, middle + distance));
  };
  for (const int small : {0, 1, -1, 2, 3}) add(interpreter::from_integer(type, small));
  if (ir::is_float(type)) {
    using Limits = std::numeric_limits<double>;
    for (const double real : {0.5, Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(), 6e4, -6e4}) {
      add(ir::float_bits(type, real));
    }
    for (size_t i = 0; i < std::min(features.reals.size(), kMostConstants); ++i) {
      for (const double distance : {0.0, -0.25, 0.25}) add(ir::float_bits(type, features.reals[i] + distance));
    }
    return values;
  }
  for (const ir::SymbolId id : features.integers) add_around(argument(kernel, trial, id));
  for (const auto& defined : features.equations.definitions()) add_around(argument(kernel, trial, defined.first));
  const size_t stride = features.constants.size() / kMostConstants + 1;
  for (size_t i = 0; i < features.constants.size(); i += stride)
    add_around(features.constants.rbegin()[static_cast<ptrdiff_t>(i)]);
  add(interpreter::from_integer(type, ir::highest(type)));
  add(interpreter::from_integer(type, ir::lowest(type)));
  return values;
}

Trial with_contents(const ir::Kernel& kernel, const Features& features, Trial trial, uint64_t variant) {
  Integer largest = 1;
  for (const ir::SymbolId id : features.integers) largest = std::max(largest, argument(kernel, trial, id));
  std::mt19937_64 random(variant);
  for (size_t i = 0; i < features.steering.size(); ++i) {
    const ir::SymbolId id = features.steering[i];
    const ir::Symbol& symbol = kernel.symbols[id];
    Filling filling;
    if (variant < kRegularVariants) {
      // Inputs are often compared with each other, so every other float one stays 0 in the first patterns.
      const bool rests = ir::is_float(symbol.type) && i % 2 == 1 && variant <= 2;
      filling = regular_filling(symbol.type, rests ? 0 : variant, largest);
    } else {
      // A few values at a time, or most fillings would hold one that ends the run early.
      std::vector<Bits> pool = telling_values(kernel, features, trial, symbol.type), chosen(1 + random() % 4);
      for (Bits& value : chosen)
        value = pool[random() % (random() % 2 == 0 ? pool.size() : std::min<size_t>(pool.size(), 8))];
      filling.cycle.resize(std::array{1, 2, 3, 7, 13}[random() % 5]);
      for (Bits& value : filling.cycle) value = chosen[random() % chosen.size()];
    }
    if (symbol.space == ir::Space::Scalar) {
      trial.arguments[id] = filling.cycle[0];
    } else {
      filling.cells = std::move(trial.fillings[id].cells);
      trial.fillings[id] = std::move(filling);
    }
  }
  return trial;
}

std::vector<Trial> with_one_element_set(const ir::Kernel& kernel, const Features& features, const Trial& trial) {
  const interpreter::Admission admission = interpreter::admit(
      kernel, {.arguments = trial.arguments}, {.check_contents = false, .max_steps = kStepsToLearnShapes});
  std::vector<Trial> trials;
  if (!admission.runnable()) return trials;
  // 1 is true, and the other value passes a threshold.
  for (const bool is_large : {false, true}) {
    for (const auto& [id, shape] : admission.geometry.buffers) {
      const ir::Type type = kernel.symbols[id].type;
      if (std::ranges::count(features.steering, id) == 0 || (is_large && type == ir::Type::Bool)) continue;
      constexpr int kLargeReal = 60000;  // f16 holds it
      const Integer value = !is_large ? Integer(1) : ir::is_float(type) ? Integer(kLargeReal) : ir::highest(type);
      for (const int64_t offset : telling_offsets(features, shape)) {
        trials.emplace_back(trial).fillings[id].cells[offset] = interpreter::from_integer(type, value);
      }
    }
  }
  return trials;
}

}  // namespace kv::counterexample
