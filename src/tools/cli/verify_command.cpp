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
#include "tools/cli/fix_option.hpp"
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
  std::vector<std::string> kernels, only, reports;
  std::optional<std::string> html, shard;
  std::optional<int64_t> jobs;
  bool quiet = false, no_fixes = false, fix = false, force = false;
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
  if (request.paths.empty() && !request.database) throw UsageError("PATH is required; see `kverify verify --help`");
  if (request.updates_baseline && !request.baseline) throw UsageError("--update-baseline needs --baseline FILE");
  request.kernels = {arguments.kernels.begin(), arguments.kernels.end()};
  request.is_target_given = arguments.kernel.arch.has_value();
  request.configurations = arguments.kernel.configurations();
  request.only = parse_properties(arguments.only);
  request.cuda = arguments.cuda.parsed();
  request.cuda.only = request.only;
  if (std::ranges::count(request.excluded, "") > 0)
    throw UsageError("--exclude takes a pattern, and this one is empty");
  request.fixes = !arguments.no_fixes;
  if (arguments.fix && (arguments.no_fixes || request.updates_baseline)) {
    throw UsageError("--fix cannot go with --no-fixes or --update-baseline");
  }
  if (arguments.jobs && *arguments.jobs < 1) throw UsageError("--jobs must be at least 1");
  request.jobs = std::clamp<int64_t>(arguments.jobs.value_or(std::thread::hardware_concurrency()), 1, kMostJobs);
  if (arguments.shard) parse_shard(*arguments.shard, request);
  if (request.seconds && !(*request.seconds > 0)) throw UsageError("--timeout must be above 0");
  if (request.seconds > kLongestTimeout) request.seconds.reset();
  if (request.megabytes < 1) throw UsageError("--memory must be at least 1");
  return request;
}

// The files of --report and --html.
struct Reports {
  io::Outputs outputs;
  std::vector<std::pair<Drawer, std::filesystem::path>> files;
  std::optional<std::string> mistake;  // the first
};

void refuse_kernel_name(const std::filesystem::path& path, const std::string& what) {
  if (pipeline::is_source(path) || pipeline::is_certificate(path) || imported::is_cuda(path)) {
    throw UsageError("`" + path.string() + "` is named like a kernel's file, so no " + what + " is written to it");
  }
}

void declare_baseline(io::Outputs& outputs, const batch::Request& request) {
  if (!request.baseline) return;
  if (!request.updates_baseline) return outputs.reads(*request.baseline);
  refuse_kernel_name(*request.baseline, "baseline");
  outputs.updates(*request.baseline);
}

void add_report(Reports& reports, const std::string& format, const std::filesystem::path& path) {
  if (!kReportFormats.contains(format)) throw UsageError("--report: there is no format `" + format + "`");
  refuse_kernel_name(path, "report");
  reports.outputs.writes(path);
  reports.files.emplace_back(kReportFormats.at(format), path);
}

bool holds_report(const std::filesystem::path& path) try {
  constexpr uint64_t kLargestReport = uint64_t{1} << 30;
  return report::is_report(io::read_file(path, kLargestReport));
} catch (const UsageError&) {
  return false;
}

// This comes first, and goes on past a mistake, so that however the run fails no old report stands for it.
Reports open_reports(const VerifyArguments& arguments) {
  Reports reports{io::Outputs(arguments.force)};
  for (const std::string& path : arguments.request.paths) reports.outputs.reads(path);
  try {
    declare_baseline(reports.outputs, arguments.request);
  } catch (const UsageError& error) {
    reports.mistake = error.what();
  }
  std::vector<std::string> assignments = arguments.reports;
  if (arguments.html) assignments.push_back("html=" + *arguments.html);
  for (const std::string& assignment : assignments) {
    try {
      const auto [format, path] = split_assignment("--report", assignment);
      add_report(reports, format, path);
    } catch (const UsageError& error) {
      if (!reports.mistake) reports.mistake = error.what();
    }
  }
  reports.outputs.withdraw(holds_report);
  return reports;
}

ExitStatus run_verify(const VerifyArguments& arguments) {
  Reports reports = open_reports(arguments);
  if (reports.mistake) throw UsageError(*reports.mistake);
  const batch::Request request = verify_request(arguments);
  if (arguments.fix) make_fixes(request);
  const report::TextStyle style{.colour = io::wants_colour(stdout), .brief = arguments.quiet};
  const bool is_text = arguments.format == "text";

  batch::Listener listener;
  listener.on_error = [](const Diagnostic& error, const FileResult& file) {
    print_diagnostic(error, file.path, file.sources);
    std::fputc('\n', stderr);
  };
  listener.on_stale = note_stale;
  if (is_text) {
    listener.on_note = [&](const Diagnostic& note, const FileResult& file) {
      io::write_stdout(report::text(note, file, style) + "\n");
    };
    listener.on_kernel = [&](const KernelResult& kernel, const FileResult& file) {
      io::write_stdout(report::text(kernel, file, style));
    };
  }
  const std::vector<FileResult> files = batch::verify(request, listener, reports.outputs);
  const Summary summary = summarise(files);
  io::write_stdout(is_text ? report::ending(files, style) : kReportFormats.at(arguments.format)(files));
  for (const auto& [draw, path] : reports.files) reports.outputs.write(path, draw(files));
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
              {"PATH", &request.paths, "", ".kv and .cu files, folders to search for them, or certificates", {}, true},
              {"-p", &request.database, "PATH", "compile_commands.json or its folder, for the flags of .cu files"},
              {"--baseline", &request.baseline, "FILE", "Fail only on findings that this file does not list"},
              {"--update-baseline", &request.updates_baseline, "", "Write the findings of this run to the baseline"},
              {"--exclude", &request.excluded, "GLOB", "Pass over the files and folders that match"},
              {"--format", &arguments->format, "FORMAT", "What to print", {"text", "json", "sarif", "junit", "github"}},
              {"--report", &arguments->reports, "FORMAT=FILE", "Also write the results to a file, in any format"},
              {"--html", &arguments->html, "FILE", "Also write a self-contained page with traces and pictures"},
              force_option(arguments->force),
              {"-q,--quiet", &arguments->quiet, "", "Leave out contracts and the threads' histories"},
              {"--cert-dir", &request.certificate_folder, "DIR", "Store certificates here, and reuse them"},
              {"--only", &arguments->only, "PROPERTY,...", "Check these properties and assume the rest"},
              {"--fix", &arguments->fix, "", "Make the fixes that are found, then verify the edited files"},
              {"--no-fixes", &arguments->no_fixes, "", "Do not search for fixes"},
              {"--barrier-notes", &request.barrier_notes, "", "Note the barriers that a proved kernel can do without"},
              {"-j,--jobs", &arguments->jobs, "N", "Kernels to verify at once (default: one a core)"},
              {"--shard", &arguments->shard, "I/N", "Verify part I of N, counting from 1"},
              {"--timeout", &request.seconds, "SECONDS", "Call a kernel unknown after this long; also for loading"},
              {"--memory", &request.megabytes, "MB", "Call a kernel unknown past this much memory"},
          },
      .run = [arguments] { return run_verify(*arguments); },
      .abandon = [arguments] { open_reports(*arguments); }};
  arguments->kernel.add_to(command, &arguments->kernels);
  arguments->cuda.add_to(command);
  return command;
}

}  // namespace kv::cli
