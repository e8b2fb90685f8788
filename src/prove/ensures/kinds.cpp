// What kind of value a factor is: a sum, a maximum, or a sum that shuffles gather or exponentials rescale.
#include <algorithm>

#include "prove/ensures/strategy.hpp"
#include "prove/ensures/tokens.hpp"

namespace kv::ensures_prover {

using checker::Source;
using ensures::Side;
using ensures::Values;

Atom Strategy::subject_of(Atom factor) {
  const std::optional<ensures::Measure> measure = Values::measure(factor);
  return measure ? measure->token.as_atom() : factor;
}

const Source* Strategy::source_of(Atom factor) const {
  const Atom subject = subject_of(factor);
  return subject != nullptr ? theory_.values.source(subject) : nullptr;
}

// What a value is built from, short of going through memory.
const std::set<const Source*>& Strategy::ingredients(Term value) {
  if (const auto found = ingredients_.find(value.id()); found != ingredients_.end()) return found->second;
  std::set<const Source*> seen;
  std::vector<Term> pending = {value};
  while (!pending.empty()) {
    const Term term = pending.back();
    pending.pop_back();
    logic::AtomWalk([&](Atom atom) {
      const Source* source = theory_.values.source(atom);
      if (source != nullptr && seen.insert(source).second) std::ranges::copy(source->operands, back_inserter(pending));
      return true;
    })(term);
  }
  return ingredients_[value.id()] = std::move(seen);
}

// A loop may keep a maximum, or a sum that it rescales, in an array. A load before that write is like a carried value.
const ensures::Write* Strategy::carrying_write(const Source& load) {
  if (load.kind != Source::Kind::Load || !is_float(load.type) || !theory_.memory.is_local(load.symbol)) return nullptr;
  const auto [entry, is_new] = carrying_writes_.try_emplace(&load);
  for (size_t i = 0; is_new && i < theory_.memory.writes().size(); ++i) {
    const ensures::Write& write = theory_.memory.writes()[i];
    if (write.symbol != load.symbol || !write.value || write.position < theory_.memory.position(load)) continue;
    const std::optional<size_t> level = carrying_loop(theory_, write);
    if (!level || *level >= load.moment.loops.size() || load.moment.loops[*level] != write.moment.loops[*level])
      continue;
    if (supersedes(theory_, write)) return entry->second = &write;
  }
  return entry->second;
}

bool Strategy::is_recurrent(const Source& source) {
  return source.kind == Source::Kind::Carried ? ingredients(source.operands[1]).contains(&source)
                                              : carrying_write(source) != nullptr;
}

// The variable of the loop that carries it.
Term Strategy::iteration_of(const Source& source) {
  const ensures::Write* write = carrying_write(source);
  const size_t level = write != nullptr ? carrying_loop(theory_, *write).value_or(0) : source.moment.loops.size() - 1;
  return theory_.model.loops[source.moment.loops[level]].iteration;
}

Term Strategy::iteration_of(Atom factor) {
  const Source& source = *source_of(factor);
  return Values::applied(source, subject_of(factor))(iteration_of(source));
}

// Some write to it adds up other cells of it, as in a tree.
bool Strategy::is_tree(ir::SymbolId symbol) {
  if (theory_.memory.is_local(symbol)) return false;
  return std::ranges::any_of(theory_.memory.writes(), [&](const ensures::Write& write) {
    if (write.symbol != symbol || !write.value) return false;
    return std::ranges::any_of(ingredients(write.value), [&](const Source* each) {
      return each->kind == Source::Kind::Load && each->symbol == symbol && each->application != write.previous;
    });
  });
}

bool Strategy::has_tree_of_sums() {
  return std::ranges::any_of(theory_.provenance.sources, [&](const auto& entry) {
    const Source& source = entry.second;
    return source.kind == Source::Kind::Load && !source.after_launch && is_tree(source.symbol) &&
           is_aggregate(source.application.as_atom());
  });
}

// Of a carried value, in the factor's reading and the loop's own coordinates.
const ensures::Value& Strategy::next_value(Atom factor) {
  const Source& carried = *source_of(factor);
  const Term next = ensures::settled(carried.operands[1], carried.type);
  return Values::measure(factor) ? theory_.values.read(in_reading(factor, next, carried.type))
                                 : theory_.values.expand(next, carried.type);
}

// The next value has the value of another lane as a term.
bool Strategy::is_exchanged(Atom factor) {
  const Source& carried = *source_of(factor);
  return std::ranges::any_of(next_value(factor), [&](const ensures::Part& part) {
    const Atom atom = part.product.as_atom();
    return atom != nullptr && source_of(atom) == &carried && subject_of(atom) != carried.application.as_atom();
  });
}

// Whether it is a maximum or a minimum, through choices, copies, loops and memory.
std::optional<Side> Strategy::extreme_side(Term token, ir::Type type) {
  const Atom atom = is_float(type) ? ensures::settled(token, type).as_atom() : nullptr;
  if (atom == nullptr) return std::nullopt;
  const Source* source = theory_.values.source(atom);
  ir::Op op = atom->has_role(logic::Role::Real) ? atom->function.op : ir::Op::Constant;
  if (source != nullptr && source->kind == Source::Kind::Operation) op = source->expr->op;
  for (const Side side : {Side::Low, Side::High}) {
    if (op == extreme_of(side) || (source != nullptr && source->kind == fold_of(side))) return side;
  }
  const auto first_of = [&](const std::vector<Term>& tokens, ir::Type of) -> std::optional<Side> {
    for (const Term each : tokens) {
      if (const std::optional<Side> side = extreme_side(each, of)) return side;
    }
    return std::nullopt;
  };
  if (atom->kind == logic::AtomKind::Choice) return first_of(atom->args, type);
  if (atom->has_role(logic::Role::Operation)) return first_of(atom->args, atom->function.type);
  if (source == nullptr) return std::nullopt;
  if (const auto [entry, is_new] = sides_.try_emplace(source); !is_new) return entry->second;
  std::vector<Term> origins;
  if (source->kind == Source::Kind::Copy) origins = source->operands;
  if (source->kind == Source::Kind::Carried) origins = {source->operands[1]};
  for (const ensures::Write& write : theory_.memory.writes()) {
    if (source->kind == Source::Kind::Load && write.symbol == source->symbol && write.value)
      origins.push_back(write.value);
  }
  const std::optional<Side> side = first_of(origins, type);
  return sides_[source] = side;
}

std::optional<Side> Strategy::extreme_side(Atom factor) {
  if (Values::measure(factor)) return std::nullopt;
  return extreme_side(store_.term(factor), theory_.values.float_type(factor).value_or(ir::Type::Exact));
}

// A float that adds up many terms.
bool Strategy::is_aggregate(Atom factor) {
  const Source* source = theory_.values.source(factor);
  if (source == nullptr || !is_float(source->type) || extreme_side(factor)) return false;
  return source->kind == Source::Kind::Sum || is_recurrent(*source) ||
         (source->kind == Source::Kind::Load && is_tree(source->symbol));
}

// The next value has the exponential of a maximum that the same loop carries.
std::optional<Strategy::Rescaling> Strategy::rescaling_of(const Source& carried) {
  if (!is_float(carried.type) || !is_recurrent(carried)) return std::nullopt;
  const ensures::Write* write = carrying_write(carried);
  const std::set<const Source*>& parts = ingredients(write != nullptr ? write->value : carried.operands[1]);
  for (const auto& [function, each] : theory_.provenance.sources) {
    if (!parts.contains(&each) || each.kind != Source::Kind::Operation || each.expr->op != ir::Op::Math) continue;
    const ensures::Call call = {logic::Function::operation(logic::Role::Real, ir::Op::Math, ir::Type::Exact,
                                                           static_cast<int>(each.expr->value.get_si()))};
    if (!call.is_exponential()) continue;
    for (const ensures::Part& part : theory_.values.expand(each.operands[0], each.type)) {
      std::vector<Atom> factors = ensures::factors(part.product);
      std::erase_if(factors, [](Atom atom) { return atom->has_role(logic::Role::Argument) && atom->args.empty(); });
      const Source* top = factors.size() == 1 ? theory_.values.source(factors[0]) : nullptr;
      if (top == nullptr || top == &carried || (top->kind != Source::Kind::Carried && !is_recurrent(*top)) ||
          iteration_of(*top) != iteration_of(carried) || top->application.as_atom() != factors[0])
        continue;
      if (part.coefficient == 1 && top->application == part.product)
        return Rescaling{top, call.function, {top->application, top->type}};
      const std::optional<Token> multiple =
          token_of({{store_.truth(true), part.product, part.coefficient}}, theory_.values, store_);
      if (multiple && part.coefficient > 0 && extreme_side(factors[0])) return Rescaling{top, call.function, *multiple};
    }
  }
  return std::nullopt;
}

// Of a carried value, or of a cell of an array that a loop carries.
const ensures::Value& Strategy::next_value(const Source& recurrent) {
  const ensures::Write* write = carrying_write(recurrent);
  return theory_.values.expand(write != nullptr ? write->value : recurrent.operands[1], recurrent.type);
}

// The next value has the value itself, over the number of iterations so far or over another next value of the loop.
std::optional<Strategy::Averaging> Strategy::averaging_of(const Source& mean) {
  if (!is_float(mean.type) || !is_recurrent(mean)) return std::nullopt;
  const Term iteration = iteration_of(mean);
  for (const ensures::Part& part : next_value(mean)) {
    const std::vector<Atom> factors = ensures::factors(part.product);
    const auto reciprocal = std::ranges::find_if(factors, is_reciprocal);
    if (reciprocal == factors.end() || std::ranges::count(factors, mean.application.as_atom()) == 0) continue;
    const ensures::Value& divisor = theory_.values.expand((*reciprocal)->args[0], (*reciprocal)->function.type);
    if ((divisor - theory_.values.read(iteration + 1)).empty()) return Averaging{&mean, iteration};
    for (const auto& [function, each] : theory_.provenance.sources) {
      if (each.kind == Source::Kind::Carried && is_float(each.type) && iteration_of(each) == iteration &&
          (divisor - next_value(each)).empty())
        return Averaging{&mean, each.application};
    }
  }
  return std::nullopt;
}

// The mean of the same loop whose square the next value has, as Welford's sum of squares does.
std::optional<Strategy::Averaging> Strategy::centre_of(const Source& squares) {
  if (squares.kind != Source::Kind::Carried) return std::nullopt;
  for (const ensures::Part& part : next_value(squares)) {
    const std::vector<Atom> factors = ensures::factors(part.product);
    const auto twice = std::ranges::adjacent_find(factors);
    const Source* mean = twice != factors.end() ? theory_.values.source(*twice) : nullptr;
    if (mean != nullptr && mean->kind == Source::Kind::Carried && iteration_of(*mean) == iteration_of(squares))
      return averaging_of(*mean);
  }
  return std::nullopt;
}

}  // namespace kv::ensures_prover
