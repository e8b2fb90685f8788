// Launches as lines of text.
#pragma once

#include "checker/ir/text.hpp"
#include "checker/ir/validate.hpp"
#include "importer/host/launches.hpp"

namespace kv::test {

// `<<<grid, block, shared bytes>>>(arguments) if conditions; defined demands`, without the parts that say nothing.
// A pointer is `@allocation+offset[bytes]`, and a member follows its byte offset. Throws unless all of it is valid IR.
inline std::string rendered(const lifted::Launch& launch) {
  const ir::Expr one{.type = ir::Type::Exact, .value = 1};
  ir::Kernel kernel{.name = "launch", .target = ir::Target{*ir::find_target("sm_80")}, .symbols = launch.unknowns};
  kernel.files.assign(1000, "file");
  kernel.grid = kernel.block = {one, one, one};
  const auto condition = [&](const ir::Expr& expr) {
    kernel.preconditions.push_back({expr});
    return ir::text(kernel, expr);
  };
  const auto number = [&](const ir::Expr& expr) {
    condition({.op = ir::Op::Equal, .type = ir::Type::Bool, .args = {expr, one}});
    return ir::text(kernel, expr);
  };
  const auto extents = [&](const std::array<ir::Expr, 3>& axes) {
    if (axes[1] == one && axes[2] == one) return number(axes[0]);
    return "(" + number(axes[0]) + ", " + number(axes[1]) + (axes[2] == one ? "" : ", " + number(axes[2])) + ")";
  };
  std::string text = "<<<" + extents(launch.grid) + ", " + extents(launch.block);
  if (const std::string bytes = number(launch.shared_bytes); bytes != "0") text += ", " + bytes;

  std::map<lifted::ArgumentPosition, std::string> arguments;
  for (const auto& [position, value] : launch.numbers) arguments[position] = number(value);
  // The extents of a cluster stand among the numbers, but are no arguments.
  for (int axis = 0; axis < 3; ++axis) arguments.erase(lifted::cluster_position(axis));
  for (const auto& [position, pointer] : launch.pointers) {
    std::string& shown = arguments[position] =
        pointer.allocation < 0 ? "null" : "@" + std::to_string(pointer.allocation);
    if (const std::string offset = number(pointer.offset); offset != "0") shown += "+" + offset;
    if (pointer.bytes) shown += "[" + number(*pointer.bytes) + "]";
  }
  text += ">>>(";
  for (const auto& [position, shown] : arguments) {
    if (text.back() != '(') text += ", ";
    text += (position.byte == 0 ? "" : "." + std::to_string(position.byte) + "=") + shown;
  }
  text += ")";
  for (const ir::Expr& each : launch.conditions)
    text += (&each == launch.conditions.data() ? " if " : ", ") + condition(each);
  for (const ir::Expr& each : launch.defined)
    text += (&each == launch.defined.data() ? "; defined " : ", ") + condition(each);
  ir::validate(kernel);
  return text;
}

inline std::vector<std::string> rendered(const importer::HostUses& uses) {
  std::vector<std::string> lines;
  for (const lifted::Launch& launch : uses.launches) lines.push_back(rendered(launch));
  for (const Label& label : uses.unread) lines.push_back("unread: " + label.text);
  return lines;
}

}  // namespace kv::test
