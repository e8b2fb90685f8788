// Kernels for the tests of the IR, from source text and from the corpus.
#pragma once

#include <algorithm>
#include <filesystem>

#include "language/frontend/frontend.hpp"
#include "support/catch.hpp"

namespace kv::test {

inline ir::Kernel only_kernel(const frontend::Compilation& compilation) {
  for (const InputError& error : compilation.errors) FAIL("line " << error.span.line << ": " << error.message);
  REQUIRE(compilation.kernels.size() == 1);
  return compilation.kernels[0];
}

inline ir::Kernel compiled(const std::string& source, const std::string& path = "test.kv") {
  return only_kernel(frontend::compile(path, source, {}));
}

inline const std::vector<ir::Kernel>& corpus_kernels() {
  static const auto kernels = [] {
    std::vector<ir::Kernel> all;
    for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/corpus")) {
      if (entry.path().extension() != ".kv") continue;
      for (ir::Kernel& kernel : frontend::compile_file(entry.path(), {}).kernels) all.push_back(std::move(kernel));
    }
    return all;
  }();
  REQUIRE(kernels.size() > 80);
  return kernels;
}

inline ir::SymbolId symbol_id(const ir::Kernel& kernel, const std::string& name) {
  const auto found = std::ranges::find(kernel.symbols, name, &ir::Symbol::name);
  REQUIRE(found != kernel.symbols.end());
  return static_cast<ir::SymbolId>(found - kernel.symbols.begin());
}

}  // namespace kv::test
