#include "checker/safety/instances.hpp"

#include <algorithm>

#include "checker/logic/step.hpp"
#include "checker/safety/rings.hpp"

namespace kv::checker {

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
  Instance result = {event, event, event, at, place(model.domain) && place(source.guard), place(source.indices)};
  for (size_t axis = 0; axis < 3; ++axis) {
    result.at.block[axis] = place(model.self.block[axis]);
    result.at.thread[axis] = place(model.self.thread[axis]);
  }
  if (source.group) result.group = place(source.group);
  if (source.length) result.length = place(source.length);
  result.home = source.rank ? block_of_rank(model, result.at.block, place(source.rank)) : result.at.block;
  return result;
}

Instance member_of(const Model& model, int series, Term member, const Coordinates& at) {
  const Series& source = model.series[series];
  Instance result = instance(model, source.members[0], at);
  result.first = source.first;
  result.last = source.last;
  result.series = series;
  result.member = member;
  const Event& event = model.events[result.event];
  if (source.guard != event.guard) result.executes = placed_at(model, event, at)(model.domain && source.guard);
  result.executes = result.executes && below(member, model.store->constant(source.members.size()));
  const std::vector<Term> stride = event.pitch ? placed_at(model, event, at)(source.stride) : source.stride;
  for (size_t i = 0; i < stride.size(); ++i) result.indices[i] = result.indices[i] + member * stride[i];
  return result;
}

Term other_copy(Model& model, Term variable) {
  if (variable.is_constant()) return variable;
  const Term copy = model.store->apply(variable.as_atom()->function.as(logic::Copy::Other));
  model.arithmetic.narrow(copy, model.arithmetic.range(variable));
  return copy;
}

// A statement makes its own events before those inside it, so the keys are in order.
int event_with(const Model& model, Event::Key key) {
  const auto found = std::ranges::lower_bound(model.events, key, {}, &Event::key);
  if (found == model.events.end() || found->key != key) throw logic::BadStep("there is no such event");
  return static_cast<int>(found - model.events.begin());
}

Instance instance_of(const Model& model, Term reached) {
  const logic::Atom atom = reached.as_atom();
  if (atom == nullptr || !atom->has_role(Role::Reached)) throw logic::BadStep("the term names no instance");
  const int event = event_with(model, {atom->function.owner, atom->function.index});
  Coordinates at = model.coordinates(model.events[event].loops);
  if (model.arguments(at).size() != atom->args.size()) throw logic::BadStep("the term names no instance");
  auto next = atom->args.begin();
  const auto fill = [&](auto& axes) {
    for (Term& axis : axes) axis = axis.is_constant() ? axis : *next++;
  };
  fill(at.block);
  fill(at.thread);
  fill(at.iterations);
  return instance(model, event, at);
}

Term progress_of(const Model& model, const Instance& instance) {
  const Event::Key key = model.events[instance.event].key;
  return model.store->apply({Role::Reached, key.statement, key.ordinal}, model.arguments(instance.at));
}

Formula has_happened(const Model& model, const Instance& instance) {
  return nonnegative(progress_of(model, instance) - 1);
}

Formula in_program_order(const Model& model, const Instance& a, const Instance& b) {
  Formula result = model.store->truth(a.last < b.first);
  for (size_t level = common_loops(model.events[a.event], model.events[b.event]); level-- > 0;) {
    const Term first = a.at.iterations[level];
    const Term second = b.at.iterations[level];
    result = result.is_true() ? at_most(first, second) : less(first, second) || (at_most(first, second) && result);
  }
  return result;
}

Formula follows_in_thread(const Model& model, const Instance& a, const Instance& b) {
  return model.store->all(
      {same(a.at.block, b.at.block), same(a.at.thread, b.at.thread), in_program_order(model, a, b)});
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

Formula same(const std::vector<Term>& a, const std::vector<Term>& b) {
  Formula result = a[0]->store->truth(true);
  for (size_t i = 0; i < a.size(); ++i) result = result && equal(a[i], b[i]);
  return result;
}

Formula same_iterations(const Instance& a, const Instance& b, size_t depth) {
  Formula result = a.executes->store->truth(true);
  for (size_t level = 0; level < depth; ++level) {
    result = result && equal(a.at.iterations[level], b.at.iterations[level]);
  }
  return result;
}

Formula meet_in(const Model& model, int barrier, const Triple& one, const Triple& other) {
  if (model.events[barrier].team.spans_cluster) return in_one_cluster(model, one, other);
  return model.events[barrier].team.spans_grid ? model.store->truth(true) : same(one, other);
}

Formula differ(const Instance& a, const Instance& b) {
  return a.event == b.event ? !same(a.at.flat(), b.at.flat()) : a.executes->store->truth(true);
}

std::vector<int> events_of(const Model& model, ir::SymbolId memory, EventKind kind) {
  model.store->spend(model.events.size() / 4);
  std::vector<int> found;
  for (int i = 0; i < std::ssize(model.events); ++i) {
    if (model.events[i].memory == memory && model.events[i].kind == kind) found.push_back(i);
  }
  return found;
}

Instance own_instance(const Model& model, int event) {
  return instance(model, event, model.coordinates(model.events[event].loops));
}

Formula covers(const Model& model, const Instance& access, const std::vector<Term>& cell) {
  const std::vector<int64_t>& footprint = model.events[access.event].footprint;
  Formula result = model.store->truth(true);
  for (size_t i = 0; i < cell.size(); ++i) {
    const bool is_measured = access.length && i + 1 == cell.size();
    result =
        result && below(cell[i] - access.indices[i], is_measured ? access.length : model.store->constant(footprint[i]));
  }
  return result;
}

Formula in_team(const Model& model, const Instance& meeting, const Triple& thread) {
  const Event& event = model.events[meeting.event];
  if (event.team.scope == ir::Scope::Block) return model.store->truth(true);
  logic::Substitution place = placed_at(model, event, meeting.at);
  if (event.team.first)
    return below(model.thread_id(thread) - place(event.team.first), model.store->constant(event.team.width));
  place.bind(model.mate, model.lane(thread));
  return equal(model.warp(thread), model.warp(meeting.at.thread)) && place(event.team.has_mate);
}

}  // namespace kv::checker
