#include "checker/safety/protocol.hpp"

#include <algorithm>
#include <span>

#include "checker/safety/rings.hpp"

namespace kv::checker {
namespace {

class Protocol {
 public:
  explicit Protocol(Model& model)
      : model_(model),
        store_(*model.store),
        rings_(model.pipeline.rings),
        thread_(model.thread_id(model.self.thread)),
        rank_(rank_of(model, model.self.block)) {}

  void derive() {
    for (int ring = 0; ring < ring_count(); ++ring) add_up(ring);
    for (const Signal& signal : model_.signals) judge(signal);
    if (rings_.empty()) return;
    for (const auto& [event, skip] : model_.skips)
      skip.of_waits ? skipped_waits(event, skip) : skipped_steps(event, skip);
    for (int event = 0; event < std::ssize(model_.events); ++event) {
      if (model_.events[event].team.scope != ir::Scope::Thread) meeting(event);
    }
    for (const Event& ending : model_.endings) end(ending);
    const std::vector<const ir::Stmt*> statements = statements_of(*model_.kernel);
    for (const Loop& loop : model_.loops) {
      if (statements[loop.statement]->mode != ir::Mode::Unbounded) continue;
      require(everywhere(loop.span), Property::Barrier, store_.truth(false), "no loop of a pipeline is `unbounded`");
    }
  }

 private:
  using Form = Obligation::Form;

  int ring_count() const { return static_cast<int>(rings_.size()); }
  Term number(int64_t value) const { return store_.constant(value); }
  Event everywhere(ir::Span span) const {
    return {.span = span, .guard = store_.truth(true), .facts = store_.truth(true)};
  }
  std::string quoted(ir::SymbolId memory) const {
    return memory < 0 ? "the named barrier" : "`" + model_.kernel->symbols[memory].name + "`";
  }
  Formula in_crew(int ring, size_t crew) const { return is_in_crew(model_, ring, crew, thread_, rank_, model_.peer); }
  Term rounds(int ring) const { return rounds_of(model_, ring, model_.self.block); }
  Formula serves(int ring, size_t crew, Term round) const {
    return has_turn(model_, ring, crew, model_.self.block, round);
  }
  // No round from `first` up to `end` is the crew's. Model::round is free in each obligation.
  Formula has_no_turn(int ring, size_t crew, Term first, Term end) const {
    return !(at_most(first, model_.round) && less(model_.round, end) && serves(ring, crew, model_.round));
  }
  Term cell_of(int ring, Term round) const {
    return remainder(round, number(rings_[ring].length)) * rings_[ring].stride + rings_[ring].first;
  }

  // Whatever is no matter of termination or of lifetimes, the links rest on.
  Obligation& require(const Event& event, Property property, Formula claim, std::string text,
                      ir::SymbolId symbol = -1) {
    return model_.obligations.emplace_back(Obligation{.property = property,
                                                      .span = event.span,
                                                      .symbol = symbol,
                                                      .claim = std::move(text),
                                                      .goal = store_.all({model_.domain, event.guard, !claim}),
                                                      .facts = event.facts,
                                                      .statement = event.key.statement,
                                                      .of_hint = property == Property::Barrier});
  }

  // The arrivals that a round of that turn gets in the block of rank `peer`. Its bytes must cancel.
  int64_t arrivals_of(int ring, int64_t peer, int64_t turn) const {
    const std::vector<Crew>& crews = rings_[ring].crews;
    const int64_t ranks = model_.kernel->cluster_size();
    const int64_t count = crews.empty() ? 0 : model_.thread_count()->constant.get_si();
    store_.spend(static_cast<size_t>(ranks * count) * crews.size() / 16);
    int64_t arrivals = 0, bytes = 0, members = 0, ahead = 0;
    for (int64_t member = 0; member < ranks * count; ++member) {
      const int64_t rank = member / count, thread = member % count;
      const auto crew = std::ranges::find_if(crews, [&](const Crew& each) {
        return thread >= each.first && thread <= each.last && (thread - each.first) % each.step == 0 &&
               (each.from >> rank & 1) != 0 && (each.to >> peer & 1) != 0 &&
               (rank == peer || (!each.at_home && is_remote(model_, ring)));
      });
      if (crew == crews.end() || (crew->turn >= 0 && crew->turn != turn)) continue;
      arrivals += crew->arrivals;
      bytes += crew->bytes;
      ++members;
      ahead += crew->runs_ahead ? 1 : 0;
    }
    if (bytes != 0 || (members > 0 && arrivals == 0)) throw BadHint("the bytes of a round do not add up");
    if (members > 0 && ahead == members) throw BadHint("all who serve a ring run ahead");
    return arrivals;
  }

  void add_up(int ring) {
    const Term threads = model_.thread_count();
    const Ring& hint = rings_[ring];
    if (!hint.crews.empty() && (!threads.is_constant() || threads->constant > ir::kMaxThreads))
      throw BadHint("a ring needs a block of constant size");
    if (hint.crews.empty() && hint.keeper) throw BadHint("a ring with no crew has a keeper");
    Term total;
    for (int64_t peer = 0; peer < model_.kernel->cluster_size(); ++peer) {
      const int64_t arrivals = arrivals_of(ring, peer, 0);
      for (int64_t turn = 1; turn < hint.turns; ++turn) {
        if (arrivals_of(ring, peer, turn) != arrivals) throw BadHint("the turns of a ring differ in their arrivals");
      }
      total = total ? choice(is_zero(rank_ - peer), number(arrivals), total) : number(arrivals);
    }
    arrivals_.push_back(total);
    if (hint.turns > 1) {
      require(everywhere(model_.kernel->span), Property::Barrier,
              implies(nonnegative(hint.rounds - 1), nonnegative(hint.turn_length - 1)),
              "a turn at " + quoted(hint.memory) + " has a phase at least");
    }
    const Term round = model_.round;
    require(everywhere(model_.kernel->span), Property::Termination,
            implies(nonnegative(round),
                    at_most(rank_of_round(model_, ring, round), rank_of_round(model_, ring, round + 1))),
            "later phases of " + quoted(rings_[ring].memory) + " rank no lower");
  }

  void judge(const Signal& signal) {
    const Event& event = model_.events[signal.event];
    Formula belongs = store_.truth(signal.kind == Signal::Kind::Init);
    for (int ring = 0; ring < ring_count(); ++ring) {
      const Formula applies = is_in_ring(model_, ring, signal);
      if (applies.is_false()) continue;
      belongs = belongs || applies;
      Event narrowed = event;
      narrowed.guard = event.guard && applies && (signal.is_step() ? signal.reaches : store_.truth(true));
      if (signal.kind == Signal::Kind::Init || (signal.memory < 0 && signal.is_step())) {
        require(narrowed, Property::Barrier, is_zero(arrivals_[ring]) || equal(signal.operand, arrivals_[ring]),
                "each phase of " + quoted(signal.memory) + " gets as many arrivals as it counts", signal.memory);
      }
      if (signal.is_step()) step(signal, narrowed, ring);
      if (signal.is_wait()) wait(signal, narrowed, ring);
    }
    require(event, Property::Barrier, belongs, "the phases of " + quoted(signal.memory) + " are used in turn",
            signal.memory);
    if (signal.kind == Signal::Kind::Init) {
      require(event, Property::Barrier, model_.arithmetic.fits(signal.operand, {1, ir::kMaxArrivals}),
              "an mbarrier counts from 1 to 2^20 - 1 arrivals", signal.memory);
    }
  }

  // With the sums of add_up(), a phase ends exactly when each crew has made all its steps of the round.
  Formula keeps_quota(const Signal& signal, const Progress& done, const Crew& crew) const {
    const Term next = quotient(done.steps, number(crew.steps)) + 1;
    const Term arrived = done.arrivals + signal.arrivals, all_arrivals = next * crew.arrivals;
    const Term balance = done.bytes + signal.expected - signal.copied, all_bytes = next * crew.bytes;
    const Formula is_last = is_zero(remainder(done.steps + 1, number(crew.steps)));
    return store_.all({at_most(arrived, all_arrivals), is_zero(signal.expected) || less(done.arrivals, all_arrivals),
                       select(is_last, equal(arrived, all_arrivals) && equal(balance, all_bytes),
                              less(arrived, all_arrivals) || less(all_bytes, balance))});
  }

  void step(const Signal& signal, const Event& event, int ring) {
    const Ring& hint = rings_[ring];
    const std::string name = quoted(signal.memory);
    const Progress done = progress_at(model_, event, ring, event.guard);
    require(event, Property::Barrier,
            model_.arithmetic.nonnegative(signal.arrivals) &&
                model_.arithmetic.fits(signal.expected, {0, ir::kMaxArrivals}),
            "arrivals are not negative, and bytes lie in 0..2^20", signal.memory);
    Formula is_member = store_.truth(false);
    for (size_t index = 0; index < hint.crews.size(); ++index) {
      const Crew& crew = hint.crews[index];
      is_member = is_member || in_crew(ring, index);
      Event own = event;
      own.guard = event.guard && in_crew(ring, index);
      const Progress mine = progress_at(model_, event, ring, own.guard);
      const Term round = quotient(mine.steps, number(crew.steps));
      if (signal.memory < 0) {
        require(own, Property::Barrier, store_.truth(crew.steps == 1),
                "a warp arrives only once before the named barrier lets anyone through");
      }
      require(own, Property::Barrier, keeps_quota(signal, mine, crew),
              "each phase of " + name + " gets the same arrivals, and the bytes that it expects", signal.memory);
      const Formula ends = less(round, rounds(ring));
      require(own, Property::Barrier,
              store_.all({equal(signal.cell, cell_of(ring, round)), serves(ring, index, round),
                          crew.runs_ahead ? store_.truth(true) : ends}),
              "this goes to the next phase of " + name + ", in which all take part", signal.memory);
      if (hint.keeper && crew.runs_ahead) require_home(signal, own, ends);
      for (const auto& [other, known] : crew.knows) {
        const Term waits = progress_at(model_, event, other, own.guard).waits;
        require(
            own, Property::Barrier,
            implies(is_zero(thread_ - crew.first), at_most(lesson_of(model_, known, model_.self.block, round), waits)),
            "the thread has waited for " + quoted(rings_[other].memory) + " as far as was inferred", signal.memory);
      }
      const Term before = round - hint.length;
      timely(Form::Early, signal.event, own, nonnegative(before),
             {ring, is_remote(model_, ring) ? block_of_rank(model_, model_.self.block, model_.peer) : model_.self.block,
              before},
             "the phase before has ended when this reaches " + name);
    }
    require(event, Property::Barrier, is_member && nonnegative(done.steps),
            "each phase of " + name + " gets its arrivals and bytes from the same threads, and they add up",
            signal.memory);
    if (!hint.keeper) require_home(signal, event, store_.truth(false));
  }

  // `is_kept` says that the keeper waits for the step's round.
  void require_home(const Signal& signal, const Event& event, Formula is_kept) {
    if (signal.kind != Signal::Kind::Copy && !signal.is_remote) return;
    require(event, Property::Allocated,
            signal.kind == Signal::Kind::Copy ? is_kept : is_kept || meets_cluster_after(signal.event),
            "the block that holds " + quoted(signal.memory) + " does not end before this is over", signal.memory);
  }

  // The thread must know as much as if it had waited for those rounds.
  void skipped_waits(int index, const Skip& skip) {
    const Event& event = model_.events[index];
    const ir::SymbolId memory = rings_[skip.ring].memory;
    const Term from = progress_at(model_, event, skip.ring, event.guard).waits, round = model_.round;
    const Term to = skip.count + rings_[skip.ring].first_wait;
    require(event, Property::Barrier, at_most(from, to),
            "the thread waits for no phase of " + quoted(memory) + " twice", memory);
    timely(Form::Known, index, event, store_.all({nonnegative(round), at_most(from, round), less(round, to)}),
           {skip.ring, model_.self.block, round},
           "the phases of " + quoted(memory) + " that this thread leaves to others have ended");
  }

  void skipped_steps(int index, const Skip& skip) {
    const Ring& hint = rings_[skip.ring];
    for (size_t crew = 0; crew < hint.crews.size(); ++crew) {
      Event own = model_.events[index];
      own.guard = own.guard && in_crew(skip.ring, crew);
      const Term from = progress_at(model_, own, skip.ring, own.guard).steps;
      require(own, Property::Barrier,
              store_.all({store_.truth(hint.crews[crew].turn >= 0), at_most(from, skip.count),
                          has_no_turn(skip.ring, crew, from, skip.count)}),
              "the phases of " + quoted(hint.memory) + " that this thread leaves out are served by others",
              hint.memory);
    }
  }

  Formula meets_cluster_after(int position) const {
    std::vector<Formula> guards;
    for (const Event& later : std::span(model_.events).subspan(position)) {
      if (later.team.spans_cluster && later.loops.empty()) guards.push_back(later.guard);
    }
    return store_.any(std::move(guards));
  }

  void timely(Form form, int subject, const Event& event, Formula matters, const Round& round, std::string text) {
    Obligation& obligation = require(event, Property::Barrier, !matters, std::move(text), rings_[round.ring].memory);
    obligation.form = form;
    obligation.subjects = {own_instance(model_, subject)};
    obligation.round = round;
  }

  Formula names(const Signal& signal, const Progress& done, int ring) const {
    const Ring& hint = rings_[ring];
    const Term round = done.waits;
    if (signal.kind == Signal::Kind::Passage) return equal(done.arrivals, round + 1) && equal(done.steps, round + 1);
    if (signal.kind == Signal::Kind::Parity)
      return equal(signal.operand, remainder(quotient(round, number(hint.length)), number(2)));
    constexpr int64_t kMostTokens = 8;
    std::vector<Formula> cases;
    for (size_t index = 0; index < hint.crews.size(); ++index) {
      const int64_t quota = hint.crews[index].arrivals;
      for (int64_t earlier = 0; earlier < std::min(quota, kMostTokens); ++earlier) {
        cases.push_back(is_in_crew(model_, ring, index, thread_, rank_, rank_) &&
                        equal(signal.operand, token_of(model_, ring, round * quota + earlier)));
      }
    }
    return store_.any(std::move(cases));
  }

  void wait(const Signal& signal, const Event& event, int ring) {
    const std::string name = quoted(signal.memory);
    const Progress done = progress_at(model_, event, ring, event.guard);
    const Term round = done.waits, next = round + rings_[ring].length;
    require(event, Property::Barrier, equal(signal.cell, cell_of(ring, round)) && names(signal, done, ring),
            "this waits for the next phase of " + name, signal.memory);
    if (signal.memory >= 0) {
      timely(Form::Late, signal.event, event, less(next, rounds(ring)), {ring, model_.self.block, next},
             "this wait is over before " + name + " can end its next phase too");
    }
    require(event, Property::Termination,
            implies(nonnegative(round), less(round, rounds(ring)) && !is_zero(arrivals_[ring])),
            "the phase of " + name + " that this waits for ends", signal.memory);
    require(event, Property::Termination, may_wait_for(event, ring, round),
            "nothing that this waits for waits in turn for this thread", signal.memory);
  }

  // The round ranks below each that the thread has yet to serve.
  Formula may_wait_for(const Event& event, int ring, Term round) const {
    const Term awaited = rank_of_round(model_, ring, round);
    std::vector<Formula> parts;
    for (int owed = 0; owed < ring_count(); ++owed) {
      for (size_t index = 0; index < rings_[owed].crews.size(); ++index) {
        const Crew& crew = rings_[owed].crews[index];
        Formula owes = in_crew(owed, index);
        Term next = quotient(progress_at(model_, event, owed, event.guard && owes).steps, number(crew.steps));
        if (crew.turn >= 0) {
          owes = owes && at_most(next, model_.round) && serves(owed, index, model_.round);
          next = model_.round;
        }
        parts.push_back(implies(owes && less(next, rounds(owed)), less(awaited, rank_of_round(model_, owed, next))));
      }
    }
    return implies(nonnegative(round), store_.all(parts));
  }

  // Whoever meets a thread also waits for all that this one has waited for.
  void meeting(int index) {
    const Event& event = model_.events[index];
    const Team& team = event.team;
    const bool is_whole_warp =
        team.scope == ir::Scope::Warp &&
        (team.mask ? team.mask == store_.constant(highest(ir::Type::U32)) : !team.is_part_of_a_warp());
    const Instance self = own_instance(model_, index);
    Coordinates at = self.at;
    for (Term& axis : at.thread) axis = other_copy(model_, axis);
    for (Term& axis : at.block) axis = team.spans_cluster ? other_copy(model_, axis) : axis;
    const Instance mate = instance(model_, index, at);
    for (int ring = 0; ring < ring_count(); ++ring) {
      const Term own = progress_at(model_, self, ring, model_.peer).waits,
                 other = progress_at(model_, mate, ring, model_.peer).waits;
      if (own == other) continue;
      Formula claim = at_most(other, own);
      if (is_whole_warp || team.scope == ir::Scope::Block) claim = claim || may_wait_for(event, ring, other - 1);
      require(event, Property::Termination,
              implies(store_.all({mate.executes, in_team(model_, self, at.thread),
                                  meet_in(model_, index, self.at.block, at.block)}),
                      claim),
              "no thread that is awaited here waits on " + quoted(rings_[ring].memory) + " for one that has come",
              rings_[ring].memory);
    }
  }

  void end(const Event& ending) {
    for (int ring = 0; ring < ring_count(); ++ring) {
      const Ring& hint = rings_[ring];
      for (size_t index = 0; index < hint.crews.size(); ++index) {
        Event own = ending;
        own.guard = ending.guard && in_crew(ring, index);
        const Crew& crew = hint.crews[index];
        const Term steps = progress_at(model_, ending, ring, own.guard).steps, all = rounds(ring) * crew.steps;
        require(own, Property::Termination, crew.turn >= 0 ? has_no_turn(ring, index, steps, all) : at_most(all, steps),
                "the thread has served each phase of " + quoted(hint.memory) + " when it ends", hint.memory);
      }
      if (!hint.keeper) continue;
      require(ending, Property::Allocated,
              below(hint.keeper, model_.thread_count()) &&
                  implies(equal(thread_, hint.keeper) && !is_zero(arrivals_[ring]),
                          at_most(rounds(ring), progress_at(model_, ending, ring, ending.guard).waits)),
              "the block waits for each phase of " + quoted(hint.memory) + " before it ends", hint.memory);
    }
  }

  Model& model_;
  logic::Store& store_;
  const std::vector<Ring>& rings_;
  Term thread_, rank_;
  std::vector<Term> arrivals_;  // by ring: those of a round, in the thread's own block
};

}  // namespace

void require_protocol(Model& model) {
  if (model.is_pipelined) Protocol(model).derive();
}

}  // namespace kv::checker
