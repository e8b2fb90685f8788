#include "kernels/sources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "checker/ir/validate.hpp"
#include "language/frontend/frontend.hpp"
#include "passes/planner/slots.hpp"

namespace kv::test {

ir::Kernel lower(const std::string& text) {
  frontend::Compilation compilation = frontend::compile("test.kv", text, {});
  if (!compilation.errors.empty()) {
    const InputError& error = compilation.errors.front();
    throw std::invalid_argument(fmt::format("line {}: {}", error.span.line, error.message));
  }
  if (compilation.kernels.empty()) throw std::invalid_argument("no kernel");
  ir::validate(compilation.kernels.front());
  planner::plan_slots(compilation.kernels.front());
  return std::move(compilation.kernels.front());
}

ir::SymbolId symbol_named(const ir::Kernel& kernel, const std::string& name) {
  const auto found = std::ranges::find(kernel.symbols, name, &ir::Symbol::name);
  if (found == kernel.symbols.end()) throw std::out_of_range("no symbol " + name);
  return static_cast<ir::SymbolId>(found - kernel.symbols.begin());
}

interpreter::Launch launch_with(const ir::Kernel& kernel, const std::map<std::string, int64_t>& arguments) {
  interpreter::Launch launch;
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (symbol.space != ir::Space::Size && symbol.space != ir::Space::Scalar) continue;
    const auto given = arguments.find(symbol.name);
    const int64_t value = given != arguments.end() ? given->second : ir::is_integer(symbol.type) ? 1 : 0;
    launch.arguments[id] = interpreter::from_integer(symbol.type, value);
  }
  return launch;
}

const std::vector<CorpusFile>& corpus() {
  static const std::vector<CorpusFile> files = [] {
    std::vector<CorpusFile> all;
    for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/corpus")) {
      if (entry.path().extension() != ".kv") continue;
      std::ostringstream text;
      text << std::ifstream(entry.path()).rdbuf();
      CorpusFile file = {entry.path().generic_string(), text.str()};
      const size_t start = file.text.find("// expect:");
      const std::string line = file.text.substr(start, file.text.find('\n', start) - start);
      for (size_t i = 0; i < kPropertyNames.size(); ++i) {
        if (line.find(kPropertyNames[i]) != std::string::npos) file.expected.insert(static_cast<Property>(i));
      }
      if (line.find("input-error") == std::string::npos) all.push_back(std::move(file));
    }
    std::ranges::sort(all, {}, &CorpusFile::path);
    return all;
  }();
  return files;
}

const CorpusFile& corpus_file(const std::string& name) {
  const auto found = std::ranges::find(corpus(), "tests/corpus/" + name + ".kv", &CorpusFile::path);
  if (found == corpus().end()) throw std::out_of_range("no corpus file " + name);
  return *found;
}

}  // namespace kv::test
