// Groups of threads that take turns at whole tiles of one ring, the lowest threads first.
#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/logic/traversal.hpp"
#include "checker/safety/rings.hpp"
#include "prove/safety/recurrences.hpp"
#include "prove/safety/ring_inference.hpp"
#include "prove/safety/samples.hpp"

namespace kv::prover {

using checker::Event;
using checker::Model;
using checker::Signal;
using checker::StatementId;
using logic::Term;

namespace {

constexpr int64_t kMostTurns = 8;

class TurnTakers {
 public:
  TurnTakers(Model& model, int ring) : model_(model), ring_(ring), sample_(model, Sample::Size::Larger) {}

  void guess(Turns& turns) {
    if (!find_groups()) return;
    const Event* wait = first_wait();
    if (wait == nullptr || wait->loops.empty()) return;
    const checker::Loop& tiles = model_.loops[wait->loops.front()];
    const Term length = length_in(tiles);
    if (!length) return;
    Term start = tiles.iteration * count() * length;
    const Term first = start, thread = model_.thread_id(model_.self.thread);
    for (int64_t turn = 1; turn < count(); ++turn)
      start = choice(nonnegative(thread - groups_[turn].front()), first + length * turn, start);

    std::vector<checker::Skip>& skips = model_.pipeline.skips[place_to_skip(*wait, tiles)];
    skips.push_back({ring_, true, start});
    for (int other = 0; other < std::ssize(model_.pipeline.rings); ++other) {
      checker::Ring& served = model_.pipeline.rings[other];
      if (served.memory < 0 || served.turns > 1 || !is_served_in_turns(other)) continue;
      skips.push_back({other, false, start});
      served.turns = count();
      served.turn_length = length;
      served.rounds = model_.pipeline.rings[ring_].rounds;
    }
    for (int64_t turn = 0; turn < count(); ++turn) {
      for (const int64_t each : groups_[turn]) turns[each] = turn;
    }
    choose_keeper(length);
  }

 private:
  int64_t count() const { return std::ssize(groups_); }

  int64_t at_end(int64_t thread, int ring, Term checker::Progress::*which) {
    sample_.move_to(thread);
    const Event* ending = sample_.ending();
    return ending != nullptr ? sample_.value(ending->progress[ring].*which).value_or(0).get_si() : 0;
  }

  // Each of those that wait for the ring does so for a like share of its rounds.
  bool find_groups() {
    std::vector<int64_t> waiters;
    int64_t most = 0;
    for (int64_t thread = 0; thread < model_.thread_count()->constant; ++thread) {
      const int64_t waits = at_end(thread, ring_, &checker::Progress::waits);
      most = std::max(most, waits);
      if (waits > 0) waiters.push_back(thread);
    }
    const int64_t rounds = sample_.value(model_.pipeline.rings[ring_].rounds).value_or(0).get_si();
    const int64_t groups = most > 0 ? (rounds + most - 1) / most : 0;
    if (groups < 2 || groups > kMostTurns || 3 * most > 2 * rounds || std::ssize(waiters) % groups != 0) return false;
    const int64_t size = std::ssize(waiters) / groups;
    for (auto first = waiters.begin(); first != waiters.end(); first += size) groups_.emplace_back(first, first + size);
    return true;
  }

  const Event* first_wait() {
    sample_.move_to(groups_[0][0]);
    for (const Signal& signal : model_.signals) {
      if (!signal.is_wait() || is_in_ring(model_, ring_, signal).is_false()) continue;
      const Event& event = model_.events[signal.event];
      bool runs = false;
      sample_.in_some_iterations(event.loops, [&] { runs = runs || sample_.holds(event.guard); });
      if (runs) return &event;
    }
    return nullptr;
  }

  // The rounds of one tile, if all tiles have as many.
  Term length_in(const checker::Loop& tiles) {
    const auto counter = tiles.waits.find(ring_);
    if (counter == tiles.waits.end()) return {};
    const checker::Loop::Variable& waits = tiles.variables[counter->second];
    const Term step = in_thread(model_, waits.next, groups_[0][0]) - in_thread(model_, waits.head, groups_[0][0]);
    const Term length = without_idle_choices(without_exits(model_, step), model_.arithmetic);
    const auto varies = [](logic::Atom atom) {
      return atom->function.is_variable() && atom->kind == logic::AtomKind::Apply &&
             !atom->has_role(logic::Role::Block);
    };
    return logic::contains(length, varies) ? Term() : length;
  }

  // The outermost statement around the wait that comes after whatever gives the thread its turn.
  StatementId place_to_skip(const Event& wait, const checker::Loop& tiles) const {
    StatementId after = tiles.statement;
    const auto follow = [&](const Event& event) {
      if (event.key < wait.key) after = std::max(after, event.key.statement);
    };
    for (const Signal& signal : model_.signals) {
      if (signal.is_wait()) follow(model_.events[signal.event]);
    }
    const std::vector<const ir::Stmt*> statements = checker::statements_of(*model_.kernel);
    for (StatementId id = after + 1; id < wait.key.statement; ++id) {
      StatementId last = id;
      for (const auto* list : {&statements[id]->body, &statements[id]->otherwise})
        ir::walk(*list, [&](const ir::Stmt&) { ++last; });
      if (last >= wait.key.statement) return id;
    }
    return wait.key.statement;
  }

  // Some thread of the first group makes one step of it for each of its waits.
  bool is_served_in_turns(int other) {
    return model_.pipeline.rings[other].crews.empty() && std::ranges::any_of(groups_[0], [&](int64_t thread) {
             return at_end(thread, other, &checker::Progress::steps) ==
                    at_end(thread, ring_, &checker::Progress::waits);
           });
  }

  // Whoever takes the last tile.
  void choose_keeper(Term length) {
    checker::Ring& ring = model_.pipeline.rings[ring_];
    if (!needs_keeper(model_, ring)) return;
    const Term last = remainder(ring.rounds - 1, length * count());
    ring.keeper = model_.store->constant(groups_[0][0]);
    for (int64_t turn = 1; turn < count(); ++turn)
      ring.keeper = choice(nonnegative(last - length * turn), model_.store->constant(groups_[turn][0]), ring.keeper);
  }

  Model& model_;
  int ring_;
  Sample sample_;
  std::vector<std::vector<int64_t>> groups_;  // by turn: its threads
};

}  // namespace

Turns guess_turns(Model& model) {
  Turns turns;
  for (int ring = 0; ring < std::ssize(model.pipeline.rings); ++ring) {
    const checker::Ring& hint = model.pipeline.rings[ring];
    if (hint.memory >= 0 && !hint.crews.empty()) TurnTakers(model, ring).guess(turns);
  }
  return turns;
}

}  // namespace kv::prover
