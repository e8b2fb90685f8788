#include "refute/counterexample/extremes.hpp"

#include <algorithm>
#include <utility>

namespace kv::counterexample {
namespace {

constexpr int64_t kSharesOfALaunch = 4;  // most launches need less than theirs
constexpr int64_t kFewPositions = 3;
constexpr int64_t kStepsToStartARun = 4000;

int64_t elements_of(const interpreter::Shape& shape) {
  Integer count = 1;
  for (const int64_t extent : shape.extents) count *= extent;
  return Integer(std::min(count, Integer(ir::kMaxBufferBytes))).get_si();
}

int64_t offset_of(const interpreter::Shape& shape, int64_t element) {
  int64_t offset = 0;
  for (size_t d = shape.extents.size(); d-- > 0; element /= shape.extents[d]) {
    offset += element % shape.extents[d] * shape.strides[d];
  }
  return offset;
}

}  // namespace

Trial Extreme::placed_in(Trial trial, Bits others, Bits value) const {
  trial.fillings[buffer] = {.cycle = {others}, .cells = {{offset, value}}};
  return trial;
}

void ExtremeSweeps::next_launch() {
  --launches_left_;
  counted_ = false;
}

std::vector<Extreme> ExtremeSweeps::choose(const std::vector<ir::SymbolId>& inputs,
                                           const interpreter::Geometry& geometry, int64_t steps_a_run) {
  const int64_t cost = steps_a_run + kStepsToStartARun;
  const int64_t affordable = steps_left_ / std::max<int64_t>(launches_left_ / kSharesOfALaunch, 1) / cost;
  std::vector<std::pair<ir::SymbolId, const interpreter::Shape*>> buffers;
  int64_t positions = 0;
  for (const auto& [id, shape] : geometry.buffers) {
    if (std::ranges::count(inputs, id) == 0) continue;
    buffers.emplace_back(id, &shape);
    positions += elements_of(shape);
  }
  const bool whole = positions <= affordable / 2;
  if (!whole && !std::exchange(counted_, true)) ++cut_short_;
  std::vector<Extreme> chosen;
  for (const bool high : {true, false}) {
    for (const auto& [id, shape] : buffers) {
      const int64_t elements = elements_of(*shape), stride = whole ? 1 : elements / kFewPositions + 1;
      // From the end, where a ragged tail is.
      for (int64_t element = elements - 1; element >= 0 && std::ssize(chosen) < affordable; element -= stride) {
        chosen.push_back({id, offset_of(*shape, element), high});
      }
    }
  }
  steps_left_ -= std::ssize(chosen) * cost;
  return chosen;
}

}  // namespace kv::counterexample
