#include "language/frontend/descriptions.hpp"

#include <fmt/core.h>

namespace kv::frontend {

std::string Describer::storage_text(const Binding& storage) const {
  const ir::Symbol& stored = kernel_.symbols[storage.symbol];
  std::string text(ir::name(stored.type));
  if (const auto& fragment = stored.fragment) {
    constexpr std::array<std::string_view, 3> kRoles = {"a", "b", "acc"};
    const bool accumulates = fragment->role == ir::Fragment::Role::Accumulator;
    text = fmt::format("fragment<{}, {}, {}, {}, {}{}>", kRoles.at(static_cast<size_t>(fragment->role)), fragment->m,
                       fragment->n, fragment->k, text,
                       accumulates              ? ""
                       : fragment->column_major ? ", col_major"
                                                : ", row_major");
  }
  std::vector<std::string> extents;
  for (size_t i = storage.indices.size(); i < stored.shape.size(); ++i) {
    const ir::Expr& extent = stored.shape[i];
    const ir::Span& span = extent.span;
    if (is_constant(extent)) {
      extents.push_back(extent.value.get_str());
      continue;
    }
    const std::string_view line = workspace_.result.sources[span.file].line(span.line);
    extents.emplace_back(first_code_points(line.substr(first_code_points(line, span.column - 1).size()), span.length));
  }
  return text + bracketed(extents);
}

void Describer::describe(const syntax::Name& name, const Binding& binding) {
  if (!workspace_.options.describe || name.span.file != 0 || binding.kind == Binding::Kind::Broken) return;
  std::string text = binding.keyword.empty() ? name.text : fmt::format("{} {}", binding.keyword, name.text);
  if (binding.kind == Binding::Kind::Type) text += fmt::format(": type = {}", ir::name(binding.type));
  if (binding.kind == Binding::Kind::Storage) text += ": " + storage_text(binding);
  if (binding.kind == Binding::Kind::Extent) text += ": i32";
  if (binding.kind == Binding::Kind::Value) {
    if (!binding.value.flexible && binding.value.type() != ir::Type::Exact) text += ": " + type_text(binding.value);
    if (is_constant(binding.value.expr)) text += " = " + constant_text(binding.value);
  }
  workspace_.result.descriptions.push_back({name.span, binding.span, std::move(text)});
}

void Describer::describe(const syntax::Name& name, const syntax::Function& function) {
  if (!workspace_.options.describe || name.span.file != 0) return;
  const auto written = [&](const syntax::Type& type) {
    std::vector<std::string> extents;
    extents.reserve(type.shape.size());
    for (const syntax::Expr& extent : type.shape) extents.push_back(workspace_.text(extent));
    return type.name.text + bracketed(extents);
  };
  std::string parameters;
  for (const syntax::Parameter& each : function.signature.parameters) {
    constexpr std::array<std::string_view, 3> kDirections = {"in ", "inout ", "out "};
    parameters += fmt::format("{}{}{}: {}", parameters.empty() ? "" : ", ",
                              each.direction ? kDirections.at(static_cast<size_t>(*each.direction)) : "",
                              each.name.text, written(each.type));
  }
  workspace_.result.descriptions.push_back(
      {name.span, function.signature.name.span,
       fmt::format("fn {}({}){}", name.text, parameters, function.result ? " -> " + written(*function.result) : "")});
}

void Describer::describe_coordinate(const syntax::Expr& expr) {
  if (!workspace_.options.describe || expr.span.file != 0) return;
  workspace_.result.descriptions.push_back({expr.span, {}, workspace_.text(expr) + ": i32"});
}

}  // namespace kv::frontend
