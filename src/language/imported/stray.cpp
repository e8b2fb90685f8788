#include "language/imported/stray.hpp"

#include <algorithm>
#include <sstream>

#include "language/imported/binding.hpp"

namespace kv::imported {
namespace {

std::string_view past(std::string_view text, std::string_view bytes) {
  return text.substr(std::min(text.find_first_not_of(bytes), text.size()));
}

// The text from this line on, up to the line with the first brace or `;`, without `//` comments and blank lines.
std::string declaration_at(const std::vector<std::string>& lines, size_t next) {
  std::string declaration;
  while (next < lines.size() && declaration.find_first_of("{;}") == std::string::npos) {
    const std::string_view text = past(lines[next++], " \t\r");
    if (!text.empty() && !text.starts_with("//")) declaration.append(text.substr(0, text.find("//"))).append(" ");
  }
  return declaration;
}

// Null if a definition may follow, such as that of a template with no instance.
const char* what_parts_it(const std::string& declaration, const std::string& line_above) {
  if (declaration.starts_with('#')) return "a directive follows it";
  if (declaration.starts_with("/*")) return "a `/* */` comment follows it";
  const size_t end = declaration.find_first_of("{;");
  const bool is_of_kernel = declaration.find("__global__") < end;
  if (end != std::string::npos && declaration[end] == ';' && is_of_kernel) return "it is on a prototype";
  const bool follows_head = line_above.find("__global__") < line_above.find("//") &&
                            line_above.find('(') != std::string::npos && line_above.find('{') != std::string::npos &&
                            line_above.find('}') == std::string::npos;
  return follows_head || declaration.starts_with('{') ? "it is below the kernel's name" : nullptr;
}

// Where its tag stands, or npos if the line has no `kverify:` comment.
size_t tag_in(std::string_view line) {
  const size_t tag = line.find("kverify:");
  if (tag == std::string_view::npos) return tag;
  const std::string_view before = line.substr(0, tag);
  const size_t code_end = before.find_last_not_of("/*! \t") + 1;
  const std::string_view code = before.substr(0, code_end), opening = before.substr(code_end);
  const bool is_comment = code.empty() ? !past(opening, " \t").empty()
                                       : opening.find('/') != std::string_view::npos &&
                                             code.find("//") == std::string_view::npos &&
                                             code.find("__global__") != std::string_view::npos;
  return is_comment ? tag : std::string_view::npos;
}

// Those that the lines around the comment name, and those with no contract.
void obstruct(std::vector<Kernel>& kernels, std::initializer_list<std::string_view> around, const ir::Span& comment) {
  Words words;
  for (const std::string_view line : around) std::ranges::move(words_of(line, {}), std::back_inserter(words));
  for (Kernel& kernel : kernels) {
    const std::string& name = kernel.lifted.kernel.name;
    const bool is_named = std::ranges::count(words, name, &Word::text) > 0;
    if (kernel.lifted.obstacle || (!kernel.comment.empty() && !is_named)) continue;
    kernel.lifted.obstacle =
        obstacle_at(kernel.lifted.kernel.span, "a contract that no kernel takes may be meant for `" + name + "`");
    kernel.lifted.obstacle->labels.push_back({comment, "this one"});
  }
}

}  // namespace

std::vector<InputError> reject_stray_comments(const Sources& sources, std::vector<Kernel>& kernels) {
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
      const std::string& text = lines[line - 1];
      const size_t tag = tag_in(text);
      if (tag == std::string::npos || taken.contains({number, line})) continue;
      const std::string_view opening = past(std::string_view(text).substr(0, tag), " \t");
      const bool has_form = opening.starts_with("//") && past(opening.substr(2), " \t").empty();
      const std::string declaration = declaration_at(lines, line);
      const std::string above = line > 1 ? lines[line - 2] : "";
      const char* reason = has_form ? what_parts_it(declaration, above) : "it does not start with `// kverify:`";
      if (reason == nullptr) continue;
      errors.push_back({std::string("no kernel takes this contract, since ") + reason,
                        {number, line, static_cast<int>(tag) + 1, 8},
                        "put `// kverify:` lines directly above the kernel's definition"});
      obstruct(kernels, {above, text, declaration}, errors.back().span);
    }
  }
  return errors;
}

}  // namespace kv::imported
