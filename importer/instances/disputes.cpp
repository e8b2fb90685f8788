#include "importer/instances/disputes.hpp"

#include <set>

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

std::optional<Unsupported> dispute_at(const Tokens& tokens, int i, Compiler& compiler, bool reads_launches) {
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
  for (const UserFile& file : compiler.files().all()) {
    for (int i = 0; i < file.tokens.size(); ++i) {
      std::optional<Unsupported> dispute = dispute_at(file.tokens, i, compiler, reads_launches);
      if (!dispute) continue;
      dispute->span = places.span(file.path, file.tokens.at(i).line, std::string(file.tokens[i]));
      return dispute;
    }
  }
  return std::nullopt;
}

}  // namespace kv::importer
