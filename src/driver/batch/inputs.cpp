#include "driver/batch/inputs.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "base/io/terminal.hpp"
#include "driver/batch/compile_database.hpp"
#include "driver/batch/paths.hpp"
#include "driver/batch/search.hpp"
#include "driver/batch/survey.hpp"
#include "driver/pipeline/findings.hpp"

namespace kv::batch {
namespace {

// A search that overruns --timeout by this much is not looking at the clock, and is killed.
constexpr double kGraceSeconds = 0.5;

// One reading of a file, and what came of it.
struct Load {
  size_t input = 0;
  const CompileFlags* build = nullptr;
  const frontend::Options* configuration = nullptr;
  const std::string* kernel = nullptr;  // null for all
  std::string flags;                    // as Task::flags
  std::vector<std::string> files;       // the paths that its spans number
  std::vector<Diagnostic> errors;
  std::vector<Task> tasks;
};

const CompileFlags kNoFlags;

Diagnostic flags_note(std::string message) {
  return {.kind = Diagnostic::Kind::Note, .code = Cause::Import, .message = std::move(message)};
}

void renumber_file(ir::Span& span, const std::vector<int>& files) {
  if (static_cast<size_t>(span.file) < files.size()) span.file = files[span.file];
}

// Its kernels are not known, so the file stands for them.
KernelResult past_limit(const std::string& path, const frontend::Options& configuration, Cause limit) {
  ir::Kernel stand_in{.name = SourceFile{path}.name(), .target = configuration.target};
  for (const auto& [name, value] : configuration.settings) stand_in.settings.push_back({name, value});
  KernelResult result = pipeline::describe(stand_in);
  result.contract.clear();
  result.findings = {pipeline::not_loaded(stand_in.name, limit)};
  return result;
}

// Loads of one file may read other headers, or the same in another order. Gives the indices of a load's.
std::vector<int> add_sources(Sources& sources, const Load& load, std::map<std::string, SourceFile>& texts) {
  std::vector<int> indices;
  for (const std::string& path : load.files) {
    auto known = std::ranges::find(sources, path, &SourceFile::path);
    if (known == sources.end()) known = sources.insert(known, std::move(texts.at(path)));
    indices.push_back(static_cast<int>(known - sources.begin()));
  }
  return indices;
}

// Merges the loads of one file, in their order.
void merge(Input& input, std::span<Load> loads, std::map<std::string, SourceFile>& texts, bool names_configurations) {
  std::vector<Diagnostic>& errors = input.file.errors;
  std::vector<std::string> all_variants;
  const auto add_once = [](std::vector<std::string>& list, const std::string& item) {
    if (std::ranges::count(list, item) == 0) list.push_back(item);
  };
  // A kernel that lacks a name of --set, or that a flag does not touch, comes out the same in several loads.
  std::set<std::tuple<const char*, std::vector<int>, const frontend::Options*>> earlier;
  for (Load& load : loads) {
    const std::vector<int> files = add_sources(input.file.sources, load, texts);
    std::string variant = names_configurations ? configuration_note(*load.configuration) : "";
    if (!load.flags.empty()) variant += (variant.empty() ? "with " : " and ") + load.flags;
    add_once(all_variants, variant);
    for (Diagnostic& error : load.errors) {
      renumber_files(error, files);
      const auto same = [&](const Diagnostic& other) {
        return other.message == error.message && other.span() == error.span();
      };
      auto known = std::ranges::find_if(errors, same);
      if (known == errors.end()) known = errors.insert(known, std::move(error));
      if (!variant.empty()) add_once(known->notes, variant);
    }
    decltype(earlier) added;
    for (Task& task : load.tasks) {
      const std::tuple key(task.subject.data(), files, task.subject.empty() ? load.configuration : nullptr);
      if (earlier.contains(key)) continue;
      added.insert(key);
      task.files = files;
      task.flags = load.flags;
      input.tasks.push_back(std::move(task));
    }
    earlier.merge(added);
  }
  for (Diagnostic& error : errors) {
    if (error.notes == all_variants) error.notes.clear();
  }
}

class Loader {
 public:
  Loader(const Request& request, Shelf& shelf, io::Outputs& outputs)
      : request_(request), shelf_(shelf), outputs_(outputs) {
    if (request.database) database_ = read_database(*request.database, !request.is_target_given, outputs);
    found_ = find_files(request.paths, request.paths.empty() ? database_.cuda_files : std::vector<std::string>(),
                        request.excluded);
    for (FoundFile& each : found_.files) {
      outputs.reads(each.file.path);
      inputs_.push_back({std::move(each.file)});
    }
    const auto is_cuda = [](const Input& input) { return imported::is_cuda(input.file.path); };
    if (!(request.cuda.grid.empty() && request.cuda.block.empty()) && std::ranges::none_of(inputs_, is_cuda)) {
      throw UsageError("--grid and --block are for .cu files; a .kv kernel states its own launch");
    }
  }

  std::vector<Input> load() && {
    survey_all();
    drop_repeating_links();
    drop_idle_copies();
    std::erase_if(found_.passed_over, [&](const PassedOver& each) {
      return each.reason == PassedOver::Reason::Header && outputs_.is_input(each.path);
    });
    std::ranges::sort(found_.passed_over);
    FileResult whole{.errors = run_errors(), .passed_over = std::move(found_.passed_over)};
    if (request_.paths.empty()) {
      for (const std::string& path : std::set(database_.other_files.begin(), database_.other_files.end())) {
        whole.notes.push_back(
            flags_note("`" + path + "` is compiled as CUDA, but is not verified: only .cu and .cuh files are read"));
      }
    }
    if (!whole.errors.empty() || !whole.passed_over.empty() || !whole.notes.empty() || request_.baseline) {
      inputs_.push_back({std::move(whole)});
    }
    return std::move(inputs_);
  }

 private:
  // Also gives the file its notes.
  std::span<const CompileFlags> builds_of(FileResult& file) const {
    if (!request_.database || !imported::is_cuda(file.path)) return {&kNoFlags, 1};
    const auto command = database_.commands.find(resolved(file.path));
    if (command == database_.commands.end()) {
      file.notes.push_back(
          flags_note("the compilation database does not list this file, so it gets no flags from there"));
      return {&kNoFlags, 1};
    }
    for (const std::string& note : command->second.notes) file.notes.push_back(flags_note(note));
    return command->second.builds;
  }

  void plan_loads(size_t input, std::vector<Load>& loads) {
    if (!inputs_[input].file.errors.empty()) return;
    const std::span<const CompileFlags> builds = builds_of(inputs_[input].file);
    for (const CompileFlags& build : builds) {
      for (const frontend::Options& configuration : request_.configurations) {
        const Load load{input, &build, &configuration, nullptr,
                        builds.size() > 1 && build.refusal.empty() ? build.text() : ""};
        inputs_[input].targets.emplace(options_of(load).target.name);
        if (request_.kernels.empty()) loads.push_back(load);
        for (const std::string& kernel : request_.kernels) loads.emplace_back(load).kernel = &kernel;
      }
    }
  }

  static frontend::Options options_of(const Load& load) {
    frontend::Options options = *load.configuration;
    if (load.kernel) options.only = *load.kernel;
    if (load.build->target) options.target = *load.build->target;
    return options;
  }

  // Those of the command line prevail.
  imported::Options cuda_options_of(const Load& load) const {
    const CompileFlags& build = *load.build;
    imported::Options cuda = request_.cuda;
    cuda.include_folders.insert(cuda.include_folders.end(), build.include_folders.begin(), build.include_folders.end());
    cuda.definitions.insert(cuda.definitions.begin(), build.definitions.begin(), build.definitions.end());
    return cuda;
  }

  // Runs in a worker.
  Survey read(const Load& load) const {
    const CompileFlags& build = *load.build;
    if (!build.refusal.empty()) {
      return {.errors = {to_diagnostic({build.refusal, {}, "verify it without -p, or leave it out with --exclude"})}};
    }
    return survey(inputs_[load.input].file.path, options_of(load), cuda_options_of(load));
  }

  void survey_all() {
    std::vector<Load> loads;
    for (size_t index = 0; index < inputs_.size(); ++index) plan_loads(index, loads);
    std::vector<std::map<std::string, SourceFile>> texts(inputs_.size());
    io::ProgressBar progress("Reading", loads.size());
    const auto work = [&](size_t job) { return encode(read(loads[job])); };
    const auto finish = [&](size_t job, const JobEnd& end) {
      receive(loads[job], end, texts[loads[job].input]);
      progress.advance(1, inputs_[loads[job].input].file.path);
    };
    run_in_workers({loads.size(), work, finish, [&] { progress.advance(0); }}, worker_limits(request_));
    for (auto first = loads.begin(); first != loads.end();) {
      const size_t index = first->input;
      const auto last = std::find_if(first, loads.end(), [&](const Load& load) { return load.input != index; });
      merge(inputs_[index], {first, last}, texts[index], request_.configurations.size() > 1);
      first = last;
    }
  }

  void receive(Load& load, const JobEnd& end, std::map<std::string, SourceFile>& texts) {
    Input& input = inputs_[load.input];
    if (end.kind == JobEnd::Kind::Failed) return load.errors.push_back(internal_error("loading failed: " + end.text));
    if (end.kind != JobEnd::Kind::Finished) {
      const Cause limit = end.kind == JobEnd::Kind::OutOfTime ? Cause::Timeout : Cause::Memory;
      is_incomplete_ = true;
      return load.tasks.push_back({past_limit(input.file.path, options_of(load), limit), load.configuration});
    }
    Survey surveyed = decode_survey(end.text);
    for (const std::string& path : surveyed.files_read) outputs_.reads(path);
    for (SourceFile& source : surveyed.sources) {
      // A header has one name, through whichever folder it was reached.
      if (!load.files.empty() && imported::is_cuda(input.file.path)) source.path = tidied(source.path);
      SourceFile& kept = texts[load.files.emplace_back(source.path)];
      if (kept.text.empty()) kept = std::move(source);
    }
    input.is_stale = input.is_stale || surveyed.is_stale;
    settings_used_.merge(surveyed.settings_used);
    if (load.kernel && !surveyed.entries.empty()) kernels_found_.insert(*load.kernel);
    load.errors = std::move(surveyed.errors);
    for (Survey::Entry& entry : surveyed.entries) {
      load.tasks.push_back({std::move(entry.outline), load.configuration, shelf_.keep(entry.subject)});
      load.tasks.back().cuda = cuda_options_of(load);
      load.tasks.back().use = entry.use;
    }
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

  // Many files may include a header whose kernel only some of them launch.
  void drop_idle_copies() {
    const auto identity = [](const Input& input, const Task& task) {
      return std::tuple(entry_of(input.path_of(task)), task.outline.span.line, task.outline.title(), task.outline.arch);
    };
    std::map<std::invoke_result_t<decltype(identity), Input, Task>, const Input*> launchers;
    for (const Input& input : inputs_) {
      for (const Task& task : input.tasks) {
        if (task.use == HostUse::Launched) launchers.emplace(identity(input, task), &input);
      }
    }
    for (Input& input : inputs_) {
      std::erase_if(input.tasks, [&](const Task& task) {
        const auto launcher = task.use == HostUse::Idle ? launchers.find(identity(input, task)) : launchers.end();
        return launcher != launchers.end() && launcher->second != &input;
      });
    }
  }

  std::vector<Diagnostic> run_errors() const {
    // A file with errors may well hold what seems to be missing.
    const auto has_errors = [](const Input& input) { return !input.file.errors.empty(); };
    if (is_incomplete_ || std::ranges::any_of(inputs_, has_errors)) return {};
    const frontend::Options& configuration = request_.configurations.front();
    std::vector<Diagnostic> errors;
    for (const std::string& kernel : request_.kernels) {
      if (kernels_found_.contains(kernel)) continue;
      const bool has_settings = kernel.find('<') != std::string::npos;
      errors.push_back(to_diagnostic(
          {"found no kernel named `" + kernel + "`",
           {},
           has_settings ? "give every parameter, as the report does, and the --set that it was made with" : ""}));
    }
    if (!errors.empty()) return errors;
    if (std::ranges::all_of(inputs_, [](const Input& input) { return input.tasks.empty(); })) {
      const char* hint = request_.paths.empty() ? "with no PATH, -p takes the .cu files that the database lists"
                                                : "a folder is searched for .kv and .cu files";
      return {to_diagnostic({"found no kernel", {}, inputs_.empty() ? hint : ""})};
    }
    for (const auto& [name, value] : configuration.settings) {
      if (!settings_used_.contains(name))
        errors.push_back(to_diagnostic({"--set: no kernel has a parameter `" + name + "`"}));
    }
    return errors;
  }

  const Request& request_;
  Shelf& shelf_;
  io::Outputs& outputs_;
  CompileDatabase database_;
  Found found_;
  std::vector<Input> inputs_;
  std::set<std::string> settings_used_, kernels_found_;
  bool is_incomplete_ = false;  // loading passed a limit
};

}  // namespace

const std::string& Input::path_of(const Task& task) const {
  ir::Span span = task.outline.span;
  renumber_file(span, task.files);
  return file.path_of(span);
}

void renumber_files(Diagnostic& diagnostic, const std::vector<int>& files) {
  for (Label& label : diagnostic.labels) renumber_file(label.span, files);
  for (ir::Span& place : diagnostic.launch) renumber_file(place, files);
  for (Fix& fix : diagnostic.fixes) {
    for (TextEdit& edit : fix.edits) renumber_file(edit.span, files);
  }
  for (ThreadTrace& thread : diagnostic.threads) {
    for (TraceStep& step : thread.steps) renumber_file(step.span, files);
  }
}

void renumber_files(KernelResult& kernel, const std::vector<int>& files) {
  renumber_file(kernel.span, files);
  for (Diagnostic& finding : kernel.findings) renumber_files(finding, files);
  for (Diagnostic& finding : kernel.unreported) renumber_files(finding, files);
  for (Diagnostic& note : kernel.notes) renumber_files(note, files);
  for (LaunchResult& launch : kernel.launches) {
    for (ir::Span& place : launch.places) renumber_file(place, files);
  }
}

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
