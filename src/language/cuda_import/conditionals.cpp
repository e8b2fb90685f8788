#include "language/cuda_import/conditionals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace kv::cuda_import {
namespace {

using Directive = std::vector<Token>;  // from its `#`

bool ends_line(std::string_view gap) {
  for (size_t i = 0; i < gap.size(); ++i) {
    if (gap[i] == '\n' || gap.substr(i).starts_with("//")) return true;
    if (gap[i] == '\\')
      i = std::min(gap.find('\n', i), gap.size());
    else if (gap.substr(i).starts_with("/*"))
      i = std::min(gap.find("*/", i + 2), gap.size()) + 1;
  }
  return false;
}

std::vector<Directive> directives_of(const Unit& unit, CXFile file) {
  const std::string_view text = unit.contents(file);
  std::vector<Directive> found;
  bool is_inside = false;
  size_t end = 0;
  for (const Token& token : unit.tokens({file, 0}, text.size())) {
    if (end == 0 || (end < token.at.offset && ends_line(text.substr(end, token.at.offset - end)))) {
      is_inside = token.text == "#";
      if (is_inside) found.emplace_back();
    }
    if (is_inside) found.back().push_back(token);
    end = token.at.offset + token.text.size();
  }
  std::erase_if(found, [](const Directive& directive) { return directive.size() < 2; });
  return found;
}

// A name such as `_WIN32` or `__CUDA_ARCH__` is the compiler's to define.
bool may_be_users_macro(const std::string& word) {
  if (word == "defined" || word == "true" || word == "false") return false;
  if (word[0] != '_') return std::isalpha(static_cast<unsigned char>(word[0])) != 0;
  return word[1] != '_' && std::isupper(static_cast<unsigned char>(word[1])) == 0;
}

// The words of a `#define`'s replacement, without its parameters.
std::vector<Token> replacement_of(const Directive& definition) {
  const Token& name = definition[2];
  auto start = definition.begin() + 3;
  if (start != definition.end() && start->text == "(" && start->at.offset == name.at.offset + name.text.size()) {
    start = std::ranges::find(definition, ")", &Token::text);
  }
  std::vector<Token> words(start, definition.end());
  std::erase_if(words, [&](const Token& word) {
    return std::ranges::count(definition.begin() + 3, start, word.text, &Token::text) > 0;
  });
  return words;
}

// Reads the directives in the preprocessor's order.
class DoubtFinder {
 public:
  explicit DoubtFinder(const Unit& unit) : unit_(unit) {
    for (const std::string& name : unit.predefined_macros()) settled_[name];
  }

  std::vector<Doubt> run() {
    scan(unit_.main_file());
    return std::move(doubts_);
  }

 private:
  struct Conditional {
    bool is_reached = false;
    Doubt doubt;  // has no cause if there is none
  };

  void scan(CXFile file) {
    if (Unit::is_builtin(file) || !scanned_.insert(file).second) return;
    if (const Doubt* outer = innermost_doubt()) doubts_.push_back({{file, 0}, UINT32_MAX, outer->cause});
    const std::vector<Directive> directives = directives_of(unit_, file);
    const auto skipped = unit_.skipped_ranges(file);
    const size_t depth = open_.size();
    for (const Directive& directive : directives) {
      const std::string& kind = directive[1].text;
      const Position at = directive[0].at;
      const bool is_reached = std::ranges::none_of(
          skipped, [&](const auto& range) { return range.first < at.offset && at.offset < range.second; });
      if (kind.starts_with("if")) open_.push_back({is_reached, {.begin = at}});
      if (kind.starts_with("if") || (kind.starts_with("elif") && open_.size() > depth)) {
        if (&directive != directives.data() || !is_guard(file, directives)) test(directive);
      } else if (kind == "endif" && open_.size() > depth) {
        open_.back().doubt.end = at.offset;
        if (!open_.back().doubt.cause.empty()) doubts_.push_back(open_.back().doubt);
        open_.pop_back();
      } else if ((kind == "define" || kind == "undef") && directive.size() > 2) {
        define(directive, is_reached);
      } else if (kind.starts_with("include") && is_reached) {
        include(directive);
      }
    }
    open_.resize(depth);
  }

  // A header that starts by testing a macro and defining it as nothing.
  bool is_guard(CXFile file, const std::vector<Directive>& directives) const {
    if (file == unit_.main_file() || directives.size() < 2) return false;
    const Directive &first = directives[0], &second = directives[1];
    return second.size() == 3 && second[1].text == "define" &&
           std::ranges::count(first, second[2].text, &Token::text) > 0;
  }

  Doubt* innermost_doubt() {
    const auto found =
        std::find_if(open_.rbegin(), open_.rend(), [](const Conditional& each) { return !each.doubt.cause.empty(); });
    return found == open_.rend() ? nullptr : &found->doubt;
  }

  void define(const Directive& directive, bool is_reached) {
    const std::string& name = directive[2].text;
    if (Doubt* doubt = innermost_doubt()) {
      doubt->macros.insert(name);
      settled_.erase(name);
      unsettled_.insert(name);
    } else if (is_reached) {
      settled_[name] = replacement_of(directive);
      // The missing header may define what was undefined before it.
      if (directive[1].text == "undef" && missing_.empty()) settled_.erase(name);
    }
  }

  void include(const Directive& directive) {
    const auto is_here = [&](const Position& at) {
      return at.file == directive[0].at.file && directive[0].at.offset <= at.offset &&
             at.offset <= directive.back().at.offset;
    };
    for (const MissingHeader& header : unit_.missing_headers()) {
      if (is_here(header.at) && missing_.empty()) missing_ = header.name;
    }
    for (const Node& node : unit_.declarations()) {
      if (node.is(CXCursor_InclusionDirective) && is_here(Unit::position(node)))
        scan(clang().getIncludedFile(node.raw));
    }
  }

  void test(const Directive& directive) {
    Conditional& conditional = open_.back();
    if (missing_.empty() || !conditional.is_reached || !conditional.doubt.cause.empty()) return;
    std::set<std::string> expanded;
    const std::string macro =
        open_macro({directive.begin() + 2, directive.end()}, !directive[1].text.ends_with("def"), expanded);
    if (macro.empty()) return;
    conditional.doubt.cause = fmt::format("a test of `{}`, which the missing header `{}` may define", macro, missing_);
  }

  // The first macro that these words depend on and the files do not settle, or "".
  std::string open_macro(const std::vector<Token>& words, bool expands, std::set<std::string>& expanded) const {
    for (size_t i = 0; i < words.size(); ++i) {
      const std::string& word = words[i].text;
      const auto known = settled_.find(word);
      if (word == "__has_include") {
        while (i < words.size() && words[i].text != ")") ++i;
      } else if (known == settled_.end()) {
        if (may_be_users_macro(word) || unsettled_.contains(word)) return word;
      } else if (expands && expanded.insert(word).second) {
        if (std::string inner = open_macro(known->second, true, expanded); !inner.empty()) return inner;
      }
    }
    return "";
  }

  const Unit& unit_;
  std::string missing_;  // the first such header so far
  std::map<std::string, std::vector<Token>> settled_;
  std::set<std::string> unsettled_;
  std::set<CXFile> scanned_;
  std::vector<Conditional> open_;
  std::vector<Doubt> doubts_;
};

}  // namespace

std::vector<Doubt> find_doubts(const Unit& unit) {
  return unit.missing_headers().empty() ? std::vector<Doubt>() : DoubtFinder(unit).run();
}

}  // namespace kv::cuda_import
