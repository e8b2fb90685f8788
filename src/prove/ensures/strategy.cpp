#include "prove/ensures/strategy.hpp"

#include <algorithm>
#include <utility>

#include "prove/ensures/simplify.hpp"

namespace kv::ensures_prover {

using checker::Source;
using ensures::Values;
using logic::Step;

namespace {

constexpr int64_t kMaxAttempts = 60'000, kMaxPiecesHandled = 16'000'000;
constexpr int64_t kAttemptsForAlgebra = 5000;
constexpr size_t kMaxLoadedIntegers = 64;
constexpr size_t kMaxComparisons = 12;
constexpr size_t kMaxRanges = 320;
constexpr int kMaxRoundsOfRanges = 4;

// The parts of a guard that compare no floats.
Formula integer_parts(Formula guard) {
  std::vector<Formula> parts = parts_of(guard);
  std::erase_if(parts, [](Formula part) {
    return logic::contains(part, [](Atom atom) { return Values::call(atom).has_value(); });
  });
  return guard->store->all(parts);
}

}  // namespace

Step Strategy::step_on(const Piece& piece, logic::Rule rule, std::vector<Term> terms, std::vector<Integer> numbers) {
  terms.insert(terms.begin(), piece.product);
  numbers.insert(numbers.begin(), piece.variables);
  return {rule, {piece.guard}, std::move(numbers), std::move(terms)};
}

void Strategy::report(std::string obstacle) {
  if (obstacle_.empty()) obstacle_ = std::move(obstacle);
}

// Takes the step and proves what it relies on, or else changes nothing.
bool Strategy::attempt(Goal& goal, Step step) {
  pieces_handled_ += std::ssize(goal.pieces());
  if (++attempts_ > kMaxAttempts || pieces_handled_ > kMaxPiecesHandled) throw solver::OutOfSteps{};
  lemmas_.check_deadline();
  using logic::Rule;
  constexpr std::array kRulesWithGoals = {
      Rule::Replace, Rule::Equal,    Rule::Alike,  Rule::Same,   Rule::Exponents, Rule::Reciprocal, Rule::AtMost,
      Rule::Extreme, Rule::Positive, Rule::Finite, Rule::Cancel, Rule::Squeeze,   Rule::Logarithm};
  const Rule rule = step.rule;
  std::optional<Goal> before;
  if (std::ranges::count(kRulesWithGoals, rule) > 0) before = goal;
  std::vector<Goal> relied_on;
  try {
    relied_on = goal.apply(step);
  } catch (const ensures::NotReal& error) {
    report(error.what());
    return false;
  } catch (const logic::BadStep&) {
    return false;
  }
  const size_t length = steps_.size();
  steps_.push_back(std::move(step));
  const auto prove = [&](Goal& each) {
    if (rule == Rule::Cancel || (rule == Rule::Logarithm && each.is_inequality()))
      return prove_positive(std::move(each));
    return rule == Rule::Finite ? find_leaf(std::move(each)) : solve(std::move(each));
  };
  if (std::ranges::all_of(relied_on, prove)) return true;
  steps_.resize(length);
  if (before) goal = std::move(*before);
  return false;
}

bool Strategy::tentatively(Goal& goal, const std::function<bool()>& action) {
  const Goal before = goal;
  const size_t length = steps_.size();
  if (action()) return true;
  goal = before;
  steps_.resize(length);
  return false;
}

bool Strategy::close(const Goal& goal) {
  lemmas_.insist(true);
  bool closed = true;
  try {
    goal.close();
    steps_.push_back({logic::Rule::Close});
  } catch (const logic::BadStep&) {
    closed = false;
  }
  lemmas_.insist(false);
  return closed;
}

bool Strategy::solve(Goal goal) {
  uses_algebra_ = uses_algebra_ && attempts_ < end_of_algebra_;
  if (uses_algebra_) meet_last_iteration(goal);
  // Cases on a sum are cases on its value, whatever its terms.
  if (uses_algebra_ && tentatively(goal, [&] { return solve_by_cases(goal, Depth::Sums); })) return true;
  if (!unfold(goal)) return false;
  if (match(goal)) return true;
  wants_algebra_ = wants_algebra_ || suits_algebra(goal);
  return uses_algebra_ && solve_by_algebra(goal);
}

bool Strategy::match(Goal& goal) {
  const bool has_reals =
      std::ranges::any_of(goal.pieces(), [&](const auto& entry) { return !reals(entry.first.product).empty(); });
  const bool has_sums = std::ranges::any_of(goal.pieces(), [](const auto& entry) { return entry.first.variables > 0; });
  if (!has_reals && !has_sums && close(goal)) return true;
  learn_loaded_integers(goal);
  if (goal.is_inequality()) spread_elements(goal);
  align(goal);
  if (goal.is_inequality()) drop_positive_pieces(goal);
  simplify_guards(goal);
  return close(goal) || (learn_comparisons(goal) && close(goal));
}

// Loads and sums are opaque to the integer solver, and so is a comparison of floats.
bool Strategy::needs_rules(Formula formula) const {
  return logic::contains(formula, [&](Atom atom) { return Values::call(atom) || theory_.values.source(atom); });
}

// Proves the equations in a claim, each under the conditions in which it matters.
void Strategy::establish(Goal& goal, Formula claim, Formula condition) {
  if (!needs_rules(claim)) return;
  if (claim.is_inequality()) {
    const Term comparison = claim.nonnegative_term() + 1;
    const auto call = comparison.as_atom() != nullptr ? Values::call(comparison.as_atom()) : std::nullopt;
    if (call && call->compares(ir::Op::Equal)) attempt(goal, {logic::Rule::Equal, {condition}, {}, {comparison}});
    if (call && call->compares(ir::Op::LessEqual)) establish_order(goal, comparison, condition);
    const Term denied = -claim.nonnegative_term();
    const auto opposite = denied.as_atom() != nullptr ? Values::call(denied.as_atom()) : std::nullopt;
    if (opposite && opposite->compares(ir::Op::Less)) establish_order(goal, denied, condition);
    return;
  }
  const std::vector<Formula>& parts = claim->parts;
  for (const Formula part : parts) {
    std::vector<Formula> others = {condition};
    std::ranges::copy_if(parts, std::back_inserter(others),
                         [&](Formula other) { return other != part && (claim.negated() || !needs_rules(other)); });
    const bool is_equation = !claim.negated() && part.is_inequality() && !part.negated() && needs_rules(part) &&
                             std::ranges::count(parts, nonnegative(-part->term)) > 0;
    if (is_equation) {
      attempt(goal, {logic::Rule::Equal, {store_.all(others)}, {}, {part->term}});
    } else {
      establish(goal, claim.negated() ? !part : part, store_.all(others));
    }
  }
}

// An integer that was loaded from writable memory may stand anywhere: in a guard, an index or an operation.
void Strategy::learn_loaded_integers(Goal& goal) {
  std::vector<Atom> loads;
  logic::AtomWalk collect([&](Atom atom) {
    const Source* source = theory_.values.source(atom);
    if (source != nullptr && source->kind == Source::Kind::Load && !is_float(source->type)) loads.push_back(atom);
    return true;
  });
  for (const auto& [piece, coefficient] : goal.pieces()) {
    collect(piece.guard);
    collect(piece.product);
  }
  for (size_t i = 0; i < loads.size() && i < kMaxLoadedIntegers; ++i) {
    const Atom atom = loads[i];
    const Source& load = *theory_.values.source(atom);
    const Term value = loaded_integer(atom);
    const Formula happens = Values::applied(load, atom)(theory_.memory.happens(load));
    if (value && attempt(goal, {logic::Rule::Equal, {happens}, {}, {store_.term(atom) - value}})) collect(value);
  }
}

// The kernel and its contract may compare the same numbers, computed apart.
bool Strategy::learn_comparisons(Goal& goal) {
  std::vector<std::pair<Atom, Formula>> calls;
  Formula guard;
  logic::AtomWalk collect([&](Atom atom) {
    if (Values::call(atom) && !theory_.values.float_type(atom)) calls.emplace_back(atom, integer_parts(guard));
    return true;
  });
  for (const auto& [piece, coefficient] : goal.pieces()) {
    collect(guard = piece.guard);
    collect(piece.product);
  }
  if (calls.size() > kMaxComparisons) return false;
  bool learned = false;
  for (size_t i = 0; i < calls.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      std::vector<Term> pair = {store_.term(calls[i].first), store_.term(calls[j].first)};
      if (Values::call(calls[i].first)->compares(ir::Op::LessEqual)) std::swap(pair[0], pair[1]);
      learned = attempt(goal, {logic::Rule::Alike, {calls[i].second && calls[j].second}, {}, pair}) || learned;
    }
  }
  return learned;
}

// An integer that the lanes of a warp exchange, as an argmax does, has no invariant of its own, but few iterations.
// Gives what the iteration before left, or null.
Term Strategy::learn_origin(Goal& goal, Atom carried) {
  constexpr int kMostExchanges = 5;
  const Source& source = *theory_.values.source(carried);
  const Term count = source.kind == Source::Kind::Carried ? iteration_of(carried) : Term();
  if (!count || !count.is_constant() || count->constant < 0 || count->constant > kMostExchanges) return {};
  wants_algebra_ = true;
  if (!uses_algebra_) return {};
  logic::Substitution at = Values::applied(source, carried);
  const Term origin =
      at(count->constant == 0 ? source.operands[0] : at_iteration(source, count - 1, source.operands[1]));
  const auto learns = [&] {
    steps_.push_back({logic::Rule::Equal, {at(theory_.reaches_head(source))}, {}, {store_.term(carried) - origin}});
    Goal same = goal.apply(steps_.back()).at(0);
    const Piece itself = {0, store_.truth(true), store_.term(carried)};
    return attempt(same, step_on(itself, logic::Rule::Previous, {itself.product})) && close(same);
  };
  return tentatively(goal, learns) ? origin : Term();
}

// A bound needs no particular writer, only what each one knew, such as the invariants of its loops. What they stored
// may have been loaded in turn, or come from another lane, so each round goes one step further back.
bool Strategy::close_by_ranges(Goal& goal, Formula claim) {
  std::vector<Atom> atoms;
  logic::AtomWalk collect([&](Atom atom) {
    if (theory_.values.has_range(atom)) atoms.push_back(atom);
    return true;
  });
  collect(claim);
  size_t done = 0;
  for (int round = 0; round < kMaxRoundsOfRanges && done < atoms.size() && atoms.size() <= kMaxRanges; ++round) {
    for (; done < atoms.size() && done < kMaxRanges; ++done) {
      if (const Term origin = learn_origin(goal, atoms[done])) {
        collect(origin);
      } else {
        attempt(goal, {.rule = logic::Rule::Range, .terms = {store_.term(atoms[done])}});
      }
    }
    if (close(goal)) return true;
    collect(goal.context());
  }
  return false;
}

std::optional<logic::Proof> Strategy::prove_clause(size_t clause) {
  obstacle_.clear();
  keeps_aggregates_ = uses_load_summaries_ = true;
  wants_algebra_ = false;
  end_of_algebra_ = kMaxAttempts;
  // A tree has a piece for each thread, unless it is kept whole or gathered into one sum.
  gathers_trees_ = keeps_scaled_aggregates_ = uses_algebra_ = has_tree_of_sums();
  std::optional<logic::Proof> proof = uses_algebra_ ? try_clause(clause) : std::nullopt;
  obstacle_.clear();
  gathers_trees_ = keeps_scaled_aggregates_ = has_kept_an_aggregate_ = uses_algebra_ = false;
  if (!proof) proof = try_clause(clause);
  keeps_aggregates_ = false;
  if (!proof && has_kept_an_aggregate_) proof = try_clause(clause);
  uses_load_summaries_ = false;
  if (!proof && !summaries_.empty()) proof = try_clause(clause);
  keeps_aggregates_ = uses_load_summaries_ = uses_algebra_ = true;
  end_of_algebra_ = attempts_ + kAttemptsForAlgebra;
  return proof || !wants_algebra_ ? proof : try_clause(clause);
}

std::vector<logic::Proof> Strategy::preliminaries(const std::vector<logic::Proof>& proofs) const {
  std::set<std::pair<int, int>> recalled;
  const auto note = [&](const logic::Proof& proof) {
    for (const Step& step : proof) {
      if (step.rule != logic::Rule::Recall) continue;
      const Atom factor = step.terms[1].as_atom();
      const Source& source = *source_of(factor);
      recalled.emplace(in_reading(factor, source.application, source.type).id(), step.formulas[1].id());
    }
  };
  std::ranges::for_each(proofs, note);
  std::vector<logic::Proof> needed;
  for (size_t i = preliminaries_.size(); i-- > 0;) {
    const Step& first = preliminaries_[i][0];
    if (first.rule == logic::Rule::Summary && !recalled.contains({first.terms[0].id(), first.formulas[0].id()}))
      continue;
    note(needed.emplace_back(preliminaries_[i]));
  }
  std::ranges::reverse(needed);
  return needed;
}

std::optional<logic::Proof> Strategy::try_clause(size_t clause) {
  steps_.clear();
  Goal goal = Goal::of_clause(theory_, clause);
  const Formula claim = theory_.provenance.claims[clause];
  establish(goal, claim, store_.truth(true));
  if (close(goal)) return steps_;
  learn_loaded_integers(goal);
  learn_comparisons(goal);
  if (close(goal)) return steps_;
  // The last writers that were found mostly get in the way, so they are left out at first.
  const logic::Proof exact = std::exchange(steps_, {});
  if (Goal afresh = Goal::of_clause(theory_, clause); close_by_ranges(afresh, claim)) return steps_;
  steps_ = exact;
  if (!exact.empty() && close_by_ranges(goal, claim)) return steps_;
  report("the terms that the kernel computes could not be matched with those of the clause");
  return std::nullopt;
}

}  // namespace kv::ensures_prover
