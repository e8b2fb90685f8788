// Gives a piece the factors of another, once the two have the same variables.
#include <algorithm>

#include "prove/ensures/strategy.hpp"
#include "prove/ensures/tokens.hpp"

namespace kv::ensures_prover {

using ensures::Values;
using logic::Rule;

namespace {

bool is_exponential(Atom atom) {
  const std::optional<ensures::Call> call = Values::call(atom);
  return call && call->is_exponential();
}

}  // namespace

// Factors of one kind may be equal.
logic::Function Strategy::kind_of(Atom factor) {
  if (const std::optional<ensures::Measure> measure = Values::measure(factor))
    return {logic::Role::Measure, factor->function.owner};
  if (const std::optional<ensures::Side> side = extreme_side(factor))
    return logic::Function::operation(logic::Role::Real, extreme_of(*side), ir::Type::Exact);
  if (is_aggregate(factor)) return {logic::Role::Summed};
  const std::optional<ensures::Call> call = Values::call(factor);
  return call ? call->function : factor->function;
}

// Exponentials may come and go, and so do not count.
std::vector<logic::Function> Strategy::signature(Term product) {
  std::vector<logic::Function> names;
  for (const Atom factor : ensures::factors(product)) {
    if (is_exponential(factor) || !(theory_.values.float_type(factor) || factor->is_pure_application())) continue;
    names.push_back(kind_of(factor));
    const std::optional<ensures::Measure> measure = Values::measure(factor);
    if (!measure || measure->kind != ensures::Measure::Kind::Beyond || theory_.values.opens(*measure)) continue;
    for (const Atom input : inputs(store_.term(factor))) names.push_back(input->function);
  }
  std::ranges::sort(names);
  return names;
}

// False for the maxima that one statement finds in different iterations, which it would take long to tell apart.
bool Strategy::are_of_one_iteration(const Goal& goal, const Piece& piece, Atom from, Atom to) {
  while (Values::call(from) && Values::call(to) && !from->args.empty() && !to->args.empty()) {
    from = from->args[0].as_atom();
    to = to->args[0].as_atom();
    if (from == nullptr || to == nullptr) return true;
  }
  const checker::Source* source = theory_.values.source(from);
  if (source == nullptr || source != theory_.values.source(to)) return true;
  return std::ranges::all_of(source->moment.loops, [&](int loop) {
    const Term iteration = theory_.model.loops[loop].iteration;
    const Formula same = equal(Values::applied(*source, from)(iteration), Values::applied(*source, to)(iteration));
    return !possible(goal, piece.guard && !same);
  });
}

// The exponential of the maxima that the model has in its exponents and the piece has not. Null if there are none.
Term Strategy::missing_scale(Term product, Term model) {
  std::vector<Atom> all = ensures::factors(product * model);
  const auto first = std::ranges::find_if(all, is_exponential);
  if (first == all.end()) return {};
  logic::Function base = (*first)->function;
  base.type = ir::Type::Exact;
  ensures::Value difference;
  for (const Term side : {product, model}) {
    for (const Atom each : exponentials(side, base)) {
      const ensures::Value& exponent = theory_.values.expand(each->args[0], each->function.type);
      difference = std::move(difference) + exponent * ensures::Rational(side == model ? 1 : -1);
    }
  }
  // A shift need not be a maximum, but where there is one the other terms only get in the way.
  ensures::Value maxima = difference;
  std::erase_if(maxima, [&](const ensures::Part& part) {
    return std::ranges::none_of(ensures::factors(part.product),
                                [&](Atom atom) { return extreme_side(atom).has_value(); });
  });
  const std::optional<Token> exponent = token_of(maxima.empty() ? difference : maxima, theory_.values, store_);
  return exponent && !difference.empty() ? exponential(base, *exponent) : Term();
}

// The steps that may turn one factor into the other, the likeliest first.
std::vector<logic::Step> Strategy::replacements(const Piece& piece, const Piece& model, Atom from, Atom to) {
  const std::vector<Term> terms = {store_.term(from), store_.term(to)};
  const std::optional<ensures::Call> call = Values::call(from), other = Values::call(to);
  std::vector<logic::Step> steps;
  if (call ? other && call->function == other->function : Values::measure(from) || from->function == to->function) {
    steps.push_back(step_on(piece, Rule::Replace, terms, {0}));
    if (call && call->commutes()) steps.push_back(step_on(piece, Rule::Replace, terms, {1}));
  }
  if (const Term scale = call && call->is_reciprocal() ? missing_scale(piece.product, model.product) : Term()) {
    const bool has_maximum = logic::contains(scale, [&](Atom atom) { return extreme_side(atom).has_value(); });
    steps.insert(has_maximum ? steps.begin() : steps.end(),
                 step_on(piece, Rule::Reciprocal, {terms[0], terms[1], scale}));
  }
  if (const std::optional<ensures::Side> side = extreme_side(from)) {
    const auto is_shuffle = [&](Atom atom) {
      const checker::Source* source = theory_.values.source(atom);
      return source != nullptr && source->kind == checker::Source::Kind::Copy;
    };
    const bool is_exchanged = logic::contains(terms[0], is_shuffle);
    steps.insert(is_exchanged ? steps.begin() : steps.end(),
                 step_on(piece, Rule::Extreme, terms, {static_cast<int>(*side), 0}));
    steps.push_back(step_on(piece, Rule::Extreme, terms, {static_cast<int>(*side), kRepeatsOfALeaf}));
  }
  if (is_aggregate(from)) steps.push_back(step_on(piece, Rule::Same, terms));
  return steps;
}

// `budget` ends the descent where a replacement gives back a factor that the model lacks.
bool Strategy::replace_factors(Goal& goal, const Piece& piece, const Piece& model, size_t budget) {
  if (!goal.pieces().contains(piece)) return true;
  std::vector<Atom> wanted = ensures::factors(model.product);
  std::vector<Atom> strays;
  for (const Atom factor : ensures::factors(piece.product)) {
    if (const auto found = std::ranges::find(wanted, factor); found != wanted.end()) {
      wanted.erase(found);
    } else if (factor->is_pure_application() || theory_.values.float_type(factor)) {
      strays.push_back(factor);
    }
  }
  const auto lacking = std::ranges::find_if(wanted, is_exponential);
  if (strays.empty() && lacking == wanted.end()) return true;
  if (budget == 0) return false;
  const auto goes_on = [&](const std::vector<Piece>& changed) {
    return std::ranges::all_of(changed,
                               [&](const Piece& each) { return replace_factors(goal, each, model, budget - 1); });
  };

  // Indices are quicker to compare than operands, and the exponentials have to take up what a reciprocal leaves.
  const auto cost = [&](Atom atom) {
    return std::tuple(is_exponential(atom), Values::call(atom).has_value(), source_of(atom) != nullptr);
  };
  const Atom stray = strays.empty() ? *lacking : *std::ranges::min_element(strays, {}, cost);
  if (is_exponential(stray)) {
    std::vector<Term> terms;
    const auto take = [&](const std::vector<Atom>& atoms) {
      for (const Atom atom : atoms) {
        if (is_exponential(atom) && kind_of(atom) == kind_of(stray)) terms.push_back(store_.term(atom));
      }
      return terms.size();
    };
    const size_t removed = take(strays);
    take(wanted);
    const auto changed = rewritten(goal, step_on(piece, Rule::Exponents, std::move(terms), {removed}));
    return changed && goes_on(*changed);
  }
  for (const Atom target : wanted) {
    if (kind_of(target) != kind_of(stray)) continue;
    if (extreme_side(stray) && !are_of_one_iteration(goal, piece, stray, target)) continue;
    for (logic::Step& step : replacements(piece, model, stray, target)) {
      if (const auto changed = rewritten(goal, std::move(step))) return goes_on(*changed);
    }
  }
  return false;
}

}  // namespace kv::ensures_prover
