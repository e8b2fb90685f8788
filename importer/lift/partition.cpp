#include "importer/lift/partition.hpp"

#include <algorithm>

namespace kv::importer {
namespace {

std::vector<Stretch> united(const std::set<Stretch>& stretches) {
  std::vector<Stretch> parts;
  for (const Stretch& each : stretches) {
    if (parts.empty() || !parts.back().overlaps(each)) parts.push_back(each);
    if (parts.back().name.empty()) parts.back().name = each.name;
    parts.back().end = std::max(parts.back().end, each.end);
  }
  return parts;
}

}  // namespace

bool Partition::is_split() const {
  const auto is_member = [](const Stretch& each) { return !each.name.empty(); };
  return !has_loose_data &&
         (!mbarriers.confined.empty() || !mbarriers.anchors.empty() || std::ranges::any_of(data.confined, is_member));
}

std::vector<Stretch> Partition::data_parts() const { return united(data.confined); }

// An array of mbarriers that no type describes runs up to the next data.
std::vector<Stretch> Partition::mbarrier_parts(int64_t bytes) const {
  constexpr int64_t kLongestArray = 512;
  std::set<Stretch> all = mbarriers.confined;
  const bool is_all = bytes > 0 && !has_loose_data && data.confined.empty();
  if (is_all && std::ranges::all_of(all, &std::string::empty, &Stretch::name)) return {{0, bytes}};
  for (const int64_t anchor : mbarriers.anchors) {
    int64_t end = bytes > 0 ? bytes : anchor + kLongestArray;
    if (const auto next = data.anchors.upper_bound(anchor); next != data.anchors.end()) end = std::min(end, *next);
    if (const auto next = data.confined.lower_bound({anchor + 1}); next != data.confined.end())
      end = std::min(end, next->begin);
    all.insert({anchor, std::max(end - (end - anchor) % 8, anchor + 8)});
  }
  return united(all);
}

bool Partition::has_data_in(const Stretch& stretch) const {
  return std::ranges::any_of(data.anchors, [&](int64_t byte) { return stretch.holds(byte); }) ||
         std::ranges::any_of(data.confined, [&](const Stretch& each) { return stretch.overlaps(each); });
}

}  // namespace kv::importer
