#include "backend/cuda/manifest.hpp"

#include <fmt/format.h>
#include <nettle/sha2.h>

#include <nlohmann/json.hpp>

#include "backend/cuda/kernel.hpp"
#include "backend/cuda/launcher.hpp"
#include "backend/cuda/limits.hpp"
#include "backend/cuda/signature.hpp"
#include "backend/cuda/tensor_maps.hpp"
#include "checker/ir/effects.hpp"
#include "checker/ir/names.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"

namespace kv::manifest {
namespace {

using Json = nlohmann::ordered_json;
using ir::SymbolId;

// For programs that evaluate it: a literal, a name, or {"op", "type", "args"}.
Json tree(const ir::Kernel& kernel, const ir::Expr& e) {
  if (e.op == ir::Op::Convert && e.type == ir::Type::Exact && is_integer(e.args[0].type))
    return tree(kernel, e.args[0]);
  if (e.op == ir::Op::Read && e.args.empty()) return kernel.symbols[e.symbol].name;
  constexpr size_t kDoubleBits = 53;  // what every JSON reader keeps
  if (e.op == ir::Op::Constant && is_integer(e.type) && mpz_sizeinbase(e.value.get_mpz_t(), 2) <= kDoubleBits) {
    return e.value.get_si();
  }
  Json node = {{"op", name(e.op)}, {"type", name(e.type)}};
  if (e.op == ir::Op::Constant) node["value"] = ir::text(kernel, e);
  if (e.op == ir::Op::Math) node["name"] = ir::math_functions()[e.value.get_ui()].name;
  if (e.symbol >= 0) node["name"] = kernel.symbols[e.symbol].name;
  for (const ir::Expr& arg : e.args) node["args"].push_back(tree(kernel, arg));
  return node;
}

Json expression(const ir::Kernel& kernel, const ir::Expr& e) {
  return {{"text", ir::text(kernel, e)}, {"tree", tree(kernel, e)}};
}

template <typename Range>
Json expressions(const ir::Kernel& kernel, const Range& all) {
  Json array = Json::array();
  for (const ir::Expr& e : all) array.push_back(expression(kernel, e));
  return array;
}

Json parameter(const ir::Kernel& kernel, SymbolId id, int64_t alignment) {
  const ir::Symbol& symbol = kernel.symbols[id];
  Json entry = {{"name", symbol.name}, {"kind", name(symbol.space)}, {"dtype", name(symbol.type)}};
  if (symbol.space == ir::Space::Size)
    entry.update({{"dtype", "i64"}, {"min", symbol.least_size()}, {"max", ir::kMaxSize}});
  if (symbol.space != ir::Space::Buffer) return entry;
  entry["direction"] = name(symbol.direction);
  entry["shape"] = expressions(kernel, symbol.shape);
  if (!symbol.strides.empty()) entry["strides"] = expressions(kernel, symbol.strides);
  entry["alignment"] = alignment;
  return entry;
}

Json inferences(const ir::Kernel& kernel, const std::vector<SymbolId>& parameters) {
  Json array = Json::array();
  for (const cuda::Inference& each : cuda::operator_signature(kernel, parameters).inferred) {
    array.push_back({{"name", kernel.symbols[each.symbol].name},
                     {"buffer", kernel.symbols[each.source.buffer].name},
                     {"from", each.source.kind == cuda::Derived::Kind::Extent ? "shape" : "strides"},
                     {"dimension", each.source.dimension},
                     {"offset", expression(kernel, each.offset)},
                     {"factor", expression(kernel, each.factor)}});
  }
  return array;
}

Json settings(const ir::Kernel& kernel) {
  Json object = Json::object();
  for (const ir::Setting& setting : kernel.settings) object[setting.name] = setting.value;
  return object;
}

Json preconditions(const ir::Kernel& kernel) {
  Json array = Json::array();
  for (const ir::Clause& clause : kernel.preconditions) {
    array.push_back(expression(kernel, clause.condition));
    array.back()["checked"] = !reads_buffer(kernel, clause.condition);
  }
  return array;
}

Json tensor_map_entry(const ir::Kernel& kernel, const ir::TensorMap& map) {
  const cuda::MapLayout layout = cuda::layout_of(kernel, map);
  return {{"parameter", kernel.symbols[map.buffer].name},
          {"element_bytes", ir::bytes(kernel.symbols[map.buffer].type)},
          {"extents", expressions(kernel, layout.extents)},
          {"stride_bytes", expressions(kernel, layout.strides)},
          {"box", layout.box},
          {"swizzle_bytes", map.swizzle}};
}

// The kernel's own names stand in its grid and block, and `bindings` says what the caller's are for them.
Json launch_entry(const ir::Kernel& kernel, const std::string& symbol, Json bindings) {
  cuda::check_limits(kernel);
  Json derived = Json::array(), slots = Json::array();
  for (const cuda::Derived& each : cuda::derived_parameters(kernel))
    derived.push_back(expression(kernel, each.expr(kernel)));
  const auto with = [&](const ir::Symbol* dynamic, int64_t bytes) {
    return dynamic == nullptr ? Json(bytes) : expression(kernel, cuda::bytes_with(*dynamic, bytes));
  };
  for (const ir::Symbol& slot : kernel.symbols) {
    if (slot.space != ir::Space::Slot) continue;
    slots.push_back({{"name", slot.name},
                     {"offset", slot.offset},
                     {"bytes", with(is_dynamic(slot) ? &slot : nullptr, byte_count(slot))}});
  }
  Json entry = {{"kernel", kernel.name},
                {"settings", settings(kernel)},
                {"entry", cuda::entry_symbol(symbol)},
                {"bindings", std::move(bindings)},
                {"derived", derived},
                {"grid", expressions(kernel, kernel.grid)},
                {"block", expressions(kernel, kernel.block)},
                {"shared_bytes", with(dynamic_slot(kernel), shared_bytes(kernel))},
                {"dynamic_shared_bytes", with(dynamic_slot(kernel), cuda::dynamic_shared_bytes(kernel))},
                {"slots", slots}};
  if (cuda::has_clusters(kernel)) entry["cluster"] = kernel.cluster;
  for (const ir::TensorMap& map : ir::tensor_maps(kernel))
    entry["tensor_maps"].push_back(tensor_map_entry(kernel, map));
  return entry;
}

Json binding(const ir::Symbol& parameter_symbol, const std::string& buffer) {
  return {{"parameter", parameter_symbol.name}, {"buffer", buffer}};
}

Json binding(const ir::Symbol& parameter_symbol, const ir::Kernel& caller, const ir::Expr& value) {
  return {{"parameter", parameter_symbol.name},
          {"dtype", name(parameter_symbol.type)},
          {"value", expression(caller, value)}};
}

// A document has the lowest version whose readers do not misread it.
void add_launch(Json& document, Json launch) {
  const int version = launch.contains("cluster") || launch.contains("tensor_maps") ? 3
                      : launch["shared_bytes"].is_object()                         ? 2
                                                                                   : 1;
  document["version"] = std::max(document["version"].get<int>(), version);
  document["launches"].push_back(std::move(launch));
}

Json head(const ir::Kernel& kernel, const char* kind, const std::string& symbol, const std::string& certificate) {
  return {{"format", "kverify-launch"},
          {"version", 1},
          {"kind", kind},
          {"name", kernel.name},
          {"symbol", symbol},
          {"arch", kernel.target.name},
          {"settings", settings(kernel)},
          {"certificate", digest(certificate)},
          {"arguments", Json::array()},
          {"requires", preconditions(kernel)},
          {"duties", cuda::caller_duties(kernel)},
          {"launches", Json::array()}};
}

}  // namespace

std::string launch_document(const checker::Accepted& accepted, const cuda::Options& options) {
  const ir::Kernel& kernel = accepted.kernel();
  const std::string symbol = cuda::launcher_symbol(kernel.name, options);
  Json document = head(kernel, "kernel", symbol, accepted.certificate());
  document["inferred"] = inferences(kernel, cuda::launcher_parameters(kernel));
  Json bindings = Json::array();
  const std::vector<int64_t> alignments = ir::required_alignments(kernel);
  for (const SymbolId id : cuda::launcher_parameters(kernel)) {
    const ir::Symbol& each = kernel.symbols[id];
    document["arguments"].push_back(parameter(kernel, id, alignments[id]));
    bindings.push_back(each.space == ir::Space::Buffer
                           ? binding(each, each.name)
                           : binding(each, kernel, {.op = ir::Op::Read, .type = each.type, .symbol = id}));
  }
  add_launch(document, launch_entry(kernel, symbol, bindings));
  return document.dump(2) + "\n";
}

std::string launch_document(const program::Accepted& accepted, const cuda::Options& options) {
  const program::Program& program = accepted.program();
  const ir::Kernel& frame = program.frame;
  Json document = head(frame, "program", cuda::launcher_symbol(frame.name, options), accepted.certificate());
  document["inferred"] = inferences(frame, cuda::launcher_parameters(program));
  for (const SymbolId id : cuda::launcher_parameters(program)) {
    document["arguments"].push_back(parameter(frame, id, required_alignment(program, id)));
  }
  for (const program::Launch& launch : program.launches) {
    const ir::Kernel& kernel = program.kernels[launch.kernel];
    Json bindings = Json::array();
    for (const SymbolId id : cuda::launcher_parameters(kernel)) {
      bindings.push_back(launch.buffers.contains(id)
                             ? binding(kernel.symbols[id], frame.symbols[launch.buffers.at(id)].name)
                             : binding(kernel.symbols[id], frame, launch.values.at(id)));
    }
    add_launch(document, launch_entry(kernel, kernel_options(program, launch.kernel, options).symbol, bindings));
  }
  Json regions = Json::array();
  for (const std::vector<SymbolId>& region : workspace_layout(program)) {
    Json& held = regions.emplace_back(Json::array());
    for (const SymbolId id : region) {
      const ir::Symbol& each = frame.symbols[id];
      held.push_back({{"name", each.name}, {"dtype", name(each.type)}, {"shape", expressions(frame, each.shape)}});
      if (const auto life = lifetime(program, id)) held.back()["launches"] = {life->first, life->last};
    }
  }
  document["workspace"] = {{"alignment", program::kWorkspaceAlignment}, {"regions", regions}};
  return document.dump(2) + "\n";
}

std::string digest(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_SIZE> hash{};
  sha256_ctx context{};
  sha256_init(&context);
  sha256_update(&context, bytes.size(), reinterpret_cast<const unsigned char*>(bytes.data()));
  sha256_digest(&context, hash.size(), hash.data());
  return fmt::format("sha256:{:02x}", fmt::join(hash, ""));
}

}  // namespace kv::manifest
