#include "language/cuda_import/translation.hpp"

#include "base/io/files.hpp"
#include "language/cuda_import/translator.hpp"
#include "language/syntax/decode.hpp"
#include "language/syntax/limits.hpp"

namespace kv::cuda_import {

Import translate_file(const std::string& path, const frontend::Options& configuration, const Options& options) {
  const std::string bytes = io::read_file(path, syntax::kMaxFileBytes);
  std::string text = bytes;
  // An error with a line is a stray byte, which the compiler accepts in a comment.
  if (const auto error = syntax::decode(text, 0); error && error->span.line == 0) {
    return {.sources = {{path, ""}}, .errors = {*error}};
  }
  Additions additions;
  std::optional<Unit> unit(std::in_place, path, bytes, configuration.target, options, additions);
  additions.vector_math = unit->lacks_vector_math();
  Instances instances = find_instances(*unit, configuration);
  // Once a launch is known, --set may need one more parse to change its arguments, and the contract's constants
  // another.
  for (int parse = 0; parse < 3 && (instances.appendix != additions.appendix || (parse == 0 && additions.vector_math));
       ++parse) {
    additions.appendix = instances.appendix;
    unit.emplace(path, bytes, configuration.target, options, additions);
    instances = find_instances(*unit, configuration);
  }

  Import result{.settings_used = instances.settings_used, .included = unit->header_paths()};
  for (const Instance& instance : instances.kernels) {
    Kernel kernel{.kernel = {.name = instance.name,
                             .settings = instance.settings,
                             .target = configuration.target,
                             .span = instance.span},
                  .caveats = {.notes = unit->notes()}};
    try {
      if (instance.obstacle) throw Unsupported(*instance.obstacle);
      Translator(*unit, instance, instances.constants, configuration.target, options).translate(kernel);
    } catch (const Unsupported& reason) {
      kernel.caveats.obstacle = obstacle_for(instance.name, reason);
    } catch (const InputError& error) {
      result.errors.push_back(error);
      continue;
    }
    result.kernels.push_back(std::move(kernel));
  }
  result.sources = unit->sources();
  return result;
}

}  // namespace kv::cuda_import
