// The traffic of bulk copies.
#include <algorithm>
#include <bit>
#include <numeric>

#include "execute/cost/arithmetic.hpp"
#include "execute/cost/walker.hpp"

namespace kv::cost {

void Walker::count_bulk_copy(const ir::Stmt& copy, const std::vector<Values>& operands, const Lanes& lanes) {
  const ir::Place &near = ir::slot_side(copy), &far = ir::buffer_side(copy);
  const int size = ir::bytes(kernel_.symbols[far.symbol].type);
  count_indices(near, lanes);
  if (ir::fills_slot(copy)) count_indices(copy.sources[1], lanes);
  std::vector<Values> corner;
  corner.reserve(far.indices.size());
  for (const ir::Expr& index : far.indices) corner.push_back(evaluate(index, lanes, true));

  for (const Lane lane : lanes) {
    const bool is_sized = far.box || operands[0][lane].known;
    const int64_t bytes = far.box    ? ir::cell_count(*far.box) * size
                          : is_sized ? std::clamp<int64_t>(box_.pin(operands[0][lane]), 0, geometry_.shared_bytes)
                                     : geometry_.shared_bytes;
    const Value ranks = copy.mode == ir::Mode::Multicast ? operands.back()[lane] : Value::of(1);
    const int64_t receivers = ranks.known ? std::popcount(static_cast<uint32_t>(box_.pin(ranks))) : 0;
    const int64_t passes = engine_passes(bytes);
    add(near.span, Metric::SharedAccesses, is_sized && doubts_[lane] == kCertain ? passes * receivers : 0,
        passes * (ranks.known ? receivers : kernel_.cluster_size()), points_);

    std::vector<int64_t> extents(corner.size(), 1);
    extents.back() = bytes / size;
    const int doubt = doubts_[lane];
    if (!is_sized) doubts_[lane] = std::min(doubt, depth_);
    count_box(far, corner, far.box ? far.box->extents : extents, lane);
    doubts_[lane] = doubt;
  }
}

// Only the part inside the buffer travels. Each of its rows has sectors of its own.
void Walker::count_box(const ir::Place& place, const std::vector<Values>& corner, std::vector<int64_t> extents,
                       Lane lane) {
  constexpr int64_t kSector = 32;
  const interpreter::Shape& shape = geometry_.buffers.at(place.symbol);
  const int size = ir::bytes(kernel_.symbols[place.symbol].type);
  Value offset = Value::of(0);
  for (size_t d = 0; d < extents.size(); ++d) {
    Value first = corner[d][lane];
    if (first.known) {
      Value end = plus(first, Value::of(extents[d]));
      if (box_.negative(plus(Value::of(shape.extents[d]), end, -1))) end = Value::of(shape.extents[d]);
      if (box_.negative(first)) first = Value::of(0);
      if (!box_.negative(plus(first, end, -1))) return;
      extents[d] = box_.pin(plus(end, first, -1));
    }
    offset = plus(offset, first, shape.strides[d]);
  }

  std::array<int64_t, kSector> starts = {1};  // how many rows start so far into a sector, from the first row's start
  for (size_t d = 0; d + 1 < extents.size(); ++d) {
    std::array<int64_t, kSector> next{};
    for (int64_t start = 0; start < kSector; ++start) {
      for (int64_t i = 0; starts[start] > 0 && i < extents[d]; ++i)
        next[(start + i * (shape.strides[d] % kSector) * size) % kSector] += starts[start];
    }
    starts = next;
  }
  const int64_t rows = std::accumulate(starts.begin(), starts.end(), int64_t{0}), row_bytes = extents.back() * size;
  const bool is_certain = offset.known && doubts_[lane] == kCertain;
  spend(40 + rows / 8);
  add(place.span, Metric::GlobalBytes, is_certain ? rows * row_bytes : 0, rows * row_bytes, points_);
  if (!offset.known) return add(place.span, Metric::Sectors, 0, rows * (row_bytes / kSector + 2), points_);
  for (const auto& [shift, points] : shifts(offset, size, kSector)) {
    int64_t sectors = 0;
    for (int64_t start = 0; start < kSector; ++start) {
      const int64_t into = (offset.base % kSector * size + shift + start) % kSector;
      sectors += starts[start] * ((into + row_bytes + kSector - 1) / kSector);
    }
    add(place.span, Metric::Sectors, is_certain ? sectors : 0, sectors, points);
  }
}

}  // namespace kv::cost
