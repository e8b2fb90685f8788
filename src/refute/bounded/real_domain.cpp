#include "refute/bounded/real_domain.hpp"

#include <bit>
#include <cmath>

#include "execute/interpreter/arithmetic.hpp"
#include "refute/bounded/functions.hpp"

namespace kv::ensures_bounded {

using ir::Op;
using ir::Type;

bool satisfies(Op comparison, int sign) {
  if (comparison == Op::Equal || comparison == Op::NotEqual) return (sign == 0) == (comparison == Op::Equal);
  if (comparison == Op::Less || comparison == Op::GreaterEqual) return (sign < 0) == (comparison == Op::Less);
  return (sign > 0) == (comparison == Op::Greater);
}

Bits RealDomain::constant(Type type, Bits pattern) {
  const auto [entry, is_new] = constants_.try_emplace({type, pattern});
  if (!is_new) return entry->second;
  const double value = ir::float_value(type, pattern);
  if (std::isfinite(value) && value != 0) {
    // A literal that needs more than half of its type's digits was probably rounded, as 0.1 and 1.0 / 3.0 are.
    const double unit = std::abs(ir::float_value(type, pattern ^ 1) / value - 1);
    if (std::ldexp(unit, 2 * std::countr_zero(pattern)) < 1) reals.allow_for_rounding(unit);
  }
  return entry->second = reals.of_float(value);
}

Bits RealDomain::load(ir::SymbolId symbol, int64_t offset) {
  const auto& written = buffers_[symbol].written;
  const auto found = written.find(offset);
  return found != written.end() ? found->second : at_launch(symbol, offset);
}

Bits RealDomain::at_launch(ir::SymbolId symbol, int64_t offset) {
  const ir::Symbol& source = kernel_.symbols[symbol];
  if (source.direction == ir::Direction::Out) return 0;
  const auto [entry, is_new] = buffers_[symbol].initial.try_emplace(offset);
  if (!is_new) return entry->second;
  const auto contents = launch_.buffers.find(symbol);
  const Bits given = source.space != ir::Space::Buffer   ? launch_.arguments.at(symbol)
                     : contents == launch_.buffers.end() ? 0
                                                         : contents->second.at(source.type, offset);
  read_integers_ = read_integers_ || !is_float(source.type);
  if (!is_float(source.type)) return entry->second = given;
  if (symbolic_) return entry->second = reals.unknown();
  if (!std::isfinite(ir::float_value(source.type, given))) throw Stuck{"an input is no real number"};
  return entry->second = reals.of_float(ir::float_value(source.type, given));
}

Bits RealDomain::compute(const ir::Expr& operation, const std::array<Bits, 3>& operands) {
  if (operation.op == Op::Bitcast) throw Stuck{"a real number has no bits to cast"};
  return is_float(operation.type) ? to_real(operation, operands) : from_real(operation, operands[0], operands[1]);
}

Bits RealDomain::to_real(const ir::Expr& operation, const std::array<Bits, 3>& operands) {
  const Op op = operation.op;
  const Real a = operands[0], b = operands[1];
  if (op == Op::Add) return reals.add(a, b);
  if (op == Op::Multiply) return reals.multiply(a, b);
  if (op == Op::Subtract) return reals.add(a, reals.negate(b));
  if (op == Op::Divide) return reals.divide(a, b);
  if (op == Op::Negate) return reals.negate(a);
  if (op == Op::Abs) return reals.magnitude(a);
  if (op == Op::Min || op == Op::Max) return reals.extreme(op == Op::Max, a, b);
  if (op == Op::Convert) {
    const Type from = operation.args[0].type;
    return is_float(from) ? a : reals.constant(interpreter::to_integer(from == Type::Exact ? Type::I64 : from, a));
  }
  return apply_function(reals, ir::math_functions()[operation.value.get_ui()].name,
                        interpreter::operation_for(operation).math,
                        {operands.begin(), operands.begin() + std::ssize(operation.args)});
}

// An integer or bool from floats.
Bits RealDomain::from_real(const ir::Expr& operation, Real a, Real b) {
  if (is_comparison(operation.op)) return satisfies(operation.op, reals.compare(a, b)) ? 1 : 0;
  reals.require_number(a);
  if (operation.op == Op::Math) return ir::math_functions()[operation.value.get_ui()].name == "isfinite" ? 1 : 0;
  if (operation.type == Type::Bool) return reals.compare(a, 0) != 0 ? 1 : 0;
  const Type type = operation.type == Type::Exact ? Type::I64 : operation.type;
  return interpreter::from_integer(type, reals.truncated(a, ir::lowest(type), ir::highest(type)));
}

}  // namespace kv::ensures_bounded
