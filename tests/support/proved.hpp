// For tests of what takes only an accepted kernel.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "checker/safety/check.hpp"
#include "driver/pipeline/load.hpp"
#include "prove/safety/prover.hpp"

namespace kv::test {

// "M=37 K=19" as pairs.
inline std::vector<std::pair<std::string, std::string>> assignments(const std::string& text) {
  std::vector<std::pair<std::string, std::string>> pairs;
  std::istringstream words(text);
  for (std::string word; words >> word;)
    pairs.emplace_back(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
  return pairs;
}

struct NotProved : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Safety only: the backend has no use for `ensures`.
inline checker::Accepted proved(const frontend::Compilation& compilation) {
  if (!compilation.errors.empty()) throw std::runtime_error(compilation.errors[0].message);
  const ir::Kernel& kernel = compilation.kernels.at(0);
  const prover::Search search = prover::search(kernel, {.stop_at_first = true});
  if (!search.certificate) throw NotProved(kernel.name + " in " + compilation.sources[0].path + " is not proved");
  return checker::check(*search.certificate);
}

inline checker::Accepted proved_text(const std::string& text, const std::string& path = "test.kv") {
  return proved(pipeline::load(path, text, {}));
}

inline frontend::Compilation compiled_file(const std::string& path, const std::string& kernel = "",
                                           const std::string& settings = "") {
  frontend::Options options;
  if (!kernel.empty()) options.only = kernel;
  for (const auto& setting : assignments(settings)) options.settings.insert(setting);
  return pipeline::load_file(path, options);
}

inline checker::Accepted proved_file(const std::string& path, const std::string& kernel = "",
                                     const std::string& settings = "") {
  return proved(compiled_file(path, kernel, settings));
}

}  // namespace kv::test
