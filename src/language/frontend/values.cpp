#include "language/frontend/values.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace kv::frontend {

std::string constant_text(const Value& value) {
  const ir::Expr& expr = value.expr;
  if (!is_constant(expr)) return "...";
  if (expr.type == ir::Type::Bool) return expr.value != 0 ? "true" : "false";
  if (!ir::is_float(expr.type)) return expr.value.get_str();
  const std::string text = expr.type == ir::Type::F64 ? fmt::format("{}", float_of(expr))
                                                      : fmt::format("{}", static_cast<float>(float_of(expr)));
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string type_text(const Value& value) {
  if (value.flexible) return ir::is_float(value.type()) ? "a float" : "an integer";
  if (value.type() == ir::Type::Exact) return "an integer";
  std::vector<std::string> extents;
  extents.reserve(value.shape.size());
  for (const int64_t extent : value.shape) extents.push_back(std::to_string(extent));
  return std::string(ir::name(value.type())) + bracketed(extents);
}

std::optional<ir::Type> find_scalar_type(std::string_view name) {
  const auto type = static_cast<ir::Type>(std::ranges::find(ir::kTypeNames, name) - ir::kTypeNames.begin());
  return type < ir::Type::Exact ? std::optional(type) : std::nullopt;
}

ir::Expr extent_of(const ir::Kernel& kernel, ir::SymbolId memory, size_t dimension, const ir::Span& span) {
  const ir::Expr& extent = kernel.symbols[memory].shape[dimension];
  if (is_constant(extent) && fits(extent.value, ir::Type::I32)) return constant(ir::Type::I32, extent.value, span);
  if (is_constant(extent) && fits(extent.value, ir::Type::I64)) return constant(ir::Type::I64, extent.value, span);
  if (extent.op == ir::Op::Convert && extent.args[0].op == ir::Op::Read && extent.args[0].type == ir::Type::I32) {
    return {.op = ir::Op::Read, .symbol = extent.args[0].symbol, .span = span};
  }
  return {ir::Op::Extent, ir::Type::I64, {}, static_cast<unsigned long>(dimension), memory, span};
}

ir::Expr block_extent(const ir::Kernel& kernel, int axis, const ir::Span& span) {
  const ir::Expr& extent = kernel.block.at(axis);
  const bool known = is_constant(extent) && extent.value > 0 && fits(extent.value, ir::Type::I32);
  return known ? constant(ir::Type::I32, extent.value, span)
               : ir::Expr{.op = ir::Op::BlockDim, .value = axis, .span = span};
}

std::string bracketed(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "[" : ", ") + part;
  return parts.empty() ? text : text + "]";
}

}  // namespace kv::frontend
