#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/cuda/emit.hpp"
#include "backend/cuda/launcher.hpp"
#include "checker/ir/text.hpp"

namespace kv::cuda {
namespace {

using ir::Type;

constexpr const char* kTorchIncludes = R"(
#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

)";

std::string torch_dtype(Type type) {
  static const std::map<Type, const char*> names = {
      {Type::Bool, "Bool"},  {Type::I8, "Char"},  {Type::U8, "Byte"},       {Type::I16, "Short"},
      {Type::U16, "UInt16"}, {Type::I32, "Int"},  {Type::U32, "UInt32"},    {Type::I64, "Long"},
      {Type::U64, "UInt64"}, {Type::F16, "Half"}, {Type::BF16, "BFloat16"}, {Type::F32, "Float"},
      {Type::F64, "Double"}};
  return std::string("at::ScalarType::") + names.at(type);
}

// The operator takes the buffers that the kernel reads, then the sizes and scalars that they do not tell. It returns
// the `out` buffers.
class OperatorWriter {
 public:
  OperatorWriter(const ir::Kernel& kernel, std::string symbol)
      : kernel_(kernel), symbol_(std::move(symbol)), expr_(kernel, Side::Host, helpers_) {
    for (const ir::SymbolId id : launcher_parameters(kernel)) {
      const ir::Symbol& each = kernel.symbols[id];
      (each.space != ir::Space::Buffer        ? values_
       : each.direction == ir::Direction::Out ? outputs_
                                              : inputs_)
          .push_back(id);
    }
    for (const ir::SymbolId id : inputs_) {
      note_sources(id, kernel.symbols[id].shape, "size");
      note_sources(id, kernel.symbols[id].strides, "stride");
    }
  }

  std::string text() {
    out_.verbatim(kTorchIncludes);
    out_.line("namespace " + code_namespace(symbol_) + " {\n");
    const std::string schema = open_function();
    for (const ir::SymbolId id : inputs_) check_kind(id);
    for (const ir::SymbolId id : values_) define_value(id);
    out_.line("kv::inexact = false;");
    for (const ir::SymbolId id : inputs_) check_layout(id);
    announce_changes();
    launch();
    out_.close();
    out_.line("\n}  // namespace " + code_namespace(symbol_) + "\n");
    out_.open("TORCH_LIBRARY_FRAGMENT(kverify, library)");
    out_.line("library.def(" + string_literal(schema) + ");");
    out_.line(fmt::format("library.impl(\"{}\", torch::dispatch(c10::DispatchKey::{}, &{}::kverify_operator));",
                          operator_name(symbol_), inputs_.empty() ? "CompositeExplicitAutograd" : "CUDA",
                          code_namespace(symbol_)));
    out_.close();
    return out_.text();
  }

 private:
  const std::string& name(ir::SymbolId id) { return expr_.names()[id]; }

  bool is_changed(ir::SymbolId tensor) const { return kernel_.symbols[tensor].direction == ir::Direction::InOut; }

  // A schema that does not parse ends the process that loads it.
  std::string schema_name(ir::SymbolId id) {
    return is_reserved_in_python(name(id)) ? expr_.names().fresh(name(id) + "_") : name(id);
  }

  void note_sources(ir::SymbolId tensor, const std::vector<ir::Expr>& dimensions, const char* getter) {
    for (size_t d = 0; d < dimensions.size(); ++d) {
      const ir::Expr* plain = plain_dimension(dimensions[d]);
      if (plain == nullptr || plain->op != ir::Op::Read) continue;
      given_.try_emplace(plain->symbol, fmt::format("{}.{}({})", name(tensor), getter, d));
    }
  }

  void require(const std::string& condition, const std::string& message) {
    out_.line(wrapped_call("TORCH_CHECK", {condition, string_literal(symbol_ + ": " + message)}, ";"));
  }

  // Gives the schema.
  std::string open_function() {
    std::vector<std::string> parameters, schema;
    for (const ir::SymbolId id : inputs_) {
      parameters.push_back("const at::Tensor& " + name(id));
      schema.push_back(fmt::format("Tensor{} {}", is_changed(id) ? fmt::format("(a{}!)", id) : "", schema_name(id)));
    }
    for (const ir::SymbolId id : values_) {
      if (given_.contains(id)) continue;
      const Type type = kernel_.symbols[id].type;
      given_[id] = expr_.names().fresh(name(id) + "_given");
      parameters.push_back((type == Type::Bool ? "bool " : ir::is_float(type) ? "double " : "int64_t ") + given_[id]);
      schema.push_back((type == Type::Bool ? "bool " : ir::is_float(type) ? "float " : "int ") + schema_name(id));
    }
    const std::vector<std::string> results(outputs_.size(), "Tensor");
    const std::string tuple = fmt::format("std::tuple<at::{}>", fmt::join(results, ", at::"));
    const std::string result = results.empty() ? "void" : results.size() == 1 ? "at::Tensor" : tuple;
    out_.open(wrapped_call("static " + result + " kverify_operator", parameters, ""));
    return fmt::format("{}({}) -> {}", operator_name(symbol_), fmt::join(schema, ", "),
                       results.size() == 1 ? results[0] : fmt::format("({})", fmt::join(results, ", ")));
  }

  void check_kind(ir::SymbolId id) {
    const ir::Symbol& buffer = kernel_.symbols[id];
    require(fmt::format("{0}.is_cuda() && {0}.device() == {1}.device()", name(id), name(inputs_[0])),
            "`" + buffer.name + "` must be on a GPU, the same for all tensors");
    require(fmt::format("{0}.scalar_type() == {1} && {0}.dim() == {2}", name(id), torch_dtype(buffer.type),
                        buffer.shape.size()),
            fmt::format("`{}` must be a {}-dimensional tensor of {}", buffer.name, buffer.shape.size(),
                        ir::name(buffer.type)));
  }

  void define_value(ir::SymbolId id) {
    const ir::Symbol& value = kernel_.symbols[id];
    Code given = {given_.at(id)};
    if (ir::is_integer(value.type) && value.type != Type::I64) {
      const bool is_size = value.space == ir::Space::Size;
      const Integer low = is_size ? Integer(value.least_size()) : ir::lowest(value.type);
      const Integer high = is_size ? Integer(ir::kMaxSize) : std::min(ir::highest(value.type), ir::highest(Type::I64));
      require(fmt::format("kv::within({}, {}, {})", given.text, low.get_str(), high.get_str()),
              fmt::format("`{} <= {} <= {}` does not hold", low.get_str(), value.name, high.get_str()));
    }
    given = is_half(value.type) ? call(value.type == Type::F16 ? "__double2half" : "__double2bfloat16", {given})
                                : cast(value.type, given);
    out_.line(fmt::format("const {} {} = {};", type_name(value.type), name(id), given.text));
  }

  void check_layout(ir::SymbolId id) {
    const ir::Symbol& buffer = kernel_.symbols[id];
    for (size_t d = 0; d < buffer.shape.size(); ++d) {
      require(fmt::format("{} == {}.size({}) && !kv::inexact", expr_(buffer.shape[d]).at(Binding::Sum), name(id), d),
              fmt::format("dimension {} of `{}` must be {}", d, buffer.name, ir::text(kernel_, buffer.shape[d])));
    }
    if (buffer.strides.empty())
      return require(name(id) + ".is_contiguous()", "`" + buffer.name + "` must be contiguous");
    for (size_t d = 0; d < buffer.strides.size(); ++d) {
      require(fmt::format("{0}.size({1}) <= 1 || {2} == {0}.stride({1})", name(id), d,
                          expr_(buffer.strides[d]).at(Binding::Sum)),
              fmt::format("stride {} of `{}` must be {}", d, buffer.name, ir::text(kernel_, buffer.strides[d])));
    }
  }

  std::string checked_list(const ir::Symbol& buffer, const std::vector<ir::Expr>& dimensions) {
    std::vector<std::string> values;
    for (const ir::Expr& each : dimensions) {
      const Code value = expr_(each);
      require(fmt::format("kv::within({}, 0, {}) && !kv::inexact", value.text, ir::kMaxBufferBytes),
              fmt::format("`{}` in the layout of `{}` is not in 0..2^48", ir::text(kernel_, each), buffer.name));
      values.push_back("int64_t(" + value.at(Binding::Atom) + ".value)");
    }
    return fmt::format("{{{}}}", fmt::join(values, ", "));
  }

  // Autograd cannot follow the change. It can only notice, by the version, that a tensor which it saved is out of date.
  void announce_changes() {
    for (const ir::SymbolId id : inputs_) {
      if (!is_changed(id)) continue;
      require(fmt::format("!at::GradMode::is_enabled() || !{}.requires_grad()", name(id)),
              "`" + kernel_.symbols[id].name +
                  "` requires a gradient, but the operator changes it in place and has none; call it under "
                  "torch.no_grad()");
      out_.line(name(id) + ".unsafeGetTensorImpl()->bump_version();");
    }
  }

  void launch() {
    const std::string device = expr_.names().fresh("device"), status = expr_.names().fresh("status");
    out_.line(fmt::format(
        "const at::Device {}{};", device,
        inputs_.empty() ? "(at::kCUDA, c10::cuda::current_device())" : " = " + name(inputs_[0]) + ".device()"));
    out_.line(fmt::format("const c10::cuda::CUDAGuard {}({});", expr_.names().fresh("guard"), device));
    std::vector<std::string> results, arguments;
    for (const ir::SymbolId id : outputs_) {
      const ir::Symbol& buffer = kernel_.symbols[id];
      std::vector<std::string> layout = {checked_list(buffer, buffer.shape)};
      if (!buffer.strides.empty()) layout.push_back(checked_list(buffer, buffer.strides));
      layout.push_back(fmt::format("at::TensorOptions({}).dtype({})", device, torch_dtype(buffer.type)));
      out_.line(wrapped_call(
          fmt::format("at::Tensor {} = at::empty{}", name(id), buffer.strides.empty() ? "" : "_strided"), layout, ";"));
      results.push_back(name(id));
    }
    for (const ir::SymbolId id : launcher_parameters(kernel_)) {
      const ir::Symbol& each = kernel_.symbols[id];
      arguments.push_back(each.space != ir::Space::Buffer
                              ? name(id)
                              : fmt::format("static_cast<{}*>({}.data_ptr())", type_name(each.type), name(id)));
    }
    arguments.emplace_back("c10::cuda::getCurrentCUDAStream().stream()");
    const std::string launcher = code_namespace(symbol_) + "::" + symbol_;
    out_.line(wrapped_call(fmt::format("const int {} = {}", status, launcher), arguments, ";"));
    out_.line(fmt::format("TORCH_CHECK({0} == 0, \"{1}: \", {2}_error({0}));", status, symbol_, launcher));
    if (results.size() == 1) out_.line("return " + results[0] + ";");
    if (results.size() > 1) out_.line(fmt::format("return std::make_tuple({});", fmt::join(results, ", ")));
  }

  const ir::Kernel& kernel_;
  std::string symbol_;
  Helpers helpers_;  // the launcher has already used them
  Expressions expr_;
  Writer out_;
  std::vector<ir::SymbolId> inputs_, outputs_, values_;
  std::map<ir::SymbolId, std::string> given_;  // where each size and scalar comes from
};

}  // namespace

std::string operator_name(const std::string& launcher) {
  // torch.ops.kverify.name is the namespace's own.
  return is_reserved_in_python(launcher) || launcher == "name" ? launcher + "_" : launcher;
}

std::string torch_source(const checker::Accepted& accepted, const Options& options) {
  const ir::Kernel& kernel = accepted.kernel();
  return source(accepted, options) + OperatorWriter(kernel, launcher_symbol(kernel.name, options)).text();
}

}  // namespace kv::cuda
