// Indented C++ text, and the two ways in which a user's text may enter it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backend/cuda/spelling.hpp"

namespace kv::cuda {

// Safe after `//`: it cannot end the comment or continue it onto the next line.
std::string comment_text(std::string_view text);
std::string string_literal(std::string_view text);

// "head(a, b)tail", broken after commas where it would be too wide.
std::string wrapped_call(const std::string& head, const std::vector<std::string>& items, std::string_view tail);

class Writer {
 public:
  void line(std::string_view text = {});
  void statement(const Code& code) { line(code.text + ";"); }
  void comment(std::string_view text) { line("// " + comment_text(text)); }
  void verbatim(std::string_view text) { text_ += text; }

  // Puts a comment at the end of the next line that is no preprocessor directive.
  void annotate(std::string_view note) { note_ = comment_text(note); }

  void open(const std::string& head);    // head {
  void reopen(const std::string& head);  // } head {
  void close();

  const std::string& text() const { return text_; }

 private:
  std::string text_, note_;
  size_t depth_ = 0;
};

}  // namespace kv::cuda
