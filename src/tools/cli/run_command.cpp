#include <fmt/core.h>

#include <iostream>
#include <memory>

#include "backend/cuda/parameters.hpp"
#include "base/io/files.hpp"
#include "execute/programs/schedule.hpp"
#include "execute/run/compare.hpp"
#include "execute/run/npy.hpp"
#include "execute/run/prepare.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/launch_options.hpp"
#include "tools/cli/tuning.hpp"

namespace kv::cli {
namespace {

struct RunArguments {
  std::string file, device = "auto";
  std::vector<std::string> inputs, outputs, expected, sizes, scalars;
  std::optional<std::string> tuned;
  bool random = false;
  int64_t seed = 0;
  run::Tolerance tolerance;
  KernelOptions kernel;
};

std::map<ir::SymbolId, run::NamedArray> read_arrays(const std::map<ir::SymbolId, std::string>& files) {
  std::map<ir::SymbolId, run::NamedArray> arrays;
  for (const auto& [id, path] : files) {
    const std::string bytes = io::read_file(path);
    try {
      arrays[id] = {path, run::parse_npy(bytes)};
    } catch (const UsageError& error) {
      throw UsageError("cannot read " + path + ": " + error.what());
    }
  }
  return arrays;
}

run::Request read_request(const ir::Kernel& kernel, const RunArguments& arguments) {
  run::Request request{run::parse_arguments(kernel, argument_texts(arguments.sizes, arguments.scalars))};
  request.inputs = read_arrays(buffer_files(kernel, "--in", arguments.inputs, ir::Direction::Out));
  request.expected = read_arrays(buffer_files(kernel, "--expect", arguments.expected, ir::Direction::In));
  if (arguments.random) request.seed = arguments.seed;
  return request;
}

// Before the run, so that its work is not lost to a slip in a path.
void check_destinations(const std::map<ir::SymbolId, std::string>& outputs) {
  std::set<std::filesystem::path> seen;
  for (const auto& [id, path] : outputs) {
    const std::filesystem::path whole = std::filesystem::absolute(path).lexically_normal();
    std::error_code unreadable;
    if (!is_directory(whole.parent_path(), unreadable)) throw UsageError("cannot write " + path + ": no such folder");
    if (is_directory(whole, unreadable)) throw UsageError("cannot write " + path + ": it is a folder");
    if (!seen.insert(whole).second) throw UsageError("two buffers would be written to " + path);
  }
}

// A proved kernel, or a proved program with its kernels.
struct Proved {
  std::vector<checker::Accepted> kernels;
  std::optional<program::Program> program;

  const ir::Kernel& interface() const { return program ? program->frame : kernels[0].kernel(); }

  // If `run_one` throws, the buffers stay as they were.
  void run(run::Prepared& prepared,
           const std::function<void(const checker::Accepted&, run::Prepared&)>& run_one) const {
    if (!program) return run_one(kernels[0], prepared);
    interpreter::Launch call = prepared.launch;
    programs::run_launches(*program, call, [&](size_t index, interpreter::Launch& step) {
      const interpreter::Admission admission =
          interpreter::admit(kernels[index].kernel(), step, {.check_contents = false});
      if (!admission.runnable()) throw std::logic_error("a launch of a proved program is not admitted");
      run::Prepared one{std::move(step), admission.geometry};
      run_one(kernels[index], one);
      step = std::move(one.launch);
    });
    prepared.launch = std::move(call);
  }
};

// Empty if the run will not use a GPU.
std::string gpu_name(const std::string& wanted) try {
  return wanted == "cpu" ? "" : gpu::Device().name();
} catch (const gpu::Unavailable&) {
  return "";
}

Proved load_and_prove(const RunArguments& arguments) {
  LoadedKernel loaded = load_kernel_or_program(arguments.file, arguments.kernel);
  if (arguments.tuned) {
    tune::Key wanted =
        tune::key_of(loaded.kernel, tune::settled_arguments(loaded.kernel, read_request(loaded.kernel, arguments)));
    wanted.device = gpu_name(arguments.device);
    loaded = load_tuned(loaded, *arguments.tuned, wanted);
  }
  if (!loaded.program) return {{require_proof(loaded)}};
  const program::Accepted accepted = require_program_proof(loaded);
  return {accepted.kernels(), accepted.program()};
}

// They live in the workspace, where a later one may overwrite them.
void hide_temporaries(const program::Program& program, const std::function<bool(ir::SymbolId)>& is_asked_for,
                      run::Prepared& prepared) {
  for (const auto& [id, region] : program.regions) {
    if (is_asked_for(id)) {
      throw UsageError("`" + program.frame.symbols[id].name + "` is a temporary; make it an `out` parameter to see it");
    }
    prepared.launch.buffers.erase(id);
    prepared.geometry.buffers.erase(id);
  }
}

// Gives where it ran.
std::string execute(const Proved& proved, run::Prepared& prepared, const std::string& wanted) {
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
    } catch (const gpu::Failure& error) {
      std::cerr << "error: " << error.what() << "\n  = help: --device cpu runs the kernel without the GPU\n";
      throw Exit{ExitStatus::Internal};
    }
  }
  proved.run(prepared, run::run_on_cpu);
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

ExitStatus run_kernel(const RunArguments& arguments) {
  for (const std::optional<double>& limit : {arguments.tolerance.relative, arguments.tolerance.absolute}) {
    if (limit && !(*limit >= 0)) throw UsageError("--rtol and --atol must be at least 0");
  }
  const Proved proved = load_and_prove(arguments);
  const ir::Kernel& kernel = proved.interface();
  const auto outputs = buffer_files(kernel, "--out", arguments.outputs, ir::Direction::In);
  check_destinations(outputs);
  run::Request request = read_request(kernel, arguments);
  const auto expected = request.expected;
  run::Prepared prepared = run::prepare(kernel, std::move(request));
  for (const std::string& note : prepared.notes) std::cerr << "note: " << note << "\n";
  if (proved.program) {
    hide_temporaries(
        *proved.program, [&](ir::SymbolId id) { return outputs.contains(id) || expected.contains(id); }, prepared);
  }

  const std::string place = execute(proved, prepared, arguments.device);
  std::string report = fmt::format("ran {}{} on {}\n", kernel.name, arguments_text(kernel, prepared.launch), place);
  ExitStatus status = ExitStatus::Success;
  for (const auto& [id, shape] : prepared.geometry.buffers) {
    if (kernel.symbols[id].direction == ir::Direction::In) continue;
    const run::Array result = prepared.contents(kernel, id);
    report += fmt::format("  {}: {}\n", kernel.symbols[id].name, run::summary(result));
    if (outputs.contains(id)) {
      io::write_file(outputs.at(id), run::npy_bytes(result));
      report += fmt::format("    written to {}\n", outputs.at(id));
    }
    if (!expected.contains(id)) continue;
    const run::Comparison comparison = run::compare(result, expected.at(id).array, arguments.tolerance);
    report += fmt::format("    {} {}: {}\n", comparison.agrees ? "matches" : "does not match", expected.at(id).origin,
                          comparison.text);
    if (!comparison.agrees) status = ExitStatus::Refuted;
  }
  io::write_stdout(report);
  return status;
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
       {"--atol", &arguments->tolerance.absolute, "A", "The absolute one; by default R times the mean magnitude"},
       {"--tuned", &arguments->tuned, "FILE", "Take the configuration that `tune` recorded for these sizes"},
       {"--device", &arguments->device, "DEVICE", "Where to run", {"auto", "gpu", "cpu"}}},
      [arguments] { return run_kernel(*arguments); }};
  arguments->kernel.add_to(command);
  return command;
}

}  // namespace kv::cli
