// The obligations that relate instances: barriers, races, readiness, copies and coverage.
#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/safety/execution.hpp"
#include "checker/safety/ordering.hpp"

namespace kv::checker {
namespace {

using Kind = EventKind;

class Relations {
 public:
  explicit Relations(Model& model) : model_(model), store_(*model.store), events_(model.events) {
    for (int i = 0; i < static_cast<int>(events_.size()); ++i) {
      selves_.push_back(instance(model, i, model.coordinates(events_[i].loops)));
    }
    rivals_.resize(events_.size());
  }

  void derive() {
    std::vector<int> accesses;
    for (int i = 0; i < static_cast<int>(events_.size()); ++i) {
      const Event& event = events_[i];
      if (event.kind == Kind::Wait) continue;
      if (event.memory < 0) {
        barrier(i);
        continue;
      }
      const bool starts_undefined = is_slot(event.memory) || symbol(event.memory).direction == ir::Direction::Out;
      if (event.kind != Kind::Write && starts_undefined) ready(i);
      if (event.kind == Kind::Write && event.group) copy_finishes(i);
      if (event.kind == Kind::Materialize) continue;
      accesses.push_back(i);
      store_.spend(accesses.size());
      for (const int earlier : accesses) race(earlier, i);
    }
    for (ir::SymbolId id = 0; id < static_cast<int>(model_.kernel->symbols.size()); ++id) {
      if (symbol(id).space == ir::Space::Buffer && symbol(id).direction == ir::Direction::Out) coverage(id);
    }
  }

 private:
  using Form = Obligation::Form;
  struct Rival {
    Instance instance;
    Formula facts;
  };

  const ir::Symbol& symbol(ir::SymbolId id) const { return model_.kernel->symbols[id]; }
  bool is_slot(ir::SymbolId id) const { return symbol(id).space == ir::Space::Slot; }
  std::string quoted(ir::SymbolId id) const { return "`" + symbol(id).name + "`"; }

  Term other(Term variable) const {
    if (variable.is_constant()) return variable;
    const Term copy = store_.apply(variable.as_atom()->name + "'");
    model_.arithmetic.narrow(copy, model_.arithmetic.range(variable));
    return copy;
  }
  Triple other(const Triple& axes) const { return {other(axes[0]), other(axes[1]), other(axes[2])}; }

  // The event in a second thread and iteration. Shared memory belongs to one block.
  const Rival& rival(int index) {
    if (!rivals_[index]) {
      const Event& event = events_[index];
      Coordinates at = selves_[index].at;
      if (!is_slot(event.memory)) at.block = other(at.block);
      at.thread = other(at.thread);
      for (Term& iteration : at.iterations) iteration = other(iteration);
      rivals_[index] = {instance(model_, index, at), placed_at(model_, event, at)(event.facts)};
    }
    return *rivals_[index];
  }

  void add(Form form, Property property, int index, std::string claim, Formula goal, std::vector<Term> cell = {}) {
    const Event& event = events_[index];
    model_.obligations.push_back({.form = form,
                                  .property = property,
                                  .span = event.span,
                                  .symbol = event.memory,
                                  .claim = std::move(claim),
                                  .goal = selves_[index].executes && goal,
                                  .facts = event.facts,
                                  .subjects = {selves_[index]},
                                  .cell = std::move(cell)});
  }

  void barrier(int index) {
    const Event& event = events_[index];
    const Instance& self = selves_[index];
    const Coordinates at = {self.at.block, other(self.at.thread), self.at.iterations};
    logic::Substitution in_other = placed_at(model_, event, at);
    Formula agrees = in_other(event.guard);
    for (const Term operand : event.indices) agrees = agrees && equal(operand, in_other(operand));
    Formula disagrees = in_other(model_.domain) && !agrees;
    if (event.kind == Kind::BlockBarrier) {
      return add(Form::Plain, Property::Barrier, index, "all threads of the block reach this barrier", disagrees);
    }
    const Term warp = model_.warp(self.at.thread);
    disagrees = disagrees && equal(warp, model_.warp(at.thread));
    add(Form::Plain, Property::Barrier, index, "all lanes of the warp get here together", disagrees);
    if (event.kind != Kind::Collective) return;
    add(Form::Plain, Property::Barrier, index, "the warp has 32 lanes",
        model_.arithmetic.less(model_.thread_count(), (warp + 1) * ir::kWarpSize));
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
    Formula one_agent = same(a.at.block, b.at.block);
    if (!first.group && !second.group && !first.by_warp && !second.by_warp) {
      one_agent = one_agent && same(a.at.thread, b.at.thread);
    } else if (a.event == b.event) {
      one_agent =
          one_agent && same_iterations(a, b, first.loops.size()) &&
          (first.by_warp ? equal(model_.warp(a.at.thread), model_.warp(b.at.thread)) : same(a.at.thread, b.at.thread));
    } else {
      one_agent = store_.truth(false);
    }
    parts.push_back(!one_agent);
    return store_.all(parts);
  }

  void race(int earlier, int later) {
    const Event& a = events_[earlier];
    const Event& b = events_[later];
    const bool overlay = a.memory != b.memory;
    if (overlay && !(is_slot(a.memory) && is_slot(b.memory) && ir::share_bytes(symbol(a.memory), symbol(b.memory))))
      return;
    if (!overlay && a.kind == b.kind && a.kind != Kind::Write) return;

    const bool block_is_ordered = fenced(model_, earlier, later, &Fences::block);
    Formula goal = store_.truth(!block_is_ordered || !is_slot(a.memory));
    if (!goal.is_false() && !overlay) goal = may_conflict(selves_[later], rival(earlier).instance);
    if (goal.is_false()) {
      ++model_.evident_races;
      return;
    }
    const Coordinates& here = selves_[later].at;
    const Instance& second = rival(earlier).instance;
    Formula in_order = store_.truth(block_is_ordered);
    if (!block_is_ordered && !overlay && fenced(model_, earlier, later, &Fences::warp)) {
      in_order = equal(model_.warp(here.thread), model_.warp(second.at.thread));
    }
    goal = store_.all({goal, second.executes, !(in_order && same(here.block, second.at.block))});
    add(overlay ? Form::Overlay : Form::Race, Property::Race, later,
        overlay ? "a barrier separates " + quoted(b.memory) + " from " + quoted(a.memory) + ", which has the same bytes"
                : "the two accesses to " + quoted(b.memory) + " are ordered, or touch different cells",
        goal);
    model_.obligations.back().facts = b.facts && rival(earlier).facts;
    model_.obligations.back().subjects.push_back(second);
  }

  Term cell_variable(size_t dimension) const { return store_.apply("cell" + std::to_string(dimension)); }

  // An access out of bounds is a fault of its own, so the cell exists.
  void ready(int index) {
    const Event& event = events_[index];
    std::vector<Term> cell = event.indices;
    Formula goal = store_.truth(true);
    for (size_t i = 0; i < cell.size(); ++i) {
      if (event.footprint[i] > 1) cell[i] = cell[i] + cell_variable(i);
      goal = goal && below(cell[i], model_.extents[event.memory][i]);
    }
    add(Form::Ready, Property::Ready, index, "each cell of " + quoted(event.memory) + " is written before this read",
        goal && covers(model_, selves_[index], cell), cell);
  }

  void copy_finishes(int index) {
    add(Form::Copy, Property::Allocated, index,
        "the copy is waited for before " + quoted(events_[index].memory) + " ends", store_.truth(true));
  }

  void coverage(ir::SymbolId id) {
    Obligation obligation = {
        Form::Coverage,     Property::Coverage, symbol(id).span, id, "every element of " + quoted(id) + " is written",
        store_.truth(true), store_.truth(true)};
    for (const Term extent : model_.extents[id]) {
      obligation.cell.push_back(cell_variable(obligation.cell.size()));
      obligation.goal = obligation.goal && below(obligation.cell.back(), extent);
    }
    model_.obligations.push_back(std::move(obligation));
  }

  Model& model_;
  logic::Store& store_;
  const std::vector<Event>& events_;
  std::vector<Instance> selves_;
  std::vector<std::optional<Rival>> rivals_;
};

}  // namespace

std::map<Property, int> Model::obligation_counts() const {
  std::map<Property, int> counts;
  if (evident_races > 0) counts[Property::Race] = evident_races;
  for (const Obligation& obligation : obligations) ++counts[obligation.property];
  return counts;
}

Model derive(const ir::Kernel& kernel, logic::Store& store, const HintSource& hints) {
  Model model = Execution(kernel, store, hints).run();
  if (!std::ranges::all_of(model.loops, &Loop::uniformity_holds)) {
    throw BadHint("a value that is called uniform depends on the thread");
  }
  Relations(model).derive();
  return model;
}

}  // namespace kv::checker
