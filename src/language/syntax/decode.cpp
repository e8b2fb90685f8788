#include "language/syntax/decode.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <locale>

#include "language/syntax/limits.hpp"

namespace kv::syntax {
namespace {

void normalise_line_ends(std::string& text) {
  size_t kept = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && i + 1 < text.size() && text[i + 1] == '\n') continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
}

// The characters before the first bytes that are not UTF-8.
std::u32string valid_characters(const std::string& text) {
  using Codec = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  const std::u8string bytes(text.begin(), text.end());
  std::u32string characters(bytes.size(), 0);
  std::mbstate_t state{};
  const char8_t* read = nullptr;
  char32_t* written = nullptr;
  std::use_facet<Codec>(std::locale::classic())
      .in(state, bytes.data(), bytes.data() + bytes.size(), read, characters.data(),
          characters.data() + characters.size(), written);
  characters.resize(written - characters.data());
  return characters;
}

}  // namespace

std::optional<InputError> decode(std::string& text, int file) {
  const auto refuse = [&](std::string message, std::string hint) {
    text.clear();
    return InputError{std::move(message), {.file = file}, std::move(hint)};
  };
  if (text.size() > kMaxFileBytes) {
    return refuse(fmt::format("the file is larger than the limit of {} bytes", kMaxFileBytes),
                  "split it into several files");
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return refuse("the file is saved as UTF-16", "save it as UTF-8");
  }
  if (text.find('\0') != std::string::npos) {
    return refuse("the file holds NUL bytes, so it is binary or saved as UTF-16", "save it as UTF-8 text");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  normalise_line_ends(text);

  ir::Span place{.file = file, .line = 1, .column = 1, .length = 1};
  size_t valid = 0;
  for (const char32_t character : valid_characters(text)) {
    if (character >= 0xD800 && character <= 0xDFFF) break;
    valid += character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    place.line += character == U'\n' ? 1 : 0;
    place.column = character == U'\n' ? 1 : place.column + 1;
  }
  if (valid == text.size()) return std::nullopt;
  const auto byte = static_cast<unsigned char>(text[valid]);
  text.resize(valid);
  return InputError{fmt::format("the file is not valid UTF-8: byte 0x{:02X}", byte), place,
                    "save it as UTF-8; it may be in Latin-1 or Windows-1252 now"};
}

}  // namespace kv::syntax
