#include "language/cuda_import/appendix.hpp"

#include <fmt/format.h>

namespace kv::cuda_import {
namespace {

constexpr std::string_view kAppendedPrefix = "__kv_appended_";

std::string qualified_name(const Node& node) {
  const Node parent = node.parent();
  if (!parent.is(CXCursor_Namespace) && !parent.is(CXCursor_LinkageSpec)) return node.name();
  const std::string outer = qualified_name(parent);
  return outer.empty() || outer.ends_with(':') ? outer + node.name() : outer + "::" + node.name();
}

}  // namespace

Appendix::Appendix(const Unit& unit) {
  for (const Node& node : unit.declarations()) {
    if (declares(node)) parsed_[node.name()] = node;
  }
}

bool Appendix::declares(const Node& declaration) {
  return declaration.is(CXCursor_VarDecl) && declaration.name().starts_with(kAppendedPrefix);
}

// The name depends on the text alone, so it is the same in every parse.
Node Appendix::declare(const std::string& before_name, const std::string& after_name) {
  const std::string name = fmt::format("{}{}", kAppendedPrefix, std::hash<std::string>()(before_name + after_name));
  if (asked_.insert(name).second) text_ += fmt::format("{}{}{};\n", before_name, name, after_name);
  return parsed_.contains(name) ? parsed_.at(name) : Node{};
}

Node Appendix::constant(const std::string& name) {
  const Node found = declare("constexpr auto ", fmt::format(" = ({})", name));
  return found && clang().isInvalidDeclaration(found.raw) == 0 ? found : Node{};
}

Node Appendix::instance(const Node& pattern, const std::string& arguments, const std::string& signature) {
  const std::string value = fmt::format(" = &{}{}", qualified_name(pattern), arguments);
  // With `auto` the signature could not deduce any argument.
  const CType result = CType::of(clang().getResultType(pattern.type().raw));
  const std::string start = (result.is_void() || result.scalar() ? result.spelling() : "auto") + " (*";
  const Node pointer = signature.empty() ? declare("auto ", value) : declare(start, ")" + signature + value);
  if (!pointer) return {};
  for (const Node& node : pointer.descendants()) {
    const Node named = node.is(CXCursor_DeclRefExpr) ? node.referenced() : Node{};
    if (named.is_function() && named.name() == pattern.name() && named.is_kernel() == pattern.is_kernel()) return named;
  }
  return {};
}

}  // namespace kv::cuda_import
