#include "passes/specialise/specialise.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "base/diagnostics/input_error.hpp"
#include "checker/ir/evaluate.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/rewrite/mutator.hpp"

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
    if (const int least = kernel.symbols[known[name]].least_size(); value < least || value > ir::kMaxSize) {
      throw UsageError(fmt::format("--size {0}={1}: `{2} <= {0} <= 2^30` does not hold", name, value, least));
    }
    values[known[name]] = value;
  }
  return values;
}

class SizeFixer : public rewrite::Mutator {
 public:
  explicit SizeFixer(const Values& values) : values_(values) {}

  Expr expr(const Expr& old) override {
    if (old.op == Op::Read && values_.contains(old.symbol)) {
      return rewrite::constant(old.type, values_.at(old.symbol), old.span);
    }
    Expr result = Mutator::expr(old);
    return old.op == Op::Convert && old.type == Type::Exact ? rewrite::fold(std::move(result)) : result;
  }

 private:
  const Values& values_;
};

}  // namespace

ir::Kernel specialised(ir::Kernel kernel, const FixedSizes& sizes) {
  const Values values = by_symbol(kernel, sizes);
  // The preconditions keep their sizes, so that one that the values break is named as it was written.
  const std::vector<ir::Clause> written = std::exchange(kernel.preconditions, {});
  SizeFixer(values).apply(kernel);

  for (const auto& [id, value] : values) {
    const ir::Symbol& size = kernel.symbols[id];
    const Expr read = {Op::Convert, Type::Exact, {{.op = Op::Read, .type = Type::I32, .symbol = id}}};
    const Expr number = {.type = Type::Exact, .value = value};
    kernel.preconditions.push_back({{.op = Op::Equal, .type = Type::Bool, .args = {read, number}, .span = size.span},
                                    fmt::format("{} == {}", size.name, value)});
  }
  kernel.preconditions.insert(kernel.preconditions.end(), written.begin(), written.end());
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
      value = SizeFixer(values).expr(value);
      if (kernel.symbols[id].space != ir::Space::Size) continue;
      // One that is open stays so. One that is undefined or out of range is left for the proof of the launch.
      const Integer number = ir::constant_value(program.frame, value).value_or(-1);
      if (number >= kernel.symbols[id].least_size() && number <= ir::kMaxSize)
        fixed[kernel.symbols[id].name] = number.get_si();
    }
    const auto [entry, is_new] = made.emplace(std::pair(launch.kernel, fixed), program.kernels.size());
    if (is_new) program.kernels.push_back(specialised(kernel, fixed));
    launch.kernel = entry->second;
  }
  return program;
}

}  // namespace kv::programs
