#include "driver/fixes/cuda_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace kv::fixes {
namespace {

constexpr int kDeepestNesting = 200;
constexpr size_t kNone = std::string_view::npos;

bool is_name_byte(char byte) { return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_' || byte < 0; }

size_t past(std::string_view text, size_t from, std::string_view ending) {
  const size_t at = text.find(ending, from);
  return at == kNone ? text.size() : at + ending.size();
}

// Of the first `closing` that no backslash escapes. A line's end closes everything.
size_t end_of_quoted(std::string_view text, size_t at, char closing) {
  for (++at; at < text.size() && text[at] != closing && text[at] != '\n'; ++at) {
    if (text[at] == '\\') ++at;
  }
  return std::min(at + 1, text.size());
}

// Names, numbers, literals and single signs, without comments and directives.
std::vector<std::string_view> cuda_tokens(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    const char first = text[at];
    end = at + 1;
    if (first == '#' || text.substr(at, 2) == "//") {
      end = end_of_quoted(text, at, '\n');
    } else if (text.substr(at, 2) == "/*") {
      end = past(text, at + 2, "*/");
    } else if (std::isspace(static_cast<unsigned char>(first)) == 0) {
      if (first == '"' || first == '\'') end = end_of_quoted(text, at, first);
      const bool is_number = first >= '0' && first <= '9';
      while (is_name_byte(first) && end < text.size() && (is_name_byte(text[end]) || (is_number && text[end] == '\'')))
        ++end;
      if (is_name_byte(first) && text.substr(end - 1, 2) == "R\"") {
        const size_t opening = past(text, end, "(");
        end = past(text, opening, fmt::format("){}\"", text.substr(end + 1, opening - end - 2)));
      }
      tokens.push_back(text.substr(at, end - at));
    }
  }
  return tokens;
}

class CudaReader {
 public:
  CudaReader(std::string_view text, int file, std::deque<CudaStatement>& statements)
      : text_(text), tokens_(cuda_tokens(text)), file_(file), statements_(statements) {}

  // A brace opens a function if parameters precede it, and otherwise a namespace, a class or a list of values.
  std::vector<const CudaStatement*> functions() {
    std::vector<const CudaStatement*> found;
    std::string_view name;
    while (at_ < tokens_.size()) {
      if (is("(") && at_ > 0) {
        if (!tokens_[at_ - 1].starts_with("__") || name.empty()) name = tokens_[at_ - 1];
        skip_brackets(nullptr);
      } else if (is("{") && !name.empty()) {
        CudaStatement& body = statement(nullptr, 0);
        body.function = std::exchange(name, {});
        found.push_back(&body);
      } else {
        if (is(";") || is("}") || is("struct") || is("class") || is("namespace")) name = {};
        ++at_;
      }
    }
    return found;
  }

 private:
  using Kind = CudaStatement::Kind;

  bool is(std::string_view token) const { return at_ < tokens_.size() && tokens_[at_] == token; }
  bool opens() const { return is("(") || is("[") || is("{"); }

  void advance(CudaStatement* owner) {
    if (at_ >= tokens_.size()) return;
    const std::string_view token = tokens_[at_++];
    if (owner && is_name_byte(token[0]) && (is("(") || is("<"))) owner->calls.emplace(token);
  }

  // One token, or all up to the bracket that closes it.
  void skip_brackets(CudaStatement* owner) {
    int depth = 0;
    do {
      depth += opens() ? 1 : is(")") || is("]") || is("}") ? -1 : 0;
      advance(owner);
    } while (depth > 0 && at_ < tokens_.size());
  }

  void skip_to_semicolon(CudaStatement& owner) {
    while (at_ < tokens_.size() && !is(";") && !is("}")) skip_brackets(&owner);
    if (is(";")) ++at_;
  }

  void add_child(CudaStatement& parent, int depth) {
    if (at_ < tokens_.size() && !is("}")) parent.children.push_back(&statement(&parent, depth + 1));
  }

  CudaStatement& statement(const CudaStatement* parent, int depth) {
    const auto begin = static_cast<size_t>(tokens_[at_].data() - text_.data());
    CudaStatement& made = statements_.emplace_back(CudaStatement{.file = file_, .begin = begin, .parent = parent});
    if (depth > kDeepestNesting) {
      skip_to_semicolon(made);
    } else if (is("{")) {
      made.kind = Kind::Block;
      for (++at_; at_ < tokens_.size() && !is("}");) add_child(made, depth);
      advance(nullptr);
    } else if (is("if") || is("switch") || is("for") || is("while")) {
      made.kind = is("if") || is("switch") ? Kind::Branch : Kind::Loop;
      const bool is_if = is("if");
      ++at_;
      if (is("constexpr")) ++at_;
      skip_brackets(&made);
      add_child(made, depth);
      if (is_if && is("else")) {
        ++at_;
        add_child(made, depth);
      }
    } else if (is("do")) {
      made.kind = Kind::Loop;
      ++at_;
      add_child(made, depth);
      skip_to_semicolon(made);
    } else {
      skip_to_semicolon(made);
    }
    made.end = tokens_[at_ - 1].data() + tokens_[at_ - 1].size() - text_.data();
    return made;
  }

  std::string_view text_;
  std::vector<std::string_view> tokens_;
  int file_;
  std::deque<CudaStatement>& statements_;
  size_t at_ = 0;
};

// What precedes the offset on its line, if that is only blanks.
std::optional<std::string> blanks_before(const std::string& text, size_t offset) {
  const size_t start = offset == 0 ? 0 : text.rfind('\n', offset - 1) + 1;
  if (text.find_first_not_of(" \t", start) < offset) return std::nullopt;
  return text.substr(start, offset - start);
}

// The end of the line, if only blanks or a comment follow the offset.
std::optional<size_t> end_of_line_after(const std::string& text, size_t offset) {
  const size_t end = std::min(text.find('\n', offset), text.size());
  const size_t next = std::min(text.find_first_not_of(" \t", offset), end);
  if (next < end && (text.compare(next, 2, "//") != 0 || text[end - 1] == '\\')) return std::nullopt;
  return end;
}

// A `#pragma unroll` must stay with its loop.
size_t begin_with_pragmas(const std::string& text, size_t begin) {
  while (const std::optional<std::string> blanks = blanks_before(text, begin)) {
    const size_t last = begin == blanks->size() ? kNone : text.find_last_not_of(" \t\n", begin - 1);
    if (last == kNone) break;
    const size_t first = text.find_first_not_of(" \t", text.rfind('\n', last) + 1);
    if (text.compare(first, 7, "#pragma") != 0) break;
    begin = first;
  }
  return begin;
}

}  // namespace

const CudaStatement* CudaText::innermost(const ir::Span& span) {
  if (span.line == 0 || span.file >= std::ssize(sources_)) return nullptr;
  const auto [known, is_new] = found_.try_emplace(span);
  if (!is_new) return known->second;
  const SourceFile& source = sources_[span.file];
  const auto [functions, is_unread] = functions_.try_emplace(span.file);
  if (is_unread) functions->second = CudaReader(source.text, span.file, statements_).functions();
  const size_t offset = source.offset(span.line, span.column);
  const auto covers_it = [&](const CudaStatement* each) { return each->begin <= offset && offset < each->end; };
  for (const std::vector<const CudaStatement*>* list = &functions->second;;) {
    const auto inner = std::ranges::find_if(*list, covers_it);
    if (inner == list->end()) return known->second;
    known->second = *inner;
    list = &(*inner)->children;
  }
}

Fix CudaText::insert(const CudaStatement& beside, bool is_after, const std::string& code) const {
  const SourceFile& source = sources_[beside.file];
  const std::string& text = source.text;
  const auto at = [&](size_t offset, std::string addition) {
    const auto [line, column] = source.line_and_column(offset);
    return TextEdit{{beside.file, line, column, 0}, std::move(addition)};
  };
  const size_t begin = begin_with_pragmas(text, beside.begin);
  const std::optional<std::string> indent = blanks_before(text, beside.begin);
  const std::optional<size_t> line_end = end_of_line_after(text, beside.end);
  const auto [line, column] = source.line_and_column(is_after ? beside.end : begin);

  Fix fix{fmt::format("`{}` {} ", code, is_after ? "after" : "before"), {}};
  if (is_after ? line_end.has_value() : indent.has_value()) {
    fix.description += fmt::format("line {}", line);
  } else {
    const auto [first_line, first_column] = source.line_and_column(beside.begin);
    fix.description += fmt::format("the statement at {}:{}", first_line, first_column);
  }
  if (beside.file != 0) fix.description += " of " + source.name();
  const std::string gap =
      indent && (begin < beside.begin || beside.parent->kind == CudaStatement::Kind::Block) ? "\n" + *indent : " ";
  if (beside.parent->kind != CudaStatement::Kind::Block) {
    fix.edits = {at(begin, (is_after ? "{" : "{ " + code) + gap), at(beside.end, is_after ? " " + code + " }" : " }")};
  } else if (is_after) {
    fix.edits = {line_end && indent ? at(*line_end, gap + code) : at(beside.end, " " + code)};
  } else if (indent) {
    fix.edits = {at(begin - blanks_before(text, begin).value_or("").size(), *indent + code + "\n")};
  } else {
    fix.edits = {at(begin, code + " ")};
  }
  return fix;
}

}  // namespace kv::fixes
