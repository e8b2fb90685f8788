#include "passes/source/plain.hpp"

#include <algorithm>

#include "passes/rewrite/build.hpp"

namespace kv::source {
namespace {

using ir::Op;
using ir::Type;

bool holds_all_of(Type wide, Type narrow) {
  if (!ir::is_integer(wide) || ir::is_float(narrow) || narrow == Type::Exact) return false;
  return rewrite::fits(ir::lowest(narrow), wide) && rewrite::fits(ir::highest(narrow), wide);
}

Type unsigned_like(Type type) {
  const int size = ir::bytes(type);
  return size == 8 ? Type::U64 : size == 4 ? Type::U32 : size == 2 ? Type::U16 : Type::U8;
}

// A specification's conversion to a signed type never faults in the language, so a division by zero does it instead.
ir::Expr checked_narrowing(ir::Expr exact, Type type) {
  using rewrite::make;
  const auto number = [](const Integer& value) { return rewrite::constant(Type::Exact, value, {}); };
  ir::Expr fits = make(Op::And, Type::Bool, {}, make(Op::LessEqual, Type::Bool, {}, number(ir::lowest(type)), exact),
                       make(Op::LessEqual, Type::Bool, {}, exact, number(ir::highest(type))));
  ir::Expr divisor = make(Op::Select, Type::Exact, {}, std::move(fits), number(1), number(0));
  ir::Expr checked = make(Op::Divide, Type::Exact, {}, std::move(exact), std::move(divisor));
  return make(Op::Bitcast, type, {}, rewrite::convert(std::move(checked), unsigned_like(type)));
}

// A bool is 0 or 1 in every type, and wrapping twice is wrapping to the narrower type.
bool is_needless_before(Type type, const ir::Expr& operand) {
  if (operand.op != Op::Convert) return false;
  const Type source = operand.args[0].type;
  return source == Type::Bool || (ir::is_integer(source) && ir::is_unsigned(operand.type) && ir::is_unsigned(type) &&
                                  ir::bytes(type) <= ir::bytes(operand.type));
}

ir::Expr plain_conversion(ir::Expr operand, Type type, Context context) {
  if (context == Context::Code) operand = without_widening(std::move(operand));
  while (context == Context::Code && is_needless_before(type, operand)) operand = ir::Expr(std::move(operand.args[0]));
  if (type == Type::Bool && operand.type != Type::Bool) {
    ir::Expr zero = rewrite::constant(operand.type, 0, {});
    return rewrite::make(Op::NotEqual, type, {}, std::move(operand), std::move(zero));
  }
  const bool widens = operand.op == Op::Convert && holds_all_of(type, operand.args[0].type);
  const bool known = rewrite::is_constant(operand) && rewrite::fits(operand.value, type);
  if (operand.type == Type::Exact && ir::is_signed(type) && !widens && !known) {
    return checked_narrowing(std::move(operand), type);
  }
  return rewrite::convert(std::move(operand), type);
}

}  // namespace

ir::Expr plain(const ir::Kernel& kernel, const ir::Expr& expr, Context context) {
  if (context == Context::Specification) {
    const auto shape_of = [&](const ir::Expr& extent) {
      return plain(kernel, kernel.symbols[extent.symbol].shape[extent.value.get_ui()], context);
    };
    if (expr.op == Op::Convert && expr.args[0].op == Op::Extent) return shape_of(expr.args[0]);
    if (expr.op == Op::Extent) return plain_conversion(shape_of(expr), expr.type, context);
  }
  ir::Expr result{.op = expr.op, .type = expr.type, .value = expr.value, .symbol = expr.symbol};
  for (const ir::Expr& arg : expr.args) result.args.push_back(plain(kernel, arg, context));
  if (expr.op == Op::Convert) return plain_conversion(std::move(result.args[0]), expr.type, context);
  if (expr.op == Op::Not) return rewrite::negated(std::move(result.args[0]));
  if (expr.op == Op::Bitcast && result.args[0].type == expr.type) return std::move(result.args[0]);
  if (context == Context::Code) {
    if (expr.op == Op::Bitcast && ir::is_unsigned(expr.type) && ir::is_integer(result.args[0].type)) {
      return plain_conversion(std::move(result.args[0]), expr.type, context);
    }
    const bool shifts = expr.op == Op::ShiftLeft || expr.op == Op::ShiftRight;
    for (size_t i = shifts ? 1 : 0; i < result.args.size() && (shifts || expr.op == Op::Read); ++i) {
      result.args[i] = without_widening(std::move(result.args[i]));
    }
    if (ir::is_unsigned(expr.type)) {
      if (expr.op == Op::WrappingAdd) result.op = Op::Add;
      if (expr.op == Op::WrappingSubtract) result.op = Op::Subtract;
      if (expr.op == Op::WrappingMultiply) result.op = Op::Multiply;
    }
  }
  return rewrite::fold(std::move(result));
}

ir::Expr without_widening(ir::Expr integer) {
  const bool widens = integer.op == Op::Convert && ir::is_integer(integer.args[0].type) &&
                      holds_all_of(integer.type, integer.args[0].type);
  return widens ? std::move(integer.args[0]) : std::move(integer);
}

}  // namespace kv::source
