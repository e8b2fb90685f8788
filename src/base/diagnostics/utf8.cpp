#include "base/diagnostics/utf8.hpp"

#include <algorithm>
#include <boost/locale/utf.hpp>

namespace kv {

std::string valid_utf8(std::string_view bytes) {
  namespace utf = boost::locale::utf;
  std::string text;
  for (auto at = bytes.begin(); at != bytes.end();) {
    const auto start = at;
    if (utf::is_valid_codepoint(utf::utf_traits<char>::decode(at, bytes.end()))) {
      text.append(start, at);
    } else {
      text += "\uFFFD";
      // Decoding a broken sequence also consumes the byte that broke it.
      at = std::find_if(start + 1, at, [](char byte) { return (byte & 0xC0) != 0x80; });
    }
  }
  return text;
}

}  // namespace kv
