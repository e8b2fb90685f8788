#include "language/cuda_import/launches.hpp"

#include <algorithm>
#include <cctype>

namespace kv::cuda_import {
namespace {

bool is_class_template(const Node& node) {
  return node.is(CXCursor_ClassTemplate) || node.is(CXCursor_ClassTemplatePartialSpecialization);
}

bool is_class(const Node& node) {
  return is_class_template(node) || node.is(CXCursor_StructDecl) || node.is(CXCursor_ClassDecl) ||
         node.is(CXCursor_UnionDecl);
}

// A constructor or an operator is called without its name, so its class stands for it.
std::string mentioned_name(const Node& pattern) {
  const std::string name = pattern.name();
  const bool is_unnamed = name.starts_with("operator(") || name.starts_with('~') || name.ends_with('>');
  return is_unnamed && is_class(pattern.parent()) ? pattern.parent().name() : name;
}

bool is_instance_of(const Node& instance, const Node& written) {
  Node pattern = instance.pattern();
  while (pattern && pattern.canonical() != written.canonical()) pattern = pattern.pattern();
  return static_cast<bool>(pattern);
}

// The brackets that open at `at`, which is left after them. Empty if they do not close.
std::vector<Token> brackets_at(const std::vector<Token>& tokens, size_t& at) {
  const bool angles = tokens[at].text == "<";
  std::vector<Token> inside;
  int depth = 0, open_angles = 0;
  do {
    const std::string& token = tokens[at].text;
    depth += token == "(" || token == "{" ? 1 : token == ")" || token == "}" ? -1 : 0;
    if (token == ";" || depth < 0) return {};
    if (angles && depth == 0) open_angles += token == "<" ? 1 : token == ">" ? -1 : token == ">>" ? -2 : 0;
    inside.push_back(tokens[at]);
  } while (++at < tokens.size() && (depth > 0 || open_angles > 0));
  return inside;
}

std::string text_of(const std::vector<Token>& tokens) {
  std::string text;
  for (const Token& token : tokens) text.append(token.text).append(" ");
  return text;
}

size_t argument_count(const std::vector<Token>& brackets) {
  size_t count = brackets.size() > 2 ? 1 : 0;
  for (size_t at = 1; at < brackets.size();) {
    const std::string& token = brackets[at].text;
    if (token == ",") ++count;
    if (token != "<" && token != "(" && token != "{") {
      ++at;
    } else if (brackets_at(brackets, at).empty()) {
      break;
    }
  }
  return count;
}

}  // namespace

LaunchFinder::LaunchFinder(Unit& unit, Appendix& appendix, const std::vector<Expansion>& expansions)
    : unit_(unit), appendix_(appendix), expansions_(expansions) {
  for (CXFile file : unit.files()) std::ranges::move(unit.live_tokens(file), std::back_inserter(tokens_));
  for (const Node& node : unit.declarations()) {
    const bool is_declaration = clang().isDeclaration(node.kind()) != 0;
    if (Appendix::declares(node) || (!is_declaration && !node.is(CXCursor_MacroDefinition))) continue;
    definitions_.emplace(node.name(), node);
    for (const Node& constant : node.is(CXCursor_EnumDecl) ? node.children() : std::vector<Node>()) {
      definitions_.emplace(constant.name(), constant);
    }
    if (!is_declaration) continue;
    for (Node scope = node.parent(); clang().isDeclaration(scope.kind()) != 0; scope = scope.parent()) {
      namespaces_.insert(scope.name());
    }
    note_references(node, false);
  }
}

void LaunchFinder::follow(const Node& function) {
  if (!followed_.insert(unit_.identify(function)).second) return;
  instances_.push_back(function);
  if (!function.is_kernel() && function.definition()) note_references(function.definition(), true);
}

void LaunchFinder::note_references(const Node& root, bool is_instance) {
  std::vector<Node> nodes = root.descendants();
  nodes.push_back(root);
  for (const Node& node : nodes) {
    if (const CType type = node.type(); type.is_record() && type.declaration().pattern()) {
      class_uses_.emplace(unit_.identify(type.declaration().canonical()), node);
    }
    const Node target = node.referenced();
    if (clang().isDeclaration(target.kind()) == 0) continue;
    const bool is_name = !node.is_expression() || node.is(CXCursor_DeclRefExpr) || node.is(CXCursor_MemberRefExpr);
    const bool is_open = target.is(CXCursor_FunctionTemplate) && !node.is(CXCursor_FunctionTemplate);
    if (is_name && !is_open) references_[Unit::spelling_of(node)].push_back({Unit::writing_of(node), is_instance});
    if (node.is_expression() && target.is_function() && target.pattern() && !unit_.is_builtin(target)) follow(target);
  }
}

bool LaunchFinder::is_shown(const Mention& mention, bool counts_instances) const {
  const auto found = references_.find(mention.spelt);
  const auto counts = [&](const Reference& each) {
    return each.written == mention.written && (counts_instances || !each.is_in_instance);
  };
  return found != references_.end() && std::ranges::count_if(found->second, counts) >= mention.rank;
}

bool LaunchFinder::is_launched_by_macro(const Position& argument) const {
  return std::ranges::any_of(expansions_, [&](const Expansion& each) {
    return each.name.at.file == argument.file && each.name.at.offset < argument.offset && argument.offset < each.end &&
           std::ranges::count(each.words, "<<<", &Token::text) > 0;
  });
}

// Whether the word is a member's name, or one of a library such as `thrust::`.
bool LaunchFinder::is_foreign(const std::vector<Token>& words, size_t index) const {
  if (index < 2) return false;
  const Token &scope = words[index - 2], &link = words[index - 1];
  if (link.text != "::") return link.text == "." || link.text == "->";
  const bool qualifies = std::isalpha(static_cast<unsigned char>(scope.text[0])) != 0 &&
                         scope.at.offset + scope.text.size() == link.at.offset;
  return qualifies && !namespaces_.contains(scope.text) && !definitions_.contains(scope.text);
}

std::vector<LaunchFinder::Mention> LaunchFinder::mentions_of(const Node& pattern) const {
  const std::string name = mentioned_name(pattern);
  const bool is_member = is_class(pattern.parent());
  const auto names_it = [&](const std::vector<Token>& words, size_t i) {
    return words[i].text == name && (is_member || !is_foreign(words, i));
  };
  std::vector<Mention> found;
  for (size_t i = 0; i + 1 < tokens_.size(); ++i) {
    if (!names_it(tokens_, i)) continue;
    const Position at = tokens_[i].at;
    const auto defines_macro = [&](const Node& node) {
      return node.is(CXCursor_MacroDefinition) && unit_.contains(node, at);
    };
    if (std::ranges::any_of(unit_.declarations(), defines_macro)) continue;
    Mention mention{.spelt = at, .written = at, .is_instantiation = is_in_instantiation(tokens_, i)};
    size_t next = i + 1;
    if (tokens_[next].text == "<") mention.arguments = brackets_at(tokens_, next);
    const std::string after = next < tokens_.size() ? tokens_[next].text : "";
    if (mention.is_instantiation && after == "(") mention.signature = brackets_at(tokens_, next);
    const bool is_called = after == (pattern.is_kernel() ? "<<<" : "(");
    mention.has_text = is_called || !mention.arguments.empty() || !mention.signature.empty();
    if (mention.has_text || is_launched_by_macro(at)) found.push_back(mention);
  }
  for (const Expansion& expansion : expansions_) {
    std::map<Position, int> counts;
    for (size_t i = 0; i < expansion.words.size(); ++i) {
      const Position at = expansion.words[i].at;
      if (!names_it(expansion.words, i)) continue;
      found.push_back({.spelt = at,
                       .written = expansion.name.at,
                       .rank = ++counts[at],
                       .is_instantiation = is_in_instantiation(expansion.words, i)});
    }
  }
  return found;
}

Node LaunchFinder::declaration_at(const Position& at) const {
  const auto found = std::ranges::find_if(unit_.declarations(), [&](const Node& node) {
    return clang().isDeclaration(node.kind()) != 0 && unit_.contains(node, at);
  });
  return found == unit_.declarations().end() ? Node{} : *found;
}

// The function whose text holds this place, if it is a template or belongs to one.
Node LaunchFinder::template_at(const Position& at) const {
  Node function = declaration_at(at);
  while (is_class(function)) {
    const std::vector<Node> members = function.children();
    const auto found = std::ranges::find_if(members, [&](const Node& member) {
      return (member.is_function() || is_class(member)) && unit_.contains(member, at);
    });
    function = found == members.end() ? Node{} : *found;
  }
  if (!function.is_function()) return {};
  Node scope = function.parent();
  while (is_class(scope) && !is_class_template(scope)) scope = scope.parent();
  return function.is(CXCursor_FunctionTemplate) || is_class_template(scope) ? function : Node{};
}

bool LaunchFinder::means_the_same_everywhere(const std::string& word, const Position& at,
                                             std::set<std::string>& checked) const {
  if (!checked.insert(word).second) return true;
  const auto [first, last] = definitions_.equal_range(word);
  for (auto entry = first; entry != last; ++entry) {
    const Node& node = entry->second;
    if (!node.is(CXCursor_MacroDefinition)) {
      if (node.parent().canonical() != first->second.parent().canonical()) return false;
      continue;
    }
    const auto is_stable = [&](const Token& each) { return means_the_same_everywhere(each.text, at, checked); };
    if (std::next(first) != last || !std::ranges::all_of(unit_.tokens(node), is_stable)) return false;
  }
  const Node scope = declaration_at(at);
  if (!scope) return true;
  std::vector<Node> inner = scope.descendants();
  if (is_class(scope.parent())) std::ranges::copy(scope.parent().children(), std::back_inserter(inner));
  return std::ranges::none_of(
      inner, [&](const Node& node) { return clang().isDeclaration(node.kind()) != 0 && node.name() == word; });
}

// Whether the mention's text names the same instance wherever it stands.
bool LaunchFinder::is_fixed(const Mention& mention, const Node& pattern) const {
  if (!mention.has_text || is_class(pattern.parent())) return false;
  std::set<std::string> checked;
  for (size_t i = 1; i < mention.arguments.size(); ++i) {
    const bool is_qualified = mention.arguments[i - 1].text == "::";
    if (!is_qualified && !means_the_same_everywhere(mention.arguments[i].text, mention.written, checked)) return false;
  }
  if (!mention.signature.empty()) return true;
  // A call would deduce these, where the appendix takes their defaults.
  const std::vector<Node> parameters = pattern.template_parameters();
  for (size_t i = argument_count(mention.arguments); i < parameters.size(); ++i) {
    const auto deduces_it = [&](const Node& child) {
      return child.is(CXCursor_ParmDecl) &&
             std::ranges::count(child.descendants(), parameters[i], &Node::referenced) > 0;
    };
    if (std::ranges::any_of(pattern.children(), deduces_it)) return false;
  }
  return true;
}

bool LaunchFinder::has_instance(const Node& launcher, bool with_body) const {
  return std::ranges::any_of(instances_, [&](const Node& instance) {
    return is_instance_of(instance, launcher) && (instance.definition() && instance.definition().body()) == with_body;
  });
}

void LaunchFinder::explain_mentions(const Node& pattern, Search& search) {
  for (const Mention& mention : mentions_of(pattern)) {
    if (is_shown(mention, false)) continue;
    const Node launcher = template_at(mention.written);
    const bool is_seen = is_shown(mention, true);
    if (is_fixed(mention, pattern)) {
      if (is_seen) continue;
      if (const Node instance = appendix_.instance(pattern, text_of(mention.arguments), text_of(mention.signature))) {
        if (instance.is_kernel()) search.launches.instances.push_back(instance);
        follow(instance);
        continue;
      }
    } else if (launcher) {
      explain_launcher(launcher, search);
    }
    if (is_seen) continue;
    const ir::Span span = unit_.span(mention.written, mention.has_text ? pattern.name().size() : 1);
    const auto skips_it = [&](const auto& range) {
      return range.first <= mention.written.offset && mention.written.offset < range.second;
    };
    // In a launcher, what is left to hide it is an `if constexpr`.
    const bool may_be_lost = launcher && (unit_.has_error_in(launcher) ||
                                          std::ranges::any_of(unit_.skipped_ranges(mention.written.file), skips_it));
    if (!launcher || (may_be_lost && has_instance(launcher, true))) {
      search.launches.unresolved.push_back(span);
    } else if (pattern.is_kernel() && mention.written.file == unit_.main_file()) {
      search.never_instantiated.push_back(span);
    }
  }
}

// Such a call leaves no mention, so each instance of the class must have one of the member.
void LaunchFinder::explain_implicit_calls(const Node& member, Search& search) {
  for (const auto& entry : class_uses_) {
    const Node owner = entry.second.type().declaration();
    const auto is_its_member = [&](const Node& instance) {
      return instance.parent().canonical() == owner.canonical() && is_instance_of(instance, member);
    };
    if (is_instance_of(owner, member.parent()) && std::ranges::none_of(instances_, is_its_member)) {
      search.launches.unresolved.push_back(unit_.span(entry.second));
    }
  }
}

void LaunchFinder::explain_launcher(const Node& launcher, Search& search) {
  if (launcher.is_kernel() || !search.patterns.insert(unit_.identify(launcher.canonical())).second) return;
  explain_mentions(launcher, search);
  if (mentioned_name(launcher) != launcher.name() || clang().CXXMethod_isVirtual(launcher.raw) != 0) {
    explain_implicit_calls(launcher, search);
  }
  // An instance loses its body if it has an error that the template's text has not.
  if (has_instance(launcher, false) && unit_.has_error_in(launcher)) {
    search.launches.unresolved.push_back(unit_.name_span(launcher));
  }
  // libclang lists no members in a class that is instantiated explicitly.
  for (Node scope = launcher.parent(); is_class(scope); scope = scope.parent()) {
    for (const Mention& mention : mentions_of(scope)) {
      if (mention.is_instantiation) search.launches.unresolved.push_back(unit_.span(mention.written, 1));
    }
  }
}

Launches LaunchFinder::launches_of(const Node& kernel) {
  Search search;
  // An instance of a launcher that one search finds can explain a mention that it has passed.
  for (size_t known = SIZE_MAX; std::exchange(known, instances_.size()) != instances_.size();) {
    search = {};
    explain_mentions(kernel, search);
  }
  Launches result{.unresolved = search.launches.unresolved};
  std::ranges::copy_if(instances_, std::back_inserter(result.instances),
                       [&](const Node& instance) { return instance.pattern().canonical() == kernel.canonical(); });
  std::ranges::copy(search.launches.instances, std::back_inserter(result.instances));
  if (unit_.is_in_main_file(kernel) || !result.instances.empty()) {
    std::ranges::copy(search.never_instantiated, std::back_inserter(result.unresolved));
  }
  return result;
}

}  // namespace kv::cuda_import
