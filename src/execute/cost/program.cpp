#include "execute/cost/program.hpp"

#include <algorithm>
#include <stdexcept>

#include "checker/ir/query.hpp"
#include "execute/interpreter/steering.hpp"
#include "execute/programs/schedule.hpp"

namespace kv::cost {
namespace {

constexpr int64_t kStepsToAdmitALaunch = 100'000'000;

// Only such an argument is defined, and fits its type, whatever the scalars in it are.
bool is_all_floats(const ir::Expr& value) {
  return is_float(value.type) && std::ranges::all_of(value.args, is_all_floats);
}

bool is_plain_scalar(const ir::Expr& value, ir::Type type) {
  const ir::Expr& inner = value.op == ir::Op::Convert && value.type == ir::Type::Exact ? value.args[0] : value;
  return inner.op == ir::Op::Read && inner.type == type;
}

}  // namespace

std::vector<ir::SymbolId> arguments_needed(const program::Program& program) {
  std::vector<std::vector<ir::SymbolId>> of_kernels(program.kernels.size());
  std::ranges::transform(program.kernels, of_kernels.begin(),
                         [](const ir::Kernel& each) { return arguments_needed(each); });
  const std::vector<ir::SymbolId> own = arguments_needed(program.frame);
  std::set<ir::SymbolId> needed(own.begin(), own.end());
  for (const program::Launch& launch : program.launches) {
    for (const auto& [id, value] : launch.values) {
      const bool cannot_fail =
          is_all_floats(value) || is_plain_scalar(value, program.kernels[launch.kernel].symbols[id].type);
      if (!cannot_fail || std::ranges::count(of_kernels[launch.kernel], id) > 0)
        needed.merge(interpreter::symbols_in(value));
    }
  }
  return {needed.begin(), needed.end()};
}

ProgramCost analyse(const program::Program& program, std::map<ir::SymbolId, interpreter::Bits> arguments) {
  const ir::Kernel& frame = program.frame;
  for (ir::SymbolId id = 0; id < std::ssize(frame.symbols); ++id) {
    if (frame.symbols[id].space == ir::Space::Scalar) arguments.try_emplace(id, 0);
  }
  const interpreter::Launch call{std::move(arguments)};
  const interpreter::Geometry geometry = admitted(frame, call.arguments);
  ProgramCost result{.workspace_bytes = programs::workspace(program, geometry).bytes};
  std::map<std::pair<size_t, std::map<ir::SymbolId, interpreter::Bits>>, Cost> known;
  for (const program::Launch& launch : program.launches) {
    const ir::Kernel& kernel = program.kernels[launch.kernel];
    LaunchCost& made = result.launches.emplace_back();
    try {
      const programs::Step step = programs::step_of(program, launch, call, geometry, kStepsToAdmitALaunch);
      if (!step.breach.empty()) throw std::invalid_argument(step.breach);
      for (const ir::SymbolId id : arguments_needed(kernel)) made.arguments[id] = step.arguments.at(id);
      const auto [entry, is_new] = known.try_emplace({launch.kernel, made.arguments});
      if (is_new) entry->second = analyse(kernel, made.arguments);
      made.cost = entry->second;
    } catch (const std::invalid_argument& refusal) {
      throw std::invalid_argument("for `" + kernel.name + "` on line " + std::to_string(launch.span.line) + ", " +
                                  refusal.what());
    }
    for (const auto& [line, counts] : made.cost.lines) result.lines[line] += counts;
    result.total += made.cost.total;
    result.complete = result.complete && made.cost.complete;
  }
  return result;
}

}  // namespace kv::cost
