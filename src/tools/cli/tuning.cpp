#include "tools/cli/tuning.hpp"

#include <fmt/core.h>

namespace kv::cli {
namespace {

LoadedKernel reloaded(const LoadedKernel& loaded, const tune::Texts& settings) {
  KernelOptions options{.kernel = loaded.kernel.name, .arch = std::string(loaded.kernel.target.name)};
  for (const auto& [name, value] : settings) options.settings.push_back(fmt::format("{}={}", name, value));
  return load_kernel_or_program(loaded.path, options);
}

}  // namespace

std::string tuning_digest(const LoadedKernel& loaded) {
  const LoadedKernel plain = loaded.options.settings.empty() ? loaded : reloaded(loaded, {});
  return plain.program ? tune::digest(*plain.program) : tune::digest(plain.kernel);
}

LoadedKernel load_tuned(const LoadedKernel& loaded, const std::string& records, tune::Key wanted) {
  if (loaded.certificate) throw UsageError("--tuned cannot change a certificate; use the kernel's source");
  wanted.digest = tuning_digest(loaded);
  tune::Texts settings = tune::find_record(records, wanted).best;
  for (const auto& [name, value] : loaded.options.settings) {
    if (settings.try_emplace(name, value).first->second == value) continue;
    throw UsageError(
        fmt::format("--set {0}={1} contradicts `{2}`, which records {0}={3}", name, value, records, settings[name]));
  }
  return reloaded(loaded, settings);
}

}  // namespace kv::cli
