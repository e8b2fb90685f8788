#include <algorithm>
#include <memory>
#include <thread>

#include "base/io/files.hpp"
#include "base/io/terminal.hpp"
#include "driver/batch/batch.hpp"
#include "driver/pipeline/load.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/common.hpp"
#include "tools/cli/cuda_options.hpp"
#include "tools/report/report.hpp"

namespace kv::cli {
namespace {

constexpr double kLongestTimeout = 1e6;
constexpr int64_t kMostJobs = 512;

using Drawer = std::string (*)(const std::vector<FileResult>&);

const std::map<std::string, Drawer> kReportFormats = {{"text", report::text},     {"json", report::json},
                                                      {"sarif", report::sarif},   {"junit", report::junit},
                                                      {"github", report::github}, {"html", report::html}};

struct VerifyArguments {
  batch::Request request;
  KernelOptions kernel;
  CudaOptions cuda;
  std::string format = "text";
  std::vector<std::string> only, reports;
  std::optional<std::string> html, shard;
  std::optional<int64_t> jobs;
  bool quiet = false, no_fixes = false;
};

void parse_shard(const std::string& text, batch::Request& request) {
  const size_t slash = text.find('/');
  if (slash == std::string::npos) throw UsageError("--shard takes I/N, such as 1/4");
  const int64_t index = parse_integer("--shard", text.substr(0, slash));
  const int64_t count = parse_integer("--shard", text.substr(slash + 1));
  if (index < 1 || index > count) throw UsageError("--shard I/N needs 1 <= I <= N, not " + text);
  request.shard = index - 1;
  request.shards = count;
}

batch::Request verify_request(const VerifyArguments& arguments) {
  batch::Request request = arguments.request;
  request.configurations = arguments.kernel.configurations();
  request.only = parse_properties(arguments.only);
  request.cuda = arguments.cuda.parsed();
  request.cuda.only = request.only;
  if ((arguments.cuda.grid || arguments.cuda.block) && std::ranges::none_of(request.paths, cuda_import::is_cuda)) {
    throw UsageError("--grid and --block are for .cu files; a .kv kernel states its own launch");
  }
  request.fixes = !arguments.no_fixes;
  if (arguments.jobs && *arguments.jobs < 1) throw UsageError("--jobs must be at least 1");
  request.jobs = std::clamp<int64_t>(arguments.jobs.value_or(std::thread::hardware_concurrency()), 1, kMostJobs);
  if (arguments.shard) parse_shard(*arguments.shard, request);
  if (request.seconds && !(*request.seconds > 0)) throw UsageError("--timeout must be above 0");
  if (request.seconds > kLongestTimeout) request.seconds.reset();
  if (request.megabytes < 1) throw UsageError("--memory must be at least 1");
  return request;
}

// The files of --report and --html. A mistake in them shows before the work, not after it.
std::vector<std::pair<Drawer, std::filesystem::path>> report_files(const VerifyArguments& arguments) {
  std::vector<std::pair<Drawer, std::filesystem::path>> files;
  for (const std::string& report : arguments.reports) {
    const auto [format, path] = split_assignment("--report", report);
    if (!kReportFormats.contains(format)) throw UsageError("--report: there is no format `" + format + "`");
    files.emplace_back(kReportFormats.at(format), path);
  }
  if (arguments.html) files.emplace_back(report::html, *arguments.html);
  for (const auto& [draw, path] : files) {
    if (pipeline::is_source(path) || pipeline::is_certificate(path) || cuda_import::is_cuda(path)) {
      throw UsageError("`" + path.string() + "` is named like a kernel's file, so no report is written to it");
    }
    std::error_code ignored;
    if (path.has_parent_path() && !std::filesystem::is_directory(path.parent_path(), ignored)) {
      throw UsageError("cannot write `" + path.string() + "`: its folder does not exist");
    }
  }
  return files;
}

ExitStatus run_verify(const VerifyArguments& arguments) {
  const batch::Request request = verify_request(arguments);
  const auto reports = report_files(arguments);
  const report::TextStyle style{.colour = io::wants_colour(stdout), .brief = arguments.quiet};
  const bool is_text = arguments.format == "text";

  batch::Listener listener;
  listener.on_error = [](const Diagnostic& error, const FileResult& file) {
    print_diagnostic(error, file.path, file.sources);
    std::fputc('\n', stderr);
  };
  if (is_text) {
    listener.on_kernel = [&](const KernelResult& kernel, const FileResult& file) {
      io::write_stdout(report::text(kernel, file, style));
    };
  }
  const std::vector<FileResult> files = batch::verify(request, listener);
  const Summary summary = summarise(files);
  io::write_stdout(is_text ? report::text(summary, style) : kReportFormats.at(arguments.format)(files));
  for (const auto& [draw, path] : reports) io::write_file(path, draw(files));
  return summary.status();
}

}  // namespace

Command verify_command() {
  const auto arguments = std::make_shared<VerifyArguments>();
  batch::Request& request = arguments->request;
  Command command{
      .name = "verify",
      .summary = "Prove kernels safe, or show a launch that is not",
      .options =
          {
              {"PATH", &request.paths, "", ".kv and .cu files, folders to search for .kv files, or certificates"},
              {"--format", &arguments->format, "FORMAT", "What to print", {"text", "json", "sarif", "junit", "github"}},
              {"--report", &arguments->reports, "FORMAT=FILE", "Also write the results to a file, in any format"},
              {"--html", &arguments->html, "FILE", "Also write a self-contained page with traces and pictures"},
              {"-q,--quiet", &arguments->quiet, "", "Leave out contracts and the threads' histories"},
              {"--cert-dir", &request.certificate_folder, "DIR", "Store certificates here, and reuse them"},
              {"--only", &arguments->only, "PROPERTY,...", "Check these properties and assume the rest"},
              {"--no-fixes", &arguments->no_fixes, "", "Do not search for fixes"},
              {"--barrier-notes", &request.barrier_notes, "", "Note the barriers that a proved kernel can do without"},
              {"-j,--jobs", &arguments->jobs, "N", "Kernels to verify at once (default: one a core)"},
              {"--shard", &arguments->shard, "I/N", "Verify part I of N, counting from 1"},
              {"--timeout", &request.seconds, "SECONDS", "Call a kernel unknown after this long"},
              {"--memory", &request.megabytes, "MB", "Call a kernel unknown past this much memory"},
          },
      .run = [arguments] { return run_verify(*arguments); }};
  arguments->kernel.add_to(command);
  arguments->cuda.add_to(command);
  return command;
}

}  // namespace kv::cli
