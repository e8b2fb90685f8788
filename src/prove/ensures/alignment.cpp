// Rewrites pieces that add up the same terms to have the same variables and factors. The simplest piece of each kind,
// which is mostly the clause's own, serves as the model for the others.
#include <algorithm>
#include <utility>

#include "prove/ensures/simplify.hpp"
#include "prove/ensures/strategy.hpp"
#include "prove/safety/inversion.hpp"

namespace kv::ensures_prover {

using ensures::Values;
using prover::Equation;

namespace {

// Stands for the variable of a sum that lies inside a factor.
Term inner_variable(logic::Store& store) { return store.apply({logic::Role::Member}); }

// A piece with its variables renamed to unknowns, whose ranges its guard gives.
struct Unknowns {
  Unknowns(const Goal& goal, const Piece& piece, int side) {
    for (size_t i = 0; i < piece.variables; ++i) {
      terms.push_back(
          piece.product->store->apply({logic::Role::Rival, static_cast<int>(i), side, logic::Copy::Unknown}));
      renamed.bind(goal.variable(i), terms.back());
      restored.bind(terms.back(), goal.variable(i));
    }
    guard = renamed(piece.guard);
  }

  std::vector<Term> terms;
  logic::Substitution renamed, restored;
  Formula guard;
};

}  // namespace

std::vector<Atom> Strategy::reals(Term product) const {
  std::vector<Atom> found = ensures::factors(product);
  std::erase_if(found, [&](Atom atom) { return !theory_.values.float_type(atom); });
  return found;
}

// The elements of buffers that it reads, at any depth of calls and loads, and of so many sums.
std::vector<Atom> Strategy::inputs(Term product, int sums_to_enter) {
  std::vector<Atom> found;
  const auto add = [&](Term term, int sums) {
    for (const Atom inner : inputs(term, sums)) {
      if (std::ranges::count(found, inner) == 0) found.push_back(inner);
    }
  };
  const auto enter = [&](Term token, ir::Type type, int sums) {
    for (const ensures::Part& part : theory_.values.expand(token, type)) add(part.product, sums);
  };
  for (const Atom factor : ensures::factors(product)) {
    const checker::Source* source = theory_.values.source(factor);
    if (const auto measure = Values::measure(factor)) {
      if (!theory_.values.opens(*measure)) enter(measure->token, measure->type, sums_to_enter);
    } else if (const auto call = Values::call(factor)) {
      for (const Term operand : factor->args) enter(operand, call->operand_type, sums_to_enter);
    } else if (source == nullptr || !is_float(source->type)) {
      if (factor->kind == logic::AtomKind::Apply && !factor->args.empty()) found.push_back(factor);
    } else if (source->kind == checker::Source::Kind::Load) {
      const Summary* summary = load_summary(factor);
      for (const auto& [piece, coefficient] : summary != nullptr ? *summary->pieces : ensures::Pieces()) {
        logic::Substitution inside = Values::applied(*source, factor);
        for (int i = 0; std::cmp_less(i, piece.variables); ++i)
          inside.bind(store_.apply({logic::Role::Summed, 0, i}), inner_variable(store_));
        if (piece.variables == 0 || sums_to_enter > 0) add(inside(piece.product), sums_to_enter);
      }
    } else if (sums_to_enter > 0 && is_aggregate(factor)) {
      const bool is_sum = source->kind == checker::Source::Kind::Sum;
      logic::Substitution inside = Values::applied(*source, factor);
      inside.bind(is_sum ? source->operands[0] : source->application.as_atom()->args.back(), inner_variable(store_));
      for (size_t i = is_sum ? 1 : 0; i < 2; ++i) enter(inside(source->operands[i]), source->type, sums_to_enter - 1);
    }
  }
  return found;
}

// Those that tell the terms of a sum apart.
std::vector<Atom> Strategy::inputs_that_vary(const Goal& goal, const Piece& piece) {
  constexpr int kMostSums = 3;
  const std::vector<Term> variables = variables_of(goal, piece);
  for (const int sums : {0, kMostSums}) {
    std::vector<Atom> found = inputs(piece.product, sums);
    if (variables.empty() && !found.empty()) return found;
    std::erase_if(found, [&](Atom input) {
      return std::ranges::none_of(input->args, [&](Term index) {
        return mentions(index, variables) && !mentions(index, {inner_variable(store_)});
      });
    });
    if (!found.empty()) return found;
  }
  return {};
}

// The pieces that the step made or changed.
std::optional<std::vector<Piece>> Strategy::rewritten(Goal& goal, logic::Step step) {
  const std::map<Piece, ensures::Rational> before = goal.pieces();
  if (!attempt(goal, std::move(step))) return std::nullopt;
  std::vector<Piece> changed;
  for (const auto& [piece, coefficient] : goal.pieces()) {
    const auto old = before.find(piece);
    if (old == before.end() || old->second != coefficient) changed.push_back(piece);
  }
  return changed;
}

std::vector<Strategy::Reindexing> Strategy::reindexings(const Goal& goal, const Piece& piece, const Piece& model) {
  Unknowns from(goal, piece, 0);
  Unknowns to(goal, model, 1);
  const Formula both = from.guard && to.guard;
  logic::Arithmetic math = ranges_under(model_ranges_, goal.context() && both, both, {piece.product, model.product});
  Simplifier simplify(math);
  const Formula from_guard = simplify(from.guard);

  std::vector<Reindexing> found;
  const auto add = [&](const prover::Solution& forth, const prover::Solution& back) {
    Reindexing each;
    for (const Term term : forth) each.forth.push_back(term ? from.restored(simplify(term)) : store_.constant(0));
    for (const Term term : back) each.back.push_back(term ? to.restored(simplify(term)) : store_.constant(0));
    const auto is_same = [&](const Reindexing& other) { return other.forth == each.forth && other.back == each.back; };
    if (std::ranges::none_of(found, is_same)) found.push_back(std::move(each));
  };
  std::vector<Atom> wanted = inputs_that_vary(goal, model);
  // Two reads of one buffer may pair up either way.
  for (int order = 0; order < 2; ++order, std::ranges::reverse(wanted)) {
    std::vector<Atom> unpaired = wanted;
    std::vector<Equation> forwards;
    std::vector<Equation> backwards;
    for (const Atom input : inputs_that_vary(goal, piece)) {
      const auto partner = std::ranges::find(unpaired, input->function, &logic::AtomNode::function);
      if (partner == unpaired.end()) continue;
      for (size_t i = 0; i < input->args.size(); ++i) {
        const Term mine = simplify(from.renamed(input->args[i]));
        const Term theirs = simplify(to.renamed((*partner)->args[i]));
        if (mentions(mine - theirs * 2, {inner_variable(store_)})) continue;
        if (mentions(theirs, to.terms)) forwards.push_back({theirs, mine});
        if (mentions(mine, from.terms)) backwards.push_back({mine, theirs});
      }
      unpaired.erase(partner);
    }
    if (forwards.empty() && !to.terms.empty()) continue;
    for (const prover::Solution& forth : prover::invert(to.terms, forwards, store_.truth(true), math)) {
      for (const prover::Solution& back : prover::invert(from.terms, backwards, from_guard, math)) add(forth, back);
      std::vector<Equation> undone;
      for (size_t i = 0; i < forth.size() && forth[i]; ++i) undone.push_back({simplify(forth[i]), to.terms[i]});
      for (const prover::Solution& back : prover::invert(from.terms, undone, from_guard, math)) add(forth, back);
    }
  }
  // A term that reads nothing goes where the other terms of its sum went.
  const auto known = reindexed_.find({piece.guard.id(), model.guard.id()});
  if (known != reindexed_.end() && known->second.back.size() == piece.variables) found.push_back(known->second);
  if (piece.variables == model.variables) add(from.terms, to.terms);
  return found;
}

bool Strategy::move_onto(Goal& goal, const Piece& piece, const Piece& model) {
  if (piece.variables == model.variables && piece.product == model.product) return true;
  const size_t budget = ensures::factors(piece.product).size() + 2;
  const size_t length = steps_.size();
  const Goal before = goal;
  const auto undo = [&] {
    goal = before;
    steps_.resize(length);
    return false;
  };
  if (piece.variables == 0 && model.variables == 0) return replace_factors(goal, piece, model, budget) || undo();
  for (const auto& [forth, back] : reindexings(goal, piece, model)) {
    std::vector<Term> terms = forth;
    terms.insert(terms.end(), back.begin(), back.end());
    bool is_identity = forth.size() == back.size() && forth == back;
    for (size_t i = 0; is_identity && i < forth.size(); ++i) is_identity = forth[i] == goal.variable(i);
    const auto changed =
        is_identity ? std::vector<Piece>{piece}
                    : rewritten(goal, step_on(piece, logic::Rule::Reindex, std::move(terms), {model.variables}));
    const auto finish = [&](const Piece& each) { return replace_factors(goal, each, model, budget); };
    if (changed && std::ranges::all_of(*changed, finish)) {
      reindexed_[{piece.guard.id(), model.guard.id()}] = {forth, back};
      return true;
    }
    undo();
  }
  return false;
}

// Many pieces that take turns, as the threads of a reduction do, each get their own share of the model. Otherwise the
// last step would have to compare them all at once.
bool Strategy::align_by_residue(Goal& goal, const Piece& model, const std::vector<Piece>& others) {
  constexpr size_t kFewestPieces = 4;
  constexpr size_t kLargestModulus = 4096;
  if (model.variables != 1 || others.size() < kFewestPieces) return false;
  Integer modulus = 0;
  std::vector<Integer> offsets;
  for (const Piece& piece : others) {
    const std::vector<Reindexing> options = reindexings(goal, piece, model);
    if (options.empty()) return false;
    const Term position = options[0].forth[0];
    offsets.push_back(position->constant);
    for (const logic::Summand& summand : position->summands) modulus = gcd(modulus, summand.coefficient);
  }
  if (modulus == 0) modulus = others.size();
  if (modulus < kFewestPieces || modulus > std::min(kLargestModulus, 2 * others.size())) return false;
  if (!attempt(goal, step_on(model, logic::Rule::Residues, {}, {0, modulus}))) return false;
  for (size_t i = 0; i < others.size(); ++i) {
    logic::Substitution share;
    share.bind(goal.variable(0),
               goal.variable(0) * modulus + Integer(offsets[i] - logic::floor_divide(offsets[i], modulus) * modulus));
    if (goal.pieces().contains(others[i])) move_onto(goal, others[i], {1, share(model.guard), share(model.product)});
  }
  return true;
}

std::vector<Piece> Strategy::alignment_order(const Goal& goal) {
  const auto rank = [&](const Piece& piece) {
    const std::vector<Term> variables = variables_of(goal, piece);
    const std::vector<Atom> reads = inputs_that_vary(goal, piece);
    // Each variable steps through some index by itself.
    const bool is_plain = std::ranges::all_of(variables, [&](Term variable) {
      return std::ranges::any_of(reads, [&](Atom read) {
        return std::ranges::any_of(read->args, [&](Term index) {
          return mentions(index, {variable}) && !mentions(index - variable, variables);
        });
      });
    });
    size_t size = 0;
    logic::AtomWalk measure([&](Atom) { return ++size > 0; });
    measure(piece.guard);
    measure(piece.product);
    const bool is_plain_sum = is_plain && piece.variables > 0;
    const bool is_bare = std::ranges::all_of(variables, [&](Term variable) {
      return std::ranges::any_of(reads, [&](Atom read) { return std::ranges::count(read->args, variable) > 0; });
    });
    return std::tuple(!is_plain_sum, !(is_plain_sum && is_bare), piece.variables == 0,
                      reads.empty() ? piece.variables : 0, size, piece.guard->parts.size());
  };
  std::multimap<decltype(rank(Piece())), Piece> ranked;
  for (const auto& [piece, coefficient] : goal.pieces()) ranked.emplace(rank(piece), piece);
  std::vector<Piece> order;
  for (const auto& [key, piece] : ranked) order.push_back(piece);
  return order;
}

// Each guard is quick to simplify by itself, where `close` would have to take all of them apart at once.
void Strategy::simplify_guards(Goal& goal) {
  constexpr size_t kFewPieces = 3;
  constexpr size_t kManyPieces = 200;
  if (goal.pieces().size() <= kFewPieces || goal.pieces().size() > kManyPieces) return;
  logic::Arithmetic math = theory_.model.arithmetic;
  math.learn(goal.context());
  Simplifier simplify(math);
  for (const auto& [piece, coefficient] : std::map(goal.pieces())) {
    logic::Step step = step_on(piece, logic::Rule::Restate);
    step.formulas.push_back(simplify(piece.guard));
    if (size_of(step.formulas[1]) < size_of(piece.guard)) attempt(goal, std::move(step));
  }
}

void Strategy::align(Goal& goal) {
  // Kinds that read no input come last, and follow the others.
  std::map<std::pair<bool, std::vector<logic::Function>>, std::vector<Piece>> kinds;
  for (const Piece& piece : alignment_order(goal)) {
    std::vector<logic::Function> names = signature(piece.product);
    const bool reads_nothing = std::ranges::count(names, logic::Role::Argument, &logic::Function::role) == 0;
    kinds[{reads_nothing, std::move(names)}].push_back(piece);
  }
  for (auto& [names, pieces] : kinds) {
    if (align_by_residue(goal, pieces[0], {pieces.begin() + 1, pieces.end()})) continue;
    std::vector<Piece> models;
    for (const Piece& piece : pieces) {
      if (!goal.pieces().contains(piece)) continue;
      const auto is_like = [&](const Piece& model) {
        return model.variables == piece.variables && model.product == piece.product;
      };
      const auto cancels_as_it_stands = [&](Atom factor) { return is_leftover(goal, piece, factor); };
      if (std::ranges::any_of(ensures::factors(piece.product), cancels_as_it_stands) ||
          std::ranges::any_of(models, is_like))
        continue;
      if (!piece.guard.is_true() && attempt(goal, step_on(piece, logic::Rule::Drop))) continue;
      if (std::ranges::none_of(models, [&](const Piece& model) { return move_onto(goal, piece, model); })) {
        models.push_back(piece);
      }
    }
  }
}

}  // namespace kv::ensures_prover
