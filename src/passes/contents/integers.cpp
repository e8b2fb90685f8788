#include "passes/contents/integers.hpp"

#include <algorithm>

#include "checker/ir/evaluate.hpp"

namespace kv::contents {
namespace {

using ir::Expr;
using ir::Op;
using ir::Type;

bool lies_in(const Number& a, Type type) { return a.low >= ir::lowest(type) && a.high <= ir::highest(type); }

// Whether the two need u64, and fit it.
bool wants_unsigned(const Number& a, const Number& b) {
  return lies_in(a, Type::U64) && lies_in(b, Type::U64) && !(lies_in(a, Type::I64) && lies_in(b, Type::I64));
}

// For an operation that is monotone in each operand while the other is fixed.
std::pair<Integer, Integer> corners(Op op, const Number& a, const Number& b) {
  const auto at = [&](const Integer& x, const Integer& y) { return ir::integer_result(op, Type::Exact, x, y).value(); };
  return std::minmax({at(a.low, b.low), at(a.low, b.high), at(a.high, b.low), at(a.high, b.high)});
}

Op mirrored(Op op) {
  return op == Op::Less           ? Op::Greater
         : op == Op::Greater      ? Op::Less
         : op == Op::LessEqual    ? Op::GreaterEqual
         : op == Op::GreaterEqual ? Op::LessEqual
                                  : op;
}

}  // namespace

Number Integers::constant(const Integer& value) const {
  const Type type = rewrite::fits(value, Type::I64) ? Type::I64 : Type::U64;
  return {body_.constant(type, ir::wrapped(value, type)), value, value};
}

Number Integers::of_machine(const Expr& code) const {
  return {rewrite::convert(code, code.type == Type::U64 ? Type::U64 : Type::I64), ir::lowest(code.type),
          ir::highest(code.type)};
}

Number Integers::named(Expr code, const Integer& low, const Integer& high) {
  const Integer &least = ir::lowest(code.type), &most = ir::highest(code.type);
  return {body_.variable(std::move(code)), std::clamp(low, least, most), std::clamp(high, least, most)};
}

Expr Integers::bits(const Number& a) const { return rewrite::convert(a.code, Type::U64); }

void Integers::demand_within(const Number& a, const Integer& low, const Integer& high, Failure failure) {
  body_.demand(comparison(Op::GreaterEqual, a, constant(low)), failure);
  body_.demand(comparison(Op::LessEqual, a, constant(high)), failure);
}

Number Integers::as_signed(const Number& a) {
  if (a.code.type == Type::I64) return a;
  demand_within(a, ir::lowest(Type::I64), ir::highest(Type::I64), Failure::TooWide);
  return named(body_.make(Op::Bitcast, Type::I64, a.code), a.low, a.high);
}

Expr Integers::fitted(const Number& a, Type type) {
  // The bounds of a variable are forgotten here, so that the proof sees each test.
  const Number whole = of_machine(as_signed(a).code);
  demand_within(whole, ir::lowest(type), ir::highest(type), Failure::Broken);
  return rewrite::convert(whole.code, type);
}

Expr Integers::comparison(Op op, const Number& a, const Number& b) const {
  const auto when = [&](int sign) { return body_.constant(Type::Bool, *ir::integer_result(op, Type::Bool, sign, 0)); };
  if (a.high < b.low || (a.high == b.low && (op == Op::LessEqual || op == Op::Greater))) return when(-1);
  if (a.low > b.high || (a.low == b.high && (op == Op::GreaterEqual || op == Op::Less))) return when(1);
  if (a.code.type == b.code.type) return body_.test(op, a.code, b.code);
  if (a.code.type == Type::U64) return comparison(mirrored(op), b, a);
  return body_.make(Op::Select, Type::Bool, comparison(Op::Less, a, constant(0)), when(-1),
                    body_.test(op, bits(a), b.code));
}

Number Integers::unary(Op op, const Number& a) {
  if (op == Op::Negate) return binary(Op::Subtract, constant(0), a);
  if (op == Op::BitNot) return binary(Op::Subtract, constant(-1), a);
  return a.low >= 0 ? a : binary(Op::Max, a, unary(Op::Negate, a));
}

Number Integers::binary(Op op, const Number& a, const Number& b) {
  if (op == Op::ShiftLeft || op == Op::ShiftRight) return shift(op, a, b);
  const bool is_unsigned = wants_unsigned(a, b);
  const auto operand = [&](const Number& x) { return is_unsigned ? Number{bits(x), x.low, x.high} : as_signed(x); };
  const Number x = operand(a), y = operand(b);
  if (op == Op::Add || op == Op::Subtract || op == Op::Multiply) return ring(op, x, y);
  if (op == Op::Divide || op == Op::Remainder || op == Op::CeilDivide) return division(op, x, y);
  const Type type = x.code.type;
  Expr code = body_.make(op, type, x.code, y.code);
  if (op == Op::Min || op == Op::Max) {
    const auto [low, high] = corners(op, x, y);
    return named(std::move(code), low, high);
  }
  if (x.low < 0 || y.low < 0) return named(std::move(code), ir::lowest(type), ir::highest(type));
  return named(std::move(code), 0, op == Op::BitAnd ? std::min(x.high, y.high) : Integer(x.high + y.high));
}

// Sums, differences and products of two operands of one type.
Number Integers::ring(Op op, const Number& a, const Number& b) {
  const auto [low, high] = corners(op, a, b);
  const Op wrapping = op == Op::Add        ? Op::WrappingAdd
                      : op == Op::Subtract ? Op::WrappingSubtract
                                           : Op::WrappingMultiply;
  const bool is_unsigned = op != Op::Subtract && a.low >= 0 && b.low >= 0 && high > ir::highest(Type::I64);
  const Type type = is_unsigned ? Type::U64 : Type::I64;
  const auto typed = [&](const Expr& code) {
    return code.type == type ? code : is_unsigned ? rewrite::convert(code, type) : body_.make(Op::Bitcast, type, code);
  };
  const Expr x = typed(a.code), y = typed(b.code);
  Number result = named(body_.make(wrapping, type, x, y), low, high);
  if (low >= ir::lowest(type) && high <= ir::highest(type)) return result;

  const Expr zero = body_.constant(type, 0);
  const auto agree = [&](const Expr& one, const Expr& other) {
    body_.demand(body_.test(Op::Equal, one, other), Failure::TooWide);
  };
  if (op == Op::Add) {
    agree(body_.test(Op::Less, result.code, x), body_.test(Op::Less, y, zero));
  } else if (op == Op::Subtract) {
    agree(body_.test(Op::Less, result.code, zero), comparison(Op::Less, a, b));
  } else {
    body_.branch(body_.test(Op::NotEqual, y, zero),
                 [&] { agree(division(Op::Divide, of_machine(result.code), of_machine(y)).code, x); });
  }
  return result;
}

Number Integers::division(Op op, const Number& a, const Number& b) {
  const Type type = a.code.type;
  const auto differs = [&](const Number& x, const Integer& value) {
    return body_.test(Op::NotEqual, x.code, body_.constant(type, value));
  };
  body_.demand(differs(b, 0), Failure::Broken);
  if (type == Type::I64)
    body_.demand(body_.test(Op::Or, differs(b, -1), differs(a, ir::lowest(type))), Failure::TooWide);
  const Integer most = std::max(Integer(abs(a.low)), Integer(abs(a.high)));
  const bool is_natural = a.low >= 0 && (b.low >= 0 || op == Op::Remainder);
  return named(body_.make(op, type, a.code, b.code), is_natural ? Integer(0) : Integer(-most), most);
}

Number Integers::shift(Op op, const Number& a, const Number& count) {
  constexpr int kLongest = 63;
  demand_within(count, 0, ir::longest_shift(Type::Exact), Failure::Broken);
  const Number places = of_machine(as_signed(count).code);
  if (op == Op::ShiftLeft && count.low == count.high && count.low >= 0 && count.low <= kLongest)
    return binary(Op::Multiply, a, constant(Integer(1) << count.low.get_ui()));
  demand_within(places, 0, kLongest, Failure::TooWide);
  if (op == Op::ShiftLeft) {
    const Expr power = body_.make(op, Type::U64, body_.constant(Type::U64, 1), places.code);
    return binary(Op::Multiply, a, named(power, 1, Integer(1) << kLongest));
  }
  const Number x = lies_in(a, Type::U64) ? a : as_signed(a);
  return named(body_.make(op, x.code.type, x.code, places.code), std::min(x.low, Integer(0)),
               std::max(x.high, Integer(0)));
}

}  // namespace kv::contents
