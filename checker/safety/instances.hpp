// Events at given coordinates, and what can be said of one or two of them.
#pragma once

#include "checker/logic/traversal.hpp"
#include "checker/safety/model.hpp"

namespace kv::checker {

// Takes the variables of the event to the coordinates.
logic::Substitution placed_at(const Model& model, const Event& event, const Coordinates& at);
Instance instance(const Model& model, int event, const Coordinates& at);
Instance member_of(const Model& model, int series, Term member, const Coordinates& at);

size_t common_loops(const Event& a, const Event& b);
Formula same(const Triple& a, const Triple& b);
Formula same_iterations(const Instance& a, const Instance& b, size_t depth);

// The access covers the cell.
Formula covers(const Model& model, const Instance& access, const std::vector<Term>& cell);

// The thread belongs to the team of a barrier or collective in its own block.
Formula in_team(const Model& model, const Instance& meeting, const Triple& thread);

}  // namespace kv::checker
