// Users' text, made safe to stand inside each format.
#pragma once

#include <string>
#include <string_view>

namespace kv::report {

// With U+FFFD for invalid UTF-8 and for control characters other than tab and line feed.
std::string printable(std::string_view text);

// The terminal columns that printable text takes, tabs apart.
int display_width(std::string_view text);

// For the content or a quoted attribute of an XML or HTML element.
std::string markup(std::string_view text);

// A relative reference, or a file: URI if the path is absolute.
std::string uri(std::string_view path);

}  // namespace kv::report
