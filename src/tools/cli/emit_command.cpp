#include <iostream>
#include <memory>

#include "backend/cuda/contents_check.hpp"
#include "backend/cuda/manifest.hpp"
#include "backend/cuda/parameters.hpp"
#include "backend/cuda/program.hpp"
#include "backend/cuda/torch.hpp"
#include "backend/gpu/nvrtc.hpp"
#include "base/io/files.hpp"
#include "base/io/seal.hpp"
#include "driver/pipeline/pipeline.hpp"
#include "passes/contents/checking_kernel.hpp"
#include "passes/events/graph.hpp"
#include "passes/listing/listing.hpp"
#include "passes/specialise/specialise.hpp"
#include "prove/smt/script.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/launch_options.hpp"
#include "tools/cli/tuning.hpp"

namespace kv::cli {
namespace {

struct EmitArguments {
  std::string file;
  std::optional<std::string> output, form, symbol, tuned;
  std::vector<std::string> sizes;
  KernelOptions kernel;
  bool force = false, checks_contents = false;
};

// Without --emit, the output's extension decides.
std::string chosen_form(const EmitArguments& arguments) {
  if (arguments.form) return *arguments.form;
  const std::string output = arguments.output.value_or("");
  if (io::has_ending(output, ".h") || io::has_ending(output, ".hpp")) return "header";
  if (io::has_ending(output, ".json")) return "launch";
  if (io::has_ending(output, ".smt2")) return "smt2";
  return io::has_ending(output, ".ptx") ? "ptx" : "cuda";
}

// With --tuned and --size applied.
LoadedKernel load_configured(const EmitArguments& arguments) {
  LoadedKernel loaded = load_kernel_or_program(arguments.file, arguments.kernel);
  programs::FixedSizes sizes;
  tune::Key wanted = tune::key_of(loaded.kernel, {});
  for (const auto& [name, text] : argument_texts(arguments.sizes)) {
    sizes[name] = parse_integer("--size " + name, text);
    wanted.sizes[name] = std::to_string(sizes[name]);
  }
  if (arguments.tuned) loaded = load_tuned(loaded, *arguments.tuned, wanted);
  if (sizes.empty()) return loaded;
  if (loaded.program) loaded.program = programs::specialised(std::move(*loaded.program), sizes);
  loaded.kernel = loaded.program ? loaded.program->frame : programs::specialised(std::move(loaded.kernel), sizes);
  loaded.certificate.reset();  // it proves another kernel
  return loaded;
}

contents::CheckingKernel checking_kernel_of(const checker::Accepted& accepted) {
  return contents::checking_kernel(accepted.kernel(), cuda::launcher_parameters(accepted.kernel()));
}

contents::CheckingKernel checking_kernel_of(const program::Accepted& accepted) {
  return contents::checking_kernel(accepted.program().frame, cuda::launcher_parameters(accepted.program()));
}

cuda::ContentsCheck proved_check(contents::CheckingKernel check) {
  pipeline::Outcome outcome = pipeline::try_to_prove(check.kernel);
  if (outcome.accepted) return {std::move(*outcome.accepted), std::move(check.failures)};
  std::cerr << "error: the kernel that checks the `requires` about contents is not proved\n"
               "  = help: without that check, those clauses are the caller's duty\n";
  throw Exit{ExitStatus::Unknown};
}

template <class Accepted>
std::string text_in_form(const Accepted& accepted, const ir::Kernel& interface, const std::string& form,
                         const cuda::Options& options, bool checks_contents) {
  if (form == "launch") return manifest::launch_document(accepted, options);
  std::string text = form == "header" ? cuda::header(accepted, options) : cuda::source(accepted, options);
  if (checks_contents) {
    const auto write = form == "header" ? cuda::check_header : cuda::check_source;
    text += write(proved_check(checking_kernel_of(accepted)), cuda::launcher_symbol(interface.name, options));
  }
  if (form == "torch") text += cuda::operator_source(accepted, options, checks_contents);
  return form == "ptx" ? gpu::ptx(text, interface.target) : text;
}

std::string compiled_text(const EmitArguments& arguments, const std::string& form, const LoadedKernel& loaded) {
  if (arguments.symbol == "") throw UsageError("--name is empty");
  const cuda::Options options = {.symbol = arguments.symbol.value_or("")};
  const std::string symbol = cuda::launcher_symbol(loaded.kernel.name, options);
  const auto text_of = [&](const auto& accepted) {
    return text_in_form(accepted, loaded.kernel, form, options, arguments.checks_contents);
  };
  std::string text = loaded.program ? text_of(require_program_proof(loaded)) : text_of(require_proof(loaded));
  if (!arguments.symbol && symbol != loaded.kernel.name) {
    std::cerr << "note: `" << loaded.kernel.name << "` is reserved in C, C++ or CUDA, so the launcher is `" << symbol
              << "`; --name chooses another name\n";
  }
  if (form == "torch" && cuda::operator_name(symbol) != symbol) {
    std::cerr << "note: Python cannot reach an operator named `" << symbol << "`, so it is `torch.ops.kverify."
              << cuda::operator_name(symbol) << "`\n";
  }
  return text;
}

std::string emitted_text(const EmitArguments& arguments, const std::string& form, const LoadedKernel& loaded) {
  // These two cannot be run, and help most with a kernel that is not proved.
  if (form == "ir") return loaded.program ? listing::listing(*loaded.program) : listing::listing(loaded.kernel);
  if (form == "events") {
    std::string graphs;
    for (const ir::Kernel& kernel : loaded.program ? loaded.program->kernels : std::vector{loaded.kernel})
      graphs += events::dot(kernel);
    return graphs;
  }
  if (form == "smt2") {
    return loaded.program ? smt::script(require_program_proof(loaded)) : smt::script(require_proof(loaded));
  }
  try {
    return compiled_text(arguments, form, loaded);
  } catch (const cuda::InvalidSymbol& error) {
    throw UsageError(std::string("--name: ") + error.what());
  } catch (const gpu::Unavailable& error) {
    throw UsageError(std::string("--emit ptx: ") + error.what());
  }
}

// Code is always sealed. A listing is sealed only where it could be taken for source text, and JSON and SMT-LIB cannot
// be.
bool takes_seal(const std::string& form, const std::string& output) {
  if (form == "cuda" || form == "header" || form == "torch" || form == "ptx") return true;
  return form != "launch" && form != "smt2" && io::is_named_like_source(output);
}

ExitStatus emit(const EmitArguments& arguments) {
  const std::string output = arguments.output.value_or("-"), form = chosen_form(arguments);
  if (arguments.checks_contents && form != "cuda" && form != "header" && form != "torch")
    throw UsageError("--check-contents goes with --emit cuda, header or torch");
  const LoadedKernel loaded = load_configured(arguments);
  io::Outputs outputs(arguments.force);
  declare_inputs(outputs, loaded);
  if (arguments.tuned) outputs.reads(*arguments.tuned);
  if (output != "-") outputs.writes(output);

  std::string text = emitted_text(arguments, form, loaded);
  if (takes_seal(form, output)) text = io::sealed(std::move(text));
  output == "-" ? io::write_stdout(text) : outputs.write(output, text);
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
                       {"cuda", "header", "torch", "ptx", "ir", "events", "launch", "smt2"}},
                      {"--size", &arguments->sizes, "NAME=N", "Fix a size; the launcher refuses any other value"},
                      {"--tuned", &arguments->tuned, "FILE", "Take the configuration that `tune` recorded"},
                      {"--check-contents", &arguments->checks_contents, "",
                       "Add a function that tests each `requires` about contents on the device"},
                      {"--name", &arguments->symbol, "SYMBOL", "The launcher's name; by default, the kernel's"}},
                     [arguments] { return emit(*arguments); }};
  command.options.push_back(force_option(arguments->force));
  arguments->kernel.add_to(command);
  return command;
}

}  // namespace kv::cli
