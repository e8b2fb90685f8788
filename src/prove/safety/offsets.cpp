#include "prove/safety/offsets.hpp"

#include <algorithm>

#include "checker/logic/traversal.hpp"
#include "prove/safety/recurrences.hpp"

namespace kv::prover {

using logic::Atom;
using logic::Role;
using logic::Term;

namespace {

struct Order {
  logic::Function buffer;
  size_t dimension = 0;
  bool falls = false;
  bool operator==(const Order&) const = default;
};

// The one dimension in which the two reads differ, if there is one.
std::optional<size_t> sole_difference(Atom a, Atom b, const std::function<bool(Term, Term)>& agree) {
  std::optional<size_t> found;
  if (!a->has_role(Role::Argument) || !b->applies(a->function) || a->args.size() != b->args.size()) return found;
  for (size_t i = 0; i < a->args.size(); ++i) {
    if (agree(a->args[i], b->args[i])) continue;
    if (found) return std::nullopt;
    found = i;
  }
  return found;
}

// What the quantified clauses may demand not to be negative.
std::vector<Term> demands_on_contents(const checker::Model& model) {
  std::vector<Term> found;
  for (const checker::Axiom& axiom : model.axioms) {
    if (!axiom.is_of_contract() || axiom.variables.empty()) continue;
    for (const logic::Formula each : inequalities_of(axiom.body)) found.push_back(each.nonnegative_term());
  }
  return found;
}

void add_orders(Term term, std::vector<Order>& found) {
  for (const auto& [more, weight] : term->summands) {
    for (const auto& [less, other_weight] : term->summands) {
      if (weight != 1 || other_weight != -1 || more->factors.size() > 1 || less->factors.size() > 1) continue;
      const Atom high = more->factors[0], low = less->factors[0];
      const std::optional<size_t> dimension = sole_difference(high, low, std::equal_to<>());
      const Term step = dimension ? high->args[*dimension] - low->args[*dimension] : Term();
      if (dimension && step.is_constant() && abs(step->constant) == 1)
        found.push_back({high->function, *dimension, step->constant < 0});
    }
  }
}

std::vector<Order> orders_in(const checker::Model& model) {
  std::vector<Order> found;
  for (const Term demand : demands_on_contents(model)) add_orders(demand, found);
  return found;
}

Term crossing_of(Atom read, size_t dimension, bool falls, Term from, Term to, Term value) {
  std::vector<Term> args = {from, to, value};
  for (size_t i = 0; i < read->args.size(); ++i) {
    if (i != dimension) args.push_back(read->args[i]);
  }
  return read->store->apply({Role::Crossing, read->function.owner, static_cast<int>(2 * dimension) + (falls ? 1 : 0)},
                            std::move(args));
}

}  // namespace

std::vector<Term> broken_orders(const checker::Model& model, const checker::Obligation& obligation,
                                const std::vector<Atom>& atoms, solver::Valuation& point) {
  const std::vector<Order> orders = orders_in(model);
  if (orders.empty()) return {};
  // Not those that instances of the clause bring in, for there is no end to them.
  std::vector<Atom> reads;
  logic::AtomWalk note([&](Atom atom) {
    if (atom->has_role(Role::Argument) && !atom->args.empty() && std::ranges::count(atoms, atom) > 0)
      reads.push_back(atom);
    return true;
  });
  note(obligation.goal);
  note(obligation.facts);
  for (const checker::Axiom& axiom : model.axioms) {
    if (axiom.variables.empty()) note(axiom.body);
  }
  std::vector<Term> found;
  for (const Order& order : orders) {
    for (const Atom first : reads) {
      for (const Atom second : reads) {
        const auto agree = [&](Term a, Term b) { return point.linear(a) == point.linear(b); };
        if (!first->applies(order.buffer) || sole_difference(first, second, agree) != order.dimension) continue;
        const Term from = first->args[order.dimension], to = second->args[order.dimension];
        const Integer rise = point.linear(second) - point.linear(first);
        const Term extent = model.extents[order.buffer.owner][order.dimension];
        const bool is_inside =
            point.linear(from) >= 0 && point.linear(from) < point.linear(to) && point.linear(to) < point.linear(extent);
        if (is_inside && !(to - from).is_constant() && (order.falls ? rise > 0 : rise < 0))
          found.push_back(crossing_of(first, order.dimension, !order.falls, from, to, model.store->term(first)));
      }
    }
  }
  return found;
}

Term place_of_value(const checker::Model& model, Atom read, size_t dimension, Term value) {
  return crossing_of(read, dimension, false, model.store->constant(0),
                     model.extents[read->function.owner][dimension] - 1, value);
}

std::vector<Term> contract_bounds(const checker::Model& model, const logic::Function& buffer, int sign) {
  std::vector<Term> found;
  for (const Term demand : demands_on_contents(model)) {
    for (const auto& [monomial, coefficient] : demand->summands) {
      if (coefficient != -sign || monomial->factors.size() > 1 || !monomial->factors[0]->applies(buffer)) continue;
      const Term bound = demand * sign + model.store->term(monomial->factors[0]);
      if (is_of_launch(bound)) found.push_back(bound);
    }
  }
  return found;
}

bool is_of_launch(Term term) {
  return !logic::contains(term, [](Atom atom) {
    return atom->kind == logic::AtomKind::Apply && (!atom->has_role(Role::Argument) || !atom->args.empty());
  });
}

}  // namespace kv::prover
