// How C++ writes the IR's types, constants and operators.
#pragma once

#include <string>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::cuda {

// Loosest first.
enum class Binding { Select, Or, And, BitOr, BitXor, BitAnd, Equality, Order, Shift, Sum, Product, Prefix, Atom };

// A C++ expression, with what it takes to place it inside another.
struct Code {
  std::string text;
  Binding binding = Binding::Atom;

  std::string at(Binding context) const { return binding < context ? "(" + text + ")" : text; }
};

std::string type_name(ir::Type type);
ir::Type unsigned_type(ir::Type type);  // of the same width
constexpr bool is_half(ir::Type type) { return type == ir::Type::F16 || type == ir::Type::BF16; }

Code call(const std::string& function, const std::vector<Code>& arguments);
inline Code cast(ir::Type type, const Code& operand) { return call(type_name(type), {operand}); }
inline Code as_int(ir::Type type, const Code& operand) {
  return type == ir::Type::I32 ? operand : cast(ir::Type::I32, operand);
}
Code prefix(std::string_view sign, const Code& operand);
Code choice(const Code& condition, const Code& then, const Code& otherwise);

// The operator that C++ writes between two operands, or an empty text if `op` has none.
std::string_view infix_sign(ir::Op op);
Code infix(ir::Op op, const Code& left, const Code& right);

// Of exactly that machine integer type.
Code integer_literal(ir::Type type, const Integer& value);

// A 16-bit float as a float, and back; other types pass through.
Code widened(ir::Type type, const Code& operand);
Code narrowed(ir::Type type, const Code& operand);

}  // namespace kv::cuda
