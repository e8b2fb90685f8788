// What Clang writes to its standard error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kv::importer {

struct Message {
  std::string path;  // empty if it has no place
  int line = 0, column = 0;
  std::string text;
  // Its notes, then the #includes that lead to it, innermost first.
  std::vector<Message> context;
};

struct Messages {
  std::vector<Message> errors, warnings;
  std::vector<std::string> headers;  // as -H lists them
};

Messages read_messages(std::string_view text);

std::vector<std::string_view> split(std::string_view text, char separator);

// The contents of a string literal in which Clang has escaped a path.
std::string unescaped_path(std::string_view text);

}  // namespace kv::importer
