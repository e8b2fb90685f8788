#include "importer/host/origins.hpp"

#include <algorithm>
#include <vector>

namespace kv::importer::host {

int Origins::part(int whole, int64_t offset) {
  const auto [entry, is_new] = parts_.try_emplace({whole, offset}, count_);
  if (is_new) places_[count_++] = {whole, offset};
  return entry->second;
}

std::set<int> Origins::reached(int origin) const {
  std::set<int> found;
  std::vector<int> pending{origin};
  const auto add_sources = [&](int of) {
    const auto sources = sources_.find(of);
    if (sources != sources_.end()) pending.insert(pending.end(), sources->second.begin(), sources->second.end());
  };
  const auto add_sources_of_part = [&](int whole, int64_t offset) {
    if (const auto known = parts_.find({whole, offset}); known != parts_.end()) add_sources(known->second);
  };
  while (!pending.empty()) {
    const int next = pending.back();
    pending.pop_back();
    if (!found.insert(next).second) continue;
    add_sources(next);
    auto place = places_.find(next);
    if (place == places_.end()) continue;
    if (place->second.second == kContents) {
      for (std::vector<int> wholes{place->second.first}; !wholes.empty();) {
        const int whole = wholes.back();
        wholes.pop_back();
        for (auto each = parts_.lower_bound({whole, INT64_MIN}); each != parts_.end() && each->first.first == whole;
             ++each) {
          pending.push_back(each->second);
          wholes.push_back(each->second);
        }
      }
    }
    add_sources_of_part(place->second.first, kEveryPart);
    for (; place != places_.end(); place = places_.find(place->second.first)) {
      add_sources_of_part(place->second.first, kEveryDepth);
    }
  }
  return found;
}

bool share_origin(const std::set<int>& a, const std::set<int>& b) {
  return std::ranges::any_of(a, [&](int origin) { return b.contains(origin); });
}

}  // namespace kv::importer::host
