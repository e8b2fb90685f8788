#include "kernels/behaviour.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "execute/interpreter/interpreter.hpp"

namespace kv::test {
namespace {

constexpr int64_t kMostSteps = 200'000'000, kMostCells = 1 << 20;

uint64_t mixed(uint64_t seed, std::string_view name, int64_t offset) {
  uint64_t state = seed * 0x9e3779b97f4a7c15 + offset;
  for (const char letter : fmt::format("{}..", name)) state = (state ^ state >> 29 ^ letter) * 0xbf58476d1ce4e5b9;
  return state >> 32;
}

// All NaNs are alike, for no operation says which it gives.
std::string cell_text(ir::Type type, interpreter::Bits bits) {
  if (!ir::is_float(type)) return interpreter::value_text(type, bits);
  const double value = ir::float_value(type, bits);
  return std::isnan(value) ? "nan" : fmt::format("{}", value);
}

}  // namespace

Inputs small_inputs(uint64_t seed) {
  const auto value = [](ir::Type type, uint64_t random, uint64_t choices) {
    if (ir::is_float(type)) return ir::float_bits(type, static_cast<double>(random % 33) / 8 - 2);
    return random % (type == ir::Type::Bool ? 2 : choices);
  };
  // Contracts ask for multiples and for equal sizes, so half of the seeds give each size one power of two.
  return {[=](const ir::Symbol& argument) -> interpreter::Bits {
            if (!ir::is_integer(argument.type)) return value(argument.type, mixed(seed, argument.name, 0), 2);
            return seed % 2 == 0 ? 2U << seed / 2 % 6 : 1 + mixed(seed, argument.name, 0) % 37;
          },
          [=](const ir::Symbol& buffer, int64_t offset) {
            return value(buffer.type, mixed(seed, buffer.name, offset), 1 + seed % 4);
          }};
}

Behaviour behaviour(const ir::Kernel& kernel, const Inputs& inputs) {
  interpreter::Launch launch;
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    if (kernel.symbols[id].space < ir::Space::Buffer) launch.arguments[id] = inputs.argument(kernel.symbols[id]);
  }
  const interpreter::Admission admission = interpreter::admit(kernel, launch, {.check_contents = false});
  if (admission.refusal) return {"refused", admission.refusal->message};
  if (admission.fault) return {std::string(name(admission.fault->property)), admission.fault->message};
  for (const auto& [id, shape] : admission.geometry.buffers) {
    if (shape.span > kMostCells) return {"too long"};
    const int size = ir::bytes(kernel.symbols[id].type);
    std::vector<uint8_t>& dense = launch.buffers[id].dense;
    dense.resize(shape.span * size);
    for (int64_t offset = 0; offset < shape.span; ++offset) {
      const interpreter::Bits bits = inputs.cell(kernel.symbols[id], offset);
      std::memcpy(&dense[offset * size], &bits, size);
    }
  }

  using interpreter::Status;
  const interpreter::Result result = interpreter::run(kernel, launch, {.max_steps = kMostSteps, .describe = false});
  if (result.fault) {
    return {std::string(name(result.fault->property)),
            fmt::format("line {}: {}", result.fault->span.line, result.fault->message)};
  }
  if (result.refusal) return {"refused", result.refusal->message};
  if (result.status != Status::Finished) return {result.status == Status::Hung ? "hung" : "too long"};
  Behaviour seen{"finished"};
  for (const auto& [id, shape] : admission.geometry.buffers) {
    const ir::Symbol& buffer = kernel.symbols[id];
    if (buffer.direction == ir::Direction::In) continue;
    std::vector<std::string>& cells = seen.written[buffer.name];
    for (int64_t offset = 0; offset < shape.span; ++offset) {
      cells.push_back(cell_text(buffer.type, launch.buffers[id].at(buffer.type, offset)));
    }
  }
  return seen;
}

std::string fault_of_pipeline(const ir::Kernel& kernel) {
  const interpreter::Interpreter machine(kernel);
  for (const int size : {1, 2, 3, 7, 12, 200}) {
    for (uint64_t schedule = 0; schedule < (size < 200 ? 4 : 1); ++schedule) {
      interpreter::Launch launch;
      for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
        if (kernel.symbols[id].space == ir::Space::Size)
          launch.arguments[id] = kernel.symbols[id].name == "G" ? std::min(size, 2) : size;
      }
      const interpreter::Result result =
          machine.run(launch, {.max_steps = kMostSteps / 40, .describe = false, .schedule = schedule});
      if (result.fault) return result.fault->message + "; " + result.fault->replay;
    }
  }
  return "";
}

std::string difference(const Behaviour& one, const Behaviour& other) {
  if (one.ending != other.ending) {
    return fmt::format("{} ({}) against {} ({})", one.ending, one.detail, other.ending, other.detail);
  }
  if (one.written.size() != other.written.size()) return "they write different buffers";
  for (const auto& [buffer, cells] : one.written) {
    const auto found = other.written.find(buffer);
    if (found == other.written.end() || found->second.size() != cells.size()) return buffer + " differs in its size";
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i] != found->second[i])
        return fmt::format("{}[{}] is {} against {}", buffer, i, cells[i], found->second[i]);
    }
  }
  return "";
}

}  // namespace kv::test
