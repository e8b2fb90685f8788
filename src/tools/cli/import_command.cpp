#include <fmt/format.h>

#include <memory>

#include "base/io/files.hpp"
#include "base/io/seal.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/common.hpp"
#include "tools/cli/cuda_options.hpp"

namespace kv::cli {
namespace {

struct ImportArguments {
  std::string path;
  std::optional<std::string> output;
  KernelOptions kernel;
  CudaOptions cuda;
  bool force = false;
};

std::string with_comments(const cuda_import::Kernel& imported, const Sources& sources) {
  const ir::Span& span = imported.kernel.span;
  std::string file = std::filesystem::path(sources.at(span.file).path).filename();
  std::erase_if(file, [](unsigned char byte) { return byte < ' '; });
  std::string text =
      fmt::format("// From {}, line {}. Extents of the launch that were known are built in.\n", file, span.line);
  if (!imported.caveats.unsized.empty()) {
    text += fmt::format("// The extents of these are a draft:{}\n", imported.caveats.missing_clauses);
  }
  if (imported.caveats.has_arbitrary_values) {
    text += "// `arbitrary` stands for values that are not modelled: this kernel is for verifying, not for running.\n";
  }
  return text + imported.text;
}

ExitStatus run_import(const ImportArguments& arguments) {
  if (arguments.output && cuda_import::is_cuda(*arguments.output)) {
    throw UsageError(fmt::format("`{}` is named like a CUDA file, so nothing is written to it", *arguments.output));
  }
  const frontend::Options configuration = arguments.kernel.configuration();
  cuda_import::Options options = arguments.cuda.parsed();
  options.drafts_extents = true;
  io::Outputs outputs(arguments.force);
  outputs.reads(arguments.path);
  if (arguments.output) outputs.writes(*arguments.output);
  const cuda_import::Import result = cuda_import::import_file(arguments.path, configuration, options);
  for (const std::string& header : result.included) outputs.reads(header);
  for (const InputError& error : result.errors) print_diagnostic(to_diagnostic(error), arguments.path, result.sources);
  if (!result.errors.empty()) return ExitStatus::BadInput;
  if (result.kernels.empty()) {
    throw UsageError(fmt::format("`{}` has no kernel{}", arguments.path,
                                 configuration.only ? " named `" + *configuration.only + "`" : ""));
  }
  for (const auto& [name, value] : configuration.settings) {
    if (!result.settings_used.contains(name))
      throw UsageError(fmt::format("--set: no kernel has a parameter `{}`", name));
  }
  for (const Diagnostic& note : result.kernels.front().caveats.notes)
    print_diagnostic(note, arguments.path, result.sources);

  std::string text;
  ExitStatus status = ExitStatus::Success;
  for (const cuda_import::Kernel& kernel : result.kernels) {
    text += text.empty() ? "" : "\n";
    if (!kernel.text.empty()) {
      text += with_comments(kernel, result.sources);
      continue;
    }
    const Diagnostic& obstacle = *kernel.caveats.obstacle;
    print_diagnostic(obstacle, arguments.path, result.sources);
    text += fmt::format("// {}\n", obstacle.message.substr(0, obstacle.message.find_first_of("\r\n")));
    status = ExitStatus::Unknown;
  }
  text = io::sealed(std::move(text));
  arguments.output ? outputs.write(*arguments.output, text) : io::write_stdout(text);
  return status;
}

}  // namespace

Command import_command() {
  const auto arguments = std::make_shared<ImportArguments>();
  Command command{.name = "import",
                  .summary = "Translate the kernels of a CUDA file to the kernel language",
                  .options = {{"FILE", &arguments->path, "", "A .cu file"},
                              {"-o,--output", &arguments->output, "FILE", "Write to this file (default: print)"},
                              force_option(arguments->force)},
                  .run = [arguments] { return run_import(*arguments); }};
  arguments->kernel.add_to(command);
  arguments->cuda.add_to(command);
  return command;
}

}  // namespace kv::cli
