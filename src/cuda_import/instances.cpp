#include "cuda_import/instances.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

namespace kv::cuda_import {
namespace {

// The names that the appendix declares.
constexpr std::string_view kConstantPrefix = "__kv_constant_", kLaunchPrefix = "__kv_launch_", kSetPrefix = "__kv_set_";

bool is_kernel(const Node& node) { return node.is_function() && node.child(CXCursor_CUDAGlobalAttr); }

std::string qualified_name(const Node& node) {
  const Node parent = node.parent();
  if (!parent.is(CXCursor_Namespace) && !parent.is(CXCursor_LinkageSpec)) return node.name();
  const std::string outer = qualified_name(parent);
  return outer.empty() || outer.ends_with(':') ? outer + node.name() : outer + "::" + node.name();
}

std::vector<Node> parameter_nodes(const Node& pattern) {
  std::vector<Node> nodes = pattern.children();
  std::erase_if(nodes, [](const Node& child) {
    return !child.is(CXCursor_TemplateTypeParameter) && !child.is(CXCursor_NonTypeTemplateParameter) &&
           !child.is(CXCursor_TemplateTemplateParameter);
  });
  return nodes;
}

std::vector<std::string> template_parameters(const Node& pattern) {
  std::vector<std::string> names;
  std::ranges::transform(parameter_nodes(pattern), std::back_inserter(names), &Node::name);
  return names;
}

// Empty for an argument that is neither a type nor an integer whose sign is known.
std::string template_argument(const Node& function, unsigned index) {
  const CXTemplateArgumentKind kind = clang().Cursor_getTemplateArgumentKind(function.raw, index);
  if (kind == CXTemplateArgumentKind_Type) {
    return CType::of(clang().Cursor_getTemplateArgumentType(function.raw, index)).spelling();
  }
  if (kind != CXTemplateArgumentKind_Integral) return "";
  const int64_t value = clang().Cursor_getTemplateArgumentValue(function.raw, index);
  if (value >= 0) return std::to_string(value);
  // libclang extends the top bit, whatever the type.
  const std::optional<ir::Type> type = parameter_nodes(function.pattern()).at(index).type().scalar();
  if (!type) return "";
  return is_signed(*type) ? std::to_string(value)
                          : std::to_string(clang().Cursor_getTemplateArgumentUnsignedValue(function.raw, index));
}

std::string cuda_spelling(const std::string& setting) {
  static const std::map<std::string, std::string> kTypes = {
      {"i8", "int8_t"},   {"u8", "uint8_t"},   {"i16", "int16_t"}, {"u16", "uint16_t"},
      {"i32", "int32_t"}, {"u32", "uint32_t"}, {"i64", "int64_t"}, {"u64", "uint64_t"},
      {"f16", "__half"},  {"f32", "float"},    {"f64", "double"},  {"bf16", "__nv_bfloat16"}};
  const auto found = kTypes.find(setting);
  return found == kTypes.end() ? setting : found->second;
}

// The text of the brackets that open at `at`, which is left after them.
std::string bracket_text(const std::vector<Token>& tokens, size_t& at) {
  const bool angles = tokens[at].text == "<";
  std::string text;
  int parentheses = 0, open_angles = 0;
  do {
    const std::string& token = tokens[at].text;
    if (token == ";" || token == "{") return "";
    parentheses += token == "(" ? 1 : token == ")" ? -1 : 0;
    if (angles && parentheses == 0) open_angles += token == "<" ? 1 : token == ">" ? -1 : token == ">>" ? -2 : 0;
    text.append(token).append(" ");
  } while (++at < tokens.size() && (parentheses > 0 || open_angles > 0));
  return text;
}

class Finder {
 public:
  Finder(Unit& unit, const frontend::Options& configuration) : unit_(unit), configuration_(configuration) {}

  Instances run() {
    for (const Node& node : unit_.declarations()) {
      if (node.is(CXCursor_VarDecl) && node.name().starts_with("__kv_")) appended_[node.name()] = node;
    }
    for (const Node& node : unit_.declarations()) {
      if (node.is(CXCursor_MacroExpansion) && node.name() == "__global__") check_keyword(node);
      if (!is_kernel(node) || clang().isCursorDefinition(node.raw) == 0) continue;
      if (configuration_.only && *configuration_.only != node.name()) continue;
      if (node.is(CXCursor_FunctionTemplate)) {
        add_template(node);
      } else {
        add(node, node);
      }
    }
    for (const Unsupported& reason : configuration_.only ? std::vector<Unsupported>() : unit_.unseen_kernels()) {
      add_obstacle(fmt::format("kernel_at_line_{}", reason.span.line), reason.span, reason);
    }
    number_overloads();
    return std::move(result_);
  }

 private:
  // The second `k` becomes `k_2`, unless the file has a kernel of that name.
  void number_overloads() {
    std::set<std::string> written;
    for (const Instance& kernel : result_.kernels) written.insert(kernel.name);
    std::map<std::string, int> counts;
    for (Instance& kernel : result_.kernels) {
      std::string title = kernel.name;
      for (const ir::Setting& setting : kernel.settings) title.append(",").append(setting.value);
      int& count = counts[title];
      if (++count == 1) continue;
      while (written.contains(fmt::format("{}_{}", kernel.name, count))) ++count;
      kernel.name += fmt::format("_{}", count);
    }
  }

  // A kernel whose first line does not parse may leave no declaration.
  void check_keyword(const Node& keyword) {
    const Position at = Unit::position(keyword);
    const auto owns = [&](const Node& node) { return is_kernel(node) && unit_.contains(node, at); };
    if (!unit_.is_in_main_file(keyword) || std::ranges::any_of(unit_.declarations(), owns)) return;
    const std::vector<Token>& all = tokens();
    const auto found = std::ranges::find(all, at, &Token::at);
    for (auto token = found; token != all.begin() && token != all.end();) {
      if ((--token)->text == ";" || token->text == "}") break;
      if (token->text == "friend" || (token->text == "template" && std::next(token)->text != "<")) return;
    }
    const ir::Span span = unit_.span(keyword);
    add_obstacle(fmt::format("kernel_at_line_{}", span.line), span,
                 {"a `__global__` function that does not parse", span});
  }

  const std::vector<Token>& tokens() {
    if (tokens_.empty()) tokens_ = unit_.main_tokens();
    return tokens_;
  }

  void add_obstacle(const std::string& name, const ir::Span& span, Unsupported reason) {
    result_.kernels.push_back({.name = name, .span = span, .obstacle = std::move(reason)});
  }

  void add(const Node& function, const Node& written) {
    if (!added_.insert(unit_.identify(function.canonical())).second) return;
    Instance kernel{.name = function.name(), .span = unit_.name_span(written), .function = function};
    if (const Node pattern = function.pattern()) {
      const std::vector<std::string> names = template_parameters(pattern.definition() ? pattern.definition() : pattern);
      for (unsigned i = 0; i < names.size(); ++i) {
        const std::string value = template_argument(function, i);
        if (!value.empty() && !names[i].empty()) kernel.settings.push_back({names[i], value});
      }
    }
    const int first_line = unit_.span(written).line;
    kernel.contract = contract_words(unit_.sources().at(kernel.span.file), first_line, kernel.span);
    for (const Word& word : kernel.contract) look_up_constant(word.text);
    result_.kernels.push_back(std::move(kernel));
  }

  // The declaration, if an earlier parse asked for it.
  Node append(const std::string& name, const std::string& declaration) {
    if (asked_.insert(name).second) result_.appendix += declaration + "\n";
    return appended_.contains(name) ? appended_.at(name) : Node{};
  }

  void look_up_constant(const std::string& word) {
    const auto declares = [&](const Node& node) {
      if (node.is(CXCursor_EnumDecl)) return std::ranges::count(node.children(), word, &Node::name) > 0;
      const bool is_constant = node.is(CXCursor_VarDecl) && node.type().is_const() && node.initializer();
      return (node.is(CXCursor_MacroDefinition) || is_constant) && node.name() == word;
    };
    if (std::isalpha(static_cast<unsigned char>(word[0])) == 0 && word[0] != '_') return;
    // The file's end would see the last of several definitions, which may not be the kernel's.
    if (std::ranges::count_if(unit_.declarations(), declares) > 1) return;
    if (std::ranges::none_of(unit_.declarations(), declares) && !unit_.is_defined_by_option(word)) return;
    const std::string name = fmt::format("{}{}", kConstantPrefix, word);
    const Node found = append(name, fmt::format("constexpr auto {} = ({});", name, word));
    if (!found || clang().isInvalidDeclaration(found.raw) != 0) return;
    if (const auto value = found.integer_value()) result_.constants[word] = value->get_str();
  }

  // Follows the file's code into the templates that it instantiates.
  void find_uses(const Node& root) {
    for (const Node& node : root.descendants()) {
      const Node function =
          node.is(CXCursor_DeclRefExpr) || node.is(CXCursor_MemberRefExpr) ? node.referenced() : Node{};
      if (!function.is_function() || !function.pattern() || unit_.is_builtin(function)) continue;
      if (is_kernel(function)) {
        uses_.emplace_back(Unit::position(node), function);
      } else if (function.definition() && followed_.insert(unit_.identify(function)).second) {
        find_uses(function.definition());
      }
    }
  }

  static Node instance_in(const Node& declaration, const Node& pattern) {
    if (!declaration) return {};
    for (const Node& node : declaration.descendants()) {
      const Node named = node.is(CXCursor_DeclRefExpr) ? node.referenced() : Node{};
      if (named.is_function() && named.name() == pattern.name() && is_kernel(named) == is_kernel(pattern)) return named;
    }
    return {};
  }

  // libclang shows neither explicit instantiations nor launches whose arguments have errors, so the text is searched.
  void find_hidden_uses(const Node& pattern, std::vector<Node>& found, std::vector<ir::Span>& unresolved) {
    const std::vector<Token>& all = tokens();
    const std::string name = pattern.name();
    bool instantiates = false;
    for (size_t i = 0; i + 1 < all.size(); ++i) {
      if (all[i].text == ";" || all[i].text == "{") instantiates = false;
      if (all[i].text == "template" && all[i + 1].text != "<") instantiates = true;
      const auto is_here = [&](const auto& use) { return use.first == all[i].at; };
      const auto hides_it = [&](const Node& node) {
        return node.is(CXCursor_MacroDefinition) ? unit_.contains(node, all[i].at) : Unit::position(node) == all[i].at;
      };
      if (all[i].text != name || std::ranges::any_of(uses_, is_here)) continue;
      if (std::ranges::any_of(unit_.declarations(), hides_it)) continue;
      size_t at = i + 1;
      const std::string arguments = all[at].text == "<" ? bracket_text(all, at) : "";
      const bool has_signature = instantiates && at < all.size() && all[at].text == "(";
      if (!has_signature && arguments.empty() && (at == all.size() || all[at].text != "<<<")) continue;
      const std::string variable = fmt::format("{}{}", kLaunchPrefix, all[i].at.offset);
      const std::string declarator =
          has_signature ? fmt::format("void (*{}){}", variable, bracket_text(all, at)) : "auto " + variable;
      const std::string text = fmt::format("{} = &{}{};", declarator, qualified_name(pattern), arguments);
      if (const Node instance = instance_in(append(variable, text), pattern)) {
        found.push_back(instance);
      } else {
        unresolved.push_back(unit_.span(all[i].at, name.size()));
      }
    }
  }

  // A host template that launches a kernel is hidden in the same ways, and its instances hold more launches.
  void find_uses_in_launchers() {
    std::set<std::string> names;
    for (size_t known = SIZE_MAX; std::exchange(known, names.size()) != names.size();) {
      for (const Node& node : unit_.declarations()) {
        if (!node.is(CXCursor_FunctionTemplate)) continue;
        const auto is_named = [&](const Token& token) { return names.contains(token.text); };
        if (is_kernel(node) || std::ranges::any_of(unit_.tokens(node), is_named)) names.insert(node.name());
      }
    }
    for (const Node& node : unit_.declarations()) {
      if (!node.is(CXCursor_FunctionTemplate) || is_kernel(node) || !names.contains(node.name())) continue;
      std::vector<Node> found;
      std::vector<ir::Span> dependent;
      find_hidden_uses(node, found, dependent);
      for (const Node& launcher : found) {
        if (launcher.definition() && followed_.insert(unit_.identify(launcher)).second)
          find_uses(launcher.definition());
      }
    }
  }

  // A macro that names the template may launch it. Where libclang shows no use, the arguments are not known.
  void find_uses_in_macros(const Node& pattern, std::vector<ir::Span>& unresolved) {
    std::set<std::string> names = {pattern.name()};
    for (size_t known = 0; std::exchange(known, names.size()) != names.size();) {
      for (const Node& node : unit_.declarations()) {
        const auto is_named = [&](const Token& token) { return names.contains(token.text); };
        if (node.is(CXCursor_MacroDefinition) && std::ranges::any_of(unit_.tokens(node), is_named))
          names.insert(node.name());
      }
    }
    for (const Node& node : unit_.declarations()) {
      if (!node.is(CXCursor_MacroExpansion) || !names.contains(node.name())) continue;
      const auto is_here = [&](const auto& use) { return unit_.contains(node, use.first); };
      const auto is_in_kernel = [&](const Node& each) {
        return is_kernel(each) && unit_.contains(each, Unit::position(node));
      };
      if (std::ranges::none_of(uses_, is_here) && std::ranges::none_of(unit_.declarations(), is_in_kernel)) {
        unresolved.push_back(unit_.span(node));
      }
    }
  }

  // The arguments are those of --set, then those of `launched`, then the defaults.
  Node instantiate(const Node& pattern, const Node& launched, size_t serial) {
    std::vector<std::string> arguments;
    for (const std::string& parameter : template_parameters(pattern)) {
      const auto setting = configuration_.settings.find(parameter);
      const std::string value = setting != configuration_.settings.end() ? cuda_spelling(setting->second)
                                : launched                               ? template_argument(launched, arguments.size())
                                                                         : "";
      if (value.empty()) break;
      arguments.push_back(value);
    }
    const auto is_set = [&](const std::string& name) { return configuration_.settings.contains(name); };
    const std::vector<std::string> names = template_parameters(pattern);
    if (std::any_of(names.begin() + std::ssize(arguments), names.end(), is_set)) return {};
    const std::string variable = fmt::format("{}{}_{}", kSetPrefix, Unit::position(pattern).offset, serial);
    return instance_in(append(variable, fmt::format("auto {} = &{}<{}>;", variable, qualified_name(pattern),
                                                    fmt::join(arguments, ", "))),
                       pattern);
  }

  void add_template(const Node& pattern) {
    if (!std::exchange(has_uses_, true)) {
      for (const Node& node : unit_.declarations()) {
        if (!appended_.contains(node.name()) && clang().isDeclaration(node.kind()) != 0) find_uses(node);
      }
      find_uses_in_launchers();
    }
    std::vector<Node> found;
    std::vector<ir::Span> unresolved;
    for (const auto& [at, function] : uses_) {
      if (function.pattern().canonical() == pattern.canonical()) found.push_back(function);
    }
    find_hidden_uses(pattern, found, unresolved);
    find_uses_in_macros(pattern, unresolved);
    const std::vector<std::string> names = template_parameters(pattern);
    bool is_set = false;
    for (const std::string& name : names) {
      if (!configuration_.settings.contains(name)) continue;
      result_.settings_used.insert(name);
      is_set = true;
    }
    if (found.empty() && !is_set && !unit_.is_in_main_file(pattern)) return;
    const ir::Span span = unit_.name_span(pattern);
    if (is_set) unresolved.clear();
    if (is_set || (found.empty() && unresolved.empty())) {
      found.resize(std::max<size_t>(found.size(), 1));
      for (size_t i = 0; i < found.size(); ++i) found[i] = instantiate(pattern, found[i], i);
      if (std::erase(found, Node{}) > 0) unresolved.push_back(span);
    }
    for (const Node& function : found) {
      const Node definition = function.definition() ? function.definition() : function;
      add(definition, Unit::position(definition) == Unit::position(pattern) ? pattern : definition);
    }
    if (unresolved.empty()) return;
    add_obstacle(
        pattern.name(), span,
        {is_set ? "a template that the values of --set do not instantiate" : "a template with unknown arguments",
         unresolved.front(), fmt::format("give them all: --set {}=...", fmt::join(names, "=... --set "))});
  }

  Unit& unit_;
  const frontend::Options& configuration_;
  Instances result_;
  std::map<std::string, Node> appended_;
  std::set<std::string> asked_;
  std::vector<Token> tokens_;
  std::vector<std::pair<Position, Node>> uses_;  // of kernel templates
  bool has_uses_ = false;
  std::set<int> added_, followed_;
};

}  // namespace

Instances find_instances(Unit& unit, const frontend::Options& configuration) {
  return Finder(unit, configuration).run();
}

}  // namespace kv::cuda_import
