#include "language/imported/stray.hpp"

#include <algorithm>
#include <sstream>

namespace kv::imported {
namespace {

std::string_view past(std::string_view text, std::string_view bytes) {
  return text.substr(std::min(text.find_first_not_of(bytes), text.size()));
}

// Null if a definition may follow, such as that of a template with no instance.
const char* what_parts_it(const std::vector<std::string>& lines, size_t next) {
  std::string declaration;
  while (next < lines.size() && declaration.find_first_of("{;") == std::string::npos) {
    const std::string_view text = past(lines[next++], " \t\r");
    if (declaration.empty() && text.starts_with('#')) return "a directive follows it";
    if (declaration.empty() && text.starts_with("/*")) return "a `/* */` comment follows it";
    declaration += text.substr(0, text.find("//"));
  }
  const size_t end = declaration.find_first_of("{;");
  const bool is_prototype = end != std::string::npos && declaration[end] == ';' && declaration.find("__global__") < end;
  return is_prototype ? "it is on a prototype" : nullptr;
}

}  // namespace

std::vector<InputError> stray_comments(const Sources& sources, const std::vector<Kernel>& kernels) {
  std::set<std::pair<int, int>> taken;
  for (const Kernel& kernel : kernels) {
    for (const Word& word : kernel.comment) taken.emplace(word.span.file, word.span.line);
  }
  std::vector<InputError> errors;
  for (int number = 0; number < std::ssize(sources); ++number) {
    std::vector<std::string> lines;
    std::istringstream file(sources[number].text);
    for (std::string line; std::getline(file, line);) lines.push_back(line);
    for (int line = 1; line <= std::ssize(lines); ++line) {
      const std::string_view text = past(lines[line - 1], " \t"), rest = past(text, "/*! \t");
      if (rest.size() == text.size() || !rest.starts_with("kverify:") || taken.contains({number, line})) continue;
      const bool has_form = text.starts_with("//") && past(text.substr(2), " \t") == rest;
      const char* reason = has_form ? what_parts_it(lines, line) : "it does not start with `// kverify:`";
      if (reason == nullptr) continue;
      const int column = static_cast<int>(lines[line - 1].size() - rest.size()) + 1;
      errors.push_back({std::string("no kernel takes this contract, since ") + reason,
                        {number, line, column, 8},
                        "put `// kverify:` lines directly above the kernel's definition"});
    }
  }
  return errors;
}

}  // namespace kv::imported
