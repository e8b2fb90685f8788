// What the compiler's errors and the missing headers may have changed or hidden.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "language/cuda_import/conditionals.hpp"
#include "language/cuda_import/unit.hpp"

namespace kv::cuda_import {
namespace {

constexpr const char* kHeaderHelp = "headers are found with -I, and macros are set with -D";

bool has_token(const std::vector<Token>& tokens, std::string_view text) {
  return std::ranges::find(tokens, text, &Token::text) != tokens.end();
}

bool is_launch_index(const Token& token) { return token.text == "threadIdx" || token.text == "blockIdx"; }

bool ends_head(const Token& token) { return token.text == ";" || token.text == "{" || token.text == "}"; }

// The words that may be what the head of a template or of a device function declares.
std::vector<Token> declared_names(const std::vector<Token>& head) {
  std::vector<Token> names;
  if (!has_token(head, "template") && !has_token(head, "__device__")) return names;
  // A specialisation for a type that is not known applies to no known one, unless it states a condition.
  const bool has_condition =
      has_token(head, "enable_if") || has_token(head, "enable_if_t") || has_token(head, "void_t");
  int depth = 0;
  for (size_t i = 1; i + 1 < head.size(); ++i) {
    const std::string &before = head[i - 1].text, &after = head[i + 1].text;
    depth += head[i].text == "(" ? 1 : head[i].text == ")" ? -1 : 0;
    const bool is_class = has_condition && (before == "struct" || before == "class") && after == "<";
    const bool is_function = before != "=" && before != "::" && after == "(";
    if (depth == 0 && (is_class || is_function)) names.push_back(head[i]);
  }
  return names;
}

}  // namespace

// What the text holds, or would hold, counts as having an error.
void Unit::add_doubt(const Doubt& doubt) {
  const auto is_inside = [&](const Position& at) {
    return at.file == doubt.begin.file && doubt.begin.offset <= at.offset && at.offset <= doubt.end;
  };
  errors_.push_back({.at = doubt.begin, .message = doubt.cause, .is_doubt = true});
  for (const std::string& macro : doubt.macros) spoilt_.emplace(macro, doubt.cause);
  std::set<std::string> overloadable;
  bool is_in_declaration = false;
  for (const Node& node : declarations_) {
    if (clang().isDeclaration(node.kind()) == 0) continue;
    if (node.is_function() || node.is(CXCursor_ClassTemplate)) overloadable.insert(node.name());
    const bool holds_it = contains(node, doubt.begin);
    is_in_declaration = is_in_declaration || holds_it;
    if (is_inside(start_of(node))) errors_.push_back({.at = start_of(node), .message = doubt.cause, .is_doubt = true});
    // Clang works out constants without the importer's seeing the function.
    if (holds_it && has_token(tokens(node), "constexpr")) spoilt_.emplace(node.name(), doubt.cause);
  }
  for (const auto& [begin, end] : skipped_ranges(doubt.begin.file)) {
    if (is_in_declaration || !is_inside({doubt.begin.file, begin})) continue;
    int depth = 0;
    for (const Token& token : tokens({doubt.begin.file, begin}, end)) {
      depth += token.text == "{" ? 1 : token.text == "}" ? -1 : 0;
      if (token.text == "namespace" || token.text == "\"C\"") --depth;
      if (depth <= 0 && overloadable.contains(token.text)) spoilt_.emplace(token.text, doubt.cause);
      if (token.text == "__global__") skipped_kernels_.push_back({.at = token.at, .message = doubt.cause});
    }
  }
}

// A macro that nothing defines may stand for `__global__`.
bool Unit::may_be_unseen_kernel(const Node& declaration, const std::set<std::string>& launched) const {
  const Error* const error = error_outside_bodies(declaration);
  const bool is_broken = error != nullptr && !error->is_doubt;
  if (!is_broken && !declaration.is(CXCursor_FunctionDecl)) return false;
  const std::vector<Token> all = tokens(declaration);
  if (has_token(all, "__device__") || declaration.child(CXCursor_CUDADeviceAttr) ||
      declaration.child(CXCursor_CUDAGlobalAttr)) {
    return false;
  }
  if (is_broken) return launched.contains(declaration.name()) || std::ranges::any_of(all, is_launch_index);
  const auto reads_index = [&](const Node& node) {
    return node.is(CXCursor_DeclRefExpr) && is_launch_index({node.name()}) && is_builtin(node.referenced());
  };
  return !has_token(all, "constexpr") && std::ranges::any_of(declaration.descendants(), reads_index);
}

std::vector<Unsupported> Unit::unseen_kernels() {
  std::vector<Unsupported> found;
  if (errors_.empty()) return found;
  const auto add = [&](const Position& at, const std::string& construct) {
    const ir::Span place = span(at, 1);
    const auto is_there = [&](const Unsupported& each) {
      return each.span.file == place.file && each.span.line == place.line;
    };
    if (place.line > 0 && std::ranges::none_of(found, is_there)) found.push_back({construct, place, kHeaderHelp});
  };
  for (const Error& kernel : skipped_kernels_) add(kernel.at, "a kernel that is left out by " + kernel.message);
  const std::string unparsed = "code that does not parse and may be a kernel";
  const std::vector<Token> all = live_tokens(main_);
  const auto skipped = skipped_ranges(main_);
  std::set<std::string> launched;
  bool has_stray_code = false;
  for (size_t i = 1; i < all.size(); ++i) {
    const Position at = all[i].at;
    if (all[i].text == "<<<") launched.insert(all[i - 1].text);
    if (has_stray_code || !is_launch_index(all[i])) continue;
    const auto skips_it = [&](const auto& range) { return range.first <= at.offset && at.offset < range.second; };
    const auto owns_it = [&](const Node& node) { return contains(node, at); };
    has_stray_code = std::ranges::none_of(skipped, skips_it) && std::ranges::none_of(declarations_, owns_it);
    if (has_stray_code) add(at, unparsed);
  }
  for (const Node& node : declarations_) {
    if (clang().isDeclaration(node.kind()) != 0 && may_be_unseen_kernel(node, launched)) add(position(node), unparsed);
  }
  return found;
}

bool Unit::has_error_in(const Node& declaration) const {
  return std::ranges::any_of(errors_, [&](const Error& error) { return contains(declaration, error.at); }) ||
         spoilt_token(declaration);
}

const Unit::Error* Unit::error_outside_bodies(const Node& declaration) const {
  for (const Error& error : errors_) {
    if (!contains(declaration, error.at)) continue;
    const auto is_its_body = [&](const Node& node) {
      return node.is(CXCursor_CompoundStmt) && contains(node, error.at);
    };
    if (std::ranges::none_of(declaration.descendants(), is_its_body)) return &error;
  }
  return nullptr;
}

// Clang works out constants without the importer's seeing the function.
const Unit::Error* Unit::error_in_constant_code(const Node& declaration) const {
  for (const Node& function : declaration.is_function() ? std::vector{declaration} : declaration.children()) {
    if (function != declaration && clang().CXXMethod_isStatic(function.raw) == 0) continue;
    if (!has_token(tokens(start_of(function), position(function).offset), "constexpr")) continue;
    const auto found = std::ranges::find_if(errors_, [&](const Error& error) { return contains(function, error.at); });
    if (found != errors_.end()) return &*found;
  }
  return nullptr;
}

// An overload or specialisation whose head does not parse leaves no declaration, and its uses choose another.
void Unit::spoil_lost_overloads() {
  std::set<std::string> overloadable;
  std::set<Position> declared;
  for (const Node& node : declarations_) {
    if (node.is_function() || node.is(CXCursor_ClassTemplate)) overloadable.insert(node.name());
    if (node.is_function()) declared.insert(position(node));
  }
  std::map<CXFile, std::vector<Token>> texts;
  for (const Error& error : errors_) {
    const auto is_its_body = [&](const Node& node) {
      return clang().isDeclaration(node.kind()) != 0 && contains(node, error.at) && node.body() &&
             contains(node.body(), error.at);
    };
    if (error.is_doubt || error.message.ends_with("file not found") || is_builtin(error.at.file) ||
        std::ranges::any_of(declarations_, is_its_body)) {
      continue;
    }
    if (!texts.contains(error.at.file)) texts[error.at.file] = live_tokens(error.at.file);
    const std::vector<Token>& all = texts.at(error.at.file);
    const auto place = std::ranges::lower_bound(all, error.at, {}, &Token::at);
    const auto first = std::find_if(std::make_reverse_iterator(place), all.rend(), ends_head).base();
    for (const Token& name : declared_names({first, std::find_if(place, all.end(), ends_head)})) {
      if (overloadable.contains(name.text) && !declared.contains(name.at)) spoilt_.emplace(name.text, error.cause());
    }
  }
}

std::optional<Token> Unit::spoilt_token(const Node& declaration) const {
  if (spoilt_.empty()) return std::nullopt;
  const std::vector<Token> all = tokens(declaration);
  for (size_t i = 0; i < all.size(); ++i) {
    if (!spoilt_.contains(all[i].text) || all[i].at == position(declaration)) continue;
    if (i > 0 && (all[i - 1].text == "." || all[i - 1].text == "->")) continue;
    const auto hides_it = [&](const Node& node) {
      return (node.is(CXCursor_VarDecl) || node.is(CXCursor_ParmDecl) || node.is(CXCursor_FieldDecl)) &&
             node.name() == all[i].text;
    };
    if (std::ranges::none_of(declaration.descendants(), hides_it)) return all[i];
  }
  return std::nullopt;
}

// A name is spoilt if its declaration has an error, or mentions a spoilt name.
void Unit::find_spoilt_names() {
  spoil_lost_overloads();
  for (size_t before = SIZE_MAX; before != spoilt_.size();) {
    before = spoilt_.size();
    for (const Node& node : declarations_) {
      const bool is_declaration = clang().isDeclaration(node.kind()) != 0;
      if ((!is_declaration && !node.is(CXCursor_MacroDefinition)) || spoilt_.contains(node.name())) continue;
      if (position(node).file == main_ && position(node).offset > size_) continue;
      const bool is_checked_by_calls =
          node.is_function() &&
          (spoilt_.empty() || !has_token(tokens(start_of(node), position(node).offset), "constexpr"));
      std::optional<std::string> cause;
      const Error* error = is_declaration ? error_outside_bodies(node) : nullptr;
      if (error == nullptr && is_declaration) error = error_in_constant_code(node);
      if (error != nullptr) {
        cause = error->cause();
      } else if (const auto token = is_checked_by_calls ? std::nullopt : spoilt_token(node)) {
        cause = spoilt_.at(token->text);
      } else if (clang().isInvalidDeclaration(node.raw) != 0) {
        cause = "an error: its declaration is invalid";
      }
      if (!cause) continue;
      spoilt_.emplace(node.name(), *cause);
      if (!node.is(CXCursor_EnumDecl)) continue;
      for (const Node& constant : node.children()) spoilt_.emplace(constant.name(), *cause);
    }
  }
}

void Unit::require_intact(const Node& declaration, const ir::Span& use) {
  if (errors_.empty() || intact_.contains(identify(declaration))) return;
  const auto place = [&](const Position& at, size_t length) {
    const ir::Span found = span(at, length);
    return found.line > 0 ? found : use;
  };
  for (const Error& error : errors_) {
    if (!error.is_directive && !contains(declaration, error.at)) continue;
    throw Unsupported{error.cause(), place(error.at, 1), kHeaderHelp};
  }
  // Default arguments may stand in the first declaration, or in the head of the template.
  std::vector<Node> texts = {declaration};
  if (declaration.is_function()) texts.push_back(declaration.canonical());
  if (declaration.is_function() && declaration.pattern()) texts.push_back(declaration.pattern());
  for (const Node& text : texts) {
    if (const auto token = is_builtin(text) ? std::nullopt : spoilt_token(text)) {
      throw Unsupported{fmt::format("`{}`, which depends on {}", token->text, spoilt_.at(token->text)),
                        place(token->at, token->text.size()), kHeaderHelp};
    }
  }
  if (clang().isInvalidDeclaration(declaration.raw) != 0) {
    throw Unsupported{fmt::format("`{}`, which does not compile", declaration.name()), use, kHeaderHelp};
  }
  intact_.insert(identify(declaration));
}

void Unit::require_intact(const std::string& template_argument, const ir::Span& use) const {
  std::string word;
  for (const char byte : template_argument + " ") {
    if (std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_') {
      word += byte;
    } else if (const auto found = spoilt_.find(std::exchange(word, ""));
               found != spoilt_.end() && !found->first.empty()) {
      throw Unsupported{fmt::format("`{}`, which depends on {}", found->first, found->second), use, kHeaderHelp};
    }
  }
}

}  // namespace kv::cuda_import
