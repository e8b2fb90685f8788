// Brings the pieces of a summary to their simplest form, so that each use of it asks small questions.
#include <algorithm>

#include "prove/ensures/simplify.hpp"
#include "prove/ensures/strategy.hpp"
#include "prove/safety/inversion.hpp"

namespace kv::ensures_prover {

using logic::Rule;

std::vector<Term> Strategy::variables_of(const Goal& goal, const Piece& piece) {
  std::vector<Term> variables;
  for (size_t i = 0; i < piece.variables; ++i) variables.push_back(goal.variable(i));
  return variables;
}

// `values` has a term over the other variables for each one that is to go, and null for the others.
bool Strategy::pin(Goal& goal, const Piece& piece, std::vector<Term> values) {
  std::vector<Term> forth;
  logic::Substitution renumbered;
  for (size_t i = 0; i < piece.variables; ++i) {
    if (values[i]) continue;
    renumbered.bind(goal.variable(i), goal.variable(forth.size()));
    forth.push_back(values[i] = goal.variable(i));
  }
  const size_t kept = forth.size();
  for (const Term value : values) forth.push_back(renumbered(value));
  return kept < piece.variables && attempt(goal, step_on(piece, Rule::Reindex, std::move(forth), {kept}));
}

// Where one thread of a block makes an update, its coordinate is better a constant than a variable.
void Strategy::pin_constants(Goal& goal) {
  for (const auto& [piece, coefficient] : std::map(goal.pieces())) {
    logic::Arithmetic ranges;
    ranges.learn(piece.guard);
    std::vector<Term> values;
    for (const Term variable : variables_of(goal, piece)) {
      const logic::Interval range = ranges.range(variable);
      values.push_back(range.low == range.high ? store_.constant(range.low) : Term());
    }
    pin(goal, piece, std::move(values));
  }
}

bool Strategy::pin_to_iteration(Goal& goal, const Piece& piece, size_t position, const std::vector<Term>& iterations) {
  return std::ranges::any_of(iterations, [&](Term iteration) {
    std::vector<Term> values(piece.variables);
    values[position] = iteration;
    return !possible(goal, piece.guard && !equal(goal.variable(position), iteration)) &&
           pin(goal, piece, std::move(values));
  });
}

// An update covers the cell only at the coordinates that its index gives.
bool Strategy::pin_by_index(Goal& goal, const Piece& piece) {
  const std::vector<Term> variables = variables_of(goal, piece);
  const std::vector<Formula> parts = parts_of(piece.guard);
  for (const Formula lower : parts) {
    for (const Formula upper : parts) {
      if (!lower.is_inequality() || !upper.is_inequality()) continue;
      const Term offset = lower.nonnegative_term(), slack = offset + upper.nonnegative_term();
      const auto steps_past = [&](const logic::Summand& summand) {
        return !mentions(store_.sum(0, {summand}), variables) || -summand.coefficient > slack->constant;
      };
      if (!slack.is_constant() || !mentions(offset, variables) || !std::ranges::all_of(offset->summands, steps_past))
        continue;
      Term target = store_.constant(offset->constant);
      for (const logic::Summand& summand : offset->summands) {
        const Term term = store_.sum(0, {summand});
        if (!mentions(term, variables)) target = target + term;
      }
      std::vector<Term> unknowns = variables;
      unknowns.push_back(store_.apply({logic::Role::Lane, 0, 1, logic::Copy::Unknown}));
      logic::Arithmetic math = ranges_under(model_ranges_, goal.context(), piece.guard, {offset});
      math.narrow(unknowns.back(), {0, slack->constant});
      const Term pattern = target - offset + (slack->constant > 0 ? unknowns.back() : slack);
      for (prover::Solution& solution : prover::invert(unknowns, {{pattern, target}}, store_.truth(true), math)) {
        solution.pop_back();
        for (Term& value : solution) value = value ? Simplifier(math)(value) : value;
        if (pin(goal, piece, std::move(solution))) return true;
      }
    }
  }
  return false;
}

// A stage that is filled before a loop holds what the loop would have put there, in other words.
void Strategy::liken_elements(Goal& goal) {
  const ensures::Pieces pieces = goal.pieces();
  for (const auto& [piece, coefficient] : pieces) {
    const Atom element = piece.product.as_atom();
    if (element == nullptr || !element->has_role(logic::Role::Argument)) continue;
    for (const auto& [other, unused] : pieces) {
      const Atom target = other.product.as_atom();
      if (target == nullptr || target == element || !target->applies(element->function) ||
          other.variables != piece.variables || !goal.pieces().contains(other))
        continue;
      if (attempt(goal, step_on(piece, Rule::Replace, {piece.product, other.product}, {0}))) break;
    }
  }
}

bool Strategy::simplify_factor(Goal& goal, const Piece& piece) {
  logic::Arithmetic math = ranges_under(model_ranges_, goal.context(), piece.guard, {piece.product});
  Simplifier simplify(math);
  return std::ranges::any_of(ensures::factors(piece.product), [&](Atom factor) {
    const Atom subject = subject_of(factor);
    if (subject == nullptr || !theory_.values.float_type(factor) || ensures::Values::call(subject)) return false;
    const Term from = store_.term(factor), to = simplify(from);
    return to != from && attempt(goal, step_on(piece, Rule::Replace, {from, to}, {0}));
  });
}

// Without the parts that the others imply. The bounds of single variables are kept, since they give the ranges.
Formula Strategy::plain_guard(const Goal& goal, Formula guard) {
  logic::Arithmetic math = ranges_under(model_ranges_, goal.context(), guard);
  Simplifier simplify(math);
  std::vector<Formula> parts = parts_of(guard);
  for (Formula& part : parts) part = is_bound(part) ? part : simplify(part);
  parts = parts_of(store_.all(parts));
  std::ranges::stable_sort(parts, {}, size_of);
  for (size_t i = parts.size(); i-- > 0;) {
    const Formula part = parts[i];
    const auto is_variable = [](Atom atom) { return atom->has_role(logic::Role::Summed); };
    if (is_bound(part) && logic::contains(part, is_variable)) continue;
    parts[i] = store_.truth(true);
    if (possible(goal, store_.all(parts) && !part)) parts[i] = part;
  }
  return store_.all(parts);
}

// Those that differ in their guards alone.
std::vector<std::vector<Piece>> Strategy::like_pieces(const Goal& goal) {
  std::map<std::tuple<int, size_t, ensures::Rational>, std::vector<Piece>> groups;
  for (const auto& [piece, coefficient] : goal.pieces())
    groups[{piece.product.id(), piece.variables, coefficient}].push_back(piece);
  std::vector<std::vector<Piece>> all;
  all.reserve(groups.size());
  for (auto& [key, pieces] : groups) all.push_back(std::move(pieces));
  return all;
}

bool Strategy::merge(Goal& goal, const std::vector<Piece>& pieces, Formula guard) {
  if (pieces.size() == 1 && pieces[0].guard == guard) return true;
  logic::Step step = step_on(pieces[0], Rule::Merge);
  step.formulas.push_back(guard);
  for (size_t i = 1; i < pieces.size(); ++i) step.formulas.push_back(pieces[i].guard);
  return attempt(goal, std::move(step));
}

// Several branches mostly store the same value, within the same bounds: those that hold in all of them.
void Strategy::merge_cases(Goal& goal, const std::vector<Piece>& pieces) {
  std::vector<Formula> guards, common;
  guards.reserve(pieces.size());
  for (const Piece& piece : pieces) guards.push_back(piece.guard);
  std::set<Formula> seen;
  for (const Formula guard : guards) {
    for (const Formula part : parts_of(guard)) {
      const auto fails_in = [&](Formula each) { return possible(goal, each && !part); };
      if (seen.insert(part).second && std::ranges::none_of(guards, fails_in)) common.push_back(part);
    }
  }
  if (!merge(goal, pieces, plain_guard(goal, store_.all(common)))) merge(goal, pieces, store_.any(guards));
}

void Strategy::tidy(Goal& goal) {
  constexpr size_t kManyPieces = 40;
  constexpr int kMaxRewritings = 400;
  if (goal.pieces().size() > kManyPieces) return;
  std::set<Piece> done;
  for (int round = 0; round < kMaxRewritings; ++round) {
    const auto next = std::ranges::find_if(goal.pieces(), [&](const auto& each) { return !done.contains(each.first); });
    if (next == goal.pieces().end()) break;
    const Piece piece = next->first;
    done.insert(piece);
    if (!piece.guard.is_true() && attempt(goal, step_on(piece, Rule::Drop))) continue;
    if (simplify_factor(goal, piece)) continue;
    const Formula guard = plain_guard(goal, piece.guard);
    if (merge(goal, {piece}, guard)) done.insert({piece.variables, guard, piece.product});
  }
  liken_elements(goal);
  for (const std::vector<Piece>& pieces : like_pieces(goal)) {
    if (pieces.size() > 1) merge_cases(goal, pieces);
  }
}

}  // namespace kv::ensures_prover
