// The GPUs that a kernel can be proved for, and CUDA's launch limits.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace kv::ir {

struct Target {
  std::string_view name = "sm_80";
  int version = 80;
  int64_t shared_bytes = 166912;  // the opt-in limit for one block
  bool has_warpgroups = false;    // wgmma and setmaxnreg. Its code runs on GPUs of that version alone
  bool operator==(const Target&) const = default;
};

inline constexpr std::array<Target, 8> kTargets = {{{"sm_75", 75, 65536},
                                                    {"sm_80", 80, 166912},
                                                    {"sm_86", 86, 101376},
                                                    {"sm_89", 89, 101376},
                                                    {"sm_90", 90, 232448},
                                                    {"sm_90a", 90, 232448, true},
                                                    {"sm_100", 100, 232448},
                                                    {"sm_120", 120, 101376}}};

inline std::optional<Target> find_target(std::string_view name) {
  for (const Target& target : kTargets) {
    if (target.name == name) return target;
  }
  return std::nullopt;
}

inline constexpr std::array<int64_t, 3> kMaxGrid = {2147483647, 65535, 65535};
inline constexpr std::array<int64_t, 3> kMaxBlock = {1024, 1024, 64};
inline constexpr int64_t kMaxThreads = 1024;
inline constexpr int64_t kWarpSize = 32;
inline constexpr int64_t kWarpgroupSize = 128;
inline constexpr int64_t kMaxClusterBlocks = 8;
inline constexpr int64_t kNamedBarriers = 16;
inline constexpr int64_t kMaxArrivals = (1 << 20) - 1;  // of an mbarrier's phase, and of the bytes that it expects
inline constexpr int64_t kRegistersInABlock = 65536;
inline constexpr int kMaxResidentBlocks = 32;  // on a multiprocessor of any target

// Part of every contract.
inline constexpr int64_t kMaxSize = int64_t{1} << 30;
inline constexpr int64_t kMaxBufferBytes = int64_t{1} << 48;

}  // namespace kv::ir
