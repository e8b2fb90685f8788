// The limits of a multiprocessor are those of CUDA 13.0's cuda_occupancy.h.
#include "backend/cuda/limits.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backend/cuda/parameters.hpp"
#include "backend/cuda/ranges.hpp"
#include "backend/cuda/tensor_maps.hpp"
#include "checker/ir/query.hpp"

namespace kv::cuda {
namespace {

int64_t round_up(int64_t value, int64_t unit) { return (value + unit - 1) / unit * unit; }

int resident_warps(int version) { return version == 75 ? 32 : version % 10 == 0 && version != 120 ? 64 : 48; }

int resident_blocks(int version) {
  return version == 75 || version == 86 ? 16 : version == 89 || version == 120 ? 24 : 32;
}

int64_t local_bytes(const ir::Symbol& symbol) {
  constexpr int64_t kFragmentBytes = 32;  // a lane's share of the largest
  if (symbol.space != ir::Space::Local || symbol.shape.empty()) return 0;
  return symbol.fragment ? ir::element_count(symbol) * kFragmentBytes : ir::byte_count(symbol);
}

// nvcc gives each array a place of its own, even if their scopes are apart. Some room must be left for spills.
void check_local_memory(const ir::Kernel& kernel) {
  int64_t total = 0;
  for (const ir::Symbol& symbol : kernel.symbols) total += local_bytes(symbol);
  if (total < kMaxLocalBytes) return;
  const ir::Symbol& largest = *std::ranges::max_element(kernel.symbols, {}, local_bytes);
  throw OverLimit(
      fmt::format("the local arrays of `{}` take {} bytes a thread, and on a GPU they must take less than {} (512 "
                  "KiB); the largest is `{}` at line {}",
                  kernel.name, total, kMaxLocalBytes, largest.name, largest.span.line));
}

// Without tensor maps, ir::kMaxArguments sees to this.
void check_parameter_bytes(const ir::Kernel& kernel) {
  constexpr int64_t kMostBytes = 32764, kWidestArgument = 8;
  const int64_t maps = std::ssize(ir::tensor_maps(kernel));
  if (maps == 0) return;
  const int64_t others = std::ssize(launcher_parameters(kernel)) + std::ssize(derived_parameters(kernel));
  if (round_up(others * kWidestArgument, kTensorMapBytes) + maps * kTensorMapBytes <= kMostBytes) return;
  throw OverLimit(fmt::format("the {} tensor maps and {} other arguments of `{}` take more than CUDA's {} bytes", maps,
                              others, kernel.name, kMostBytes));
}

void check_min_blocks(const ir::Kernel& kernel) {
  if (kernel.min_blocks == 0) return;
  const int64_t threads = Ranges(kernel).most_threads(), shared = ir::shared_bytes(kernel);
  const Residency fits = residency(kernel.target, threads, shared);
  if (fits.blocks >= kernel.min_blocks) return;
  throw OverLimit(
      fmt::format("`{}` asks for `min_blocks({})`, but a multiprocessor of {} holds only {} of its blocks, for its "
                  "limit on {}; a block has up to {} threads and {} bytes of shared memory",
                  kernel.name, kernel.min_blocks, kernel.target.name, fits.blocks, fits.limit, threads, shared));
}

}  // namespace

Residency residency(const ir::Target& target, int64_t threads, int64_t shared_bytes, std::optional<int> registers) {
  const int64_t warps = std::max<int64_t>(round_up(threads, ir::kWarpSize) / ir::kWarpSize, 1);
  Residency result = {resident_blocks(target.version), resident_warps(target.version), "blocks"};
  const auto limit = [&](int64_t blocks, std::string_view cause) {
    if (blocks >= result.blocks) return;
    result.blocks = static_cast<int>(blocks);
    result.limit = cause;
  };
  limit(result.most_warps / warps, "threads");
  const int64_t reserved = target.version >= 80 ? 1024 : 0;  // by the driver, in each block
  const int64_t shared = round_up(shared_bytes + reserved, target.version >= 80 ? 128 : 256);
  if (shared > 0) limit((target.shared_bytes + reserved) / shared, "shared memory");
  if (registers && *registers > 0) {
    constexpr int64_t kPartitions = 4, kPartitionRegisters = 16384;
    limit(kPartitionRegisters / round_up(ir::kWarpSize * *registers, 256) * kPartitions / warps, "registers");
  }
  return result;
}

void check_limits(const ir::Kernel& kernel) {
  check_local_memory(kernel);
  check_parameter_bytes(kernel);
  check_min_blocks(kernel);
}

}  // namespace kv::cuda
