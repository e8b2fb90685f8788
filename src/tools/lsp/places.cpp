#include "tools/lsp/places.hpp"

#include <fmt/core.h>

#include <charconv>
#include <filesystem>

#include "base/diagnostics/source.hpp"

namespace kv::lsp {
namespace {

constexpr std::string_view kFileScheme = "file://";

// The UTF-16 code units that a byte of UTF-8 accounts for.
int units_of(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  return value >= 0xF0 ? 2 : (value & 0xC0) == 0x80 ? 0 : 1;
}

}  // namespace

std::string path_of(const std::string& uri) {
  if (!uri.starts_with(kFileScheme)) return uri;
  std::string path;
  for (size_t i = uri.find('/', kFileScheme.size()); i < uri.size(); ++i) {
    unsigned char byte = 0;
    const char* digits = uri.data() + i + 1;
    const bool escaped =
        uri[i] == '%' && i + 2 < uri.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    path += escaped ? static_cast<char>(byte) : uri[i];
    i += escaped ? 2 : 0;
  }
  return path;
}

std::string uri_of(const std::string& path) {
  std::string uri(kFileScheme);
  for (const char each : std::filesystem::absolute(path).lexically_normal().string()) {
    const auto byte = static_cast<unsigned char>(each);
    const bool plain = std::isalnum(byte) != 0 || std::string_view("/-._~").find(each) != std::string_view::npos;
    uri += plain ? std::string(1, each) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

int to_character(std::string_view line, int column) {
  int units = 0;
  for (const char byte : first_code_points(line, column - 1)) units += units_of(byte);
  return units;
}

int to_column(std::string_view line, int character) {
  int column = 1, units = 0;
  for (const char byte : line) {
    units += units_of(byte);
    if (units > character) break;
    column += units_of(byte) > 0 ? 1 : 0;
  }
  return column;
}

}  // namespace kv::lsp
