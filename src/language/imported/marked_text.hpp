// Generated text that remembers which place of the CUDA source each part stands for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::imported {

// Marks are control characters inside the string, so marked parts are joined like any others. They nest.
std::string marked(std::string_view text, const ir::Span& source);

class SourceMap {
 public:
  explicit SourceMap(std::string_view marked_text);

  const std::string& text() const { return text_; }
  // The source of the innermost mark around a span of text(); `otherwise` if there is none.
  ir::Span source_of(const ir::Span& span, const ir::Span& otherwise) const;

 private:
  struct Mark {
    int begin, end;  // columns
    ir::Span source;
  };
  std::string text_;
  std::vector<std::vector<Mark>> lines_;  // inner marks first
};

}  // namespace kv::imported
