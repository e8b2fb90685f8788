#include "driver/batch/inputs.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "base/io/terminal.hpp"
#include "driver/batch/search.hpp"
#include "driver/batch/survey.hpp"
#include "driver/pipeline/findings.hpp"

namespace kv::batch {
namespace {

// A search that overruns --timeout by this much is not looking at the clock, and is killed.
constexpr double kGraceSeconds = 0.5;

// Of one file in one configuration.
struct Loaded {
  std::vector<Diagnostic> errors;
  std::vector<Task> tasks;
};

// Its kernels are not known, so the file stands for them.
KernelResult past_limit(const std::string& path, const frontend::Options& configuration, Cause limit) {
  ir::Kernel stand_in{.name = SourceFile{path}.name(), .target = configuration.target};
  for (const auto& [name, value] : configuration.settings) stand_in.settings.push_back({name, value});
  KernelResult result = pipeline::describe(stand_in);
  result.contract.clear();
  result.findings = {pipeline::not_loaded(stand_in.name, limit)};
  return result;
}

// Merges the configurations, in their order.
void merge(Input& input, std::span<Loaded> loaded, const std::vector<frontend::Options>& configurations) {
  std::vector<Diagnostic>& errors = input.file.errors;
  std::set<const char*> earlier;
  for (size_t index = 0; index < loaded.size(); ++index) {
    for (Diagnostic& error : loaded[index].errors) {
      const auto same = [&](const Diagnostic& other) {
        return other.message == error.message && other.span() == error.span();
      };
      auto known = std::ranges::find_if(errors, same);
      if (known == errors.end()) known = errors.insert(known, std::move(error));
      if (configurations.size() > 1) known->notes.push_back(configuration_note(configurations[index]));
    }
    // A kernel that lacks a name of --set comes out the same in several configurations.
    std::set<const char*> added;
    for (Task& task : loaded[index].tasks) {
      if (earlier.contains(task.subject.data())) continue;
      if (!task.subject.empty()) added.insert(task.subject.data());
      input.tasks.push_back(std::move(task));
    }
    earlier.merge(added);
  }
  for (Diagnostic& error : errors) {
    if (error.notes.size() == configurations.size()) error.notes.clear();
  }
}

class Loader {
 public:
  Loader(const Request& request, Shelf& shelf, io::Outputs& outputs)
      : request_(request), shelf_(shelf), outputs_(outputs), found_(find_files(request.paths, request.excluded)) {
    for (FoundFile& each : found_.files) {
      outputs.reads(each.file.path);
      inputs_.push_back({std::move(each.file)});
    }
    const auto is_cuda = [](const Input& input) { return cuda_import::is_cuda(input.file.path); };
    if (!(request.cuda.grid.empty() && request.cuda.block.empty()) && std::ranges::none_of(inputs_, is_cuda)) {
      throw UsageError("--grid and --block are for .cu files; a .kv kernel states its own launch");
    }
  }

  std::vector<Input> load() && {
    survey_all();
    drop_repeating_links();
    std::erase_if(found_.passed_over, [&](const PassedOver& each) {
      return each.reason == PassedOver::Reason::Header && outputs_.is_input(each.path);
    });
    std::ranges::sort(found_.passed_over);
    FileResult whole{.errors = run_errors(), .passed_over = std::move(found_.passed_over)};
    if (!whole.errors.empty() || !whole.passed_over.empty()) inputs_.push_back({std::move(whole)});
    return std::move(inputs_);
  }

 private:
  void survey_all() {
    const std::vector<frontend::Options>& configurations = request_.configurations;
    const size_t count = configurations.size();
    std::vector<Loaded> loaded(inputs_.size() * count);
    io::ProgressBar progress("Reading", loaded.size());
    const auto work = [&](size_t job) {
      const FileResult& file = inputs_[job / count].file;
      return encode(file.errors.empty() ? survey(file.path, configurations[job % count], request_.cuda) : Survey());
    };
    const auto finish = [&](size_t job, const JobEnd& end) {
      loaded[job] = receive(inputs_[job / count], configurations[job % count], end);
      progress.advance(1, inputs_[job / count].file.path);
    };
    run_in_workers({loaded.size(), work, finish, [&] { progress.advance(0); }}, worker_limits(request_));
    for (size_t index = 0; index < inputs_.size(); ++index) {
      merge(inputs_[index], std::span(loaded).subspan(index * count, count), configurations);
    }
  }

  Loaded receive(Input& input, const frontend::Options& configuration, const JobEnd& end) {
    if (end.kind == JobEnd::Kind::Failed) return {.errors = {internal_error("loading failed: " + end.text)}};
    if (end.kind != JobEnd::Kind::Finished) {
      const Cause limit = end.kind == JobEnd::Kind::OutOfTime ? Cause::Timeout : Cause::Memory;
      is_incomplete_ = true;
      return {.tasks = {{past_limit(input.file.path, configuration, limit), &configuration}}};
    }
    Survey surveyed = decode_survey(end.text);
    for (const std::string& path : surveyed.files_read) outputs_.reads(path);
    if (surveyed.sources.size() > input.file.sources.size()) input.file.sources = std::move(surveyed.sources);
    input.is_stale = input.is_stale || surveyed.is_stale;
    settings_used_.merge(surveyed.settings_used);
    Loaded loaded{.errors = std::move(surveyed.errors)};
    for (Survey::Entry& entry : surveyed.entries) {
      loaded.tasks.push_back({std::move(entry.outline), &configuration, shelf_.keep(entry.subject)});
    }
    return loaded;
  }

  // A link in another folder counts by itself only if its imports give it other kernels.
  void drop_repeating_links() {
    const auto same_task = [](const Task& one, const Task& other) {
      return !one.subject.empty() && one.subject.data() == other.subject.data();
    };
    std::vector<Input> all = std::exchange(inputs_, {});
    size_t first = 0;  // of the inputs that are the same file as the present one
    for (size_t index = 0; index < all.size(); ++index) {
      if (index > 0 && found_.files[index].canonical != found_.files[index - 1].canonical) first = inputs_.size();
      Input& input = all[index];
      const auto repeats = [&](const Input& other) {
        return input.file.errors.empty() && std::ranges::equal(input.tasks, other.tasks, same_task);
      };
      if (std::ranges::any_of(std::span(inputs_).subspan(first), repeats)) {
        found_.passed_over.push_back({input.file.path, PassedOver::Reason::Link});
      } else {
        input.is_namesake = first < inputs_.size();
        inputs_.push_back(std::move(input));
      }
    }
  }

  std::vector<Diagnostic> run_errors() const {
    // A file with errors may well hold what seems to be missing.
    const auto has_errors = [](const Input& input) { return !input.file.errors.empty(); };
    if (is_incomplete_ || std::ranges::any_of(inputs_, has_errors)) return {};
    const frontend::Options& configuration = request_.configurations.front();
    if (std::ranges::all_of(inputs_, [](const Input& input) { return input.tasks.empty(); })) {
      if (configuration.only) return {to_diagnostic({"found no kernel named `" + *configuration.only + "`"})};
      return {
          to_diagnostic({"found no kernel", {}, inputs_.empty() ? "a folder is searched for .kv and .cu files" : ""})};
    }
    std::vector<Diagnostic> errors;
    for (const auto& [name, value] : configuration.settings) {
      if (!settings_used_.contains(name))
        errors.push_back(to_diagnostic({"--set: no kernel has a parameter `" + name + "`"}));
    }
    return errors;
  }

  const Request& request_;
  Shelf& shelf_;
  io::Outputs& outputs_;
  Found found_;
  std::vector<Input> inputs_;
  std::set<std::string> settings_used_;
  bool is_incomplete_ = false;  // loading passed a limit
};

}  // namespace

std::string configuration_note(const frontend::Options& configuration) {
  std::string text = "with";
  for (const auto& [name, value] : configuration.settings)
    text.append(" --set ").append(name).append("=").append(value);
  return text;
}

WorkerLimits worker_limits(const Request& request) {
  WorkerLimits limits{.processes = request.jobs, .megabytes = request.megabytes};
  if (request.seconds) limits.seconds = *request.seconds + kGraceSeconds;
  return limits;
}

std::vector<Input> load_inputs(const Request& request, Shelf& shelf, io::Outputs& outputs) {
  return Loader(request, shelf, outputs).load();
}

}  // namespace kv::batch
