#include "language/imported/marked_text.hpp"

#include <fmt/format.h>

#include <charconv>

namespace kv::imported {
namespace {

constexpr char kOpenMark = '\1', kMarkText = '\2', kCloseMark = '\3';

}  // namespace

std::string marked(std::string_view text, const ir::Span& source) {
  return fmt::format("{}{} {} {} {}{}{}{}", kOpenMark, source.file, source.line, source.column, source.length,
                     kMarkText, text, kCloseMark);
}

SourceMap::SourceMap(std::string_view marked_text) : lines_(1) {
  std::vector<Mark> open;
  int column = 1;
  const char* const end = marked_text.data() + marked_text.size();
  for (const char* at = marked_text.data(); at < end; ++at) {
    if (*at == kOpenMark) {
      ir::Span source;
      for (int* field : {&source.file, &source.line, &source.column, &source.length}) {
        at = std::from_chars(at + 1, end, *field).ptr;
      }
      open.push_back({column, 0, source});
    } else if (*at == kCloseMark) {
      lines_.back().push_back({open.back().begin, column, open.back().source});
      open.pop_back();
    } else {
      text_ += *at;
      column = *at == '\n' ? 1 : column + 1;
      if (*at == '\n') lines_.emplace_back();
    }
  }
}

ir::Span SourceMap::source_of(const ir::Span& span, const ir::Span& otherwise) const {
  if (span.line < 1 || span.line > std::ssize(lines_)) return otherwise;
  for (const Mark& mark : lines_[span.line - 1]) {
    if (mark.begin <= span.column && span.column + span.length <= mark.end) return mark.source;
  }
  return otherwise;
}

}  // namespace kv::imported
