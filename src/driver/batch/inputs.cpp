#include "driver/batch/inputs.hpp"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <thread>

#include "base/io/terminal.hpp"
#include "driver/pipeline/load.hpp"

namespace kv::batch {
namespace {

namespace fs = std::filesystem;

// By canonical path, so that a file named twice counts once and the order of the arguments does not matter.
using FoundFiles = std::map<fs::path, Input>;

Input& add_file(const fs::path& path, FoundFiles& found) {
  std::error_code error;
  const fs::path canonical = fs::weakly_canonical(fs::absolute(path, error), error);
  return found.try_emplace(error ? path : canonical, Input{.file = {.path = path.string()}}).first->second;
}

void search_folder(const fs::path& folder, FoundFiles& found) {
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (entry.path().filename().string().starts_with('.')) continue;
      const fs::path path = folder == "." ? entry.path().filename() : entry.path();
      std::error_code ignored;
      if (entry.is_directory(ignored)) {
        if (!entry.is_symlink()) search_folder(path, found);
      } else if (pipeline::is_source(path) && !entry.is_other(ignored)) {
        add_file(path, found);
      }
    }
  } catch (const fs::filesystem_error& error) {
    add_file(folder, found)
        .file.errors.push_back(to_diagnostic({"cannot list this folder: " + error.code().message()}));
  }
}

// Gives the names of --set that the file used.
std::set<std::string> compile_input(Input& input, const Request& request) {
  const std::vector<frontend::Options>& configurations = request.configurations;
  std::set<std::string> used;
  std::vector<Diagnostic>& errors = input.file.errors;
  for (const frontend::Options& configuration : configurations) {
    std::vector<cuda_import::Caveats> caveats;
    frontend::Compilation compilation = cuda_import::is_cuda(input.file.path)
                                            ? pipeline::load_cuda(input.file.path, configuration, request.cuda, caveats)
                                            : pipeline::load_file(input.file.path, configuration);
    if (compilation.sources.size() > input.file.sources.size()) input.file.sources = std::move(compilation.sources);
    used.merge(compilation.settings_used);
    for (const InputError& error : compilation.errors) {
      Diagnostic diagnostic = to_diagnostic(error);
      const auto same = [&](const Diagnostic& other) {
        return other.message == diagnostic.message && other.span() == diagnostic.span();
      };
      auto known = std::ranges::find_if(errors, same);
      if (known == errors.end()) known = errors.insert(known, std::move(diagnostic));
      if (configurations.size() > 1) known->notes.push_back(configuration_note(configuration));
    }
    // A kernel that lacks a name of --set comes out the same in several configurations.
    const auto earlier = std::ssize(input.tasks);
    const auto add = [&](Task task) {
      const auto same = [&](const Task& other) { return other.kernel == task.kernel && other.program == task.program; };
      if (std::none_of(input.tasks.begin(), input.tasks.begin() + earlier, same))
        input.tasks.push_back(std::move(task));
    };
    for (size_t i = 0; i < compilation.kernels.size(); ++i) {
      add({.kernel = std::move(compilation.kernels[i]),
           .configuration = &configuration,
           .caveats = caveats.empty() ? std::nullopt : std::optional(caveats[i])});
    }
    for (const program::Program& program : compilation.programs) add({program.frame, &configuration, program});
  }
  for (Diagnostic& error : errors) {
    if (error.notes.size() == configurations.size()) error.notes.clear();
  }
  return used;
}

std::set<std::string> compile_inputs(std::vector<Input>& inputs, const Request& request) {
  io::ProgressBar progress("Reading", inputs.size());
  std::vector<std::set<std::string>> used(inputs.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < inputs.size(); index = next++) {
      Input& input = inputs[index];
      try {
        if (input.file.errors.empty()) used[index] = compile_input(input, request);
      } catch (const std::exception& error) {
        input.file.errors.push_back(internal_error(error.what()));
      }
      progress.advance(1, input.file.path);
    }
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min(request.jobs, inputs.size())) helpers.emplace_back(work);
    work();
  }
  std::set<std::string> all;
  for (std::set<std::string>& names : used) all.merge(names);
  return all;
}

std::vector<Diagnostic> run_errors(const std::vector<Input>& inputs, const std::set<std::string>& settings_used,
                                   const frontend::Options& configuration) {
  // A file with errors may well hold what seems to be missing.
  if (std::ranges::any_of(inputs, [](const Input& input) { return !input.file.errors.empty(); })) return {};
  if (std::ranges::all_of(inputs, [](const Input& input) { return input.tasks.empty(); })) {
    if (configuration.only) return {to_diagnostic({"found no kernel named `" + *configuration.only + "`"})};
    return {to_diagnostic({"found no kernel", {}, inputs.empty() ? "a folder is searched for .kv files" : ""})};
  }
  std::vector<Diagnostic> errors;
  for (const auto& [name, value] : configuration.settings) {
    if (!settings_used.contains(name))
      errors.push_back(to_diagnostic({"--set: no kernel has a parameter `" + name + "`"}));
  }
  return errors;
}

}  // namespace

std::string configuration_note(const frontend::Options& configuration) {
  std::string text = "with";
  for (const auto& [name, value] : configuration.settings)
    text.append(" --set ").append(name).append("=").append(value);
  return text;
}

std::vector<Input> load_inputs(const Request& request) {
  FoundFiles found;
  for (const std::string& path : request.paths) {
    std::error_code ignored;
    if (path.empty()) throw UsageError("a path is empty");
    if (fs::is_directory(path, ignored)) {
      search_folder(path, found);
    } else {
      add_file(path, found);
    }
  }
  std::vector<Input> inputs;
  for (auto& [canonical, input] : found) inputs.push_back(std::move(input));

  const std::set<std::string> settings_used = compile_inputs(inputs, request);
  std::vector<Diagnostic> errors = run_errors(inputs, settings_used, request.configurations.front());
  if (!errors.empty()) inputs.push_back({.file = {.errors = std::move(errors)}});
  return inputs;
}

}  // namespace kv::batch
