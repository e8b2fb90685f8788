#include <iostream>
#include <memory>

#include "backend/cuda/emit.hpp"
#include "backend/gpu/nvrtc.hpp"
#include "cli/commands.hpp"
#include "cli/common.hpp"
#include "events/graph.hpp"
#include "io/files.hpp"
#include "ir_text/listing.hpp"

namespace kv::cli {
namespace {

struct EmitArguments {
  std::string file;
  std::optional<std::string> output, form, symbol;
  KernelOptions kernel;
};

// Without --emit, the output's extension decides.
std::string chosen_form(const EmitArguments& arguments) {
  if (arguments.form) return *arguments.form;
  const std::filesystem::path extension = std::filesystem::path(arguments.output.value_or("")).extension();
  if (extension == ".h" || extension == ".hpp") return "header";
  return extension == ".ptx" ? "ptx" : "cuda";
}

std::string compiled_text(const EmitArguments& arguments, const std::string& form, const LoadedKernel& loaded) {
  if (arguments.symbol == "") throw UsageError("--name is empty");
  const cuda::Options options = {.symbol = arguments.symbol.value_or("")};
  const std::string symbol = cuda::launcher_symbol(loaded.kernel.name, options);
  const checker::Accepted accepted = require_proof(loaded);
  if (!arguments.symbol && symbol != loaded.kernel.name) {
    std::cerr << "note: `" << loaded.kernel.name << "` is reserved in C, C++ or CUDA, so the launcher is `" << symbol
              << "`; --name chooses another name\n";
  }
  if (form == "header") return cuda::header(accepted, options);
  if (form == "torch") return cuda::torch_source(accepted, options);
  return form == "ptx" ? gpu::ptx(accepted, options) : cuda::source(accepted, options);
}

std::string emitted_text(const EmitArguments& arguments) {
  const std::string form = chosen_form(arguments);
  const LoadedKernel loaded = load_one_kernel(arguments.file, arguments.kernel);
  // These two cannot be run, and help most with a kernel that is not proved.
  if (form == "ir") return ir_text::listing(loaded.kernel);
  if (form == "events") return events::dot(loaded.kernel);
  try {
    return compiled_text(arguments, form, loaded);
  } catch (const cuda::InvalidSymbol& error) {
    throw UsageError(std::string("--name: ") + error.what());
  } catch (const gpu::Unavailable& error) {
    throw UsageError(std::string("--emit ptx: ") + error.what());
  }
}

ExitStatus emit(const EmitArguments& arguments) {
  const std::string output = arguments.output.value_or("-");
  if (std::error_code missing; std::filesystem::equivalent(output, arguments.file, missing)) {
    throw UsageError("the output would overwrite " + arguments.file);
  }
  const std::string text = emitted_text(arguments);
  output == "-" ? io::write_stdout(text) : io::write_file(output, text);
  return ExitStatus::Success;
}

}  // namespace

Command emit_command() {
  const auto arguments = std::make_shared<EmitArguments>();
  Command command = {"emit",
                     "Prove a kernel and compile it to CUDA",
                     {{"FILE", &arguments->file, "", "A kernel (.kv) or a certificate (.kcert)"},
                      {"-o,--output", &arguments->output, "FILE", "Where to write; by default, standard output"},
                      {"--emit",
                       &arguments->form,
                       "FORM",
                       "What to write; by default cuda, or what the output's extension says",
                       {"cuda", "header", "torch", "ptx", "ir", "events"}},
                      {"--name", &arguments->symbol, "SYMBOL", "The launcher's name; by default, the kernel's"}},
                     [arguments] { return emit(*arguments); }};
  arguments->kernel.add_to(command);
  return command;
}

}  // namespace kv::cli
