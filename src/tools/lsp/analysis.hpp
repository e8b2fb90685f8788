// What kverify knows about one version of an open document.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/diagnostics/diagnostic.hpp"
#include "driver/batch/reply.hpp"
#include "language/frontend/frontend.hpp"
#include "tools/lsp/server.hpp"

namespace kv::lsp {

class Analysis {
 public:
  // Only compiles, which is quick.
  Analysis(const std::string& path, std::string text, const Settings& settings);

  // Proves the kernels and programs in other processes. `tick` is called many times a second, and stops them all if it
  // throws.
  void verify(const std::function<void()>& tick);
  bool has_kernels() const { return job_count() > 0; }

  const Sources& sources() const { return compilation_.sources; }

  // The input errors, and after verify() the findings. The first label of each lies in the document itself.
  const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }

  // Of the name at this place in the document, or null.
  const frontend::Description* describe(int line, int column) const;

 private:
  void add(Diagnostic diagnostic, const ir::Span& fallback);

  // The kernels, then the programs.
  size_t job_count() const { return compilation_.kernels.size() + compilation_.programs.size(); }
  const ir::Kernel& subject(size_t job) const;
  batch::Reply judge(size_t job) const;

  const Settings& settings_;
  frontend::Compilation compilation_;
  std::vector<Diagnostic> diagnostics_;
};

}  // namespace kv::lsp
