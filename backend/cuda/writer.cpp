#include "backend/cuda/writer.hpp"

#include <fmt/core.h>

namespace kv::cuda {
namespace {

constexpr size_t kLineWidth = 116;

bool is_control(unsigned char byte) { return byte < ' ' || byte == 0x7f; }

}  // namespace

std::string comment_text(std::string_view text) {
  std::string safe;
  for (const char byte : text) {
    if (byte == '?' && safe.ends_with('?')) safe += ' ';  // in C, the trigraph of two of them and '/' is a backslash
    safe += is_control(byte) ? ' ' : byte == '\\' ? '/' : byte;
  }
  return safe;
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char byte : text) {
    if (is_control(byte) || byte > 0x7f) {
      literal += fmt::format("\\{:03o}", byte);
      continue;
    }
    if (byte == '"' || byte == '\\' || (byte == '?' && literal.ends_with('?'))) literal += '\\';
    literal += static_cast<char>(byte);
  }
  return literal + '"';
}

std::string wrapped_call(const std::string& head, const std::vector<std::string>& items, std::string_view tail) {
  std::string text = head + "(";
  size_t line_start = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += ',';
    if (text.size() - line_start + items[i].size() > kLineWidth) {
      line_start = text.size();
      text += "\n    ";
    } else if (i > 0) {
      text += ' ';
    }
    text += items[i];
  }
  return text.append(")").append(tail);
}

void Writer::line(std::string_view text) {
  if (!text.empty()) text_.append(2 * depth_, ' ');
  for (const char byte : text) {
    text_ += byte;
    if (byte == '\n') text_.append(2 * depth_, ' ');
  }
  if (!note_.empty() && !text.starts_with('#')) {
    text_ += "  // " + note_;
    note_.clear();
  }
  text_ += '\n';
}

void Writer::open(const std::string& head) {
  line(head.empty() ? "{" : head + " {");
  ++depth_;
}

void Writer::reopen(const std::string& head) {
  --depth_;
  open("} " + head);
}

void Writer::close() {
  note_.clear();
  --depth_;
  line("}");
}

}  // namespace kv::cuda
