#include "driver/batch/survey.hpp"

#include "driver/pipeline/findings.hpp"
#include "driver/pipeline/load.hpp"
#include "driver/pipeline/programs.hpp"

namespace kv::batch {

Survey survey(const std::string& path, const frontend::Options& configuration, const cuda_import::Options& cuda) {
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

}  // namespace kv::batch
