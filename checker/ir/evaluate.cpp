#include "checker/ir/evaluate.hpp"

#include <algorithm>
#include <cmath>

namespace kv::ir {
namespace {

void need_defined(bool condition) {
  if (!condition) throw Evaluator::Undefined{};
}

bool is_in_range(const Integer& value, Type type) {
  return type == Type::Exact || (value >= lowest(type) && value <= highest(type));
}

// The operations that integers and floats have in common.
template <class Number>
std::optional<Number> common_result(Op op, const Number& a, const Number& b) {
  using std::abs;
  switch (op) {
    case Op::Negate: return Number(-a);
    case Op::Abs: return Number(abs(a));
    case Op::Add:
    case Op::WrappingAdd: return Number(a + b);
    case Op::Subtract:
    case Op::WrappingSubtract: return Number(a - b);
    case Op::Multiply:
    case Op::WrappingMultiply: return Number(a * b);
    case Op::Divide: return Number(a / b);
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::Equal: return Number(a == b ? 1 : 0);
    case Op::NotEqual: return Number(a != b ? 1 : 0);
    case Op::Less: return Number(a < b ? 1 : 0);
    case Op::LessEqual: return Number(a <= b ? 1 : 0);
    case Op::Greater: return Number(a > b ? 1 : 0);
    case Op::GreaterEqual: return Number(a >= b ? 1 : 0);
    case Op::Convert: return a;
    default: return std::nullopt;
  }
}

// The result before the type's range is considered.
std::optional<Integer> unbounded_result(Op op, Type type, const Integer& a, const Integer& b) {
  const bool divides = op == Op::Divide || op == Op::Remainder || op == Op::CeilDivide;
  if (divides && (b == 0 || !is_in_range(a / b, type))) return std::nullopt;
  const bool shifts = op == Op::ShiftLeft || op == Op::ShiftRight;
  if (shifts && (b < 0 || b > longest_shift(type))) return std::nullopt;
  if (op == Op::Convert && type == Type::Bool) return Integer(a != 0 ? 1 : 0);
  switch (op) {
    case Op::Remainder: return Integer(a % b);
    case Op::CeilDivide: {
      Integer quotient;
      mpz_cdiv_q(quotient.get_mpz_t(), a.get_mpz_t(), b.get_mpz_t());
      return quotient;
    }
    case Op::ShiftLeft: return Integer(a << b.get_ui());
    case Op::ShiftRight: return Integer(a >> b.get_ui());
    case Op::BitNot: return Integer(~a);
    case Op::BitAnd: return Integer(a & b);
    case Op::BitOr: return Integer(a | b);
    case Op::BitXor: return Integer(a ^ b);
    case Op::Not: return Integer(1 - a);
    case Op::Bitcast: return a;
    default: return common_result(op, a, b);
  }
}

Integer float_result(const Expr& expr, const Integer& a, const Integer& b) {
  const Type from = expr.args[0].type;
  const auto real = [&](const Integer& bits) {
    need_defined(is_float(from) || abs(bits) <= Integer(1) << 53);  // beyond that, GMP truncates
    return is_float(from) ? float_value(from, bits.get_ui()) : bits.get_d();
  };
  need_defined(!std::isnan(real(a)) && !std::isnan(real(b)));
  const std::optional<double> result = common_result(expr.op, real(a), real(b));
  need_defined(result.has_value());
  if (is_float(expr.type)) return float_bits(expr.type, *result);
  if (expr.type == Type::Bool) return *result != 0 ? 1 : 0;
  need_defined(std::isfinite(*result));
  return std::clamp(Integer(*result), lowest(expr.type), highest(expr.type));
}

}  // namespace

Integer wrapped(const Integer& value, Type type) {
  Integer offset = value - lowest(type);
  mpz_fdiv_r_2exp(offset.get_mpz_t(), offset.get_mpz_t(), 8UL * bytes(type));
  return offset + lowest(type);
}

std::optional<Integer> integer_result(Op op, Type type, const Integer& a, const Integer& b) {
  std::optional<Integer> result = unbounded_result(op, type, a, b);
  const bool wraps = is_unsigned(type) || op == Op::Bitcast || op == Op::WrappingAdd || op == Op::WrappingSubtract ||
                     op == Op::WrappingMultiply;
  if (result && wraps) return wrapped(*result, type);
  return result && is_in_range(*result, type) ? result : std::nullopt;
}

Integer Evaluator::read(const Expr& expr) {
  const auto variable = std::ranges::find(bound_, expr.symbol, &std::pair<SymbolId, Integer>::first);
  if (variable != bound_.end()) return variable->second;
  std::vector<Integer> indices;
  for (const Expr& index : expr.args) {
    const Integer extent = value(kernel_.symbols[expr.symbol].shape[indices.size()]);
    indices.push_back(value(index));
    need_defined(indices.back() >= 0 && indices.back() < extent);
  }
  return reader_(expr.symbol, indices);
}

bool Evaluator::holds_for_all(const Expr& expr) {
  const Integer end = value(expr.args[1]);
  Integer start = value(expr.args[0]);
  bound_.emplace_back(expr.symbol, std::move(start));
  bool holds = true;
  for (; holds && bound_.back().second < end; ++bound_.back().second) holds = value(expr.args[2]) != 0;
  bound_.pop_back();
  return holds;
}

Integer Evaluator::value(const Expr& expr) {
  constexpr int kMaxSteps = 1'000'000;
  constexpr size_t kMaxBits = 1024;
  need_defined(++steps_ <= kMaxSteps);
  if (expr.op == Op::Constant) return expr.value;
  if (expr.op == Op::Read) return read(expr);
  if (expr.op == Op::Extent) return value(kernel_.symbols[expr.symbol].shape[expr.value.get_ui()]);
  if (expr.op == Op::Forall) return holds_for_all(expr) ? 1 : 0;
  need_defined(!expr.args.empty());
  Integer a = value(expr.args[0]);
  if (expr.op == Op::Select) return value(expr.args[a != 0 ? 1 : 2]);
  if (expr.op == Op::And || expr.op == Op::Or) return (a != 0) == (expr.op == Op::Or) ? a : value(expr.args[1]);
  const Integer b = expr.args.size() > 1 ? value(expr.args[1]) : a;
  if (is_float(expr.type) || is_float(expr.args[0].type)) return float_result(expr, a, b);
  const std::optional<Integer> result = integer_result(expr.op, expr.type, a, b);
  need_defined(result && mpz_sizeinbase(result->get_mpz_t(), 2) <= kMaxBits);
  return *result;
}

std::optional<Integer> constant_value(const Kernel& kernel, const Expr& expr) {
  const auto nothing = [](SymbolId, const std::vector<Integer>&) -> Integer { throw Evaluator::Undefined{}; };
  try {
    return Evaluator(kernel, nothing).value(expr);
  } catch (const Evaluator::Undefined&) {
    return std::nullopt;
  }
}

}  // namespace kv::ir
