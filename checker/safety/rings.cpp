#include "checker/safety/rings.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"

namespace kv::checker {
namespace {

constexpr size_t kMostRings = 64, kMostCrews = 64, kMostSeries = 16;
constexpr int64_t kMostTurns = 8;

void need(bool holds, const char* complaint) {
  if (!holds) throw BadHint(complaint);
}

// It may differ between blocks, and between rounds where that is allowed, but in nothing else.
void check_term(const Model& model, Term term, bool of_round) {
  need(term && !logic::contains(term,
                                [&](logic::Atom atom) {
                                  if (atom->kind != logic::AtomKind::Apply ||
                                      (of_round && atom == model.round.as_atom()))
                                    return false;
                                  const Function& function = atom->function;
                                  const bool is_block = function == Function{Role::Block, function.owner} &&
                                                        function.owner < 3 && atom->args.empty();
                                  return function.tells_progress() || (function.is_variable() && !is_block);
                                }),
       "a ring's hint depends on the thread");
}

void check_crew(const Model& model, const Ring& ring, const Crew& crew) {
  const auto within = [](int64_t value, int64_t low, int64_t high) { return value >= low && value <= high; };
  const int64_t all_ranks = (1 << model.kernel->cluster_size()) - 1;
  need(within(crew.first, 0, crew.last) && crew.last < ir::kMaxThreads && within(crew.step, 1, ir::kMaxThreads) &&
           within(crew.from, 1, all_ranks) && within(crew.to, 1, all_ranks) &&
           within(crew.steps, 1, ir::kMaxArrivals) && within(crew.arrivals, 0, ir::kMaxArrivals) &&
           within(crew.bytes, -ir::kMaxArrivals, ir::kMaxArrivals),
       "a crew is out of range");
  need(crew.arrivals > 0 || crew.bytes < 0, "nothing makes a round wait for a crew");
  for (const auto& [other, known] : crew.knows) {
    need(within(other, 0, std::ssize(model.pipeline.rings) - 1), "a crew knows of a ring that there is not");
    check_term(model, known, true);
  }
  need(ring.memory >= 0 || crew.bytes == 0, "a named barrier counts no bytes");
  need(crew.turn == -1 || (ring.turns > 1 && within(crew.turn, 0, ring.turns - 1) && crew.steps == 1 &&
                           crew.arrivals == 1 && crew.bytes == 0),
       "a crew cannot take that turn");
  need(ring.turns == 1 || !crew.runs_ahead, "a crew runs ahead of turns");
}

// Closed forms may use its total, so it must not rest on any loop.
void check_series(const Model& model, Term term) {
  check_term(model, term, true);
  need(!logic::contains(term,
                        [](logic::Atom atom) {
                          return atom->kind == logic::AtomKind::Apply && !atom->function.is_variable() &&
                                 !atom->has_role(Role::Argument) && !atom->has_role(Role::Operation);
                        }),
       "a series depends on more than the launch");
}

void check_skips(const Model& model, const std::vector<const ir::Stmt*>& statements) {
  const std::vector<Ring>& rings = model.pipeline.rings;
  for (const auto& [id, skips] : model.pipeline.skips) {
    need(id > 0 && id < std::ssize(statements) && skips.size() <= 2 * rings.size(), "a skip is out of range");
    for (const Skip& skip : skips) {
      need(skip.ring >= 0 && skip.ring < std::ssize(rings) && rings[skip.ring].memory >= 0 && skip.count,
           "a skip is for no ring of mbarriers");
    }
  }
}

Formula has_rank(const Model& model, int64_t mask, Term rank) {
  const int64_t ranks = model.kernel->cluster_size();
  if (mask == (1 << ranks) - 1) return model.store->truth(true);
  std::vector<Formula> cases;
  for (int each = 0; each < ranks; ++each) {
    if ((mask >> each & 1) != 0) cases.push_back(is_zero(rank - each));
  }
  return model.store->any(std::move(cases));
}

Term in_block(const Model& model, Term term, const Triple& block, Term round) {
  logic::Substitution place;
  for (size_t axis = 0; axis < 3; ++axis) place.bind(model.self.block[axis], block[axis]);
  place.bind(model.round, round);
  return place(term);
}

// All blocks that serve a ring must agree on its rounds.
Term for_all_servers(const Model& model, int ring, Term term, const Triple& block) {
  const Triple first = is_remote(model, ring) ? block_of_rank(model, block, model.store->constant(0)) : block;
  return in_block(model, term, first, model.round);
}

std::optional<bool> decided(Formula known, Formula condition) {
  const auto is_known = [&](Formula part) {
    return part == known ||
           (known.is_conjunction() && std::binary_search(known->parts.begin(), known->parts.end(), part));
  };
  const std::vector<Formula> parts = condition.is_conjunction() ? condition->parts : std::vector{condition};
  if (std::ranges::all_of(parts, is_known)) return true;
  if (is_known(!condition) || std::ranges::any_of(parts, [&](Formula part) { return is_known(!part); })) return false;
  return std::nullopt;
}

}  // namespace

Term rank_of(const Model& model, const Triple& block) {
  Term rank = model.store->constant(0);
  for (size_t axis = 3; axis-- > 0;)
    rank =
        rank * model.kernel->cluster[axis] + remainder(block[axis], model.store->constant(model.kernel->cluster[axis]));
  return rank;
}

Triple block_of_rank(const Model& model, const Triple& in_cluster, Term rank) {
  if (rank == rank_of(model, in_cluster)) return in_cluster;
  Triple block;
  int64_t rest = model.kernel->cluster_size();
  for (size_t axis = 0; axis < 3; ++axis) {
    const Term extent = model.store->constant(model.kernel->cluster[axis]);
    rest /= model.kernel->cluster[axis];
    block[axis] = quotient(in_cluster[axis], extent) * extent +
                  (rest == 1 && extent->constant > 1 ? rank : remainder(rank, extent));
    rank = quotient(rank, extent);
  }
  return block;
}

Formula in_one_cluster(const Model& model, const Triple& one, const Triple& other) {
  const Term first = model.store->constant(0);
  return same(block_of_rank(model, one, first), block_of_rank(model, other, first));
}

void check_ring_hints(const Model& model) {
  const PipelineHints& hints = model.pipeline;
  need(hints.rings.size() <= kMostRings && (model.is_pipelined || hints.empty()), "a kernel has too many rings");
  std::set<std::pair<ir::SymbolId, int64_t>> cells;
  const std::vector<const ir::Stmt*> statements =
      hints.empty() ? std::vector<const ir::Stmt*>() : statements_of(*model.kernel);
  check_skips(model, statements);
  need(hints.series.size() <= kMostSeries, "a kernel has too many series");
  for (const Term term : hints.series) check_series(model, term);
  for (const StatementId id : hints.team_statements) {
    need(id > 0 && id < std::ssize(statements) && statements[id]->kind == ir::StmtKind::NamedSync &&
             statements[id]->mode == ir::Mode::None,
         "a team is for a statement that takes none");
  }
  for (const auto& [id, team] : hints.teams) {
    need(team.first >= 0 && team.first < ir::kMaxThreads && team.first % ir::kWarpSize == 0,
         "a team is not made of whole warps");
    cells.emplace(-1, id);
  }
  for (const Ring& ring : hints.rings) {
    const bool is_named = ring.memory == -1;
    need(is_named || (ring.memory >= 0 && ring.memory < std::ssize(model.kernel->symbols) &&
                      model.kernel->symbols[ring.memory].is_mbarrier),
         "a ring is not made of mbarriers");
    constexpr int64_t kMostCells = 1 << 15;
    need(ring.first >= 0 && ring.first < kMostCells && ring.stride >= 1 && ring.stride < kMostCells &&
             ring.length >= 1 && ring.length <= (is_named ? 1 : kMostCells) && ring.first_wait <= 0 &&
             ring.first_wait >= (is_named ? 0 : -ring.length) && ring.turns >= 1 &&
             ring.turns <= (is_named ? 1 : kMostTurns) && ring.crews.size() <= kMostCrews,
         "a ring is out of range");
    model.store->spend(ring.length);
    for (int64_t place = 0; place < ring.length; ++place)
      need(cells.emplace(ring.memory, ring.first + place * ring.stride).second, "a barrier has two hints");
    check_term(model, ring.rounds, false);
    check_term(model, ring.rank, true);
    if (ring.keeper) check_term(model, ring.keeper, false);
    if (ring.turns > 1) check_term(model, ring.turn_length, false);
    for (const Crew& crew : ring.crews) check_crew(model, ring, crew);
  }
}

bool is_remote(const Model& model, int ring) {
  return model.remote_barriers.contains(model.pipeline.rings[ring].memory);
}

Formula is_in_ring(const Ring& ring, Term cell) {
  return inside(cell - ring.first, {0, (ring.length - 1) * ring.stride}) &&
         is_zero(remainder(cell - ring.first, cell->store->constant(ring.stride)));
}

// An index outside the mbarriers is a fault of its own.
Formula is_in_ring(Model& model, int ring, const Signal& signal) {
  const Ring& hint = model.pipeline.rings[ring];
  if (hint.memory != signal.memory) return model.store->truth(false);
  if (hint.memory >= 0 && hint.first == 0 && hint.stride == 1 &&
      hint.length == ir::element_count(model.kernel->symbols[hint.memory]))
    return model.store->truth(true);
  const Term place = signal.cell - hint.first;
  return model.arithmetic.below(place, model.store->constant((hint.length - 1) * hint.stride + 1)) &&
         is_zero(remainder(place, model.store->constant(hint.stride)));
}

Formula is_in_crew(const Model& model, int ring, size_t crew, Term thread, Term rank, Term peer) {
  if (!is_remote(model, ring)) peer = rank;
  Formula result = model.store->truth(true);
  for (size_t i = 0; i <= crew; ++i) {
    const Crew& each = model.pipeline.rings[ring].crews[i];
    const Formula holds = model.store->all({inside(thread, {each.first, each.last}),
                                            is_zero(remainder(thread - each.first, model.store->constant(each.step))),
                                            has_rank(model, each.from, rank), has_rank(model, each.to, peer),
                                            each.at_home ? equal(peer, rank) : model.store->truth(true)});
    result = result && (i == crew ? holds : !holds);
  }
  return result;
}

Formula has_turn(const Model& model, int ring, size_t crew, const Triple& block, Term round) {
  const Ring& hint = model.pipeline.rings[ring];
  if (hint.crews[crew].turn < 0) return model.store->truth(true);
  const Term length = for_all_servers(model, ring, hint.turn_length, block);
  return below(remainder(round, length * hint.turns) - length * hint.crews[crew].turn, length);
}

Term total_of(const Model& model, int series, const Triple& block, Term count) {
  std::vector<Term> args;
  for (size_t axis = 0; axis < 3; ++axis) {
    if (!model.self.block[axis].is_constant())
      args.push_back(quotient(block[axis], model.store->constant(model.kernel->cluster[axis])));
  }
  args.push_back(count);
  return model.store->apply({Role::Total, series}, std::move(args));
}

Term rounds_of(const Model& model, int ring, const Triple& block) {
  return for_all_servers(model, ring, model.pipeline.rings[ring].rounds, block);
}

Term rank_of_round(const Model& model, int ring, Term round) {
  return in_block(model, model.pipeline.rings[ring].rank,
                  block_of_rank(model, model.self.block, model.store->constant(0)), round);
}

Term lesson_of(const Model& model, Term knows, const Triple& block, Term round) {
  return in_block(model, knows, block, round);
}

Term token_of(const Model& model, int ring, Term earlier_arrivals) {
  std::vector<Term> args = model.arguments(model.self);
  args.push_back(earlier_arrivals);
  return model.store->apply({Role::Token, ring}, std::move(args));
}

Term given(Formula known, Term term) {
  logic::Substitution settled;
  logic::AtomWalk look([&](logic::Atom atom) {
    if (atom->kind != logic::AtomKind::Choice) return true;
    const std::optional<bool> taken = decided(known, atom->condition);
    if (taken) settled.bind(term->store->term(atom), given(known, atom->args[*taken ? 0 : 1]));
    return !taken;
  });
  look(term);
  return settled(term);
}

Progress progress_at(const Model& model, const Event& event, int ring, Formula known) {
  const auto& [steps, arrivals, bytes, waits] = event.progress[ring];
  return {given(known, steps), given(known, arrivals), given(known, bytes),
          given(known, waits) + model.pipeline.rings[ring].first_wait};
}

Progress progress_at(const Model& model, const Instance& instance, int ring, Term peer) {
  const Event& event = model.events[instance.event];
  const Progress own =
      progress_at(model, event, ring, instance.series >= 0 ? model.series[instance.series].guard : event.guard);
  logic::Substitution place = placed_at(model, event, instance.at);
  place.bind(model.peer, peer);
  return {place(own.steps), place(own.arrivals), {}, place(own.waits)};
}

bool is_alike_in_block(Term term) {
  return !logic::contains(term, [](logic::Atom atom) { return atom->has_role(Role::Thread); });
}

}  // namespace kv::checker
