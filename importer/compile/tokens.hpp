// C++ text as the preprocessor splits it, with no macro expanded and no branch left out.
#pragma once

#include <string_view>
#include <vector>

namespace kv::importer {

struct Token {
  enum class Kind { Name, Literal, Sign };  // a sign is one character
  Kind kind = Kind::Sign;
  std::string_view text;
  size_t offset = 0;
  int line = 0, column = 0;  // the column counts bytes
  int directive = -1;        // the index of the `#` that starts the directive in which it stands
};

struct Comment {
  std::string_view text;  // after the `//`
  int next = 0;           // the index of the token that follows
};

class Tokens {
 public:
  // Keeps views of the text.
  explicit Tokens(std::string_view text);

  int size() const { return static_cast<int>(tokens_.size()); }
  // An empty sign outside the text.
  const Token& at(int index) const { return index >= 0 && index < size() ? tokens_[index] : none_; }
  std::string_view operator[](int index) const { return at(index).text; }
  bool is_name(int index) const { return at(index).kind == Token::Kind::Name; }
  // "define" for each token of a #define. Empty outside a directive.
  std::string_view directive_of(int index) const;
  // Of the bracket `(`, `[` or `{` at the index, or size().
  int closing(int index) const;
  // The first that starts at the place or later.
  int first_from(int line, int column) const;
  // The first token of the statement or declaration that holds the token.
  int start_of_statement(int index) const;
  // Of the #define in which the token stands.
  bool has_macro_parameters(int index) const;
  int start_of_macro_body(int index) const;

  const std::vector<Comment>& comments() const { return comments_; }

 private:
  std::vector<Token> tokens_;
  std::vector<Comment> comments_;
  Token none_;
};

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words);

}  // namespace kv::importer
