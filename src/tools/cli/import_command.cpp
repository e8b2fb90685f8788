#include <fmt/format.h>

#include <memory>
#include <utility>

#include "base/io/files.hpp"
#include "base/io/seal.hpp"
#include "language/imported/binding.hpp"
#include "passes/source/source.hpp"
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

// The host's launch, if it is the only one and the contract gives none.
const lifted::Launch* only_launch(const imported::Kernel& kernel) {
  const bool is_alone = kernel.lifted.launches.size() == 1 && kernel.lifted.unread_launches.empty();
  return is_alone && !imported::states_launch(kernel) ? kernel.lifted.launches.data() : nullptr;
}

std::string line_text(const ir::Span& span, const Sources& sources) {
  std::string file = sources.at(span.file).name();
  std::erase_if(file, [](unsigned char byte) { return byte < ' '; });
  return fmt::format("{}, line {}", file, span.line);
}

std::string with_comments(imported::Bound bound, const lifted::Launch* launch, const Sources& sources) {
  ir::Kernel& kernel = bound.kernel;
  std::string text =
      fmt::format("// From {}. Extents of the launch that were known are built in.\n", line_text(kernel.span, sources));
  if (launch != nullptr) text += fmt::format("// The launch is that of {}.\n", line_text(launch->site, sources));
  if (!bound.drafted_grid.empty()) text += "// The grid is a draft.\n";
  if (!bound.drafted_block.empty()) text += "// The block is a draft.\n";
  if (!bound.missing_clauses.empty()) text += "// The extents of these are a draft:" + bound.missing_clauses + "\n";
  if (bound.has_arbitrary_values) {
    text += "// Some values are not modelled: this kernel is for verifying, not for running.\n";
  }
  for (const ir::Setting& setting : std::exchange(kernel.settings, {})) kernel.name += "_" + setting.value;
  kernel.name = source::free_name(kernel.name);
  return text + source::text(kernel);
}

ExitStatus run_import(const ImportArguments& arguments) {
  if (arguments.output && imported::is_cuda(*arguments.output)) {
    throw UsageError(fmt::format("`{}` is named like a CUDA file, so nothing is written to it", *arguments.output));
  }
  const frontend::Options configuration = arguments.kernel.configuration();
  imported::Options options = arguments.cuda.parsed();
  options.drafts_extents = true;
  io::Outputs outputs(arguments.force);
  outputs.reads(arguments.path);
  if (arguments.output) outputs.writes(*arguments.output);
  const imported::Import result = imported::import_file(arguments.path, configuration, options);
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
  for (const Diagnostic& note : result.kernels.front().lifted.notes)
    print_diagnostic(note, arguments.path, result.sources);

  std::string text;
  ExitStatus status = ExitStatus::Success;
  for (const imported::Kernel& kernel : result.kernels) {
    text += text.empty() ? "" : "\n";
    const lifted::Launch* launch = only_launch(kernel);
    imported::Bound bound = imported::bind(kernel, {.launch = launch, .is_for_reading = true});
    if (const auto found = source::find_inexpressible(bound.kernel)) {
      bound.obstacle = imported::obstacle_at(
          found->span, fmt::format("`{}` cannot be written in the kernel language: line {} has {}", bound.kernel.name,
                                   found->span.line, found->construct));
      bound.obstacle->help = "`kverify verify` reads the CUDA file itself";
    }
    if (!bound.obstacle) {
      text += with_comments(bound, launch, result.sources);
      continue;
    }
    const Diagnostic& obstacle = *bound.obstacle;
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
