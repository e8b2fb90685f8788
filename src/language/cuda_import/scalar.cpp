#include "language/cuda_import/scalar.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace kv::cuda_import {
namespace {

using Form = Scalar::Form;
using ir::Type;

struct Range {
  Integer low, high;
};

int width_of(Type type) { return 8 * ir::bytes(type); }

Integer wrapped_to(const Integer& value, Type type) {
  Integer rest = value - ir::lowest(type);
  mpz_fdiv_r_2exp(rest.get_mpz_t(), rest.get_mpz_t(), width_of(type));
  return rest + ir::lowest(type);
}

Scalar computed(Type type, std::string code, Form form, const std::vector<const Scalar*>& operands) {
  Scalar result = variable(type, std::move(code));
  result.form = form;
  result.stable = std::ranges::all_of(operands, &Scalar::stable);
  result.contractual = std::ranges::all_of(operands, &Scalar::contractual);
  return result;
}

std::string operand_text(const Scalar& value, Form loosest) {
  const Form form = value.is_literal() && value.code.starts_with('-') ? Form::Prefix : value.form;
  return form >= loosest ? value.code : "(" + value.code + ")";
}

Scalar conversion_call(const Scalar& value, Type type) {
  return computed(type, fmt::format("{}({})", name(type), typed(value)), Form::Call, {&value});
}

Scalar bitcast_call(const Scalar& value, Type type) {
  return computed(type, fmt::format("bitcast<{}>({})", name(type), typed(value)), Form::Call, {&value});
}

Form form_of(std::string_view op) {
  if (op == "*" || op == "/" || op == "%") return Form::Product;
  if (op == "+" || op == "-") return Form::Sum;
  if (op == "<<" || op == ">>") return Form::Shift;
  if (op == "&" || op == "|" || op == "^") return Form::Bitwise;
  return op == "&&" ? Form::And : op == "||" ? Form::Or : Form::Comparison;
}

Scalar infix(std::string_view op, const Scalar& a, const Scalar& b) {
  const Form form = form_of(op);
  Form left = form, right = static_cast<Form>(static_cast<int>(form) + 1);
  if (form == Form::Comparison) left = right = Form::Sum;
  if (form == Form::Bitwise || form == Form::Shift) left = right = Form::Prefix;
  const bool needs_type = a.is_literal() && (b.is_literal() || form == Form::Shift);
  const std::string code = fmt::format("{} {} {}", needs_type ? typed(a) : operand_text(a, left), op,
                                       form == Form::Shift && b.is_literal() ? b.code : operand_text(b, right));
  return computed(form == Form::Comparison ? Type::Bool : a.type, code, form, {&a, &b});
}

// Of the exact result, where that is known.
std::optional<Range> range_of(std::string_view op, const Scalar& a, const Scalar& b) {
  const bool both_literal = a.is_literal() && b.is_literal();
  const auto exactly = [](const Integer& value) { return Range{value, value}; };
  const auto products = [&](const Integer& low, const Integer& high) {
    const auto [least, most] = std::minmax<Integer>({a.low * low, a.low * high, a.high * low, a.high * high});
    return Range{least, most};
  };
  if (op == "+") return Range{a.low + b.low, a.high + b.high};
  if (op == "-") return Range{a.low - b.high, a.high - b.low};
  if (op == "*") return products(b.low, b.high);
  if (op == "/" || op == "%") {
    if (both_literal && b.low != 0) return exactly(op == "/" ? Integer(a.low / b.low) : Integer(a.low % b.low));
    if (a.low < 0 || b.low <= 0) return std::nullopt;
    return op == "/" ? Range{a.low / b.high, a.high / b.low} : Range{0, std::min<Integer>(a.high, b.high - 1)};
  }
  if (op == "<<" || op == ">>") {
    if (b.low < 0 || b.high >= width_of(a.type)) return std::nullopt;
    const uint64_t least = b.low.get_ui(), most = b.high.get_ui();
    if (op == "<<") return products(Integer(1) << least, Integer(1) << most);
    return Range{a.low >> (a.low < 0 ? least : most), a.high >> (a.high < 0 ? most : least)};
  }
  if (both_literal) {
    return exactly(op == "&" ? Integer(a.low & b.low) : op == "|" ? Integer(a.low | b.low) : Integer(a.low ^ b.low));
  }
  if (op == "&" && (a.low >= 0 || b.low >= 0)) {
    return Range{0, a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)};
  }
  if (a.low < 0 || b.low < 0) return std::nullopt;
  return Range{0, (Integer(1) << mpz_sizeinbase(std::max(a.high, b.high).get_mpz_t(), 2)) - 1};
}

std::optional<Affine> affine_of(std::string_view op, const Scalar& a, const Scalar& b) {
  if (!a.affine || !b.affine || !a.fits(Type::I32) || !b.fits(Type::I32)) return std::nullopt;
  Affine sum;
  const auto add = [&](const Scalar& value, int64_t factor) {
    for (const auto& [counter, coefficient] : *value.affine) sum[counter] += coefficient * factor;
  };
  if (op == "+" || op == "-") {
    add(a, 1);
    add(b, op == "+" ? 1 : -1);
  } else if (op == "*" && (a.is_literal() || b.is_literal())) {
    add(a.is_literal() ? b : a, (a.is_literal() ? a : b).low.get_si());
  } else {
    return std::nullopt;
  }
  const bool is_small = std::ranges::all_of(sum, [](const auto& term) { return std::abs(term.second) < INT32_MAX; });
  return is_small ? std::optional(sum) : std::nullopt;
}

bool is_i32_at_heart(const Scalar& value) {
  return value.fits(Type::I32) && (value.is_literal() || (value.origin && value.origin->type == Type::I32));
}

Scalar comparison(std::string_view op, const Scalar& a, const Scalar& b) {
  if (is_float(a.type)) return infix(op, a, b);
  if (a.is_literal() && b.is_literal()) {
    const char outcome = a.low < b.low ? '<' : a.low > b.low ? '>' : '=';
    const bool holds = op == "!=" ? outcome != '=' : op.find(outcome) != std::string_view::npos;
    return literal(Type::Bool, holds ? 1 : 0);
  }
  const bool narrows = a.type == Type::Bool || (is_i32_at_heart(a) && is_i32_at_heart(b));
  return narrows ? infix(op, convert(a, Type::I32), convert(b, Type::I32)) : infix(op, a, b);
}

Scalar logical(std::string_view op, const Scalar& a, const Scalar& b) {
  const int neutral = op == "&&" ? 1 : 0;
  if (a.is_literal()) return a.is(neutral) ? b : a;
  return b.is(neutral) ? a : infix(op, a, b);
}

Scalar integer_operation(std::string_view op, const Scalar& a, const Scalar& b) {
  const Type type = a.type;
  const bool shifts = form_of(op) == Form::Shift;
  const std::optional<Range> range = range_of(op, a, b);
  const bool fits = range && range->low >= ir::lowest(type) && range->high <= ir::highest(type);
  if (range && a.is_literal() && b.is_literal() && (fits || is_unsigned(type) || shifts)) {
    return literal(type, wrapped_to(range->low, type));
  }
  if ((b.is(0) && (op == "+" || op == "-" || shifts)) || (b.is(1) && (op == "*" || op == "/"))) return a;
  if ((a.is(0) && op == "+") || (a.is(1) && op == "*")) return b;
  if (op == "&" && b.is_literal() && a.low >= 0 && a.high <= b.low && (b.low & (b.low + 1)) == 0) return a;

  // Arithmetic on thread indices that cannot wrap reads better without its conversions.
  if (fits && type == Type::U32 && range->high <= ir::highest(Type::I32) && is_i32_at_heart(a) && is_i32_at_heart(b)) {
    return convert(integer_operation(op, convert(a, Type::I32), convert(b, Type::I32)), type);
  }
  if (op == "<<" && is_signed(type) && !fits) {  // it wraps in C++
    return convert(integer_operation(op, convert(a, unsigned_type(ir::bytes(type))), b), type);
  }
  Scalar result = infix(op, a, b);
  if (fits) {
    result.low = range->low;
    result.high = range->high;
    result.affine = affine_of(op, a, b);
  } else if (is_unsigned(type) && result.contractual) {
    return conversion_call(result, type);  // a clause wraps only where it says so
  } else if (is_signed(type) && range && range->low <= result.high && range->high >= result.low) {
    result.low = std::max(result.low, range->low);
    result.high = std::min(result.high, range->high);
  }
  return result;
}

}  // namespace

Scalar literal(Type type, const Integer& value) {
  if (is_float(type)) return real_literal(type, value.get_d());
  Scalar result{.type = type, .code = value.get_str(), .low = value, .high = value};
  if (type == Type::Bool) result.code = value != 0 ? "true" : "false";
  if (result.fits(Type::I32)) result.affine = Affine{{0, value.get_si()}};
  return result;
}

Scalar real_literal(Type type, double value) {
  const uint64_t bits = ir::float_bits(type, value);
  if (std::isnan(value)) return bitcast_call(literal(unsigned_type(ir::bytes(type)), bits), type);
  const double exact = ir::float_value(type, bits);
  std::string code = fmt::format("{}", static_cast<float>(exact));
  if (type == Type::F64 || ir::float_bits(type, std::strtod(code.c_str(), nullptr)) != bits) {
    code = fmt::format("{}", exact);
  }
  if (code.find_first_of(".ei") == std::string::npos) code += ".0";
  return {.type = type, .code = code, .real = exact};
}

Scalar variable(Type type, std::string name) {
  return {.type = type,
          .code = std::move(name),
          .form = Form::Name,
          .low = ir::lowest(type),
          .high = ir::highest(type),
          .stable = false,
          .contractual = false};
}

Scalar renamed(Scalar value, std::string name) {
  value.code = std::move(name);
  value.form = Form::Name;
  value.stable = true;
  value.contractual = false;
  value.origin.reset();
  return value;
}

std::string typed(const Scalar& value) {
  const bool is_plain = !value.is_literal() || value.type == Type::Bool;
  return is_plain ? value.code : fmt::format("{}({})", name(value.type), value.code);
}

Type unsigned_type(int64_t bytes) {
  return bytes == 1 ? Type::U8 : bytes == 2 ? Type::U16 : bytes == 4 ? Type::U32 : Type::U64;
}

Type promoted(Type type) { return !is_float(type) && ir::bytes(type) < 4 ? Type::I32 : type; }

Scalar convert(const Scalar& value, Type type) {
  if (value.type == type) return value;
  if (value.origin) return convert(*value.origin, type);
  if (is_float(value.type)) {
    return value.is_literal() && is_float(type) ? real_literal(type, value.real) : conversion_call(value, type);
  }
  if (type == Type::Bool) return comparison("!=", value, literal(value.type, 0));
  if (is_float(type)) {
    return value.is_literal() && value.fits(Type::I32) ? literal(type, value.low) : conversion_call(value, type);
  }
  if (value.is_literal()) return literal(type, wrapped_to(value.low, type));
  if (value.fits(type)) {
    Scalar result = conversion_call(value, type);
    result.low = value.low;
    result.high = value.high;
    result.affine = value.affine;
    result.origin = std::make_shared<Scalar>(value);
    return result;
  }
  if (is_unsigned(type)) return conversion_call(value, type);
  return bitcast_call(convert(value, unsigned_type(ir::bytes(type))), type);
}

Scalar reinterpret(const Scalar& value, Type type) {
  if (value.type == type || (!is_float(value.type) && !is_float(type))) return convert(value, type);
  if (value.is_literal() && !is_float(type)) {
    return convert(literal(Type::U64, ir::float_bits(value.type, value.real)), type);
  }
  return bitcast_call(value, type);
}

Scalar binary(std::string_view op, const Scalar& a, const Scalar& b) {
  const Form form = form_of(op);
  if (form == Form::And || form == Form::Or) return logical(op, a, b);
  if (form == Form::Comparison) return comparison(op, a, b);
  return is_float(a.type) ? infix(op, a, b) : integer_operation(op, a, b);
}

Scalar unary(char op, const Scalar& value) {
  if (op == '!' && value.is_literal()) return literal(Type::Bool, 1 - value.low);
  if (is_float(value.type) && value.is_literal()) return real_literal(value.type, -value.real);
  if (op == '~') return binary("-", convert(literal(Type::I32, -1), value.type), value);
  if (op == '-' && !is_float(value.type)) return binary("-", literal(value.type, 0), value);
  return computed(value.type, op + operand_text(value, Form::Call), Form::Prefix, {&value});
}

Scalar select(const Scalar& condition, const Scalar& then, const Scalar& otherwise) {
  if (condition.is_literal()) return condition.is(1) ? then : otherwise;
  const std::string first = then.is_literal() && otherwise.is_literal() ? typed(then) : operand_text(then, Form::Or);
  const std::string code = fmt::format("{} ? {} : {}", operand_text(condition, Form::Or), first, otherwise.code);
  Scalar result = computed(then.type, code, Form::Choice, {&condition, &then, &otherwise});
  result.low = std::min(then.low, otherwise.low);
  result.high = std::max(then.high, otherwise.high);
  return result;
}

Scalar apply_function(const std::string& function, Type result, const std::vector<Scalar>& arguments,
                      const std::vector<std::string>& named) {
  const bool picks = (function == "min" || function == "max") && !is_float(result);
  const auto pick = [&](Integer Scalar::*end) {
    const auto [least, most] = std::minmax(arguments[0].*end, arguments[1].*end);
    return function == "min" ? least : most;
  };
  if (picks && std::ranges::all_of(arguments, &Scalar::is_literal)) return literal(result, pick(&Scalar::low));
  std::vector<std::string> codes;
  std::vector<const Scalar*> operands;
  for (const Scalar& argument : arguments) {
    codes.push_back(typed(argument));
    operands.push_back(&argument);
  }
  codes.insert(codes.end(), named.begin(), named.end());
  Scalar call = computed(result, fmt::format("{}({})", function, fmt::join(codes, ", ")), Form::Call, operands);
  if (picks) {
    call.low = pick(&Scalar::low);
    call.high = pick(&Scalar::high);
  }
  return call;
}

}  // namespace kv::cuda_import
