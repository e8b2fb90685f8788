// Events at given coordinates, and what can be said of one or two of them.
#pragma once

#include "checker/logic/traversal.hpp"
#include "checker/safety/model.hpp"

namespace kv::checker {

// Takes the variables of the event to the coordinates.
logic::Substitution placed_at(const Model& model, const Event& event, const Coordinates& at);
Instance instance(const Model& model, int event, const Coordinates& at);
Instance member_of(const Model& model, int series, Term member, const Coordinates& at);

// A second variable with the same range, or the same constant.
Term other_copy(Model& model, Term variable);

// Both throw logic::BadStep if there is no such event.
int event_with(const Model& model, Event::Key key);
Instance instance_of(const Model& model, Term reached);  // from an application of Role::Reached

// The application of Role::Reached to the instance, and that it is set.
Term progress_of(const Model& model, const Instance& instance);
Formula has_happened(const Model& model, const Instance& instance);

// By the iterations of the loops that the two share, then by position. It orders the actions of one thread only.
Formula in_program_order(const Model& model, const Instance& a, const Instance& b);
Formula follows_in_thread(const Model& model, const Instance& a, const Instance& b);

size_t common_loops(const Event& a, const Event& b);
Formula same(const Triple& a, const Triple& b);
Formula same(const std::vector<Term>& a, const std::vector<Term>& b);  // of one length, which is not 0
Formula same_iterations(const Instance& a, const Instance& b, size_t depth);

// Threads of these two blocks can meet at the barrier.
Formula meet_in(const Model& model, int barrier, const Triple& one, const Triple& other);

// Two instances, and not one twice.
Formula differ(const Instance& a, const Instance& b);

std::vector<int> events_of(const Model& model, ir::SymbolId memory, EventKind kind);
Instance own_instance(const Model& model, int event);

// The access covers the cell.
Formula covers(const Model& model, const Instance& access, const std::vector<Term>& cell);

// The thread belongs to the team of a barrier or collective in its own block.
Formula in_team(const Model& model, const Instance& meeting, const Triple& thread);

}  // namespace kv::checker
