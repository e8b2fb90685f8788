#include "execute/cost/traffic.hpp"

#include <algorithm>
#include <array>

namespace kv::cost {
namespace {

void add_units(const Request& request, int64_t shift, int log_unit, std::vector<int64_t>& units) {
  const int64_t first = request.address + shift;
  for (int64_t unit = first >> log_unit; unit <= (first + request.bytes - 1) >> log_unit; ++unit) units.push_back(unit);
}

void keep_distinct(std::vector<int64_t>& units) {
  std::ranges::sort(units);
  units.erase(std::unique(units.begin(), units.end()), units.end());
}

}  // namespace

// A tile is read in parts of 16 bytes, 8 rows at a time.
void add_requests(const Request& first, int rows, int64_t pitch_bytes, std::vector<Request>& requests) {
  if (rows == 1) return requests.push_back(first);
  int part = 0;
  for (int start = 0; start < first.bytes; start += 16) {
    for (int row = 0; row < rows; ++row) {
      requests.push_back({part++, first.address + row * pitch_bytes + start, std::min(16, first.bytes)});
    }
  }
}

int64_t count_sectors(const std::vector<Request>& requests, int64_t shift) {
  std::vector<int64_t> sectors;
  sectors.reserve(2 * requests.size());
  for (const Request& request : requests) add_units(request, shift, 5, sectors);
  keep_distinct(sectors);
  return std::ssize(sectors);
}

Passes count_passes(const std::vector<Request>& requests, int64_t shift, bool atomic) {
  Passes passes;
  std::vector<int64_t> words;
  for (auto next = requests.begin(); next != requests.end();) {
    const int together = lanes_served_together(next->bytes), group = next->lane / together;
    words.clear();
    while (next != requests.end() && next->lane / together == group) add_units(*next++, shift, 2, words);
    if (!atomic) keep_distinct(words);
    std::array<int, 32> banks{};
    for (const int64_t word : words) ++banks[word & 31];
    ++passes.accesses;
    passes.conflicts += std::ranges::max(banks) - 1;
  }
  return passes;
}

}  // namespace kv::cost
