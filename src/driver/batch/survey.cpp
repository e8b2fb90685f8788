#include "driver/batch/survey.hpp"

#include "driver/pipeline/findings.hpp"
#include "driver/pipeline/load.hpp"
#include "driver/pipeline/programs.hpp"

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

Survey survey_as_configured(const std::string& path, const frontend::Options& configuration,
                            const cuda_import::Options& cuda) {
  pipeline::CudaExtras extras;
  frontend::Compilation compilation = cuda_import::is_cuda(path)
                                          ? pipeline::load_cuda(path, configuration, cuda, extras)
                                          : pipeline::load_file(path, configuration);
  Survey found{.sources = std::move(compilation.sources),
               .files_read = std::move(extras.included),
               .settings_used = std::move(compilation.settings_used)};
  for (const SourceFile& source : found.sources) found.files_read.push_back(source.path);
  for (const InputError& error : compilation.errors) found.errors.push_back(to_diagnostic(error));
  for (size_t i = 0; i < compilation.kernels.size(); ++i) {
    Subject subject{std::move(compilation.kernels[i])};
    if (!extras.caveats.empty()) subject.caveats = extras.caveats[i];
    found.entries.push_back({pipeline::describe(subject.kernel), encode(subject)});
  }
  for (const program::Program& program : compilation.programs) {
    found.entries.push_back({pipeline::describe(program), encode(Subject{.program = program})});
  }
  found.is_stale =
      pipeline::is_certificate(path) && !found.entries.empty() && pipeline::is_stale(pipeline::read_certificate(path));
  return found;
}

}  // namespace

Survey survey(const std::string& path, const frontend::Options& configuration, const cuda_import::Options& cuda) {
  if (!configuration.only) return survey_as_configured(path, configuration, cuda);
  const std::string wanted = without_spaces(*configuration.only), name = wanted.substr(0, wanted.find('<'));
  frontend::Options narrowed = configuration;
  narrowed.only = name;
  Survey found = survey_as_configured(path, narrowed, cuda);
  if (found.entries.empty() && found.errors.empty() && cuda_import::is_cuda(path) && may_be_numbered(name)) {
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
