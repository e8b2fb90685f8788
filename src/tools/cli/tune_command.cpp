#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <thread>

#include "base/io/files.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/launch_options.hpp"
#include "tools/cli/tuning.hpp"

namespace kv::cli {
namespace {

struct TuneArguments {
  std::string path, device = "auto";
  KernelOptions kernel;
  std::vector<std::string> sizes, scalars;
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
  return request;
}

// Gives the line that says how the candidates are ranked.
std::string time_if_possible(const std::string& wanted, const tune::Request& request, tune::Ranking& ranking) {
  const char* by_model = "ranked by the cost model, which predicts no time";
  if (wanted == "model") return by_model;
  try {
    const gpu::Device device;
    tune::rank_by_time(request, device, ranking);
    return "ranked by measured time on " + device.name();
  } catch (const gpu::Unavailable& missing) {
    if (wanted == "gpu") throw UsageError(fmt::format("--device gpu: {}", missing.what()));
    return fmt::format("{} ({})", by_model, missing.what());
  }
}

std::string ranking_text(const tune::Ranking& ranking, const std::string& method, int64_t budget) {
  const auto label = [](const tune::Candidate& each) {
    return each.settings.empty() ? "the defaults" : tune::assignments_text(each.settings);
  };
  std::string text = fmt::format("{} proved, {} refused", ranking.proved.size(), ranking.refused.size());
  if (ranking.over_budget > 0) text += fmt::format(", {} not tried within --budget {}", ranking.over_budget, budget);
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
  const tune::Request request = tune_request(arguments, loaded);
  if (arguments.output) tune::records_to_keep(*arguments.output);  // a mistake in it shows before the work
  tune::Ranking ranking = tune::rank_by_model(request);
  ranking.key.digest = tuning_digest(loaded);
  const std::string method = ranking.proved.empty() ? "" : time_if_possible(arguments.device, request, ranking);
  const std::string sizes = tune::assignments_text(request.arguments);
  io::write_stdout(fmt::format("{}{}{} for {}: {}", loaded.kernel.name, sizes.empty() ? "" : " at ", sizes,
                               loaded.kernel.target.name, ranking_text(ranking, method, arguments.budget)));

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
              {"-o,--output", &arguments->output, "FILE", "Add the best configuration to this file of records"},
              {"--device", &arguments->device, "DEVICE", "What ranks the candidates", {"auto", "gpu", "model"}},
              {"--budget", &arguments->budget, "N", "The most candidates to prove"},
              {"--timeout", &arguments->seconds, "SECONDS", "Refuse a candidate whose proof takes longer"},
              {"-j,--jobs", &arguments->jobs, "N", "Candidates to prove at once"},
          },
      .run = [arguments] { return run_tune(*arguments); }};
  arguments->kernel.add_to(command);
  return command;
}

}  // namespace kv::cli
