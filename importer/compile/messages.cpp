#include "importer/compile/messages.hpp"

#include <algorithm>
#include <charconv>

namespace kv::importer {
namespace {

// Takes ":N" off the end. 0 if it is not there.
int take_number(std::string_view& place) {
  const size_t colon = place.rfind(':');
  if (colon == std::string_view::npos) return 0;
  int number = 0;
  const char* end = place.data() + place.size();
  if (std::from_chars(place.data() + colon + 1, end, number).ptr != end || number == 0) return 0;
  place = place.substr(0, colon);
  return number;
}

Message message_at(std::string_view place, std::string_view text) {
  const int last = take_number(place), first = take_number(place);
  if (last == 0) return {.text = std::string(text)};
  return {std::string(place), first == 0 ? last : first, first == 0 ? 0 : last, std::string(text), {}};
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t at = 0; at < text.size();) {
    parts.push_back(text.substr(at, text.find(separator, at) - at));
    at += parts.back().size() + 1;
  }
  return parts;
}

std::string unescaped_path(std::string_view text) {
  std::string path;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned octal = 0;
    if (text[i] != '\\' || i + 1 == text.size()) {
      path += text[i];
    } else if (i + 3 < text.size() && std::from_chars(&text[i + 1], &text[i + 3] + 1, octal, 8).ptr > &text[i + 3]) {
      path += static_cast<char>(octal);
      i += 3;
    } else {
      ++i;
      path += text[i] == 't' ? '\t' : text[i] == 'n' ? '\n' : text[i];
    }
  }
  return path;
}

Messages read_messages(std::string_view text) {
  constexpr std::string_view kIncluded = "In file included from ";
  Messages result;
  std::vector<Message> includes;
  Message* last = nullptr;
  size_t notes = 0;
  for (const std::string_view line : split(text, '\n')) {
    const size_t dots = line.find_first_not_of('.');
    if (dots > 0 && dots != std::string_view::npos && line[dots] == ' ') {
      result.headers.push_back(unescaped_path(line.substr(dots + 1)));
      continue;
    }
    if (line.starts_with(kIncluded)) {
      includes.push_back(message_at(line.substr(kIncluded.size(), line.size() - kIncluded.size() - 1), ""));
      continue;
    }
    // The first of these words counts, since the text may quote another.
    const std::string padded = ": " + std::string(line);
    std::string_view level;
    for (const std::string_view each : {": fatal error: ", ": error: ", ": warning: ", ": note: "}) {
      if (padded.find(each) < (level.empty() ? std::string::npos : padded.find(level))) level = each;
    }
    if (level.empty()) continue;
    const size_t at = padded.find(level);
    Message message = message_at(line.substr(0, std::max<size_t>(at, 2) - 2), line.substr(at + level.size() - 2));
    if (level != ": note: ") {
      message.context.assign(includes.rbegin(), includes.rend());
      last = &(level == ": warning: " ? result.warnings : result.errors).emplace_back(std::move(message));
      notes = 0;
    } else if (last != nullptr) {
      last->context.insert(last->context.begin() + static_cast<ptrdiff_t>(notes++), std::move(message));
    }
    includes.clear();
  }
  return result;
}

}  // namespace kv::importer
