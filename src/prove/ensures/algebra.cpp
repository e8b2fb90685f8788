// For goals whose terms match only once a divisor has cancelled, or a logarithm or a leaf has been rewritten.
#include <algorithm>
#include <utility>

#include "prove/ensures/simplify.hpp"
#include "prove/ensures/strategy.hpp"
#include "prove/ensures/tokens.hpp"

namespace kv::ensures_prover {

using logic::Rule;

namespace {

constexpr size_t kMostPiecesForAlgebra = 96;
constexpr int kMostRoundsOfAlgebra = 64;

// Applies the change to one piece after another, until it fits none. False if it never did.
bool exhaust(const Goal& goal, const std::function<bool(const Piece&)>& change) {
  int rounds = 0;
  while (rounds < kMostRoundsOfAlgebra &&
         std::ranges::any_of(ensures::Pieces(goal.pieces()), change, &ensures::Pieces::value_type::first))
    ++rounds;
  return rounds > 0;
}

logic::Substitution first_term(const Goal& goal, const Piece& piece) {
  logic::Substitution substitution;
  for (size_t i = 0; i < piece.variables; ++i) substitution.bind(goal.variable(i), piece.product->store->constant(0));
  return substitution;
}

}  // namespace

bool Strategy::suits_algebra(const Goal& goal) {
  return goal.is_inequality() || std::ranges::any_of(goal.pieces(), [&](const auto& entry) {
           const Piece& piece = entry.first;
           const auto is_call = [](Atom atom) { return ensures::Values::call(atom).has_value(); };
           const auto only_counts = [&](Term variable) { return !mentions(piece.product, {variable}); };
           return logic::contains(piece.product, is_call) || logic::contains(piece.guard, is_call) ||
                  std::ranges::any_of(variables_of(goal, piece), only_counts);
         });
}

// The goal is unfolded, and its terms do not match as they stand.
bool Strategy::solve_by_algebra(Goal& goal) {
  if (goal.pieces().size() > kMostPiecesForAlgebra) return false;
  const auto multiplied_out = [&] {
    const size_t length = steps_.size();
    const bool kept = std::exchange(keeps_aggregates_, false);
    const bool is_unfolded = unfold(goal);
    keeps_aggregates_ = kept;
    reduce(goal);
    return is_unfolded && steps_.size() > length && match(goal);
  };
  const auto over_common_divisors = [&] {
    if (!bring_to_common_divisors(goal) || !unfold(goal)) return false;
    if (match(goal)) return true;
    take_out_terms(goal);
    return goal.is_inequality() && close(goal);
  };
  const auto then_matches = [&](bool has_changed) { return has_changed && unfold(goal) && match(goal); };
  const auto rewrites = [&](const Piece& piece) { return shift_logarithm(goal, piece) || raise_leaf(goal, piece); };
  const auto rewritten_and_reduced = [&] {
    const bool has_changed = exhaust(goal, rewrites);
    if (has_changed) reduce(goal);
    return has_changed;
  };
  return then_matches(rewritten_and_reduced()) || then_matches(adopt_sums(goal)) || then_matches(reduce(goal)) ||
         tentatively(goal, [&] { return solve_by_cases(goal, Depth::All); }) || tentatively(goal, multiplied_out) ||
         over_common_divisors();
}

// Adds `times * product * (a * reciprocal - 1)` to the piece, where `reciprocal` is that of a.
bool Strategy::cancel(Goal& goal, const Piece& piece, Term reciprocal, Term product, const ensures::Rational& times) {
  return attempt(goal, step_on(piece, Rule::Cancel, {reciprocal, product}, {times.get_num(), times.get_den()}));
}

// One term of a sum of exponentials will do.
bool Strategy::prove_positive(Goal goal) {
  if (!unfold(goal)) return false;
  const auto has_reals = [&](const auto& entry) { return !reals(entry.first.product).empty(); };
  if (std::ranges::any_of(goal.pieces(), has_reals)) drop_positive_pieces(goal);
  const auto has_term = [&] {
    return std::ranges::any_of(goal.pieces(), [](const auto& entry) { return entry.first.variables == 0; });
  };
  for (int round = 0; round < kMostRoundsOfAlgebra; ++round) {
    if (has_term() && close(goal)) return true;
    const auto shortens = [&](const auto& entry) {
      return entry.first.variables > 0 && entry.second > 0 && keep_first_term(goal, entry.first);
    };
    if (std::ranges::none_of(ensures::Pieces(goal.pieces()), shortens)) break;
  }
  return false;
}

// A variable that the product does not mention only counts.
bool Strategy::count_terms(Goal& goal, const Piece& piece) {
  const std::vector<Term> variables = variables_of(goal, piece);
  for (size_t i = 0; i < variables.size(); ++i) {
    if (mentions(piece.product, {variables[i]})) continue;
    const Term last = variables.back();
    std::vector<Term> swapped = variables;
    std::swap(swapped[i], swapped.back());
    logic::Substitution swap;
    for (size_t k = 0; k < variables.size(); ++k) swap.bind(variables[k], swapped[k]);
    const Piece moved = {piece.variables, swap(piece.guard), swap(piece.product)};
    logic::Arithmetic math = ranges_under(model_ranges_, goal.context(), moved.guard);
    Simplifier simplify(math);
    std::vector<Formula> outer;
    Term first, end;
    for (const Formula part : parts_of(moved.guard)) {
      const Term term = part.is_inequality() ? simplify(part.nonnegative_term()) : Term();
      const auto exceeds = [](Term a, Term b) { return less(b, a).is_true(); };
      if (!logic::contains(part, [&](Atom atom) { return atom == last.as_atom(); })) {
        outer.push_back(part);
      } else if (term && !mentions(last - term, {last})) {
        if (!first || exceeds(last - term, first)) first = last - term;
      } else if (term && !mentions(last + term, {last})) {
        if (!end || exceeds(end, last + term + 1)) end = last + term + 1;
      }
    }
    if (!first || !end) continue;
    logic::Step count = step_on(moved, Rule::Count, {first, end - first});
    count.formulas.push_back(store_.all(outer));
    std::vector<Term> both_ways = swapped;
    both_ways.insert(both_ways.end(), swapped.begin(), swapped.end());
    const auto counts = [&] {
      return (swapped == variables || attempt(goal, step_on(piece, Rule::Reindex, both_ways, {piece.variables}))) &&
             attempt(goal, count);
    };
    if (tentatively(goal, counts)) return true;
  }
  return false;
}

// One step of long division, by the last term of the divisor.
bool Strategy::cancel_divisor(Goal& goal, const Piece& piece, Atom reciprocal) {
  if (!is_reciprocal(reciprocal)) return false;
  const ensures::Value& divisor = theory_.values.expand(reciprocal->args[0], reciprocal->function.type);
  const auto leading =
      std::ranges::max_element(divisor, {}, [](const ensures::Part& part) { return degree(part.product); });
  if (leading == divisor.end() || !leading->guard.is_true()) return false;
  Term rest = ensures::without(piece.product, reciprocal);
  for (const Atom factor : ensures::factors(leading->product)) {
    if (std::ranges::count(ensures::factors(rest), factor) == 0) return false;
    rest = ensures::without(rest, factor);
  }
  return cancel(goal, piece, store_.term(reciprocal), rest, -1 / leading->coefficient);
}

bool Strategy::reduce(Goal& goal) {
  return exhaust(goal, [&](const Piece& piece) {
    const auto cancels = [&](Atom factor) { return cancel_divisor(goal, piece, factor); };
    return count_terms(goal, piece) || std::ranges::any_of(ensures::factors(piece.product), cancels);
  });
}

// A sum of the clause is one piece when it is multiplied out, so it takes the place of the kernel's, or of its mean.
bool Strategy::adopt_sums(Goal& goal) {
  const auto is_of_clause = [&](Atom factor) {
    return source_of(factor)->kind == checker::Source::Kind::Sum && source_of(factor)->after_launch;
  };
  std::vector<Term> targets, means;
  for (const auto& [piece, coefficient] : goal.pieces()) {
    logic::Substitution at_first = first_term(goal, piece);
    const std::vector<Atom> factors = ensures::factors(at_first(piece.product));
    for (const Atom sum : factors) {
      if (!is_aggregate(sum) || !is_of_clause(sum) || std::ranges::count(targets, store_.term(sum)) > 0) continue;
      targets.push_back(store_.term(sum));
      for (const Atom factor : factors) {
        if (!is_reciprocal(factor) || !ingredients(store_.term(factor)).empty()) continue;
        const Term mean =
            times({targets.back(), source_of(sum)->type}, {store_.term(factor), factor->function.type}).term;
        if (std::ranges::count(means, mean) == 0) means.push_back(mean);
      }
    }
  }
  targets.insert(targets.end(), means.begin(), means.end());
  std::set<Atom> tried;
  return exhaust(goal, [&](const Piece& piece) {
    return std::ranges::any_of(ensures::factors(piece.product), [&](Atom factor) {
      if (!is_aggregate(factor) || is_of_clause(factor) || is_leftover(goal, piece, factor) || tried.contains(factor))
        return false;
      const auto replaces = [&](Term target) {
        return attempt(goal, step_on(piece, Rule::Same, {store_.term(factor), target}));
      };
      return std::ranges::any_of(targets, replaces) || !tried.insert(factor).second;
    });
  });
}

bool Strategy::bring_to_common_divisors(Goal& goal) {
  // Each term of a sum may have got its divisor from another thread.
  exhaust(goal, [&](const Piece& piece) {
    logic::Substitution at_first = first_term(goal, piece);
    return std::ranges::any_of(ensures::factors(piece.product), [&](Atom factor) {
      const Term from = store_.term(factor), to = at_first(from);
      return is_reciprocal(factor) && to != from && attempt(goal, step_on(piece, Rule::Replace, {from, to}, {0}));
    });
  });
  const auto power = [](const Piece& piece, Atom factor) {
    return std::ranges::count(ensures::factors(piece.product), factor);
  };
  std::map<int, std::pair<Atom, ptrdiff_t>> highest;  // by id
  for (const auto& [piece, coefficient] : goal.pieces()) {
    for (const Atom factor : ensures::factors(piece.product)) {
      if (!is_reciprocal(factor) || mentions(store_.term(factor), variables_of(goal, piece))) continue;
      highest[factor->id] = {factor, std::max(highest[factor->id].second, power(piece, factor))};
    }
  }
  bool changed = false;
  for (const auto& entry : highest) {
    const Atom reciprocal = entry.second.first;
    bool is_positive = true;
    changed |= exhaust(goal, [&](const Piece& piece) {
      if (!is_positive || power(piece, reciprocal) >= entry.second.second) return false;
      return is_positive = cancel(goal, piece, store_.term(reciprocal), piece.product, 1);
    });
    if (goal.pieces().size() > kMostPiecesForAlgebra) return false;
  }
  return changed;
}

// A sum of quotients is at least some of its terms, if the others are not negative.
void Strategy::take_out_terms(Goal& goal) {
  const ensures::Pieces pieces = goal.is_inequality() ? goal.pieces() : ensures::Pieces();
  for (const auto& [some, lacking] : pieces) {
    for (const auto& [all, coefficient] : pieces) {
      if (lacking > 0 || coefficient < 0 || all.product != some.product || all.variables != some.variables) continue;
      logic::Step split = step_on(all, Rule::Split);
      split.formulas.push_back(some.guard);
      if (attempt(goal, std::move(split)))
        attempt(goal, step_on({all.variables, all.guard && !some.guard, all.product}, Rule::Positive));
    }
  }
}

// A maximum that was taken off the exponents of a sum is added to its logarithm.
bool Strategy::shift_logarithm(Goal& goal, const Piece& piece) {
  const Atom from = piece.product.as_atom();
  const std::optional<logic::Function> base = from != nullptr ? undone_by(from) : std::nullopt;
  if (!base) return false;
  ensures::Value shift;
  std::vector<Term> targets;
  for (const auto& [other, coefficient] : goal.pieces()) {
    const Atom atom = other.product.as_atom();
    if (atom == from || other.variables != piece.variables) continue;
    if (atom != nullptr && undone_by(atom) == base) targets.push_back(other.product);
    if (std::ranges::any_of(ensures::factors(other.product), [&](Atom each) { return extreme_side(each).has_value(); }))
      shift.push_back({other.guard, other.product, coefficient / goal.pieces().at(piece)});
  }
  const std::optional<Token> exponent = token_of(shift, theory_.values, store_);
  return !shift.empty() && exponent && std::ranges::any_of(targets, [&](Term to) {
    return attempt(goal, step_on(piece, Rule::Logarithm, {piece.product, to, exponential(*base, *exponent)}));
  });
}

// A maximum may start from a constant that no element is below, as that of magnitudes does from 0.
bool Strategy::raise_leaf(Goal& goal, const Piece& piece) {
  const auto leaf_of = [](const Piece& each) {
    const std::optional<ensures::Measure> measure =
        each.product.as_atom() != nullptr ? ensures::Values::measure(each.product.as_atom()) : std::nullopt;
    return measure && measure->kind == ensures::Measure::Kind::Beyond ? measure->token : Term();
  };
  if (!leaf_of(piece) || !leaf_of(piece).is_constant() || goal.pieces().at(piece) > 0) return false;
  return std::ranges::any_of(ensures::Pieces(goal.pieces()), [&](const auto& entry) {
    const Piece& model = entry.first;
    return entry.second > 0 && leaf_of(model) && !leaf_of(model).is_constant() &&
           attempt(goal, step_on(piece, Rule::Replace, {piece.product, first_term(goal, model)(model.product)}, {1}));
  });
}

}  // namespace kv::ensures_prover
