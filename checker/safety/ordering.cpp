#include "checker/safety/ordering.hpp"

#include <algorithm>

namespace kv::checker {

using Form = Obligation::Form;
using logic::BadStep;

namespace {

// Program order: by the iterations of the loops that the two share, then by position.
Formula precedes(const Model& model, const Instance& a, const Instance& b) {
  Formula result = model.store->truth(a.event < b.event);
  for (size_t level = common_loops(model.events[a.event], model.events[b.event]); level-- > 0;) {
    const Term first = a.at.iterations[level];
    const Term second = b.at.iterations[level];
    result = result.is_true() ? at_most(first, second) : less(first, second) || (at_most(first, second) && result);
  }
  return result;
}

Formula completes(const Model& model, const Instance& wait, const Instance& copy) {
  return wait.executes && precedes(model, copy, wait) && less(copy.group, wait.group);
}

// Takes a premise's operands in turn.
class Operands {
 public:
  Operands(const Model& model, const logic::Step& step) : model_(model), step_(step) {}

  size_t index(size_t limit) { return step_.index(numbers_++, limit); }
  bool has_index() const { return numbers_ < step_.numbers.size(); }

  std::vector<Term> terms(size_t count) {
    if (count > step_.terms.size() - terms_) throw BadStep("too few terms");
    const auto first = step_.terms.begin() + static_cast<ptrdiff_t>(terms_);
    terms_ += count;
    return {first, first + static_cast<ptrdiff_t>(count)};
  }

  Triple triple() {
    const std::vector<Term> three = terms(3);
    return {three[0], three[1], three[2]};
  }

  // An event of one of the kinds and its iterations, in the given thread.
  Instance instance_in(const Coordinates& thread, std::initializer_list<EventKind> kinds) {
    const size_t event = index(model_.events.size());
    if (std::ranges::count(kinds, model_.events[event].kind) == 0) throw BadStep("the event is of the wrong kind");
    return instance(model_, static_cast<int>(event),
                    {thread.block, thread.thread, terms(model_.events[event].loops.size())});
  }

  Formula finish(Formula result) const {
    step_.expect(0, numbers_, terms_);
    return result;
  }

 private:
  const Model& model_;
  const logic::Step& step_;
  size_t numbers_ = 0, terms_ = 0;
};

// `first` is over before `second` starts: by a wait if it is a copy, and then by a barrier or in the thread itself.
// A thread passes a barrier only when its whole block or warp has arrived, so one thread's word for it is enough.
Formula ordered(const Model& model, const Instance& first, const Instance& second, bool overlay, Operands& operands) {
  Formula result = same(first.at.block, second.at.block);
  Instance end = first;
  if (first.group) {
    end = operands.instance_in(first.at, {EventKind::Wait});
    result = result && completes(model, end, first);
  }
  if (!operands.has_index()) {
    if (overlay || model.events[first.event].by_warp || model.events[second.event].by_warp) {
      throw BadStep("these accesses need a barrier");
    }
    return result && same(first.at.thread, second.at.thread) && precedes(model, end, second);
  }
  const Instance barrier = operands.instance_in(second.at, {EventKind::BlockBarrier, EventKind::WarpBarrier});
  if (model.events[barrier.event].kind == EventKind::WarpBarrier) {
    if (overlay) throw BadStep("slots that share bytes need a block barrier");
    result = result && equal(model.warp(first.at.thread), model.warp(second.at.thread));
  }
  return model.store->all({result, barrier.executes, precedes(model, end, barrier), precedes(model, barrier, second)});
}

Formula axiom(const Model& model, const Obligation& obligation, Operands& operands) {
  const Axiom& chosen = model.axioms[operands.index(std::min(obligation.axiom_count, model.axioms.size()))];
  if (chosen.needs_termination && obligation.form != Form::Coverage) throw BadStep("termination is not assumed here");
  const std::vector<Term> values = operands.terms(chosen.variables.size());
  logic::Substitution substitution;
  for (size_t i = 0; i < values.size(); ++i) substitution.bind(chosen.variables[i], values[i]);
  return substitution(chosen.body);
}

Formula range(const Model& model, Operands& operands) {
  const Term application = operands.terms(1)[0];
  const logic::Atom atom = application.as_atom();
  if (atom == nullptr || atom->kind != logic::AtomKind::Apply) throw BadStep("`range` needs an application");
  return inside(application, model.arithmetic.declared(atom->name));
}

Formula unordered(const Model& model, const Obligation& obligation, Operands& operands) {
  const size_t first = operands.index(2);
  return !ordered(model, obligation.subjects[first], obligation.subjects[1 - first], obligation.form == Form::Overlay,
                  operands);
}

Formula unwritten(const Model& model, const Obligation& obligation, Operands& operands) {
  const Triple block = operands.triple();
  const Instance writer = operands.instance_in({block, operands.triple()}, {EventKind::Write});
  const Event& event = model.events[writer.event];
  if (event.memory != obligation.symbol) throw BadStep("the writer writes something else");
  const Formula writes = writer.executes && covers(model, writer, obligation.cell);
  if (obligation.form == Form::Coverage) return !writes;
  const Instance& reader = obligation.subjects[0];
  if (event.allocation.id != model.events[reader.event].allocation.id) throw BadStep("the allocations differ");
  return !(writes && same_iterations(writer, reader, event.allocation.depth) &&
           ordered(model, writer, reader, false, operands));
}

Formula unfinished(const Model& model, const Obligation& obligation, Operands& operands) {
  const Instance& copy = obligation.subjects[0];
  const Allocation allocation = model.events[copy.event].allocation;
  const Instance wait = operands.instance_in(copy.at, {EventKind::Wait});
  if (std::ranges::count(model.events[wait.event].live, allocation.id) == 0) throw BadStep("the slot has ended");
  return !(completes(model, wait, copy) && same_iterations(wait, copy, allocation.depth));
}

}  // namespace

std::vector<Term> Coordinates::flat() const {
  std::vector<Term> all(block.begin(), block.end());
  all.insert(all.end(), thread.begin(), thread.end());
  all.insert(all.end(), iterations.begin(), iterations.end());
  return all;
}

Coordinates Model::coordinates(const std::vector<int>& enclosing_loops) const {
  Coordinates at = self;
  for (const int loop : enclosing_loops) at.iterations.push_back(loops[loop].iteration);
  return at;
}

logic::Substitution placed_at(const Model& model, const Event& event, const Coordinates& at) {
  const std::vector<Term> variables = model.coordinates(event.loops).flat();
  const std::vector<Term> values = at.flat();
  logic::Substitution substitution;
  for (size_t i = 0; i < variables.size(); ++i) substitution.bind(variables[i], values[i]);
  return substitution;
}

Instance instance(const Model& model, int event, const Coordinates& at) {
  const Event& source = model.events[event];
  logic::Substitution place = placed_at(model, source, at);
  Instance result = {event, at, place(model.domain) && place(source.guard), place(source.indices)};
  for (size_t axis = 0; axis < 3; ++axis) {
    result.at.block[axis] = place(model.self.block[axis]);
    result.at.thread[axis] = place(model.self.thread[axis]);
  }
  if (source.group) result.group = place(source.group);
  return result;
}

size_t common_loops(const Event& a, const Event& b) {
  return static_cast<size_t>(std::ranges::mismatch(a.loops, b.loops).in1 - a.loops.begin());
}

Formula same(const Triple& a, const Triple& b) {
  Formula result = a[0]->store->truth(true);
  for (size_t axis = 0; axis < 3; ++axis) {
    if (a[axis] != b[axis]) result = result && equal(a[axis], b[axis]);
  }
  return result;
}

Formula same_iterations(const Instance& a, const Instance& b, size_t depth) {
  Formula result = a.executes->store->truth(true);
  for (size_t level = 0; level < depth; ++level)
    result = result && equal(a.at.iterations[level], b.at.iterations[level]);
  return result;
}

Formula covers(const Model& model, const Instance& access, const std::vector<Term>& cell) {
  Formula result = model.store->truth(true);
  for (size_t i = 0; i < cell.size(); ++i) {
    result =
        result && below(cell[i] - access.indices[i], model.store->constant(model.events[access.event].footprint[i]));
  }
  return result;
}

// In the same iteration the barrier lies between the two. Across iterations of a loop it comes early in the later
// one, or late in the earlier one, which the second thread has been through as well.
bool fenced(const Model& model, int a, int b, int Fences::*scope) {
  const auto one_way = [&](int first, int second) {
    const Event& later = model.events[second];
    const int passed = later.last_barrier.*scope;
    if (model.events[first].group || (first <= second && passed < first)) return false;
    const auto shared = static_cast<ptrdiff_t>(common_loops(model.events[first], later));
    return std::all_of(later.loops.begin(), later.loops.begin() + shared, [&](int loop) {
      return passed >= model.loops[loop].first_event || model.loops[loop].closing_barrier.*scope > first;
    });
  };
  return one_way(a, b) && one_way(b, a);
}

bool Ledger::needs_proof(const Obligation& obligation) const {
  return !obligation.goal.is_false() &&
         !refuted_.contains({obligation.goal.id(), obligation.facts.id(), obligation.axiom_count});
}

void Ledger::record(const Obligation& obligation, const logic::Proof& proof) {
  const auto is_particular = [](const logic::Step& step) {
    return step.rule == "unordered" || step.rule == "unwritten" || step.rule == "unfinished";
  };
  if (obligation.form == Form::Coverage || std::ranges::any_of(proof, is_particular)) return;
  refuted_.insert({obligation.goal.id(), obligation.facts.id(), obligation.axiom_count});
}

Formula premise(const Model& model, const Obligation& obligation, const logic::Step& step) {
  Operands operands(model, step);
  const auto is = [&](const char* rule, std::initializer_list<Form> forms = {}) {
    return step.rule == rule && (forms.size() == 0 || std::ranges::count(forms, obligation.form) > 0);
  };
  if (is("goal")) return operands.finish(obligation.goal);
  if (is("facts")) return operands.finish(obligation.facts);
  if (is("axiom")) return operands.finish(axiom(model, obligation, operands));
  if (is("range")) return operands.finish(range(model, operands));
  if (is("unordered", {Form::Race, Form::Overlay})) return operands.finish(unordered(model, obligation, operands));
  if (is("unwritten", {Form::Ready, Form::Coverage})) return operands.finish(unwritten(model, obligation, operands));
  if (is("unfinished", {Form::Copy})) return operands.finish(unfinished(model, obligation, operands));
  throw BadStep("no such rule applies to this obligation");
}

}  // namespace kv::checker
