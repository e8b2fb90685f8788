#include "checker/logic/function.hpp"

#include "checker/ir/names.hpp"

namespace kv::logic {

size_t Function::hash() const {
  constexpr size_t kMultiplier = 1'000'003;
  size_t result = 0;
  for (const int field : {static_cast<int>(role), owner, index, static_cast<int>(copy), static_cast<int>(op)}) {
    result = result * kMultiplier + static_cast<size_t>(field);
  }
  return result;
}

std::string name(const Function& function) {
  std::string text(kRoleNames.at(static_cast<size_t>(function.role)));
  const auto add = [&](std::string_view part) { text.append(".").append(part); };
  if (function.op != ir::Op::Constant) {
    add(name(function.op));
    add(name(function.type));
  } else {
    add(std::to_string(function.owner));
  }
  add(std::to_string(function.index));
  if (function.copy != Copy::Own) add(kCopyNames.at(static_cast<size_t>(function.copy)));
  return text;
}

}  // namespace kv::logic
