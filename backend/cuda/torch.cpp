#include "backend/cuda/torch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "backend/cuda/contents_check.hpp"
#include "backend/cuda/launcher.hpp"
#include "backend/cuda/signature.hpp"
#include "checker/ir/query.hpp"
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
  static const std::map<Type, const char*> names = {{Type::Bool, "Bool"},       {Type::I8, "Char"},
                                                    {Type::U8, "Byte"},         {Type::I16, "Short"},
                                                    {Type::U16, "UInt16"},      {Type::I32, "Int"},
                                                    {Type::U32, "UInt32"},      {Type::I64, "Long"},
                                                    {Type::U64, "UInt64"},      {Type::F16, "Half"},
                                                    {Type::BF16, "BFloat16"},   {Type::F32, "Float"},
                                                    {Type::F64, "Double"},      {Type::E4M3, "Float8_e4m3fn"},
                                                    {Type::E5M2, "Float8_e5m2"}};
  return std::string("at::ScalarType::") + names.at(type);
}

// What an operator calls.
struct Callee {
  const ir::Kernel& kernel;  // or the frame of a program
  std::string symbol;
  std::vector<ir::SymbolId> parameters;
  bool has_workspace = false, checks_contents = false;
};

// What the operator and its fake implementation share. Both take the buffers that the kernel reads, then the sizes and
// scalars that those do not settle, and return the `out` buffers.
class FunctionWriter {
 protected:
  explicit FunctionWriter(const Callee& callee)
      : callee_(callee),
        kernel_(callee.kernel),
        signature_(operator_signature(kernel_, callee.parameters)),
        expr_(kernel_, Side::Host, helpers_) {}

  const std::string& name(ir::SymbolId id) { return expr_.names()[id]; }
  const std::string& given(ir::SymbolId id) const { return given_.at(id); }

  void require(const std::string& condition, const std::string& message) {
    out_.line(wrapped_call("TORCH_CHECK", {condition, string_literal(callee_.symbol + ": " + message)}, ";"));
  }

  void open_function(const std::string& function) {
    std::vector<std::string> parameters;
    for (const ir::SymbolId id : signature_.inputs) parameters.push_back("const at::Tensor& " + name(id));
    for (const ir::SymbolId id : signature_.asked) {
      const Type type = kernel_.symbols[id].type;
      given_[id] = expr_.names().fresh(name(id) + "_given");
      parameters.push_back((type == Type::Bool ? "bool " : ir::is_float(type) ? "double " : "int64_t ") + given(id));
    }
    for (const Inference& each : signature_.inferred)
      given_[each.symbol] = expr_.names().fresh(name(each.symbol) + "_found");
    const std::vector<std::string> results(signature_.outputs.size(), "at::Tensor");
    const std::string tuple = fmt::format("std::tuple<{}>", fmt::join(results, ", "));
    const std::string result = results.empty() ? "void" : results.size() == 1 ? results[0] : tuple;
    out_.open(wrapped_call("static " + result + " " + function, parameters, ""));
  }

  void close_function() {
    std::vector<std::string> results;
    for (const ir::SymbolId id : signature_.outputs) results.push_back(name(id));
    if (results.size() == 1) out_.line("return " + results[0] + ";");
    if (results.size() > 1) out_.line(fmt::format("return std::make_tuple({});", fmt::join(results, ", ")));
    out_.close();
  }

  void check_type(ir::SymbolId id) {
    const ir::Symbol& buffer = kernel_.symbols[id];
    require(fmt::format("{0}.scalar_type() == {1} && {0}.dim() == {2}", name(id), torch_dtype(buffer.type),
                        buffer.shape.size()),
            fmt::format("`{}` must be a {}-dimensional tensor of {}", buffer.name, buffer.shape.size(),
                        ir::name(buffer.type)));
  }

  std::string measured(const Derived& source, const char* prefix) {
    return fmt::format("{}.{}{}({})", name(source.buffer), prefix,
                       source.kind == Derived::Kind::Extent ? "size" : "stride", source.dimension);
  }

  // The size or scalar under its own name and type.
  std::string definition(ir::SymbolId id, const Code& value) {
    const Type type = kernel_.symbols[id].type;
    const Code typed =
        is_half(type) ? call(type == Type::F16 ? "__double2half" : "__double2bfloat16", {value}) : cast(type, value);
    return fmt::format("const {} {} = {};", type_name(type), name(id), typed.text);
  }

  static bool is_plain(const Inference& inference) {
    const auto is = [](const ir::Expr& expr, int value) { return expr.op == ir::Op::Constant && expr.value == value; };
    return is(inference.factor, 1) && is(inference.offset, 0);
  }

  const Callee& callee_;
  const ir::Kernel& kernel_;
  const OperatorSignature signature_;
  Helpers helpers_;  // the launcher has already used them
  Expressions expr_;
  Writer out_;

 private:
  std::map<ir::SymbolId, std::string> given_;  // the variable that holds each size and scalar before it is checked
};

// Gives the outputs' shapes to torch.compile. Sums and products stay symbolic; any other operation fixes its operands.
class FakeWriter : FunctionWriter {
 public:
  explicit FakeWriter(const Callee& callee) : FunctionWriter(callee) {}

  std::string text() {
    open_function("kverify_fake");
    for (const ir::SymbolId id : signature_.inputs) check_type(id);
    for (const Inference& each : signature_.inferred) {
      std::string value = measured(each.source, "sym_");
      if (!is_plain(each)) {
        require(symbolic(each.factor) + " != 0", "`" + ir::text(kernel_, each.factor) + "` must not be 0");
        value = fmt::format("({} - {}) / {}", value, symbolic(each.offset), symbolic(each.factor));
      }
      out_.line(fmt::format("[[maybe_unused]] const c10::SymInt {} = {};", given(each.symbol), value));
    }
    for (const ir::SymbolId id : signature_.outputs) {
      const ir::Symbol& buffer = kernel_.symbols[id];
      std::vector<std::string> layout = {symbolic_list(buffer.shape)};
      if (!buffer.strides.empty()) layout.push_back(symbolic_list(buffer.strides));
      layout.push_back(fmt::format("at::TensorOptions(at::kMeta).dtype({})", torch_dtype(buffer.type)));
      const char* const strided = buffer.strides.empty() ? "" : "_strided";
      out_.line(wrapped_call(fmt::format("at::Tensor {} = at::empty{}_symint", name(id), strided), layout, ";"));
    }
    close_function();
    return out_.text();
  }

 private:
  std::string symbolic(const ir::Expr& e) {
    if (e.op == ir::Op::Constant && e.value.fits_sint_p()) return "c10::SymInt(" + e.value.get_str() + ")";
    if (e.op == ir::Op::Convert && e.args[0].op == ir::Op::Read && ir::is_integer(e.args[0].type))
      return "c10::SymInt(" + given(e.args[0].symbol) + ")";
    if (e.op == ir::Op::Add || e.op == ir::Op::Subtract || e.op == ir::Op::Multiply)
      return fmt::format("({} {} {})", symbolic(e.args[0]), infix_sign(e.op), symbolic(e.args[1]));
    std::set<ir::SymbolId> read;
    ir::walk(e, [&](const ir::Expr& part) {
      if (part.op == ir::Op::Read && kernel_.symbols[part.symbol].space != ir::Space::Bound) read.insert(part.symbol);
    });
    std::string fixed;
    for (const ir::SymbolId id : read) {
      const bool is_integer = ir::is_integer(kernel_.symbols[id].type);
      fixed +=
          definition(id, {is_integer ? "c10::SymInt(" + given(id) + ").guard_int(__FILE__, __LINE__)" : given(id)});
    }
    return fmt::format("[&] {{ {} return c10::SymInt(int64_t({}.value)); }}()", fixed, expr_(e).at(Binding::Atom));
  }

  std::string symbolic_list(const std::vector<ir::Expr>& dimensions) {
    std::vector<std::string> values;
    values.reserve(dimensions.size());
    for (const ir::Expr& each : dimensions) values.push_back(symbolic(each));
    return fmt::format("{{{}}}", fmt::join(values, ", "));
  }
};

class OperatorWriter : FunctionWriter {
 public:
  explicit OperatorWriter(const Callee& callee) : FunctionWriter(callee) {}

  std::string text() {
    const std::string space = code_namespace(callee_.symbol);
    // Without a tensor, nothing would choose the fake implementation.
    const bool has_fake = !signature_.inputs.empty();
    out_.verbatim(kTorchIncludes);
    out_.line("namespace " + space + " {\n");
    write_function();
    if (has_fake) out_.verbatim("\n" + FakeWriter(callee_).text());
    out_.line("\n}  // namespace " + space + "\n");
    out_.open("TORCH_LIBRARY_FRAGMENT(kverify, library)");
    out_.line("library.def(" + string_literal(schema()) + ");");
    const auto implement = [&](const char* key, const char* function) {
      out_.line(fmt::format("library.impl(\"{}\", torch::dispatch(c10::DispatchKey::{}, &{}::{}));",
                            operator_name(callee_.symbol), key, space, function));
    };
    implement(has_fake ? "CUDA" : "CompositeExplicitAutograd", "kverify_operator");
    if (has_fake) implement("Meta", "kverify_fake");
    out_.close();
    return out_.text();
  }

 private:
  bool is_changed(ir::SymbolId tensor) const { return kernel_.symbols[tensor].direction == ir::Direction::InOut; }

  // A schema that does not parse ends the process that loads it.
  std::string schema_name(ir::SymbolId id) {
    return is_reserved_in_python(name(id)) ? expr_.names().fresh(name(id) + "_") : name(id);
  }

  std::string schema() {
    std::vector<std::string> parameters;
    for (const ir::SymbolId id : signature_.inputs) {
      parameters.push_back(
          fmt::format("Tensor{} {}", is_changed(id) ? fmt::format("(a{}!)", id) : "", schema_name(id)));
    }
    for (const ir::SymbolId id : signature_.asked) {
      const Type type = kernel_.symbols[id].type;
      parameters.push_back((type == Type::Bool ? "bool " : ir::is_float(type) ? "float " : "int ") + schema_name(id));
    }
    const std::vector<std::string> results(signature_.outputs.size(), "Tensor");
    return fmt::format("{}({}) -> {}", operator_name(callee_.symbol), fmt::join(parameters, ", "),
                       results.size() == 1 ? results[0] : fmt::format("({})", fmt::join(results, ", ")));
  }

  void write_function() {
    open_function("kverify_operator");
    for (const ir::SymbolId id : signature_.inputs) {
      require(fmt::format("{0}.is_cuda() && {0}.device() == {1}.device()", name(id), name(signature_.inputs[0])),
              "`" + kernel_.symbols[id].name + "` must be on a GPU, the same for all tensors");
      check_type(id);
    }
    out_.line("kv::inexact = false;");
    for (const ir::SymbolId id : signature_.asked) define_value(id);
    for (const Inference& each : signature_.inferred) infer(each);
    for (const ir::SymbolId id : signature_.inputs) check_layout(id);
    announce_changes();
    launch();
    close_function();
  }

  void infer(const Inference& inference) {
    Code value = {measured(inference.source, "")};
    if (!is_plain(inference)) {
      const Code difference = infix(ir::Op::Subtract, value, expr_(inference.offset));
      value = {"int64_t(" + infix(ir::Op::Divide, difference, expr_(inference.factor)).at(Binding::Atom) + ".value)"};
    }
    out_.line(fmt::format("const int64_t {} = {};", given(inference.symbol), value.text));
    define_value(inference.symbol);
  }

  void define_value(ir::SymbolId id) {
    const ir::Symbol& value = kernel_.symbols[id];
    if (ir::is_integer(value.type) && value.type != Type::I64) {
      const bool is_size = value.space == ir::Space::Size;
      const Integer low = is_size ? Integer(value.least_size()) : ir::lowest(value.type);
      const Integer high = is_size ? Integer(ir::kMaxSize) : std::min(ir::highest(value.type), ir::highest(Type::I64));
      require(fmt::format("kv::within({}, {}, {})", given(id), low.get_str(), high.get_str()),
              fmt::format("`{} <= {} <= {}` does not hold", low.get_str(), value.name, high.get_str()));
    }
    out_.line(definition(id, {given(id)}));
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
    for (const ir::SymbolId id : signature_.inputs) {
      if (!is_changed(id)) continue;
      require(fmt::format("!at::GradMode::is_enabled() || !{}.requires_grad()", name(id)),
              "`" + kernel_.symbols[id].name +
                  "` requires a gradient, but the operator changes it in place and has none; call it under "
                  "torch.no_grad()");
      out_.line(name(id) + ".unsafeGetTensorImpl()->bump_version();");
    }
  }

  void allocate_outputs(const std::string& device) {
    for (const ir::SymbolId id : signature_.outputs) {
      const ir::Symbol& buffer = kernel_.symbols[id];
      std::vector<std::string> layout = {checked_list(buffer, buffer.shape)};
      if (!buffer.strides.empty()) layout.push_back(checked_list(buffer, buffer.strides));
      layout.push_back(fmt::format("at::TensorOptions({}).dtype({})", device, torch_dtype(buffer.type)));
      out_.line(wrapped_call(
          fmt::format("at::Tensor {} = at::empty{}", name(id), buffer.strides.empty() ? "" : "_strided"), layout, ";"));
    }
  }

  // Gives the arguments that stand for it. PyTorch's allocator keeps the memory until the stream has used it.
  std::vector<std::string> allocate_workspace(const std::string& device, const std::vector<std::string>& values) {
    const std::string bytes = expr_.names().fresh("bytes"), tensor = expr_.names().fresh("workspace");
    out_.line(
        wrapped_call(fmt::format("const int64_t {} = {}_workspace", bytes, qualified(callee_.symbol)), values, ";"));
    out_.line(fmt::format("TORCH_CHECK({0} >= 0, \"{1}: \", {2}_error(int({0})));", bytes, callee_.symbol,
                          qualified(callee_.symbol)));
    const int64_t slack = program::kWorkspaceAlignment - 1;
    out_.line(fmt::format("const at::Tensor {} = at::empty({{{} + {}}}, at::TensorOptions({}).dtype(at::kByte));",
                          tensor, bytes, slack, device));
    return {
        fmt::format("reinterpret_cast<void*>((reinterpret_cast<uintptr_t>({0}.data_ptr()) + {1}) & ~uintptr_t({1}))",
                    tensor, slack),
        bytes};
  }

  std::string qualified(const std::string& function) const { return code_namespace(callee_.symbol) + "::" + function; }

  void enqueue(const std::string& function, std::vector<std::string> arguments) {
    const std::string status = expr_.names().fresh("status");
    arguments.emplace_back("c10::cuda::getCurrentCUDAStream().stream()");
    out_.line(wrapped_call(fmt::format("const int {} = {}", status, qualified(function)), arguments, ";"));
    out_.line(
        fmt::format("TORCH_CHECK({0} == 0, \"{1}: \", {2}_error({0}));", status, callee_.symbol, qualified(function)));
  }

  void launch() {
    const std::string device = expr_.names().fresh("device");
    out_.line(fmt::format("const at::Device {}{};", device,
                          signature_.inputs.empty() ? "(at::kCUDA, c10::cuda::current_device())"
                                                    : " = " + name(signature_.inputs[0]) + ".device()"));
    out_.line(fmt::format("const c10::cuda::CUDAGuard {}({});", expr_.names().fresh("guard"), device));
    allocate_outputs(device);
    std::vector<std::string> arguments, values;
    for (const ir::SymbolId id : callee_.parameters) {
      const ir::Symbol& each = kernel_.symbols[id];
      const bool is_buffer = each.space == ir::Space::Buffer;
      if (!is_buffer) values.push_back(name(id));
      arguments.push_back(is_buffer ? fmt::format("static_cast<{}*>({}.data_ptr())", type_name(each.type), name(id))
                                    : name(id));
    }
    if (callee_.checks_contents) enqueue(check_symbol(callee_.symbol), arguments);
    if (callee_.has_workspace) std::ranges::copy(allocate_workspace(device, values), std::back_inserter(arguments));
    enqueue(callee_.symbol, arguments);
  }
};

}  // namespace

std::string operator_name(const std::string& launcher) {
  // torch.ops.kverify.name is the namespace's own.
  return is_reserved_in_python(launcher) || launcher == "name" ? launcher + "_" : launcher;
}

std::string operator_source(const checker::Accepted& accepted, const Options& options, bool checks_contents) {
  const ir::Kernel& kernel = accepted.kernel();
  const Callee callee = {kernel, launcher_symbol(kernel.name, options), launcher_parameters(kernel), false,
                         checks_contents};
  return OperatorWriter(callee).text();
}

std::string operator_source(const program::Accepted& accepted, const Options& options, bool checks_contents) {
  const program::Program& program = accepted.program();
  const Callee callee = {program.frame, launcher_symbol(program.frame.name, options), launcher_parameters(program),
                         true, checks_contents};
  return OperatorWriter(callee).text();
}

}  // namespace kv::cuda
