#include <algorithm>
#include <utility>

#include "checker/ir/query.hpp"
#include "checker/logic/traversal.hpp"
#include "checker/safety/execution.hpp"

namespace kv::checker {

using ir::Mode;
using ir::StmtKind;

Event& Execution::event(EventKind kind, ir::Span span) {
  return model_.events.emplace_back(Event{kind, span, loops_, guard_, facts_, state_.last_barrier});
}

void Execution::require(Property property, Formula claim, ir::Span span, std::string text, ir::SymbolId symbol) {
  Obligation obligation = {Obligation::Form::Plain, property, span, symbol, std::move(text), !claim, facts_};
  if (phase_ == Phase::Body) {
    if (!claim.is_true()) obligation.goal = model_.store->all({model_.domain, guard_, !claim});
  } else {
    obligation.goal = guard_ && !claim;
    obligation.axiom_count = model_.axioms.size();
  }
  model_.obligations.push_back(std::move(obligation));
}

Execution::Exits Execution::falling() const {
  return {boolean(true), {boolean(false)}, {boolean(false)}, boolean(false)};
}

// The selector is true on the first path and false on the second. The caller sets the condition.
Execution::Path Execution::merge(Formula selector, Path first, Path second) {
  if (first.condition.is_false()) return second;
  if (second.condition.is_false()) return first;
  selector->store->spend(first.state.cells.size() / 4);
  for (size_t i = 0; i < first.state.cells.size(); ++i) {
    Term& cell = first.state.cells[i];
    const Term other = second.state.cells[i];
    if (cell != other) cell = cell && other ? choice(selector, cell, other) : Term();
  }
  const Fences other = second.state.last_barrier;
  Fences& both = first.state.last_barrier;
  both = {std::min(both.block, other.block), std::min(both.warp, other.warp)};
  return first;
}

Execution::Exits Execution::statements(const std::vector<ir::Stmt>& list) {
  Exits all = falling();
  const auto add = [&](Path& earlier, Path later) {
    if (later.condition.is_false()) return;
    const Formula selector = earlier.condition;
    const Formula either = selector || (all.falls && later.condition);
    earlier = {either, merge(selector, std::move(earlier), std::move(later)).state};
  };
  for (const ir::Stmt& stmt : list) {
    if (all.falls.is_false()) break;
    Exits exits = under(all.falls, [&] { return statement(stmt); });
    add(all.breaks, std::move(exits.breaks));
    add(all.continues, std::move(exits.continues));
    all.returns = all.returns || (all.falls && exits.returns);
    all.falls = all.falls && exits.falls;
  }
  for (const ir::Stmt& stmt : list) {
    if (stmt.kind == StmtKind::Allocate) allocations_[stmt.target->symbol] = {};
  }
  return all;
}

Execution::Exits Execution::branch(const ir::Stmt& stmt) {
  const Formula condition = truth(stmt.values[0]);
  model_.store->spend(state_.cells.size() / 4);
  State before = state_;
  Exits then = under(condition, [&] { return statements(stmt.body); });
  State after_then = std::exchange(state_, std::move(before));
  Exits otherwise = under(!condition, [&] { return statements(stmt.otherwise); });
  const auto join = [&](Path first, Path second) {
    const Formula either = select(condition, first.condition, second.condition);
    return Path{either, merge(condition, std::move(first), std::move(second)).state};
  };
  Path end = join({then.falls, std::move(after_then)}, {otherwise.falls, std::move(state_)});
  state_ = std::move(end.state);
  return {end.condition, join(std::move(then.breaks), std::move(otherwise.breaks)),
          join(std::move(then.continues), std::move(otherwise.continues)),
          select(condition, then.returns, otherwise.returns)};
}

void Execution::move(const ir::Stmt& stmt) {
  const ir::Place& source = stmt.sources[0];
  const std::vector<Term> to = locate(*stmt.target);
  const std::vector<Term> from = locate(source);
  const bool by_warp = stmt.kind == StmtKind::LoadMatrix;
  if (by_warp) event(EventKind::Collective, stmt.span);
  if (Event* reading = access(EventKind::Read, source, from)) reading->by_warp = by_warp;
  write(
      *stmt.target, to,
      [&](int lane) { return by_warp ? opaque(symbol(stmt.target->symbol).type) : element(source.symbol, from, lane); },
      by_warp ? Term() : lanes_of(source, from));
}

// All 32 lanes are at this instance, so a shuffle gives the operand as its source thread computed it.
void Execution::warp_operation(const ir::Stmt& stmt) {
  logic::Arithmetic& math = arithmetic();
  const ir::Type type = symbol(stmt.target->symbol).type;
  const std::vector<Term> operands = index_values(stmt.values);
  const Term lanes = number(ir::kWarpSize);
  const Term thread = model_.thread_id(model_.self.thread);
  const Term warp = math.floor_quotient(thread, lanes);
  Term result;
  if (operands.size() == 1) {
    std::vector<Term> args = instance_arguments(true);
    args.push_back(warp);
    result = function("vote" + std::to_string(names_used_++), std::move(args), logic::Interval::of(type));
  } else {
    require(Property::Bounds, math.below(operands[1], lanes), stmt.span, "the lane operand is in 0..32");
    const Term lane = math.floor_remainder(thread, lanes);
    Term from = operands[1];
    if (stmt.mode == Mode::ShuffleXor) from = bit_xor(lane, from);
    if (stmt.mode == Mode::ShuffleUp) from = choice(math.at_most(from, lane), lane - from, lane);
    if (stmt.mode == Mode::ShuffleDown) from = choice(math.less(lane + from, lanes), lane + from, lane);
    Term rest = warp * lanes + from;
    logic::Substitution in_source;
    for (size_t axis = 0; axis < 3; ++axis) {
      in_source.bind(model_.self.thread[axis], math.floor_remainder(rest, model_.block_size[axis]));
      rest = math.floor_quotient(rest, model_.block_size[axis]);
    }
    result = in_source(operands[0]);
    if (is_float(type)) result = traced(Source::Kind::Copy, type, {result});
  }
  event(EventKind::Collective, stmt.span);
  write(*stmt.target, {}, [&](int) { return result; });
}

Execution::Exits Execution::statement(const ir::Stmt& stmt) {
  Exits exits = falling();
  const auto write_opaque = [&](const ir::Place& place) {
    write(place, locate(place), [&](int) { return opaque(symbol(place.symbol).type); });
  };
  switch (stmt.kind) {
    case StmtKind::Declare:
    case StmtKind::Assign: {
      const std::vector<Term> indices = locate(*stmt.target);
      const Term assigned = value(stmt.values[0]);
      write(
          *stmt.target, indices, [&](int) { return assigned; }, assigned);
      break;
    }
    case StmtKind::Move:
    case StmtKind::LoadMatrix: move(stmt); break;
    case StmtKind::Block: return statements(stmt.body);
    case StmtKind::If: return branch(stmt);
    case StmtKind::For:
    case StmtKind::While: return loop(stmt);
    case StmtKind::Break: return {boolean(false), {boolean(true), state_}, exits.continues, exits.returns};
    case StmtKind::Continue: return {boolean(false), exits.breaks, {boolean(true), state_}, exits.returns};
    case StmtKind::Return: return {boolean(false), exits.breaks, exits.continues, boolean(true)};
    case StmtKind::Assert: {
      const Formula holds = truth(stmt.values[0], true);
      universal_.clear();
      require(Property::Assert, holds, stmt.span,
              stmt.mode == Mode::Invariant ? "the invariant holds" : "the assertion holds");
      record_fact(holds);
      break;
    }
    case StmtKind::Allocate: allocations_[stmt.target->symbol] = {names_used_++, loops_.size()}; break;
    case StmtKind::Free: {
      const ir::SymbolId slot = stmt.target->symbol;
      require(Property::Allocated, boolean(allocations_[slot].id >= 0), stmt.span,
              "`" + symbol(slot).name + "` is alive", slot);
      allocations_[slot] = {};
      break;
    }
    case StmtKind::Materialize:
      if (Event* all = access(EventKind::Materialize, *stmt.target, {})) {
        all->indices.assign(all->footprint.size(), number(0));
        std::ranges::transform(symbol(all->memory).shape, all->footprint.begin(),
                               [](const ir::Expr& extent) { return extent.value.get_si(); });
      }
      break;
    case StmtKind::Sync:
    case StmtKind::WarpSync:
      event(stmt.kind == StmtKind::Sync ? EventKind::BlockBarrier : EventKind::WarpBarrier, stmt.span);
      state_.last_barrier.warp = static_cast<int>(model_.events.size()) - 1;
      if (stmt.kind == StmtKind::Sync) state_.last_barrier.block = state_.last_barrier.warp;
      break;
    case StmtKind::Atomic: {
      const std::vector<Term> indices = locate(stmt.sources[0]);
      const Term operand = index_values(stmt.values)[0];
      const Event* atomic = access(EventKind::Atomic, stmt.sources[0], indices);
      if (stmt.mode == Mode::AtomicAdd) trace_store(atomic, operand);
      if (stmt.target) write_opaque(*stmt.target);
      break;
    }
    case StmtKind::Warp: warp_operation(stmt); break;
    case StmtKind::CopyAsync: copy_async(stmt); break;
    case StmtKind::Commit: state_.cells[kCommitsCell] = state_.cells[kCommitsCell] + 1; break;
    case StmtKind::Wait: {
      Event& wait = event(EventKind::Wait, stmt.span);
      wait.group = state_.cells[kCommitsCell] - stmt.count;
      model_.store->spend(allocations_.size() / 4);
      for (const Allocation& allocation : allocations_) {
        if (allocation.id >= 0) wait.live.push_back(allocation.id);
      }
      break;
    }
    case StmtKind::LoadTile:
    case StmtKind::StoreTile: tile_access(stmt); break;
    case StmtKind::Mma:
      for (const ir::Place& source : stmt.sources) locate(source);
      write_opaque(*stmt.target);
      event(EventKind::Collective, stmt.span);
      break;
  }
  return exits;
}

}  // namespace kv::checker
