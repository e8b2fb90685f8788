// Any bytes are accepted, rejected or unreadable, and nothing else.
#include <algorithm>
#include <cctype>
#include <cstdint>
#include <random>

#include "checker/ir/text.hpp"
#include "checker/program/check.hpp"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

bool starts_value(char byte, char kind) {
  return kind == '0' ? std::isdigit(static_cast<unsigned char>(byte)) != 0 : byte == kind;
}

// The first number ('0'), name ('"'), array or object from `position` on, as its start and length.
std::pair<size_t, size_t> value_from(const std::string& text, size_t position, char kind) {
  const auto follows_separator = [&](size_t at) {
    return at > 0 && std::string_view("[,:").find(text[at - 1]) != std::string::npos;
  };
  while (position < text.size() && !(starts_value(text[position], kind) && follows_separator(position))) ++position;
  size_t end = position;
  for (int depth = 0; end < text.size(); ++end) {
    const char byte = text[end];
    if (depth == 0 && (byte == ',' || byte == ':' || byte == ']' || byte == '}')) break;
    depth += byte == '[' || byte == '{' ? 1 : byte == ']' || byte == '}' ? -1 : 0;
  }
  return {position, end - position};
}

}  // namespace

// Changing bytes seldom leaves valid JSON, so most mutations replace, repeat or remove one whole value.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  static const std::vector<std::string> extremes = {
      "0",    "-1",    "2147483647", "-2147483648",    "18446744073709551615",
      "1e99", "\"0\"", "\"-1\"",     "\"4294967296\"", '"' + std::string(70, '9') + '"',
      "[]",   "{}",    "null"};
  std::mt19937 random(seed);
  if (size == 0 || random() % 10 == 0) return LLVMFuzzerMutate(data, size, max_size);
  std::string text(data, data + size);
  const char kind = std::string_view("00\"[[{")[random() % 6];
  const auto [start, length] = value_from(text, random() % size, kind);
  const auto [other, other_length] = value_from(text, random() % size, kind);
  const unsigned choice = random() % 8;
  if (choice == 0) {
    text.erase(start, length + 1);
  } else if (choice == 1) {
    text.insert(start, text.substr(other, other_length) + ",");
  } else {
    text.replace(start, length, choice == 2 ? extremes[random() % extremes.size()] : text.substr(other, other_length));
  }
  text.resize(std::min(text.size(), max_size));
  std::ranges::copy(text, data);
  return text.size();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  const std::string text(data, data + size);
  if (kv::program::is_certificate(text)) {
    contract_lines(kv::program::check(text).program());
  } else {
    contract_lines(kv::checker::check(text).kernel());
  }
  return 0;
} catch (const kv::checker::Unreadable&) {
  return 0;
} catch (const kv::checker::Rejected&) {
  return 0;
}
