#include <algorithm>
#include <utility>

#include "checker/safety/execution.hpp"

namespace kv::checker {

using ir::Mode;
using ir::StmtKind;

Event Execution::here(EventKind kind, ir::Span span) const {
  Event made = {kind, {site_.statement, site_.events}, span, loops_, guard_, facts_, state_.last_barrier};
  for (size_t ring = 0; ring < model_.pipeline.rings.size(); ++ring) made.progress.push_back(progress_in(ring));
  return made;
}

Event& Execution::event(EventKind kind, ir::Span span) {
  model_.events.push_back(here(kind, span));
  ++site_.events;
  return model_.events.back();
}

void Execution::require(Property property, Formula claim, ir::Span span, std::string text, ir::SymbolId symbol) {
  Obligation obligation = {Obligation::Form::Plain, property, span,   symbol,
                           std::move(text),         !claim,   facts_, site_.statement};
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
    const Site outer = std::exchange(site_, {ids_->at(&stmt)});
    Exits exits = under(all.falls, [&] {
      site_.guard = guard_;
      skip_rounds(stmt.span);
      return statement(stmt);
    });
    site_ = outer;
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

void Execution::wait_for_copies(const ir::Stmt& stmt, ir::Queue queue) {
  Event& wait = event(EventKind::Wait, stmt.span);
  wait.group = state_.cells[commits_cell(queue)] - stmt.count;
  wait.queue = queue;
  wait.only_reads = stmt.mode == Mode::BulkRead;
  model_.store->spend(allocations_.size() / 4);
  for (const Allocation& allocation : allocations_) {
    if (allocation.id >= 0) wait.live.push_back(allocation.id);
  }
}

// Any instruction, by its effects.
void Execution::perform(const ir::Stmt& stmt) {
  const ir::Effects effects = ir::effects(*model_.kernel, stmt);
  const std::vector<ir::Access>& accesses = effects.accesses;
  std::vector<std::vector<Term>> indices(accesses.size());
  // A pitch or a limit says which cells the indices stand for, so it is needed first.
  const bool values_first = std::ranges::any_of(accesses, [](const ir::Access& access) {
    return access.pitch != nullptr || access.byte_limit != nullptr || access.byte_count != nullptr;
  });
  std::vector<Term> values, corner;
  if (values_first) values = index_values(stmt.values);
  for (size_t i = accesses.size(); i-- > 0;) {
    indices[i] = locate(accesses[i], values);
    if (accesses[i].is_tile) corner.insert(corner.end(), indices[i].begin(), indices[i].end());
    if (accesses[i].pitch != nullptr) corner.push_back(values[0]);
    indices[i] = footprint_start(accesses[i], std::move(indices[i]));
  }
  if (!values_first) values = index_values(stmt.values);
  if (stmt.kind == StmtKind::Wgmma) corner.push_back(values[0]);
  const Team team = effects.team.scope == ir::Scope::Thread ? Team() : meet(stmt, effects, values, corner);

  Term result;
  if (effects.result == ir::Result::Value) result = values[0];
  if (effects.result == ir::Result::Shuffle) result = shuffled(stmt, team, values);
  if (effects.result == ir::Result::Vote) result = voted(stmt, team, values[0]);
  if (stmt.kind == StmtKind::Arrive && stmt.target) result = token(stmt.sources[0].symbol, indices[0]);
  std::vector<Term> row;  // what it stores, if a hint may need that
  if (result) row = {result};
  for (size_t i = 0; i < accesses.size(); ++i) {
    const ir::Access& access = accesses[i];
    const size_t events_before = model_.events.size();
    if (access.byte_limit != nullptr) {
      touch_source_bytes(access, indices[i], values[0]);
    } else if (access.is_remote) {
      touch_in_other_blocks(access, indices[i], values);
    } else if (access.use != ir::Use::Write) {
      Event* const touched = touch(access, indices[i], values);
      if (stmt.mode == Mode::AtomicAdd) trace_store(touched, values[0]);
      if (stmt.kind == StmtKind::Atomic) result = note_atomic(touched, stmt, values);
      if (effects.result == ir::Result::Copy)
        note_found(touched, row = copied_row(access, stmt.target->symbol, indices[i]));
    } else if (effects.result == ir::Result::Copy) {
      const ir::Place& source = *accesses[0].place;
      const auto copied = [&](int lane) { return row.empty() ? element(source.symbol, indices[0], lane) : row[lane]; };
      write(access, indices[i], copied, lanes_of(accesses[0], indices[0], values), values);
    } else {
      const auto stored = [&](int) { return result ? result : opaque(symbol(access.place->symbol).type); };
      write(access, indices[i], stored, result, values);
    }
    if (access.use == ir::Use::Write && model_.events.size() > events_before && is_watched(access.place->symbol))
      model_.events.back().stored = row;
  }
  if (accesses.empty() && effects.ordering != ir::Ordering::Relaxed) {
    Event& fence = event(EventKind::Fence, stmt.span);
    fence.reach = stmt.reach;
    fence.ordering = effects.ordering;
  }
  trace_tensor_cores(stmt, indices, values);
  break_stretches(stmt, {site_.statement, false, loops_.size()});
  if (effects.copies == ir::Copies::Commit) {
    Term& commits = state_.cells[commits_cell(effects.queue)];
    commits = commits + 1;
  }
  if (effects.copies == ir::Copies::Wait) wait_for_copies(stmt, effects.queue);
  if (effects.is_proxy_fence) event(EventKind::ProxyFence, stmt.span).only_slots = stmt.mode == Mode::SharedOnly;
  age_registers(stmt);
  if (!stmt.sources.empty() && symbol(stmt.sources.back().symbol).is_mbarrier) note_signal(stmt, indices, values);
}

Execution::Exits Execution::statement(const ir::Stmt& stmt) {
  Exits exits = falling();
  switch (stmt.kind) {
    case StmtKind::Block: return statements(stmt.body);
    case StmtKind::If: return branch(stmt);
    case StmtKind::For:
    case StmtKind::While: return loop(stmt);
    case StmtKind::Break: return {boolean(false), {boolean(true), state_}, exits.continues, exits.returns};
    case StmtKind::Continue: return {boolean(false), exits.breaks, {boolean(true), state_}, exits.returns};
    case StmtKind::Return:
      note_ending(stmt.span);
      return {boolean(false), exits.breaks, exits.continues, boolean(true)};
    case StmtKind::NamedSync: named_barrier(stmt); break;
    case StmtKind::Assert: {
      if (stmt.mode == Mode::Decreases) {
        model_.loops[loops_.back()].declared_measure = value(stmt.values[0]);
        break;
      }
      const Formula holds = truth(stmt.values[0], true);
      universal_.clear();
      require(Property::Assert, holds, stmt.span,
              stmt.mode == Mode::Invariant ? "the invariant holds" : "the assertion holds");
      record_fact(holds);
      break;
    }
    case StmtKind::Allocate:
      allocations_[stmt.target->symbol] = {site_.statement, loops_.size()};
      break_stretches(stmt, {site_.statement, false, loops_.size()});
      break;
    case StmtKind::Free: {
      const ir::SymbolId slot = stmt.target->symbol;
      require(Property::Allocated, boolean(allocations_[slot].id >= 0), stmt.span,
              "`" + symbol(slot).name + "` is alive", slot);
      allocations_[slot] = {};
      break;
    }
    default: perform(stmt);
  }
  return exits;
}

}  // namespace kv::checker
