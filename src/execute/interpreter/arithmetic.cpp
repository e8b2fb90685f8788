#include "execute/interpreter/arithmetic.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <stdexcept>

#include "checker/ir/text.hpp"

namespace kv::interpreter {
namespace {

using ir::Op;
using ir::Type;
using Loop = decltype(Operation::loop);
using Scalar = bool (*)(const Operation&, Bits, Bits, Bits, Bits&);

template <Scalar scalar>
int over_lanes(const Operation& shared, const Operands& operands, Bits* results, std::span<const Lane> lanes) {
  const Operation operation = shared;  // copies, so that stores to `results` cannot be taken to change them
  const auto [a, b, c] = operands;
  int failed = -1;
  for (const Lane lane : lanes) {
    if (!scalar(operation, a[lane], b[lane], c[lane], results[lane]) && failed < 0) failed = lane;
  }
  return failed;
}

template <class Number>
Bits wrapped(Bits bits, int spare) {
  return static_cast<Bits>(static_cast<Number>(bits << spare) >> spare);
}

template <Op op, class Number>
bool compare(Number a, Number b) {
  if constexpr (op == Op::Equal) return a == b;
  if constexpr (op == Op::NotEqual) return a != b;
  if constexpr (op == Op::Less) return a < b;
  if constexpr (op == Op::LessEqual) return a <= b;
  if constexpr (op == Op::Greater) return a > b;
  return a >= b;
}

constexpr bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::GreaterEqual; }

// Number is int64_t or uint64_t.
template <Op op, class Number>
bool integer_result(const Operation& operation, Bits first, Bits second, Bits /*third*/, Bits& result) {
  constexpr bool kSigned = std::is_signed_v<Number>;
  const auto a = static_cast<Number>(first), b = static_cast<Number>(second);
  const int spare = operation.spare;
  Number value = 0;
  bool lost = false;  // the exact result does not fit in 64 bits
  if constexpr (is_comparison(op)) {
    result = compare<op>(a, b) ? 1 : 0;
    return true;
  } else if constexpr (op == Op::Add || op == Op::WrappingAdd) {
    lost = __builtin_add_overflow(a, b, &value);
  } else if constexpr (op == Op::Subtract || op == Op::WrappingSubtract) {
    lost = __builtin_sub_overflow(a, b, &value);
  } else if constexpr (op == Op::Multiply || op == Op::WrappingMultiply) {
    lost = __builtin_mul_overflow(a, b, &value);
  } else if constexpr (op == Op::Negate || op == Op::Abs) {
    value = a;
    if (op == Op::Negate || (kSigned && static_cast<int64_t>(a) < 0)) lost = __builtin_sub_overflow(0, a, &value);
  } else if constexpr (op == Op::Divide || op == Op::Remainder || op == Op::CeilDivide) {
    result = 0;
    const Bits lowest = ~Bits{0} << (63 - spare);
    if (b == 0 || (kSigned && first == lowest && second == ~Bits{0})) return false;
    value = op == Op::Remainder ? a % b : a / b;
    if (op == Op::CeilDivide && a % b != 0 && (a > 0) == (b > 0)) ++value;
  } else if constexpr (op == Op::ShiftLeft || op == Op::ShiftRight) {
    result = 0;
    if (second >= static_cast<Bits>(64 - spare)) return false;
    value = op == Op::ShiftLeft ? static_cast<Number>(first << second) : a >> second;
    lost = op == Op::ShiftLeft && value >> second != a;
  } else if constexpr (op == Op::Min || op == Op::Max) {
    value = op == Op::Min ? std::min(a, b) : std::max(a, b);
  } else if constexpr (op == Op::BitNot || op == Op::Bitcast) {
    value = op == Op::BitNot ? ~a : a;
  } else {
    value = op == Op::BitAnd ? a & b : op == Op::BitOr ? a | b : a ^ b;
  }
  result = wrapped<Number>(static_cast<Bits>(value), spare);
  constexpr bool kWraps = !kSigned || op == Op::WrappingAdd || op == Op::WrappingSubtract ||
                          op == Op::WrappingMultiply || op == Op::Bitcast;
  return kWraps || (!lost && result == static_cast<Bits>(value));
}

// f32 has a path of its own for speed. The 16-bit floats compute in f64, which rounds as if they had not.
template <class Real>
Real real_of(Type type, Bits bits) {
  if constexpr (std::is_same_v<Real, float>) {
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  } else {
    return ir::float_value(type, bits);
  }
}

template <class Real>
Bits bits_of(Type type, Real value) {
  if constexpr (std::is_same_v<Real, float>) {
    return std::bit_cast<uint32_t>(value);
  } else {
    return ir::float_bits(type, value);
  }
}

template <Op op, class Real>
bool float_result(const Operation& operation, Bits first, Bits second, Bits third, Bits& result) {
  const Real a = real_of<Real>(operation.from, first), b = real_of<Real>(operation.from, second);
  if constexpr (is_comparison(op)) {
    result = compare<op>(a, b) ? 1 : 0;
  } else {
    Real value = 0;
    if constexpr (op == Op::Negate) value = -a;
    if constexpr (op == Op::Abs) value = std::abs(a);
    if constexpr (op == Op::Add) value = a + b;
    if constexpr (op == Op::Subtract) value = a - b;
    if constexpr (op == Op::Multiply) value = a * b;
    if constexpr (op == Op::Divide) value = a / b;
    if constexpr (op == Op::Min) value = std::fmin(a, b);
    if constexpr (op == Op::Max) value = std::fmax(a, b);
    if constexpr (op == Op::Math) value = std::fma(a, b, real_of<Real>(operation.from, third));
    result = bits_of(operation.type, value);
  }
  return true;
}

bool not_result(const Operation& /*operation*/, Bits a, Bits /*b*/, Bits /*c*/, Bits& result) {
  result = a ^ 1;
  return true;
}

bool from_integer_result(const Operation& operation, Bits a, Bits /*b*/, Bits /*c*/, Bits& result) {
  const Type type = operation.type;
  const bool negative = ir::is_signed(operation.from) && static_cast<int64_t>(a) < 0;
  if (type == Type::Bool) {
    result = a != 0 ? 1 : 0;
  } else if (type == Type::F32) {
    result = bits_of(type, negative ? static_cast<float>(static_cast<int64_t>(a)) : static_cast<float>(a));
  } else if (ir::is_float(type)) {
    // On the way to 16 bits, what a double cannot hold is folded into one bit, so that the value is rounded only once.
    Bits magnitude = negative ? 0 - a : a;
    if (type != Type::F64 && magnitude >> 53 != 0 && magnitude % 2048 != 0)
      magnitude = (magnitude & ~Bits{2047}) | 2048;
    result = bits_of(type, negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude));
  } else if (ir::is_unsigned(type)) {
    result = wrapped<uint64_t>(a, operation.spare);
  } else {
    result = wrapped<int64_t>(a, operation.spare);
    return result == a && negative == (static_cast<int64_t>(result) < 0);
  }
  return true;
}

bool from_float_result(const Operation& operation, Bits a, Bits /*b*/, Bits /*c*/, Bits& result) {
  const Type type = operation.type;
  const double value = ir::float_value(operation.from, a);
  const int digits = 64 - operation.spare - (ir::is_signed(type) ? 1 : 0);
  if (type == Type::Bool) {
    result = value != 0 ? 1 : 0;
  } else if (ir::is_float(type)) {
    result = ir::float_bits(type, value);
  } else if (value >= std::ldexp(1.0, digits)) {
    result = ~Bits{0} >> (64 - digits);
  } else if (value >= 0) {
    result = static_cast<Bits>(value);
  } else if (std::isnan(value) || ir::is_unsigned(type)) {
    result = 0;
  } else {
    result = static_cast<Bits>(static_cast<int64_t>(std::max(value, -std::ldexp(1.0, digits))));
  }
  return true;
}

bool math_result(const Operation& operation, Bits a, Bits b, Bits c, Bits& result) {
  const Type from = operation.from;
  const double value = operation.math(ir::float_value(from, a), ir::float_value(from, b), ir::float_value(from, c));
  result = operation.type == Type::Bool ? static_cast<Bits>(value) : ir::float_bits(from, value);
  return true;
}

enum class Count { Ones, LeadingZeros, FirstOne };

template <Count count>
bool count_result(const Operation& operation, Bits a, Bits /*b*/, Bits /*c*/, Bits& result) {
  const int spare = 64 - 8 * ir::bytes(operation.from);
  const Bits bits = wrapped<uint64_t>(a, spare);
  if constexpr (count == Count::Ones) result = std::popcount(bits);
  if constexpr (count == Count::LeadingZeros) result = std::countl_zero(bits) - spare;
  if constexpr (count == Count::FirstOne) result = bits == 0 ? 0 : std::countr_zero(bits) + 1;
  return true;
}

template <Op op>
Loop integer_loop(Type type) {
  return ir::is_signed(type) ? over_lanes<integer_result<op, int64_t>> : over_lanes<integer_result<op, uint64_t>>;
}

template <Op op>
Loop float_loop(Type type) {
  return type == Type::F32 ? over_lanes<float_result<op, float>> : over_lanes<float_result<op, double>>;
}

template <Op op>
Loop number_loop(Type type) {
  return ir::is_float(type) ? float_loop<op>(type) : integer_loop<op>(type);
}

Loop loop_for(Op op, Type type, Type from) {
  switch (op) {
    case Op::Negate: return number_loop<Op::Negate>(from);
    case Op::Abs: return number_loop<Op::Abs>(from);
    case Op::Add: return number_loop<Op::Add>(from);
    case Op::Subtract: return number_loop<Op::Subtract>(from);
    case Op::Multiply: return number_loop<Op::Multiply>(from);
    case Op::Divide: return number_loop<Op::Divide>(from);
    case Op::Min: return number_loop<Op::Min>(from);
    case Op::Max: return number_loop<Op::Max>(from);
    case Op::Equal: return number_loop<Op::Equal>(from);
    case Op::NotEqual: return number_loop<Op::NotEqual>(from);
    case Op::Less: return number_loop<Op::Less>(from);
    case Op::LessEqual: return number_loop<Op::LessEqual>(from);
    case Op::Greater: return number_loop<Op::Greater>(from);
    case Op::GreaterEqual: return number_loop<Op::GreaterEqual>(from);
    case Op::Remainder: return integer_loop<Op::Remainder>(from);
    case Op::CeilDivide: return integer_loop<Op::CeilDivide>(from);
    case Op::WrappingAdd: return integer_loop<Op::WrappingAdd>(from);
    case Op::WrappingSubtract: return integer_loop<Op::WrappingSubtract>(from);
    case Op::WrappingMultiply: return integer_loop<Op::WrappingMultiply>(from);
    case Op::BitNot: return integer_loop<Op::BitNot>(from);
    case Op::BitAnd: return integer_loop<Op::BitAnd>(from);
    case Op::BitOr: return integer_loop<Op::BitOr>(from);
    case Op::BitXor: return integer_loop<Op::BitXor>(from);
    case Op::ShiftLeft: return integer_loop<Op::ShiftLeft>(from);
    case Op::ShiftRight: return integer_loop<Op::ShiftRight>(from);
    case Op::Bitcast: return integer_loop<Op::Bitcast>(type);
    case Op::Not: return over_lanes<not_result>;
    case Op::Convert: return ir::is_float(from) ? over_lanes<from_float_result> : over_lanes<from_integer_result>;
    case Op::Math: return over_lanes<math_result>;
    case Op::Constant:
    case Op::Read:
    case Op::Extent:
    case Op::ThreadIdx:
    case Op::BlockIdx:
    case Op::BlockDim:
    case Op::GridDim:
    case Op::And:
    case Op::Or:
    case Op::Select:
    case Op::Forall:
    case Op::Sum:
    case Op::Greatest:
    case Op::Least:
    case Op::Old: break;
  }
  return nullptr;
}

template <double (*function)(double)>
double unary(double a, double /*b*/, double /*c*/) {
  return function(a);
}

template <double (*function)(double, double)>
double binary(double a, double b, double /*c*/) {
  return function(a, b);
}

void choose_function(Operation& operation, std::string_view name) {
  static const std::map<std::string_view, decltype(Operation::math)> functions = {
      {"pow", binary<std::pow>},
      {"atan2", binary<std::atan2>},
      {"fmod", binary<std::fmod>},
      {"hypot", binary<std::hypot>},
      {"copysign", binary<std::copysign>},
      {"sqrt", unary<std::sqrt>},
      {"rsqrt", [](double a, double, double) { return 1 / std::sqrt(a); }},
      {"cbrt", unary<std::cbrt>},
      {"exp", unary<std::exp>},
      {"exp2", unary<std::exp2>},
      {"exp10", [](double a, double, double) { return std::pow(10.0, a); }},
      {"expm1", unary<std::expm1>},
      {"log", unary<std::log>},
      {"log2", unary<std::log2>},
      {"log10", unary<std::log10>},
      {"log1p", unary<std::log1p>},
      {"sin", unary<std::sin>},
      {"cos", unary<std::cos>},
      {"tan", unary<std::tan>},
      {"asin", unary<std::asin>},
      {"acos", unary<std::acos>},
      {"atan", unary<std::atan>},
      {"sinh", unary<std::sinh>},
      {"cosh", unary<std::cosh>},
      {"tanh", unary<std::tanh>},
      {"asinh", unary<std::asinh>},
      {"acosh", unary<std::acosh>},
      {"atanh", unary<std::atanh>},
      {"erf", unary<std::erf>},
      {"erfc", unary<std::erfc>},
      {"floor", unary<std::floor>},
      {"ceil", unary<std::ceil>},
      {"trunc", unary<std::trunc>},
      {"round", unary<std::round>},
      {"rint", unary<std::rint>},
      {"isnan", [](double a, double, double) { return std::isnan(a) ? 1.0 : 0.0; }},
      {"isinf", [](double a, double, double) { return std::isinf(a) ? 1.0 : 0.0; }},
      {"isfinite", [](double a, double, double) { return std::isfinite(a) ? 1.0 : 0.0; }}};
  if (name == "fma") {
    operation.loop = float_loop<Op::Math>(operation.from);
  } else if (name == "popc") {
    operation.loop = over_lanes<count_result<Count::Ones>>;
  } else if (name == "clz") {
    operation.loop = over_lanes<count_result<Count::LeadingZeros>>;
  } else if (name == "ffs") {
    operation.loop = over_lanes<count_result<Count::FirstOne>>;
  } else {
    operation.math = functions.at(name);
  }
}

}  // namespace

std::optional<Bits> Operation::apply(Bits a, Bits b, Bits c) const {
  Bits result = 0;
  const Lane lane = 0;
  if ((*this)({Column::same(&a), Column::same(&b), Column::same(&c)}, &result, {&lane, 1}) >= 0) return std::nullopt;
  return result;
}

Operation operation_for(Op op, Type type, Type from) {
  return {loop_for(op, type, from), type, from, 64 - 8 * ir::bytes(type)};
}

Operation operation_for(const ir::Expr& expr) {
  Operation operation = operation_for(expr.op, expr.type, expr.args.empty() ? expr.type : expr.args[0].type);
  if (expr.op == Op::Math) choose_function(operation, ir::math_functions().at(expr.value.get_ui()).name);
  return operation;
}

std::string undefined_text(const ir::Kernel& kernel, const ir::Expr& expr, const Integer& a, const Integer& b) {
  const std::string text = ir::text(kernel, expr);
  const Op op = expr.op;
  if (b == 0 && (op == Op::Divide || op == Op::Remainder || op == Op::CeilDivide)) {
    return fmt::format("`{}` divides by zero", text);
  }
  const int counts = expr.type == Type::Exact ? 65 : 8 * ir::bytes(expr.type);
  if ((op == Op::ShiftLeft || op == Op::ShiftRight) && (b < 0 || b >= counts)) {
    return fmt::format("`{}` shifts by {}, which is outside 0..{}", text, b.get_str(), counts);
  }
  if (expr.args.size() == 1) return fmt::format("`{}` overflows {} for {}", text, name(expr.type), a.get_str());
  return fmt::format("`{}` overflows {} for {} and {}", text, name(expr.type), a.get_str(), b.get_str());
}

}  // namespace kv::interpreter
