// Source text, as every stage after reading sees it.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kv {

struct SourceFile {
  std::string path;             // as the user named it
  std::string text;             // valid UTF-8, with no byte-order mark and only "\n" line ends
  std::string line_end = "\n";  // as the file is saved

  // Without folders, and in valid UTF-8, so that a certificate can hold it.
  std::string name() const;

  // New text for the file, with its own line ends.
  std::string as_saved(const std::string& inserted) const;

  // Without its line end; empty past the end of the file. Lines count from 1.
  std::string_view line(int number) const;

  // Between places, whose columns count code points from 1, and byte offsets into `text`.
  // A column past the end of its line means that end.
  size_t offset(int line_number, int column) const;
  std::pair<int, int> line_and_column(size_t byte_offset) const;
};

// The number of code points in UTF-8 text, and the bytes of its first `count` ones.
int code_points(std::string_view text);
std::string_view first_code_points(std::string_view text, int count);

// Indexed by ir::Span::file.
using Sources = std::vector<SourceFile>;

}  // namespace kv
