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
    for (const Piece& each :
         rewritten(goal, step_on(piece, Rule::Reindex, std::move(forth), {count})).value_or(std::vector<Piece>()))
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

// Keeps the first term of a sum: at a lower bound, or in the first lane of a group.
bool Strategy::keep_first_term(Goal& goal, const Piece& piece) {
  const Term variable = goal.variable(piece.variables - 1);
  std::vector<Term> firsts;
  for (const Formula part : parts_of(piece.guard)) {
    if (!part.is_inequality()) continue;
    const Term term = part.nonnegative_term();
    if (!mentions(variable - term, {variable})) firsts.push_back(variable - term);
    for (const logic::Summand& summand : term->summands) {
      const Atom group = summand.monomial->factors[0];
      if (group->kind != logic::AtomKind::Quotient || group->args[0] != variable) continue;
      const Term first = (store_.term(group) - term) * group->args[1];
      if (!mentions(first, {variable})) firsts.insert(firsts.begin(), first);
    }
  }
  for (const Term first : firsts) {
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
  constexpr int kMaxSteps = 128;
  std::vector<Atom> first_factors;
  for (const auto& [piece, coefficient] : goal.pieces()) first_factors.push_back(piece.product.as_atom());
  for (int round = 0; round < kMaxSteps; ++round) {
    gather_lanes(goal);
    // Cases that only together give a leaf wait for the end.
    const auto is_enough = [&](const auto& leaf) {
      if (leaf.first.variables > 0 || !leaf.first.product.is_constant() || leaf.second < 0) return false;
      return std::ranges::none_of(goal.pieces(), [&](const auto& wanted) {
        return wanted.second < 0 && possible(goal, wanted.first.guard && !leaf.first.guard);
      });
    };
    const auto is_open = [](const auto& entry) {
      return entry.first.variables > 0 || !entry.first.product.is_constant();
    };
    const auto next = std::ranges::find_if(goal.pieces(), is_open);
    if (next == goal.pieces().end()) return close(goal);
    const bool is_met = std::ranges::none_of(goal.pieces(), [](const auto& entry) { return entry.second < 0; });
    if ((is_met || std::ranges::any_of(goal.pieces(), is_enough)) && close(goal)) return true;
    const Piece piece = next->first;
    const Atom factor = piece.product.as_atom();
    if (attempt(goal, step_on(piece, Rule::Drop))) continue;
    // A maximum in an array is followed for one iteration only.
    const checker::Source* source = factor != nullptr ? source_of(factor) : nullptr;
    const bool goes_back =
        source != nullptr && carrying_write(*source) != nullptr && std::ranges::count(first_factors, factor) == 0;
    const bool went_on =
        piece.variables > 0 ? keep_first_term(goal, piece) : !goes_back && unfold_factor(goal, piece, factor);
    if (!went_on && !attempt(goal, step_on(piece, Rule::Positive))) return false;
  }
  return false;
}

void Strategy::prove_operands_finite() {
  std::vector<Goal> goals = Goal::of_operands(theory_);
  steps_ = {{Rule::Defined}};
  gathers_trees_ = true;
  if (goals.empty() || !std::ranges::all_of(goals, [&](Goal& goal) { return find_leaf(std::move(goal)); })) return;
  preliminaries_.push_back(std::exchange(steps_, {}));
  theory_.values.admit_infinities();
}

}  // namespace kv::ensures_prover
