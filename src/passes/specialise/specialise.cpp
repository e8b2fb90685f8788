#include "passes/specialise/specialise.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "base/diagnostics/input_error.hpp"
#include "checker/ir/evaluate.hpp"
#include "checker/ir/query.hpp"

namespace kv::programs {
namespace {

using ir::Expr;
using ir::Op;
using ir::Type;
using Values = std::map<ir::SymbolId, int64_t>;

Values by_symbol(const ir::Kernel& kernel, const FixedSizes& sizes) {
  std::map<std::string, ir::SymbolId> known;
  std::vector<std::string> names;
  for (ir::SymbolId id = 0; std::cmp_less(id, kernel.symbols.size()); ++id) {
    if (kernel.symbols[id].space != ir::Space::Size) continue;
    known[kernel.symbols[id].name] = id;
    names.push_back(kernel.symbols[id].name);
  }
  Values values;
  for (const auto& [name, value] : sizes) {
    if (!known.contains(name)) {
      throw UsageError(fmt::format("--size {}: `{}` has no such size; {}{}", name, kernel.name,
                                   names.empty() ? "it has none" : "it has ", fmt::join(names, ", ")));
    }
    if (value < 1 || value > ir::kMaxSize) {
      throw UsageError(fmt::format("--size {0}={1}: `1 <= {0} <= 2^30` does not hold", name, value));
    }
    values[known[name]] = value;
  }
  return values;
}

void substitute(Expr& e, const Values& values) {
  for (Expr& arg : e.args) substitute(arg, values);
  if (e.op == Op::Read && values.contains(e.symbol)) {
    e = {.type = e.type, .value = values.at(e.symbol), .span = e.span};
  } else if (e.op == Op::Convert && e.type == Type::Exact && e.args[0].op == Op::Constant) {
    e = {.type = Type::Exact, .value = e.args[0].value, .span = e.span};
  }
}

template <typename Range>
void substitute_all(Range& exprs, const Values& values) {
  for (Expr& e : exprs) substitute(e, values);
}

void substitute(std::vector<ir::Stmt>& body, const Values& values) {
  for (ir::Stmt& stmt : body) {
    if (stmt.target) substitute_all(stmt.target->indices, values);
    for (ir::Place& source : stmt.sources) substitute_all(source.indices, values);
    substitute_all(stmt.values, values);
    substitute(stmt.body, values);
    substitute(stmt.otherwise, values);
  }
}

bool is_constant(const Expr& e) {
  bool constant = true;
  ir::walk(e, [&](const Expr& part) { constant = constant && part.op != Op::Read; });
  return constant;
}

}  // namespace

ir::Kernel specialised(ir::Kernel kernel, const FixedSizes& sizes) {
  const Values values = by_symbol(kernel, sizes);
  for (ir::Symbol& symbol : kernel.symbols) {
    substitute_all(symbol.shape, values);
    substitute_all(symbol.strides, values);
  }
  // The preconditions keep their sizes, so that one that the values break is named as it was written.
  for (ir::Clause& clause : kernel.postconditions) substitute(clause.condition, values);
  substitute_all(kernel.grid, values);
  substitute_all(kernel.block, values);
  substitute(kernel.body, values);

  std::vector<ir::Clause> fixed;
  for (const auto& [id, value] : values) {
    const ir::Symbol& size = kernel.symbols[id];
    const Expr read = {Op::Convert, Type::Exact, {{.op = Op::Read, .type = Type::I32, .symbol = id}}};
    const Expr number = {.type = Type::Exact, .value = value};
    fixed.push_back({{.op = Op::Equal, .type = Type::Bool, .args = {read, number}, .span = size.span},
                     fmt::format("{} == {}", size.name, value)});
  }
  kernel.preconditions.insert(kernel.preconditions.begin(), fixed.begin(), fixed.end());
  return kernel;
}

program::Program specialised(program::Program program, const FixedSizes& sizes) {
  const Values values = by_symbol(program.frame, sizes);
  program.frame = specialised(std::move(program.frame), sizes);
  const std::vector<ir::Kernel> general = std::exchange(program.kernels, {});
  std::map<std::pair<size_t, FixedSizes>, size_t> made;
  for (program::Launch& launch : program.launches) {
    const ir::Kernel& kernel = general[launch.kernel];
    FixedSizes fixed;
    for (auto& [id, value] : launch.values) {
      substitute(value, values);
      if (kernel.symbols[id].space != ir::Space::Size || !is_constant(value)) continue;
      // One that is undefined or out of range is left for the proof of the launch to report.
      const Integer number = ir::constant_value(program.frame, value).value_or(0);
      if (number >= 1 && number <= ir::kMaxSize) fixed[kernel.symbols[id].name] = number.get_si();
    }
    const auto [entry, is_new] = made.emplace(std::pair(launch.kernel, fixed), program.kernels.size());
    if (is_new) program.kernels.push_back(specialised(kernel, fixed));
    launch.kernel = entry->second;
  }
  return program;
}

}  // namespace kv::programs
