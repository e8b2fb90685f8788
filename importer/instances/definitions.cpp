#include "importer/instances/definitions.hpp"

#include "importer/compile/messages.hpp"
#include "importer/instances/scopes.hpp"

namespace kv::importer {
namespace {

bool is_kernel_keyword(const Tokens& tokens, int index) {
  if (tokens[index] == "__global__") return true;
  if (tokens[index] != "global" || !is_one_of(tokens[index - 1], {"(", ","})) return false;
  for (int i = index - 1; i >= 0 && !is_one_of(tokens[i], {";", "{", "}"}); --i) {
    if (tokens[i].starts_with("__attribute") || tokens[i] == "__location__") return tokens.closing(i) > index;
  }
  return false;
}

// The tokens of the declaration that holds `keyword`, up to its body. None if it has no body.
std::vector<int> head_of_definition(const Tokens& tokens, int keyword) {
  const auto ends_head = [&](int i) { return tokens.at(i).directive < 0 && is_one_of(tokens[i], {";", "{", "}"}); };
  int at = keyword;
  while (at > 0 && !ends_head(at - 1)) --at;
  std::vector<int> head;
  for (; at < tokens.size() && !ends_head(at); ++at) {
    if (tokens.at(at).directive >= 0) continue;
    head.push_back(at);
    if (!is_one_of(tokens[at], {"(", "["})) continue;
    at = tokens.closing(at);
    head.push_back(at);
  }
  return tokens[at] == "{" ? head : std::vector<int>();
}

std::string parameter_name(const Tokens& tokens, std::vector<int> words) {
  words.erase(std::ranges::find(words, "=", [&](int i) { return tokens[i]; }), words.end());
  if (words.size() < 2) return "";
  for (const int i : words) {
    if (tokens[i] == "(" && is_one_of(tokens[i + 1], {"*", "&"}) && tokens.is_name(i + 2))
      return std::string(tokens[i + 2]);
  }
  const int last = words.back();
  const bool is_type =
      tokens[last - 1] == ":" || is_one_of(tokens[last], {"int", "long", "short", "char", "class", "typename"});
  return tokens.is_name(last) && !is_type ? std::string(tokens[last]) : "";
}

// Takes `template <...>` off the head.
void read_template_head(const Tokens& tokens, std::vector<int>& head, Definition& definition) {
  auto at = std::ranges::find(head, "template", [&](int i) { return tokens[i]; });
  if (head.end() - at < 3) return;
  std::vector<int> words;
  int depth = 1;
  for (at += 2; at != head.end() && depth > 0; ++at) {
    const std::string_view word = tokens[*at];
    const bool is_operator = word == "<" && (!tokens.is_name(*at - 1) || is_one_of(tokens[*at + 1], {"<", "="}));
    depth += word == "<" && !is_operator ? 1 : word == ">" && tokens[*at - 1] != "-" ? -1 : 0;
    if (depth > 1 || (depth == 1 && word != ",")) {
      words.push_back(*at);
      definition.has_defaults |= word == "=" && definition.parameters.empty();
    } else if (!words.empty()) {
      definition.parameters.push_back(parameter_name(tokens, std::exchange(words, {})));
    }
  }
  definition.is_template = !definition.parameters.empty();
  definition.is_specialisation = !definition.is_template;
  if (depth == 0) head.erase(head.begin(), at);
}

// The last name before a parenthesis that is no attribute. -1 if there is none.
int name_in(const Tokens& tokens, const std::vector<int>& head) {
  int name = -1, candidate = -1, depth = 0;
  for (const int i : head) {
    const std::string_view word = tokens[i];
    if (word == "requires" && name >= 0) break;
    depth += word == "<" ? 1 : word == ">" && depth > 0 ? -1 : 0;
    if (depth == 0 && tokens.is_name(i)) candidate = i;
    const std::string_view last = tokens[candidate];
    const bool is_attribute = (last.starts_with("__") && last.ends_with("__")) ||
                              is_one_of(last, {"__attribute", "noexcept", "throw", "decltype", "alignas"});
    if (depth == 0 && word == "(" && !is_attribute) name = candidate;
  }
  return name;
}

// `line_of` turns a token's line into that of the file.
std::optional<Definition> read_definition(const Tokens& tokens, int keyword, const Scopes& scopes,
                                          const auto& line_of) {
  std::vector<int> head = head_of_definition(tokens, keyword);
  if (head.empty()) return std::nullopt;
  Definition definition{.first_line = line_of(head.front()), .name_line = line_of(keyword)};
  read_template_head(tokens, head, definition);
  const int name = name_in(tokens, head);
  if (name < 0) return definition;
  definition.name = tokens[name];
  definition.name_line = line_of(name);
  for (int i = name; tokens[i - 1] == ":" && tokens[i - 2] == ":" && tokens[i - 3] != "void"; i -= 3) {
    definition.scope.insert(0, std::string(tokens[i - 3]) + "::");
  }
  definition.scope.insert(0, scopes.prefix());
  return definition;
}

// With `files`, the text has the preprocessor's line markers.
std::vector<Definition> definitions_in(const Tokens& tokens, const UserFile* file, UserFiles* files) {
  std::vector<Definition> definitions;
  Scopes scopes(tokens);
  std::map<int, int> line_shifts = {{0, 0}};  // from each token on
  std::map<std::string_view, const UserFile*> named;
  const auto line_of = [&](int token) {
    return tokens.at(token).line + std::prev(line_shifts.upper_bound(token))->second;
  };
  std::vector<std::tuple<int, const UserFile*, Scopes>> keywords;
  for (int i = 0; i < tokens.size(); ++i) {
    scopes.pass(i);
    const int directive = tokens.at(i).directive;
    if (files != nullptr && directive == i && tokens.at(i + 1).kind == Token::Kind::Literal) {
      const std::string_view path = tokens[i + 2];
      if (!named.contains(path)) named[path] = files->find(unescaped_path(path.substr(1, path.size() - 2)));
      file = named[path];
      line_shifts[i] = std::stoi(std::string(tokens[i + 1])) - tokens.at(i).line - 1;
    }
    if (directive < 0 && file != nullptr && is_kernel_keyword(tokens, i)) keywords.emplace_back(i, file, scopes);
  }
  for (const auto& [keyword, holder, open] : keywords) {
    std::optional<Definition> definition = read_definition(tokens, keyword, open, line_of);
    if (definition) definitions.emplace_back(std::move(*definition)).file = holder;
  }
  return definitions;
}

}  // namespace

std::vector<Definition> find_definitions(const std::string& preprocessed, UserFiles& files) {
  return definitions_in(Tokens(preprocessed), nullptr, &files);
}

std::vector<Definition> find_written_definitions(const UserFile& file) {
  return definitions_in(file.tokens, &file, nullptr);
}

bool has_kernel_macro(const UserFile& file) {
  for (int i = 0; i < file.tokens.size(); ++i) {
    if (file.tokens.directive_of(i) == "define" && is_kernel_keyword(file.tokens, i)) return true;
  }
  return false;
}

}  // namespace kv::importer
