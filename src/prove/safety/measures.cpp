// Guesses why a loop ends, from what it tests.
#include <set>

#include "checker/logic/traversal.hpp"
#include "prove/safety/candidate.hpp"
#include "prove/safety/recurrences.hpp"

namespace kv::prover {

using logic::Atom;
using logic::Formula;
using logic::Role;
using logic::Term;

namespace {

void add_inequalities(Formula formula, std::set<int>& seen, std::vector<Formula>& found) {
  if (!seen.insert(formula.id()).second) return;
  if (formula.is_inequality()) found.push_back(formula);
  for (const Formula part : formula->parts) add_inequalities(formula.negated() ? !part : part, seen, found);
}

}  // namespace

std::vector<Formula> inequalities_of(Formula formula) {
  std::set<int> seen;
  std::vector<Formula> found;
  add_inequalities(formula, seen, found);
  return found;
}

std::vector<Term> measure_candidates(checker::Model& model, const checker::Loop& loop) {
  constexpr size_t kMostTests = 6, kMostVariables = 4;
  const Term k = loop.iteration, zero = k * 0;
  const auto is_counter = [&](Atom atom) { return atom == k.as_atom(); };
  const auto is_fetched = [&](Atom atom) {
    return (atom->has_role(Role::Value) || atom->has_role(Role::Loaded)) &&
           logic::contains(model.store->term(atom), is_counter);
  };
  const auto is_of_floats = [](Atom atom) { return atom->has_role(Role::Operation) && is_float(atom->function.type); };
  logic::Substitution before;
  before.bind(k, k - 1);

  std::vector<Term> found;
  Term all_tests = zero;
  for (const Formula test : inequalities_of(loop.continues)) {
    const Term room = test.nonnegative_term();
    if (found.size() >= kMostTests || !logic::contains(room, is_counter) || logic::contains(room, is_of_floats))
      continue;
    if (logic::contains(room, is_fetched)) {
      // The next iteration has not fetched its value yet, so this takes the last one's.
      found.push_back(choice(nonnegative(k - 1), before(room), zero + Integer(highest(ir::Type::U64) * 4)));
    } else {
      found.push_back(room);
      all_tests = all_tests + choice(test, room + 1, zero);
    }
  }
  add_new(found, all_tests);
  for (const Formula test : sentinel_tests(loop)) add_new(found, test.nonnegative_term());

  // A variable that only moves one way ends at the edge of its type.
  Term sum = zero;
  size_t variables = 0;
  for (const checker::Loop::Variable& variable : loop.variables) {
    if (variable.symbol < 0 || variables++ >= kMostVariables) continue;
    const ir::Type type = model.kernel->symbols[variable.symbol].type;
    add_new(found, variable.head - lowest(type));
    add_new(found, -variable.head + highest(type));
    sum = sum + variable.head - lowest(type);
  }
  add_new(found, sum);
  std::erase_if(found, [](Term measure) { return measure.is_constant(); });
  return found;
}

}  // namespace kv::prover
