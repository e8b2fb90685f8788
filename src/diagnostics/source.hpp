// Source text, as every stage after reading sees it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kv {

struct SourceFile {
  std::string path;  // as the user named it
  std::string text;  // valid UTF-8, with no byte-order mark and only "\n" line ends

  // Without its line end; empty past the end of the file. Lines count from 1.
  std::string_view line(int number) const;
};

// Indexed by ir::Span::file.
using Sources = std::vector<SourceFile>;

}  // namespace kv
