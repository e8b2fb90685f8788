#include "refute/counterexample/candidates.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

namespace kv::counterexample {
namespace {

constexpr size_t kMostLargeConstants = 12, kMostArgumentsCombined = 5;
constexpr int64_t kLeastRoundValue = 32, kLargestRoundValue = 1024;

class Candidates {
 public:
  Candidates(const ir::Kernel& kernel, const Features& features) : kernel_(kernel), features_(features) {}

  void add(const std::vector<ir::SymbolId>& ids, const Integer& value, const Integer& others = 1) {
    Trial trial = plain_trial(kernel_);
    for (const ir::SymbolId id : features_.integers) {
      set_argument(kernel_, trial, id, std::ranges::count(ids, id) > 0 ? value : features_.usual_value(id, others));
    }
    if (seen_.insert(trial.arguments).second) trials.push_back(std::move(trial));
  }

  void add_each(const Integer& value, const Integer& others = 1) {
    for (const ir::SymbolId id : features_.integers) add({id}, value, others);
  }

  void add_all(const Integer& value) { add({}, value, value); }

  void add_subsets(const Integer& value) {
    const size_t count = std::min(features_.integers.size(), kMostArgumentsCombined);
    for (unsigned subset = 1; subset < 1U << count; ++subset) {
      std::vector<ir::SymbolId> ids;
      for (size_t i = 0; i < count; ++i) {
        if ((subset >> i & 1) != 0) ids.push_back(features_.integers[i]);
      }
      add(ids, value);
    }
  }

  std::vector<Trial> trials;

 private:
  const ir::Kernel& kernel_;
  const Features& features_;
  std::set<std::map<ir::SymbolId, Bits>> seen_;
};

}  // namespace

std::vector<Trial> small_arguments(const ir::Kernel& kernel, const Features& features) {
  Candidates candidates(kernel, features);
  candidates.add_all(1);
  candidates.add_each(0);
  candidates.add_each(-1);
  candidates.add_all(2);
  candidates.add_each(2);
  for (const int64_t tile : features.tiles) candidates.add_each(tile + 1);
  candidates.add_each(3, 2);
  candidates.add_all(5);
  for (const int64_t tile : features.tiles) {
    candidates.add_each(tile);
    candidates.add_each(2 * tile + 1, 2);
  }
  candidates.add_each(37);
  for (const int64_t tile : features.tiles) {
    candidates.add_each(4 * tile + 1);
    candidates.add_all(tile + 1);
  }
  return candidates.trials;
}

int64_t round_value(const Features& features) {
  int64_t multiple = kLeastRoundValue;
  for (const int64_t tile : features.tiles) {
    if (std::lcm(multiple, tile) <= kLargestRoundValue) multiple = std::lcm(multiple, tile);
  }
  return multiple;
}

std::vector<Trial> round_arguments(const ir::Kernel& kernel, const Features& features) {
  const int64_t multiple = round_value(features);
  Candidates candidates(kernel, features);
  candidates.add_all(multiple);
  candidates.add_all(2 * multiple);
  candidates.add_each(4 * multiple, multiple);
  return candidates.trials;
}

std::vector<Trial> aligned_arguments(const ir::Kernel& kernel, const Features& features) {
  Candidates candidates(kernel, features);
  for (const int width : {4, 8, 16}) candidates.add_all(width);
  return candidates.trials;
}

std::vector<Trial> spread_arguments(const ir::Kernel& kernel, const Features& features) {
  Candidates candidates(kernel, features);
  candidates.add_all(1);
  candidates.add_each(4096);
  candidates.add_all(32);
  candidates.add_each(256);
  return candidates.trials;
}

std::vector<Trial> extreme_arguments(const ir::Kernel& kernel, const Features& features) {
  Candidates candidates(kernel, features);
  const Integer beyond = Integer(1) << 64;
  candidates.add_each(beyond);
  candidates.add_each(-beyond);
  for (size_t i = 0; i < std::min(features.constants.size(), kMostLargeConstants); ++i) {
    const Integer constant = features.constants[features.constants.size() - 1 - i];
    candidates.add_each(constant);
    candidates.add_each(constant + 1);
  }
  candidates.add_subsets(1 << 16);
  candidates.add_subsets(1 << 11);
  candidates.add_each(beyond, 3);
  candidates.add_each(1 << 24, 256);

  // A grid that is capped leaves work undone only past the product of its cap and a tile.
  for (const ir::Expr& extent : kernel.grid) {
    for (const ir::Expr& cap : extent.args) {
      if (extent.op != ir::Op::Min || cap.op != ir::Op::Constant) continue;
      for (const int64_t tile : features.tiles) candidates.add_each(cap.value * tile + 1);
    }
  }
  candidates.add_all(beyond);
  candidates.add_all(1 << 20);  // in case that made a buffer too large
  return candidates.trials;
}

Trial mixed_arguments(const ir::Kernel& kernel, const Features& features, uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto below = [&](uint64_t end) { return static_cast<int64_t>(random() % end); };
  const auto one_of = [&](const std::vector<int64_t>& values) {
    return values.empty() ? 8 : values[below(values.size())];
  };
  Trial trial = plain_trial(kernel);
  for (const ir::SymbolId id : features.integers) {
    const int64_t kind = below(8);
    Integer value = kind < 3   ? 1 + below(4)
                    : kind < 5 ? below(40)
                    : kind < 7 ? one_of(features.tiles)
                               : one_of(features.constants);
    if (kind == 5 || kind == 6) value *= 1 + below(4);
    if (kind >= 5) value += below(3) - 1;
    if (below(8) == 0 && kernel.symbols[id].space == ir::Space::Scalar) value = -value;
    set_argument(kernel, trial, id, seed % 4 == 3 ? value : features.usual_value(id, value));
  }
  return trial;
}

}  // namespace kv::counterexample
