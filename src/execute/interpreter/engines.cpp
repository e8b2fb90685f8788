// Accesses through the asynchronous proxy. Their values move at once, and they bear the date of an engine, which a
// thread hears of only by waiting for it.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "execute/interpreter/machine.hpp"

namespace kv::interpreter {

// By thread.
std::vector<std::vector<int64_t>> Machine::corners_of(const Site& site, const Lanes& lanes) {
  const size_t first = push_indices(site.indices, lanes);
  std::vector<std::vector<int64_t>> corners(threads_);
  for (const Lane lane : lanes) corners[lane] = cell_of(first, lane);
  indices_.resize(first);
  return corners;
}

// Of `access.rows` rows of `access.width` cells, in a slot or with no clipping in a buffer.
int64_t Machine::offset_in_slot(const Access& access, const std::vector<int64_t>& corner, int64_t alignment,
                                Lane lane) {
  const Memory& accessed = memory(access.symbol);
  const Shape& shape = accessed.shape;
  for (size_t d = 0; d < corner.size(); ++d) {
    const int64_t covered = d + 1 == corner.size() ? access.width : d + 2 == corner.size() ? access.rows : 1;
    if (corner[d] < 0 || corner[d] > shape.extents[d] - covered)
      fail(Property::Bounds, outside_text(accessed.symbol, corner, access.width, shape.extents),
           part(access, corner, lane));
  }
  const int64_t offset = std::inner_product(corner.begin(), corner.end(), shape.strides.begin(), int64_t{0});
  const bool splits_pattern = accessed.symbol.swizzle != 0 && corner.end()[-2] % 8 != 0;
  if (splits_pattern || (accessed.symbol.offset + offset * ir::bytes(accessed.symbol.type)) % alignment != 0) {
    fail(Property::Alignment,
         fmt::format("`{}` does not start at a multiple of {}", cell_text(accessed.symbol, corner),
                     splits_pattern ? "8 rows" : fmt::format("{} bytes", alignment)),
         part(access, corner, lane));
  }
  return offset;
}

void Machine::require_proxy_fence(const Access& access, int64_t offset, Stamp earlier, bool was_read, Stamp issue) {
  const int64_t block = earlier == 0 ? -1 : timeline_.block_of(earlier);
  if (block < 0) return;
  const bool in_buffer = memory(access.symbol).global;
  const std::vector<Stamp>& fences = proxy_fences_[{block, lane_of(earlier), in_buffer}];
  const auto next = std::ranges::upper_bound(fences, earlier);
  if (next != fences.end() && block_->order.gap(*next, issue, true) == Gap::Ordered) return;
  // A fence for slots covers only those of its own block.
  const std::vector<Stamp>& own = proxy_fences_[{block_->number, lane_of(issue), in_buffer || block != block_->number}];
  if (was_read && !own.empty() && own.back() > earlier) return;
  Access at_cell = access;
  at_cell.width = at_cell.rows = 1;
  const std::vector<int64_t> cell = memory(access.symbol).indices(offset);
  fail(Property::Race,
       fmt::format("`{}` is handed to {} with no proxy fence {}", cell_text(kernel_.symbols[access.symbol], cell),
                   access.action == Action::Product ? "a product" : "a bulk copy",
                   was_read ? "after its read" : "between its write and the barrier that follows"),
       part(at_cell, cell, lane_of(issue)), std::nullopt, earlier);
}

// Gives the engine's date. Offsets that are kNowhere are left out.
Stamp Machine::touch_by_engine(const Access& access, Block& home, std::span<const int64_t> offsets, Lane lane,
                               int64_t engine) {
  constexpr int64_t kCellSteps = 12;
  spend(std::ssize(offsets) * kCellSteps);
  if (!options_.detect) return 0;
  // A fault's picture is of the slot that is touched, which may be another block's.
  Memory* const own = memories_[access.symbol];
  if (!own->global) memories_[access.symbol] = &*std::ranges::find(home.slots, access.symbol, &Memory::id);
  Memory& accessed = memory(access.symbol);
  Order& order = block_->order;
  const Stamp issue = timeline_.tick() | (access.by_warp ? kByWarp : 0) | lane;
  const auto first = std::ranges::find_if(offsets, [](int64_t offset) { return offset != kNowhere; });
  if (first != offsets.end()) note({lane}, [&](Lane) { return event(access, accessed.indices(*first), lane); });
  const Stamp stamp = order.lend(engine) | lane;
  const bool writes = access.action == Action::CopyWrite;
  const uint32_t generation = accessed.generation(lane);
  Stamp fine_write = 0, fine_read = 0;
  for (const int64_t offset : accessed.recorded ? offsets : std::span<const int64_t>()) {
    if (offset == kNowhere) continue;
    Cell& cell = accessed.cell(offset);
    if (wanted(Property::Race)) {
      Stamp earlier = cell.last_write == fine_write || order.gap(cell.last_write, issue, true) == Gap::Ordered
                          ? 0
                          : cell.last_write;
      if (earlier == 0 && writes) earlier = order.unordered(cell.reads, issue, true);
      if (earlier == 0) earlier = order.unordered(cell.atomics, issue, true);
      if (earlier == 0 && cell.copies > 0 && (writes || !accessed.global))
        earlier = copy_in_flight(access.symbol, offset);
      if (earlier != 0) {
        contested_.insert(offset);
        fail_race(access, offset, issue, earlier);
      }
      if (std::exchange(fine_write, cell.last_write) != cell.last_write)
        require_proxy_fence(access, offset, fine_write, false, issue);
      if (writes && std::exchange(fine_read, cell.reads.newest) != cell.reads.newest)
        require_proxy_fence(access, offset, fine_read, true, issue);
    }
    if (writes) {
      cell.note_write(stamp, generation);
      cell.from_buffer = true;
      order.replace(cell.reads, 0);
      continue;
    }
    const bool is_known = cell.generation == generation && wanted(Property::Race);
    if (!is_known && wanted(Property::Ready) && !ready(accessed, cell, generation, issue))
      fail_unready(access, offset, lane);
    order.add(cell.reads, stamp, true);
  }
  if (!accessed.global) {
    accessed.last_access = stamp;
    home.pipeline.debts[engine] = {stamp, access.symbol, access.span};
  }
  memories_[access.symbol] = own;
  return date_of(stamp);
}

void Machine::proxy_fence(const Instruction& instruction, const Lanes& lanes) {
  if (!options_.detect) return;
  const Stamp date = timeline_.tick();
  note(Action::Fence, instruction, lanes, "fences the asynchronous proxy");
  for (const Lane lane : lanes) {
    proxy_fences_[{block_->number, lane, false}].push_back(date | lane);
    if (instruction.source->mode != ir::Mode::SharedOnly)
      proxy_fences_[{block_->number, lane, true}].push_back(date | lane);
  }
}

void Machine::commit_to_engine(const Instruction& instruction, const Lanes& lanes) {
  const bool of_products = instruction.source->mode == ir::Mode::Products;
  const Stamp date = timeline_.tick();
  for (const Lane lane : lanes) {
    Pipeline::Thread& thread = block_->pipeline.threads[lane];
    (of_products ? thread.product_groups : thread.bulk_groups).push_back(date);
  }
  note(Action::Commit, instruction, lanes,
       of_products ? "commits a group of products" : "commits a group of bulk copies");
}

void Machine::wait_for_engine(const Instruction& instruction, const Lanes& lanes) {
  const ir::Mode mode = instruction.source->mode;
  const auto spared = static_cast<size_t>(instruction.source->count);
  if (describing()) {
    note(Action::Wait, instruction, lanes,
         fmt::format("waits for {}its {}{}", mode == ir::Mode::BulkRead ? "the reads of " : "",
                     mode == ir::Mode::Products ? "products" : "bulk copies",
                     spared == 0 ? "" : fmt::format(", but for the newest {} of their groups", spared)));
  }
  for (const Lane lane : lanes) {
    Pipeline::Thread& thread = block_->pipeline.threads[lane];
    const std::vector<Stamp>& groups = mode == ir::Mode::Products ? thread.product_groups : thread.bulk_groups;
    if (groups.size() <= spared || !options_.detect) continue;
    const auto hear = [&](Engine kind, int64_t which, Mask listeners) {
      block_->order.wait(lane / kWarp, listeners,
                         of_engine(engine_number(block_->number, kind, which), groups[groups.size() - 1 - spared]));
    };
    if (mode == ir::Mode::Products) {
      thread.products_done = std::max(thread.products_done, groups.size() - spared);
      if (lane % kWarp == 0) hear(Engine::Product, lane / kWarp, kAllLanes);
      continue;
    }
    hear(Engine::StoreRead, lane, bit_of(lane));
    if (mode == ir::Mode::Bulk) hear(Engine::StoreWrite, lane, bit_of(lane));
  }
}

// The block has ended, and its shared memory with it.
void Machine::settle_debts() {
  std::ranges::replace(cluster_, block_, nullptr);
  if (!wanted(Property::Allocated)) return;
  for (const auto& [maker, debt] : block_->pipeline.debts) {
    const auto knows = [&, stamp = debt.stamp](Lane lane) {
      return block_->order.gap(stamp, timeline_.now() | lane, true) == Gap::Ordered;
    };
    if (std::ranges::any_of(all_lanes_, knows)) continue;
    const char* what = maker >= 0                                 ? "an arrival from another block"
                       : kind_of_engine(maker) == Engine::Product ? "a product"
                                                                  : "a bulk copy";
    Fault found = fault(Property::Allocated,
                        fmt::format("the block ends, and has not waited for {} that uses `{}`", what,
                                    kernel_.symbols[debt.symbol].name),
                        debt.span, debt.symbol, {});
    found.replay += (found.replay.empty() ? "block " : ", in block ") + index_text(block_->index, geometry_.grid);
    fail(std::move(found));
  }
}

}  // namespace kv::interpreter
