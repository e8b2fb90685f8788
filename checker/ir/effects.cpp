#include "checker/ir/effects.hpp"

#include <algorithm>
#include <stdexcept>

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
    case StmtKind::Commit: return {.copies = Copies::Commit};
    case StmtKind::Wait: return {.copies = Copies::Wait};
    case StmtKind::LoadTile:
      return {.team = kWholeWarp, .accesses = {tile(stmt.sources[0], Use::Read, *stmt.target), target()}};
    case StmtKind::StoreTile:
      return {.team = kWholeWarp, .accesses = {source(0), tile(*stmt.target, Use::Write, stmt.sources[0])}};
    case StmtKind::LoadMatrix: return {.team = kWholeWarp, .accesses = {source(0, Agent::AnyLane), target()}};
    case StmtKind::Mma: return {.team = kWholeWarp, .accesses = {source(0), source(1), target()}};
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
  for (const Symbol& symbol : kernel.symbols) alignments.push_back(bytes(symbol.type));
  walk(kernel.body, [&](const Stmt& stmt) {
    for (const Access& access : effects(kernel, stmt).accesses) {
      int64_t& most = alignments[access.place->symbol];
      most = std::max(most, access.alignment);
    }
  });
  return alignments;
}

}  // namespace kv::ir
