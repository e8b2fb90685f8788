// Tensor cores: the moves of tiles and rows, and the products.
#include <fmt/format.h>

#include <algorithm>

#include "execute/interpreter/machine.hpp"
#include "execute/interpreter/matrices.hpp"

namespace kv::interpreter {
namespace {

using ir::Mode;
using Role = ir::Fragment::Role;

constexpr int kLanes = kWarp;

}  // namespace

double matrix_number(ir::Type type, Bits bits) {
  return ir::is_float(type) ? ir::float_value(type, bits) : static_cast<double>(static_cast<int64_t>(bits));
}

Bits matrix_bits(ir::Type type, double value) {
  if (ir::is_float(type)) return ir::float_bits(type, value);
  return static_cast<Bits>(int64_t{static_cast<int32_t>(static_cast<int64_t>(value))});
}

int mma_position(Role role, int k, int lane, int i) {
  const int group = lane / 4, run = k / 8;  // a lane holds runs of 4 bytes along k
  const int along = run * (lane % 4) + i % run, runs = i / run;
  switch (role) {
    case Role::A: return (group + 8 * (runs % 2)) * k + along + k / 2 * (runs / 2);
    case Role::B: return (along + k / 2 * runs) * 8 + group;
    case Role::Accumulator: break;
  }
  return (group + 8 * (i / 2)) * 8 + 2 * (lane % 4) + i % 2;
}

void Machine::require_one_tile(const Access& access, size_t first_index, Column pitches, const Lanes& lanes) {
  const ir::Symbol& accessed = kernel_.symbols[access.symbol];
  for (const Lane lane : lanes) {
    const auto leader = static_cast<Lane>(lane / kLanes * kLanes);
    const auto agrees = [&](Column value) { return value[lane] == value[leader]; };
    if (std::ranges::all_of(std::span(indices_).subspan(first_index), agrees) && agrees(pitches)) continue;
    const auto naming = [&](Lane each) {
      Part named = part(access, cell_of(first_index, each), each);
      named.phrase = fmt::format("names `{}`", cell_text(accessed, named.event.cell));
      if (!agrees(pitches)) named.phrase += fmt::format(" with the pitch {}", pitches.number(each));
      return named;
    };
    fail(Property::Barrier, fmt::format("the lanes of a warp name different tiles of `{}`", accessed.name),
         naming(lane), naming(leader));
  }
}

Column Machine::locate_tile(const Access& access, size_t first_index, int result, const Lanes& lanes) {
  const ir::Symbol& accessed = kernel_.symbols[access.symbol];
  const int64_t size = ir::bytes(accessed.type), pitch = access.pitch;
  const auto fail_here = [&](Lane lane, const std::string& problem) {
    const std::vector<int64_t> cell = cell_of(first_index, lane);
    fail(Property::Alignment, fmt::format("the tile at `{}` {}", cell_text(accessed, cell), problem),
         part(access, cell, lane));
  };
  const auto fail_pitch = [&] {
    fail_here(lanes.front(), fmt::format("has rows {} elements apart, outside {}..2^31", pitch, access.width));
  };
  // Such a tile has no meaning to go on with.
  if (accessed.shape.size() == 1 && pitch < (access.action == Action::Write ? access.width : 0)) fail_pitch();
  const Column offsets = offsets_of(access, first_index, result, lanes);
  for (size_t i = 0; i < lanes.size() && wanted(Property::Alignment); i += kLanes) {
    const int64_t offset = offsets.number(lanes[i]);
    if (offset != kNowhere && (accessed.offset + offset * size) % 32 != 0) {
      fail_here(lanes[i], fmt::format("starts at byte {}, which is not a multiple of 32", offset * size));
    }
    if (pitch * size % 16 != 0) {
      fail_here(lanes[i], fmt::format("has rows {} bytes apart, which is not a multiple of 16", pitch * size));
    }
    if (pitch < access.width || pitch >= int64_t{1} << 31) fail_pitch();
  }
  return offsets;
}

void Machine::transfer_tile(const Instruction& instruction, const Access& access, Column corners, Column registers,
                            const Lanes& lanes) {
  const bool loads = access.action == Action::Read, transposed = instruction.source->mode == Mode::ColumnMajor;
  const ir::SymbolId held = (loads ? instruction.target : instruction.sources[0]).symbol;
  const int cells = access.rows * access.width, columns = transposed ? access.rows : access.width;
  Memory& accessed = memory(access.symbol);
  const Borrowed leaders(*this);
  for (size_t i = 0; i < lanes.size(); i += kLanes) leaders.lanes.push_back(lanes[i]);
  touch(access, corners, leaders.lanes);
  for (const Lane leader : leaders.lanes) {
    for (int e = 0; e < code_.storage[held].element_columns * kLanes && corners.number(leader) != kNowhere; ++e) {
      const int64_t row = e % cells / columns, place = e % columns;
      const int64_t offset =
          corners.number(leader) + (transposed ? place * access.pitch + row : row * access.pitch + place);
      const unsigned lane = leader + e % kLanes;
      Bits& value = local(held, registers.number(lane) + e / kLanes, lane);
      if (loads) {
        value = accessed.load(offset);
      } else {
        accessed.store(offset, value);
      }
    }
  }
}

void Machine::move_tile(const Instruction& instruction, const Lanes& lanes) {
  const bool loads = instruction.kind == ir::StmtKind::LoadTile;
  const bool transposed = instruction.source->mode == Mode::ColumnMajor;
  const Site& site = loads ? instruction.sources[0] : instruction.target;
  const Site& held = loads ? instruction.target : instruction.sources[0];
  const ir::Fragment fragment = kernel_.symbols[held.symbol].fragment.value_or(ir::Fragment());
  Access access{.action = loads ? Action::Read : Action::Write,
                .symbol = site.symbol,
                .span = site.span,
                .width = transposed ? fragment.rows() : fragment.columns(),
                .by_warp = true,
                .rows = transposed ? fragment.columns() : fragment.rows()};
  require_teams(instruction, {}, lanes);
  const Column pitches = instruction.values.empty() ? same(instruction.scratch, strides(site.symbol).end()[-2])
                                                    : evaluate(instruction.values[0], lanes);
  const Column registers = locate(held, loads ? Action::Write : Action::Read, lanes);
  const size_t first = push_indices(site.indices, lanes);
  require_one_tile(access, first, pitches, lanes);
  // An access has one pitch, so warps that may differ in theirs go one by one.
  const ptrdiff_t together = pitches.uniform() ? std::ssize(lanes) : kLanes;
  const Borrowed some(*this);
  for (auto start = lanes.begin(); start != lanes.end(); start += together) {
    some.lanes.assign(start, start + together);
    access.pitch = pitches.number(*start);
    transfer_tile(instruction, access, locate_tile(access, first, site.column, some.lanes), registers, some.lanes);
  }
  indices_.resize(first);
}

// Each lane names a row of an 8 x 8 matrix, and gets its share of every matrix.
void Machine::deal_rows(const Instruction& instruction, const Lanes& lanes) {
  const Site &source = instruction.sources[0], &target = instruction.target;
  require_teams(instruction, {}, lanes);
  const Column rows = locate(source, Action::Read, lanes), registers = locate(target, Action::Write, lanes);
  const int run = source.width / 4;  // the elements of one register
  const int matrices = target.width / run;
  const Borrowed suppliers(*this);
  for (const Lane lane : lanes) {
    if (lane % kLanes < 8 * matrices) suppliers.lanes.push_back(lane);
  }
  touch({Action::Read, source.symbol, source.span, source.width, true}, rows, suppliers.lanes);
  Memory& slot = memory(source.symbol);
  const bool transposed = instruction.source->mode == Mode::Transposed;
  for (const Lane lane : lanes) {
    const int own = lane % kLanes;
    for (int i = 0; i < target.width; ++i) {
      const int across = own / 4, along = run * (own % 4) + i % run;
      const int64_t row = rows.number(lane - own + 8 * (i / run) + (transposed ? along : across));
      local(target.symbol, registers.number(lane) + i, lane) =
          row == kNowhere ? 0 : slot.load(row + (transposed ? across : along));
    }
  }
}

void Machine::multiply(const Instruction& instruction, const Lanes& lanes) {
  require_teams(instruction, {}, lanes);
  const std::array<const Site*, 3> sites = {&instruction.sources[0], &instruction.sources[1], &instruction.target};
  constexpr std::array kRoles = {Role::A, Role::B, Role::Accumulator};
  std::array<Column, 3> registers;
  for (size_t s = 0; s < 3; ++s) registers[s] = locate(*sites[s], s < 2 ? Action::Read : Action::Write, lanes);
  note(Action::Collective, instruction, lanes, "multiplies with its warp");
  const std::optional<ir::Fragment>& fragment = kernel_.symbols[instruction.target.symbol].fragment;
  const int m = fragment ? fragment->m : 16, n = fragment ? fragment->n : 8;
  const int k = fragment ? fragment->k : 2 * sites[0]->width;
  const std::array<int, 3> sizes = {m * k, k * n, m * n};
  const bool in_domain = floats_ != nullptr && ir::is_float(kernel_.symbols[instruction.target.symbol].type);

  for (size_t first = 0; first < lanes.size(); first += kLanes) {
    spend(int64_t{m} * n * k / 2 + int64_t{8} * (sizes[0] + sizes[1] + 2 * sizes[2]));
    // Moves the operands into row-major matrices of numbers, multiplies, and moves the result back.
    const auto product = [&]<class Number>(Number /*zero*/, const auto& from_bits, const auto& multiply_add,
                                           const auto& to_bits) {
      std::array<std::array<Number, 512>, 3> matrices;
      const auto each_element = [&](size_t s, const auto& visit) {
        const ir::Type type = kernel_.symbols[sites[s]->symbol].type;
        for (int e = 0; e < sizes[s]; ++e) {
          const unsigned lane = lanes[first] + e % kLanes;
          visit(type, local(sites[s]->symbol, registers[s].number(lane) + e / kLanes, lane),
                matrices[s][fragment ? e : mma_position(kRoles[s], k, e % kLanes, e / kLanes)]);
        }
      };
      for (size_t s = 0; s < 3; ++s) {
        each_element(s, [&](ir::Type type, Bits bits, Number& number) {
          number = from_bits(type, s < 2 && !in_domain ? as_factor(type, bits) : bits);
        });
      }
      auto& [a, b, sum] = matrices;
      for (int row = 0; row < m; ++row) {
        for (int i = 0; i < k; ++i) {
          for (int place = 0; place < n; ++place) multiply_add(sum[row * n + place], a[row * k + i], b[i * n + place]);
        }
      }
      each_element(2, [&](ir::Type type, Bits& bits, Number number) { bits = to_bits(type, number); });
    };
    if (in_domain) {
      const auto unchanged = [](ir::Type /*type*/, Bits handle) { return handle; };
      const auto add_handles = [&](Bits& sum, Bits a, Bits b) { sum = floats_->add(sum, floats_->multiply(a, b)); };
      product(Bits{0}, unchanged, add_handles, unchanged);
      spend(floats_->take_steps());
    } else {
      const auto add_numbers = [](double& sum, double a, double b) { sum += a * b; };
      product(0.0, matrix_number, add_numbers, matrix_bits);
    }
  }
}

}  // namespace kv::interpreter
