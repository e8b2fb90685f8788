#include "tools/cli/tuning.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "driver/tune/digest.hpp"
#include "tools/report/escape.hpp"

namespace kv::cli {
namespace {

LoadedKernel reloaded(const LoadedKernel& loaded, const tune::Texts& settings) {
  KernelOptions options{.kernel = loaded.kernel.name, .arch = std::string(loaded.kernel.target.name)};
  for (const auto& [name, value] : settings) options.settings.push_back(fmt::format("{}={}", name, value));
  return load_kernel_or_program(loaded.path, options);
}

// A --set reaches the kernels that a program launches too.
std::set<std::string> parameters_of(const LoadedKernel& loaded) {
  std::set<std::string> names;
  const auto add = [&](const ir::Kernel& kernel) {
    for (const ir::Setting& setting : kernel.settings) names.insert(setting.name);
  };
  add(loaded.kernel);
  if (loaded.program) std::ranges::for_each(loaded.program->kernels, add);
  return names;
}

}  // namespace

LoadedKernel load_tuned(const LoadedKernel& loaded, const std::string& records, tune::Key wanted) {
  if (loaded.certificate) throw UsageError("--tuned cannot change a certificate; use the kernel's source");
  wanted.digest = tune::source_digest(loaded.sources, loaded.kernel.name);
  const tune::Record record = tune::find_record(records, wanted, parameters_of(loaded));
  if (record.key.digest_of == tune::kOfListing) {
    std::cerr << fmt::format(
        "note: the record in `{}` is of version 1, and cannot tell whether `{}` has changed since; `kverify tune -o` "
        "renews it\n",
        report::printable(records), loaded.kernel.name);
  }
  tune::Texts settings = record.best;
  for (const auto& [name, value] : loaded.options.settings) {
    if (settings.try_emplace(name, value).first->second == value) continue;
    throw UsageError(
        fmt::format("--set {0}={1} contradicts `{2}`, which records {0}={3}", name, value, records, settings[name]));
  }
  return reloaded(loaded, settings);
}

}  // namespace kv::cli
