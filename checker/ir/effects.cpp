#include "checker/ir/effects.hpp"

#include <algorithm>
#include <stdexcept>

#include "checker/ir/asynchronous.hpp"
#include "checker/ir/query.hpp"

namespace kv::ir {
namespace {

constexpr int64_t kTileAlignment = 32;
constexpr Team kWholeWarp = {Scope::Warp};

// The mask is optional, and follows the other values.
Team lanes(const Stmt& stmt, size_t other_values) {
  return {Scope::Warp, stmt.values.size() > other_values ? &stmt.values.back() : nullptr,
          stmt.count == 0 ? kWarpSize : stmt.count};
}

constexpr Team kWarpgroup = {.scope = Scope::Warpgroup, .width = kWarpgroupSize};

Effects of_queue(const Stmt& stmt, Copies copies) {
  if (stmt.mode == Mode::Products) return {.team = kWarpgroup, .copies = copies, .queue = Queue::Products};
  return {.copies = copies, .queue = stmt.mode == Mode::None ? Queue::Copies : Queue::Bulk};
}

Access by_engine(const Kernel& kernel, const Place& place, Use use, Queue queue) {
  Access access = {.place = &place, .use = use, .agent = Agent::Engine, .columns = place.width, .queue = queue};
  access.alignment = bytes(kernel.symbols[place.symbol].type);
  if (place.box) access.alignment = std::max(kBoxAlignment, kSwizzleRows * swizzle_of(kernel, place));
  return access;
}

Effects of_bulk_copy(const Kernel& kernel, const Stmt& copy) {
  const Queue queue = fills_slot(copy) ? Queue::Phase : Queue::Bulk;
  Effects result = {.accesses = {by_engine(kernel, copy.sources[0], Use::Read, queue),
                                 by_engine(kernel, *copy.target, Use::Write, queue)}};
  for (Access& access : result.accesses) {
    const bool in_buffer = access.place == &buffer_side(copy);
    access.is_clipped = in_buffer && access.place->box;
    access.is_remote = !in_buffer && copy.mode == Mode::Multicast;
    if (!access.place->box) access.byte_count = copy.values.data();
    if (!access.place->box || (in_buffer && swizzle_of(kernel, slot_side(copy)) == 0))
      access.alignment = kBulkAlignment;
  }
  if (!fills_slot(copy)) return result;
  result.accesses.push_back(by_engine(kernel, copy.sources[1], Use::Atomic, queue));
  result.accesses.back().is_remote = copy.mode == Mode::Multicast;
  return result;
}

// A descriptor's cells are taken to be all from its first line to its last.
Access operand(const Kernel& kernel, const Place& place, int64_t rows) {
  Access access = by_engine(kernel, place, Use::Read, Queue::Products);
  access.is_tile = place.box.has_value();
  if (!place.box || !place.box->extents.empty()) return access;
  const Box& box = *place.box;
  const int size = bytes(kernel.symbols[place.symbol].type);
  const int64_t line = std::max<int64_t>(box.swizzle, kBulkAlignment);
  int64_t last = 0;
  for (int64_t row = 0; row < rows; ++row)
    last = std::max(last, descriptor_offset(box, size, row, kProductBytes / size - 1));
  access.columns = (last / line + 1) * line / size;
  if (box.swizzle == 0) access.alignment = kBulkAlignment;
  if (box.swizzle != 0 && !box.transposed) access.skew = (box.swizzle - kProductBytes) / size;
  return access;
}

}  // namespace

Effects effects(const Kernel& kernel, const Stmt& stmt) {
  const auto row = [&](const Place& place, Use use, Agent agent = Agent::Thread) {
    return Access{&place, use, agent, 1, place.width, int64_t{place.width} * bytes(kernel.symbols[place.symbol].type)};
  };
  const auto source = [&](size_t which, Agent agent = Agent::Thread) {
    return row(stmt.sources[which], Use::Read, agent);
  };
  const auto target = [&](Agent agent = Agent::Thread) { return row(*stmt.target, Use::Write, agent); };
  const auto tile = [&](const Place& corner, Use use, const Place& held) {
    const Fragment& fragment = *kernel.symbols[held.symbol].fragment;
    Access access = {&corner, use, Agent::AnyLane, fragment.rows(), fragment.columns(), kTileAlignment, true};
    if (stmt.mode == Mode::ColumnMajor) std::swap(access.rows, access.columns);
    if (!stmt.values.empty()) access.pitch = stmt.values.data();
    return access;
  };
  switch (stmt.kind) {
    case StmtKind::Block:
    case StmtKind::If:
    case StmtKind::For:
    case StmtKind::While:
    case StmtKind::Break:
    case StmtKind::Continue:
    case StmtKind::Return:
    case StmtKind::Assert:
    case StmtKind::Allocate:
    case StmtKind::Free: return {};
    case StmtKind::Declare:
    case StmtKind::Assign: return {.accesses = {target()}, .result = Result::Value};
    case StmtKind::Move: {
      const bool of_fragment =
          kernel.symbols[stmt.target->symbol].fragment || kernel.symbols[stmt.sources[0].symbol].fragment;
      return {.accesses = {source(0), target()}, .result = of_fragment ? Result::Unknown : Result::Copy};
    }
    case StmtKind::Materialize: return {.accesses = {row(*stmt.target, Use::Inspect)}};
    case StmtKind::Sync:
      if (stmt.mode == Mode::Cluster) return {.team = {.scope = Scope::Block, .spans_cluster = true}, .orders = true};
      if (!stmt.target) return {.team = {.scope = Scope::Block, .spans_grid = stmt.mode == Mode::Grid}, .orders = true};
      return {.team = {Scope::Block}, .orders = true, .accesses = {target()}, .result = Result::Vote};
    case StmtKind::WarpSync: return {.team = lanes(stmt, 0), .orders = true};
    case StmtKind::Atomic: {
      Access cell = row(stmt.sources[0], Use::Atomic);
      cell.reach = stmt.reach;
      if (!stmt.target) return {.accesses = {cell}, .ordering = stmt.ordering};
      return {.accesses = {cell, target()}, .result = Result::Old, .ordering = stmt.ordering};
    }
    case StmtKind::Fence: return {.ordering = stmt.ordering};
    case StmtKind::Warp:
      if (is_shuffle(stmt.mode)) return {.team = lanes(stmt, 2), .accesses = {target()}, .result = Result::Shuffle};
      return {.team = lanes(stmt, 1), .accesses = {target()}, .result = Result::Vote};
    case StmtKind::CopyAsync: {
      Access from = source(0, Agent::Engine);
      from.is_clipped = stmt.mode == Mode::ZeroFill;
      if (stmt.mode == Mode::Partial) from.byte_limit = stmt.values.data();
      return {.accesses = {from, target(Agent::Engine)}, .result = Result::Copy};
    }
    case StmtKind::Commit: return of_queue(stmt, Copies::Commit);
    case StmtKind::Wait: return of_queue(stmt, Copies::Wait);
    case StmtKind::LoadTile:
      return {.team = kWholeWarp, .accesses = {tile(stmt.sources[0], Use::Read, *stmt.target), target()}};
    case StmtKind::StoreTile:
      return {.team = kWholeWarp, .accesses = {source(0), tile(*stmt.target, Use::Write, stmt.sources[0])}};
    case StmtKind::LoadMatrix: return {.team = kWholeWarp, .accesses = {source(0, Agent::AnyLane), target()}};
    case StmtKind::Mma: return {.team = kWholeWarp, .accesses = {source(0), source(1), target()}};
    case StmtKind::InitBarrier: return {.accesses = {row(stmt.sources[0], Use::Write)}};
    case StmtKind::Arrive:
    case StmtKind::Await: {
      Access cell = row(stmt.sources[0], Use::Atomic);
      cell.is_remote = stmt.values.size() == 3;
      return {.accesses = stmt.target ? std::vector{cell, target()} : std::vector{cell}};
    }
    case StmtKind::NamedSync: return {.team = kWholeWarp};
    case StmtKind::BulkCopy: return of_bulk_copy(kernel, stmt);
    case StmtKind::ProxyFence: return {.is_proxy_fence = true};
    case StmtKind::Wgmma:
      return {.team = kWarpgroup,
              .accesses = {operand(kernel, stmt.sources[0], kProductRows),
                           operand(kernel, stmt.sources[1], product_of(kernel, stmt).n),
                           by_engine(kernel, *stmt.target, Use::Write, Queue::Products)}};
    case StmtKind::WgmmaFence:
    case StmtKind::SetRegisters: return {.team = kWarpgroup};
  }
  throw std::logic_error("unknown statement");
}

std::vector<SymbolId> written_symbols(const Kernel& kernel, const Stmt& stmt) {
  std::vector<SymbolId> written;
  for (const Access& access : effects(kernel, stmt).accesses) {
    if (access.use == Use::Write || access.use == Use::Atomic) written.push_back(access.place->symbol);
  }
  return written;
}

std::vector<int64_t> required_alignments(const Kernel& kernel) {
  std::vector<int64_t> alignments;
  alignments.reserve(kernel.symbols.size());
  for (const Symbol& symbol : kernel.symbols)
    alignments.push_back(std::max<int64_t>(bytes(symbol.type), kSwizzleRows * symbol.swizzle));
  walk(kernel.body, [&](const Stmt& stmt) {
    for (const Access& access : effects(kernel, stmt).accesses) {
      int64_t& most = alignments[access.place->symbol];
      most = std::max(most, access.alignment);
    }
  });
  return alignments;
}

}  // namespace kv::ir
