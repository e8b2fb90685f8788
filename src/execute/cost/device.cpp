// Occupancy, and the model that ranks launches. The limits are those of CUDA 13.0's cuda_occupancy.h.
#include <algorithm>
#include <cmath>
#include <limits>

#include "execute/cost/cost.hpp"

namespace kv::cost {
namespace {

int64_t round_up(int64_t value, int64_t unit) { return (value + unit - 1) / unit * unit; }

int resident_warps(int version) { return version == 75 ? 32 : version % 10 == 0 && version != 120 ? 64 : 48; }

int resident_blocks(int version) {
  return version == 75 || version == 86 ? 16 : version == 89 || version == 120 ? 24 : 32;
}

}  // namespace

Occupancy occupancy(const ir::Target& target, const Cost& cost, std::optional<int> registers) {
  const int64_t warps = std::max<int64_t>(round_up(cost.block[0] * cost.block[1] * cost.block[2], 32) / 32, 1);
  Occupancy result{
      .blocks = resident_blocks(target.version), .most_warps = resident_warps(target.version), .limit = "blocks"};
  const auto limit = [&](int64_t blocks, std::string_view cause) {
    if (blocks >= result.blocks) return;
    result.blocks = static_cast<int>(blocks);
    result.limit = cause;
  };
  limit(result.most_warps / warps, "threads");
  const int64_t reserved = target.version >= 80 ? 1024 : 0;  // by the driver, in each block
  const int64_t shared = round_up(cost.shared_bytes + reserved, target.version >= 80 ? 128 : 256);
  if (shared > 0) limit((target.shared_bytes + reserved) / shared, "shared memory");
  if (registers && *registers > 0) {
    constexpr int64_t kPartitions = 4, kPartitionRegisters = 16384;
    limit(kPartitionRegisters / round_up(int64_t{32} * *registers, 256) * kPartitions / warps, "registers");
  }
  result.warps = result.blocks * static_cast<int>(warps);
  return result;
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
