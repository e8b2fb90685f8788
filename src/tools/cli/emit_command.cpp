#include <iostream>
#include <memory>

#include "backend/cuda/manifest.hpp"
#include "backend/cuda/program.hpp"
#include "backend/gpu/nvrtc.hpp"
#include "base/io/files.hpp"
#include "passes/events/graph.hpp"
#include "passes/listing/listing.hpp"
#include "passes/specialise/specialise.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/tuning.hpp"

namespace kv::cli {
namespace {

struct EmitArguments {
  std::string file;
  std::optional<std::string> output, form, symbol, tuned;
  std::vector<std::string> sizes;
  KernelOptions kernel;
};

// Without --emit, the output's extension decides.
std::string chosen_form(const EmitArguments& arguments) {
  if (arguments.form) return *arguments.form;
  const std::filesystem::path extension = std::filesystem::path(arguments.output.value_or("")).extension();
  if (extension == ".h" || extension == ".hpp") return "header";
  if (extension == ".json") return "launch";
  return extension == ".ptx" ? "ptx" : "cuda";
}

// With --tuned and --size applied.
LoadedKernel load_configured(const EmitArguments& arguments) {
  LoadedKernel loaded = load_kernel_or_program(arguments.file, arguments.kernel);
  programs::FixedSizes sizes;
  tune::Key wanted = tune::key_of(loaded.kernel, {});
  for (const std::string& list : arguments.sizes) {
    for (const std::string& assignment : split_list(list)) {
      const auto [name, text] = split_assignment("--size", assignment);
      if (!sizes.emplace(name, parse_integer("--size " + name, text)).second)
        throw UsageError("`" + name + "` is given twice");
      wanted.sizes[name] = std::to_string(sizes[name]);
    }
  }
  if (arguments.tuned) loaded = load_tuned(loaded, *arguments.tuned, wanted);
  if (sizes.empty()) return loaded;
  if (loaded.program) loaded.program = programs::specialised(std::move(*loaded.program), sizes);
  loaded.kernel = loaded.program ? loaded.program->frame : programs::specialised(std::move(loaded.kernel), sizes);
  loaded.certificate.reset();  // it proves another kernel
  return loaded;
}

template <class Accepted>
std::string text_in_form(const Accepted& accepted, const ir::Target& target, const std::string& form,
                         const cuda::Options& options) {
  if (form == "header") return cuda::header(accepted, options);
  if (form == "launch") return manifest::launch_document(accepted, options);
  const std::string source = cuda::source(accepted, options);
  return form == "ptx" ? gpu::ptx(source, target) : source;
}

std::string compiled_text(const EmitArguments& arguments, const std::string& form, const LoadedKernel& loaded) {
  if (arguments.symbol == "") throw UsageError("--name is empty");
  const cuda::Options options = {.symbol = arguments.symbol.value_or("")};
  const std::string symbol = cuda::launcher_symbol(loaded.kernel.name, options);
  if (loaded.program && form == "torch") throw UsageError("--emit torch takes a kernel; choose one with --kernel");
  const ir::Target& target = loaded.kernel.target;
  std::string text = loaded.program    ? text_in_form(require_program_proof(loaded), target, form, options)
                     : form == "torch" ? cuda::torch_source(require_proof(loaded), options)
                                       : text_in_form(require_proof(loaded), target, form, options);
  if (!arguments.symbol && symbol != loaded.kernel.name) {
    std::cerr << "note: `" << loaded.kernel.name << "` is reserved in C, C++ or CUDA, so the launcher is `" << symbol
              << "`; --name chooses another name\n";
  }
  return text;
}

std::string emitted_text(const EmitArguments& arguments) {
  const std::string form = chosen_form(arguments);
  const LoadedKernel loaded = load_configured(arguments);
  // These two cannot be run, and help most with a kernel that is not proved.
  if (form == "ir") return loaded.program ? listing::listing(*loaded.program) : listing::listing(loaded.kernel);
  if (form == "events") {
    std::string graphs;
    for (const ir::Kernel& kernel : loaded.program ? loaded.program->kernels : std::vector{loaded.kernel})
      graphs += events::dot(kernel);
    return graphs;
  }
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
                     "Prove a kernel or program and compile it to CUDA",
                     {{"FILE", &arguments->file, "", "A kernel (.kv) or a certificate (.kcert)"},
                      {"-o,--output", &arguments->output, "FILE", "Where to write; by default, standard output"},
                      {"--emit",
                       &arguments->form,
                       "FORM",
                       "What to write; by default cuda, or what the output's extension says",
                       {"cuda", "header", "torch", "ptx", "ir", "events", "launch"}},
                      {"--size", &arguments->sizes, "NAME=N", "Fix a size; the launcher refuses any other value"},
                      {"--tuned", &arguments->tuned, "FILE", "Take the configuration that `tune` recorded"},
                      {"--name", &arguments->symbol, "SYMBOL", "The launcher's name; by default, the kernel's"}},
                     [arguments] { return emit(*arguments); }};
  arguments->kernel.add_to(command);
  return command;
}

}  // namespace kv::cli
