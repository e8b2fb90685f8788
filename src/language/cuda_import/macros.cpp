#include "language/cuda_import/macros.hpp"

#include <algorithm>

namespace kv::cuda_import {
namespace {

// Beyond this many words a macro is written out only once in an expansion, since nesting can multiply them.
constexpr size_t kMostRepeatedWords = 4096;

struct Macro {
  bool has_parameters = false;
  std::vector<Token> words;
};

Macro macro_of(const std::vector<Token>& definition) {
  const Token& name = definition.front();
  auto start = definition.begin() + 1;
  Macro macro;
  macro.has_parameters =
      start != definition.end() && start->text == "(" && start->at.offset == name.at.offset + name.text.size();
  std::set<std::string> parameters;
  for (bool is_open = macro.has_parameters; is_open && start != definition.end(); ++start) {
    is_open = start->text != ")";
    if (is_open && start->text != "(" && start->text != ",") parameters.insert(start->text);
  }
  macro.words.assign(start, definition.end());
  for (Token& word : macro.words) {
    if (parameters.contains(word.text)) word.text.clear();
  }
  return macro;
}

// `is_open` holds each macro so far, and whether it is still being written.
void write_out(const Token& word, const std::map<std::string, Macro>& macros, std::map<std::string, bool>& is_open,
               std::vector<Token>& words) {
  const auto macro = macros.find(word.text);
  const auto earlier = is_open.find(word.text);
  if (macro == macros.end() || (earlier != is_open.end() && (earlier->second || words.size() > kMostRepeatedWords))) {
    return words.push_back(word);
  }
  is_open[word.text] = true;
  for (const Token& each : macro->second.words) write_out(each, macros, is_open, words);
  is_open[word.text] = false;
}

}  // namespace

std::vector<Expansion> find_expansions(const Unit& unit) {
  std::map<std::string, Macro> macros;
  std::vector<Expansion> found;
  const auto expand = [&](const Token& name, unsigned end) {
    std::map<std::string, bool> is_open;
    found.push_back({name, end, {}});
    write_out(name, macros, is_open, found.back().words);
  };
  for (const Node& node : unit.declarations()) {
    const bool is_use = node.is(CXCursor_MacroExpansion) && macros.contains(node.name());
    if (!is_use && !node.is(CXCursor_MacroDefinition)) continue;
    const std::vector<Token> all = unit.tokens(node);
    if (all.empty()) continue;
    if (!is_use) {
      macros[node.name()] = macro_of(all);
      continue;
    }
    expand(all.front(), all.back().at.offset);
    // libclang does not list the use of a macro that is an argument and gets its own arguments later.
    for (size_t i = 1; i + 1 < all.size(); ++i) {
      const auto macro = macros.find(all[i].text);
      if (macro != macros.end() && macro->second.has_parameters && all[i + 1].text != "(") {
        expand(all[i], all[i].at.offset);
      }
    }
  }
  return found;
}

bool is_in_instantiation(const std::vector<Token>& words, size_t index) {
  for (size_t i = index; i-- > 0;) {
    const std::string &word = words[i].text, before = i > 0 ? words[i - 1].text : "";
    if (word == ";" || word == "{" || word == "}") break;
    if (word == "template" && words[i + 1].text != "<" && before != "." && before != "->" && before != "::")
      return true;
  }
  return false;
}

}  // namespace kv::cuda_import
