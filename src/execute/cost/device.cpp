// Occupancy, and the model that ranks launches.
#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/cuda/limits.hpp"
#include "execute/cost/cost.hpp"

namespace kv::cost {

Occupancy occupancy(const ir::Target& target, const Cost& cost, std::optional<int> registers) {
  const int64_t threads = std::max<int64_t>(cost.block[0] * cost.block[1] * cost.block[2], 1);
  const cuda::Residency fits = cuda::residency(target, threads, cost.shared_bytes, registers);
  const auto warps = static_cast<int>((threads + ir::kWarpSize - 1) / ir::kWarpSize);
  return {fits.blocks, fits.blocks * warps, fits.most_warps, fits.limit};
}

double score(const ir::Target& target, const Cost& cost, std::optional<int> registers) {
  constexpr double kMultiprocessors = 100, kWarpsThatHideLatency = 16;
  const Occupancy resident = occupancy(target, cost, registers);
  const double blocks = static_cast<double>(cost.grid[0]) * static_cast<double>(cost.grid[1] * cost.grid[2]);
  if (blocks == 0) return 0;
  if (resident.blocks == 0 || cost.share_counted == 0) return std::numeric_limits<double>::infinity();
  const auto each_block = [&](Metric metric) {
    const Count& count = cost.total[metric];
    return (count.low.get_d() + count.high.get_d()) / 2 / cost.share_counted / blocks;
  };
  // Compilers hoist or fold most index arithmetic, so it weighs little.
  const double arithmetic =
      each_block(Metric::FloatOps) / 256 + each_block(Metric::IntegerOps) / 1024 + each_block(Metric::TensorOps) / 2048;
  const double shared = each_block(Metric::SharedAccesses) + each_block(Metric::BankConflicts);
  const double global = each_block(Metric::Sectors);
  // The three units overlap, but not perfectly.
  const double cycles =
      std::max({arithmetic, shared, global}) + (arithmetic + shared + global) / 4 + 20 * each_block(Metric::Barriers);
  const double waves = std::ceil(blocks / kMultiprocessors);
  const double warps = std::min<double>(resident.blocks, waves) * resident.warps / resident.blocks;
  return waves * cycles / std::sqrt(std::min(1.0, warps / kWarpsThatHideLatency));
}

}  // namespace kv::cost
