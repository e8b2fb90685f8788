#include "driver/tune/digest.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <stdexcept>

#include "backend/cuda/manifest.hpp"
#include "language/syntax/parse.hpp"

namespace kv::tune {
namespace {

struct SourceItem {
  int file = 0;
  std::vector<std::string> tokens;  // its keyword, its name, and the rest
};
using ItemsByName = std::multimap<std::string, SourceItem>;

void add_items(const SourceFile& source, int file, ItemsByName& items) {
  std::vector<InputError> errors;
  const std::optional<syntax::File> tree = syntax::parse(source.text, file, errors);
  if (!tree) throw std::logic_error("a file that was compiled does not parse");
  std::vector<std::string> tokens;
  int depth = 0;
  for (const syntax::Token& token : tree->tokens) {
    tokens.push_back(token.text);
    depth += token.text == "{" ? 1 : token.text == "}" ? -1 : 0;
    if (depth > 0 || (token.text != ";" && token.text != "}")) continue;
    items.emplace(tokens.at(1), SourceItem{file, tokens});
    tokens.clear();
  }
}

// A name means the item of its own file if there is one, and else an imported one.
std::vector<const SourceItem*> items_named(const ItemsByName& items, const std::string& name, int file) {
  std::vector<const SourceItem*> found;
  for (auto [entry, end] = items.equal_range(name); entry != end; ++entry) {
    if (entry->second.file == file) return {&entry->second};
    if (entry->second.file != 0) found.push_back(&entry->second);
  }
  return found;
}

// With a space only between words, so that it does not matter how the lexer divides operators.
std::string squeezed(const SourceItem& item) {
  const auto is_word = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_'; };
  std::string text;
  for (const std::string& token : item.tokens) {
    if (!text.empty() && is_word(text.back()) && is_word(token.front())) text += ' ';
    text += token;
  }
  return text;
}

}  // namespace

std::string source_digest(const Sources& sources, const std::string& name) {
  ItemsByName items;
  for (int file = 0; file < std::ssize(sources); ++file) add_items(sources[file], file, items);

  // A local that hides an item still counts as a use: the digest would rather change too often.
  std::set<const SourceItem*> used;
  std::set<std::string> texts;
  for (std::vector<const SourceItem*> waiting = items_named(items, name, 0); !waiting.empty();) {
    const SourceItem& item = *waiting.back();
    waiting.pop_back();
    if (!used.insert(&item).second) continue;
    texts.insert(squeezed(item));
    for (size_t i = 2; i < item.tokens.size(); ++i) {
      const std::string& before = item.tokens[i - 1];
      for (const SourceItem* other : items_named(items, item.tokens[i], item.file)) {
        const bool is_value = other->tokens[0] == "const" || other->tokens[0] == "fn";
        if (is_value ? before != "." : before == "launch") waiting.push_back(other);
      }
    }
  }
  return manifest::digest(fmt::format("{}", fmt::join(texts, "\n")));
}

}  // namespace kv::tune
