#include "importer/instances/scopes.hpp"

#include <algorithm>

namespace kv::importer {

Scopes::Scope Scopes::opened_at(int brace) const {
  int last = brace - 1;
  while (tokens_.at(last).directive >= 0) last = tokens_.at(last).directive - 1;
  const int start = tokens_.start_of_statement(last);
  bool is_type = false;
  for (int i = start; i <= last; ++i) {
    is_type |=
        is_one_of(tokens_[i], {"struct", "class", "union", "enum"}) && !is_one_of(tokens_[i - 1], {"<", ",", "("});
  }
  if (!is_type && is_one_of(tokens_[last], {")", "const", "noexcept", "override"})) return {Kind::Function, ""};
  if (!is_in_namespace()) return {};
  if (tokens_[last].starts_with('"') && tokens_[last - 1] == "extern") return {Kind::Namespace, ""};
  Scope scope;
  for (int i = start; i <= last; ++i) {
    if (tokens_[i] == "__attribute__" || tokens_[i] == "[") {
      i = tokens_.closing(i);
    } else if (tokens_[i] == "namespace") {
      scope = {Kind::Namespace, ""};
    } else if (scope.kind == Kind::Namespace && tokens_.is_name(i) && tokens_[i] != "inline") {
      scope.prefix.append(tokens_[i]).append("::");
    } else if (tokens_[i] == "enum" && !is_one_of(tokens_[i + 1], {"class", "struct"}) && tokens_[last] != ")") {
      scope.kind = Kind::PlainEnum;
    }
  }
  return scope;
}

void Scopes::pass(int index) {
  const int directive = tokens_.at(index).directive;
  if (directive < 0 && tokens_[index] == "{") open_.push_back(opened_at(index));
  if (directive < 0 && tokens_[index] == "}" && !open_.empty()) open_.pop_back();
  if (directive != index) return;
  // Each branch may open the same brace.
  const std::string_view name = tokens_.directive_of(index);
  if (name.starts_with("if")) before_conditionals_.push_back(open_);
  if (before_conditionals_.empty()) return;
  if (name.starts_with("el")) open_ = before_conditionals_.back();
  if (name == "endif") before_conditionals_.pop_back();
}

bool Scopes::is_in_function() const { return std::ranges::count(open_, Kind::Function, &Scope::kind) > 0; }

std::string Scopes::prefix() const {
  std::string prefix;
  for (const Scope& scope : open_) prefix += scope.prefix;
  return prefix;
}

}  // namespace kv::importer
