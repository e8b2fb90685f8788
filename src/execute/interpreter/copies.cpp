// Asynchronous copies. Their values move at once, because any access that could tell the difference is a race.
#include <fmt/format.h>

#include <algorithm>

#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {

// Sets `widths` to the number of elements that each lane copies, as opposed to filling with zeros.
Column Machine::locate_with_fill(const Site& site, Bits* widths, const Lanes& lanes) {
  const Access access{Action::CopyRead, site.symbol, site.span, site.width};
  const Memory& source = memory(site.symbol);
  const size_t first = push_indices(site.indices, lanes), last = site.indices.size() - 1;
  Bits* offsets = column(site.column);
  for (const Lane lane : lanes) {
    const int64_t start = indices_.back().number(lane), extent = source.shape.extents[last];
    bool inside = start > -site.width && start < extent && extent > 0;
    Bits offset = 0;
    for (size_t d = 0; d <= last; ++d) {
      const Bits index = indices_[first + d][lane];
      inside = inside && (d == last || index < static_cast<Bits>(source.shape.extents[d]));
      offset += index * source.shape.strides[d];
    }
    if (inside && start < 0) {
      const std::vector<int64_t> cell = cell_of(first, lane);
      fail(Property::Alignment,
           fmt::format("`{}` starts before its row and ends inside it, but a copy fills with zeros only at its end",
                       cell_text(source.symbol, cell, site.width)),
           part(access, cell, lane));
    }
    offsets[lane] = inside ? offset : static_cast<Bits>(kNowhere);
    widths[lane] = inside ? std::min<int64_t>(site.width, extent - start) : 0;
  }
  indices_.resize(first);
  check_alignment(access, Column::each(offsets), lanes);
  return Column::each(offsets);
}

// Sets `widths` to the number of elements that hold the bytes which each lane reads.
Column Machine::locate_partial(const Site& site, Column limits, Bits* widths, const Lanes& lanes) {
  const Access access{Action::CopyRead, site.symbol, site.span, site.width};
  const Memory& source = memory(site.symbol);
  const int size = ir::bytes(source.symbol.type);
  const size_t first = push_indices(site.indices, lanes);
  Bits* offsets = column(site.column);
  for (const Lane lane : lanes) {
    const int64_t limit = limits.number(lane);
    const auto fail_here = [&](Property property, const std::string& problem) {
      const std::vector<int64_t> cell = cell_of(first, lane);
      fail(property, fmt::format("the copy from `{}` {}", cell_text(source.symbol, cell, site.width), problem),
           part(access, cell, lane));
    };
    if (limit < 0 || limit > int64_t{site.width} * size) {
      fail_here(Property::Bounds, fmt::format("reads {} bytes, outside 0..={}", limit, site.width * size));
    }
    const int64_t width = (limit + size - 1) / size;
    bool inside = width > 0;
    Bits offset = 0;
    for (size_t d = 0; d < site.indices.size(); ++d) {
      const int64_t index = indices_[first + d].number(lane);
      inside = inside && index >= 0 && index <= source.shape.extents[d] - (d + 1 == site.indices.size() ? width : 1);
      offset += static_cast<Bits>(index) * source.shape.strides[d];
    }
    if (width > 0 && !inside && wanted(Property::Bounds)) {
      const std::vector<int64_t> cell = cell_of(first, lane);
      const Access read{Action::CopyRead, site.symbol, site.span, static_cast<int>(width)};
      fail(Property::Bounds, outside_text(source.symbol, cell, read.width, source.shape.extents),
           part(read, cell, lane));
    }
    // PTX makes no exception for an address from which nothing is read.
    if (offset % site.width != 0 && wanted(Property::Alignment)) {
      fail_here(Property::Alignment, fmt::format("starts at element {}, which is not a multiple of {}",
                                                 static_cast<int64_t>(offset), site.width));
    }
    offsets[lane] = inside ? offset : static_cast<Bits>(kNowhere);
    widths[lane] = inside ? width : 0;
  }
  indices_.resize(first);
  return Column::each(offsets);
}

void Machine::copy_async(const Instruction& instruction, const Lanes& lanes) {
  const Site &source = instruction.sources[0], &target = instruction.target;
  Access reading{Action::CopyRead, source.symbol, source.span, source.width};
  const bool fills = instruction.source->mode == ir::Mode::ZeroFill;
  const bool partial = instruction.source->mode == ir::Mode::Partial;
  Bits* widths = column(instruction.scratch);
  if (fills || partial) reading.widths = widths;
  const Column limits = partial ? evaluate(instruction.values[0], lanes) : Column();
  const Column to = locate(target, Action::CopyWrite, lanes);
  const Column from = fills     ? locate_with_fill(source, widths, lanes)
                      : partial ? locate_partial(source, limits, widths, lanes)
                                : locate(source, Action::CopyRead, lanes);
  Memory &buffer = memory(source.symbol), &slot = memory(target.symbol);
  const Stamp read_issued = touch(reading, from, lanes), write_issued = read_issued + kTick;
  // The copies are listed first, so that two lanes of this statement can be seen to race.
  for (const Lane lane : lanes) {
    if (!options_.detect) break;
    Thread& thread = block_->threads[lane];
    const int copied = from.number(lane) == kNowhere ? 0 : reading.width_of(lane);
    const bool watched = std::ranges::count(watches_, lane, &Watch::lane) > 0;
    thread.copies.push_back({&instruction, to.number(lane), from.number(lane), copied, thread.commits,
                             write_issued | lane, read_issued | lane,
                             watched ? iterations(lane, running_.frames.size()) : NamedValues()});
    ++slot.copies_in;
  }
  touch({Action::CopyWrite, target.symbol, target.span, target.width}, to, lanes);
  const int size = ir::bytes(slot.symbol.type);
  for (const Lane lane : lanes) {
    const int copied = from.number(lane) == kNowhere ? 0 : reading.width_of(lane);
    for (int i = 0; i < target.width && to.number(lane) != kNowhere; ++i) {
      Bits value = i < copied ? buffer.load(from.number(lane) + i) : 0;
      if (const int64_t kept = partial && i + 1 == copied ? limits.number(lane) % size : 0; kept > 0) {
        if (floats_ != nullptr && ir::is_float(slot.symbol.type)) throw Stuck{"a copy takes a part of a float's bytes"};
        value &= (Bits{1} << 8 * kept) - 1;
      }
      slot.store(to.number(lane) + i, value);
    }
  }
  if (!slot.lives[lanes.front()].alive) end_slot(instruction, lanes);
}

void Machine::commit(const Instruction& instruction, const Lanes& lanes) {
  for (const Lane lane : lanes) ++block_->threads[lane].commits;
  note(Action::Commit, instruction, lanes, "commits a group of copies");
}

void Machine::wait(const Instruction& instruction, const Lanes& lanes) {
  const int64_t spared = instruction.source->count;
  if (describing()) {
    note(Action::Wait, instruction, lanes,
         spared == 0 ? "waits for its committed copies"
                     : fmt::format("waits for all but the newest {} of its groups of copies", spared));
  }
  for (const Lane lane : lanes) {
    Thread& thread = block_->threads[lane];
    auto end = thread.copies.begin();
    while (end != thread.copies.end() && end->group < thread.commits - spared) complete(*end++, lane);
    thread.copies.erase(thread.copies.begin(), end);
  }
}

// From here on, the copy counts as a read and a write that its thread made just now.
void Machine::complete(const Copy& copy, Lane lane) {
  const auto date = [&](Action action, const Site& site, int64_t offset) {
    const Stamp now = timeline_.tick();
    for (const Watch& watch : watches_) {
      if (watch.until != now) continue;
      note({lane}, [&](Lane) {
        Event done = event({action, site.symbol, site.span, site.width}, memory(site.symbol).indices(offset), lane);
        done.iterations = copy.iterations;
        done.text += ", until that wait";
        return done;
      });
    }
    return now | lane;
  };
  const Site &source = copy.instruction->sources[0], &target = copy.instruction->target;
  Memory &buffer = memory(source.symbol), &slot = memory(target.symbol);
  const Stamp read_done = date(Action::CopyRead, source, copy.source);
  for (int i = 0; i < copy.copied && buffer.recorded; ++i) {
    Cell& cell = buffer.cell(copy.source + i);
    --cell.copies;
    block_->order.add(cell.reads, read_done, true);
  }
  const Stamp write_done = date(Action::CopyWrite, target, copy.target);
  for (int i = 0; i < target.width && copy.target != kNowhere; ++i) {
    Cell& cell = slot.cell(copy.target + i);
    --cell.copies;
    if (cell.copies != 0U) cell.raced = true;
    cell.note_write(write_done, slot.generation(lane));
    cell.from_buffer = i < copy.copied;
  }
  --slot.copies_in;
  slot.last_access = write_done;
}

// The issue of the oldest copy in flight into or out of the symbol, or the given cell of it.
Stamp Machine::copy_in_flight(ir::SymbolId symbol, std::optional<int64_t> offset) const {
  const auto covers = [&](int64_t start, int width) {
    return !offset || (start != kNowhere && *offset >= start && *offset < start + width);
  };
  Stamp oldest = kNever;
  const auto search = [&](const Block& block) {
    for (const Thread& thread : block.threads) {
      for (const Copy& copy : thread.copies) {
        const Site& target = copy.instruction->target;
        if (target.symbol == symbol && covers(copy.target, target.width)) oldest = std::min(oldest, copy.write_issued);
        if (copy.instruction->sources[0].symbol == symbol && covers(copy.source, copy.copied)) {
          oldest = std::min(oldest, copy.read_issued);
        }
      }
    }
  };
  search(*block_);
  if (memories_[symbol]->global) std::ranges::for_each(suspended_, [&](const auto& block) { search(*block); });
  return oldest;
}

}  // namespace kv::interpreter
