#include "checker/safety/relations.hpp"

#include <algorithm>
#include <set>

#include "checker/ir/query.hpp"
#include "checker/safety/contents.hpp"
#include "checker/safety/ordering.hpp"
#include "checker/safety/series.hpp"

namespace kv::checker {
namespace {

class Relations {
 public:
  explicit Relations(Model& model) : model_(model), store_(*model.store), events_(model.events) {}

  void derive() {
    model_.series = find_series(model_);
    for (int series = 0; series < static_cast<int>(model_.series.size()); ++series) add_party(series);
    auto party = parties_.begin();
    for (int i = 0; i < static_cast<int>(events_.size()); ++i) {
      const Event& event = events_[i];
      if (event.team.scope != ir::Scope::Thread) convergence(i);
      if (event.memory < 0) continue;
      const bool starts_undefined = is_slot(event.memory) || symbol(event.memory).direction == ir::Direction::Out;
      if ((event.kind != EventKind::Write || event.invalidates) && starts_undefined) ready(i);
      if (event.group && is_slot(event.memory)) copy_finishes(i);
      if (party != parties_.end() && party->self.first == i) races(*party++);
    }
    for (ir::SymbolId id = 0; id < static_cast<int>(model_.kernel->symbols.size()); ++id) {
      if (symbol(id).space == ir::Space::Buffer && symbol(id).direction == ir::Direction::Out) coverage(id);
    }
  }

 private:
  using Form = Obligation::Form;
  // A series in a second thread and iteration.
  struct Rival {
    Instance instance;
    Formula facts;
  };
  // A series, as one side of a race.
  struct Party {
    Instance self;
    std::vector<logic::Interval> reach;               // the cells that it may touch, by dimension
    int likeness = 0;                                 // equal in parties that differ only in their position
    std::map<std::pair<size_t, bool>, Rival> rivals;  // by the arguments of rival()
  };

  const ir::Symbol& symbol(ir::SymbolId id) const { return model_.kernel->symbols[id]; }
  bool is_slot(ir::SymbolId id) const { return symbol(id).space == ir::Space::Slot; }
  std::string quoted(ir::SymbolId id) const { return "`" + symbol(id).name + "`"; }
  Instance own(int event) const { return own_instance(model_, event); }

  Term other(Term variable) const { return other_copy(model_, variable); }
  Triple other(const Triple& axes) const { return {other(axes[0]), other(axes[1]), other(axes[2])}; }

  Obligation& add(Form form, Property property, const Instance& subject, std::string claim, Formula goal) {
    const Event& event = events_[subject.event];
    return model_.obligations.emplace_back(Obligation{
        .form = form,
        .property = property,
        .span = event.span,
        .symbol = event.memory,
        .claim = std::move(claim),
        .goal = subject.executes && goal,
        .facts = event.facts,
        .statement = event.key.statement,
        .subjects = {subject},
        .rounds = event.allocation.depth,
        .of_hint = model_.memory.contains(event.memory) || (event.memory >= 0 && symbol(event.memory).is_mbarrier)});
  }

  void convergence(int index) {
    const Event& event = events_[index];
    const Instance self = own(index);
    const Coordinates at = {event.team.spans_grid || event.team.spans_cluster ? other(self.at.block) : self.at.block,
                            other(self.at.thread), self.at.iterations};
    logic::Substitution in_other = placed_at(model_, event, at);
    Formula agrees = in_other(event.guard);
    for (const Term operand : event.indices) agrees = agrees && equal(operand, in_other(operand));
    const char* claim = event.team.spans_grid      ? "all threads of the grid reach this barrier"
                        : event.team.spans_cluster ? "all threads of the cluster reach this barrier"
                        : event.team.first
                            ? "all threads of the group of warps get here together, with the same operands"
                        : event.team.scope == ir::Scope::Block ? "all threads of the block reach this barrier"
                        : event.team.mask                ? "all lanes of the mask get here together, with that mask"
                        : event.team.is_part_of_a_warp() ? "all lanes of the group get here together"
                                                         : "all lanes of the warp get here together";
    add(Form::Plain, Property::Barrier, self, claim,
        store_.all({in_other(model_.domain), !agrees, in_team(model_, self, at.thread),
                    meet_in(model_, index, self.at.block, at.block)}));
  }

  // One variable serves all series of one length, so that equal ones give equal formulas.
  Term member_variable(int count) {
    const Term member = count == 1 ? store_.constant(0) : store_.apply({Role::Member, count});
    model_.arithmetic.narrow(member, {0, count - 1});
    return member;
  }

  void add_party(int series) {
    const std::vector<int>& members = model_.series[series].members;
    const Event& event = events_[members[0]];
    const Term member = member_variable(static_cast<int>(members.size()));
    Party party = {member_of(model_, series, member, model_.coordinates(event.loops))};
    std::vector<int64_t> traits = {event.memory, party.self.executes.id(), event.facts.id(),
                                   event.loops.empty() ? -1 : event.loops.back()};
    for (size_t i = 0; i < event.indices.size(); ++i) {
      const Term index = party.self.indices[i];
      party.reach.push_back(
          {model_.arithmetic.range(index).low, model_.arithmetic.range(index + (event.footprint[i] - 1)).high});
      traits.insert(traits.end(), {index.id(), event.footprint[i]});
    }
    party.likeness = likenesses_.try_emplace(traits, likenesses_.size()).first->second;
    parties_.push_back(std::move(party));
  }

  // Shared memory belongs to one block, and only a remote access reaches it from another.
  const Rival& rival(Party& party, size_t loops_in_step, bool is_remote) {
    const auto [known, is_new] = party.rivals.try_emplace({loops_in_step, is_remote});
    if (!is_new) return known->second;
    const Event& event = events_[party.self.event];
    Coordinates at = party.self.at;
    if (!is_slot(event.memory) || is_remote) at.block = other(at.block);
    at.thread = other(at.thread);
    for (size_t level = loops_in_step; level < at.iterations.size(); ++level)
      at.iterations[level] = other(at.iterations[level]);
    return known->second = {member_of(model_, party.self.series, other(party.self.member), at),
                            placed_at(model_, event, at)(event.facts)};
  }

  static bool lie_apart(const Party& a, const Party& b) {
    for (size_t i = 0; i < a.reach.size(); ++i) {
      if (a.reach[i].high < b.reach[i].low || b.reach[i].high < a.reach[i].low) return true;
    }
    return false;
  }

  // Accesses of one thread are in program order, except copies and those that a warp makes as a whole.
  Formula may_conflict(const Instance& a, const Instance& b) const {
    const Event& first = events_[a.event];
    const Event& second = events_[b.event];
    std::vector<Formula> parts;
    for (size_t i = 0; i < a.indices.size(); ++i) {
      const Term gap = a.indices[i] - b.indices[i];
      const logic::Interval overlap = {1 - first.footprint[i], second.footprint[i] - 1};
      const logic::Interval possible = model_.arithmetic.range(gap);
      if (possible.high < overlap.low || possible.low > overlap.high) return store_.truth(false);
      parts.push_back(inside(gap, overlap));
    }
    if (a.length) parts.push_back(less(b.indices.back(), a.indices.back() + a.length));
    if (b.length) parts.push_back(less(a.indices.back(), b.indices.back() + b.length));
    if (first.rank || second.rank) parts.push_back(same(a.home, b.home));
    Formula one_agent = same(a.at.block, b.at.block);
    if (first.agent == ir::Agent::Thread && second.agent == ir::Agent::Thread && !symbol(first.memory).is_mbarrier) {
      one_agent = one_agent && same(a.at.thread, b.at.thread);
    } else if (a.event == b.event) {
      one_agent = one_agent && same_iterations(a, b, first.loops.size()) &&
                  (first.agent == ir::Agent::AnyLane ? equal(model_.warp(a.at.thread), model_.warp(b.at.thread))
                                                     : same(a.at.thread, b.at.thread));
    } else {
      one_agent = store_.truth(false);
    }
    parts.push_back(!one_agent);
    return store_.all(parts);
  }

  void races(Party& later) {
    const ir::SymbolId memory = events_[later.self.event].memory;
    seen_[memory].push_back(&later);
    store_.spend(seen_.size() / 4);
    for (const auto& [id, earlier] : seen_) {
      const bool overlay = id != memory && is_slot(id) && is_slot(memory) && share_bytes(symbol(id), symbol(memory));
      if (id != memory && !overlay) continue;
      store_.spend(earlier.size() * (1 + later.self.at.iterations.size()) / 4);
      for (Party* each : earlier) race(*each, later, overlay);
    }
  }

  void race(Party& earlier, const Party& later, bool overlay) {
    const Event& a = events_[earlier.self.event];
    const Event& b = events_[later.self.event];
    if (!overlay && ((a.only_loads && b.kind == EventKind::Read) || (b.only_loads && a.kind == EventKind::Read)))
      return;
    const bool agree = !overlay && a.kind == b.kind && a.kind != EventKind::Write;
    // Atomics agree within a block whatever their reach, and across blocks only if both reach that far.
    if (agree && (is_slot(a.memory) || (a.reach == ir::Reach::Device && b.reach == ir::Reach::Device))) return;
    // An mbarrier is initialised once, so `ready` orders that before each use. For its end, the direction matters.
    const bool is_mbarrier = symbol(a.memory).is_mbarrier, is_remote = a.rank || b.rank;
    const bool initialises_twice = is_mbarrier && !a.invalidates && !b.invalidates;
    if (initialises_twice && a.kind != b.kind) return;
    const auto is_fenced = [&](int Fences::*scope) {
      return !is_mbarrier && !is_remote && fenced(model_, earlier.self.first, later.self.first, scope);
    };

    // Where barriers order each block, position no longer matters, and like pairs have one obligation.
    const bool block_is_ordered = agree || is_fenced(&Fences::block);
    const bool needs_no_chain = block_is_ordered && (agree || !model_.orders_blocks());
    const bool is_evident = (block_is_ordered && is_slot(a.memory)) || (!overlay && lie_apart(earlier, later)) ||
                            (needs_no_chain && !across_blocks_.emplace(earlier.likeness, later.likeness).second);
    Formula goal = store_.truth(!is_evident);
    const size_t loops_in_step = is_slot(a.memory) && !is_mbarrier && !is_remote
                                     ? fenced_loops(model_, earlier.self.first, later.self.first, &Fences::block)
                                     : 0;
    if (!is_evident && !overlay) goal = may_conflict(later.self, rival(earlier, loops_in_step, is_remote).instance);
    if (goal.is_false()) {
      ++model_.evident_races;
      return;
    }
    const Coordinates& here = later.self.at;
    const auto& [second, rival_facts] = rival(earlier, loops_in_step, is_remote);
    Formula in_order = store_.truth(block_is_ordered);
    if (!block_is_ordered && !overlay && is_fenced(&Fences::warp)) {
      in_order = equal(model_.warp(here.thread), model_.warp(second.at.thread));
    }
    Obligation& obligation =
        add(needs_no_chain || initialises_twice ? Form::Plain
            : overlay                           ? Form::Overlay
                                                : Form::Race,
            initialises_twice ? Property::Barrier : Property::Race, later.self,
            initialises_twice ? "each cell of " + quoted(b.memory) + " is initialised once"
            : overlay
                ? "a barrier separates " + quoted(b.memory) + " from " + quoted(a.memory) + ", which has the same bytes"
                : "the two accesses to " + quoted(b.memory) + " are ordered, or touch different cells",
            store_.all({goal, second.executes, !(in_order && same(here.block, second.at.block))}));
    obligation.of_hint = obligation.of_hint || model_.memory.contains(a.memory);
    obligation.facts = b.facts && rival_facts;
    obligation.subjects.push_back(second);
  }

  // An access out of bounds is a fault of its own, so the cell exists.
  void ready(int index) {
    const Event& event = events_[index];
    Instance self = own(index);
    Formula goal = store_.truth(true);
    if (event.pitch) {
      const Term line = member_variable(event.lines);
      self.indices[0] = self.indices[0] + line * event.pitch;
      goal = below(line, store_.constant(event.lines));
    }
    std::vector<Term> cell = self.indices;
    for (size_t i = 0; i < cell.size(); ++i) {
      if (event.footprint[i] > 1) cell[i] = cell[i] + cell_variable(model_, i);
      goal = goal && below(cell[i], model_.extents[event.memory][i]);
    }
    add(Form::Ready, Property::Ready, self,
        symbol(event.memory).is_mbarrier ? quoted(event.memory) + " is initialised before this use"
                                         : "each cell of " + quoted(event.memory) + " is written before this read",
        goal && covers(model_, self, cell))
        .cell = cell;
  }

  void copy_finishes(int index) {
    add(Form::Copy, Property::Allocated, own(index),
        std::string(events_[index].queue == ir::Queue::Products ? "the product" : "the copy") +
            " is waited for before " + quoted(events_[index].memory) + " ends",
        store_.truth(true));
  }

  void coverage(ir::SymbolId id) {
    Obligation obligation = {
        Form::Coverage,     Property::Coverage, symbol(id).span, id, "every element of " + quoted(id) + " is written",
        store_.truth(true), store_.truth(true)};
    for (const Term extent : model_.extents[id]) {
      obligation.cell.push_back(cell_variable(model_, obligation.cell.size()));
      obligation.goal = obligation.goal && below(obligation.cell.back(), extent);
    }
    model_.obligations.push_back(std::move(obligation));
  }

  Model& model_;
  logic::Store& store_;
  const std::vector<Event>& events_;
  std::vector<Party> parties_;  // by series
  std::map<ir::SymbolId, std::vector<Party*>> seen_;
  std::map<std::vector<int64_t>, int> likenesses_;
  std::set<std::pair<int, int>> across_blocks_;
};

}  // namespace

void add_relations(Model& model) { Relations(model).derive(); }

}  // namespace kv::checker
