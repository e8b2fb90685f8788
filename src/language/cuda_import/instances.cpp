#include "language/cuda_import/instances.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "language/cuda_import/launches.hpp"

namespace kv::cuda_import {
namespace {

std::vector<std::string> template_parameters(const Node& pattern) {
  std::vector<std::string> names;
  std::ranges::transform(pattern.template_parameters(), std::back_inserter(names), &Node::name);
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
  const std::optional<ir::Type> type = function.pattern().template_parameters().at(index).type().scalar();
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

// Whether `__global__` at this index starts no definition. A macro's name is also listed where a directive tests it.
bool defines_nothing(const std::vector<Token>& words, size_t index) {
  const auto before = [&](size_t distance) { return index >= distance ? words[index - distance].text : ""; };
  const std::set<std::string> tests = {"ifdef", "ifndef", "defined", "undef"};
  if (tests.contains(before(before(1) == "(" ? 2 : 1)) || is_in_instantiation(words, index)) return true;
  const auto ends_declaration = [](const Token& word) {
    return word.text == ";" || word.text == "{" || word.text == "}";
  };
  const auto keyword = words.begin() + static_cast<ptrdiff_t>(index);
  const auto first = std::find_if(std::make_reverse_iterator(keyword), words.rend(), ends_declaration).base();
  const auto last = std::find_if(keyword, words.end(), ends_declaration);
  return std::ranges::count(first, last, "friend", &Token::text) > 0 && (last == words.end() || last->text != "{");
}

class Finder {
 public:
  Finder(Unit& unit, const frontend::Options& configuration)
      : unit_(unit), configuration_(configuration), appendix_(unit), expansions_(find_expansions(unit)) {}

  Instances run() {
    for (const Node& node : unit_.declarations()) {
      if (node.is(CXCursor_MacroExpansion) && node.name() == "__global__") check_keyword(Unit::position(node));
      if (!node.is_kernel() || clang().isCursorDefinition(node.raw) == 0) continue;
      if (configuration_.only && *configuration_.only != node.name()) continue;
      if (node.is(CXCursor_FunctionTemplate)) {
        add_template(node);
      } else {
        add(node, node);
      }
    }
    for (const Expansion& expansion : expansions_) {
      const auto keyword = std::ranges::find(expansion.words, "__global__", &Token::text);
      if (keyword == expansion.words.end() || !unit_.has_errors()) continue;
      if (!defines_nothing(expansion.words, keyword - expansion.words.begin())) check_keyword(expansion.name.at);
    }
    for (const Unsupported& reason : configuration_.only ? std::vector<Unsupported>() : unit_.unseen_kernels()) {
      add_unseen(reason);
    }
    number_overloads();
    result_.appendix = appendix_.text();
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
  void check_keyword(const Position& at) {
    const auto owns = [&](const Node& node) {
      return node.is_kernel() &&
             (unit_.contains(node, at) || Unit::writing_of(node.child(CXCursor_CUDAGlobalAttr)) == at);
    };
    if (std::ranges::any_of(unit_.declarations(), owns)) return;
    if (!tokens_.contains(at.file)) tokens_[at.file] = unit_.live_tokens(at.file);
    const std::vector<Token>& all = tokens_.at(at.file);
    const auto found = std::ranges::find(all, at, &Token::at);
    if (found == all.end() || defines_nothing(all, found - all.begin())) return;
    add_unseen({"a `__global__` function that does not parse", unit_.span(at, found->text.size())});
  }

  void add_unseen(const Unsupported& reason) {
    const std::string name = fmt::format("kernel_at_line_{}", reason.span.line);
    const auto is_it = [&](const Instance& each) { return each.name == name && each.span.file == reason.span.file; };
    if (std::ranges::none_of(result_.kernels, is_it)) add_obstacle(name, reason.span, reason);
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
    const Node found = appendix_.constant(word);
    if (!found) return;
    if (const auto value = found.integer_value()) result_.constants[word] = value->get_str();
  }

  // The arguments are those of --set, then those of `launched`, then the defaults.
  Node instantiate(const Node& pattern, const Node& launched) {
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
    return appendix_.instance(pattern, fmt::format("<{}>", fmt::join(arguments, ", ")));
  }

  void add_template(const Node& pattern) {
    if (!launch_finder_) launch_finder_.emplace(unit_, appendix_, expansions_);
    auto [found, unresolved] = launch_finder_->launches_of(pattern);
    const std::vector<std::string> names = template_parameters(pattern);
    bool is_set = false;
    for (const std::string& name : names) {
      if (!configuration_.settings.contains(name)) continue;
      result_.settings_used.insert(name);
      is_set = true;
    }
    if (found.empty() && unresolved.empty() && !is_set && !unit_.is_in_main_file(pattern)) return;
    const ir::Span span = unit_.name_span(pattern);
    if (is_set) unresolved.clear();
    if (is_set || (found.empty() && unresolved.empty())) {
      found.resize(std::max<size_t>(found.size(), 1));
      for (Node& function : found) function = instantiate(pattern, function);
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
  Appendix appendix_;
  std::vector<Expansion> expansions_;
  std::optional<LaunchFinder> launch_finder_;
  std::map<CXFile, std::vector<Token>> tokens_;
  std::set<int> added_;
};

}  // namespace

Instances find_instances(Unit& unit, const frontend::Options& configuration) {
  return Finder(unit, configuration).run();
}

}  // namespace kv::cuda_import
