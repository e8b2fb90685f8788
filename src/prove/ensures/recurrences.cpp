// What a value comes to that a loop does not just add to. Each has a product with other values that does telescope.
#include <algorithm>
#include <utility>

#include "prove/ensures/strategy.hpp"
#include "prove/ensures/tokens.hpp"

namespace kv::ensures_prover {

using checker::Source;
using logic::Rule;

Formula Strategy::exists(const Source& recurrent) const {
  return recurrent.kind == Source::Kind::Load ? theory_.memory.happens(recurrent) : theory_.reaches_head(recurrent);
}

Term Strategy::at_iteration(const Source& recurrent, Term iteration, Term token) {
  logic::Substitution substitution;
  substitution.bind(iteration_of(recurrent), iteration);
  return substitution(token);
}

// Null for a plain sum.
const Strategy::Summary* Strategy::recurrence_summary(const Source& recurrent) {
  const std::optional<Rescaling> rescaling = rescaling_of(recurrent);
  const std::optional<Averaging> averaging = averaging_of(recurrent);
  if (rescaling || averaging) {
    return summarised(recurrent.application, exists(recurrent),
                      [&](Goal& goal) { return derive_total(goal, recurrent, rescaling, averaging); });
  }
  const std::optional<Averaging> centre = centre_of(recurrent);
  if (!centre) return nullptr;
  return summarised(recurrent.application, exists(recurrent),
                    [&](Goal& goal) { return derive_squares(goal, recurrent, *centre); });
}

bool Strategy::recall_recurrence(Goal& goal, const Piece& piece, Atom factor) {
  const Source& recurrent = *source_of(factor);
  const ensures::Pieces before = goal.pieces();
  if (!recall(goal, piece, factor, recurrence_summary(recurrent))) return false;
  for (const auto& [each, coefficient] : averaging_of(recurrent) ? goal.pieces() : ensures::Pieces()) {
    for (const Atom divisor : before.contains(each) ? std::vector<Atom>() : ensures::factors(each.product)) {
      if (std::ranges::count(ensures::factors(piece.product), divisor) == 0 && cancel_divisor(goal, each, divisor))
        break;
    }
  }
  return true;
}

// A weight is 0 at first, so the start is a case of its own. Gives the other.
std::optional<Piece> Strategy::after_an_iteration(Goal& goal, const Source& recurrent) {
  const Term subject = recurrent.application, first = at_iteration(recurrent, store_.constant(0), subject);
  logic::Step split = step_on({0, store_.truth(true), subject}, Rule::Split);
  const Formula has_run = split.formulas.emplace_back(nonnegative(iteration_of(recurrent) - 1));
  if (!attempt(goal, std::move(split)) ||
      !attempt(goal, step_on({0, !has_run, subject}, Rule::Replace, {subject, first}, {0})))
    return std::nullopt;
  // Rule `previous` would write out iteration -1, which divides by 0.
  if (recurrent.kind == Source::Kind::Carried) attempt(goal, step_on({0, !has_run, first}, Rule::Telescope, {first}));
  return Piece{0, has_run, subject};
}

Term Strategy::reciprocal_weight(const Averaging& averaging) const {
  const ir::Type type = theory_.values.float_type(averaging.weight.as_atom()).value_or(ir::Type::Exact);
  return reciprocal_of({averaging.weight, type}, averaging.mean->type);
}

// Unfolds the values after iteration j. The weight stays whole until it has cancelled the iteration's divisor.
bool Strategy::take_step(Goal& goal, const Source& total, const std::optional<Averaging>& averaging) {
  if (!averaging) return unfold(goal, Depth::Inner);
  const Term j = goal.variable(0);
  const bool is_counted = averaging->weight == iteration_of(total);
  const Atom weight = (is_counted ? j : at_iteration(total, j + 1, averaging->weight)).as_atom();
  const Atom outer = std::exchange(frozen_, weight);
  const bool is_unfolded = unfold(goal, Depth::Inner);
  frozen_ = outer;
  const auto divides_the_step = [&](Atom factor) {
    return is_reciprocal(factor) &&
           logic::contains(store_.term(factor), [&](Atom atom) { return atom == j.as_atom(); });
  };
  for (const auto& [piece, coefficient] : ensures::Pieces(goal.pieces())) {
    const std::vector<Atom> factors = ensures::factors(piece.product);
    if (std::ranges::count(factors, weight) == 0) continue;
    if (const auto reciprocal = std::ranges::find_if(factors, divides_the_step); reciprocal != factors.end()) {
      const Term rest = ensures::without(ensures::without(piece.product, weight), *reciprocal);
      if (!cancel(goal, piece, store_.term(*reciprocal), rest, -1)) return false;
    }
    if (!is_counted && !attempt(goal, step_on(piece, Rule::Previous, {store_.term(weight)}))) return false;
  }
  return is_unfolded && unfold(goal, Depth::Inner);
}

// The loop keeps `total * weight * exp(top)` as a plain sum, or that without one of the last two.
bool Strategy::derive_total(Goal& goal, const Source& total, const std::optional<Rescaling>& rescaling,
                            const std::optional<Averaging>& averaging) {
  const Term count = iteration_of(total), j = goal.variable(0);
  std::optional<Piece> piece = averaging ? after_an_iteration(goal, total) : goal.pieces().begin()->first;
  if (!piece) return false;
  std::vector<Term> terms = {count, at_iteration(total, j, total.application)};
  if (averaging) {
    if (!cancel(goal, *piece, reciprocal_weight(*averaging), piece->product, 1)) return false;
    piece->product = piece->product * averaging->weight * reciprocal_weight(*averaging);
    terms.push_back(at_iteration(total, j, averaging->weight));
  }
  if (rescaling) {
    const Token top = rescaling->exponent;
    const Term scale = exponential(rescaling->base, top), unscale = exponential(rescaling->base, negated(top));
    if (!attempt(goal, step_on(*piece, Rule::Exponents, {scale, unscale}, {0}))) return false;
    piece->product = piece->product * scale * unscale;
    terms.push_back(at_iteration(total, j, scale));
  }
  if (!attempt(goal, step_on(*piece, Rule::Differences, terms))) return false;
  stepped_.insert(&total);
  const bool is_unfolded = take_step(goal, total, averaging);
  // Until the first iteration is over the top may be -inf, but then there is nothing to rescale.
  if (rescaling && theory_.infinities.reaches(*rescaling->top, ensures::Side::Low)) {
    const Atom earlier = terms[1].as_atom();
    for (const auto& [each, coefficient] : ensures::Pieces(goal.pieces())) {
      if (std::ranges::count(ensures::factors(each.product), earlier) == 0) continue;
      logic::Step split = step_on(each, Rule::Split);
      split.formulas.push_back(nonnegative(j - 1));
      attempt(goal, std::move(split));
      const Piece first = {each.variables, each.guard && !nonnegative(j - 1), each.product};
      if (goal.pieces().contains(first)) unfold_factor(goal, first, earlier);
    }
  }
  stepped_.erase(&total);
  if (rescaling) gather_exponents(goal, total, *rescaling);
  tidy(goal);
  return is_unfolded;
}

// What the iteration takes off an exponent, it also adds to the top.
void Strategy::gather_exponents(Goal& goal, const Source& total, const Rescaling& rescaling) {
  const Source& top = *rescaling.top;
  const Term j = goal.variable(0);
  const auto exponent_at = [&](Term value) {
    logic::Substitution substitution;
    substitution.bind(top.application, value);
    return Token{substitution(rescaling.exponent.term), rescaling.exponent.type};
  };
  const Token top_then = exponent_at(at_iteration(total, j, top.application));
  const Token top_next = exponent_at(
      at_iteration(total, j, top.kind == Source::Kind::Load ? carrying_write(top)->value : top.operands[1]));
  const Term unscale = exponential(rescaling.base, negated(rescaling.exponent));
  const Term after = exponential(rescaling.base, exponent_at(at_iteration(total, j + 1, top.application)));
  for (const auto& [piece, coefficient] : ensures::Pieces(goal.pieces())) {
    std::vector<Term> terms;
    Token exponent = {store_.constant(0), top.type};
    for (const Atom each : exponentials(piece.product, rescaling.base)) {
      const Term term = store_.term(each);
      if (term == unscale) continue;
      terms.push_back(term);
      exponent = plus(exponent, term == after ? top_next : operand_of(each));
    }
    const size_t count_removed = terms.size();
    const bool is_top =
        (theory_.values.expand(exponent.term, exponent.type) - theory_.values.expand(top_then.term, top_then.type))
            .empty();
    terms.push_back(exponential(rescaling.base, is_top ? top_then : exponent));
    if (count_removed > 1) attempt(goal, step_on(piece, Rule::Exponents, std::move(terms), {count_removed}));
  }
}

// The loop keeps `squares + weight * mean * mean` as a plain sum. Two steps of `cancel` add that product and take it
// off.
bool Strategy::derive_squares(Goal& goal, const Source& squares, const Averaging& averaging) {
  const std::optional<Piece> piece = after_an_iteration(goal, squares);
  const Term mean = averaging.mean->application, reciprocal = reciprocal_weight(averaging);
  const Term centred = averaging.weight * mean * mean;
  if (!piece || !cancel(goal, *piece, reciprocal, centred, -1)) return false;
  std::vector<Term> terms = {iteration_of(squares)};
  for (const Term factor : {averaging.weight, mean, mean})
    terms.push_back(at_iteration(squares, goal.variable(0), factor));
  if (!attempt(goal, step_on({0, piece->guard, centred}, Rule::Differences, std::move(terms))) ||
      !cancel(goal, *piece, reciprocal, centred, 1) ||
      !attempt(goal, step_on(*piece, Rule::Telescope, {squares.application})))
    return false;
  stepped_.insert(averaging.mean);
  const bool is_unfolded = take_step(goal, squares, averaging);
  stepped_.erase(averaging.mean);
  tidy(goal);
  return is_unfolded;
}

}  // namespace kv::ensures_prover
