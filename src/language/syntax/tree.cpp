#include "language/syntax/tree.hpp"

#include <charconv>

#include "language/syntax/parse.hpp"

namespace kv::syntax {

std::string File::text(const Expr& expr) const {
  std::string joined;
  for (size_t i = expr.first_token; i <= expr.last_token; ++i) {
    if (i > expr.first_token && tokens[i].after_space) joined += ' ';
    joined += tokens[i].text;
  }
  return joined;
}

std::optional<Expr> parse_number(const std::string& text) {
  const auto only = [&](const char* digits, size_t from) {
    return text.size() > from && text.find_first_not_of(digits, from) == std::string::npos;
  };
  if ((text.starts_with("0x") || text.starts_with("0X")) && only("0123456789abcdefABCDEF", 2)) {
    return Expr{.integer = Integer(text.substr(2), 16)};
  }
  if (only("0123456789", 0)) {
    if (text.size() > 1 && text[0] == '0') return std::nullopt;  // C would read it as octal
    return Expr{.integer = Integer(text, 10)};
  }
  Expr number{.kind = ExprKind::Float};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number.real);
  if (error != std::errc() || stop != end || text[0] == '-') return std::nullopt;
  return number;
}

}  // namespace kv::syntax
