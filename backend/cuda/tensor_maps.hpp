// The tensor maps that a launch hands to its kernel, in the terms of cuTensorMapEncodeTiled.
#pragma once

#include <string_view>

#include "checker/ir/asynchronous.hpp"

namespace kv::cuda {

// TMA's coordinates are i32, and those of a box's last panel must fit too.
inline constexpr int64_t kMaxMapExtent = (int64_t{1} << 31) - (1 << 18);
inline constexpr int64_t kMaxMapStride = (int64_t{1} << 40) - ir::kBulkAlignment;  // in bytes
inline constexpr int64_t kTensorMapBytes = 128;

// The numbers of cuda.h. Elements travel as unsigned integers of their width, and so keep their bits.
constexpr int map_data_type(int element_bytes) { return element_bytes / 2; }
constexpr int map_swizzle(int bytes) { return bytes == 128 ? 3 : bytes / 32; }
inline constexpr int kMapPromotion = 2;  // L2 is filled 128 bytes at a time

// Each list starts with the last dimension, which has no stride.
struct MapLayout {
  std::vector<ir::Expr> extents, strides;  // Exact; the strides are in bytes
  std::vector<int64_t> box;
};
MapLayout layout_of(const ir::Kernel& kernel, const ir::TensorMap& map);

// For host code: kv::encode, which fills a kv::TensorMap.
std::string encoder_text();

}  // namespace kv::cuda
