// Comparisons of floats, and that a maximum is not -inf.
#include <algorithm>
#include <utility>

#include "prove/ensures/simplify.hpp"
#include "prove/ensures/strategy.hpp"

namespace kv::ensures_prover {

using ensures::Side;
using ensures::Values;
using logic::Rule;

// `comparison` is `low <= high`, or `high < low`.
void Strategy::establish_order(Goal& goal, Term comparison, Formula condition) {
  const Atom atom = comparison.as_atom();
  const bool holds = atom->function.op == ir::Op::LessEqual;
  const auto by = [&](Side side, int repeats) {
    return attempt(goal, {Rule::AtMost, {condition}, {static_cast<int>(side), repeats}, {comparison}});
  };
  for (const Side side : {Side::Low, Side::High}) {
    const auto is_extreme = [&](Term token) { return extreme_side(token, atom->function.type) == side; };
    const Term outer = atom->args[holds == (side == Side::Low) ? 1 : 0];
    if (is_extreme(outer) && by(side, kRepeatsOfALeaf)) return;
  }
  by(Side::Low, 0);
}

// An element that a maximum has to cover is written as a sum of one term, onto which the leaves can then be moved.
void Strategy::spread_elements(Goal& goal) {
  for (const auto& [piece, coefficient] : std::map(goal.pieces())) {
    const Atom factor = piece.product.as_atom(), element = factor != nullptr ? subject_of(factor) : nullptr;
    if (piece.variables > 0 || element == nullptr || !element->has_role(logic::Role::Argument)) continue;
    std::vector<Term> forth, indices = element->args;
    for (size_t i = 0; i < indices.size(); ++i) {
      const auto runs_over_it = [&](const auto& entry) {
        return std::ranges::any_of(inputs(entry.first.product), [&](Atom input) {
          return input->applies(element->function) && mentions(input->args[i], variables_of(goal, entry.first));
        });
      };
      if (std::ranges::any_of(goal.pieces(), runs_over_it))
        forth.push_back(std::exchange(indices[i], goal.variable(forth.size())));
    }
    if (forth.empty()) continue;
    const Term target = in_reading(factor, store_.apply(element->function, indices),
                                   theory_.model.kernel->symbols[element->function.owner].type);
    const size_t count = forth.size();
    for (const Piece& each : rewritten(goal, step_on(piece, Rule::Reindex, std::move(forth), {count})).value_or(
             std::vector<Piece>()))
      attempt(goal, step_on(each, Rule::Replace, {piece.product, target}, {0}));
  }
}

void Strategy::drop_positive_pieces(Goal& goal) {
  for (const auto& [piece, coefficient] : std::map(goal.pieces())) {
    const Term product = piece.product;
    const auto is_needed = [&](const auto& entry) { return entry.first.product == product && entry.second < 0; };
    if (coefficient > 0 && !goal.signed_factors(product).empty() && std::ranges::none_of(goal.pieces(), is_needed))
      attempt(goal, step_on(piece, Rule::Positive));
  }
}

// Keeps the first term of a sum.
bool Strategy::keep_first_term(Goal& goal, const Piece& piece) {
  const Term variable = goal.variable(piece.variables - 1);
  for (const Formula part : parts_of(piece.guard)) {
    if (!part.is_inequality()) continue;
    const Term first = variable - part.nonnegative_term();
    if (mentions(first, {variable})) continue;
    logic::Step split = step_on(piece, Rule::Split);
    const Formula is_first = split.formulas.emplace_back(at_most(variable, first));
    if (!possible(goal, piece.guard && is_first) || !attempt(goal, std::move(split))) continue;
    attempt(goal, step_on({piece.variables, piece.guard && !is_first, piece.product}, Rule::Positive));
    std::vector<Term> values(piece.variables);
    values.back() = first;
    return pin(goal, {piece.variables, piece.guard && is_first, piece.product}, std::move(values));
  }
  return false;
}

// One leaf will do, so this follows the first lane, and the first or the last iteration.
bool Strategy::find_leaf(Goal goal) {
  constexpr int kMaxSteps = 64;
  for (int round = 0; round < kMaxSteps; ++round) {
    const auto is_leaf = [](const auto& entry) {
      return entry.first.variables == 0 && entry.first.product.is_constant() && entry.second > 0;
    };
    const auto is_open = [](const auto& entry) { return entry.first.variables > 0 || !entry.first.product.is_constant(); };
    const auto next = std::ranges::find_if(goal.pieces(), is_open);
    if (next == goal.pieces().end()) return close(goal);
    const bool is_met = std::ranges::none_of(goal.pieces(), [](const auto& entry) { return entry.second < 0; });
    if ((is_met || std::ranges::any_of(goal.pieces(), is_leaf)) && close(goal)) return true;
    const Piece piece = next->first;
    const Atom factor = piece.product.as_atom();
    if (attempt(goal, step_on(piece, Rule::Drop))) continue;
    const bool went_on = piece.variables > 0 ? keep_first_term(goal, piece) : unfold_factor(goal, piece, factor);
    if (!went_on && !attempt(goal, step_on(piece, Rule::Positive))) return false;
  }
  return false;
}

void Strategy::prove_operands_finite() {
  std::vector<Goal> goals = Goal::of_operands(theory_);
  steps_ = {{Rule::Defined}};
  if (goals.empty() || !std::ranges::all_of(goals, [&](Goal& goal) { return find_leaf(std::move(goal)); })) return;
  preliminaries_.push_back(std::exchange(steps_, {}));
  theory_.values.admit_infinities();
}

}  // namespace kv::ensures_prover
