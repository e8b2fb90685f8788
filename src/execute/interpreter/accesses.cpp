// Addresses, the checks on each access to memory, and moves.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "checker/ir/query.hpp"
#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {
namespace {

constexpr int64_t kCellSteps = 6, kPageSteps = 400;

bool changes_cell(Action action) { return action == Action::Write || action == Action::CopyWrite; }

}  // namespace

std::span<const int64_t> Machine::strides(ir::SymbolId symbol) {
  return memories_[symbol] ? memory(symbol).shape.strides : code_.storage[symbol].strides;
}

// Leaves the indices, as signed numbers, on top of indices_, and gives the place of the first.
size_t Machine::push_indices(const std::vector<Node>& indices, const Lanes& lanes) {
  const size_t first = indices_.size();
  for (const Node& index : indices) {
    Column value = evaluate(index, lanes);
    if (index.source->type == ir::Type::U64) {
      Bits* limited = column(index.column);
      for (const Lane lane : lanes) limited[lane] = std::min<Bits>(value[lane], std::numeric_limits<int64_t>::max());
      value = Column::each(limited);
    }
    indices_.push_back(value);
  }
  return first;
}

std::vector<int64_t> Machine::cell_of(size_t first_index, Lane lane) const {
  std::vector<int64_t> cell;
  for (size_t i = first_index; i < indices_.size(); ++i) cell.push_back(indices_[i].number(lane));
  return cell;
}

Column Machine::locate(const Access& access, const std::vector<Node>& indices, int result, const Lanes& lanes) {
  const size_t first = push_indices(indices, lanes);
  const Column offsets = offsets_of(access, first, result, lanes);
  indices_.resize(first);
  if (code_.storage[access.symbol].holds_products) touch_registers(access, offsets, lanes);
  return offsets;
}

Column Machine::locate(const Site& site, Action action, const Lanes& lanes) {
  const Access access{action, site.symbol, site.span, site.width};
  const Column offsets = locate(access, site.indices, site.column, lanes);
  if (site.width > 1 && memories_[site.symbol]) check_alignment(access, offsets, lanes);
  return offsets;
}

// Checks the bounds of the indices on top of indices_.
Column Machine::offsets_of(const Access& access, size_t first_index, int result, const Lanes& lanes) {
  const std::span<const Column> indices = std::span(indices_).subspan(first_index);
  const auto limits = extents(access.symbol), steps = strides(access.symbol);
  const size_t rank = indices.size();
  const auto starts = [&](size_t d) {
    int64_t covered = d + 1 == rank ? access.width : d + 2 == rank ? access.rows : 1;
    if (rank == 1) covered += (access.rows - 1) * access.pitch;
    return static_cast<Bits>(std::max<int64_t>(limits[d] - covered + 1, 0));
  };
  const bool uniform = std::ranges::all_of(indices, &Column::uniform);
  const auto shared = static_cast<Lane>(threads_);
  const std::span<const Lane> computed = uniform ? std::span<const Lane>(&shared, 1) : lanes;
  steps_ += 4 + std::ssize(computed) * std::ssize(indices);
  Bits* offsets = column(result);
  for (const Lane lane : computed) offsets[lane] = 0;
  bool outside = false;
  for (size_t d = 0; d < rank; ++d) {
    const Column index = indices[d];
    const Bits end = starts(d), stride = steps[d];
    for (const Lane lane : computed) {
      outside |= index[lane] >= end;
      offsets[lane] += index[lane] * stride;
    }
  }
  for (size_t d = 0; outside && d < rank; ++d) {
    for (const Lane lane : lanes) {
      if (indices[d][lane] < starts(d)) continue;
      offsets[uniform ? shared : lane] = static_cast<Bits>(kNowhere);
      if (!wanted(Property::Bounds) && memories_[access.symbol]) continue;
      const ir::Symbol& symbol = kernel_.symbols[access.symbol];
      const std::vector<int64_t> cell = cell_of(first_index, lane);
      fail(Property::Bounds,
           access.rows == 1
               ? outside_text(symbol, cell, access.width, limits)
               : fmt::format("the {} x {} tile at `{}` reaches outside `{}`, whose shape is [{}]", access.rows,
                             access.width, cell_text(symbol, cell), symbol.name, fmt::join(limits, ", ")),
           part(access, cell, lane));
    }
  }
  return uniform ? Column::same(offsets + threads_) : Column::each(offsets);
}

void Machine::check_alignment(const Access& access, Column offsets, const Lanes& lanes) {
  const Memory& accessed = memory(access.symbol);
  const int64_t base = accessed.symbol.offset / ir::bytes(accessed.symbol.type);
  for (const Lane lane : lanes) {
    const int64_t offset = offsets.number(lane);
    if (offset == kNowhere || (base + offset) % access.width == 0 || !wanted(Property::Alignment)) continue;
    const std::vector<int64_t> cell = accessed.indices(offset);
    fail(Property::Alignment,
         fmt::format("`{}` starts at element {}, which is not a multiple of {}",
                     cell_text(accessed.symbol, cell, access.width), offset, access.width),
         part(access, cell, lane));
  }
}

// Checks and records an access, whose values the caller moves. Gives its date.
Stamp Machine::touch(const Access& access, Column offsets, const Lanes& lanes) {
  Memory& accessed = memory(access.symbol);
  const Stamp date = timeline_.tick();
  spend(std::ssize(lanes) * access.width * access.rows * kCellSteps + accessed.take_new_pages() * kPageSteps);
  if (observer_ != nullptr) observer_->access(access, offsets, lanes);
  if (describing()) {
    note(lanes, [&](Lane lane) { return event(access, accessed.indices(offsets.number(lane)), lane); });
    for (const Lane lane : lanes) {
      if (accessed.global && !changes_cell(access.action)) block_->threads[lane].last_buffer_read = date;
    }
  }
  if (!accessed.recorded) return date;
  if (!accessed.global) {
    check_slot(access, offsets, lanes.front(), date | lanes.front());
    if (changes_cell(access.action)) overwrite_overlaid(access, offsets, lanes);
  }
  check_cells(access, offsets, lanes, date);
  return date;
}

void Machine::check_slot(const Access& access, Column offsets, Lane lane, Stamp stamp) {
  Memory& slot = memory(access.symbol);
  if (!slot.lives[lane].alive && wanted(Property::Allocated)) {
    fail(Property::Allocated, fmt::format("`{}` is used after its end", slot.symbol.name),
         part(access, slot.indices(offsets.number(lane)), lane));
  }
  for (const ir::SymbolId id : code_.storage[access.symbol].overlaid) {
    const Memory& other = memory(id);
    if ((other.last_access < block_->order.last_barrier() && other.copies_in == 0) || !wanted(Property::Race)) continue;
    fail(Property::Race,
         fmt::format("`{}` takes the storage of `{}` with no barrier between their accesses", slot.symbol.name,
                     other.symbol.name),
         part(access, slot.indices(offsets.number(lane)), lane), std::nullopt,
         other.copies_in > 0 ? copy_in_flight(id, std::nullopt) : other.last_access);
  }
  slot.last_access = stamp;
}

// A write destroys what a living slot holds in the same bytes.
void Machine::overwrite_overlaid(const Access& access, Column offsets, const Lanes& lanes) {
  const ir::Symbol& written = kernel_.symbols[access.symbol];
  for (const ir::SymbolId id : code_.storage[access.symbol].overlaid) {
    Memory& other = memory(id);
    if (!other.lives[lanes.front()].alive) continue;
    const int64_t size = ir::bytes(written.type), other_size = ir::bytes(other.symbol.type);
    for (const Lane lane : lanes) {
      for (int row = 0; row < access.rows && offsets.number(lane) != kNowhere; ++row) {
        const int64_t start = written.offset + (offsets.number(lane) + row * access.pitch) * size - other.symbol.offset;
        const int64_t end = std::min(start + access.width * size, other.shape.span * other_size);
        for (int64_t byte = std::max<int64_t>(start, 0); byte < end; ++byte) {
          other.cell(byte / other_size).generation = 0;
        }
      }
    }
  }
}

bool Machine::ready(const Memory& memory, const Cell& cell, uint32_t generation, Stamp stamp) const {
  if (memory.initialised) return true;
  return cell.generation == generation &&
         (block_->order.gap(cell.first_write, stamp, memory.global || memory.is_exposed) == Gap::Ordered || cell.raced);
}

// Records an atomic on a buffer, and gives an earlier one of another block that it is not atomic with, or 0.
Stamp Machine::out_of_reach(const Access& access, int64_t offset, Stamp stamp) {
  Memory& buffer = memory(access.symbol);
  if (access.reach == ir::Reach::Block) {
    buffer.block_atomics[offset] = stamp;
    const Stamp update = block_->order.unordered(buffer.cell(offset).atomics, stamp, true, Gap::Grid);
    return update != 0 ? update : block_->order.unordered(buffer.atomic_loads[offset], stamp, true, Gap::Grid);
  }
  const auto narrow = buffer.block_atomics.find(offset);
  return narrow == buffer.block_atomics.end() ? 0 : block_->order.unordered({narrow->second}, stamp, true, Gap::Grid);
}

void Machine::check_cells(const Access& access, Column offsets, const Lanes& lanes, Stamp date) {
  Memory& accessed = memory(access.symbol);
  const bool global = accessed.global || accessed.is_exposed, writes = changes_cell(access.action),
             atomic = access.action == Action::Atomic;
  const bool races = wanted(Property::Race), readiness = !writes && wanted(Property::Ready);
  const bool updates = writes || (atomic && !access.only_loads),
             may_meet_loads = writes && !accessed.atomic_loads.empty();
  const bool copies = access.action == Action::CopyWrite || access.action == Action::CopyRead;
  const uint32_t generation = accessed.generation(lanes.front());
  Order& order = block_->order;
  struct Race {
    int64_t offset;
    Stamp stamp, earlier;
  };
  std::optional<Race> race;  // the first one. The other lanes go on, to show all the contested cells

  const auto visit = [&](int64_t offset, Stamp stamp) {
    Cell& cell = accessed.cell(offset);
    Stamp earlier = order.gap(cell.last_write, stamp, global) != Gap::Ordered ? cell.last_write : 0;
    if (writes && earlier != 0) cell.raced = true;
    if (earlier == 0 && updates) earlier = order.unordered(cell.reads, stamp, global);
    if (earlier == 0 && !atomic) earlier = order.unordered(cell.atomics, stamp, global);
    if (earlier == 0 && may_meet_loads) earlier = order.unordered(accessed.atomic_loads[offset], stamp, global);
    if (earlier == 0 && atomic && accessed.global) earlier = out_of_reach(access, offset, stamp);
    const bool in_flight = cell.copies > 0 && (!accessed.global || updates);
    if ((earlier != 0 || in_flight) && races) {
      if (!race) race = {offset, stamp, in_flight ? copy_in_flight(access.symbol, offset) : earlier};
      contested_.insert(offset);
      return;
    }
    if (readiness && !race && !ready(accessed, cell, generation, stamp)) fail_unready(access, offset, lane_of(stamp));
    if (copies) {
      ++cell.copies;
    } else if (writes) {
      cell.note_write(stamp, generation);
      cell.from_buffer = block_->threads[lane_of(stamp)].last_buffer_read > statement_start_;
    } else {
      order.add(!atomic ? cell.reads : updates ? cell.atomics : accessed.atomic_loads[offset], stamp, global);
    }
  };
  for (const Lane lane : lanes) {
    const int64_t start = offsets.number(lane);
    if (start == kNowhere) continue;
    const Stamp stamp = date | (access.by_warp ? kByWarp : 0) | lane;
    const int width = access.width_of(lane);
    for (int row = 0; row < access.rows; ++row) {
      for (int i = 0; i < width; ++i) visit(start + row * access.pitch + i, stamp);
    }
  }
  if (race) fail_race(access, race->offset, race->stamp, race->earlier);
}

void Machine::move(const Instruction& instruction, const Lanes& lanes) {
  const Site &source = instruction.sources[0], &target = instruction.target;
  const Column from = locate(source, Action::Read, lanes), to = locate(target, Action::Write, lanes);
  Memory *read_from = memories_[source.symbol], *written = memories_[target.symbol];
  const int64_t width = std::max(source.width, target.width);  // a fragment is one element, of several columns
  const auto is_scalar = [&](const Site& site) { return width == 1 && kernel_.symbols[site.symbol].shape.empty(); };
  spend(2 * width * std::ssize(lanes));
  values_.resize(width * threads_);
  if (read_from != nullptr) touch({Action::Read, source.symbol, source.span, source.width}, from, lanes);
  const bool from_scalar = is_scalar(source);
  for (const Lane lane : lanes) {
    const int64_t offset = from.number(lane);
    for (int64_t i = 0; i < width; ++i) {
      values_[lane * width + i] = from_scalar            ? scalar(source.symbol)[lane]
                                  : read_from == nullptr ? local(source.symbol, offset + i, lane)
                                  : offset == kNowhere   ? 0
                                                         : read_from->load(offset + i);
    }
  }
  if (written != nullptr) {
    touch({Action::Write, target.symbol, target.span, target.width}, to, lanes);
  } else if (is_scalar(target)) {
    return set_scalar(target.symbol, Column::each(values_.data()), lanes);
  }
  for (const Lane lane : lanes) {
    const int64_t offset = to.number(lane);
    for (int64_t i = 0; i < width && offset != kNowhere; ++i) {
      if (written != nullptr) {
        written->store(offset + i, values_[lane * width + i]);
      } else {
        local(target.symbol, offset + i, lane) = values_[lane * width + i];
      }
    }
  }
}

}  // namespace kv::interpreter
