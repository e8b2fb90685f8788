#include "checker/program/definitions.hpp"

#include <algorithm>
#include <cmath>

#include "checker/ir/query.hpp"
#include "checker/program/facts.hpp"

namespace kv::program {
namespace {

using ir::Expr;
using ir::Op;
using ir::SymbolId;

// Short of overflow and of leaving a function's domain, nothing else makes a float that is no real number.
bool may_be_no_number(const Expr& e) {
  if (e.op == Op::Constant && is_float(e.type)) return !std::isfinite(float_value(e.type, e.value.get_ui()));
  return (e.op == Op::Bitcast && is_float(e.type)) || std::ranges::any_of(e.args, may_be_no_number);
}

void find_definitions(const Expr& clause, SymbolId buffer, Definition outer, std::vector<Definition>& found) {
  if (clause.op == Op::Forall) outer.binders.push_back(&clause);
  if (clause.op == Op::Forall) return find_definitions(clause.args[2], buffer, outer, found);
  for (size_t side = 0; side < 2 && (clause.op == Op::And || clause.op == Op::Equal); ++side) {
    const Expr* element = &clause.args[side];
    if (clause.op == Op::And) find_definitions(*element, buffer, outer, found);
    while (element->op == Op::Convert && is_float(element->type)) element = element->args.data();
    const Definition definition = {outer.binders, element, &clause.args[1 - side]};
    const auto is_named = [&](const Expr* binder) { return definition.dimension_of(*binder) < element->args.size(); };
    if (clause.op == Op::Equal && element->op == Op::Read && element->symbol == buffer && is_float(element->type) &&
        std::ranges::all_of(outer.binders, is_named) && !may_be_no_number(clause))
      found.push_back(definition);
  }
}

bool are_alike(const Expr& a, const Expr& b) {
  return std::tie(a.op, a.type, a.value, a.symbol) == std::tie(b.op, b.type, b.value, b.symbol) &&
         std::ranges::equal(a.args, b.args, are_alike);
}

bool reads_results(const ir::Kernel& kernel, const Expr& e) {
  if (e.op == Op::Old) return false;
  const bool is_result = e.op == Op::Read && is_float(e.type) && kernel.symbols[e.symbol].space == ir::Space::Buffer &&
                         kernel.symbols[e.symbol].direction != ir::Direction::In;
  return is_result || std::ranges::any_of(e.args, [&](const Expr& arg) { return reads_results(kernel, arg); });
}

// It gives every element in terms of the inputs.
bool is_whole(const ir::Kernel& kernel, const Definition& definition) {
  const std::vector<Expr>& shape = kernel.symbols[definition.element->symbol].shape;
  const auto is_number = [](const Expr& e, int number) { return e.op == Op::Constant && e.value == number; };
  size_t ranged = 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    const auto spans = [&](const Expr* binder) {
      return definition.dimension_of(*binder) == d && is_number(binder->args[0], 0) &&
             are_alike(binder->args[1], shape[d]);
    };
    if (std::ranges::any_of(definition.binders, spans)) {
      ++ranged;
    } else if (!is_number(shape[d], 1) || !is_number(definition.element->args[d], 0)) {
      return false;
    }
  }
  return ranged == definition.binders.size() && !reads_results(kernel, *definition.value);
}

}  // namespace

size_t Definition::dimension_of(const Expr& binder) const {
  const auto names = [&](const Expr& index) { return index.op == Op::Read && index.symbol == binder.symbol; };
  return std::ranges::find_if(element->args, names) - element->args.begin();
}

std::vector<Definition> definitions(const ir::Kernel& kernel, SymbolId buffer) {
  std::vector<Definition> found;
  for (const ir::Clause& clause : kernel.postconditions) find_definitions(clause.condition, buffer, {}, found);
  return found;
}

bool Finiteness::has_finite_inputs(size_t launch) {
  if (const auto found = answers_.find(launch); found != answers_.end()) return found->second;
  const Launch& made = program_.launches[launch];
  bool is_finite = std::ranges::none_of(
      made.values, [](const auto& entry) { return is_float(entry.second.type) && may_be_no_number(entry.second); });
  for (const auto& [parameter, given] : made.buffers) {
    const ir::Symbol& input = program_.kernels[made.kernel].symbols[parameter];
    if (input.direction == ir::Direction::Out || !is_float(input.type)) continue;
    const std::optional<size_t> writer = last_writer(program_, given, launch);
    is_finite = is_finite && (!writer || leaves_finite(given, *writer));
  }
  return answers_[launch] = is_finite;
}

bool Finiteness::leaves_finite(SymbolId buffer, size_t writer) {
  if (!has_finite_inputs(writer)) return false;
  const Launch& made = program_.launches[writer];
  const ir::Kernel& kernel = program_.kernels[made.kernel];
  bool is_plain = true;
  ir::walk(kernel.body,
           [&](const ir::Stmt& stmt) { is_plain = is_plain && std::ranges::none_of(stmt.values, may_be_no_number); });
  if (is_plain) return true;
  for (const auto& [parameter, given] : made.buffers) {
    const auto gives_all = [&](const Definition& each) { return is_whole(kernel, each); };
    if (given != buffer || std::ranges::none_of(definitions(kernel, parameter), gives_all)) continue;
    used.insert(made.kernel);
    return true;
  }
  return false;
}

}  // namespace kv::program
