#include "importer/compile/hiding.hpp"

#include <algorithm>

namespace kv::importer {
namespace {

bool is_space(std::string_view word) {
  return is_one_of(word, {"__shared__", "__device__", "__constant__", "__managed__"});
}

// The variables that are declared after the keyword, each with the number of its extents. Moves to the end.
std::map<std::string_view, int> declared_ranks(const Tokens& tokens, int& i) {
  const int directive = tokens.at(i).directive;
  std::map<std::string_view, int> ranks;
  for (int angles = 0; ++i < tokens.size() && !is_one_of(tokens[i], {";", "="});) {
    // A macro may leave the `;` to its user.
    if (tokens.at(i).directive != directive) return directive < 0 ? decltype(ranks){} : ranks;
    const bool is_attribute = tokens[i - 1].starts_with("__") || tokens[i - 1] == "alignas";
    if (tokens[i] == "operator" || (tokens[i] == "(" && !is_attribute && angles == 0) ||
        (tokens[i] == "{" && tokens[i - 1] == ")"))
      return {};
    angles += (tokens[i] == "<" ? 1 : 0) - (tokens[i] == ">" ? 1 : 0);
    const bool is_last = tokens.at(i + 1).directive != directive;
    if (angles == 0 && tokens.is_name(i) && (is_last || is_one_of(tokens[i + 1], {"[", ",", ";", "="}))) {
      int& rank = ranks[tokens[i]];
      for (; tokens[i + 1] == "["; i = tokens.closing(i + 1)) ++rank;
    } else if (is_one_of(tokens[i], {"(", "{"})) {
      i = tokens.closing(i);
    }
  }
  return ranks;
}

bool starts_macro_body(const Tokens& tokens, int index) {
  return tokens.directive_of(index) == "define" && index == tokens.start_of_macro_body(index);
}

bool is_parameter(const Tokens& tokens, int index) {
  const int name = tokens.at(index).directive + 2;
  if (tokens.directive_of(index) != "define" || !tokens.has_macro_parameters(name)) return false;
  for (int i = tokens.closing(name + 1); --i > name;) {
    if (tokens[i] == tokens[index]) return true;
  }
  return false;
}

bool is_keyword(std::string_view word) { return is_one_of(word, {"return", "else", "if", "while", "for", "switch"}); }

// Of the `)` at the index, or -1.
int opening(const Tokens& tokens, int index) {
  for (int depth = 0; index >= 0; --index) {
    depth += (tokens[index] == ")" ? 1 : 0) - (tokens[index] == "(" ? 1 : 0);
    if (depth == 0) break;
  }
  return index;
}

// With the namespaces before it.
int start_of_name(const Tokens& tokens, int name) {
  while (tokens[name - 1] == ":" && tokens[name - 2] == ":" &&
         tokens.at(name - 1).offset == tokens.at(name - 2).offset + 1)
    name -= tokens.is_name(name - 3) && !is_keyword(tokens[name - 3]) ? 3 : 2;
  return name;
}

// Whether an operand starts here. After any other token, a name may be that of a member, or be declared anew.
bool starts_operand(const Tokens& tokens, int index, bool is_in_list) {
  if (starts_macro_body(tokens, index)) return true;
  const std::string_view last = tokens[index - 1];
  if (last == "*" || last == "&") return tokens[index - 2] == ";" || starts_operand(tokens, index - 1, is_in_list);
  if (last == ")") {  // a cast or a condition, and no attribute
    const int before = opening(tokens, index - 1) - 1;
    return !tokens.is_name(before) || is_keyword(tokens[before]);
  }
  if (last != "(") return is_one_of(last, {"=", "{", "?", ":", "+", "-", "[", "return"}) || (last == "," && is_in_list);
  const bool is_declarator = is_one_of(tokens[index], {"*", "&"}) && tokens[tokens.closing(index - 1) + 1] == "[" &&
                             !starts_operand(tokens, index - 1, is_in_list);
  return !is_declarator && !is_one_of(tokens[index - 2], {"decltype", "alignof", "__alignof__", "defined"});
}

// Whether its expression may take a row or member of it, or bind a reference that does. An alias may hide its rank.
bool may_give_array(const Tokens& tokens, int name, int rank) {
  const int start = start_of_name(tokens, name);
  int next = name + 1, subscripts = 0;
  for (; tokens[next] == "["; next = tokens.closing(next) + 1) ++subscripts;
  if (tokens[next] == "." && tokens.is_name(next + 1)) {
    while (tokens[next] == "[" || (tokens[next] == "." && tokens.is_name(next + 1)))
      next = tokens[next] == "[" ? tokens.closing(next) + 1 : next + 2;
    return tokens[next] != "(";
  }
  if (subscripts > 0 && (subscripts < rank || rank == 0)) return true;
  const bool is_bound = tokens[start - 1] == "=" && tokens[start - 3] == "&";
  if (is_bound || tokens[start - 1] == "*" || (subscripts == 0 && rank > 0 && is_one_of(tokens[next], {"+", "-"})))
    return true;
  while (tokens[next] == ")") ++next;
  return is_one_of(tokens[next], {"[", "."}) || (tokens[next] == "-" && tokens[next + 1] == ">");
}

// Whether a comma before each token would separate operands.
std::vector<bool> places_in_lists(const Tokens& tokens) {
  struct Nesting {
    int parentheses = 0;
    bool is_in_braces = false;
  } in_code, in_directive;
  std::vector<bool> places;
  for (int i = 0; i < tokens.size(); ++i) {
    if (tokens.at(i).directive == i) in_directive = {};
    auto& [parentheses, is_in_braces] = tokens.at(i).directive < 0 ? in_code : in_directive;
    parentheses = std::max(0, parentheses + (tokens[i] == "(" ? 1 : 0) - (tokens[i] == ")" ? 1 : 0));
    is_in_braces =
        tokens[i] == "{" ? tokens[i - 1] == "=" || is_in_braces : is_in_braces && !is_one_of(tokens[i], {";", "}"});
    places.push_back(parentheses > 0 || is_in_braces);
  }
  return places;
}

struct Declaration {
  int rank = 0;
  bool is_shared = false;
};

// For each name that stands in the scope of its declaration, and in the same macro or in none.
std::map<int, Declaration> declarations_in_sight(const Tokens& tokens) {
  std::map<int, Declaration> found;
  for (int keyword = 0; keyword < tokens.size(); ++keyword) {
    if (!is_space(tokens[keyword])) continue;
    int i = keyword;
    const std::map<std::string_view, int> ranks = declared_ranks(tokens, i);
    for (int braces = 0; !ranks.empty() && i < tokens.size() && braces >= 0; ++i) {
      if (tokens.at(i).directive != tokens.at(keyword).directive) continue;
      braces += (tokens[i] == "{" ? 1 : 0) - (tokens[i] == "}" ? 1 : 0);
      if (const auto rank = ranks.find(tokens[i]); rank != ranks.end())
        found[i] = {rank->second, tokens[keyword] == "__shared__"};
    }
  }
  return found;
}

}  // namespace

// Visits each argument of a macro that is one name, with the parameter of each definition.
template <class Visit>
void AddressHiding::for_each_argument(const Tokens& tokens, const Visit& visit) const {
  for (int name = 0; name < tokens.size(); ++name) {
    if (tokens[name + 1] != "(" || tokens[name - 1] == "define") continue;
    for (auto [macro, last] = macros_.equal_range(tokens[name]); macro != last; ++macro) {
      size_t position = 0;
      for (int i = name + 2, end = tokens.closing(name + 1); i < end && position < macro->second.size(); ++i) {
        if (tokens.is_name(i) && is_one_of(tokens[i - 1], {"(", ","}) && is_one_of(tokens[i + 1], {")", ","}))
          visit(i, macro->second[position]);
        position += tokens[i] == "," ? 1 : 0;
        if (tokens[i] == "(") i = tokens.closing(i);
      }
    }
  }
}

AddressHiding::AddressHiding(const std::vector<const Tokens*>& files) {
  for (const Tokens* tokens : files) {
    for (int i = 0, end_of_function = -1; i < tokens->size(); ++i) {
      if (i > end_of_function && (*tokens)[i] == "{" && (*tokens)[i - 1] == ")") end_of_function = tokens->closing(i);
      if (i == tokens->at(i).directive + 2 && tokens->directive_of(i) == "define") read_macro(*tokens, i);
      if (int end = i; is_space((*tokens)[i])) {
        for (const auto& [name, rank] : declared_ranks(*tokens, end)) {
          declare(name, rank, i > end_of_function || tokens->at(i).directive >= 0);
        }
      }
    }
  }
  for (const Tokens* tokens : files) {
    for_each_argument(*tokens, [&](int argument, const Parameter& parameter) {
      if (parameter.declared_rank) declare((*tokens)[argument], *parameter.declared_rank, true);
    });
  }
}

void AddressHiding::declare(std::string_view name, int rank, bool is_far) {
  if (is_far) far_.insert(name);
  const auto [known, is_new] = ranks_.try_emplace(name, rank);
  known->second = rank == 0 || known->second == 0 ? 0 : std::max(known->second, rank);
}

void AddressHiding::read_macro(const Tokens& tokens, int name) {
  if (!tokens.has_macro_parameters(name)) return;
  const int close = tokens.closing(name + 1);
  std::vector<Parameter>& parameters = macros_.emplace(tokens[name], std::vector<Parameter>{})->second;
  for (int listed = name + 2; listed < close; listed += 2) {
    Parameter& parameter = parameters.emplace_back();
    bool is_needed_as_name = false;
    for (int i = close + 1; i < tokens.size() && tokens.at(i).directive == tokens.at(name).directive; ++i) {
      if (int end = i; is_space(tokens[i])) {
        const Ranks ranks = declared_ranks(tokens, end);
        if (ranks.contains(tokens[listed])) parameter.declared_rank = ranks.at(tokens[listed]);
      }
      if (tokens[i] != tokens[listed]) continue;
      const bool is_enclosed = tokens[i - 1] == "(" && tokens[i + 1] == ")";
      parameter.takes_part |= is_one_of(tokens[i + (is_enclosed ? 2 : 1)], {"[", "."});
      const bool follows_name = tokens.is_name(i - 1) && tokens[i - 1] != "return";
      is_needed_as_name |= follows_name || is_one_of(tokens[i - 1], {"#", ".", ">", "&", "*"}) ||
                           (tokens[i + 1] == "#" && tokens.at(i + 1).directive != i + 1);
    }
    parameter.takes_part &= !is_needed_as_name;
  }
}

std::vector<Edit> AddressHiding::edits(const Tokens& tokens) const {
  const std::map<int, Declaration> in_sight = declarations_in_sight(tokens);
  const std::vector<bool> is_in_list = places_in_lists(tokens);
  std::map<int, bool> is_hidden;
  for (int i = 0; i < tokens.size(); ++i) {
    const auto rank = ranks_.find(tokens[i]);
    if (rank == ranks_.end() || !starts_operand(tokens, start_of_name(tokens, i), is_in_list[i])) continue;
    const bool may_be_it = tokens.at(i).directive < 0 ? far_.contains(tokens[i]) : !is_parameter(tokens, i);
    if (!in_sight.contains(i) && !may_be_it) continue;
    if (may_give_array(tokens, i, in_sight.contains(i) ? in_sight.at(i).rank : rank->second)) is_hidden[i] = true;
  }
  for_each_argument(tokens, [&](int argument, const Parameter& parameter) {
    if (in_sight.contains(argument) || far_.contains(tokens[argument]))
      is_hidden.try_emplace(argument, true).first->second &= parameter.takes_part;
  });
  std::vector<Edit> edits;
  for (const auto& [i, hides] : is_hidden) {
    if (!hides) continue;
    const bool is_shared = in_sight.contains(i) && in_sight.at(i).is_shared;
    edits.push_back({start_of_name(tokens, i), 0, 0, is_shared ? " __kverify_same_shared(" : " __kverify_same("});
    edits.push_back({i, tokens[i].size(), 0, ")"});
  }
  return edits;
}

}  // namespace kv::importer
