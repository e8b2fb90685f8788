#include "language/imported/comment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "language/imported/marked_text.hpp"

namespace kv::imported {
namespace {

constexpr std::string_view kTag = "kverify:";

std::string_view without_indent(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

bool is_word_byte(char byte) { return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_'; }
bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

size_t word_length(std::string_view text) {
  for (const std::string_view extent : kLaunchExtents) {
    const bool ends = text.size() <= extent.size() || !is_word_byte(text[extent.size()]);
    if (text.starts_with(extent) && ends) return extent.size();
  }
  if (!is_word_byte(text[0])) {
    constexpr std::array<std::string_view, 9> kPairs = {"..", "<=", ">=", "==", "!=", "&&", "||", "<<", ">>"};
    return std::ranges::count(kPairs, text.substr(0, 2)) > 0 ? 2 : first_code_points(text, 1).size();
  }
  size_t length = 1;
  const auto continues_number = [&] {
    const bool is_sign = (text[length] == '-' || text[length] == '+') && text[length - 1] == 'e' && text[1] != 'x';
    return is_digit(text[0]) && (text[length] == '.' || is_sign) && length + 1 < text.size() &&
           is_digit(text[length + 1]);
  };
  while (length < text.size() && (is_word_byte(text[length]) || continues_number())) ++length;
  return length;
}

int depth_change(const Word& word) {
  return word.text == "(" || word.text == "[" ? 1 : word.text == ")" || word.text == "]" ? -1 : 0;
}

bool starts_item(const Words& words, size_t at) {
  const auto word = [&](size_t ahead) { return at + ahead < words.size() ? words[at + ahead].text : ""; };
  const std::string first = word(0);
  if (first == "requires" || first == "ensures") return true;
  if (first == "unbounded") return word(1).empty() || word(1) == "," || word(1) == ";" || starts_item(words, at + 1);
  if (first == "grid" || first == "block" || first == "cluster") return word(1) == "(";
  return (first == "in" || first == "out" || first == "inout" || first == "shared") && word(2) == ":";
}

// The parts between the commas of the bracket that opens at `at`, which is left at the closing bracket.
std::vector<Words> bracketed(const Words& words, size_t& at) {
  const Word& opening = words[at];
  std::vector<Words> parts(1);
  for (int depth = 1; ++at < words.size();) {
    depth += depth_change(words[at]);
    const bool is_comma = depth == 1 && words[at].text == ",";
    if ((depth == 0 || is_comma) && parts.back().empty())
      throw InputError{"expected an expression", words[at].span, ""};
    if (depth == 0) return parts;
    if (is_comma) {
      parts.emplace_back();
    } else {
      parts.back().push_back(words[at]);
    }
  }
  throw InputError{fmt::format("this `{}` is never closed", opening.text), opening.span, ""};
}

InputError bad_item(const Word& word) {
  return {fmt::format("a contract cannot have `{}` here", word.text), word.span,
          "it holds `in A: f32[M, K]`, `out`, `inout`, `shared`, `grid(...)`, `block(...)`, `cluster(...)`, "
          "`requires`, `ensures` and "
          "`unbounded`"};
}

}  // namespace

Words words_of(std::string_view text, ir::Span start) {
  Words words;
  std::string_view rest = text;
  for (; !(rest = without_indent(rest)).empty() && !rest.starts_with("//"); rest.remove_prefix(word_length(rest))) {
    const std::string_view word = rest.substr(0, word_length(rest));
    const int column = start.column + code_points(text.substr(0, text.size() - rest.size()));
    words.push_back({std::string(word), {start.file, start.line, column, code_points(word)}});
  }
  return words;
}

Words comment_words(const SourceFile& file, int first_line, const ir::Span& name) {
  const auto is_blank_or_comment = [&](int line) {
    const std::string_view text = without_indent(file.line(line));
    return text.empty() || text.starts_with("//");
  };
  while (first_line > 1 && is_blank_or_comment(first_line - 1)) --first_line;
  Words words;
  bool is_open = false;
  for (int number = first_line; number < name.line; ++number) {
    const std::string_view line = file.line(number), comment = without_indent(line);
    std::string_view rest = comment.starts_with("//") ? without_indent(comment.substr(2)) : "";
    const bool is_tagged = rest.starts_with(kTag);
    if (is_tagged) rest.remove_prefix(kTag.size());
    const int column = code_points(line.substr(0, line.size() - rest.size())) + 1;
    const Words found = words_of(rest, {name.file, number, column});
    const bool continues = !found.empty() && (comment.starts_with("//  ") || starts_item(found, 0) ||
                                              found[0].text == "&&" || found[0].text == "||");
    is_open = is_tagged || (is_open && continues);
    if (is_open) words.insert(words.end(), found.begin(), found.end());
  }
  return words;
}

Comment::Comment(const Words& words) {
  Words item;
  int depth = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    if (static_cast<unsigned char>(words[i].text[0]) - unsigned{' '} > '~' - ' ') throw bad_item(words[i]);
    const bool separates = depth == 0 && (words[i].text == "," || words[i].text == ";");
    if (!item.empty() && (separates || (depth == 0 && starts_item(words, i)))) add_item(std::exchange(item, {}));
    if (!separates) item.push_back(words[i]);
    depth += depth_change(words[i]);
    names.insert(words[i].text);
  }
  if (!item.empty()) add_item(item);
}

void Comment::add_item(const Words& item) {
  const std::string& first = item[0].text;
  if (item.size() == 3 && item[1].text == ":") return;  // a scalar parameter, which the signature has already
  if (first == "unbounded" && item.size() == 1) {
    is_unbounded = true;
    return;
  }
  if (!starts_item(item, 0) || item.size() == 1) throw bad_item(item[0]);
  if (first == "requires" || first == "ensures") return clauses.push_back(item);
  const bool is_launch = first == "grid" || first == "block" || first == "cluster";
  size_t at = is_launch ? 1 : 4;
  if (!is_launch && (item.size() <= at || item[at].text != "[")) {
    throw InputError{fmt::format("`{}` needs a type and extents, as in `f32[n]`", item[1].text), item[1].span, ""};
  }
  const std::vector<Words> parts = bracketed(item, at);
  std::map<std::string, std::vector<Words>> options;
  while (!is_launch && first != "shared" && at + 2 < item.size() && item[at + 2].text == "(") {
    const Word& option = item[at + 1];
    const bool is_known = option.text == "box" || option.text == "stride" || option.text == "swizzle";
    if (!is_known || !options.emplace(option.text, bracketed(item, at += 2)).second) throw bad_item(option);
  }
  if (at + 1 < item.size()) throw bad_item(item[at + 1]);
  bool is_new = false;
  if (is_launch) {
    if (parts.size() > 3) throw InputError{fmt::format("`{}` has at most 3 extents", first), item[0].span, ""};
    is_new = std::exchange(first == "grid" ? grid : first == "block" ? block : cluster, parts).empty();
  } else if (const Extents extents{first, item[3].text, parts, item[1].span, options}; first == "shared") {
    is_new = !std::exchange(shared, extents);
  } else {
    is_new = buffers.emplace(item[1].text, extents).second;
  }
  const Word& subject = item[is_launch || first == "shared" ? 0 : 1];
  if (!is_new) throw InputError{fmt::format("the contract states `{}` twice", subject.text), subject.span, ""};
}

std::string Comment::flat_index(const Extents& extents, const std::vector<Words>& indices) const {
  std::string index = text(indices[0]);
  for (size_t i = 1; i < indices.size(); ++i) {
    index = fmt::format("({}) * ({}) + ({})", index, text(extents.shape[i]), text(indices[i]));
  }
  return index;
}

std::string Comment::text(const Words& words) const {
  std::string result;
  for (size_t i = 0; i < words.size(); ++i) {
    const Word& word = words[i];
    const std::string next = i + 1 < words.size() ? words[i + 1].text : "", last = i > 0 ? words[i - 1].text : "(";
    const bool is_keyword = word.text == "in" && next != "[";
    const auto spelling = next == "(" || is_keyword ? spellings.end() : spellings.find(word.text);
    const bool touches = last == "(" || last == "[" || last == ".." || word.text == ".." || word.text == "," ||
                         word.text == ":" || depth_change(word) < 0 ||
                         (depth_change(word) > 0 && is_word_byte(last[0]) && last != "requires");
    result += touches ? "" : " ";
    result += marked(spelling == spellings.end() ? word.text : spelling->second, word.span);
    const auto buffer = buffers.find(word.text);
    if (buffer == buffers.end() || next != "[") continue;
    const std::vector<Words> indices = bracketed(words, ++i);
    if (indices.size() != buffer->second.shape.size()) {
      throw InputError{fmt::format("`{}` takes one index for each of its extents", word.text), word.span, ""};
    }
    result += fmt::format("[{}]", flat_index(buffer->second, indices));
  }
  ir::Span whole = words.front().span;
  if (const ir::Span end = words.back().span; end.line == whole.line)
    whole.length = end.column + end.length - whole.column;
  return marked(result, whole);
}

std::string Comment::element_count(const Extents& extents) const {
  std::string product;
  for (const Words& extent : extents.shape) {
    product += product.empty() ? "" : " * ";
    product += extent.size() == 1 || extents.shape.size() == 1 ? text(extent) : fmt::format("({})", text(extent));
  }
  return product;
}

bool Comment::reads(const std::string& buffer) const {
  return std::ranges::any_of(clauses, [&](const Words& clause) {
    const auto subscripts = [&](const Word& a, const Word& b) { return a.text == buffer && b.text == "["; };
    return std::ranges::adjacent_find(clause, subscripts) != clause.end();
  });
}

}  // namespace kv::imported
