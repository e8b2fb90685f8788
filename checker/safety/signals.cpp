// Counts what a thread does for each ring. protocol.cpp says what must hold of the counts.
#include <algorithm>

#include "checker/ir/asynchronous.hpp"
#include "checker/ir/query.hpp"
#include "checker/safety/execution.hpp"
#include "checker/safety/rings.hpp"

namespace kv::checker {

using ir::StmtKind;

void Execution::count_rings(const PipelineHints& hints) {
  model_.pipeline = hints;
  const int64_t ranks = model_.kernel->cluster_size();
  model_.peer = ranks == 1 ? number(0) : function({Role::Peer}, {}, {0, ranks - 1});
  model_.round = model_.store->apply({Role::Round});
  check_ring_hints(model_);
  first_ring_cell_ = static_cast<int>(state_.cells.size());
  state_.cells.resize(state_.cells.size() + hints.rings.size() * RingCells, number(0));
  ir::walk(model_.kernel->body, [&](const ir::Stmt& stmt) {
    if (stmt.sources.empty() || !symbol(stmt.sources.back().symbol).is_mbarrier) return;
    const ir::SymbolId memory = stmt.sources.back().symbol;
    if (std::ranges::any_of(ir::effects(*model_.kernel, stmt).accesses, &ir::Access::is_remote))
      model_.remote_barriers.insert(memory);
    if (stmt.reach == ir::Reach::Block) model_.narrow_barriers.insert(memory);
  });
}

// These hold of the sum by its definition. They name no total but those of their own two counts.
void Execution::define_totals() {
  const Term few = model_.round, many = model_.store->apply(few.as_atom()->function.as(logic::Copy::Other));
  for (int series = 0; series < std::ssize(model_.pipeline.series); ++series) {
    arithmetic().declare({Role::Total, series}, {.low = 0});
    Triple first = model_.self.block;  // the variables stand for a cluster's coordinates
    for (size_t axis = 0; axis < 3; ++axis) first[axis] = first[axis] * model_.kernel->cluster[axis];
    const Term term = lesson_of(model_, model_.pipeline.series[series], first, few);
    const Term before = total_of(model_, series, first, few), after = total_of(model_, series, first, many);
    const Term gap = after - before - choice(nonnegative(term), term, number(0));
    std::vector<Term> variables = before.as_atom()->args;
    variables.push_back(many);
    const Formula rises = nonnegative(gap) && implies(equal(many, few + 1), is_zero(gap));
    model_.axioms.push_back({.variables = std::move(variables),
                             .body = implies(is_zero(few), is_zero(before)) && implies(below(few, many), rises),
                             .series = series});
  }
}

void Execution::skip_rounds(ir::Span span) {
  const auto found = model_.pipeline.skips.find(site_.statement);
  if (found == model_.pipeline.skips.end()) return;
  int ordinal = -static_cast<int>(found->second.size());  // so that the statement's own events keep their names
  for (Skip skip : found->second) {
    check_closed_form(skip.count, {}, {});
    logic::Substitution for_one_peer;
    for_one_peer.bind(model_.peer, number(0));
    skip.count = for_one_peer(skip.count);
    model_.skips.emplace_back(static_cast<int>(model_.events.size()), skip);
    model_.events.push_back(here(EventKind::Signal, span));
    model_.events.back().key.ordinal = ordinal++;
    for (const int cell : skipped_cells(skip)) state_.cells[cell] = skip.count;
  }
}

std::vector<int> Execution::skipped_cells(const Skip& skip) const {
  if (skip.of_waits) return {ring_cell(skip.ring, Waits)};
  return {ring_cell(skip.ring, Steps), ring_cell(skip.ring, Arrivals)};
}

Progress Execution::progress_in(size_t ring) const {
  const auto cell = [&](RingCell which) { return state_.cells[ring_cell(ring, which)]; };
  return {cell(Steps), cell(Arrivals), cell(Bytes), cell(Waits)};
}

void Execution::add_ring_cells(const ir::Stmt& stmt, std::set<int>& cells) const {
  if (const auto found = model_.pipeline.skips.find(ids_->at(&stmt)); found != model_.pipeline.skips.end()) {
    for (const Skip& skip : found->second) std::ranges::copy(skipped_cells(skip), std::inserter(cells, cells.end()));
  }
  const bool is_named = stmt.kind == StmtKind::NamedSync;
  if (!is_named && (stmt.sources.empty() || stmt.kind < StmtKind::Arrive)) return;
  for (size_t ring = 0; ring < model_.pipeline.rings.size(); ++ring) {
    if (model_.pipeline.rings[ring].memory != (is_named ? -1 : stmt.sources.back().symbol)) continue;
    if (is_named || stmt.kind == StmtKind::Await) cells.insert(ring_cell(ring, Waits));
    if (stmt.kind != StmtKind::Await)
      cells.insert({ring_cell(ring, Steps), ring_cell(ring, Arrivals), ring_cell(ring, Bytes)});
  }
}

void Execution::give(Signal signal, ir::Span span) {
  signal.event = static_cast<int>(model_.events.size());
  event(EventKind::Signal, span);
  if (!signal.is_remote) {
    signal.reaches = model_.remote_barriers.contains(signal.memory)
                         ? equal(model_.peer, rank_of(model_, model_.self.block))
                         : boolean(true);
  }
  for (size_t ring = 0; ring < model_.pipeline.rings.size(); ++ring) {
    const Formula applies = is_in_ring(model_, static_cast<int>(ring), signal);
    const auto add = [&](RingCell which, Formula counts, Term amount) {
      Term& count = state_.cells[ring_cell(ring, which)];
      count = count + choice(counts, amount, number(0));
    };
    if (signal.is_wait()) add(Waits, applies, number(1));
    if (!signal.is_step()) continue;
    add(Steps, applies && signal.reaches, number(1));
    add(Arrivals, applies && signal.reaches, signal.arrivals);
    add(Bytes, applies && signal.reaches, signal.expected - signal.copied);
  }
  model_.signals.push_back(signal);
}

// `indices` are those of the statement's accesses.
void Execution::note_signal(const ir::Stmt& stmt, const std::vector<std::vector<Term>>& indices,
                            const std::vector<Term>& values) {
  const ir::SymbolId memory = stmt.sources.back().symbol;
  if (stmt.mode == ir::Mode::Invalidate) {
    if (allocations_[memory].id >= 0) model_.events.back().invalidates = true;
    return;
  }
  const bool copies = stmt.kind == StmtKind::BulkCopy;
  Signal signal = {.memory = memory,
                   .cell = offset(memory, copies ? indices.back() : indices[0]),
                   .arrivals = number(0),
                   .expected = number(0),
                   .copied = number(0)};
  if (copies) {
    const ir::Place& tile = *stmt.target;
    signal.kind = Signal::Kind::Copy;
    signal.copied = tile.box ? number(ir::cell_count(*tile.box) * ir::bytes(symbol(tile.symbol).type)) : values[0];
    signal.is_remote = stmt.mode == ir::Mode::Multicast;
    if (signal.is_remote)
      signal.reaches = has_bit(values.back(), model_.peer, static_cast<int>(model_.kernel->cluster_size()));
  } else if (stmt.kind == StmtKind::Arrive) {
    signal.kind = Signal::Kind::Arrival;
    signal.arrivals = values[0];
    signal.expected = values[1];
    signal.is_remote = values.size() == 3;
    if (signal.is_remote) signal.reaches = equal(model_.peer, values[2]);
  } else {
    signal.operand = values[0];
    if (stmt.kind == StmtKind::Await)
      signal.kind = stmt.mode == ir::Mode::Token ? Signal::Kind::Token : Signal::Kind::Parity;
  }
  give(signal, stmt.span);
}

Term Execution::token(ir::SymbolId memory, const std::vector<Term>& indices) {
  const Signal arrival = {.memory = memory, .cell = offset(memory, indices)};
  logic::Substitution at_home;
  at_home.bind(model_.peer, rank_of(model_, model_.self.block));
  Term result = opaque(ir::Type::U64);
  for (int ring = 0; ring < std::ssize(model_.pipeline.rings); ++ring) {
    arithmetic().declare({Role::Token, ring}, values_of(ir::Type::U64));
    result =
        choice(is_in_ring(model_, ring, arrival), token_of(model_, ring, at_home(progress_in(ring).arrivals)), result);
  }
  return result;
}

void Execution::named_barrier(const ir::Stmt& stmt) {
  const Term id = value(stmt.values[0]);
  // `__syncthreads` has the number 0.
  bool has_block_barrier = false;
  ir::walk(model_.kernel->body, [&](const ir::Stmt& each) {
    model_.store->spend(1);
    has_block_barrier = has_block_barrier || each.kind == StmtKind::Sync;
  });
  require(Property::Barrier, arithmetic().fits(id, {has_block_barrier ? 1 : 0, ir::kNamedBarriers - 1}), stmt.span,
          has_block_barrier ? "the barrier's number lies in 1..16, since the block's own has 0"
                            : "the barrier's number lies in 0..16");
  if (model_.pipeline.team_statements.contains(site_.statement)) {
    Formula belongs = boolean(false);
    Term first;
    for (const auto& [used, team] : model_.pipeline.teams) {
      const Formula is_meant = arithmetic().equal(id, number(used));
      if (team.count != stmt.count || is_meant.is_false()) continue;
      belongs = belongs || (is_meant && below(model_.thread_id(model_.self.thread) - team.first, number(team.count)));
      first = first ? choice(is_meant, number(team.first), first) : number(team.first);
    }
    require(Property::Barrier, belongs, stmt.span,
            "the same " + std::to_string(stmt.count) + " threads always meet at this barrier");
    meet_warps(first ? first : number(0), stmt.count, true, {id}, stmt.span);
    return;
  }
  meet(stmt, ir::effects(*model_.kernel, stmt), {}, {id});
  Signal signal = {.kind = Signal::Kind::Arrival,
                   .cell = id,
                   .operand = number(stmt.count),
                   .arrivals = number(1),
                   .expected = number(0),
                   .copied = number(0)};
  give(signal, stmt.span);
  signal.kind = Signal::Kind::Passage;
  if (stmt.mode != ir::Mode::ArriveOnly) give(signal, stmt.span);
}

void Execution::note_ending(ir::Span span) {
  if (!model_.pipeline.rings.empty()) model_.endings.push_back(here(EventKind::Signal, span));
}

}  // namespace kv::checker
