#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <thread>

#include "base/io/files.hpp"
#include "driver/tune/digest.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/launch_options.hpp"
#include "tools/cli/tuning.hpp"

namespace kv::cli {
namespace {

struct TuneArguments {
  std::string path, device = "auto";
  KernelOptions kernel;
  std::vector<std::string> sizes, scalars, inputs;
  bool force = false;
  std::optional<std::string> output;
  int64_t budget = 64;
  int64_t jobs = std::max(1U, std::thread::hardware_concurrency());
  double seconds = 30;
};

tune::Request tune_request(const TuneArguments& arguments, const LoadedKernel& loaded) {
  constexpr double kLongestProof = 86400;
  constexpr int64_t kMostProcesses = 256;
  if (loaded.certificate) throw UsageError("a certificate holds one configuration; tune the kernel's source");
  if (arguments.budget < 1) throw UsageError("--budget must be at least 1");
  if (arguments.jobs < 1) throw UsageError("--jobs must be at least 1");
  if (!(arguments.seconds > 0)) throw UsageError("--timeout must be above 0");
  KernelOptions options = arguments.kernel;
  options.kernel = loaded.kernel.name;
  tune::Request request{.path = arguments.path,
                        .configurations = options.configurations(),
                        .budget = static_cast<size_t>(arguments.budget),
                        .jobs = static_cast<size_t>(std::min(arguments.jobs, kMostProcesses)),
                        .seconds = std::min(arguments.seconds, kLongestProof)};
  request.arguments = argument_texts(arguments.sizes, arguments.scalars);
  for (const auto& [id, path] : buffer_files(loaded.kernel, "--in", arguments.inputs, ir::Direction::Out)) {
    request.inputs[loaded.kernel.symbols[id].name] = read_array(path);
  }
  return request;
}

// Before the work, so that a mistake in the file of records shows at once.
void check_output(const TuneArguments& arguments, const LoadedKernel& loaded, const tune::Request& request) {
  if (!arguments.output) return;
  io::Outputs outputs(arguments.force);
  declare_inputs(outputs, loaded);
  for (const auto& [name, array] : request.inputs) outputs.reads(array.origin);
  outputs.writes(*arguments.output);
  tune::records_to_keep(*arguments.output);
}

// Says which figures of the model rest on more than exact counts.
std::string basis_text(const tune::Ranking& ranking, bool has_inputs) {
  std::string text;
  const auto say = [&](tune::Basis basis, std::string_view line) {
    if (std::ranges::count(ranking.proved, basis, &tune::Candidate::basis) > 0) text += fmt::format("note: {}\n", line);
  };
  say(tune::Basis::Midpoints, "work that depends on data is taken midway between its bounds; --in has it counted");
  say(tune::Basis::PartOfGrid, "where a launch is too irregular to count in full, the first blocks stand for all");
  say(tune::Basis::Interpreted, has_inputs
                                    ? "the work was counted on the interpreter, with the files of --in and random data "
                                      "in any other buffer"
                                    : "the work was counted on the interpreter, with random data");
  return text;
}

std::string ranking_text(const tune::Ranking& ranking, const std::string& method, const tune::Request& request) {
  const auto label = [](const tune::Candidate& each) {
    return each.settings.empty() ? "the defaults" : tune::assignments_text(each.settings);
  };
  std::string text = fmt::format("{} proved, {} refused", ranking.proved.size(), ranking.refused.size());
  if (ranking.over_budget > 0)
    text += fmt::format(", {} not tried within --budget {}", ranking.over_budget, request.budget);
  text += "\n";
  size_t width = 0;
  for (const tune::Candidate& each : ranking.proved) width = std::max(width, label(each).size());
  if (!ranking.proved.empty()) text += "\n" + method + ":\n";
  for (size_t i = 0; i < ranking.proved.size(); ++i) {
    const double figure = ranking.proved[i].figure, best = ranking.proved[0].figure;
    text +=
        fmt::format("{:>4}  {:<{}}  {:>6.2f}x", i + 1, label(ranking.proved[i]), width, best > 0 ? figure / best : 1);
    text += ranking.key.device == tune::kModelDevice ? "\n" : fmt::format("  {:.4f} ms\n", figure);
  }
  text += basis_text(ranking, !request.inputs.empty());
  if (!ranking.refused.empty()) text += "\nrefused:\n";
  for (const tune::Candidate& each : ranking.refused) text += fmt::format("  {}: {}\n", label(each), each.refusal);
  return text;
}

tune::Record record_of(const tune::Request& request, const tune::Ranking& ranking) {
  tune::Record record{.key = ranking.key, .best = ranking.proved[0].settings, .figure = ranking.proved[0].figure};
  for (const frontend::Options& configuration : request.configurations) {
    for (const auto& [name, value] : configuration.settings) {
      std::vector<std::string>& values = record.candidates[name];
      if (std::ranges::count(values, value) == 0) values.push_back(value);
    }
  }
  return record;
}

ExitStatus run_tune(const TuneArguments& arguments) {
  const LoadedKernel loaded =
      load_kernel_or_program(arguments.path, {arguments.kernel.kernel, {}, arguments.kernel.arch});
  tune::Request request = tune_request(arguments, loaded);
  check_output(arguments, loaded, request);
  const bool insists = arguments.device == "gpu";
  const std::string obstacle = arguments.device == "model"
                                   ? ""
                                   : tune::gpu_obstacle(insists ? std::nullopt : std::optional(loaded.kernel.target));
  if (insists && !obstacle.empty()) throw UsageError("--device gpu: " + obstacle);
  request.by_model = arguments.device == "model" || !obstacle.empty();

  tune::Ranking ranking = tune::prove_candidates(request);
  ranking.key.digest = tune::source_digest(loaded.sources, loaded.kernel.name);
  std::string method = "ranked by the cost model, which predicts no time";
  if (!obstacle.empty()) method += " (" + obstacle + ")";
  if (!request.by_model && !ranking.proved.empty()) {
    const gpu::Device device;
    tune::rank_by_time(request, device, ranking);
    method = "ranked by measured time on " + device.name();
  }
  const std::string sizes = tune::assignments_text(request.inputs.empty() ? request.arguments : ranking.key.sizes);
  io::write_stdout(fmt::format("{}{}{} for {}: {}", loaded.kernel.name, sizes.empty() ? "" : " at ", sizes,
                               loaded.kernel.target.name, ranking_text(ranking, method, request)));

  const auto ended = [&](ExitStatus status) {
    return std::ranges::count(ranking.refused, status, &tune::Candidate::status) > 0;
  };
  if (!ranking.proved.empty() && arguments.output) {
    tune::save_record(*arguments.output, record_of(request, ranking));
    io::write_stdout(
        fmt::format("\nrecorded the best in {0}; `emit` and `run` take it with --tuned {0}\n", *arguments.output));
  }
  if (ended(ExitStatus::Internal)) return ExitStatus::Internal;
  if (!ranking.proved.empty()) return ExitStatus::Success;
  return ended(ExitStatus::Refuted)   ? ExitStatus::Refuted
         : ended(ExitStatus::Unknown) ? ExitStatus::Unknown
                                      : ExitStatus::BadInput;
}

}  // namespace

Command tune_command() {
  const auto arguments = std::make_shared<TuneArguments>();
  Command command = {
      .name = "tune",
      .summary = "Prove each combination of the --set lists, and rank them",
      .options =
          {
              {"FILE", &arguments->path, "", "A .kv file"},
              {"--size", &arguments->sizes, "NAME=VALUE", "A size to tune for"},
              {"--arg", &arguments->scalars, "NAME=VALUE", "A scalar to tune for"},
              {"--in", &arguments->inputs, "BUFFER=FILE", "Typical contents of a buffer"},
              {"-o,--output", &arguments->output, "FILE", "Add the best configuration to this file of records"},
              {"--device", &arguments->device, "DEVICE", "What ranks the candidates", {"auto", "gpu", "model"}},
              {"--budget", &arguments->budget, "N", "The most candidates to prove"},
              {"--timeout", &arguments->seconds, "SECONDS", "Refuse a candidate whose proof or count takes longer"},
              {"-j,--jobs", &arguments->jobs, "N", "Candidates to prove at once"},
              force_option(arguments->force),
          },
      .run = [arguments] { return run_tune(*arguments); }};
  arguments->kernel.add_to(command);
  return command;
}

}  // namespace kv::cli
