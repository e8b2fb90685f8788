#include "checker/safety/series.hpp"

#include <algorithm>

namespace kv::checker {
namespace {

// A few accesses are easier to prove apart than with a variable for the member.
constexpr size_t kShortestSeries = 8;

using Offset = std::vector<Integer>;
struct Occurrences {
  int first = 0, last = 0;
};
using Offsets = std::map<Offset, Occurrences>;

// All that an obligation or a premise reads of an access, but for its position and the constants in its indices.
std::vector<int64_t> shape_of(const Event& event, int last_synchronisation) {
  std::vector<int64_t> shape = {event.memory,           static_cast<int64_t>(event.kind),
                                event.allocation.id,    event.loops.empty() ? -1 : event.loops.back(),
                                event.guard.id(),       event.facts.id(),
                                last_synchronisation,   event.last_barrier.block,
                                event.last_barrier.warp};
  for (const Term index : event.indices) shape.push_back((index - index->constant).id());
  shape.insert(shape.end(), event.footprint.begin(), event.footprint.end());
  return shape;
}

Offset difference(Offset later, const Offset& earlier) {
  for (size_t i = 0; i < later.size(); ++i) later[i] -= earlier[i];
  return later;
}

// Cuts the offsets, in their order, into runs of one stride.
void add_series(const Offsets& offsets, std::vector<Series>& found) {
  for (auto start = offsets.begin(); start != offsets.end();) {
    Series series = {{start->second.first}, {}, start->second.first, start->second.last};
    const Series alone = series;
    auto end = std::next(start);
    for (; end != offsets.end(); ++end) {
      const Offset stride = difference(end->first, std::prev(end)->first);
      if (series.members.size() > 1 && stride != series.stride) break;
      series.members.push_back(end->second.first);
      series.stride = stride;
      series.first = std::min(series.first, end->second.first);
      series.last = std::max(series.last, end->second.last);
    }
    const bool is_long = series.members.size() >= kShortestSeries;
    found.push_back(is_long ? series : alone);
    start = is_long ? end : std::next(start);
  }
}

}  // namespace

std::vector<Series> find_series(const Model& model) {
  std::vector<Series> found;
  std::map<std::vector<int64_t>, Offsets> shapes;
  int last_synchronisation = -1;
  for (int i = 0; i < static_cast<int>(model.events.size()); ++i) {
    const Event& event = model.events[i];
    if (event.kind == EventKind::Barrier || event.kind == EventKind::Wait || event.agent == ir::Agent::Engine) {
      last_synchronisation = i;
    }
    if (event.memory < 0 || event.kind == EventKind::Materialize) continue;
    // Only a thread's own accesses never race with each other.
    if (event.agent != ir::Agent::Thread) {
      found.push_back({{i}, {}, i, i});
      continue;
    }
    Offset offset;
    for (const Term index : event.indices) offset.push_back(index->constant);
    shapes[shape_of(event, last_synchronisation)].try_emplace(offset, Occurrences{i, i}).first->second.last = i;
  }
  for (const auto& [shape, offsets] : shapes) add_series(offsets, found);
  std::ranges::sort(found, {}, &Series::first);
  return found;
}

}  // namespace kv::checker
