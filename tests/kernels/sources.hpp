#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "execute/interpreter/launch.hpp"

namespace kv::test {

// The first kernel of the text, with its slots planned. Throws std::invalid_argument with the first error.
ir::Kernel lower(const std::string& text);

ir::SymbolId symbol_named(const ir::Kernel& kernel, const std::string& name);

// The sizes and integer scalars that are not named are 1, and the others 0.
interpreter::Launch launch_with(const ir::Kernel& kernel, const std::map<std::string, int64_t>& arguments = {});

struct CorpusFile {
  std::string path, text;
  std::set<Property> expected;  // empty if it is to be proved
};

// Those that must compile, in the order of their paths.
const std::vector<CorpusFile>& corpus();
const CorpusFile& corpus_file(const std::string& name);  // "core/matmul"

}  // namespace kv::test
