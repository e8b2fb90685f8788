#include "backend/cuda/instructions.hpp"

#include <fmt/core.h>

namespace kv::cuda {

Operands::Operands(Expressions& expr, Writer& out, bool are_shared) : expr_(expr), out_(out), are_shared_(are_shared) {
  if (!are_shared_) return;
  out_.open("");
  expr_.names().enter();
}

Operands::~Operands() {
  if (!are_shared_) return;
  expr_.names().leave();
  out_.close();
}

Code Operands::once(const std::string& name, const Code& value) {
  if (!are_shared_) return value;
  Code variable = {expr_.names().fresh(name)};
  out_.line(fmt::format("const auto {} = {};", variable.text, value.text));
  return variable;
}

std::string operand_list(std::string_view before, std::string_view after, size_t first, size_t count,
                         std::string_view line_break) {
  constexpr size_t kInALine = 8;
  std::string text;
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) text += i % kInALine == 0 && !line_break.empty() ? "," + std::string(line_break) : ", ";
    text += fmt::format("{}{}{}", before, first + i, after);
  }
  return text;
}

}  // namespace kv::cuda
