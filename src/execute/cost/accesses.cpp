// The traffic of loads, stores, atomics and copies.
#include <algorithm>
#include <numeric>

#include "checker/ir/asynchronous.hpp"
#include "checker/ir/query.hpp"
#include "execute/cost/walker.hpp"

namespace kv::cost {
namespace {

// The requests of a warp: of the lanes that surely make them, and of all that may. The others have no known address.
struct WarpRequests {
  std::vector<Request> certain, possible, unplaced;
  int64_t certain_bytes = 0, possible_bytes = 0;
};

}  // namespace

void Walker::touch(const ir::Access& access, const ir::Effects& effects, const std::vector<Values>& operands,
                   const Lanes& lanes) {
  const ir::Place& place = *access.place;
  if (access.is_clipped) return count_access(access_with_fill(place, lanes), lanes);
  const ir::Symbol& symbol = kernel_.symbols[place.symbol];
  Access made{&symbol, place.span, offsets(place.symbol, place.indices, lanes), static_cast<int>(access.columns),
              static_cast<int>(access.rows)};
  if (symbol.swizzle != 0) apply_swizzle(made, lanes);
  made.atomic = access.use == ir::Use::Atomic;
  if (access.byte_limit != nullptr) {
    made.widths.assign(threads_, -1);
    const int size = ir::bytes(symbol.type);
    for (const Lane lane : lanes) {
      if (!operands[0][lane].known) continue;
      made.widths[lane] =
          static_cast<int>(std::clamp<int64_t>((box_.pin(operands[0][lane]) + size - 1) / size, 0, made.width));
    }
  }
  if (access.agent != ir::Agent::AnyLane) return count_access(made, lanes);

  if (access.is_tile && access.pitch == nullptr) {
    made.pitch = symbol.space == ir::Space::Slot ? symbol.shape.back().value.get_si()
                                                 : geometry_.buffers.at(place.symbol).strides.end()[-2];
  }
  // One lane stands for a tile. Of rows that the lanes name, the warp reads only as many as fill what it writes.
  const int64_t naming = access.is_tile ? 1 : ir::kWarpSize * effects.accesses.back().columns / access.columns;
  Lanes namers;
  std::ranges::copy_if(lanes, std::back_inserter(namers), [&](Lane lane) { return lane % ir::kWarpSize < naming; });
  if (access.pitch == nullptr) return count_access(made, namers);
  for (const Lane lane : namers) {
    const Value pitch = operands[0][lane];
    made.pitch = pitch.known ? box_.pin(pitch) : made.width;
    if (!pitch.known) store(made.offsets, Value(), lane);
    count_access(made, {lane});
  }
}

// The banks repeat after eight rows, so the box may move an offset only by multiples of those.
void Walker::apply_swizzle(Access& access, const Lanes& lanes) {
  const ir::Symbol& slot = *access.symbol;
  const int64_t period = ir::kSwizzleRows * slot.shape.back().value.get_si();
  spend(4 * std::ssize(lanes));
  Values moved;
  for (const Lane lane : lanes) {
    Value offset = access.offsets[lane];
    if (!offset.known) continue;
    box_.pin(plus(offset, box_.floor_divide(offset, period), -period));
    offset.base = ir::swizzled_offset(slot, offset.base) / ir::bytes(slot.type);
    store(moved, offset, lane);
  }
  access.offsets = std::move(moved);
}

Walker::Access Walker::access_with_fill(const ir::Place& place, const Lanes& lanes) {
  const interpreter::Shape& shape = geometry_.buffers.at(place.symbol);
  Access made{&kernel_.symbols[place.symbol], place.span, {{Value::of(0)}}, place.width};
  made.widths.assign(threads_, place.width);
  for (size_t d = 0; d < place.indices.size(); ++d) {
    const Values index = evaluate(place.indices[d], lanes, true);
    spend(4 * std::ssize(lanes));
    for (const Lane lane : lanes) {
      store(made.offsets, plus(made.offsets[lane], index[lane], shape.strides[d]), lane);
      int& width = made.widths[lane];
      if (width == 0) continue;
      const Value room = plus(Value::of(shape.extents[d]), index[lane], -1);
      if (!room.known) {
        width = -1;
      } else if (box_.negative(index[lane]) || box_.negative(plus(room, Value::of(-1)))) {
        width = 0;
      } else if (width > 0 && d + 1 == place.indices.size() && box_.negative(plus(room, Value::of(-width)))) {
        width = static_cast<int>(box_.pin(room));
      }
    }
  }
  return made;
}

void Walker::count_access(const Access& access, const Lanes& lanes) {
  for (auto first = lanes.begin(); first != lanes.end();) {
    const auto end = std::lower_bound(first, lanes.end(), *first / 32 * 32 + 32);
    count_warp(access, {first, end});
    first = end;
  }
}

// How many points of the box move the offset's address by each number of bytes, modulo `modulus`.
std::map<int64_t, Integer> Walker::shifts(const Value& offset, int64_t element_bytes, int64_t modulus) const {
  std::map<int64_t, Integer> counts = {{0, 1}};
  for (size_t axis = 0; axis < kAxes; ++axis) {
    const int64_t step = (offset.slopes[axis] % modulus + modulus) * element_bytes % modulus;
    const int64_t period = modulus / std::gcd(modulus, step), points = box_.ranges[axis].count;
    if (points == 1) continue;
    std::map<int64_t, Integer> next;
    for (const auto& [shift, count] : counts) {
      for (int64_t i = 0; i < std::min(period, points); ++i) {
        next[(shift + i * step) % modulus] += count * ((points - i + period - 1) / period);
      }
    }
    counts = std::move(next);
  }
  return counts;
}

void Walker::count_warp(const Access& access, std::span<const Lane> lanes) {
  const int size = ir::bytes(access.symbol->type);
  const bool global = access.symbol->space == ir::Space::Buffer;
  WarpRequests warp;
  std::optional<Value> sample;
  for (const Lane lane : lanes) {
    const int width = access.widths.empty() ? access.width : access.widths[lane];
    if (width == 0) continue;
    const Value& offset = access.offsets[lane];
    const bool certain = doubts_[lane] == kCertain && width > 0;
    const int bytes = (width > 0 ? width : access.width) * size;
    warp.possible_bytes += int64_t{bytes} * access.rows;
    warp.certain_bytes += certain ? bytes * access.rows : 0;
    // The pattern must be the same at every point of the box, but for its start.
    if (offset.known && sample && offset.slopes != sample->slopes) box_.pin(plus(offset, *sample, -1));
    if (offset.known && !sample) sample = offset;
    const int64_t address = plus(Value::of(access.symbol->offset), offset, size).base;
    const Request own = {lane % 32, address, bytes};
    add_requests(own, access.rows, access.pitch * size, offset.known ? warp.possible : warp.unplaced);
    if (offset.known && certain) add_requests(own, access.rows, access.pitch * size, warp.certain);
  }

  // Moving by whole sectors or by whole words changes no count.
  const int64_t unplaced = std::ssize(warp.unplaced);
  const bool sure = warp.certain.size() == warp.possible.size();
  if (global) add(access.span, Metric::GlobalBytes, warp.certain_bytes, warp.possible_bytes, points_);
  for (const auto& [shift, points] : shifts(sample.value_or(Value()), size, global ? 32 : 4)) {
    spend(40 + 2 * std::ssize(warp.possible));
    if (global) {
      const int64_t most = count_sectors(warp.possible, shift);
      const int64_t least =
          std::max<int64_t>(sure ? most : count_sectors(warp.certain, shift), warp.certain_bytes > 0 ? 1 : 0);
      add(access.span, Metric::Sectors, least, most + unplaced, points);
      continue;
    }
    const Passes most = count_passes(warp.possible, shift, access.atomic);
    const Passes least = sure ? most : count_passes(warp.certain, shift, access.atomic);
    const int64_t unplaced_groups = count_passes(warp.unplaced, 0, false).accesses;
    const int64_t sure_groups = warp.certain_bytes == warp.possible_bytes ? unplaced_groups : 0;
    add(access.span, Metric::SharedAccesses, std::max(least.accesses, sure_groups), most.accesses + unplaced_groups,
        points);
    add(access.span, Metric::BankConflicts, least.conflicts,
        most.conflicts + unplaced - (warp.possible.empty() ? unplaced_groups : 0), points);
  }
}

}  // namespace kv::cost
