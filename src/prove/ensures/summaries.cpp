// Works out once, for all coordinates, what a load gives and what a run of shuffles adds up.
#include <algorithm>
#include <bit>
#include <utility>

#include "prove/ensures/simplify.hpp"
#include "prove/ensures/strategy.hpp"

namespace kv::ensures_prover {

using checker::Source;
using ensures::Values;
using logic::Rule;

namespace {

constexpr int kLevels = 5;  // of a reduction over a whole warp

Term with_iteration(Term application, Term iteration) {
  std::vector<Term> args = application.as_atom()->args;
  args.back() = iteration;
  return application->store->apply(application.as_atom()->function, std::move(args));
}

// The runs of bits that the mask has, or that it lacks, are the same in both lanes.
Formula agree(Term lane, Term other, int mask, bool has) {
  logic::Store& store = *lane->store;
  Formula all = store.truth(true);
  for (int low = 0, high = 0; low < kLevels; low = ++high) {
    while (high < kLevels && (((mask >> high) & 1) != 0) == has) ++high;
    const auto run = [&](Term each) {
      const Term shifted = quotient(each, store.constant(1 << low));
      return high == kLevels ? shifted : remainder(shifted, store.constant(1 << (high - low)));
    };
    if (high > low) all = all && equal(run(lane), run(other));
  }
  return all;
}

}  // namespace

// The factor with another token in it, in the same reading.
Term Strategy::in_reading(Atom factor, Term token, ir::Type type) {
  const std::optional<ensures::Measure> measure = Values::measure(factor);
  return measure ? measure->of(token, type) : token;
}

const Strategy::Summary* Strategy::summarised(Term subject, Formula condition,
                                              const std::function<bool(Goal&)>& derive) {
  const std::pair key(subject.id(), condition.id());
  // While it is being derived it counts as missing, so a value that depends on itself is unfolded in place.
  if (const auto [entry, is_new] = summaries_.try_emplace(key); !is_new)
    return entry->second ? &*entry->second : nullptr;
  const logic::Step first = {Rule::Summary, {condition}, {}, {subject}};
  logic::Proof outer = std::exchange(steps_, {first});
  Goal goal = Goal::of_summary(theory_, first);
  const bool is_derived = derive(goal) && close(goal);
  logic::Proof steps = std::exchange(steps_, std::move(outer));
  if (!is_derived) return nullptr;
  preliminaries_.push_back(std::move(steps));
  return &summaries_[key].emplace(Summary{condition, &theory_.summaries.at(key)});
}

bool Strategy::recall(Goal& goal, const Piece& piece, Atom factor, const Summary* summary) {
  if (summary == nullptr) return false;
  logic::Step step = step_on(piece, Rule::Recall, {store_.term(factor)});
  step.formulas.push_back(summary->condition);
  return attempt(goal, std::move(step));
}

const Strategy::Summary* Strategy::load_summary(Atom factor) {
  const Source& load = *source_of(factor);
  if (!uses_load_summaries_ || !is_float(load.type) || is_tree(load.symbol) || is_recurrent(load)) return nullptr;
  const std::optional<ensures::Measure> measure = Values::measure(factor);
  if (measure && measure->kind == ensures::Measure::Kind::IsFinite) return nullptr;
  const Term subject = in_reading(factor, load.application, load.type);
  return summarised(subject, theory_.memory.happens(load), [&](Goal& goal) {
    if (!unfold(goal, Depth::Loads)) return false;
    tidy(goal);
    return true;
  });
}

// Lane `lane` of the thread's warp.
logic::Substitution Strategy::in_lane(Term lane) const {
  const checker::Model& model = theory_.model;
  Term rest = model.warp(model.self.thread) * ir::kWarpSize + lane;
  logic::Substitution substitution;
  for (size_t axis = 0; axis < 3; ++axis) {
    substitution.bind(model.self.thread[axis], remainder(rest, model.block_size[axis]));
    rest = quotient(rest, model.block_size[axis]);
  }
  return substitution;
}

// The lane whose value iteration `level` adds to that of `lane`, if it is a constant.
std::optional<int> Strategy::partner(Atom factor, int level, int lane) {
  const Source& carried = *source_of(factor);
  const checker::Model& model = theory_.model;
  logic::Substitution first_warp, at = in_lane(store_.constant(lane));
  for (const Term axis : model.self.thread) first_warp.bind(axis, store_.constant(0));
  at.bind(carried.application.as_atom()->args.back(), store_.constant(level));
  for (const ensures::Part& part : next_value(factor)) {
    const Atom atom = part.product.as_atom();
    if (atom == nullptr || source_of(atom) != &carried) continue;
    const Term id = Values::applied(carried, subject_of(atom))(model.thread_id(model.self.thread));
    const Term other = first_warp(at(id));
    if (!other.is_constant()) return std::nullopt;
    if (other->constant != lane) return other->constant.get_si();
  }
  return lane;
}

// After so many exchanges, a lane holds the sum of the first values of the lanes that differ from it only in the bits
// exchanged so far. Shuffles down give the same in the first of those lanes, and shuffles up give a scan.
const Strategy::Summary* Strategy::exchange_summary(Atom factor, int levels) {
  constexpr int kLast = ir::kWarpSize - 1;
  const Source& carried = *source_of(factor);
  const checker::Model& model = theory_.model;
  int mask = 0, reach = 0;
  bool is_mutual = true, is_scan = false;
  for (int level = 0; level < levels; ++level) {
    const std::optional<int> up = partner(factor, level, 0), down = partner(factor, level, kLast);
    if (!up || !down) return nullptr;
    mask |= *up;
    reach += kLast - *down;
    is_mutual = is_mutual && *up == kLast - *down;
    is_scan = *up == 0;
  }
  const Term subject = in_reading(factor, carried.application, carried.type);
  logic::Arithmetic own = ranges_under(model_ranges_, model.domain, store_.truth(true));
  const Term lane = Simplifier(own)(model.lane(model.self.thread));
  Formula condition = theory_.reaches_head(carried) && is_zero(carried.application.as_atom()->args.back() - levels);
  if (!is_mutual && !is_scan) condition = condition && agree(lane, store_.constant(0), mask, true);
  const Summary* before = levels > 0 ? exchange_summary(factor, levels - 1) : nullptr;
  if (levels > 0 && before == nullptr) return nullptr;

  return summarised(subject, condition, [&](Goal& goal) {
    const Term other = goal.variable(0);
    const Formula is_lane = below(other, store_.constant(ir::kWarpSize));
    const Term first = in_lane(other)(with_iteration(carried.application, store_.constant(0)));
    logic::Arithmetic math = ranges_under(model_ranges_, model.domain, is_lane, {first});
    Simplifier simplify(math);
    const Term each = in_reading(factor, simplify(first), carried.type);
    const auto replace = [&](const Piece& piece, Term target) {
      return piece.product == target || attempt(goal, step_on(piece, Rule::Replace, {piece.product, target}, {0}));
    };
    const auto for_each_piece = [&](const std::function<bool(const Piece&)>& action) {
      return std::ranges::all_of(ensures::Pieces(goal.pieces()), [&](const auto& entry) {
        return entry.first.product.as_atom() != nullptr && source_of(entry.first.product.as_atom()) == &carried &&
               (!goal.pieces().contains(entry.first) || action(entry.first));
      });
    };
    const Term now = in_reading(factor, with_iteration(carried.application, store_.constant(levels)), carried.type);
    const auto step_back = [&](const Piece& piece) { return attempt(goal, step_on(piece, Rule::Previous, {now})); };
    const auto spread = [&](const Piece& piece) {
      return levels > 0 ? recall(goal, piece, piece.product.as_atom(), before)
                        : attempt(goal, step_on(piece, Rule::Reindex, {lane}, {1}));
    };
    const Formula among =
        is_scan ? at_most(lane - reach, other) && at_most(other, lane) : simplify(agree(lane, other, mask, false));
    return for_each_piece([&](const Piece& piece) { return replace(piece, now); }) &&
           (levels == 0 || for_each_piece(step_back)) && for_each_piece(spread) &&
           for_each_piece([&](const Piece& piece) { return replace(piece, each); }) &&
           merge(goal, like_pieces(goal).at(0), is_lane && among);
  });
}

bool Strategy::recall_exchanges(Goal& goal, const Piece& piece, Atom factor) {
  const Term count = subject_of(factor)->args.back();
  for (int levels = kLevels; levels > 0; --levels) {
    if (!possible(goal, piece.guard && !is_zero(count - levels)))
      return recall(goal, piece, factor, exchange_summary(factor, levels));
  }
  return false;
}

// Shuffles that are written out, and not in a loop, leave one piece for each lane. They become one sum.
void Strategy::gather_lanes(Goal& goal) {
  constexpr size_t kFewestLanes = 4;
  std::map<std::tuple<const Source*, int, size_t, ensures::Rational, std::vector<int>>, std::vector<Piece>> groups;
  for (const auto& [piece, coefficient] : goal.pieces()) {
    for (const Atom factor : ensures::factors(piece.product)) {
      const Source* source = source_of(factor);
      if (source == nullptr || source->after_launch || !is_float(source->type)) continue;
      const std::vector<int> rest = {ensures::without(piece.product, factor).id(), factor->function.owner};
      groups[{source, piece.guard.id(), piece.variables, coefficient, rest}].push_back(piece);
    }
  }
  for (const auto& group : groups) {
    const std::vector<Piece>& pieces = group.second;
    const auto is_there = [&](const Piece& piece) { return goal.pieces().contains(piece); };
    if (pieces.size() < kFewestLanes || pieces.size() > ir::kWarpSize || !std::ranges::all_of(pieces, is_there))
      continue;
    if (tentatively(goal, [&] { return gather(goal, group.second, *std::get<0>(group.first)); })) cancel_twins(goal);
  }
}

// Two lanes that gather from the same lanes say so in different words.
void Strategy::cancel_twins(Goal& goal) {
  const ensures::Pieces pieces = goal.pieces();
  if (pieces.empty()) return;
  for (auto next = pieces.begin(), last = next++; next != pieces.end(); last = next++) {
    const auto& [piece, coefficient] = *last;
    if (piece.product == next->first.product && piece.variables == next->first.variables &&
        coefficient == -next->second && goal.pieces().contains(piece))
      merge(goal, {piece}, next->first.guard);
  }
}

bool Strategy::gather(Goal& goal, const std::vector<Piece>& pieces, const Source& source) {
  const checker::Model& model = theory_.model;
  const auto factor_of = [&](const Piece& piece) {
    const std::vector<Atom> all = ensures::factors(piece.product);
    return *std::ranges::find(all, &source, [&](Atom each) { return source_of(each); });
  };
  const auto placed = [&](const Piece& piece) { return Values::applied(source, subject_of(factor_of(piece))); };
  const auto lane_of = [&](const Piece& piece) { return placed(piece)(model.lane(model.self.thread)); };
  const auto at_zero = [&](Term term) {
    logic::Substitution zeros;
    logic::AtomWalk([&](Atom atom) {
      if (atom->kind == logic::AtomKind::Apply) zeros.bind(store_.term(atom), store_.constant(0));
      return true;
    })(term);
    return zeros(term)->constant.get_si();
  };
  // Each lane is the simplest one with some bits flipped.
  const Piece own = *std::ranges::min_element(pieces, {}, [&](const Piece& each) { return lane_of(each)->depth; });
  if (lane_of(own).is_constant()) return false;
  std::map<int64_t, Piece> by_flips;
  int mask = 0;
  for (const Piece& piece : pieces) {
    const int64_t flips = at_zero(lane_of(piece)) ^ at_zero(lane_of(own));
    by_flips[flips] = piece;
    mask |= static_cast<int>(flips);
  }
  if (by_flips.size() != pieces.size() || pieces.size() != size_t{1} << std::popcount(static_cast<unsigned>(mask)))
    return false;

  // The factor of lane `other` is that of the own lane, with the other thread wherever the own one stands.
  const size_t count = own.variables + 1;
  const Term other = goal.variable(own.variables);
  const Formula guard = own.guard && below(other, store_.constant(ir::kWarpSize));
  const Term general = source.kind == Source::Kind::Carried && !subject_of(factor_of(own))->args.back().is_constant()
                           ? with_iteration(source.application, model.loops[source.moment.loops.back()].exit)
                           : source.application;
  logic::Arithmetic math = ranges_under(model_ranges_, goal.context(), guard, {own.product});
  Simplifier simplify(math);
  const Term target = in_reading(factor_of(own), simplify(placed(own)(in_lane(other)(general))), source.type);
  const Term product = ensures::without(own.product, factor_of(own)) * target, lane = simplify(lane_of(own));
  const auto among = [&](int64_t flips, int done) {
    return guard && agree(bit_xor(lane, store_.constant(flips)), other, done, false);
  };
  for (const auto& [flips, piece] : by_flips) {
    std::vector<Term> terms = variables_of(goal, piece);
    terms.push_back(lane_of(piece));
    std::ranges::copy(variables_of(goal, piece), std::back_inserter(terms));
    const Piece spread = {count, piece.guard && equal(lane_of(piece), other), piece.product};
    if (!attempt(goal, step_on(piece, Rule::Reindex, std::move(terms), {count})) ||
        !attempt(goal, step_on(spread, Rule::Replace, {store_.term(factor_of(piece)), target}, {0})) ||
        !merge(goal, {{count, spread.guard, product}}, among(flips, 0)))
      return false;
  }
  for (int bit = 1, done = 0; bit < ir::kWarpSize; done |= mask & bit, bit *= 2) {
    for (const auto& [flips, piece] : by_flips) {
      if ((mask & bit) == 0 || (flips & (done | bit)) != 0) continue;
      const std::vector<Piece> pair = {{count, among(flips, done), product},
                                       {count, among(flips | bit, done), product}};
      if (!merge(goal, pair, among(flips, done | bit))) return false;
    }
  }
  return true;
}

// A running maximum is what it starts as until an iteration is over, and finite from then on.
const Strategy::Summary* Strategy::mask_summary(Atom factor) {
  const Source& top = *source_of(factor);
  const Term subject = in_reading(factor, top.application, top.type);
  return summarised(subject, exists(top), [&](Goal& goal) {
    const Formula has_run = nonnegative(iteration_of(top) - 1);
    logic::Step split = step_on({0, store_.truth(true), subject}, Rule::Split);
    split.formulas.push_back(has_run);
    logic::Substitution at_first;
    at_first.bind(iteration_of(top), store_.constant(0));
    const Term first = at_first(subject);
    return attempt(goal, std::move(split)) && attempt(goal, step_on({0, has_run, subject}, Rule::Finite, {subject})) &&
           attempt(goal, step_on({0, !has_run, subject}, Rule::Replace, {subject, first}, {0})) &&
           unfold_factor(goal, {0, !has_run, first}, first.as_atom());
  });
}

}  // namespace kv::ensures_prover
