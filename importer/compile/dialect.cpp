#include "importer/compile/dialect.hpp"

#include <fmt/format.h>

#include <cctype>

namespace kv::importer {
namespace {

// headers/kverify/dialect.h defines these.
bool is_annotation(std::string_view name) {
  return is_one_of(
      name, {"__requires", "__global_requires", "__assert", "__enabled", "__implies", "__is_pow2", "__mod_pow2",
             "__assume", "__builtin_assume", "__ensures", "__invariant", "__global_invariant", "__candidate_invariant",
             "__candidate_global_invariant", "__function_wide_invariant", "__global_assert", "__global_ensures",
             "__requires_fresh_array", "__axiom"});
}

// Renamed, the first are undefined, and the versions of GCC are true.
bool tells_compiler(std::string_view name) {
  return name.starts_with("__clang_") || name.starts_with("__CLANG_") ||
         is_one_of(name, {"__llvm__", "__CUDA__", "__NVPTX__", "__PTX__", "__LITTLE_ENDIAN__", "__has_feature",
                          "__has_extension", "__has_warning", "__has_declspec_attribute", "__is_identifier",
                          "__building_module", "__GNUC_PREREQ"}) ||
         is_of_host_compiler(name);
}

bool is_of_clang_alone(std::string_view attribute) {
  if (attribute.size() > 4 && attribute.starts_with("__") && attribute.ends_with("__"))
    attribute = attribute.substr(2, attribute.size() - 4);
  return is_one_of(attribute, {"trivial_abi", "enable_if", "overloadable", "ext_vector_type", "matrix_type",
                               "address_space", "no_destroy", "loader_uninitialized", "pass_object_size"});
}

Edit replacing(const Tokens& tokens, int index, std::string text) {
  return {index, 0, tokens[index].size(), std::move(text)};
}

int end_of_statement(const Tokens& tokens, int index) {
  const int directive = tokens.at(index).directive;
  while (index < tokens.size() && tokens[index] != ";" && tokens.at(index).directive == directive) ++index;
  return index;
}

class Rewriter {
 public:
  Rewriter(const Tokens& tokens, const std::set<std::string>& left_alone) : tokens_(tokens), left_alone_(left_alone) {}

  std::vector<Edit> run() {
    for (int i = 0; i < tokens_.size(); ++i) {
      const std::string_view word = tokens_[i];
      if (is_in_dropped_directive(i)) {
        edits_.push_back(replacing(tokens_, i, ""));
      } else if (is_one_of(word, {"asm", "__asm", "__asm__"})) {
        escape_registers(i);
      } else if (word == "__shared__") {
        mark_dynamic(i);
      } else if (is_one_of(word, {"cleanup", "__cleanup__"}) && tokens_[i + 1] == "(" && is_attribute(i)) {
        edits_.push_back(
            replacing(tokens_, i, tokens_[i - 1] == ":" ? "__kverify_scoped_cleanup" : "__kverify_cleanup"));
      } else if (word == "nv_pure" && is_attribute(i)) {
        edits_.push_back(replacing(tokens_, i, "pure"));
      } else if (is_read_otherwise(i)) {
        edits_.push_back({i, 0, 0, "__kverify_"});
      } else if (word.starts_with("__")) {
        rename(i);
      } else if (is_triple(i, "<") && tokens_[i - 1] != "operator") {
        join_launch(i);
      }
    }
    return std::move(edits_);
  }

 private:
  // #line would hide the true places. Clang is stricter about `unroll`, and a warning must not be turned off.
  bool is_in_dropped_directive(int index) const {
    const std::string_view name = tokens_.directive_of(index);
    if (name.empty()) return false;
    const int first = tokens_.at(index).directive + 2;
    return name == "line" || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
           (name == "pragma" && (is_one_of(tokens_[first], {"unroll", "nounroll"}) ||
                                 (is_one_of(tokens_[first], {"GCC", "clang"}) &&
                                  is_one_of(tokens_[first + 1], {"diagnostic", "system_header"}))));
  }

  // An attribute that our headers define anew, or one that nvcc ignores, as Clang does once it is renamed.
  bool is_read_otherwise(int index) const {
    const std::string_view word = tokens_[index];
    const bool is_listed = is_one_of(tokens_[index - 1], {"[", ",", "using"}) && tokens_[index + 1] == ":";
    if (is_one_of(word, {"clang", "_Clang"})) return is_listed && is_attribute(index);
    if (is_one_of(word, {"cluster_dims", "maxnreg", "block_size"}))
      return tokens_[index + 1] == "(" && is_attribute(index);
    return is_of_clang_alone(word) && is_attribute(index);
  }

  bool is_attribute(int index) const {
    for (int i = tokens_.start_of_statement(index); i < index; ++i) {
      const bool opens = tokens_[i].starts_with("__attribute") || (tokens_[i] == "[" && tokens_[i + 1] == "[");
      if (opens && tokens_.closing(i + 1) > index) return true;
    }
    return false;
  }

  void rename(int index) {
    const std::string_view name = tokens_[index], directive = tokens_.directive_of(index);
    if (directive == "include") return;
    const bool is_macro = tokens_[index + 1] == "(" || !directive.empty();
    if (tells_compiler(name) || (is_annotation(name) && is_macro && !left_alone_.contains(std::string(name)))) {
      edits_.push_back({index, 0, 0, "__kverify_"});
    }
  }

  bool is_triple(int index, std::string_view sign) const {
    return tokens_[index] == sign && tokens_[index + 1] == sign && tokens_[index + 2] == sign;
  }

  void join(int index) {
    if (tokens_.at(index + 2).offset == tokens_.at(index).offset + 2) return;
    edits_.push_back(replacing(tokens_, index, std::string(3, tokens_[index][0])));
    edits_.push_back(replacing(tokens_, index + 1, ""));
    edits_.push_back(replacing(tokens_, index + 2, ""));
  }

  // Formatters write `k << <g, b >> > (x)`.
  void join_launch(int index) {
    const int end = end_of_statement(tokens_, index);
    for (int i = index + 3; i < end; i = tokens_[i] == "(" ? tokens_.closing(i) + 1 : i + 1) {
      if (!is_triple(i, ">") || tokens_[i + 3] != "(") continue;
      join(index);
      return join(i);
    }
  }

  // With operands, Clang wants `%%laneid`. nvcc takes `%laneid` too.
  void escape_registers(int index) {
    int open = index + 1;
    while (tokens_.is_name(open)) ++open;
    if (tokens_[open] != "(") return;
    int colon = open;
    const int close = tokens_.closing(open);
    while (colon < close && tokens_[colon] != ":") ++colon;
    for (int i = open; i < colon && colon < close; ++i) {
      const std::string_view text = tokens_[i];
      if (!text.starts_with('"')) continue;
      for (size_t at = 0; at + 2 < text.size(); ++at) {
        if (text[at] != '%') continue;
        const auto next = static_cast<unsigned char>(text[++at]);
        const bool is_operand = next == 'n' && std::isdigit(static_cast<unsigned char>(text[at + 1])) != 0;
        if ((std::isalpha(next) != 0 || next == '_') && !is_operand) edits_.push_back({i, at, 0, "%"});
      }
    }
  }

  // Clang takes `extern __shared__` only for an array of no size. The section says that another is dynamic too.
  void mark_dynamic(int index) {
    int keyword = -1;
    const int end = end_of_statement(tokens_, index);
    if (tokens_[end] != ";") return;
    for (int i = tokens_.start_of_statement(index); i < end; ++i) {
      if (tokens_[i] == "extern" && !tokens_[i + 1].starts_with('"')) keyword = i;
      if (tokens_[i] == "[" && tokens_[i + 1] == "]") return;
    }
    if (keyword >= 0) edits_.push_back({keyword, 0, tokens_[keyword].size(), "__kverify_dynamic"});
  }

  const Tokens& tokens_;
  const std::set<std::string>& left_alone_;
  std::vector<Edit> edits_;
};

// With all that `##` joins to its end.
std::string pasted_name(const Tokens& tokens, int name) {
  const bool goes_on = tokens.at(name).directive >= 0 && tokens.at(name + 1).directive == tokens.at(name).directive &&
                       tokens[name + 1] == "#" && tokens[name + 2] == "#";
  return std::string(tokens[name]) + (goes_on ? "##" + pasted_name(tokens, name + 3) : "");
}

// `__shared__ T a[2];` becomes the member of a struct, which gives its type and alignment, and `a` a reference into a
// union.
std::vector<Edit> skip_constructor(const Tokens& tokens, int name) {
  const bool is_in_macro = tokens.directive_of(name) == "define";
  const int start = std::max(tokens.start_of_statement(name), is_in_macro ? tokens.start_of_macro_body(name) : 0);
  const int end = end_of_statement(tokens, name);
  // A macro may leave the `;` to its user.
  const bool is_ended = tokens[end] == ";" && tokens.at(end).directive == tokens.at(name).directive;
  if (!tokens.is_name(name) || (!is_ended && !is_in_macro)) return {};
  // A macro may be used twice in one scope.
  const std::string type =
      fmt::format("__kverify_shared_{}{}", start, is_in_macro ? "##" + pasted_name(tokens, name) : "");
  std::vector<Edit> edits = {{start, 0, 0, "struct " + type + " { "}};
  std::vector<std::string> names;
  bool is_shared = false;
  for (int i = start; i < end; ++i) {
    if (tokens[i] == "extern" || (i > name && is_one_of(tokens[i], {"=", "{"}))) return {};
    is_shared |= tokens[i] == "__shared__";
    if (is_one_of(tokens[i], {"static", "__shared__", "__device__"})) edits.push_back(replacing(tokens, i, ""));
    if (i == name || (i > name && tokens[i - 1] == "," && tokens.is_name(i))) names.push_back(pasted_name(tokens, i));
    if (is_one_of(tokens[i], {"(", "["})) i = tokens.closing(i);
  }
  if (!is_shared) return {};
  std::string references = "; }";
  for (const std::string& each : names) {
    references += fmt::format(
        "; auto& {0} = []() -> auto& {{ alignas({1}) __shared__ "
        "__kverify_unconstructed<decltype({1}::{0})> {0}; return {0}.value; }}()",
        each, type);
  }
  edits.push_back({end - 1, tokens[end - 1].size(), 0, references});
  return edits;
}

// Puts the statements between the label and the one before it in braces.
std::vector<Edit> close_case_before(const Tokens& tokens, int label) {
  int start = label;
  for (int depth = 0; --start >= 0 && depth >= 0;) {
    depth += (tokens[start] == "}" ? 1 : 0) - (tokens[start] == "{" ? 1 : 0);
    if (depth != 0 || !is_one_of(tokens[start], {"case", "default"})) continue;
    while (start < label && (tokens[start] != ":" || tokens[start + 1] == ":" || tokens[start - 1] == ":")) ++start;
    if (start == label) break;
    return {{label, 0, 0, "} "}, {start, 1, 0, " {"}};
  }
  return {};
}

}  // namespace

std::set<std::string> own_annotations(const Tokens& tokens) {
  std::set<std::string> names;
  for (int i = 1; i < tokens.size(); ++i) {
    const bool follows_type = tokens.is_name(i - 1) && tokens.at(i - 1).directive == tokens.at(i).directive &&
                              !is_one_of(tokens[i - 1], {"return", "else", "do", "define", "not", "and", "or"}) &&
                              tokens[i - 2] != "define";
    if (follows_type && !tokens[i].starts_with("__builtin") && tokens[i + 1] == "(" && is_annotation(tokens[i]))
      names.emplace(tokens[i]);
  }
  return names;
}

std::vector<Edit> dialect_edits(const Tokens& tokens, const std::set<std::string>& left_alone) {
  return Rewriter(tokens, left_alone).run();
}

std::vector<Edit> edits_against(const std::string& error, const Tokens& tokens, int place) {
  if (error == "initialization is not supported for __shared__ variables") return skip_constructor(tokens, place);
  // nvcc only warns that device code jumps past the initialisation of a variable.
  if (error == "cannot jump from switch statement to this case label") return close_case_before(tokens, place);
  // nvcc heeds `float x[4] alignas(16)`, and ignores `float alignas(16) x[4]`.
  if (error == "'alignas' attribute cannot be applied to types" && tokens[place] == "alignas") {
    return {{place, 0, 0, tokens[place - 1] == "]" ? "__kverify_" : "__kverify_ignored_"}};
  }
  // Clang gives the device a second malloc and free in `std`, which `using namespace std` makes rivals.
  if (is_one_of(tokens[place], {"malloc", "free"}) &&
      error == fmt::format("call to '{}' is ambiguous", tokens[place])) {
    return {{place, 0, 0, " ::"}};
  }
  return {};
}

int shared_name_in_macro(const Tokens& use, int argument, const Tokens& definitions) {
  int open = argument, position = 0;
  while (open > 0 && !(use[open] == "(" && use.closing(open) > argument)) position += use[open--] == "," ? 1 : 0;
  for (int name = 2; name < definitions.size(); ++name) {
    if (definitions[name] != use[open - 1] || definitions[name - 1] != "define") continue;
    bool is_shared = false;
    for (int i = name; definitions.at(i).directive == name - 2; ++i) {
      is_shared = definitions[i] == "__shared__" || (is_shared && definitions[i] != ";");
      if (is_shared && definitions[i] == definitions[name + 2 + 2 * position]) return i;
    }
  }
  return -1;
}

bool is_of_host_compiler(std::string_view macro) {
  constexpr std::array kFamilies{"__FLT32",         "__FLT64",          "__FLT128",     "__FLT_EVAL",
                                 "__DEC32",         "__DEC64",          "__DEC128",     "__DEC_",
                                 "__GCC_IEC",       "__GNUC_",          "__ATOMIC_HLE", "__SIG_ATOMIC_",
                                 "__MEMORY_SCOPE_", "__OPENCL_MEMORY_", "__FPCLASS_",   "__code_model_"};
  return std::ranges::any_of(kFamilies, [&](const char* start) { return macro.starts_with(start); }) ||
         (macro.starts_with("__") && macro.ends_with("_IS_IEC_60559__")) ||
         is_one_of(macro, {"__GNUG__",
                           "__VERSION__",
                           "__PIC__",
                           "__pic__",
                           "__PIE__",
                           "__pie__",
                           "__GXX_ABI_VERSION",
                           "__FLOAT_WORD_ORDER__",
                           "__SIZEOF_FLOAT80__",
                           "__LONG_LONG_WIDTH__",
                           "__SCHAR_WIDTH__",
                           "__WCHAR_MIN__",
                           "__WINT_MIN__",
                           "__MMX_WITH_SSE__",
                           "__DECIMAL_BID_FORMAT__",
                           "__FLOAT128__",
                           "__HAVE_SPECULATION_SAFE_VALUE",
                           "__POINTER_WIDTH__",
                           "__LLONG_WIDTH__",
                           "__BOOL_WIDTH__",
                           "__BITINT_MAXWIDTH__",
                           "__NO_MATH_ERRNO__",
                           "__NO_MATH_INLINES",
                           "__WINT_UNSIGNED__"});
}

}  // namespace kv::importer
