#include <fmt/core.h>

#include <iostream>
#include <memory>
#include <new>
#include <utility>

#include "backend/cuda/parameters.hpp"
#include "base/io/files.hpp"
#include "execute/run/compare.hpp"
#include "execute/run/npy.hpp"
#include "execute/run/proved.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/launch_options.hpp"
#include "tools/cli/tuning.hpp"
#include "tools/cli/unproved_run.hpp"

namespace kv::cli {
namespace {

constexpr int64_t kStepsOfAnUnprovedRun = 1'000'000'000;

struct RunArguments {
  std::string file, device = "auto";
  std::vector<std::string> inputs, outputs, expected, sizes, scalars;
  std::optional<std::string> tuned;
  bool random = false, force = false, unproved = false;
  int64_t seed = 0;
  std::optional<int64_t> steps;
  run::Tolerance tolerance;
  KernelOptions kernel;

  std::string place() const { return unproved ? "cpu" : device; }
};

struct Files {
  std::map<ir::SymbolId, std::string> inputs, outputs, expected;
};

Files files_of(const ir::Kernel& kernel, const RunArguments& arguments) {
  return {buffer_files(kernel, "--in", arguments.inputs, ir::Direction::Out),
          buffer_files(kernel, "--out", arguments.outputs, ir::Direction::In),
          buffer_files(kernel, "--expect", arguments.expected, ir::Direction::In)};
}

run::Request read_request(const ir::Kernel& kernel, const RunArguments& arguments) {
  run::Request request{run::parse_arguments(kernel, argument_texts(arguments.sizes, arguments.scalars))};
  const Files files = files_of(kernel, arguments);
  for (const auto& [id, path] : files.inputs) request.inputs[id] = read_array(path);
  for (const auto& [id, path] : files.expected) request.expected[id] = read_array(path);
  if (arguments.random) request.seed = arguments.seed;
  return request;
}

// Before the proof and the run, so that their work is not lost to a slip in a path.
io::Outputs declare_files(const LoadedKernel& loaded, const RunArguments& arguments) {
  const Files files = files_of(loaded.kernel, arguments);
  io::Outputs outputs(arguments.force);
  declare_inputs(outputs, loaded);
  if (arguments.tuned) outputs.reads(*arguments.tuned);
  for (const auto& [id, path] : files.inputs) {
    const bool is_updated = files.outputs.contains(id) && io::same_file(path, files.outputs.at(id));
    if (!is_updated) outputs.reads(path);
  }
  for (const auto& [id, path] : files.expected) outputs.reads(path);
  for (const auto& [id, path] : files.outputs) outputs.writes(path);

  if (!loaded.program) return outputs;
  // They live in the workspace, where a later one may overwrite them.
  for (const auto& [id, region] : loaded.program->regions) {
    if (!files.outputs.contains(id) && !files.expected.contains(id)) continue;
    throw UsageError("`" + loaded.kernel.symbols[id].name + "` is a temporary; make it an `out` parameter to see it");
  }
  return outputs;
}

// Empty if the run will not use a GPU.
std::string gpu_name(const std::string& wanted) try {
  return wanted == "cpu" ? "" : gpu::Device().name();
} catch (const gpu::Unavailable&) {
  return "";
}

LoadedKernel configured(const LoadedKernel& loaded, const RunArguments& arguments) {
  if (!arguments.tuned) return loaded;
  tune::Key wanted =
      tune::key_of(loaded.kernel, tune::settled_arguments(loaded.kernel, read_request(loaded.kernel, arguments)));
  wanted.device = gpu_name(arguments.place());
  return load_tuned(loaded, *arguments.tuned, wanted);
}

template <class Accepted>
std::optional<run::Proved> runnable(const std::optional<Accepted>& accepted) {
  return accepted ? std::optional(run::Proved(*accepted)) : std::nullopt;
}

// Nothing if the verdict is unknown and --unproved allows that.
std::optional<run::Proved> proof_to_run(const LoadedKernel& loaded, const RunArguments& arguments) try {
  if (!arguments.unproved)
    return loaded.program ? run::Proved(require_program_proof(loaded)) : run::Proved(require_proof(loaded));
  return loaded.program ? runnable(program_proof_unless_unknown(loaded)) : runnable(proof_unless_unknown(loaded));
} catch (const Exit& refusal) {
  if (refusal.status == ExitStatus::Unknown) {
    std::cerr << "help: `--device cpu --unproved` runs it on the interpreter, which checks every access\n";
  } else if (refusal.status == ExitStatus::Refuted && arguments.unproved) {
    std::cerr << "note: --unproved runs only what is neither proved nor refuted\n";
  }
  throw;
}

void check_options(const RunArguments& arguments) {
  for (const std::optional<double>& limit : {arguments.tolerance.relative, arguments.tolerance.absolute}) {
    if (limit && !(*limit >= 0)) throw UsageError("--rtol and --atol must be at least 0");
  }
  if (arguments.unproved && arguments.device == "gpu") {
    throw UsageError("--unproved needs --device cpu: only a proved kernel runs on a GPU");
  }
  if (arguments.steps && !arguments.unproved) throw UsageError("--steps needs --unproved");
  if (arguments.steps && *arguments.steps < 1) throw UsageError("--steps must be at least 1");
}

// Gives where it ran.
std::string execute(const LoadedKernel& loaded, const run::Proved& proved, run::Prepared& prepared,
                    const std::string& wanted) {
  std::string reason;
  if (wanted != "cpu") {
    try {
      const gpu::Device device;
      proved.run(prepared,
                 [&](const checker::Accepted& each, run::Prepared& one) { device.run(each, run::gpu_launch(one)); });
      return fmt::format("the GPU ({}, sm_{})", device.name(), device.version());
    } catch (const gpu::Unavailable& error) {
      if (wanted == "gpu") throw UsageError(std::string("--device gpu: ") + error.what());
      reason = std::string(", because ") + error.what();
    } catch (const gpu::OutOfMemory& error) {
      throw UsageError(error.what());
    } catch (const gpu::Failure& error) {
      std::cerr << "error: " << error.what() << "\n  = help: --device cpu runs the kernel without the GPU\n";
      throw Exit{ExitStatus::Internal};
    }
  }
  try {
    proved.run(prepared, run::run_on_cpu);
  } catch (const interpreter::Hang& hang) {
    report_hang(hang, loaded);
  }
  return "the CPU interpreter" + reason;
}

std::string arguments_text(const ir::Kernel& kernel, const interpreter::Launch& launch) {
  std::string text;
  for (const ir::SymbolId id : cuda::launcher_parameters(kernel)) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (symbol.space == ir::Space::Buffer) continue;
    text += fmt::format("{}{} = {}", text.empty() ? " with " : ", ", symbol.name,
                        interpreter::value_text(symbol.type, launch.arguments.at(id)));
  }
  return text;
}

ExitStatus run_kernel(const RunArguments& arguments) try {
  check_options(arguments);
  const LoadedKernel given = load_kernel_or_program(arguments.file, arguments.kernel);
  const io::Outputs outputs = declare_files(given, arguments);
  const LoadedKernel loaded = configured(given, arguments);
  const std::optional<run::Proved> proved = proof_to_run(loaded, arguments);
  const ir::Kernel& kernel = proved ? proved->interface() : loaded.kernel;
  if (!proved) {
    std::cerr << fmt::format(
        "warning: `{}` is not proved, and `kverify verify` says why. The interpreter checks this "
        "one launch for faults, but not against `ensures`\n",
        kernel.name);
  }
  const auto saved = files_of(kernel, arguments).outputs;
  run::Request request = read_request(kernel, arguments);
  // Preparing needs only the shapes of the references.
  const auto expected = std::exchange(request.expected, {});
  for (const auto& [id, named] : expected) request.expected[id] = named.without_contents();
  run::Prepared prepared = proved ? proved->prepare(std::move(request)) : prepare_unproved(loaded, std::move(request));
  for (const std::string& note : prepared.notes) std::cerr << "note: " << note << "\n";

  if (!proved) run_unproved(loaded, prepared, arguments.steps.value_or(kStepsOfAnUnprovedRun));
  const std::string place = proved ? execute(loaded, *proved, prepared, arguments.place())
                                   : "the CPU interpreter, with no fault in this launch; it is not proved";
  std::string report = fmt::format("ran {}{} on {}\n", kernel.name, arguments_text(kernel, prepared.launch), place);
  ExitStatus status = ExitStatus::Success;
  for (const auto& [id, shape] : prepared.geometry.buffers) {
    if (kernel.symbols[id].direction == ir::Direction::In) continue;
    const run::Array result = prepared.contents(kernel, id);
    prepared.launch.buffers.erase(id);  // makes room for saving and comparing
    report += fmt::format("  {}: {}\n", kernel.symbols[id].name, run::summary(result));
    if (saved.contains(id)) {
      outputs.write(saved.at(id), run::npy_bytes(result));
      report += fmt::format("    written to {}\n", saved.at(id));
    }
    if (!expected.contains(id)) continue;
    const run::Comparison comparison = run::compare(result, expected.at(id).array, arguments.tolerance);
    report += fmt::format("    {} {}: {}\n", comparison.agrees ? "matches" : "does not match", expected.at(id).origin,
                          comparison.text);
    if (!comparison.agrees) status = ExitStatus::Refuted;
  }
  io::write_stdout(report);
  return status;
} catch (const std::bad_alloc&) {
  throw UsageError("there is not enough memory for this launch");
}

}  // namespace

Command run_command() {
  const auto arguments = std::make_shared<RunArguments>();
  Command command = {
      "run",
      "Prove a kernel or program and run it on .npy files, on a GPU or the CPU",
      {{"FILE", &arguments->file, "", "A kernel (.kv) or a certificate (.kcert)"},
       {"--in", &arguments->inputs, "BUFFER=FILE", "The contents of an `in` or `inout` buffer"},
       {"--out", &arguments->outputs, "BUFFER=FILE", "Where to save an `out` or `inout` buffer"},
       {"--size", &arguments->sizes, "NAME=N", "A size that the inputs' shapes do not settle"},
       {"--arg", &arguments->scalars, "NAME=VALUE", "A scalar"},
       {"--random", &arguments->random, "", "Make up the inputs and float scalars that are not given"},
       {"--seed", &arguments->seed, "N", "The seed of --random"},
       {"--expect", &arguments->expected, "BUFFER=FILE", "Compare a result with a reference; status 1 if they differ"},
       {"--rtol", &arguments->tolerance.relative, "R",
        "The relative tolerance of --expect; the default suits the type"},
       {"--atol", &arguments->tolerance.absolute, "A", "The absolute one; by default it allows for sums that cancel"},
       {"--tuned", &arguments->tuned, "FILE", "Take the configuration that `tune` recorded for these sizes"},
       {"--device", &arguments->device, "DEVICE", "Where to run", {"auto", "gpu", "cpu"}},
       {"--unproved", &arguments->unproved, "",
        "Run it on the interpreter even if its verdict is unknown, and check every access"},
       {"--steps", &arguments->steps, "N", "With --unproved, give up after this many operations (default: 10^9)"},
       force_option(arguments->force)},
      [arguments] { return run_kernel(*arguments); }};
  arguments->kernel.add_to(command);
  return command;
}

}  // namespace kv::cli
