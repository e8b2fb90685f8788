#include "tools/report/escape.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <clocale>
#include <cwchar>

#include "base/diagnostics/utf8.hpp"

namespace kv::report {
namespace {

using Utf8 = boost::locale::utf::utf_traits<char>;

bool is_printable(char32_t point) {
  if (point < 0x20) return point == '\t' || point == '\n';
  return !(point >= 0x7F && point < 0xA0) && point != 0xFFFE && point != 0xFFFF;
}

int point_width(char32_t point) {
  if (point < 0x80) return 1;
  static const auto kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const auto before = uselocale(kUnicode);
  const int width = wcwidth(static_cast<wchar_t>(point));
  uselocale(before);
  return width < 0 ? 1 : width;
}

}  // namespace

std::string printable(std::string_view text) {
  const std::string valid = valid_utf8(text);
  std::string result;
  for (auto at = valid.begin(); at != valid.end();) {
    const auto start = at;
    const bool is_kept = is_printable(Utf8::decode(at, valid.end()));
    result += is_kept ? std::string_view(start, at) : "\uFFFD";
  }
  return result;
}

int display_width(std::string_view text) {
  int width = 0;
  for (auto at = text.begin(); at != text.end();) width += point_width(Utf8::decode(at, text.end()));
  return width;
}

std::string markup(std::string_view text) {
  std::string result;
  for (const char byte : printable(text)) {
    switch (byte) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\'': result += "&#39;"; break;
      default: result += byte;
    }
  }
  return result;
}

std::string uri(std::string_view path) {
  std::string result = path.starts_with('/') ? "file://" : "";
  for (const unsigned char byte : path) {
    const bool plain =
        std::isalnum(byte) || std::string_view("/-._~").find(static_cast<char>(byte)) != std::string::npos;
    result += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return result;
}

}  // namespace kv::report
