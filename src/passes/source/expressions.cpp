#include "passes/source/expressions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "checker/ir/names.hpp"
#include "checker/ir/text.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/source/plain.hpp"

namespace kv::source {
namespace {

using ir::Op;
using ir::Type;

bool is_shift(Op op) { return op == Op::ShiftLeft || op == Op::ShiftRight; }
bool is_bitwise(Op op) { return op == Op::BitAnd || op == Op::BitOr || op == Op::BitXor; }
bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::GreaterEqual; }

// The fewest digits that give the constant back. The language reads them as an f64 first.
std::string float_text(const ir::Expr& constant) {
  double value = rewrite::float_of(constant);
  const bool whole = value == std::trunc(value) && std::abs(value) < 1e15;
  for (int digits = 1; digits < 17 && std::isfinite(value) && !whole; ++digits) {
    const std::string text = fmt::format("{:.{}g}", value, digits);
    double rounded = 0;
    std::from_chars(text.data(), text.data() + text.size(), rounded);
    if (ir::float_bits(constant.type, rounded) != constant.value.get_ui()) continue;
    value = rounded;
    break;
  }
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace

struct ExpressionWriter::Piece {
  std::string text;
  int level = ir::kPrimary;
  std::optional<Type> flexible;  // set if the text takes its type from the context: the type that it is to get

  std::string at(int least) const { return level < least ? "(" + text + ")" : text; }
  Piece rigid() const { return flexible ? Piece{fmt::format("{}({})", ir::name(*flexible), text)} : *this; }
  bool needs_type() const { return flexible && flexible != Type::I32 && flexible != Type::F32; }
  Piece settled() const { return needs_type() ? rigid() : *this; }
};

ExpressionWriter::Piece ExpressionWriter::literal(const ir::Expr& constant, bool is_bits) {
  if (constant.type == Type::Bool) return {constant.value != 0 ? "true" : "false"};
  if (ir::is_float(constant.type) && std::isnan(rewrite::float_of(constant))) {
    return {fmt::format("bitcast<{}>(0x{})", ir::name(constant.type), constant.value.get_str(16))};
  }
  const std::string text = ir::is_float(constant.type)        ? float_text(constant)
                           : is_bits && constant.value >= 255 ? "0x" + constant.value.get_str(16)
                                                              : constant.value.get_str();
  return {text, text[0] == '-' ? ir::kPrefix : ir::kPrimary,
          constant.type == Type::Exact ? std::nullopt : std::optional(constant.type)};
}

ExpressionWriter::Piece ExpressionWriter::operand(const ir::Expr& expr, Op op) {
  return rewrite::is_constant(expr) ? literal(expr, is_bitwise(op)) : piece(expr);
}

// Of one type. Arithmetic on literals alone would be exact, so one of them then gets its type.
std::vector<ExpressionWriter::Piece> ExpressionWriter::operands(const ir::Expr& expr) {
  std::vector<Piece> all;
  all.reserve(expr.args.size());
  for (const ir::Expr& arg : expr.args) all.push_back(operand(arg, expr.op));
  if (std::ranges::all_of(all, [](const Piece& each) { return each.flexible.has_value(); })) all[0] = all[0].rigid();
  return all;
}

ExpressionWriter::Piece ExpressionWriter::any_integer(const ir::Expr& expr) {
  return rewrite::is_constant(expr) && rewrite::fits(expr.value, Type::I64) ? piece(expr) : piece(expr).settled();
}

ExpressionWriter::Piece ExpressionWriter::infix(const ir::Expr& expr, std::string_view sign, int level) {
  std::vector<Piece> sides;
  if (is_shift(expr.op)) {
    sides = {piece(expr.args[0]), any_integer(expr.args[1])};
    // A conversion to a narrower type would compute `1 << n` in i32.
    if (sides[1].flexible || ir::bytes(expr.type) < 4) sides[0] = sides[0].rigid();
  } else {
    sides = operands(expr);
  }
  const auto side = [&](size_t i) {
    const bool chains = is_comparison(expr.op) && is_comparison(expr.args[i].op);
    return sides[i].at(chains ? ir::kPrimary : level + static_cast<int>(i));
  };
  return {fmt::format("{} {} {}", side(0), sign, side(1)), level, is_shift(expr.op) ? sides[0].flexible : std::nullopt};
}

ExpressionWriter::Piece ExpressionWriter::choice(const ir::Expr& expr) {
  Piece chosen = piece(expr.args[1]);
  const Piece otherwise = piece(expr.args[2]);
  if (otherwise.flexible && ir::bytes(expr.type) < 4) chosen = chosen.rigid();
  return {fmt::format("{} ? {} : {}", piece(expr.args[0]).at(ir::kConditional + 1), chosen.at(ir::kConditional),
                      otherwise.at(ir::kConditional)),
          ir::kConditional, otherwise.flexible ? chosen.flexible : std::nullopt};
}

ExpressionWriter::Piece ExpressionWriter::call(std::string_view function, const ir::Expr& expr) {
  std::vector<std::string> texts;
  for (const Piece& each : operands(expr)) texts.push_back(each.text);
  return {fmt::format("{}({})", function, fmt::join(texts, ", "))};
}

std::string ExpressionWriter::binder(const ir::Expr& expr) {
  return fmt::format("{} in {}: {}", kernel_.symbols[expr.symbol].name, range({expr.args[0], expr.args[1]}),
                     typed(expr.args[2]));
}

// Only a helper can name the extent of a buffer.
std::string ExpressionWriter::extent(const ir::Expr& expr) {
  const ir::Symbol& buffer = kernel_.symbols[expr.symbol];
  std::vector<std::string> extents;
  for (size_t axis = 0; axis < buffer.shape.size(); ++axis) extents.push_back(fmt::format("D{}", axis));
  const std::string helper = fmt::format("{}_extent_{}_of_{}", kernel_.name, expr.value.get_str(), extents.size());
  helpers_[helper] = fmt::format("fn {}<T: type>(in a: T[{}]) -> i64 {{ return i64(D{}); }}\n\n", helper,
                                 fmt::join(extents, ", "), expr.value.get_str());
  return fmt::format("{}({})", helper, buffer.name);
}

ExpressionWriter::Piece ExpressionWriter::piece(const ir::Expr& expr) {
  if (const auto* found = std::ranges::find(ir::kInfix, expr.op, &ir::Infix::op); found != ir::kInfix.end()) {
    return infix(expr, found->sign, found->level);
  }
  const auto axis = [&](std::string_view vector) {
    return Piece{fmt::format("{}.{}", vector, "xyz"[expr.value.get_ui()])};
  };
  switch (expr.op) {
    case Op::Constant: return literal(expr, false);
    case Op::Read: return {indexed(expr.symbol, expr.args, 1)};
    case Op::Extent: return {extent(expr)};
    case Op::ThreadIdx: return axis("threadIdx");
    case Op::BlockIdx: return axis("blockIdx");
    case Op::BlockDim: return axis("blockDim");
    case Op::GridDim: return axis("gridDim");
    case Op::Negate: return {"-" + operands(expr)[0].at(ir::kPrimary), ir::kPrefix};
    case Op::BitNot: return {"~" + operands(expr)[0].at(ir::kPrefix), ir::kPrefix};
    case Op::Not: return {"!" + operands(expr)[0].at(ir::kPrefix), ir::kPrefix};
    case Op::Select: return choice(expr);
    case Op::Convert:
      if (expr.type != Type::Exact) return call(ir::name(expr.type), expr);
      return expr.args[0].type == Type::Bool ? call("i32", expr) : piece(expr.args[0]);
    case Op::Bitcast: return call(fmt::format("bitcast<{}>", ir::name(expr.type)), expr);
    case Op::Math: return call(ir::math_functions()[expr.value.get_ui()].name, expr);
    case Op::Forall: return {"forall " + binder(expr), ir::kQuantifier};
    case Op::Sum: return {"sum(" + binder(expr) + ")"};
    case Op::Greatest: return {"max(" + binder(expr) + ")"};
    case Op::Least: return {"min(" + binder(expr) + ")"};
    default: return call(ir::name(expr.op), expr);
  }
}

std::string ExpressionWriter::given(const ir::Expr& expr) { return piece(expr).text; }
std::string ExpressionWriter::typed(const ir::Expr& expr) { return piece(expr).settled().text; }
std::string ExpressionWriter::integer(const ir::Expr& expr) { return any_integer(without_widening(expr)).text; }
std::string ExpressionWriter::mask(const ir::Expr& expr) { return operand(expr, Op::BitAnd).text; }
bool ExpressionWriter::needs_type(const ir::Expr& expr) { return piece(expr).needs_type(); }

std::string ExpressionWriter::given(std::span<const ir::Expr> exprs) {
  std::string text;
  for (const ir::Expr& expr : exprs) text += (text.empty() ? "" : ", ") + given(expr);
  return text;
}

std::string ExpressionWriter::indexed(ir::SymbolId symbol, const std::vector<ir::Expr>& indices, int width) {
  const std::string& name = kernel_.symbols[symbol].name;
  if (indices.empty()) return name;
  std::vector<std::string> texts;
  texts.reserve(indices.size());
  for (const ir::Expr& index : indices) texts.push_back(any_integer(index).text);
  return fmt::format("{}[{}{}]", name, fmt::join(texts, ", "), width == 1 ? "" : fmt::format(" +: {}", width));
}

std::string ExpressionWriter::place(const ir::Place& place) {
  return indexed(place.symbol, place.indices, place.width);
}

std::string ExpressionWriter::range(const std::vector<ir::Expr>& values) {
  std::vector<Piece> parts;
  parts.reserve(values.size());
  for (const ir::Expr& value : values) parts.push_back(piece(value));
  if (std::ranges::all_of(parts, &Piece::needs_type)) parts[0] = parts[0].rigid();
  const bool steps = values.size() == 3 && !rewrite::is_constant(values[2], 1);
  return fmt::format("{}..{}{}", parts[0].at(ir::kConditional + 1), parts[1].at(ir::kConditional + 1),
                     steps ? " step " + parts[2].text : "");
}

std::string ExpressionWriter::type(const ir::Symbol& symbol) {
  std::string text =
      symbol.is_mbarrier ? "mbarrier" : ir::type_text(kernel_, {.type = symbol.type, .fragment = symbol.fragment});
  if (!symbol.shape.empty()) text += "[" + given(symbol.shape) + "]";
  if (!symbol.strides.empty()) text += " stride(" + given(symbol.strides) + ")";
  return text;
}

std::string ExpressionWriter::assigned(const ir::Place& target, const ir::Expr& value) {
  const auto* found = std::ranges::find(ir::kInfix, value.op, &ir::Infix::op);
  const bool updates = found != ir::kInfix.end() && value.type != Type::Bool && target.width == 1 &&
                       value.args[0].op == Op::Read && value.args[0].symbol == target.symbol &&
                       std::ranges::equal(value.args[0].args, target.indices, rewrite::same);
  if (!updates) return " = " + given(value);
  const Piece right = is_shift(value.op) ? any_integer(value.args[1]) : operand(value.args[1], value.op);
  return fmt::format(" {}= {}", found->sign, right.text);
}

std::string ExpressionWriter::helpers() const {
  std::string text;
  for (const auto& [name, definition] : helpers_) text += definition;
  return text;
}

}  // namespace kv::source
