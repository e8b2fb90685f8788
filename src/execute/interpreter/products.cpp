// The products of warpgroups, and the registers that they hold.
#include <fmt/format.h>

#include <algorithm>

#include "checker/ir/asynchronous.hpp"
#include "execute/interpreter/machine.hpp"
#include "execute/interpreter/matrices.hpp"

namespace kv::interpreter {

void Machine::require_warpgroups(const Instruction& instruction, const Lanes& lanes) {
  for (auto first = lanes.begin(); first != lanes.end();) {
    const int64_t group = *first / ir::kWarpgroupSize;
    const auto end = std::lower_bound(first, lanes.end(), (group + 1) * ir::kWarpgroupSize);
    if (end - first < ir::kWarpgroupSize) {
      fail(Property::Barrier,
           fmt::format("only {} threads of warpgroup {} reach this operation, which needs all 128", end - first, group),
           {*first, event(Action::Collective, instruction.source->span, *first, "waits for its warpgroup"),
            "waits here"});
    }
    first = end;
  }
}

// By thread.
std::span<Pipeline::Register> Machine::registers_of(ir::SymbolId symbol, int64_t offset) {
  std::vector<Pipeline::Register>& all = block_->pipeline.registers[symbol];
  all.resize(code_.storage[symbol].columns * threads_);
  return std::span(all).subspan(offset * threads_, threads_);
}

void Machine::touch_registers(const Access& access, Column offsets, const Lanes& lanes) {
  if (!options_.detect || !wanted(Property::Race)) return;
  spend(std::ssize(lanes) * access.width);
  Pipeline::Register* const all = registers_of(access.symbol, 0).data();
  for (const Lane lane : lanes) {
    const Pipeline::Thread& thread = block_->pipeline.threads[lane];
    for (int64_t offset = offsets.number(lane); offset < offsets.number(lane) + access.width; ++offset) {
      Pipeline::Register& held = all[offset * threads_ + lane];
      held.fences_needed = thread.product_fences + 1;
      if (std::cmp_less_equal(held.groups_to_wait, thread.products_done)) continue;
      const std::string message =
          fmt::format("`{}` is touched while a `wgmma` that uses it is in flight", kernel_.symbols[access.symbol].name);
      fail(Property::Race, message, {lane, event(access.action, access.span, lane, message), "touches it"});
    }
  }
}

// Gives the offsets.
Column Machine::hold_registers(const Site& site, const Lanes& lanes) {
  const size_t first = push_indices(site.indices, lanes);
  const Column offsets = offsets_of({Action::Product, site.symbol, site.span, site.width}, first, site.column, lanes);
  indices_.resize(first);
  Pipeline::Register* const all = registers_of(site.symbol, 0).data();
  for (const Lane lane : options_.detect&& wanted(Property::Race) ? lanes : Lanes()) {
    const Pipeline::Thread& thread = block_->pipeline.threads[lane];
    for (int64_t offset = offsets.number(lane); offset < offsets.number(lane) + site.width; ++offset) {
      Pipeline::Register& held = all[offset * threads_ + lane];
      held.groups_to_wait = static_cast<int32_t>(thread.product_groups.size() + 1);
      if (held.fences_needed <= thread.product_fences) continue;
      const std::string message = fmt::format("`wgmma` takes `{}` with no fence for it since its last other use",
                                              kernel_.symbols[site.symbol].name);
      fail(Property::Race, message, {lane, event(Action::Product, site.span, lane, message), "multiplies"});
    }
  }
  return offsets;
}

// By row of A or column of B, and then along k.
std::vector<double> Machine::tile_operand(const Instruction& instruction, size_t which,
                                          const std::vector<std::vector<int64_t>>& corners, const Lanes& group) {
  const Site& site = instruction.sources[which];
  const ir::Box box = instruction.source->sources[which].box.value_or(ir::Box());
  const auto [n, k] = ir::product_of(kernel_, *instruction.source);
  const int64_t rows = which == 0 ? ir::kProductRows : n;
  Memory& slot = memory(site.symbol);
  const int size = ir::bytes(slot.symbol.type);
  const Lane leader = group.front();
  const bool is_flat = box.extents.empty();
  const Access access = {Action::Product,
                         site.symbol,
                         site.span,
                         is_flat ? 1 : static_cast<int>(box.extents.back()),
                         true,
                         is_flat ? 1 : static_cast<int>(box.extents.end()[-2])};
  for (const Lane lane : group) {
    if (corners[lane] != corners[leader])
      fail(Property::Barrier, "the threads of a warpgroup give `wgmma` different tiles",
           part(access, corners[lane], lane), part(access, corners[leader], leader));
  }
  const int64_t start = offset_in_slot(access, corners[leader], ir::kBulkAlignment, leader);
  std::vector<int64_t> offsets;
  offsets.reserve(rows * k);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < k; ++i) {
      const int64_t address =
          is_flat
              ? ir::swizzled(slot.symbol.offset + start * size + ir::descriptor_offset(box, size, row, i), box.swizzle)
              : 0;
      offsets.push_back(is_flat ? (address - slot.symbol.offset) / size
                                : start + (box.transposed ? i * rows + row : row * k + i));
    }
  }
  if (is_flat) offset_in_slot(access, {std::ranges::max(offsets)}, 1, leader);
  for (size_t first = 0; first < group.size(); first += kWarp)
    touch_by_engine(access, *block_, offsets, group[first],
                    engine_number(block_->number, Engine::Product, group[first] / kWarp));
  std::vector<double> numbers;
  numbers.reserve(offsets.size());
  for (const int64_t offset : offsets)
    numbers.push_back(matrix_number(slot.symbol.type, as_factor(slot.symbol.type, slot.load(offset))));
  return numbers;
}

void Machine::multiply_by_warpgroups(const Instruction& instruction, const Lanes& lanes) {
  const ir::Stmt& stmt = *instruction.source;
  const Site &target = instruction.target, &left = instruction.sources[0];
  const ir::Type type = kernel_.symbols[target.symbol].type, left_type = kernel_.symbols[left.symbol].type;
  if (floats_ != nullptr) throw Stuck{"`wgmma` computes with the machine's floats only"};
  const auto [n, k] = ir::product_of(kernel_, stmt);
  const bool in_registers = !stmt.sources[0].box;
  const auto left_corners = corners_of(left, lanes), right_corners = corners_of(instruction.sources[1], lanes);
  const Column factors = in_registers ? hold_registers(left, lanes) : Column(), sums = hold_registers(target, lanes);
  const Column adds = evaluate(instruction.values[0], lanes);
  constexpr int kWarpRows = 16;

  for (auto first = lanes.begin(); first != lanes.end(); first += ir::kWarpgroupSize) {
    const Lanes group(first, first + ir::kWarpgroupSize);
    spend(ir::kProductRows * n * (k / 2 + 8));
    std::vector<double> a =
        in_registers ? std::vector<double>(ir::kProductRows * k) : tile_operand(instruction, 0, left_corners, group);
    const std::vector<double> b = tile_operand(instruction, 1, right_corners, group);
    const int slice = static_cast<int>(ir::kProductBytes) / ir::bytes(left_type), held = slice / 2;
    for (int thread = 0; in_registers && thread < ir::kWarpgroupSize; ++thread) {
      for (int i = 0; i < left.width; ++i) {
        const int place = mma_position(ir::Fragment::Role::A, slice, static_cast<int>(thread % kWarp), i % held);
        const Bits bits = local(left.symbol, factors.number(group[thread]) + i, group[thread]);
        a[(thread / kWarp * kWarpRows + place / slice) * k + int64_t{i} / held * slice + place % slice] =
            matrix_number(left_type, as_factor(left_type, bits));
      }
    }
    for (int thread = 0; thread < ir::kWarpgroupSize; ++thread) {
      const Lane lane = group[thread];
      if (adds[lane] != adds[group.front()])
        fail_at(Action::Collective, Property::Barrier,
                "the threads of a warpgroup disagree on whether `wgmma` accumulates", stmt.span, lane);
      for (int i = 0; i < target.width; ++i) {
        const int place = mma_position(ir::Fragment::Role::Accumulator, slice, static_cast<int>(thread % kWarp), i % 4);
        const double *row = &a[(thread / kWarp * kWarpRows + place / 8) * k], *other = &b[(i / 4 * 8 + place % 8) * k];
        Bits& bits = local(target.symbol, sums.number(lane) + i, lane);
        double sum = adds[lane] != 0 ? matrix_number(type, bits) : 0;
        for (int64_t along = 0; along < k; ++along) sum += row[along] * other[along];
        bits = matrix_bits(type, sum);
      }
    }
  }
}

}  // namespace kv::interpreter
