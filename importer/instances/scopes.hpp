// Follows the braces of a file, token by token.
#pragma once

#include <string>
#include <vector>

#include "importer/compile/tokens.hpp"

namespace kv::importer {

class Scopes {
 public:
  explicit Scopes(const Tokens& tokens) : tokens_(tokens) {}

  // For each token in turn.
  void pass(int index);

  bool is_in_namespace() const { return open_.empty() || open_.back().kind == Kind::Namespace; }
  bool is_in_plain_enum() const { return !open_.empty() && open_.back().kind == Kind::PlainEnum; }
  bool is_in_function() const;  // false in doubt
  std::string prefix() const;   // "a::b::"

 private:
  enum class Kind { Namespace, PlainEnum, Function, Other };
  struct Scope {
    Kind kind = Kind::Other;
    std::string prefix;
  };

  Scope opened_at(int brace) const;

  const Tokens& tokens_;
  std::vector<Scope> open_;
  std::vector<std::vector<Scope>> before_conditionals_;
};

}  // namespace kv::importer
