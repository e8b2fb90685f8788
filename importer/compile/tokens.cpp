#include "importer/compile/tokens.hpp"

#include <algorithm>
#include <cctype>
#include <string>

namespace kv::importer {
namespace {

bool continues_name(char byte) {
  return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_' || byte == '$' || (byte & 0x80) != 0;
}
bool is_decimal(char byte) { return byte >= '0' && byte <= '9'; }

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  char operator[](size_t at) const { return at < text_.size() ? text_[at] : '\0'; }
  bool ends_line(size_t at) const { return (*this)[at] == '\n' || ((*this)[at] == '\r' && (*this)[at + 1] != '\n'); }

  // After the backslash and line end that start here, or `at` itself.
  size_t after_splice(size_t at) const {
    if (text_[at] != '\\') return at;
    size_t end = at + 1;
    while (!ends_line(end) && is_one_of(text_.substr(end, 1), {" ", "\t", "\r"})) ++end;
    return ends_line(end) ? end + 1 : at;
  }

  size_t end_of_line(size_t at) const {
    while (at < text_.size() && !ends_line(at)) at = std::max(after_splice(at), at + 1);
    return at;
  }

  size_t after(std::string_view ending, size_t at) const {
    const size_t found = text_.find(ending, at);
    return found == std::string_view::npos ? text_.size() : found + ending.size();
  }

  // An apostrophe in a branch that is left out need not be closed.
  size_t after_quoted(size_t start) const {
    for (size_t at = start + 1; at < text_.size() && !ends_line(at);) {
      if (text_[at] == text_[start]) return at + 1;
      at = text_[at] == '\\' ? std::max(after_splice(at), at + 2) : at + 1;
    }
    return start + 1;
  }

  std::pair<Token::Kind, size_t> token(size_t start) const {
    size_t end = start + 1;
    if (text_[start] == '"' || text_[start] == '\'') return {Token::Kind::Literal, after_quoted(start)};
    if (!continues_name(text_[start])) return {Token::Kind::Sign, end};
    const bool is_number = is_decimal(text_[start]);
    const auto continues_number = [&] {
      return (*this)[end] == '.' || ((*this)[end] == '\'' && continues_name((*this)[end + 1]));
    };
    while (continues_name((*this)[end]) || (is_number && continues_number())) ++end;
    if ((*this)[end] == '"' && is_one_of(text_.substr(start, end - start), {"R", "LR", "uR", "UR", "u8R"})) {
      const size_t body = after("(", end);
      return {Token::Kind::Literal, after(")" + std::string(text_.substr(end + 1, body - end - 2)) + '"', body)};
    }
    return {is_number ? Token::Kind::Literal : Token::Kind::Name, end};
  }

 private:
  std::string_view text_;
};

}  // namespace

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

Tokens::Tokens(std::string_view text) {
  const Scanner scanner(text);
  int line = 1, directive = -1;
  bool is_first = true;
  size_t line_start = 0;
  for (size_t at = text.starts_with("\xEF\xBB\xBF") ? 3 : 0; at < text.size();) {
    size_t end = at + 1;
    if (scanner.ends_line(at)) {
      directive = -1;
      is_first = true;
    } else if (scanner.after_splice(at) > at) {
      end = scanner.after_splice(at);
    } else if (text[at] == '/' && scanner[end] == '/') {
      end = scanner.end_of_line(at);
      comments_.push_back({text.substr(at + 2, end - at - 2), size()});
    } else if (text[at] == '/' && scanner[end] == '*') {
      end = scanner.after("*/", at + 2);
    } else if (std::isspace(static_cast<unsigned char>(text[at])) == 0) {
      const auto [kind, after] = scanner.token(at);
      end = after;
      if (is_first && text[at] == '#') directive = size();
      is_first = false;
      tokens_.push_back({kind, text.substr(at, end - at), at, line, static_cast<int>(at - line_start) + 1, directive});
    }
    for (; at < end; ++at) {
      if (!scanner.ends_line(at)) continue;
      ++line;
      line_start = at + 1;
    }
  }
}

std::string_view Tokens::directive_of(int index) const {
  const int start = at(index).directive;
  if (start < 0) return "";
  return at(start + 1).directive == start ? (*this)[start + 1] : "#";
}

int Tokens::closing(int index) const {
  for (int depth = 0; index < size(); ++index) {
    if (is_one_of((*this)[index], {"(", "[", "{"})) ++depth;
    if (is_one_of((*this)[index], {")", "]", "}"}) && --depth == 0) break;
  }
  return index;
}

int Tokens::first_from(int line, int column) const {
  const auto is_before = [&](const Token& token) {
    return std::pair(token.line, token.column) < std::pair(line, column);
  };
  return static_cast<int>(std::ranges::partition_point(tokens_, is_before) - tokens_.begin());
}

bool Tokens::has_macro_parameters(int index) const {
  const Token& name = at(at(index).directive + 2);
  const Token& next = at(at(index).directive + 3);
  return next.text == "(" && next.offset == name.offset + name.text.size();
}

int Tokens::start_of_macro_body(int index) const {
  const int name = at(index).directive + 2;
  return (has_macro_parameters(index) ? closing(name + 1) : name) + 1;
}

int Tokens::start_of_statement(int index) const {
  for (; index > 0; --index) {
    const Token& before = at(index - 1);
    if (before.directive != at(index).directive || is_one_of(before.text, {";", "{", "}"})) break;
    // A macro that writes whole declarations needs no semicolon.
    if (before.text != ")" || before.line + 1 >= at(index).line) continue;
    int name = index - 2;
    for (int depth = 1; name > 0 && depth > 0; --name)
      depth += (*this)[name] == ")" ? 1 : (*this)[name] == "(" ? -1 : 0;
    if (!(*this)[name].starts_with("__") && (*this)[name] != "requires") break;
  }
  return index;
}

}  // namespace kv::importer
