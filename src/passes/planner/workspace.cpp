#include "passes/planner/workspace.hpp"

#include <algorithm>
#include <set>

#include "checker/ir/text.hpp"

namespace kv::planner {
namespace {

// Equal for two buffers that are equally large at all sizes.
std::multiset<std::string> size_factors(const ir::Kernel& frame, const ir::Symbol& buffer) {
  std::multiset<std::string> factors = {std::to_string(bytes(buffer.type))};
  for (const ir::Expr& extent : buffer.shape) factors.insert(ir::text(frame, extent));
  return factors;
}

}  // namespace

// Interval colouring. Sizes are known only at run time, so among the free regions it takes the one that has held the
// most similar shape, which is the least likely to grow.
void plan_workspace(program::Program& program) {
  std::vector<std::pair<program::Lifetime, ir::SymbolId>> used;
  for (auto& [id, region] : program.regions) {
    region = 0;
    if (const auto life = lifetime(program, id)) used.emplace_back(*life, id);
  }
  std::ranges::stable_sort(used, {}, [](const auto& each) { return each.first.first; });

  struct Region {
    size_t last_use = 0;
    std::set<std::multiset<std::string>> held;
  };
  std::vector<Region> regions;
  for (const auto& [life, id] : used) {
    const std::multiset<std::string> factors = size_factors(program.frame, program.frame.symbols[id]);
    size_t best = regions.size(), best_likeness = 0;
    for (size_t r = 0; r < regions.size(); ++r) {
      if (regions[r].last_use >= life.first) continue;
      for (const std::multiset<std::string>& other : regions[r].held) {
        std::vector<std::string> common;
        std::ranges::set_intersection(factors, other, std::back_inserter(common));
        const size_t likeness = 1 + common.size() + (factors == other ? 1 : 0);
        if (likeness <= best_likeness) continue;
        best = r;
        best_likeness = likeness;
      }
    }
    if (best == regions.size()) regions.emplace_back();
    regions[best].last_use = life.last;
    regions[best].held.insert(factors);
    program.regions[id] = best;
  }
}

}  // namespace kv::planner
