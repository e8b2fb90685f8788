#include "prove/safety/launches.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "checker/ir/query.hpp"
#include "checker/logic/traversal.hpp"
#include "prove/smt/z3_query.hpp"

namespace kv::prover {

using checker::ExampleLaunch;
using checker::Model;
using logic::Formula;
using logic::Term;
using smt::Answer;
using smt::Z3Query;

namespace {

std::vector<ir::SymbolId> symbols_where(const Model& model, const std::function<bool(const ir::Symbol&)>& wanted) {
  std::vector<ir::SymbolId> found;
  for (size_t id = 0; id < model.kernel->symbols.size(); ++id) {
    if (wanted(model.kernel->symbols[id])) found.push_back(static_cast<ir::SymbolId>(id));
  }
  return found;
}

std::vector<ir::SymbolId> integer_arguments(const Model& model) {
  return symbols_where(model, [](const ir::Symbol& symbol) {
    return (symbol.space == ir::Space::Size || symbol.space == ir::Space::Scalar) && !is_float(symbol.type);
  });
}

Term argument(const Model& model, ir::SymbolId id, std::vector<Term> indices = {}) {
  return model.store->apply(logic::Function::argument(id), std::move(indices));
}

Formula arguments_within(const Model& model, int bound) {
  Formula small = model.store->truth(true);
  for (const ir::SymbolId id : integer_arguments(model)) small = small && inside(argument(model, id), {-bound, bound});
  return small;
}

// Asks with ever looser bounds on the arguments, and last with none.
Answer check_small_first(const Model& model, Z3Query& query, std::initializer_list<int> bounds) {
  for (const int bound : bounds) {
    if (query.check(arguments_within(model, bound)) == Answer::Satisfiable) return Answer::Satisfiable;
  }
  return query.check(model.store->truth(true));
}

// The solvers know nothing of floats, so their values are drawn from the contract's own constants.
bool admits_with_some_floats(const Model& model, ExampleLaunch& launch) {
  const ir::Kernel& kernel = *model.kernel;
  std::vector<ir::SymbolId> floats;
  std::vector<double> values = {1, 0, 0.5, -1, 2};
  for (const ir::Clause& clause : kernel.preconditions) {
    ir::walk(clause.condition, [&](const ir::Expr& expr) {
      if (!is_float(expr.type)) return;
      if (expr.op == ir::Op::Read && std::ranges::count(floats, expr.symbol) == 0) floats.push_back(expr.symbol);
      if (expr.op != ir::Op::Constant) return;
      const double constant = float_value(expr.type, expr.value.get_ui());
      constexpr double kNudge = 1.0 / 64;
      if (constant != 0) values.insert(values.end(), {constant, constant * (1 + kNudge), constant * (1 - kNudge)});
    });
  }
  constexpr double kMaxCombinations = 2000;
  const auto combinations = static_cast<size_t>(std::min(std::pow(values.size(), floats.size()), kMaxCombinations));
  for (size_t combination = 0; combination < combinations; ++combination) {
    size_t rest = combination;
    for (const ir::SymbolId id : floats) {
      launch.fills[id] = float_bits(kernel.symbols[id].type, values[rest % values.size()]);
      rest /= values.size();
    }
    if (checker::admits(kernel, launch)) return true;
  }
  return false;
}

void read_contents(const Model& model, Z3Query& query, ir::SymbolId buffer, ExampleLaunch& launch) {
  constexpr int kMaxCells = 4096;
  std::vector<Integer> extents;
  for (const Term extent : model.extents[buffer]) extents.push_back(query.value(extent));
  std::vector<Integer> cell(extents.size());
  for (int count = 0; count < kMaxCells && std::ranges::equal(cell, extents, std::less<>()); ++count) {
    std::vector<Term> indices;
    indices.reserve(cell.size());
    for (const Integer& index : cell) indices.push_back(model.store->constant(index));
    launch.fills[buffer] = launch.values[buffer][cell] = query.value(argument(model, buffer, indices));
    size_t dimension = cell.size() - 1;
    for (; ++cell[dimension] == extents[dimension] && dimension > 0; --dimension) cell[dimension] = 0;
  }
}

InputError contradiction_at(const ir::Kernel& kernel, ir::Span span) {
  const auto clause =
      std::ranges::find(kernel.preconditions, span, [](const ir::Clause& each) { return each.condition.span; });
  const std::string culprit =
      clause == kernel.preconditions.end() ? "the shape of this buffer" : "`requires " + clause->text + "`";
  return {"no launch can meet " + culprit + " together with the rest of the contract", span,
          "sizes lie in 1..=2^30, extents are at least 0, and a buffer holds at most 2^48 bytes"};
}

void assume_argument_types(const Model& model, Z3Query& query) {
  for (const ir::SymbolId id : integer_arguments(model)) {
    query.assume(inside(argument(model, id), model.arithmetic.declared(logic::Function::argument(id))));
  }
}

// The launch of a satisfiable query, if the checker admits it.
std::optional<ExampleLaunch> read_launch(const Model& model, Z3Query& query) {
  ExampleLaunch launch;
  for (const ir::SymbolId id : integer_arguments(model)) launch.fills[id] = query.value(argument(model, id));
  for (const ir::Clause& clause : model.kernel->preconditions) {
    ir::walk(clause.condition, [&](const ir::Expr& expr) {
      const bool is_cell = expr.op == ir::Op::Read && !expr.args.empty() && !is_float(expr.type);
      if (is_cell && !launch.values.contains(expr.symbol)) read_contents(model, query, expr.symbol, launch);
    });
  }
  return admits_with_some_floats(model, launch) ? std::optional(launch) : std::nullopt;
}

void assume_instances(Z3Query& query, Formula body, std::span<const Term> variables, int last) {
  if (variables.empty()) return query.assume(body);
  for (int value = 0; value <= last; ++value) {
    logic::Substitution substitution;
    substitution.bind(variables[0], body->store->constant(value));
    assume_instances(query, substitution(body), variables.subspan(1), last);
  }
}

// Z3 seldom finds contents for a `forall`, even a sorted array. With small arguments, its instances can stand for it.
std::optional<ExampleLaunch> launch_by_instances(const Model& model, int bound) {
  constexpr double kMaxInstances = 5000;
  Z3Query query(model.arithmetic);
  assume_argument_types(model, query);
  for (const checker::Axiom& axiom : model.axioms) {
    if (axiom.span.line == 0) continue;
    if (std::pow(bound + 1, axiom.variables.size()) > kMaxInstances) return std::nullopt;
    assume_instances(query, axiom.body, axiom.variables, bound);
  }
  return query.check(arguments_within(model, bound)) == Answer::Satisfiable ? read_launch(model, query) : std::nullopt;
}

Admission ask_z3(const Model& model) {
  const auto is_forall = [](const checker::Axiom& axiom) { return axiom.span.line > 0 && !axiom.variables.empty(); };
  if (std::ranges::any_of(model.axioms, is_forall)) {
    for (const int bound : {4, 16, 64, 512}) {
      if (std::optional<ExampleLaunch> launch = launch_by_instances(model, bound)) return {std::move(launch)};
    }
  }
  Z3Query whole(model.arithmetic), query(model.arithmetic);
  assume_argument_types(model, whole);
  for (const checker::Axiom& axiom : model.axioms) {
    if (axiom.span.line > 0) whole.assume(axiom.body, axiom.variables);
  }
  if (check_small_first(model, whole, {4, 64, 4096}) == Answer::Satisfiable) return {read_launch(model, whole)};
  // A query a clause is slow, so it only serves to name the one at fault.
  assume_argument_types(model, query);
  for (const checker::Axiom& axiom : model.axioms) {
    if (axiom.span.line == 0) continue;
    query.assume(axiom.body, axiom.variables);
    if (query.check(model.store->truth(true)) == Answer::Unsatisfiable)
      return {{}, contradiction_at(*model.kernel, axiom.span)};
  }
  return {};
}

}  // namespace

Admission find_admitted_launch(const Model& model) {
  for (const int size : {1, 256, 16, 64, 128, 1024, 32}) {
    ExampleLaunch launch;
    for (const ir::SymbolId id : integer_arguments(model)) launch.fills[id] = size;
    if (admits_with_some_floats(model, launch)) return {launch};
  }
  return ask_z3(model);
}

Guess guess_from(const Model& model, const checker::Obligation& obligation, const std::vector<Formula>& formulas,
                 const Evaluation& value) {
  const auto values = [&](const auto& terms) {
    std::vector<int64_t> numbers;
    numbers.reserve(terms.size());
    for (const Term term : terms) numbers.push_back(value(term).get_si());
    return numbers;
  };
  Guess guess;
  for (const ir::SymbolId id : integer_arguments(model)) {
    const logic::Interval range = model.arithmetic.declared(logic::Function::argument(id));
    guess.arguments[id] = std::clamp(value(argument(model, id)), range.low, range.high);
  }
  const auto buffers = symbols_where(
      model, [](const ir::Symbol& each) { return each.space == ir::Space::Buffer && !is_float(each.type); });
  logic::AtomWalk note_cells([&](logic::Atom atom) {
    const auto buffer =
        std::ranges::find_if(buffers, [&](ir::SymbolId id) { return atom->applies(logic::Function::argument(id)); });
    if (buffer != buffers.end()) guess.contents[*buffer][values(atom->args)] = value(model.store->term(atom));
    return true;
  });
  for (const Formula formula : formulas) note_cells(formula);

  std::vector<checker::Triple> blocks;
  for (const checker::Instance& subject : obligation.subjects) blocks.push_back(subject.at.block);
  if (obligation.form == checker::Obligation::Form::Coverage) {
    guess.cell = values(obligation.cell);
  } else if (blocks.empty() && obligation.axiom_count > model.axioms.size()) {
    blocks.push_back(model.self.block);
  }
  for (const checker::Triple& block : blocks) {
    const std::vector<int64_t> index = values(block);
    if (guess.blocks.empty() || !std::ranges::equal(guess.blocks[0], index))
      guess.blocks.push_back({index[0], index[1], index[2]});
  }
  return guess;
}

std::vector<Guess> guesses_by_z3(const Model& model, const checker::Obligation& obligation,
                                 const std::vector<Formula>& formulas) {
  Z3Query query(model.arithmetic);
  for (const Formula formula : formulas) query.assume(formula);
  for (size_t i = 0; i < std::min(obligation.axiom_count, model.axioms.size()); ++i) {
    if (model.axioms[i].loop < 0 && model.axioms[i].variables.empty()) query.assume(model.axioms[i].body);
  }
  if (check_small_first(model, query, {8, 256, 1 << 16}) != Answer::Satisfiable) return {};
  return {guess_from(model, obligation, formulas, [&](Term term) { return query.value(term); })};
}

}  // namespace kv::prover
