// Follows loads, sums and loop-carried values back to the kernel's inputs.
#include <algorithm>

#include "prove/ensures/strategy.hpp"

namespace kv::ensures_prover {

using checker::Source;
using ensures::Values;

const Writers& Strategy::writers(const Source& load) {
  const auto found = writers_.find(&load);
  return found != writers_.end() ? found->second : writers_[&load] = guess_writers(theory_, load);
}

// What the next value is built from, short of going through memory.
const std::set<const Source*>& Strategy::ingredients(const Source& carried) {
  if (const auto found = ingredients_.find(&carried); found != ingredients_.end()) return found->second;
  std::set<const Source*> seen;
  std::vector<Term> pending = {carried.operands[1]};
  while (!pending.empty()) {
    const Term term = pending.back();
    pending.pop_back();
    logic::AtomWalk([&](Atom atom) {
      const Source* source = theory_.values.source(atom);
      if (source != nullptr && seen.insert(source).second) std::ranges::copy(source->operands, back_inserter(pending));
      return true;
    })(term);
  }
  return ingredients_[&carried] = std::move(seen);
}

// A value that is only added to telescopes. One that is scaled, or exchanged between lanes, is unrolled if it can be.
logic::Rule Strategy::rule_for_carried(Atom atom) {
  constexpr int kMostUnrolled = 32;
  const Source& carried = *theory_.values.source(atom);
  if (!ingredients(carried).contains(&carried)) return logic::Rule::Previous;
  if (!atom->args.back().is_constant() || atom->args.back()->constant > kMostUnrolled) return logic::Rule::Telescope;
  const bool is_shuffled =
      std::ranges::any_of(ingredients(carried), [](const Source* each) { return each->kind == Source::Kind::Copy; });
  const ensures::Value& next = theory_.values.expand(carried.operands[1], carried.type);
  const bool is_scaled = std::ranges::any_of(next, [&](const ensures::Part& part) {
    const bool is_kept = part.product == carried.application && part.coefficient == 1;
    return !is_kept && std::ranges::count(ensures::factors(part.product), carried.application.as_atom()) > 0;
  });
  return is_shuffled || is_scaled ? logic::Rule::Previous : logic::Rule::Telescope;
}

// Where one thread of a block makes an update, its coordinate is better a constant than a variable.
void Strategy::pin_variables(Goal& goal) {
  for (const auto& [piece, coefficient] : std::map(goal.pieces())) {
    logic::Arithmetic ranges;
    ranges.learn(piece.guard);
    std::vector<Term> forth;
    std::vector<Term> back;
    for (size_t i = 0; i < piece.variables; ++i) {
      const logic::Interval range = ranges.range(goal.variable(i));
      back.push_back(range.low == range.high ? store_.constant(range.low) : goal.variable(forth.size()));
      if (range.low != range.high) forth.push_back(goal.variable(i));
    }
    const size_t kept = forth.size();
    forth.insert(forth.end(), back.begin(), back.end());
    if (kept < piece.variables) attempt(goal, step_on(piece, logic::Rule::Reindex, std::move(forth), {kept}));
  }
}

// A carried value at the iteration that a sum runs over is left alone: it has to cancel.
Atom Strategy::unfoldable(const Goal& goal, const Piece& piece) {
  for (const Atom factor : ensures::factors(piece.product)) {
    const Source* source = theory_.values.source(factor);
    if (source == nullptr) continue;
    bool is_summed_over = false;
    for (size_t i = 0; source->kind == Source::Kind::Carried && i < piece.variables; ++i) {
      is_summed_over = is_summed_over || factor->args.back() == goal.variable(i);
    }
    if (!is_summed_over || !ingredients(*source).contains(source)) return factor;
  }
  return nullptr;
}

bool Strategy::unfold(Goal& goal) {
  constexpr int kMaxUnfoldings = 6000;
  for (int round = 0; round < kMaxUnfoldings; ++round) {
    Atom atom = nullptr;
    const auto next = std::ranges::find_if(
        goal.pieces(), [&](const auto& entry) { return (atom = unfoldable(goal, entry.first)) != nullptr; });
    if (next == goal.pieces().end()) return true;
    const Piece piece = next->first;
    const Source& source = *theory_.values.source(atom);
    logic::Rule rule = source.kind == Source::Kind::Sum ? logic::Rule::Sum : logic::Rule::Load;
    if (source.kind == Source::Kind::Carried) rule = rule_for_carried(atom);
    const bool unfolded = rule == logic::Rule::Load ? unfold_load(goal, piece, atom)
                                                    : attempt(goal, step_on(piece, rule, {store_.term(atom)}));
    if (unfolded && rule == logic::Rule::Load && !writers(source).updates.empty()) pin_variables(goal);
    if (unfolded || attempt(goal, step_on(piece, logic::Rule::Drop))) continue;
    if (source.symbol >= 0) {
      const std::string name = "`" + theory_.model.kernel->symbols[source.symbol].name + "`";
      report(rule == logic::Rule::Load ? "no last writer was found for some cell of " + name
                                       : "the value of " + name + " could not be followed through its loop");
    }
    return false;
  }
  return false;
}

logic::Step Strategy::load_step(const Piece& piece, Atom atom, const Base& base) {
  const ensures::Write* first = theory_.memory.writes().data();
  std::vector<Term> terms = base ? base->at.flat() : std::vector<Term>();
  terms.insert(terms.begin(), store_.term(atom));
  std::vector<Integer> numbers = {base ? base->write - first + 1 : 0};
  for (const ensures::Write* update : writers(*theory_.values.source(atom)).updates)
    numbers.emplace_back(update - first);
  return step_on(piece, logic::Rule::Load, std::move(terms), std::move(numbers));
}

// Whether nothing intervenes in the part of the piece that the base reaches.
bool Strategy::is_latest(const Goal& goal, const Piece& piece, Atom atom, const Base& base) {
  const Source& load = *theory_.values.source(atom);
  const ensures::Memory& memory = theory_.memory;
  const Formula found = base ? memory.reaches(*base, load) : store_.truth(true);
  logic::Substitution at = Values::applied(load, atom);
  return std::ranges::all_of(memory.writes(), [&](const ensures::Write& write) {
    if (write.symbol != load.symbol || std::ranges::count(writers(load).updates, &write) > 0) return true;
    const Formula fault = found && memory.rival(write, base, load);
    return lemmas_.impossible(memory.happens(load) && load.moment.facts && fault) ||
           !possible(goal, piece.guard && at(load.moment.facts && fault));
  });
}

bool Strategy::unfold_load(Goal& goal, const Piece& piece, Atom atom) {
  const Source& load = *theory_.values.source(atom);
  const Formula happens = theory_.memory.happens(load) && load.moment.facts;
  logic::Substitution at = Values::applied(load, atom);
  const bool is_buffer = theory_.model.kernel->symbols[load.symbol].space == ir::Space::Buffer;
  if (is_buffer && !load.after_launch && attempt(goal, load_step(piece, atom, std::nullopt))) return true;
  for (const ensures::Memory::Writer& base : writers(load).bases) {
    const Formula found = theory_.memory.reaches(base, load);
    const Formula here = at(found);
    if ((piece.guard && here).is_false()) continue;
    const bool always = (piece.guard && !here).is_false() || lemmas_.impossible(happens && !found);
    if (!always && (lemmas_.impossible(happens && found) || !possible(goal, piece.guard && here))) continue;
    if (!is_latest(goal, piece, atom, base)) continue;
    if (always || !possible(goal, piece.guard && at(load.moment.facts) && !here)) {
      return attempt(goal, load_step(piece, atom, base));
    }
    logic::Step split = step_on(piece, logic::Rule::Split);
    split.formulas.push_back(here);
    return attempt(goal, std::move(split));
  }
  return is_buffer && possible(goal, piece.guard) && attempt(goal, load_step(piece, atom, std::nullopt));
}

// The value of a load as one term, by cases on its writer. Null if updates add to it.
Term Strategy::loaded_integer(Atom atom) {
  const Source& load = *theory_.values.source(atom);
  const ensures::Memory& memory = theory_.memory;
  if (!writers(load).updates.empty()) return {};
  std::vector<std::pair<Formula, Term>> cases;
  Formula left = memory.happens(load) && load.moment.facts;
  for (const ensures::Memory::Writer& base : writers(load).bases) {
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
