#include "language/cuda_import/cuda_import.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/files.hpp"
#include "language/cuda_import/marked_text.hpp"
#include "language/cuda_import/translation.hpp"

namespace kv::cuda_import {
namespace {

class Relocation {
 public:
  Relocation(const SourceMap& map, ir::Span fallback) : map_(map), fallback_(fallback) {}

  void apply(ir::Span& span) const {
    if (span.line > 0) span = map_.source_of(span, fallback_);
  }
  void apply(ir::Expr& expr) const { apply_all(expr.span, expr.args); }
  void apply(ir::Place& place) const { apply_all(place.span, place.indices); }
  void apply(ir::Clause& clause) const { apply(clause.condition); }
  void apply(ir::Symbol& symbol) const { apply_all(symbol.span, symbol.shape, symbol.strides); }
  void apply(ir::Stmt& stmt) const {
    if (stmt.target) apply(*stmt.target);
    apply_all(stmt.span, stmt.sources, stmt.values, stmt.body, stmt.otherwise);
  }
  void apply(ir::Kernel& kernel) const {
    apply_all(kernel.span, kernel.symbols, kernel.preconditions, kernel.postconditions, kernel.grid, kernel.block,
              kernel.body);
  }

 private:
  template <class... Lists>
  void apply_all(ir::Span& span, Lists&... lists) const {
    apply(span);
    (std::ranges::for_each(lists, [this](auto& item) { this->apply(item); }), ...);
  }

  const SourceMap& map_;
  ir::Span fallback_;
};

bool is_in_comment(const Sources& sources, const ir::Span& span) {
  const std::string_view line = sources.at(span.file).line(span.line);
  const size_t start = line.find_first_not_of(" \t");
  return start != std::string_view::npos && line.substr(start).starts_with("//");
}

// Gives false if the contract has errors.
bool compile_kernel(Kernel& imported, const Sources& sources, std::vector<InputError>& errors) {
  const SourceMap map(imported.text);
  ir::Kernel& kernel = imported.kernel;
  const Relocation relocation(map, kernel.span);
  frontend::Compilation compiled = frontend::compile(sources.front().path, map.text(), {.target = kernel.target});
  imported.text = map.text();
  if (compiled.errors.empty()) {
    ir::Kernel& result = compiled.kernels.at(0);
    relocation.apply(result);
    result.settings = kernel.settings;
    result.name = kernel.name;
    result.span = kernel.span;
    result.files.clear();
    for (const SourceFile& file : sources) result.files.push_back(file.name());
    kernel = std::move(result);
    return true;
  }
  InputError& error = compiled.errors.front();
  relocation.apply(error.span);
  if (error.span.line > 0 && is_in_comment(sources, error.span)) {
    errors.push_back(std::move(error));
    return false;
  }
  imported.text.clear();
  imported.caveats.obstacle = obstacle_for(kernel.name, {"code that the kernel language refuses: " + error.message,
                                                         error.span.line > 0 ? error.span : kernel.span});
  return true;
}

}  // namespace

#ifndef KVERIFY_LIBCLANG
Import translate_file(const std::string& /*path*/, const frontend::Options& /*configuration*/,
                      const Options& /*options*/) {
  throw UsageError("this kverify was built without libclang 19, which it needs to read CUDA; see docs/import.md");
}
#endif

Diagnostic obstacle_for(const std::string& kernel, const Unsupported& reason) {
  return {
      .kind = Diagnostic::Kind::Unknown,
      .code = Cause::Import,
      .message = fmt::format("`{}` cannot be translated: line {} has {}", kernel, reason.span.line, reason.construct),
      .labels = {{reason.span, ""}},
      .help = reason.help.empty() ? "docs/import.md lists the supported subset of CUDA" : reason.help};
}

bool is_cuda(const std::filesystem::path& path) { return io::has_ending(path, ".cu") || io::has_ending(path, ".cuh"); }

Import import_file(const std::string& path, const frontend::Options& configuration, const Options& options) {
  Import result;
  try {
    result = translate_file(path, configuration, options);
  } catch (const UsageError& error) {
    return {.sources = {{path, ""}}, .errors = {{error.what(), {}, ""}}};
  }
  for (Kernel& kernel : std::exchange(result.kernels, {})) {
    if (kernel.text.empty() || compile_kernel(kernel, result.sources, result.errors)) {
      result.kernels.push_back(std::move(kernel));
    }
  }
  return result;
}

}  // namespace kv::cuda_import
