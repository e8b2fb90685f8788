#include "execute/run/prepare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <set>

#include "backend/cuda/parameters.hpp"
#include "base/diagnostics/input_error.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "execute/interpreter/steering.hpp"
#include "execute/run/memory.hpp"
#include "execute/run/sizes.hpp"

namespace kv::run {
namespace {

constexpr uint64_t kRandomIntegers = 128;  // every integer type holds 0..128

// The standard fixes the engine's output but not that of its distributions, so a seed means the same everywhere.
double unit_random(std::mt19937_64& engine) { return static_cast<double>(engine() >> 11) * 0x1p-53; }

// Integers lie in 0..limit. Floats lie between -1 and 1, and are not negative once the limit has been lowered.
void fill_randomly(std::vector<uint8_t>& memory, ir::Type type, uint64_t limit, std::mt19937_64& engine) {
  const int64_t span = std::ssize(memory) / ir::bytes(type);
  Array array{type, {span}, std::move(memory)};
  const double low = limit == kRandomIntegers ? -1 : 0;
  for (int64_t i = 0; i < span; ++i) {
    array.set_bits(i, ir::is_float(type) ? ir::float_bits(type, low + (1 - low) * unit_random(engine))
                                         : engine() % std::min<uint64_t>(limit, type == ir::Type::Bool ? 2 : limit));
  }
  memory = std::move(array.bytes);
}

// Clauses about contents mostly keep indices below a size, so the sizes are the limits worth trying.
std::set<uint64_t, std::greater<>> random_limits(const ir::Kernel& kernel, const interpreter::Launch& launch) {
  std::set<uint64_t, std::greater<>> limits = {kRandomIntegers, 2, 1};
  for (const auto& [name, value] : interpreter::named_sizes(kernel, launch)) {
    if (sgn(value) > 0 && value < kRandomIntegers) limits.insert(value.get_ui());
  }
  return limits;
}

std::string refusal_text(const ir::Kernel& kernel, const interpreter::Launch& launch,
                         const interpreter::Admission& admission) {
  if (!admission.refusal) throw std::logic_error("the contract of a proved kernel is at fault");
  const std::string sizes = interpreter::values_text(interpreter::named_sizes(kernel, launch));
  return "the contract refuses this launch: " + admission.refusal->message + (sizes.empty() ? "" : " (" + sizes + ")");
}

// Whether other contents of these buffers could change the refusal.
bool concerns_any(const ir::Kernel& kernel, const interpreter::Admission& admission,
                  const std::vector<ir::SymbolId>& buffers) {
  if (!admission.refusal || admission.refusal->clause < 0) return false;
  const auto read = interpreter::symbols_in(kernel.preconditions[admission.refusal->clause].condition);
  return std::ranges::any_of(buffers, [&](ir::SymbolId id) { return read.contains(id); });
}

void place_input(const ir::Symbol& buffer, NamedArray input, const interpreter::Shape& shape,
                 std::vector<uint8_t>& memory, std::vector<std::string>& notes) {
  if (input.array.type != buffer.type) {
    notes.push_back(fmt::format("{} holds {}, converted to {} for `{}`", input.origin, ir::name(input.array.type),
                                ir::name(buffer.type), buffer.name));
    try {
      input.array = converted(input.array, buffer.type);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{} cannot be `{}`: {}", input.origin, buffer.name, error.what()));
    }
  }
  if (buffer.strides.empty()) {
    memory = std::move(input.array.bytes);
    return;
  }
  input.array.shape = shape.extents;
  memory = scattered(input.array, shape.strides, shape.span);
  if (gathered(buffer.type, shape.extents, shape.strides, memory.data()) != input.array) {
    throw UsageError(fmt::format("{} cannot be `{}`: with the strides {}, elements that differ would share an address",
                                 input.origin, buffer.name, list_text(shape.strides)));
  }
}

}  // namespace

Array Prepared::contents(const ir::Kernel& kernel, ir::SymbolId buffer) const {
  const interpreter::Shape& shape = geometry.buffers.at(buffer);
  return gathered(kernel.symbols[buffer].type, shape.extents, shape.strides, launch.buffers.at(buffer).dense.data());
}

Prepared prepare(const ir::Kernel& kernel, Request request, const program::Program* program) {
  std::mt19937_64 engine(request.seed.value_or(0));
  std::vector<ir::SymbolId> random_buffers;
  for (const ir::SymbolId id : cuda::launcher_parameters(kernel)) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (symbol.space == ir::Space::Scalar && ir::is_float(symbol.type) && request.seed) {
      request.arguments.try_emplace(id, ir::float_bits(symbol.type, 1 - unit_random(engine)));
    }
    if (symbol.space != ir::Space::Buffer || symbol.direction == ir::Direction::Out || request.inputs.contains(id))
      continue;
    if (!request.seed)
      throw UsageError(fmt::format("`{0}` has no contents; add --in {0}=FILE.npy, or --random", symbol.name));
    random_buffers.push_back(id);
  }

  Prepared prepared;
  interpreter::Launch& launch = prepared.launch;
  launch.arguments = infer_sizes(kernel, request);
  const auto admit = [&](bool check_contents) {
    interpreter::Admission made = interpreter::admit(kernel, launch, {.check_contents = check_contents});
    if (made.fault && !request.is_proved) throw interpreter::Fault(*made.fault);
    return made;
  };
  interpreter::Admission admission = admit(false);
  if (!admission.runnable()) throw UsageError(refusal_text(kernel, launch, admission));
  prepared.geometry = admission.geometry;
  require_memory("this launch", bytes_needed(kernel, program, request, launch, prepared.geometry));
  if (program)
    std::erase_if(prepared.geometry.buffers, [&](const auto& each) { return program->regions.contains(each.first); });
  for (const auto& [id, shape] : prepared.geometry.buffers) {
    std::vector<uint8_t>& memory = launch.buffers[id].dense;
    if (request.inputs.contains(id)) {
      place_input(kernel.symbols[id], std::move(request.inputs.at(id)), shape, memory, prepared.notes);
    } else {
      memory.resize(shape.span * ir::bytes(kernel.symbols[id].type));
    }
  }

  for (const uint64_t limit : random_limits(kernel, launch)) {
    for (const ir::SymbolId id : random_buffers) {
      fill_randomly(launch.buffers[id].dense, kernel.symbols[id].type, limit, engine);
    }
    admission = admit(true);
    if (admission.runnable()) return prepared;
    if (!concerns_any(kernel, admission, random_buffers)) throw UsageError(refusal_text(kernel, launch, admission));
  }
  throw UsageError(refusal_text(kernel, launch, admission) + "; give the buffers that it reads with --in");
}

gpu::Launch gpu_launch(Prepared& prepared) {
  gpu::Launch launch = {.arguments = prepared.launch.arguments,
                        .grid = prepared.geometry.grid,
                        .block = prepared.geometry.block,
                        .dynamic_extent = prepared.geometry.dynamic_extent};
  for (const auto& [id, shape] : prepared.geometry.buffers) {
    launch.buffers[id] = {prepared.launch.buffers.at(id).dense, shape.extents, shape.strides};
  }
  return launch;
}

void run_on_cpu(const checker::Accepted& accepted, Prepared& prepared) {
  const interpreter::Result result =
      interpreter::run(accepted.kernel(), prepared.launch, {.detect = false, .check_contents = false});
  if (result.hang) throw interpreter::Hang(*result.hang);
  if (result.status != interpreter::Status::Finished)
    throw std::logic_error("a proved kernel faulted on the interpreter");
}

}  // namespace kv::run
