#pragma once

#include <cstdlib>

#include "language/imported/binding.hpp"
#include "support/catch.hpp"
#include "support/workspace.hpp"

namespace kv::test {

// The kernels of the text by name, from one run of Clang. With KVERIFY_KEEP set, that folder gets a copy of the file.
inline std::map<std::string, imported::Kernel> import_text(const std::string& file, const std::string& text,
                                                           const std::set<Property>& only = {}) {
  const Workspace folder;
  folder.write(file, text);
  if (const char* kept = std::getenv("KVERIFY_KEEP")) std::ofstream(std::filesystem::path(kept) / file) << text;
  imported::Import import = imported::import_file((folder / file).string(), {}, {.only = only});
  for (const InputError& error : import.errors) FAIL_CHECK(file << ":" << error.span.line << ": " << error.message);
  std::map<std::string, imported::Kernel> kernels;
  for (imported::Kernel& kernel : import.kernels) kernels[kernel.lifted.kernel.name] = kernel;
  return kernels;
}

inline std::string account(const Diagnostic& finding) {
  return "line " + std::to_string(finding.span().line) + ": " + name(finding.code) + ": " + finding.message;
}

}  // namespace kv::test
