// Follows loads, sums and loop-carried values back to the kernel's inputs.
#include <algorithm>

#include "prove/ensures/simplify.hpp"
#include "prove/ensures/strategy.hpp"

namespace kv::ensures_prover {

using checker::Source;
using ensures::Values;

const Writers& Strategy::writers(Atom factor) {
  const Source& load = *source_of(factor);
  const std::optional<ensures::Measure> measure = Values::measure(factor);
  const bool takes_updates =
      !measure || measure->kind != ensures::Measure::Kind::Leaves || !theory_.memory.is_local(load.symbol);
  const std::pair key(&load, takes_updates);
  const auto found = writers_.find(key);
  return found != writers_.end() ? found->second : writers_[key] = guess_writers(theory_, load, takes_updates);
}

// A value that is only added to telescopes. One that is scaled, or exchanged between lanes, is unrolled if it can be.
logic::Rule Strategy::rule_for_carried(Atom factor) {
  constexpr int kMostUnrolled = 32;
  const Source& carried = *source_of(factor);
  const Term iteration = subject_of(factor)->args.back();
  const std::optional<ensures::Measure> measure = Values::measure(factor);
  if (!is_recurrent(carried) || stepped_.contains(&carried) || iteration == store_.constant(0) ||
      extreme_side(factor) || (measure && measure->kind == ensures::Measure::Kind::IsFinite))
    return logic::Rule::Previous;
  const Term itself = in_reading(factor, carried.application, carried.type);
  if (measure && measure->kind == ensures::Measure::Kind::Leaves) {
    const auto keeps = [&](const ensures::Part& part) { return part.product == itself && part.guard.is_true(); };
    const bool adds = !iteration.is_constant() && std::ranges::any_of(next_value(factor), keeps);
    return adds ? logic::Rule::Telescope : logic::Rule::Previous;
  }
  if (!iteration.is_constant() || iteration->constant > kMostUnrolled) return logic::Rule::Telescope;
  const bool is_scaled = std::ranges::any_of(next_value(factor), [&](const ensures::Part& part) {
    const bool is_kept = part.product == itself && part.coefficient == 1;
    return !is_kept && std::ranges::count(ensures::factors(part.product), itself.as_atom()) > 0;
  });
  return is_exchanged(factor) || is_scaled ? logic::Rule::Previous : logic::Rule::Telescope;
}

// A carried value at the iteration that a sum runs over is left alone: it has to cancel.
bool Strategy::is_leftover(const Goal& goal, const Piece& piece, Atom factor) {
  const Source* source = source_of(factor);
  return source != nullptr && is_recurrent(*source) &&
         std::ranges::count(variables_of(goal, piece), iteration_of(factor)) > 0;
}

Atom Strategy::unfoldable(const Goal& goal, const Piece& piece, Depth depth) {
  std::vector<Atom> aggregates;
  bool has_term = false;  // an input that varies with the piece's variables
  const bool is_scaled = std::ranges::any_of(ensures::factors(piece.product), [&](Atom factor) {
    return Values::call(factor) && !ingredients(store_.term(factor)).empty();
  });
  const bool is_product = reals(piece.product).size() > 1;
  for (const Atom factor : ensures::factors(piece.product)) {
    const std::optional<ensures::Measure> measure = Values::measure(factor);
    const Source* source = source_of(factor);
    if (factor == frozen_ || (measure && measure->kind == ensures::Measure::Kind::IsFinite)) continue;
    has_term = has_term ||
               (factor->has_role(logic::Role::Argument) && mentions(store_.term(factor), variables_of(goal, piece)));
    if (source == nullptr || (measure && !theory_.values.opens(*measure)) || is_leftover(goal, piece, factor)) continue;
    const bool is_carried = source->kind == Source::Kind::Carried || is_recurrent(*source);
    const Term iteration = is_carried ? iteration_of(factor) : Term();
    if (is_recurrent(*source)) {
      const bool is_outer = iteration.as_atom() != nullptr && iteration.as_atom()->has_role(logic::Role::Iteration);
      if (depth == Depth::Loads || (depth == Depth::Inner && is_outer)) continue;
    }
    // A maximum is compared as a whole, unless a step of its loop has to cancel.
    const bool is_in_array = is_carried && source->kind == Source::Kind::Load;
    if (((is_carried || source->kind != Source::Kind::Load) && extreme_side(factor)) || (is_in_array && measure)) {
      const Atom before = iteration ? (iteration - 1).as_atom() : nullptr;
      if (iteration == store_.constant(0) || (before != nullptr && before->has_role(logic::Role::Summed)))
        return factor;
    } else if (depth != Depth::Inner && is_aggregate(factor) &&
               (depth != Depth::Loads || (source->kind == Source::Kind::Load && is_product))) {
      if (depth != Depth::All) continue;
      if (averaging_of(*source)) return factor;  // its divisor may cancel a weight beside it
      aggregates.push_back(factor);
    } else if (source->kind != Source::Kind::Load || !extreme_side(factor) || !is_tree(source->symbol)) {
      return factor;
    }
  }
  // A product of sums is better matched factor by factor than multiplied out.
  const bool keeps =
      keeps_aggregates_ && aggregates.size() + (has_term || (is_scaled && keeps_scaled_aggregates_) ? 1 : 0) > 1;
  has_kept_an_aggregate_ = has_kept_an_aggregate_ || keeps;
  return keeps || aggregates.empty() ? nullptr : aggregates[0];
}

// Where each lane goes on from the value of one lane, that lane's own value telescopes.
bool Strategy::unfold_broadcast(Goal& goal, const Piece& piece, Atom factor) {
  const Source& carried = *source_of(factor);
  std::vector<Atom> earlier;
  for (const ensures::Part& part : next_value(factor)) {
    const Atom atom = part.product.as_atom();
    if (atom != nullptr && source_of(atom) == &carried) earlier.push_back(subject_of(atom));
  }
  if (earlier.size() != 1) return false;
  const auto leader = [&](Term token) { return Values::applied(carried, token.as_atom())(store_.term(earlier[0])); };
  const Term own = store_.term(subject_of(factor));
  logic::Arithmetic math = ranges_under(model_ranges_, goal.context(), piece.guard, {own});
  Simplifier simplify(math);
  if (simplify(leader(leader(own))) != simplify(leader(own))) return false;
  const bool leads = simplify(leader(own)) == simplify(own);
  if (!attempt(goal, step_on(piece, leads ? logic::Rule::Telescope : logic::Rule::Previous, {store_.term(factor)})))
    return false;
  for (const auto& [each, coefficient] : std::map(goal.pieces())) {
    if (leads && goal.pieces().contains(each)) simplify_factor(goal, each);
  }
  return true;
}

bool Strategy::unfold_carried(Goal& goal, const Piece& piece, Atom factor) {
  const Source& carried = *source_of(factor);
  const bool is_start = subject_of(factor)->args.back() == store_.constant(0);
  if (is_float(carried.type) && is_recurrent(carried) && !is_start && !stepped_.contains(&carried) &&
      !extreme_side(factor)) {
    if (is_exchanged(factor) && (unfold_broadcast(goal, piece, factor) || recall_exchanges(goal, piece, factor)))
      return true;
    if (!Values::measure(factor) && recall_recurrence(goal, piece, factor)) return true;
  }
  return attempt(goal, step_on(piece, rule_for_carried(factor), {store_.term(factor)}));
}

bool Strategy::unfold_factor(Goal& goal, const Piece& piece, Atom factor) {
  const Source& source = *source_of(factor);
  if (source.kind == Source::Kind::Carried) return unfold_carried(goal, piece, factor);
  if (source.kind != Source::Kind::Load) return attempt(goal, step_on(piece, logic::Rule::Sum, {store_.term(factor)}));
  if (is_recurrent(source) && !Values::measure(factor) && !stepped_.contains(&source) && !extreme_side(factor)) {
    if (rescaling_of(source)) return recall_recurrence(goal, piece, factor);
  }
  if (gathers_trees_ && recall(goal, piece, factor, tree_summary(factor))) return true;
  const Summary* summary = load_summary(factor);
  if ((summary != nullptr || Values::measure(factor)) && simplify_factor(goal, piece)) return true;
  if (recall(goal, piece, factor, summary)) return true;
  const ensures::Pieces before = goal.pieces();
  if (!unfold_load(goal, piece, factor)) return false;
  if (writers(factor).updates.empty()) return true;
  pin_constants(goal);
  if (!uses_load_summaries_ || is_tree(source.symbol)) return true;
  // The additions since a rescaling belong to its iteration.
  std::vector<Term> iterations;
  for (const ensures::Memory::Writer& base : writers(factor).bases) {
    const std::optional<size_t> level =
        supersedes(theory_, *base.write) ? carrying_loop(theory_, *base.write) : std::nullopt;
    if (level) iterations.push_back(Values::applied(source, subject_of(factor))(base.at.iterations[*level]));
  }
  const auto is_pinned = [&](const auto& entry) {
    const Piece& each = entry.first;
    return each.variables > piece.variables && !before.contains(each) &&
           ((!iterations.empty() && attempt(goal, step_on(each, logic::Rule::Drop))) || pin_by_index(goal, each) ||
            pin_to_iteration(goal, each, piece.variables, iterations));
  };
  while (std::ranges::any_of(ensures::Pieces(goal.pieces()), is_pinned)) {
  }
  return true;
}

// The latest value goes first, so that two ways to the same earlier one meet.
bool Strategy::unfold(Goal& goal, Depth depth) {
  constexpr int kMaxUnfoldings = 6000;
  const auto lateness = [&](Atom factor) {
    const Source& source = *source_of(factor);
    return std::pair(source.after_launch && source.kind == Source::Kind::Load, subject_of(factor)->function.owner);
  };
  std::map<Piece, Atom> choices;
  std::set<Piece> unmasked;
  size_t pieces_seen = 0;
  for (int round = 0; round < kMaxUnfoldings; ++round) {
    if (goal.pieces().size() > pieces_seen + 1) gather_lanes(goal);
    pieces_seen = goal.pieces().size();
    Piece piece;
    Atom factor = nullptr;
    for (const auto& [each, coefficient] : goal.pieces()) {
      const auto [entry, is_new] = choices.try_emplace(each);
      if (is_new) entry->second = unfoldable(goal, each, depth);
      if (entry->second == nullptr || (factor != nullptr && lateness(entry->second) <= lateness(factor))) continue;
      std::tie(piece, factor) = *entry;
    }
    if (factor == nullptr) {
      const auto lifts_mask = [&](const auto& entry) {
        return unmasked.insert(entry.first).second && unmask(goal, entry.first);
      };
      if (depth == Depth::Loads || std::ranges::none_of(ensures::Pieces(goal.pieces()), lifts_mask)) return true;
    } else if (!unfold_factor(goal, piece, factor) && !attempt(goal, step_on(piece, logic::Rule::Drop))) {
      const Source& source = *source_of(factor);
      if (source.symbol < 0) return false;
      const std::string name = "`" + theory_.model.kernel->symbols[source.symbol].name + "`";
      report(source.kind == Source::Kind::Load ? "no last writer was found for some cell of " + name
                                               : "the value of " + name + " could not be followed through its loop");
      return false;
    }
  }
  return false;
}

// An array is followed into the last iteration of its loop, so a maximum that the loop carries has to go there too.
bool Strategy::meet_last_iteration(Goal& goal) {
  const ensures::Pieces pieces = goal.pieces();
  return std::ranges::any_of(pieces, [&](const auto& entry) {
    return std::ranges::any_of(ensures::factors(entry.first.product), [&](Atom top) {
      const Source* source = theory_.values.source(top);
      if (source == nullptr || source->kind != Source::Kind::Carried || !extreme_side(top)) return false;
      const auto has_earlier = [&](const auto& other) {
        return logic::contains(other.first.product, [&](Atom atom) {
          return atom->applies(top->function) && atom->args.back() == top->args.back() - 1;
        });
      };
      return std::ranges::any_of(pieces, has_earlier) &&
             attempt(goal, step_on(entry.first, logic::Rule::Previous, {store_.term(top)}));
    });
  });
}

// Finds out whether the operand of an exponential is -inf.
bool Strategy::unmask(Goal& goal, const Piece& piece) {
  return std::ranges::any_of(ensures::factors(piece.product), [&](Atom factor) {
    const std::optional<ensures::Measure> measure = Values::measure(factor);
    if (!measure || measure->kind != ensures::Measure::Kind::IsFinite) return false;
    const Source* source = source_of(factor);
    if (source != nullptr && is_recurrent(*source) && (source->kind == Source::Kind::Load || !is_exchanged(factor)) &&
        recall(goal, piece, factor, mask_summary(factor)))
      return true;
    if (source != nullptr && source->kind == Source::Kind::Load && !extreme_side(measure->token, measure->type))
      return unfold_factor(goal, piece, factor);
    return attempt(goal, step_on(piece, logic::Rule::Finite, {store_.term(factor)}));
  });
}

logic::Step Strategy::load_step(const Piece& piece, Atom factor, const Base& base) {
  const ensures::Write* first = theory_.memory.writes().data();
  std::vector<Term> terms = base ? base->at.flat() : std::vector<Term>();
  terms.insert(terms.begin(), store_.term(factor));
  std::vector<Integer> numbers = {base ? base->write - first + 1 : 0};
  for (const ensures::Write* update : writers(factor).updates) numbers.emplace_back(update - first);
  return step_on(piece, logic::Rule::Load, std::move(terms), std::move(numbers));
}

// Whether nothing intervenes in the part of the piece that the base reaches.
bool Strategy::is_latest(const Goal& goal, const Piece& piece, Atom factor, const Base& base) {
  const Source& load = *source_of(factor);
  const ensures::Memory& memory = theory_.memory;
  const Formula found = base ? memory.reaches(*base, load) : store_.truth(true);
  logic::Substitution at = Values::applied(load, subject_of(factor));
  return std::ranges::all_of(memory.writes(), [&](const ensures::Write& write) {
    if (write.symbol != load.symbol || std::ranges::count(writers(factor).updates, &write) > 0) return true;
    const Formula fault = found && memory.rival(write, base, load);
    return lemmas_.impossible(memory.happens(load) && load.moment.facts && fault) ||
           !possible(goal, piece.guard && at(load.moment.facts && fault));
  });
}

// What a swizzle comes to is slow to prove, so it is proved once and not in each side condition.
void Strategy::learn_swizzles(Goal& goal, Formula found, const Source& load, Atom factor) {
  const Formula happens = theory_.memory.happens(load);
  logic::Arithmetic math = ranges_under(model_ranges_, happens, store_.truth(true));
  Simplifier simplify(math);
  logic::Substitution at = Values::applied(load, subject_of(factor));
  logic::AtomWalk([&](Atom atom) {
    if (atom->kind != logic::AtomKind::BitXor) return true;
    const Term difference = at(store_.term(atom) - simplify(store_.term(atom)));
    const bool is_known = (goal.context() && implies(at(happens), is_zero(difference))) == goal.context();
    if (!is_known) attempt(goal, {logic::Rule::Equal, {at(happens)}, {}, {difference}});
    return false;
  })(found);
}

bool Strategy::unfold_load(Goal& goal, const Piece& piece, Atom factor) {
  const Source& load = *source_of(factor);
  const Formula happens = theory_.memory.happens(load) && load.moment.facts;
  logic::Substitution at = Values::applied(load, subject_of(factor));
  const bool is_buffer = theory_.model.kernel->symbols[load.symbol].space == ir::Space::Buffer;
  if (is_buffer && !load.after_launch && attempt(goal, load_step(piece, factor, std::nullopt))) return true;
  for (const ensures::Memory::Writer& base : writers(factor).bases) {
    logic::Arithmetic math = ranges_under(model_ranges_, theory_.memory.happens(load), store_.truth(true));
    Simplifier simplify(math);
    const Formula found = theory_.memory.reaches(base, load);
    const Formula here = at(simplify(found));
    if ((piece.guard && here).is_false()) continue;
    const bool always = (piece.guard && !here).is_false() || lemmas_.impossible(happens && !found);
    if (!always && (lemmas_.impossible(happens && found) || !possible(goal, piece.guard && here))) continue;
    if (!is_latest(goal, piece, factor, base)) continue;
    if (always || !possible(goal, piece.guard && at(load.moment.facts) && !here)) {
      learn_swizzles(goal, found, load, factor);
      return attempt(goal, load_step(piece, factor, base));
    }
    logic::Step split = step_on(piece, logic::Rule::Split);
    split.formulas.push_back(here);
    return attempt(goal, std::move(split));
  }
  return is_buffer && possible(goal, piece.guard) && attempt(goal, load_step(piece, factor, std::nullopt));
}

// The value of a load as one term, by cases on its writer. Null if updates add to it.
Term Strategy::loaded_integer(Atom atom) {
  const Source& load = *theory_.values.source(atom);
  const ensures::Memory& memory = theory_.memory;
  if (!writers(atom).updates.empty()) return {};
  std::vector<std::pair<Formula, Term>> cases;
  Formula left = memory.happens(load) && load.moment.facts;
  for (const ensures::Memory::Writer& base : writers(atom).bases) {
    const Formula found = memory.reaches(base, load);
    if (lemmas_.impossible(left && found)) continue;
    cases.emplace_back(found, memory.base_value(base, load));
    left = left && !found;
  }
  if (theory_.model.kernel->symbols[load.symbol].space == ir::Space::Buffer && !lemmas_.impossible(left)) {
    cases.emplace_back(left, memory.base_value(std::nullopt, load));
  }
  Term value;
  std::ranges::reverse(cases);
  for (const auto& [found, stored] : cases) value = value ? choice(found, stored, value) : stored;
  return value ? Values::applied(load, atom)(value) : value;
}

}  // namespace kv::ensures_prover
