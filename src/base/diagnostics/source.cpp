#include "base/diagnostics/source.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>

#include "base/diagnostics/utf8.hpp"

namespace kv {
namespace {

bool starts_code_point(char byte) { return (byte & 0xC0) != 0x80; }

}  // namespace

int code_points(std::string_view text) { return static_cast<int>(std::ranges::count_if(text, starts_code_point)); }

std::string_view first_code_points(std::string_view text, int count) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (starts_code_point(text[at]) && count-- <= 0) return text.substr(0, at);
  }
  return text;
}

std::string SourceFile::name() const { return valid_utf8(std::filesystem::path(path).filename().string()); }

std::string SourceFile::as_saved(const std::string& inserted) const {
  return boost::replace_all_copy(inserted, "\n", line_end);
}

std::string_view SourceFile::line(int number) const {
  std::string_view rest = text;
  for (int current = 1; current < number; ++current) {
    const size_t end = rest.find('\n');
    if (end == std::string_view::npos) return {};
    rest.remove_prefix(end + 1);
  }
  return rest.substr(0, rest.find('\n'));
}

size_t SourceFile::offset(int line_number, int column) const {
  const std::string_view content = line(line_number);
  if (content.data() == nullptr) return text.size();
  return content.data() - text.data() + first_code_points(content, column - 1).size();
}

std::pair<int, int> SourceFile::line_and_column(size_t byte_offset) const {
  const std::string_view before = std::string_view(text).substr(0, byte_offset);
  return {static_cast<int>(std::ranges::count(before, '\n')) + 1,
          code_points(before.substr(before.rfind('\n') + 1)) + 1};
}

}  // namespace kv
