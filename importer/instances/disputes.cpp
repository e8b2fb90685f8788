#include "importer/instances/disputes.hpp"

#include <set>

#include "importer/instances/scopes.hpp"

namespace kv::importer {
namespace {

bool aligns(std::string_view word) {
  return is_one_of(word, {"alignas", "aligned", "__aligned__", "__align__", "__builtin_align__"});
}

bool names_long_double(const Tokens& tokens, int i) {
  return (tokens[i] == "double" && (tokens[i - 1] == "long" || tokens[i + 1] == "long")) ||
         tokens[i] == "max_align_t" || tokens[i].find("LDBL_") != std::string_view::npos;
}

// The name that this `typedef` or `using` declares, if the alignment belongs to that name and not to a class.
std::string_view aligned_alias(const Tokens& tokens, int keyword) {
  std::string_view name;
  bool is_aligned = false, is_at_class = false;
  for (int i = keyword + 1; i < tokens.size() && tokens[i] != ";"; ++i) {
    if (tokens.at(i).directive != tokens.at(keyword).directive) break;
    if (tokens[i + 1] == "(" && (aligns(tokens[i]) || tokens[i].starts_with("__attribute"))) {
      for (const int end = tokens.closing(i + 1); i < end; ++i) is_aligned |= aligns(tokens[i]) && !is_at_class;
      continue;
    }
    is_at_class = is_one_of(tokens[i], {"struct", "class", "union", "{"});
    if (is_one_of(tokens[i], {"{", "["})) i = tokens.closing(i);
    if (tokens.is_name(i) && (name.empty() || tokens[keyword] == "typedef")) name = tokens[i];
  }
  return is_aligned ? name : "";
}

// Clang drops the alignment of a template's argument, and nvcc keeps it.
bool may_reach_template(std::string_view name, UserFiles& files) {
  return std::ranges::any_of(files.all(), [&](const UserFile& file) {
    const bool may_deduce =
        file.bytes.find("template") != std::string::npos && file.bytes.find("__global__") != std::string::npos;
    for (int i = 0; i < file.tokens.size(); ++i) {
      if (file.tokens[i] != name) continue;
      const bool is_argument = file.tokens[i - 1] == "<" || is_one_of(file.tokens[i + 1], {">", ","});
      if (may_deduce || is_argument) return true;
    }
    return false;
  });
}

// Up to the `#pragma pack` that follows.
bool packs_aligned_member(const Tokens& tokens, int pack) {
  if (tokens.directive_of(pack) != "pragma" || is_one_of(tokens[pack + 2], {")", "pop"})) return false;
  for (int i = pack + 1;
       i < tokens.size() && (tokens[i] != "pack" || tokens[i + 2] == "push" || tokens[i - 1] != "pragma"); ++i) {
    if (aligns(tokens[i])) return true;
  }
  return false;
}

// Clang does not warn of `f(n, n++)` between `<<<` and `>>>`.
bool reuses_changed_variable(const Tokens& tokens, int open) {
  const auto are = [&](int i, std::string_view sign) { return tokens[i] == sign && tokens[i + 1] == sign; };
  if (!are(open, "<") || tokens[open + 2] != "<" || tokens[open - 1] == "operator") return false;
  std::set<std::string_view> names;
  bool changes = false, repeats = false;
  for (int i = open + 3; i < tokens.size() && tokens[i] != ";" && !(are(i, ">") && tokens[i + 2] == ">"); ++i) {
    const bool compares = tokens[i + 1] == "=" || is_one_of(tokens[i - 1], {"=", "!"}) ||
                          (is_one_of(tokens[i - 1], {"<", ">"}) && tokens[i - 2] != tokens[i - 1]);
    changes |= are(i, "+") || are(i, "-") || (tokens[i] == "=" && !compares);
    repeats |= tokens.is_name(i) && !names.insert(tokens[i]).second;
  }
  return changes && repeats;
}

using Names = std::set<std::string_view>;

// What the forms below need to know of all files.
struct Vocabulary {
  Names packing;
  Names of_device, of_host;  // functions of one side only

  explicit Vocabulary(UserFiles& files) : packing(files.with_macros({"packed", "__packed__"})) {
    for (const UserFile& file : files.all()) add_functions(file.tokens);
  }

  void add_functions(const Tokens& tokens) {
    Scopes scopes(tokens);
    for (int i = 0; i < tokens.size(); ++i) {
      scopes.pass(i);
      const bool follows_type = tokens.is_name(i - 1) || is_one_of(tokens[i - 1], {"*", "&", ">"});
      if (tokens[i + 1] != "(" || !tokens.is_name(i) || !follows_type || scopes.is_in_function()) continue;
      Names words;
      for (int before = tokens.start_of_statement(i); before < i; ++before) words.insert(tokens[before]);
      if (words.contains("=") || words.contains("(") || tokens.at(i).directive >= 0) continue;
      if (!words.contains("__device__")) of_host.insert(tokens[i]);
      if (words.contains("__device__") && !words.contains("__host__")) of_device.insert(tokens[i]);
    }
  }
};

// Clang keeps the alignment of the base, and nvcc's device code drops it.
bool packs_derived_class(const Tokens& tokens, int keyword, const Names& packing) {
  bool is_packed = false, has_base = false;
  int i = keyword + 1;
  for (; i < tokens.size() && !is_one_of(tokens[i], {"{", ";"}); ++i) {
    is_packed |= !has_base && packing.contains(tokens[i]);
    has_base |= tokens[i] == ":" && tokens[i - 1] != ":" && tokens[i + 1] != ":";
  }
  if (!has_base || tokens[i] != "{" || tokens[keyword - 1] == "enum") return false;
  for (i = tokens.closing(i); i < tokens.size() && !is_one_of(tokens[i], {";", "{"}); ++i)
    is_packed |= packing.contains(tokens[i]);
  return is_packed;
}

// Clang lets `C<X>` match a template that has more parameters, with defaults. nvcc does not.
bool deduces_template(const Tokens& tokens, int keyword) {
  if (!is_one_of(tokens[keyword - 1], {"<", ","}) || tokens[keyword + 1] != "<") return false;
  int i = keyword + 2;
  while (i < tokens.size() && !is_one_of(tokens[i], {">", "."})) ++i;
  if (tokens[i] != ">" || !is_one_of(tokens[i + 1], {"class", "typename"})) return false;
  const std::string_view name = tokens[i + 2];
  for (i += 3; i < tokens.size() && !is_one_of(tokens[i], {"{", ";"}); ++i) {
    if (tokens[i] == ":" && tokens[i - 1] != ":" && tokens[i + 1] != ":") break;
    if (tokens[i] == name && tokens[i + 1] == "<") return true;
  }
  return false;
}

// Where nothing is called, nvcc takes the best overload of either side, and Clang one of the caller's.
bool asks_about_overloads(const Tokens& tokens, int keyword, const Vocabulary& names) {
  if (tokens[keyword + 1] != "(") return false;
  for (int i = tokens.closing(keyword + 1); --i > keyword;) {
    if (names.of_device.contains(tokens[i]) && names.of_host.contains(tokens[i])) return true;
  }
  return false;
}

// Compilers give other lines in a call that spans several, and spell a function's name differently.
bool computes_with_place(const Tokens& tokens, int i) {
  const bool is_line = tokens[i] == "__LINE__" && tokens.directive_of(i) == "define";
  if (!is_line && tokens[i] != "__PRETTY_FUNCTION__") return false;
  const bool is_argument =
      tokens[i - 1] == "," || (tokens[i - 1] == "(" && tokens.is_name(i - 2) && tokens[i - 2] != "sizeof");
  const bool is_passed = is_argument && is_one_of(tokens[i + 1], {",", ")"});
  return !is_passed && !(tokens[i - 1] == "<" && tokens[i - 2] == "<") && tokens[i - 1] != "#" && tokens[i + 1] != "#";
}

// Libraries are full of these forms, and are written for every compiler.
std::optional<Unsupported> dispute_beside_kernels(const Tokens& tokens, int i, const Vocabulary& names) {
  if (computes_with_place(tokens, i))
    return Unsupported{"a place in the source, which nvcc and Clang give differently", {}, "only print it"};
  if (tokens[i] == "template" && deduces_template(tokens, i)) {
    return Unsupported{"a template that is deduced, which nvcc and Clang match differently",
                       {},
                       "declare it as `template <class...> class`"};
  }
  if (is_one_of(tokens[i], {"sizeof", "decltype", "noexcept"}) && asks_about_overloads(tokens, i, names)) {
    return Unsupported{
        "a question about a function with overloads for the host and for the device", {}, "give them different names"};
  }
  return std::nullopt;
}

std::optional<Unsupported> dispute_at(const Tokens& tokens, int i, Compiler& compiler, const Vocabulary& names,
                                      bool reads_launches) {
  const std::string_view word = tokens[i];
  if (compiler.narrows_long_double() && names_long_double(tokens, i)) {
    return Unsupported{"the layout of `long double`, in a file whose device code computes with that type",
                       {},
                       "write `double`, which is what the device computes with"};
  }
  if (is_one_of(word, {"ms_struct", "__ms_struct__"}))
    return Unsupported{"`ms_struct`, which nvcc and Clang lay out differently", {}, "take it out"};
  if (word == "pack" && packs_aligned_member(tokens, i)) {
    return Unsupported{
        "`#pragma pack` around an alignment, which nvcc and Clang lay out differently", {}, "use only one of them"};
  }
  if (is_one_of(word, {"struct", "class"}) && packs_derived_class(tokens, i, names.packing)) {
    return Unsupported{
        "a `packed` class with a base, which nvcc and Clang lay out differently", {}, "make the base a member"};
  }
  if (is_one_of(word, {"typedef", "using"})) {
    const std::string_view name = aligned_alias(tokens, i);
    if (!name.empty() && may_reach_template(name, compiler.files())) {
      return Unsupported{"an aligned alias, which nvcc and Clang lay out differently in a template",
                         {},
                         "put the alignment on a struct or on the variable"};
    }
  }
  if (reads_launches && reuses_changed_variable(tokens, i))
    return Unsupported{"side effects whose order C++ leaves open", {}, "give each its own statement"};
  return std::nullopt;
}

}  // namespace

std::optional<Unsupported> disputed_text(Compiler& compiler, bool reads_launches, Places& places) {
  const Vocabulary names(compiler.files());
  for (const UserFile& file : compiler.files().all()) {
    const bool has_kernels = file.bytes.find("__global__") != std::string::npos;
    for (int i = 0; i < file.tokens.size(); ++i) {
      std::optional<Unsupported> dispute = dispute_at(file.tokens, i, compiler, names, reads_launches);
      if (!dispute && has_kernels) dispute = dispute_beside_kernels(file.tokens, i, names);
      if (!dispute) continue;
      dispute->span = places.span(file.path, file.tokens.at(i).line, std::string(file.tokens[i]));
      return dispute;
    }
  }
  return std::nullopt;
}

}  // namespace kv::importer
