#include "driver/batch/survey.hpp"

#include "driver/pipeline/findings.hpp"
#include "driver/pipeline/load.hpp"
#include "driver/pipeline/programs.hpp"
#include "language/imported/binding.hpp"

namespace kv::batch {
namespace {

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

// The importer numbers overloads, and kernels whose names it cannot read.
bool may_be_numbered(const std::string& name) {
  const size_t last = name.find_last_not_of("0123456789");
  return last != std::string::npos && last + 1 < name.size() && name[last] == '_';
}

Survey outset(Sources sources, std::vector<std::string> files_read, const std::vector<InputError>& errors,
              std::set<std::string> settings_used) {
  Survey found{
      .sources = std::move(sources), .files_read = std::move(files_read), .settings_used = std::move(settings_used)};
  for (const SourceFile& source : found.sources) found.files_read.push_back(source.path);
  for (const InputError& error : errors) found.errors.push_back(to_diagnostic(error));
  return found;
}

Survey survey_cuda(imported::Import file) {
  Survey found = outset(std::move(file.sources), std::move(file.included), file.errors, std::move(file.settings_used));
  for (imported::Kernel& kernel : file.kernels) {
    KernelResult outline = pipeline::describe(kernel.lifted.kernel);
    outline.contract.clear();
    const bool is_idle = kernel.lifted.launches.empty() && kernel.lifted.unread_launches.empty();
    const HostUse use = !is_idle                          ? HostUse::Launched
                        : imported::states_launch(kernel) ? HostUse::Irrelevant
                                                          : HostUse::Idle;
    found.entries.push_back({std::move(outline), encode(Subject{.cuda = std::move(kernel)}), use});
  }
  return found;
}

Survey survey_as_configured(const std::string& path, const frontend::Options& configuration,
                            const imported::Options& cuda) {
  if (imported::is_cuda(path)) return survey_cuda(imported::import_file(path, configuration, cuda));
  frontend::Compilation compilation = pipeline::load_file(path, configuration);
  Survey found = outset(std::move(compilation.sources), {}, compilation.errors, std::move(compilation.settings_used));
  for (const ir::Kernel& kernel : compilation.kernels) {
    found.entries.push_back({pipeline::describe(kernel), encode(Subject{kernel})});
  }
  for (const program::Program& program : compilation.programs) {
    found.entries.push_back({pipeline::describe(program), encode(Subject{.program = program})});
  }
  found.is_stale =
      pipeline::is_certificate(path) && !found.entries.empty() && pipeline::is_stale(pipeline::read_certificate(path));
  return found;
}

}  // namespace

Survey survey(const std::string& path, const frontend::Options& configuration, const imported::Options& cuda) {
  if (!configuration.only) return survey_as_configured(path, configuration, cuda);
  const std::string wanted = without_spaces(*configuration.only), name = wanted.substr(0, wanted.find('<'));
  frontend::Options narrowed = configuration;
  narrowed.only = name;
  Survey found = survey_as_configured(path, narrowed, cuda);
  if (found.entries.empty() && found.errors.empty() && imported::is_cuda(path) && may_be_numbered(name)) {
    narrowed.only.reset();
    found = survey_as_configured(path, narrowed, cuda);
    std::erase_if(found.entries, [&](const Survey::Entry& entry) { return entry.outline.name != name; });
    // They may be those of other kernels. If the wanted one has errors, it is missed, which is an error too.
    found.errors.clear();
    if (found.entries.empty()) found.settings_used.clear();
  }
  std::erase_if(found.entries, [&](const Survey::Entry& entry) {
    return wanted != name && without_spaces(entry.outline.title()) != wanted;
  });
  return found;
}

}  // namespace kv::batch
