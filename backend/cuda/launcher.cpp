#include "backend/cuda/launcher.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backend/cuda/emit.hpp"
#include "backend/cuda/kernel.hpp"
#include "backend/cuda/tensor_maps.hpp"
#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"

namespace kv::cuda {
namespace {

using ir::Op;

std::string clause_text(const ir::Kernel& kernel, const ir::Clause& clause) {
  return "requires " + (clause.text.empty() ? ir::text(kernel, clause.condition) : clause.text);
}

// The proof takes a test of floats to come out the same in the launcher and in the kernel.
bool depends_on_subnormals(const ir::Expr& expr) {
  return expr.type == ir::Type::F32 || expr.type == ir::Type::BF16 ||
         std::ranges::any_of(expr.args, depends_on_subnormals);
}

Code within(const Code& value, const std::string& low, const std::string& high) {
  return call("kv::within", {value, {low}, {high}});
}

// "x, y, z", without the trailing ones.
std::string geometry_text(const ir::Kernel& kernel, const std::array<ir::Expr, 3>& extents) {
  std::string text =
      ir::text(kernel, extents[0]) + ", " + ir::text(kernel, extents[1]) + ", " + ir::text(kernel, extents[2]);
  while (text.ends_with(", 1")) text.resize(text.size() - 3);
  return text;
}

// Defines an array of three kv::Exact, and gives its name.
std::string define_geometry(Expressions& expr, Writer& out, const char* wanted,
                            const std::array<ir::Expr, 3>& extents) {
  std::string name = expr.names().fresh(wanted);
  out.line(fmt::format("const kv::Exact {}[] = {{{}, {}, {}}};", name, expr(extents[0]).text, expr(extents[1]).text,
                       expr(extents[2]).text));
  return name;
}

// The proof implies this unless the caller has failed in a duty. It keeps a huge extent from being cut short.
Code within_limits(const std::string& name, const std::array<int64_t, 3>& limits) {
  return {fmt::format("kv::within({0}[0], 1, {1}) && kv::within({0}[1], 1, {2}) && kv::within({0}[2], 1, {3})", name,
                      limits[0], limits[1], limits[2]),
          Binding::And};
}

void write_shared_bytes(Expressions& expr, Writer& out, Admission& admission, const std::string& entry,
                        const std::string& config) {
  const ir::Kernel& kernel = expr.kernel();
  const ir::Symbol* slot = ir::dynamic_slot(kernel);
  const int64_t fixed = dynamic_shared_bytes(kernel);
  if (slot == nullptr && fixed == 0) return;
  const std::string status = expr.names().fresh("status");
  const auto checked_call = [&](const std::string& head, const std::vector<std::string>& arguments) {
    out.line(wrapped_call(head, arguments, ";"));
    out.line(fmt::format("if ({0} != cudaSuccess) return {0};", status));
  };
  const char* const attribute = "cudaFuncAttributeMaxDynamicSharedMemorySize";
  if (slot == nullptr) {
    out.line(fmt::format("{}.dynamicSmemBytes = {};", config, fixed));
    return checked_call("const cudaError_t " + status + " = cudaFuncSetAttribute",
                        {entry, attribute, std::to_string(fixed)});
  }
  const std::string bytes = expr.names().fresh("shared_bytes");
  out.line(fmt::format("const kv::Exact {} = {};", bytes, expr(bytes_with(*slot, fixed)).text));
  admission.require(within({bytes}, std::to_string(fixed), std::to_string(kernel.target.shared_bytes)),
                    "`" + slot->name + "` does not fit in shared memory");
  out.line(fmt::format("{}.dynamicSmemBytes = size_t({}.value);", config, bytes));
  // The limit belongs to the function, so each call sets the same one: another host thread may be launching it too.
  const std::string device = expr.names().fresh("device"), most = expr.names().fresh("most_bytes");
  // Tensor maps need the context that these calls make current.
  out.open(ir::tensor_maps(kernel).empty() ? fmt::format("if ({} > {})", bytes, kMaxStaticShared) : "");
  out.line(fmt::format("int {} = 0, {} = 0;", device, most));
  checked_call("cudaError_t " + status + " = cudaGetDevice", {"&" + device});
  checked_call(status + " = cudaDeviceGetAttribute", {"&" + most, "cudaDevAttrMaxSharedMemoryPerBlockOptin", device});
  checked_call(status + " = cudaFuncSetAttribute", {entry, attribute, most});
  out.close();
}

// The proof implies all of this but the upper limit on extents.
void check_tensor_map(Expressions& expr, Admission& admission, const ir::TensorMap& map) {
  const MapLayout layout = layout_of(expr.kernel(), map);
  const std::string name = "`" + expr.symbol(map.buffer).name + "`";
  for (const ir::Expr& extent : layout.extents) {
    admission.require(within(expr(extent), "1", std::to_string(kMaxMapExtent)),
                      fmt::format("the extent `{}` of {} is not in 1..=2^31 - 2^18, as TMA needs",
                                  ir::text(expr.kernel(), extent), name));
  }
  for (const ir::Expr& stride : layout.strides) {
    const Code rest = infix(Op::Remainder, expr(stride), {std::to_string(ir::kBulkAlignment)});
    admission.require(
        infix(Op::And, within(expr(stride), "0", std::to_string(kMaxMapStride)), infix(Op::Equal, rest, {"0"})),
        "a stride of " + name + " is no multiple of 16 bytes below 2^40, as TMA needs");
  }
}

// Gives its name.
std::string define_tensor_map(Expressions& expr, Writer& out, const ir::TensorMap& map) {
  const MapLayout layout = layout_of(expr.kernel(), map);
  const auto list = [&](const std::vector<ir::Expr>& all) {
    std::vector<std::string> items;
    items.reserve(all.size());
    for (const ir::Expr& each : all) items.push_back("uint64_t(" + expr(each).at(Binding::Atom) + ".value)");
    return fmt::format("{{{}}}", fmt::join(items, ", "));
  };
  const ir::Symbol& buffer = expr.symbol(map.buffer);
  std::string name = expr.names().fresh(buffer.name + "_map");
  const std::string status = expr.names().fresh("status");
  out.line("kv::TensorMap " + name + ";");
  out.line(
      wrapped_call("const cudaError_t " + status + " = kv::encode",
                   {name, std::to_string(map_data_type(ir::bytes(buffer.type))),
                    std::to_string(map_swizzle(map.swizzle)), expr.names()[map.buffer], std::to_string(map.box.size()),
                    list(layout.extents), list(layout.strides), fmt::format("{{{}}}", fmt::join(layout.box, ", "))},
                   ";"));
  out.line(fmt::format("if ({0} != cudaSuccess) return {0};", status));
  return name;
}

// No kernel is both cooperative and in clusters.
void write_launch_attribute(Expressions& expr, Writer& out, const std::string& config) {
  const ir::Kernel& kernel = expr.kernel();
  if (!ir::is_cooperative(kernel) && !has_clusters(kernel)) return;
  const std::string attribute = expr.names().fresh("attribute");
  out.line(fmt::format("cudaLaunchAttribute {} = {{}};", attribute));
  if (ir::is_cooperative(kernel)) {
    out.line(attribute + ".id = cudaLaunchAttributeCooperative;");
    out.line(attribute + ".val.cooperative = 1;");
  } else {
    out.line(attribute + ".id = cudaLaunchAttributeClusterDimension;");
    out.line(fmt::format("{}.val.clusterDim = {{{}}};", attribute, fmt::join(kernel.cluster, ", ")));
  }
  out.line(fmt::format("{}.attrs = &{};", config, attribute));
  out.line(config + ".numAttrs = 1;");
}

void write_launch(Expressions& expr, Writer& out, Admission& admission, const std::string& entry,
                  const std::string& stream) {
  const ir::Kernel& kernel = expr.kernel();
  const std::string grid = define_geometry(expr, out, "grid", kernel.grid);
  out.line(fmt::format("if (({0}[0] == 0 || {0}[1] == 0 || {0}[2] == 0) && !kv::inexact) return 0;", grid));
  admission.require(within_limits(grid, ir::kMaxGrid),
                    "`grid(" + geometry_text(kernel, kernel.grid) + ")` is outside CUDA's limits");
  const std::string block = define_geometry(expr, out, "block", kernel.block);
  admission.require(within_limits(block, ir::kMaxBlock),
                    "`block(" + geometry_text(kernel, kernel.block) + ")` is outside CUDA's limits");
  const std::vector<ir::TensorMap> maps = ir::tensor_maps(kernel);
  std::set<ir::SymbolId> checked;
  for (const ir::TensorMap& map : maps) {
    if (checked.insert(map.buffer).second) check_tensor_map(expr, admission, map);
  }
  out.line();

  const std::string config = expr.names().fresh("config");
  out.line(fmt::format("cudaLaunchConfig_t {} = {{}};", config));
  for (const auto& [member, name] : {std::pair("gridDim", grid), std::pair("blockDim", block)}) {
    out.line(
        fmt::format("{0}.{1} = dim3(int({2}[0].value), int({2}[1].value), int({2}[2].value));", config, member, name));
  }
  out.line(fmt::format("{}.stream = {};", config, stream));
  write_launch_attribute(expr, out, config);
  write_shared_bytes(expr, out, admission, entry, config);
  std::vector<std::string> arguments = {"&" + config, entry};
  for (const ir::SymbolId id : launcher_parameters(kernel)) {
    arguments.push_back(expr.symbol(id).space == ir::Space::Buffer ? expr.names()[id] : expr.cell(id, {}).text);
  }
  for (const Derived& derived : derived_parameters(kernel)) {
    arguments.push_back("int64_t(" + expr(derived.expr(kernel)).at(Binding::Atom) + ".value)");
  }
  for (const ir::TensorMap& map : maps) arguments.push_back(define_tensor_map(expr, out, map));
  out.line(wrapped_call("return cudaLaunchKernelEx", arguments, ";"));
}

}  // namespace

std::vector<std::string> launcher_declarations(const ir::Kernel& kernel, const Names& names) {
  std::vector<std::string> declarations;
  for (const ir::SymbolId id : launcher_parameters(kernel)) {
    const ir::Symbol& symbol = kernel.symbols[id];
    std::string type = type_name(symbol.space == ir::Space::Size ? ir::Type::I64 : symbol.type);
    if (symbol.space == ir::Space::Buffer) {
      type = fmt::format("{}{}*", symbol.direction == ir::Direction::In ? "const " : "", type);
    }
    declarations.push_back(type + " " + names[id]);
  }
  return declarations;
}

std::vector<std::string> caller_duties(const ir::Kernel& kernel) {
  std::vector<std::string> duties = {
      "Each pointer is to device memory that holds its whole buffer, and inputs are initialised.",
      "While the kernel runs, nothing else writes a buffer, or reads one that the kernel writes."};
  for (const ir::Symbol& symbol : kernel.symbols) {
    if (symbol.space == ir::Space::Buffer && symbol.type == ir::Type::Bool && symbol.direction != ir::Direction::Out) {
      duties.push_back("Each element of " + symbol.name + " is the byte 0 or 1.");
    }
  }
  if (std::ranges::any_of(kernel.preconditions, depends_on_subnormals, &ir::Clause::condition)) {
    duties.emplace_back(
        "The kernel is compiled without -ftz=true and --use_fast_math, which change its tests of floats.");
  }
  // Nothing checks these at run time, so they are printed from the IR that was proved, not from the clause's text.
  for (const ir::Clause& clause : kernel.preconditions) {
    if (ir::reads_buffer(kernel, clause.condition)) duties.push_back("requires " + ir::text(kernel, clause.condition));
  }
  return duties;
}

void Admission::require(const Code& condition, const std::string& message) {
  messages_.push_back(message);
  out_.line(fmt::format("if ({} || kv::inexact) return -{};", prefix("!", condition).text, messages_.size()));
}

void Admission::check_contract(const std::map<ir::SymbolId, int64_t>& alignments) {
  out_.line("kv::inexact = false;");
  for (const ir::SymbolId id : launcher_parameters(expr_.kernel())) {
    if (expr_.symbol(id).space != ir::Space::Size) continue;
    const std::string least = std::to_string(expr_.symbol(id).least_size());
    require(within({expr_.names()[id]}, least, std::to_string(ir::kMaxSize)),
            fmt::format("`{} <= {} <= 2^30` does not hold", least, expr_.symbol(id).name));
  }
  for (const ir::Clause& clause : expr_.kernel().preconditions) {
    if (ir::reads_buffer(expr_.kernel(), clause.condition)) continue;
    require(expr_(clause.condition), "`" + clause_text(expr_.kernel(), clause) + "` does not hold");
  }
  for (const auto& [id, alignment] : alignments) check_shape(id);
  check_addresses(alignments);
}

void Admission::check_shape(ir::SymbolId id) {
  const ir::Symbol& buffer = expr_.symbol(id);
  const std::string limit = std::to_string(ir::kMaxBufferBytes);
  for (const auto& [kind, all] : {std::pair("extent", &buffer.shape), std::pair("stride", &buffer.strides)}) {
    for (const ir::Expr& each : *all) {
      const Range range = expr_.ranges().of(each);
      if (plain_dimension(each) != nullptr && range.low >= 0 && range.high <= ir::kMaxBufferBytes) continue;
      require(within(expr_(each), "0", limit),
              fmt::format("the {} `{}` of `{}` is not in 0..2^48", kind, ir::text(expr_.kernel(), each), buffer.name));
    }
  }
  Code elements = expr_(buffer.shape[0]);
  if (buffer.strides.empty()) {
    for (size_t d = 1; d < buffer.shape.size(); ++d) elements = infix(Op::Multiply, elements, expr_(buffer.shape[d]));
  } else {
    Code empty, span = {"1"};
    for (size_t d = 0; d < buffer.shape.size(); ++d) {
      const Code extent = expr_(buffer.shape[d]), is_zero = infix(Op::Equal, extent, {"0"});
      empty = d == 0 ? is_zero : infix(Op::Or, empty, is_zero);
      span = infix(Op::Add, span, infix(Op::Multiply, infix(Op::Subtract, extent, {"1"}), expr_(buffer.strides[d])));
    }
    elements = choice(empty, {"kv::Exact(0)"}, span);
  }
  memory_[id] = expr_.names().fresh(buffer.name + "_memory");
  out_.line(fmt::format("const kv::Buffer {} = {{{}, {}}};", memory(id), expr_.names()[id],
                        infix(Op::Multiply, elements, {std::to_string(ir::bytes(buffer.type))}).text));
  require(infix(Op::LessEqual, {memory(id) + ".bytes"}, {limit}), "`" + buffer.name + "` spans more than 2^48 bytes");
}

void Admission::check_addresses(const std::map<ir::SymbolId, int64_t>& alignments) {
  for (const auto& [id, alignment] : alignments) {
    require({memory(id) + ".present()"}, "`" + expr_.symbol(id).name + "` is a null pointer");
  }
  for (const auto& [id, unused] : alignments) {
    for (auto other = alignments.upper_bound(id); other != alignments.end(); ++other) {
      const ir::Symbol &first = expr_.symbol(id), &second = expr_.symbol(other->first);
      if (first.direction == ir::Direction::In && second.direction == ir::Direction::In) continue;
      require({fmt::format("{}.apart({})", memory(id), memory(other->first))},
              fmt::format("`{}` and `{}` overlap, and the kernel writes one of them", first.name, second.name));
    }
  }
  for (const auto& [id, alignment] : alignments) {
    if (alignment == 1) continue;
    require({fmt::format("{}.aligned({})", memory(id), alignment)},
            fmt::format("`{}` is not aligned to {} bytes", expr_.symbol(id).name, alignment));
  }
}

std::string Admission::describer_text(const std::string& declaration) const {
  Writer out;
  out.open(declaration + "(int status)");
  out.open("switch (status)");
  for (size_t i = 0; i < messages_.size(); ++i) {
    out.line(fmt::format("case -{}: return {};", i + 1, string_literal(messages_[i])));
  }
  out.line("default: return cudaGetErrorString(cudaError_t(status));");
  out.close();
  out.close();
  return out.text();
}

std::string launcher_text(const ir::Kernel& kernel, const std::string& symbol, bool exported, Helpers& helpers) {
  Expressions expr(kernel, Side::Host, helpers);
  const std::vector<int64_t> required = ir::required_alignments(kernel);
  std::map<ir::SymbolId, int64_t> alignments;
  for (const ir::SymbolId id : launcher_parameters(kernel)) {
    if (kernel.symbols[id].space == ir::Space::Buffer) alignments[id] = required[id];
  }
  const std::string linkage = exported ? "extern \"C\" " : "[[maybe_unused]] static ";
  const std::string stream = expr.names().fresh("stream");
  std::vector<std::string> parameters = launcher_declarations(kernel, expr.names());
  parameters.push_back("cudaStream_t " + stream);

  Writer out;
  Admission admission(expr, out);
  out.open(wrapped_call(linkage + "int " + symbol, parameters, ""));
  admission.check_contract(alignments);
  out.line();
  write_launch(expr, out, admission, entry_symbol(symbol), stream);
  out.close();
  return out.text() + "\n" + admission.describer_text(linkage + "const char* " + symbol + "_error");
}

}  // namespace kv::cuda
