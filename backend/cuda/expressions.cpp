#include "backend/cuda/expressions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace kv::cuda {

using ir::Expr;
using ir::Op;
using ir::Type;

Expressions::Expressions(const ir::Kernel& kernel, Side side, Helpers& helpers)
    : kernel_(kernel), side_(side), helpers_(helpers), names_(kernel), ranges_(kernel) {
  for (const ir::Symbol& each : kernel.symbols) helpers.types.insert(each.type);
  if (side == Side::Host) return;
  for (const Derived& derived : derived_parameters(kernel)) {
    const char* kind = derived.kind == Derived::Kind::Extent ? "extent" : "stride";
    derived_[derived] = names_.fresh(fmt::format("{}_{}{}", symbol(derived.buffer).name, kind, derived.dimension));
  }
  for (const ir::TensorMap& map : ir::tensor_maps(kernel)) {
    use(Helper::TensorMap);
    maps_.emplace_back(map, names_.fresh(symbol(map.buffer).name + "_map"));
  }
}

const std::string& Expressions::tensor_map(const ir::TensorMap& map) const {
  return std::ranges::find(maps_, map, &decltype(maps_)::value_type::first)->second;
}

void Expressions::use_warpgroups(const std::string& definition) {
  use_ptx(definition);
  helpers_.needs_warpgroups = true;
}

void Expressions::use_ptx(const std::string& definition, int least_version) {
  helpers_.ptx.insert(definition);
  helpers_.least_version = std::max(helpers_.least_version, least_version);
}

Code Expressions::operator()(const Expr& expr) {
  helpers_.types.insert(expr.type);
  switch (expr.op) {
    case Op::Constant: return constant(expr.type, expr.value);
    case Op::Read: return cell(expr.symbol, expr.args);
    case Op::Extent: return cast(Type::I64, dimension({expr.symbol, Derived::Kind::Extent, expr.value.get_ui()}));
    case Op::ThreadIdx: return builtin("threadIdx", expr);
    case Op::BlockIdx: return builtin("blockIdx", expr);
    case Op::BlockDim: return builtin("blockDim", expr);
    case Op::GridDim: return builtin("gridDim", expr);
    case Op::Negate:
    case Op::Abs:
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Divide:
    case Op::Min:
    case Op::Max:
    case Op::Remainder:
    case Op::CeilDivide:
    case Op::WrappingAdd:
    case Op::WrappingSubtract:
    case Op::WrappingMultiply:
    case Op::BitNot:
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor:
    case Op::ShiftLeft:
    case Op::ShiftRight:
      if (ir::is_float(expr.type)) return float_arithmetic(expr);
      return expr.type == Type::Exact ? exact_arithmetic(expr) : integer_arithmetic(expr);
    case Op::Equal:
    case Op::NotEqual:
    case Op::Less:
    case Op::LessEqual:
    case Op::Greater:
    case Op::GreaterEqual: return comparison(expr);
    case Op::Not: return prefix("!", (*this)(expr.args[0]));
    case Op::And:
    case Op::Or: return infix(expr.op, (*this)(expr.args[0]), (*this)(expr.args[1]));
    case Op::Select: return choice((*this)(expr.args[0]), (*this)(expr.args[1]), (*this)(expr.args[2]));
    case Op::Convert: return convert(expr.type, expr.args[0].type, (*this)(expr.args[0]));
    case Op::Bitcast: return bitcast(expr.type, (*this)(expr.args[0]));
    case Op::Math: return math(expr);
    case Op::Forall: return forall(expr);
    case Op::Sum:
    case Op::Greatest:
    case Op::Least:
    case Op::Old: break;
  }
  throw std::logic_error("`ensures` reached the CUDA emitter");
}

std::vector<Code> Expressions::operands(const Expr& expr) {
  std::vector<Code> all;
  all.reserve(expr.args.size());
  for (const Expr& arg : expr.args) all.push_back((*this)(arg));
  return all;
}

Code Expressions::constant(Type type, const Integer& value) {
  if (type == Type::Bool) return {value != 0 ? "true" : "false"};
  if (type == Type::Exact) {
    if (abs(value) <= ir::highest(Type::I64)) return cast(type, {value.get_str()});
    const Integer high = value >> 32;
    return infix(Op::Add, infix(Op::ShiftLeft, constant(type, high), {"32"}),
                 {Integer(value - (high << 32)).get_str()});
  }
  if (ir::is_integer(type)) return integer_literal(type, value);
  const double number = ir::float_value(type, value.get_ui());
  if (!std::isfinite(number) || ir::is_byte_float(type))
    return bitcast(type, cast(unsigned_type(type), {"0x" + value.get_str(16)}));
  // The shortest digits that read back as the same value.
  std::string digits = type == Type::F64 ? fmt::format("{}", number) : fmt::format("{}", static_cast<float>(number));
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  if (type != Type::F64) digits += "f";
  return narrowed(type, {digits, std::signbit(number) ? Binding::Prefix : Binding::Atom});
}

Code Expressions::bitcast(Type to, const Code& operand) {
  use(Helper::Bitcast);
  return call("kv::bitcast<" + type_name(to) + ">", {operand});
}

Code Expressions::builtin(const char* name, const Expr& expr) const {
  const Range range = ranges_.of(expr);
  if (expr.op == Op::BlockDim && range.low == range.high) return {range.low.get_str()};
  return {fmt::format("int({}.{})", name, "xyz"[expr.value.get_ui()])};
}

// The kv::Swizzled that holds the last two dimensions.
Code Expressions::swizzled_tile(ir::SymbolId id, const std::vector<Expr>& indices) {
  std::string text = names_[id] + (indices.size() == 2 ? "[0]" : "");
  for (size_t d = 0; d + 2 < indices.size(); ++d) text += "[" + (*this)(indices[d]).text + "]";
  return {text};
}

Code Expressions::tile_address(const ir::Place& corner) {
  if (symbol(corner).swizzle == 0) return address(corner);
  return call(swizzled_tile(corner.symbol, corner.indices).text + ".corner", {(*this)(corner.indices.end()[-2])});
}

Code Expressions::cell(ir::SymbolId id, const std::vector<Expr>& indices) {
  if (symbol(id).swizzle != 0)
    return call(swizzled_tile(id, indices).text + ".at", {(*this)(indices.end()[-2]), (*this)(indices.back())});
  std::vector<Code> printed;
  printed.reserve(indices.size());
  for (const Expr& index : indices) printed.push_back((*this)(index));
  if (symbol(id).space == ir::Space::Buffer) return buffer_cell(id, printed);
  // The launcher takes sizes as int64_t, and has checked their range.
  if (symbol(id).space == ir::Space::Size && side_ == Side::Host) return cast(Type::I32, {names_[id]});
  std::string text = names_[id];
  for (const Code& index : printed) text += "[" + index.text + "]";
  return {text};
}

Code Expressions::first_element(const ir::Place& place) {
  Code first = cell(place);
  for (size_t d = place.indices.size(); d < symbol(place).shape.size(); ++d) first.text += "[0]";
  return first;
}

// Every product is in 64 bits, and every partial sum is at most the offset, which is below 2^48.
Code Expressions::buffer_cell(ir::SymbolId id, const std::vector<Code>& indices) {
  Code offset = indices.empty() ? Code{"0"} : indices[0];
  if (symbol(id).strides.empty()) {
    if (indices.size() > 1) offset = cast(Type::I64, offset);
    for (size_t d = 1; d < indices.size(); ++d) {
      offset = infix(Op::Add, infix(Op::Multiply, offset, dimension({id, Derived::Kind::Extent, d})), indices[d]);
    }
  } else {
    for (size_t d = 0; d < indices.size(); ++d) {
      const Code stride = dimension({id, Derived::Kind::Stride, d});
      Code term = d > 0 && stride.text == "1" ? indices[d] : cast(Type::I64, indices[d]);
      if (stride.text != "1") term = infix(Op::Multiply, term, stride);
      offset = d == 0 ? term : infix(Op::Add, offset, term);
    }
  }
  return {names_[id] + "[" + offset.text + "]"};
}

Code Expressions::dimension(const Derived& which) const {
  const Expr* plain = plain_dimension(which.expr(kernel_));
  if (plain == nullptr) return {derived_.at(which)};
  if (plain->op == Op::Read) return {names_[plain->symbol]};
  return integer_literal(plain->value.fits_sint_p() ? Type::I32 : Type::I64, plain->value);
}

// threadIdx.x divided by, or shifted down by, a whole number of warps.
std::optional<Code> Expressions::in_warps(const Expr& expr) const {
  if (warp_.empty() || (expr.op != Op::Divide && expr.op != Op::ShiftRight) || !ranges_.is_thread_x(expr.args[0]) ||
      expr.args[1].op != Op::Constant || expr.args[1].value < 1 || expr.args[1].value > ir::kMaxThreads)
    return std::nullopt;
  const Integer divisor =
      expr.op == Op::Divide ? expr.args[1].value : Integer(Integer(1) << expr.args[1].value.get_ui());
  if (divisor % ir::kWarpSize != 0 || divisor > ir::kMaxThreads) return std::nullopt;
  return cast(Type::I32, infix(Op::Divide, {warp_}, integer_literal(Type::U32, divisor / ir::kWarpSize)));
}

Code Expressions::integer_arithmetic(const Expr& expr) {
  if (const std::optional<Code> warps = in_warps(expr)) return *warps;
  const Type type = expr.type;
  const std::vector<Code> x = operands(expr);
  // C++ computes narrow types in `int`, where a product of two u16 could overflow.
  const bool narrow = ir::bytes(type) < 4;
  const Type modular = narrow ? Type::U32 : unsigned_type(type);
  const auto typed = [&](const Code& result) { return narrow ? cast(type, result) : result; };
  const auto wrapped = [&](Op op, const Code& left, const Code& right) {
    if (type == modular) return infix(op, left, right);
    return cast(type, infix(op, cast(modular, left), op == Op::ShiftLeft ? right : cast(modular, right)));
  };
  const bool is_unsigned = ir::is_unsigned(type);

  if (expr.op == Op::Negate) return is_unsigned ? wrapped(Op::Subtract, {"0u"}, x[0]) : typed(prefix("-", x[0]));
  if (expr.op == Op::BitNot) return typed(prefix("~", x[0]));
  if (expr.op == Op::Abs) return is_unsigned ? x[0] : typed(call("abs", x));
  if (expr.op == Op::Min) return typed(call("min", x));
  if (expr.op == Op::Max) return typed(call("max", x));
  if (expr.op == Op::WrappingAdd) return wrapped(Op::Add, x[0], x[1]);
  if (expr.op == Op::WrappingSubtract) return wrapped(Op::Subtract, x[0], x[1]);
  if (expr.op == Op::WrappingMultiply || (expr.op == Op::Multiply && is_unsigned)) {
    return wrapped(Op::Multiply, x[0], x[1]);
  }
  if (expr.op == Op::CeilDivide) {
    use(Helper::CeilDivide);
    return call("kv::ceil_div<" + type_name(type) + ">", x);
  }
  // CUDA's compiler does not know that coordinates are never negative, and would spend instructions on the sign.
  const Expr& divisor = expr.args[1];
  if ((expr.op == Op::Divide || expr.op == Op::Remainder) && type == Type::I32 && divisor.op == Op::Constant &&
      mpz_popcount(divisor.value.get_mpz_t()) == 1 && ranges_.of(expr.args[0]).low >= 0) {
    if (expr.op == Op::Remainder) return infix(Op::BitAnd, x[0], integer_literal(type, divisor.value - 1));
    return infix(Op::ShiftRight, x[0], integer_literal(type, mpz_scan1(divisor.value.get_mpz_t(), 0)));
  }
  // Before C++20, shifting a negative value left is undefined.
  if (expr.op == Op::ShiftLeft && (narrow || ranges_.of(expr.args[0]).low < 0)) return wrapped(expr.op, x[0], x[1]);
  return typed(infix(expr.op, x[0], x[1]));
}

// Next to a kv::Exact, a plain literal becomes one.
Code Expressions::exact_operand(const Expr& expr) {
  const bool literal = expr.op == Op::Constant && expr.type == Type::Exact && abs(expr.value) <= ir::highest(Type::I64);
  return literal ? Code{expr.value.get_str(), expr.value < 0 ? Binding::Prefix : Binding::Atom} : (*this)(expr);
}

Code Expressions::exact_arithmetic(const Expr& expr) {
  const Code left = (*this)(expr.args[0]);
  if (expr.op == Op::Negate) return prefix("-", left);
  if (expr.op == Op::BitNot) return prefix("~", left);
  if (expr.op == Op::Abs) return call("kv::abs", {left});
  const Code right = exact_operand(expr.args[1]);
  if (expr.op == Op::Min) return call("kv::min", {left, right});
  if (expr.op == Op::Max) return call("kv::max", {left, right});
  if (expr.op == Op::CeilDivide) return call("kv::ceil_div", {left, right});
  return infix(expr.op, left, right);
}

// For these operations, computing in f32 and rounding to 16 bits gives the correctly rounded result.
Code Expressions::float_arithmetic(const Expr& expr) {
  static const std::map<Op, std::string> native_half = {{Op::Negate, "__hneg"},
                                                        {Op::Abs, "__habs"},
                                                        {Op::Add, "__hadd"},
                                                        {Op::Subtract, "__hsub"},
                                                        {Op::Multiply, "__hmul"}};
  static const std::map<Op, std::string> functions = {{Op::Abs, "fabs"}, {Op::Min, "fmin"}, {Op::Max, "fmax"}};
  std::vector<Code> x = operands(expr);
  if (is_half(expr.type) && side_ == Side::Device && native_half.contains(expr.op)) {
    return call(native_half.at(expr.op), x);
  }
  for (Code& operand : x) operand = widened(expr.type, operand);
  if (functions.contains(expr.op)) {
    return narrowed(expr.type, call(functions.at(expr.op) + (expr.type == Type::F64 ? "" : "f"), x));
  }
  return narrowed(expr.type, expr.op == Op::Negate ? prefix("-", x[0]) : infix(expr.op, x[0], x[1]));
}

Code Expressions::comparison(const Expr& expr) {
  const Type type = expr.args[0].type;
  return infix(expr.op, widened(type, (*this)(expr.args[0])), widened(type, exact_operand(expr.args[1])));
}

Code Expressions::convert(Type to, Type from, const Code& operand) {
  if (to == from) return operand;
  if (is_half(from)) return convert(to, Type::F32, widened(from, operand));
  if (to == Type::Bool) return infix(Op::NotEqual, operand, {"0"});
  if (ir::is_float(from) && ir::is_integer(to)) {
    use(Helper::Saturate);
    return call("kv::saturate<" + type_name(to) + ">",
                {operand, integer_literal(to, ir::lowest(to)), integer_literal(to, ir::highest(to))});
  }
  const Code plain = from == Type::Exact ? Code{operand.at(Binding::Atom) + ".value"} : operand;
  if (!is_half(to)) return cast(to, plain);
  // Going through f32 must not round twice. An integer that f32 would round is already infinite in f16.
  const std::string suffix = to == Type::F16 ? "2half" : "2bfloat16";
  if (from == Type::F32) return narrowed(to, plain);
  if (from == Type::F64) return call("__double" + suffix, {plain});
  if (from == Type::Exact) return call("__double" + suffix, {cast(Type::F64, plain)});
  if (to == Type::F16 || ir::bytes(from) <= 2) return narrowed(to, cast(Type::F32, plain));
  const char* source = from == Type::I32   ? "__int"
                       : from == Type::U32 ? "__uint"
                       : from == Type::I64 ? "__ll"
                                           : "__ull";
  return call(source + suffix + "_rn", {plain});
}

Code Expressions::math(const Expr& expr) {
  using Signature = ir::MathFunction::Signature;
  const ir::MathFunction& function = ir::math_functions().at(expr.value.get_ui());
  const std::string name(function.name);
  const Type type = expr.args[0].type;
  std::vector<Code> x = operands(expr);
  if (function.signature == Signature::BitCount) return bit_count(name, type, x[0]);
  const bool has_half_fma = type == Type::F16 || (type == Type::BF16 && kernel_.target.version >= 80);
  if (name == "fma" && has_half_fma && side_ == Side::Device) return call("__hfma", x);
  for (Code& operand : x) operand = widened(type, operand);
  if (function.signature == Signature::Predicate) return cast(Type::Bool, call(name, x));
  return narrowed(type, call(type == Type::F64 ? name : name + "f", x));
}

Code Expressions::bit_count(std::string_view function, Type type, const Code& operand) const {
  const std::string name = std::string(function) + (ir::bytes(type) == 8 ? "ll" : "");
  if (side_ == Side::Device) return call("__" + name, {operand});
  if (function == "popc") return call("__builtin_popcountll", {cast(unsigned_type(type), operand)});
  Code counted = call("__builtin_" + name, {operand});
  if (function == "ffs") return counted;
  return choice(infix(Op::Equal, operand, {"0"}), {std::to_string(8 * ir::bytes(type))}, counted);
}

Code Expressions::forall(const Expr& expr) {
  const Code start = (*this)(expr.args[0]);
  const Code end = (*this)(expr.args[1]);
  names_.enter();
  const std::string bound = names_.bind(expr.symbol, symbol(expr.symbol).name);
  const Code holds = (*this)(expr.args[2]);
  names_.leave();
  return {
      fmt::format("[&] {{ for (kv::Exact {0} = {1}; {0} < {2}; {0} = {0} + 1) if ({3}) return false; return true; }}()",
                  bound, start.text, end.at(Binding::Sum), prefix("!", holds).text)};
}

}  // namespace kv::cuda
