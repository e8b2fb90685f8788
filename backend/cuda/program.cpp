#include "backend/cuda/program.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backend/cuda/launcher.hpp"
#include "backend/cuda/limits.hpp"
#include "checker/ir/text.hpp"

namespace kv::cuda {
namespace {

using ir::SymbolId;
using program::Program;

// The parameter lists of SYMBOL_workspace() and of SYMBOL().
struct Signatures {
  Signatures(const Program& program, Names& names)
      : workspace(names.fresh("workspace")), capacity(names.fresh("workspace_bytes")), stream(names.fresh("stream")) {
    const std::vector<SymbolId> ids = launcher_parameters(program.frame);
    const std::vector<std::string> declarations = launcher_declarations(program.frame, names);
    for (size_t i = 0; i < ids.size(); ++i) {
      if (!program.regions.contains(ids[i])) launcher.push_back(declarations[i]);
      if (program.frame.symbols[ids[i]].space != ir::Space::Buffer) query.push_back(declarations[i]);
    }
    if (query.empty()) query.emplace_back("void");
    launcher.insert(launcher.end(), {"void* " + workspace, "int64_t " + capacity, "cudaStream_t " + stream});
  }

  std::string workspace, capacity, stream;
  std::vector<std::string> query, launcher;
};

class HostCode {
 public:
  HostCode(const Program& program, const Options& options, Helpers& helpers)
      : program_(program),
        options_(options),
        expr_(program.frame, Side::Host, helpers),
        admission_(expr_, out_),
        signatures_(program, expr_.names()) {}

  std::string text(const std::string& symbol) {
    out_.open(wrapped_call("extern \"C\" int64_t " + symbol + "_workspace", signatures_.query, ""));
    expr_.names().enter();
    admission_.check_contract({});
    out_.line("return int64_t(" + plan().back() + ".value);");
    expr_.names().leave();
    out_.close();
    out_.line();

    out_.open(wrapped_call("extern \"C\" int " + symbol, signatures_.launcher, ""));
    std::map<SymbolId, int64_t> alignments;
    for (const SymbolId id : launcher_parameters(program_)) {
      if (expr_.symbol(id).space == ir::Space::Buffer) alignments[id] = required_alignment(program_, id);
    }
    admission_.check_contract(alignments);
    place_temporaries(alignments);
    launches();
    out_.close();
    return out_.text() + "\n" + admission_.describer_text("extern \"C\" const char* " + symbol + "_error");
  }

 private:
  std::string define(const std::string& type, const std::string& wanted, const std::string& value) {
    std::string name = expr_.names().fresh(wanted);
    out_.line(fmt::format("const {} {} = {};", type, name, value));
    return name;
  }

  std::string temporary_bytes(const ir::Symbol& temporary) {
    const std::string limit = std::to_string(ir::kMaxBufferBytes);
    Code size = {fmt::format("kv::Exact({})", ir::bytes(temporary.type))};
    for (const ir::Expr& extent : temporary.shape) {
      admission_.require(
          call("kv::within", {expr_(extent), {"0"}, {limit}}),
          fmt::format("the extent `{}` of `{}` is not in 0..2^48", ir::text(program_.frame, extent), temporary.name));
      size = infix(ir::Op::Multiply, size, expr_(extent));
    }
    std::string name = define("kv::Exact", temporary.name + "_bytes", size.text);
    admission_.require(infix(ir::Op::LessEqual, {name}, {limit}),
                       "`" + temporary.name + "` spans more than 2^48 bytes");
    return name;
  }

  // Names for the offset of each region, and last for the size of the workspace.
  std::vector<std::string> plan() {
    std::vector<std::string> offsets = {define("kv::Exact", "offset", "0")};
    for (const std::vector<SymbolId>& region : workspace_layout(program_)) {
      std::string largest;
      for (const SymbolId id : region) {
        const std::string size = temporary_bytes(expr_.symbol(id));
        largest = largest.empty() ? size : fmt::format("kv::max({}, {})", largest, size);
      }
      offsets.push_back(define("kv::Exact", "offset",
                               fmt::format("{0} + kv::ceil_div({1}, {2}) * {2}", offsets.back(),
                                           largest.empty() ? "0" : largest, program::kWorkspaceAlignment)));
    }
    return offsets;
  }

  void place_temporaries(const std::map<SymbolId, int64_t>& buffers) {
    const std::vector<std::string> offsets = plan();
    const std::string memory =
        define("kv::Buffer", "workspace_memory", fmt::format("{{{}, {}}}", signatures_.workspace, offsets.back()));
    admission_.require(infix(ir::Op::LessEqual, {offsets.back()}, {signatures_.capacity}),
                       "the workspace is too small");
    admission_.require({memory + ".present()"}, "the workspace is a null pointer");
    admission_.require({fmt::format("{}.aligned({})", memory, program::kWorkspaceAlignment)},
                       fmt::format("the workspace is not aligned to {} bytes", program::kWorkspaceAlignment));
    for (const auto& [id, alignment] : buffers) {
      admission_.require({fmt::format("{}.apart({})", memory, admission_.memory(id))},
                         "the workspace overlaps `" + expr_.symbol(id).name + "`");
    }
    for (const auto& [id, region] : program_.regions) {
      out_.line(
          fmt::format("[[maybe_unused]] {0}* const {1} = reinterpret_cast<{0}*>(static_cast<char*>({2}) + "
                      "int64_t({3}.value));",
                      type_name(expr_.symbol(id).type), expr_.names()[id], signatures_.workspace, offsets[region]));
    }
  }

  // The proof shows that an integer fits its parameter.
  std::string argument(const ir::Symbol& parameter, const ir::Expr& value) {
    const std::string type = type_name(parameter.space == ir::Space::Size ? ir::Type::I64 : parameter.type);
    const std::string code = expr_(value).text;
    return define(type, parameter.name + "_argument",
                  value.type == ir::Type::Exact ? fmt::format("{}(kv::Exact({}).value)", type, code) : code);
  }

  void launches() {
    std::vector<std::vector<std::string>> arguments;
    out_.line();
    for (const program::Launch& launch : program_.launches) {
      const ir::Kernel& kernel = program_.kernels[launch.kernel];
      std::vector<std::string>& list = arguments.emplace_back();
      for (const SymbolId id : launcher_parameters(kernel)) {
        list.push_back(launch.buffers.contains(id) ? expr_.names()[launch.buffers.at(id)]
                                                   : argument(kernel.symbols[id], launch.values.at(id)));
      }
      list.push_back(signatures_.stream);
    }
    admission_.require({"true"}, "working out an argument takes more than 128 bits");
    for (size_t i = 0; i < arguments.size(); ++i) {
      const program::Launch& launch = program_.launches[i];
      const std::string callee = kernel_options(program_, launch.kernel, options_).symbol;
      const std::string status = expr_.names().fresh("status");
      out_.line();
      out_.line(wrapped_call(fmt::format("const int {} = ::{}::{}", status, code_namespace(callee), callee),
                             arguments[i], ";"));
      out_.line(fmt::format("if ({0} > 0) return {0};", status));
      admission_.require(infix(ir::Op::Equal, {status}, {"0"}),
                         fmt::format("`{}` refused launch {}", program_.kernels[launch.kernel].name, i + 1));
    }
    out_.line("return 0;");
  }

  const Program& program_;
  const Options& options_;
  Expressions expr_;
  Writer out_;
  Admission admission_;
  Signatures signatures_;
};

void write_program_banner(Writer& out, const Program& program, const std::string& symbol) {
  out.comment("Generated by kverify from the program " + program.frame.name + ". Edits void the proof.");
  out.line("//");
  out.comment("Proved safe under this contract:");
  for (const std::string& line : contract_lines(program)) out.comment("  " + line);
  out.line("//");
  out.comment(symbol + "_workspace() gives the bytes of device memory that the temporaries need.");
  out.comment(symbol +
              "() enqueues the launches, and neither allocates nor synchronises. It returns 0 or a cudaError_t.");
  out.comment("Both return a negative number if the contract is broken. " + symbol +
              "_error() gives the reason as text.");
  out.line("//");
  out.comment("The caller's duties, which are not checked; the workspace counts as a buffer that is written:");
  for (const std::string& duty : caller_duties(program.frame)) out.comment("  - " + duty);
  out.line();
}

}  // namespace

Options kernel_options(const Program& program, size_t index, const Options& options) {
  return {.symbol = fmt::format("{}{}", launcher_symbol(program.frame.name, options) + "_part", index),
          .exported = false};
}

std::vector<SymbolId> launcher_parameters(const Program& program) {
  std::vector<SymbolId> ids = launcher_parameters(program.frame);
  std::erase_if(ids, [&](SymbolId id) { return program.regions.contains(id); });
  return ids;
}

std::string source(const program::Accepted& accepted, const Options& options) {
  const Program& program = accepted.program();
  const std::string symbol = launcher_symbol(program.frame.name, options);
  Helpers helpers;
  const std::string host = HostCode(program, options, helpers).text(symbol);

  Writer out;
  write_program_banner(out, program, symbol);
  for (size_t i = 0; i < accepted.kernels().size(); ++i) {
    out.verbatim(source(accepted.kernels()[i], kernel_options(program, i, options)));
    out.line();
  }
  out.line("#ifndef __CUDACC_RTC__\n");
  out.verbatim(float_includes(helpers));
  out.line("namespace " + code_namespace(symbol) + " {\n");
  out.verbatim(helper_text(helpers));
  out.verbatim(contract_helper_text());
  out.line();
  out.verbatim(host);
  out.line("\n}  // namespace " + code_namespace(symbol) + "\n\n#endif");
  return out.text();
}

std::string header(const program::Accepted& accepted, const Options& options) {
  const Program& program = accepted.program();
  const std::string symbol = launcher_symbol(program.frame.name, options);
  std::ranges::for_each(program.kernels, check_limits);
  Names names(program.frame);
  const Signatures signatures(program, names);
  Writer out;
  write_program_banner(out, program, symbol);
  write_declarations(
      out, program.frame,
      {wrapped_call("int64_t " + symbol + "_workspace", signatures.query, ";"),
       wrapped_call("int " + symbol, signatures.launcher, ";"), "const char* " + symbol + "_error(int status);"});
  return out.text();
}

}  // namespace kv::cuda
