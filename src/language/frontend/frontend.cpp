#include "language/frontend/frontend.hpp"

#include <algorithm>

#include "base/io/files.hpp"
#include "language/frontend/limits.hpp"
#include "language/frontend/lowering.hpp"
#include "language/frontend/workspace.hpp"
#include "language/syntax/limits.hpp"

namespace kv::frontend {
namespace {

void lower_file(Workspace& workspace) {
  const syntax::File& file = workspace.file(0);
  const auto selected = [&](const syntax::Signature& signature) {
    return !workspace.options.only || workspace.options.only == signature.name.text;
  };
  for (const syntax::Kernel& source : file.kernels) {
    if (!selected(source.signature)) continue;
    if (std::optional<ir::Kernel> kernel = Lowering(workspace).lower(source)) {
      workspace.result.kernels.push_back(std::move(*kernel));
    }
  }
  for (const syntax::Program& source : file.programs) {
    if (!selected(source.signature)) continue;
    if (std::optional<program::Program> program = Lowering(workspace).lower(source)) {
      workspace.result.programs.push_back(std::move(*program));
    }
  }
  Lowering(workspace).check(file.constants);
  for (const syntax::Function& function : file.functions) Lowering(workspace).check(function);
}

}  // namespace

Compilation compile(const std::string& path, std::string bytes, const Options& options) {
  Compilation result;
  std::optional<InputError> limit;
  try {
    Workspace workspace(path, std::move(bytes), options, result);
    if (workspace.complete()) lower_file(workspace);
  } catch (LimitExceeded& exceeded) {
    limit = std::move(exceeded.error);
    // The refusal must come quickly, and what did fit may take minutes to prove.
    result.kernels.clear();
    result.programs.clear();
  }
  std::ranges::stable_sort(result.errors, {}, [](const InputError& error) { return source_order(error.span); });
  if (limit) result.errors.push_back(std::move(*limit));
  return result;
}

Compilation compile_file(const std::string& path, const Options& options) {
  std::string bytes;
  try {
    bytes = io::read_file(path, syntax::kMaxFileBytes);
  } catch (const UsageError& unreadable) {
    return {.sources = {{path, ""}}, .errors = {{unreadable.what(), {}, ""}}};
  }
  return compile(path, std::move(bytes), options);
}

}  // namespace kv::frontend
