#include "prove/safety/counts.hpp"

#include "checker/safety/contents.hpp"
#include "prove/safety/candidate.hpp"
#include "prove/safety/offsets.hpp"
#include "prove/safety/recurrences.hpp"

namespace kv::prover {

using checker::Event;
using logic::Atom;
using logic::Formula;
using logic::Role;
using logic::Term;

namespace {

// A number for each instance, and a bound on those.
struct Numbering {
  Term number, end;
  bool operator==(const Numbering&) const = default;

  Numbering times(Term scale) const { return {number * scale, end * scale}; }
  Numbering then(Term digit, Term radix) const { return {number * radix + digit, end * radix}; }
};

class Numberer {
 public:
  Numberer(checker::Model& model, const Event& addition)
      : model_(model), addition_(addition), hint_(model.memory.at(addition.memory)), zero_(model.store->constant(0)) {}

  std::vector<Numbering> all() {
    std::vector<Numbering> found;
    const Term most = largest_amount();
    for (const Numbering& each : by_guards()) {
      add_new(found, each);
      if (most) add_new(found, each.times(most));
    }
    if (!most) return found;
    for (const Numbering& each : by_coordinates()) {
      if (const std::optional<Numbering> whole = through_loops(each)) add_new(found, whole->times(most));
      for (const Numbering& drawn : by_last_ticket(each.times(most), most)) add_new(found, drawn);
    }
    return found;
  }

 private:
  Term largest_amount() {
    const Atom atom = addition_.amount.as_atom();
    if (atom != nullptr && atom->has_role(Role::Argument)) {
      if (const std::vector<Term> bounds = contract_bounds(model_, atom->function, 1); !bounds.empty())
        return bounds.front();
    }
    if (is_of_launch(addition_.amount)) return addition_.amount;
    const Integer most = model_.arithmetic.range(addition_.amount).high;
    return most < highest(ir::Type::I32) ? zero_ + most : Term();
  }

  // The `i` of a test `i < N`, which the thread has passed, or the lanes that it counts for.
  std::vector<Numbering> by_guards() const {
    std::vector<Formula> tests = inequalities_of(addition_.guard);
    logic::Substitution own_lane;
    own_lane.bind(model_.mate, model_.lane(model_.self.thread));
    logic::AtomWalk([&](Atom atom) {
      if (atom->kind == logic::AtomKind::Choice)
        std::ranges::move(inequalities_of(atom->condition), std::back_inserter(tests));
      for (const Event& vote : model_.events) {
        if (vote.ballot && vote.ballot.as_atom() == atom)
          std::ranges::move(inequalities_of(own_lane(vote.has_vote)), std::back_inserter(tests));
      }
      return true;
    })(addition_.amount);
    std::vector<Numbering> found;
    for (const Formula test : tests) {
      const Term room = test.nonnegative_term();
      Term end = zero_ + (room->constant + 1);
      for (const logic::Summand& summand : room->summands) {
        const Term part = model_.store->sum(0, {summand});
        if (is_of_launch(part)) end = end + part;
      }
      const Term number = end - 1 - room;
      const auto is_coordinate = [](Atom atom) {
        return atom->function.is_variable() && atom->kind == logic::AtomKind::Apply;
      };
      if (logic::contains(number, is_coordinate) && model_.arithmetic.range(number).low >= 0 &&
          !(end.is_constant() && end->constant <= 1))
        add_new(found, {number, end});
    }
    return found;
  }

  // One addition for each block, warp or thread.
  std::vector<Numbering> by_coordinates() const {
    Numbering block = {zero_, zero_ + 1};
    for (size_t axis = 3; axis-- > 0 && !model_.stays_in_block(addition_.memory);)
      block = block.then(model_.self.block[axis], model_.grid[axis]);
    const Term warps = quotient(model_.thread_count() + (ir::kWarpSize - 1), zero_ + ir::kWarpSize);
    std::vector<Numbering> found;
    if (!model_.stays_in_block(addition_.memory)) {
      // A cell may have a row or a column of blocks to itself.
      for (size_t axis = 0; axis < 3 && !std::ranges::all_of(addition_.indices, &Term::is_constant); ++axis) {
        if (!model_.self.block[axis].is_constant()) add_new(found, {model_.self.block[axis], model_.grid[axis]});
      }
    }
    for (const Numbering& each : {block, block.then(model_.warp(model_.self.thread), warps),
                                  block.then(model_.thread_id(model_.self.thread), model_.thread_count())})
      add_new(found, each);
    return found;
  }

  std::optional<Numbering> through_loops(Numbering numbering) {
    for (size_t level = hint_.depth; level < addition_.loops.size(); ++level) {
      const checker::Loop& loop = model_.loops[addition_.loops[level]];
      const Integer last = model_.arithmetic.range(loop.iteration).high;
      const bool is_fixed = !loop.has_open_exit && is_of_launch(loop.exit);
      if (!is_fixed && last >= highest(ir::Type::I32)) return std::nullopt;
      numbering = numbering.then(loop.iteration, is_fixed ? loop.exit : zero_ + Integer(last + 1));
    }
    return numbering;
  }

  // A loop that draws until a ticket reaches a limit: each later draw takes the place of the ticket before it.
  std::vector<Numbering> by_last_ticket(const Numbering& first_draws, Term most) const {
    if (hint_.is_followed || addition_.loops.size() != 1 || !model_.loops[addition_.loops[0]].has_open_exit) return {};
    const checker::Loop& loop = model_.loops[addition_.loops[0]];
    logic::Substitution before;
    before.bind(loop.iteration, loop.iteration - 1);
    std::vector<Term> cell;
    for (size_t i = 0; i < addition_.indices.size(); ++i) cell.push_back(cell_variable(model_, i));
    const logic::Function buffer = logic::Function::argument(addition_.memory);
    const Term again = first_draws.end + before(addition_.found[0]) - model_.store->apply(buffer, addition_.indices);
    std::vector<Numbering> found;
    for (const Formula test : inequalities_of(loop.continues)) {
      const Term room = test.nonnegative_term();
      for (const auto& [monomial, coefficient] : room->summands) {
        const Term limit = room + model_.store->sum(0, {{monomial, 1}}) + most;
        if (coefficient != -1 || is_of_launch(room) || !is_of_launch(limit)) continue;
        const Term left = limit - model_.store->apply(buffer, cell);
        found.push_back({choice(nonnegative(loop.iteration - 1), again, first_draws.number),
                         first_draws.end + choice(nonnegative(left), left, zero_)});
      }
    }
    return found;
  }

  checker::Model& model_;
  const Event& addition_;
  const checker::MemoryHint& hint_;
  Term zero_;
};

}  // namespace

std::vector<checker::Count> count_candidates(checker::Model& model, ir::SymbolId memory) {
  std::map<checker::StatementId, std::vector<Numbering>> numberings;
  size_t most = 0;
  for (const Event& event : model.events) {
    if (event.memory != memory || !event.changes_cell) continue;
    const std::vector<Numbering>& own = numberings[event.key.statement] = Numberer(model, event).all();
    if (own.empty()) return {};
    most = std::max(most, own.size());
  }
  // Several additions share one range, as the arms of a branch may, or have a range each.
  std::vector<checker::Count> found;
  for (size_t kind = 0; kind < most; ++kind) {
    checker::Count shared, stacked = {model.store->constant(0)};
    for (const auto& [statement, own] : numberings) {
      const Numbering& chosen = own[own.size() - 1 - std::min(most - 1 - kind, own.size() - 1)];
      shared.total = chosen.end;
      shared.places[statement] = chosen.number;
      stacked.places[statement] = stacked.total + chosen.number;
      stacked.total = stacked.total + chosen.end;
    }
    found.push_back(std::move(shared));
    if (numberings.size() > 1) found.push_back(std::move(stacked));
  }
  return found;
}

}  // namespace kv::prover
