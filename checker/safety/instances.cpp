#include "checker/safety/instances.hpp"

#include <algorithm>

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
  for (size_t level = 0; level < depth; ++level) {
    result = result && equal(a.at.iterations[level], b.at.iterations[level]);
  }
  return result;
}

Formula covers(const Model& model, const Instance& access, const std::vector<Term>& cell) {
  const std::vector<int64_t>& footprint = model.events[access.event].footprint;
  Formula result = model.store->truth(true);
  for (size_t i = 0; i < cell.size(); ++i) {
    result = result && below(cell[i] - access.indices[i], model.store->constant(footprint[i]));
  }
  return result;
}

Formula in_team(const Model& model, const Instance& meeting, const Triple& thread) {
  const Event& event = model.events[meeting.event];
  if (event.team.scope == ir::Scope::Block) return model.store->truth(true);
  logic::Substitution place = placed_at(model, event, meeting.at);
  place.bind(model.mate, model.lane(thread));
  return equal(model.warp(thread), model.warp(meeting.at.thread)) && place(event.team.has_mate);
}

}  // namespace kv::checker
