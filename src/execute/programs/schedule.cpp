#include "execute/programs/schedule.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

namespace kv::programs {
namespace {

using ir::Type;

int64_t spanned_bytes(const ir::Kernel& frame, const interpreter::Geometry& geometry, ir::SymbolId buffer) {
  return geometry.buffers.at(buffer).span * bytes(frame.symbols[buffer].type);
}

// evaluate() gives only integers, so a float is asked for by its bits.
ir::Expr as_integer(const ir::Expr& value) {
  if (!is_float(value.type)) return value;
  const Type bits = value.type == Type::F64 ? Type::U64 : value.type == Type::F32 ? Type::U32 : Type::U16;
  return {ir::Op::Convert, Type::Exact, {{ir::Op::Bitcast, bits, {value}}}};
}

bool is_same_memory(const interpreter::Shape& wanted, const interpreter::Shape& given) {
  if (wanted.extents.size() != given.extents.size()) return wanted.span == given.span;
  return wanted.extents == given.extents && wanted.strides == given.strides;
}

std::string shape_text(const interpreter::Shape& shape, bool with_strides) {
  const std::string extents = fmt::format("[{}]", fmt::join(shape.extents, ", "));
  return with_strides ? fmt::format("{} stride({})", extents, fmt::join(shape.strides, ", ")) : extents;
}

}  // namespace

std::map<ir::SymbolId, interpreter::Bits> launch_arguments(const program::Program& program,
                                                           const program::Launch& launch,
                                                           const interpreter::Launch& call) {
  std::map<ir::SymbolId, interpreter::Bits> arguments;
  for (const auto& [id, value] : launch.values) {
    const std::optional<Integer> number = interpreter::evaluate(program.frame, call, as_integer(value));
    if (!number) throw std::domain_error("an argument of a launch is undefined");
    const Type type = program.kernels[launch.kernel].symbols[id].type;
    arguments[id] = is_float(type) ? number->get_ui() : interpreter::from_integer(type, *number);
  }
  return arguments;
}

Step step_of(const program::Program& program, const program::Launch& launch, const interpreter::Launch& call,
             const interpreter::Geometry& geometry, int64_t max_steps) {
  const ir::Kernel& kernel = program.kernels[launch.kernel];
  for (const auto& [id, value] : launch.values) {
    const ir::Symbol& parameter = kernel.symbols[id];
    const std::optional<Integer> number = interpreter::evaluate(program.frame, call, as_integer(value));
    if (!number) return {.breach = fmt::format("the argument for `{}` is undefined", parameter.name)};
    if (value.type == Type::Exact && (*number < lowest(parameter.type) || *number > highest(parameter.type))) {
      return {.breach = fmt::format("`{}` is {}, which does not fit in {}", parameter.name, number->get_str(),
                                    ir::name(parameter.type))};
    }
  }
  Step step{launch_arguments(program, launch, call)};
  step.admission = interpreter::admit(kernel, {step.arguments}, {.check_contents = false, .max_steps = max_steps});
  if (step.admission.refusal) step.breach = step.admission.refusal->message;
  for (const auto& [id, wanted] : step.admission.geometry.buffers) {
    const ir::SymbolId given = launch.buffers.at(id);
    const interpreter::Shape& held = geometry.buffers.at(given);
    if (!step.breach.empty() || is_same_memory(wanted, held)) continue;
    const bool with_strides = wanted.extents == held.extents;
    step.breach =
        fmt::format("`{}` has the shape {}, and `{}` needs {}", program.frame.symbols[given].name,
                    shape_text(held, with_strides), kernel.symbols[id].name, shape_text(wanted, with_strides));
  }
  return step;
}

Workspace workspace(const program::Program& program, const interpreter::Geometry& geometry) {
  constexpr int64_t kAlignment = program::kWorkspaceAlignment;
  Workspace result;
  for (const std::vector<ir::SymbolId>& region : workspace_layout(program)) {
    int64_t largest = 0;
    for (const ir::SymbolId id : region) {
      result.offsets[id] = result.bytes;
      largest = std::max(largest, spanned_bytes(program.frame, geometry, id));
    }
    result.bytes += (largest + kAlignment - 1) / kAlignment * kAlignment;
  }
  return result;
}

void run_launches(const program::Program& program, interpreter::Launch& call, const Runner& run) {
  const interpreter::Geometry geometry = interpreter::admit(program.frame, call, {.check_contents = false}).geometry;
  const Workspace plan = workspace(program, geometry);
  std::vector<uint8_t> memory(plan.bytes);
  const auto base = [&](ir::SymbolId id) {
    return plan.offsets.contains(id) ? memory.data() + plan.offsets.at(id) : call.buffers.at(id).dense.data();
  };

  for (const program::Launch& launch : program.launches) {
    interpreter::Launch step{.arguments = launch_arguments(program, launch, call)};
    for (const auto& [id, given] : launch.buffers) {
      step.buffers[id].dense.assign(base(given), base(given) + spanned_bytes(program.frame, geometry, given));
    }
    run(launch.kernel, step);
    for (const auto& [id, given] : launch.buffers) {
      if (program.kernels[launch.kernel].symbols[id].direction == ir::Direction::In) continue;
      std::ranges::copy(step.buffers[id].dense, base(given));
    }
  }
}

}  // namespace kv::programs
