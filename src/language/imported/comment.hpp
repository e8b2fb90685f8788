// The `// kverify:` comment above a kernel. Its expressions are left for the kernel language's front end to read.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/diagnostics/input_error.hpp"
#include "base/diagnostics/source.hpp"

namespace kv::imported {

// Each is one word.
inline constexpr std::array<std::string_view, 6> kLaunchExtents = {"gridDim.x",  "gridDim.y",  "gridDim.z",
                                                                   "blockDim.x", "blockDim.y", "blockDim.z"};

struct Word {
  std::string text;
  ir::Span span;
};
using Words = std::vector<Word>;

// `in A: f32[M, K]`, or `shared s: f32[256]` for the dynamic shared memory.
struct Extents {
  std::string direction, type;
  std::vector<Words> shape;
  ir::Span span;
  std::map<std::string, std::vector<Words>> options;  // of a tensor map: `box`, and perhaps `stride` and `swizzle`
};

// The words of the comment above a declaration that starts on `first_line` and has its name at `name`.
Words comment_words(const SourceFile& file, int first_line, const ir::Span& name);

// The words of text that no file holds, as if it began at `start`.
Words words_of(std::string_view text, ir::Span start);

class Comment {
 public:
  explicit Comment(const Words& words);  // throws InputError

  std::map<std::string, Extents> buffers;
  std::optional<Extents> shared;
  std::vector<Words> clauses;  // `requires` and `ensures`
  std::vector<Words> grid, block, cluster;
  bool is_unbounded = false;                     // the loops that do not count are not claimed to end
  std::set<std::string> names;                   // every word
  std::map<std::string, std::string> spellings;  // parameters that had to be renamed, and constants

  // In the kernel language, with marks. Buffers have one dimension there.
  std::string text(const Words& words) const;
  std::string element_count(const Extents& extents) const;
  bool reads(const std::string& buffer) const;

 private:
  void add_item(const Words& item);
  std::string flat_index(const Extents& extents, const std::vector<Words>& indices) const;
};

}  // namespace kv::imported
