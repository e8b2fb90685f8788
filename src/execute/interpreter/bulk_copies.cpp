// Bulk copies of a row of bytes, or of a box through a tensor map.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "checker/ir/asynchronous.hpp"
#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {

// In row-major order, with kNowhere outside the buffer.
std::vector<int64_t> Machine::box_in_buffer(const Access& access, const ir::Box& box,
                                            const std::vector<int64_t>& corner, Lane lane) {
  const Memory& buffer = memory(access.symbol);
  const Shape& shape = buffer.shape;
  const int size = ir::bytes(buffer.symbol.type);
  const bool stores = access.action == Action::CopyWrite;
  const auto refuse = [&](Property property, const std::string& problem) {
    fail(property, fmt::format("TMA cannot copy the box at `{}`: {}", cell_text(buffer.symbol, corner), problem),
         part(access, corner, lane));
  };
  for (size_t d = 0; d < corner.size(); ++d) {
    const int64_t pitch = (d + 1 < corner.size() ? shape.strides[d] : stores ? shape.extents[d] : 0) * size;
    if (pitch % ir::kBulkAlignment != 0)
      refuse(Property::Alignment, fmt::format("a row takes {} bytes, which is no multiple of 16", pitch));
    if (shape.extents[d] < 1 || shape.extents[d] > int64_t{1} << 32 || pitch >= int64_t{1} << 40)
      refuse(Property::Launch, "an extent or a stride is out of its range");
    if (!std::in_range<int32_t>(corner[d]) || (stores && corner[d] < 0))
      refuse(Property::Bounds, "its corner is out of range");
  }
  if (corner.back() * size % ir::kBulkAlignment != 0)
    refuse(Property::Alignment, "it does not start at a multiple of 16 bytes in its row");
  std::vector<int64_t> offsets = {0};
  for (size_t d = 0; d < corner.size(); ++d) {
    std::vector<int64_t> finer;
    finer.reserve(offsets.size() * box.extents[d]);
    for (const int64_t outer : offsets) {
      for (int64_t index = corner[d]; index < corner[d] + box.extents[d]; ++index)
        finer.push_back(outer == kNowhere || index < 0 || index >= shape.extents[d] ? kNowhere
                                                                                    : outer + index * shape.strides[d]);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

// `ends` and `offsets` are those of the slot, and then of the buffer. `gate` is the offset of a load's mbarrier.
void Machine::transfer(const Instruction& instruction, std::span<const Access, 2> ends,
                       std::span<const std::vector<int64_t>, 2> offsets, Block& home, Lane lane, int64_t gate) {
  Memory &slot = *std::ranges::find(home.slots, ends[0].symbol, &Memory::id), &buffer = memory(ends[1].symbol);
  if (!ir::fills_slot(*instruction.source)) {
    touch_by_engine(ends[0], home, offsets[0], lane, engine_number(home.number, Engine::StoreRead, lane));
    touch_by_engine(ends[1], home, offsets[1], lane, engine_number(home.number, Engine::StoreWrite, lane));
    for (size_t i = 0; i < offsets[0].size(); ++i) {
      if (offsets[1][i] != kNowhere) buffer.store(offsets[1][i], slot.load(offsets[0][i]));
    }
    return;
  }
  const Site& barrier = instruction.sources[1];
  gate_at(home, barrier, gate, lane);
  const int64_t engine = engine_number(home.number, Engine::Load, kernel_.symbols[barrier.symbol].offset / 8 + gate);
  if (buffer.recorded) touch_by_engine(ends[1], home, offsets[1], lane, engine);
  const Stamp date = touch_by_engine(ends[0], home, offsets[0], lane, engine);
  for (size_t i = 0; i < offsets[0].size(); ++i)
    slot.store(offsets[0][i], offsets[1][i] == kNowhere ? 0 : buffer.load(offsets[1][i]));
  add_to_phase(home, barrier, gate, lane, 0, -std::ssize(offsets[0]) * ir::bytes(slot.symbol.type),
               options_.detect ? of_engine(engine, date + kTick) : nullptr);
}

void Machine::bulk_copy(const Instruction& instruction, const Lanes& lanes) {
  const ir::Stmt& stmt = *instruction.source;
  const bool loads = ir::fills_slot(stmt);
  const Site &near = loads ? instruction.target : instruction.sources[0],
             &far = loads ? instruction.sources[0] : instruction.target;
  const std::optional<ir::Box>&tile = ir::slot_side(stmt).box, &box = ir::buffer_side(stmt).box;
  const ir::Symbol& slot = kernel_.symbols[near.symbol];
  const int size = ir::bytes(slot.type);
  const auto near_corners = corners_of(near, lanes), far_corners = corners_of(far, lanes);
  const Column gates = loads ? locate(instruction.sources[1], Action::Atomic, lanes) : Column();
  std::vector<Column> values;
  for (const Node& value : instruction.values) values.push_back(evaluate(value, lanes));

  for (const Lane lane : lanes) {
    const int64_t cells = tile ? ir::cell_count(*tile) : values[0].number(lane) / size;
    if (!tile && (values[0].number(lane) < 1 || values[0].number(lane) > ir::kMaxArrivals ||
                  values[0][lane] % ir::kBulkAlignment != 0)) {
      fail_at(
          Action::Evaluate, Property::Alignment,
          fmt::format("a bulk copy moves a positive multiple of 16 bytes, and this moves {}", values[0].number(lane)),
          stmt.span, lane);
    }
    const auto width = static_cast<int>(tile ? tile->extents.back() : cells), rows = static_cast<int>(cells / width);
    const std::array<Access, 2> ends = {
        {{loads ? Action::CopyWrite : Action::CopyRead, near.symbol, near.span, width, false, rows},
         {loads ? Action::CopyRead : Action::CopyWrite, far.symbol, far.span, width, false, rows}}};
    const int64_t alignment =
        tile ? std::max(ir::kBoxAlignment, ir::kSwizzleRows * std::max(slot.swizzle, tile->swizzle))
             : ir::kBulkAlignment;
    const int64_t start = offset_in_slot(ends[0], near_corners[lane], alignment, lane);
    std::array<std::vector<int64_t>, 2> offsets = {std::vector<int64_t>(cells), std::vector<int64_t>(cells)};
    for (int64_t i = 0; i < cells; ++i) offsets[0][i] = start + ir::swizzled(i * size, tile ? tile->swizzle : 0) / size;
    if (box) {
      offsets[1] = box_in_buffer(ends[1], *box, far_corners[lane], lane);
    } else {
      std::iota(offsets[1].begin(), offsets[1].end(), offset_in_slot(ends[1], far_corners[lane], alignment, lane));
    }
    if (stmt.mode != ir::Mode::Multicast) {
      transfer(instruction, ends, offsets, *block_, lane, loads ? gates.number(lane) : 0);
      continue;
    }
    const auto mask = static_cast<Mask>(values.back()[lane]);
    if (mask == 0) fail_at(Action::Evaluate, Property::Bounds, "the mask names no block", stmt.span, lane);
    for (const unsigned rank : LanesIn(mask))
      transfer(instruction, ends, offsets, peer(rank, near, lane), lane, gates.number(lane));
  }
}

}  // namespace kv::interpreter
