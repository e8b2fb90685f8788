#include "backend/cuda/spelling.hpp"

#include <map>

namespace kv::cuda {
namespace {

using ir::Op;
using ir::Type;

struct Operator {
  std::string_view sign;
  Binding binding;
};

const std::map<Op, Operator>& operators() {
  static const std::map<Op, Operator> table = {
      {Op::Add, {"+", Binding::Sum}},           {Op::Subtract, {"-", Binding::Sum}},
      {Op::Multiply, {"*", Binding::Product}},  {Op::Divide, {"/", Binding::Product}},
      {Op::Remainder, {"%", Binding::Product}}, {Op::BitAnd, {"&", Binding::BitAnd}},
      {Op::BitOr, {"|", Binding::BitOr}},       {Op::BitXor, {"^", Binding::BitXor}},
      {Op::ShiftLeft, {"<<", Binding::Shift}},  {Op::ShiftRight, {">>", Binding::Shift}},
      {Op::Equal, {"==", Binding::Equality}},   {Op::NotEqual, {"!=", Binding::Equality}},
      {Op::Less, {"<", Binding::Order}},        {Op::LessEqual, {"<=", Binding::Order}},
      {Op::Greater, {">", Binding::Order}},     {Op::GreaterEqual, {">=", Binding::Order}},
      {Op::And, {"&&", Binding::And}},          {Op::Or, {"||", Binding::Or}}};
  return table;
}

// Beyond what C++ needs, brackets go where compilers warn and readers slip: in `(a + b) << c`, `(a && b) || c`.
Binding operand_binding(Binding binding) {
  if (binding == Binding::Or || binding == Binding::And) return Binding::Equality;
  if (binding == Binding::Equality || binding == Binding::Order) return Binding::Sum;
  if (binding == Binding::Sum) return Binding::Product;
  return Binding::Prefix;
}

}  // namespace

std::string type_name(Type type) {
  switch (type) {
    case Type::Bool: return "bool";
    case Type::I8: return "int8_t";
    case Type::U8: return "uint8_t";
    case Type::I16: return "int16_t";
    case Type::U16: return "uint16_t";
    case Type::I32: return "int";
    case Type::U32: return "uint32_t";
    case Type::I64: return "int64_t";
    case Type::U64: return "uint64_t";
    case Type::F16: return "__half";
    case Type::BF16: return "__nv_bfloat16";
    case Type::F32: return "float";
    case Type::F64: return "double";
    case Type::E4M3: return "__nv_fp8_e4m3";
    case Type::E5M2: return "__nv_fp8_e5m2";
    case Type::Exact: return "kv::Exact";
  }
  return {};
}

Type unsigned_type(Type type) {
  const int bytes = ir::bytes(type);
  return bytes == 1 ? Type::U8 : bytes == 2 ? Type::U16 : bytes == 4 ? Type::U32 : Type::U64;
}

Code call(const std::string& function, const std::vector<Code>& arguments) {
  std::string text = function + "(";
  for (size_t i = 0; i < arguments.size(); ++i) text += (i > 0 ? ", " : "") + arguments[i].text;
  return {text + ")"};
}

Code prefix(std::string_view sign, const Code& operand) {
  return {std::string(sign) + operand.at(Binding::Atom), Binding::Prefix};
}

Code choice(const Code& condition, const Code& then, const Code& otherwise) {
  return {condition.at(Binding::Or) + " ? " + then.at(Binding::Or) + " : " + otherwise.text, Binding::Select};
}

std::string_view infix_sign(Op op) { return operators().contains(op) ? operators().at(op).sign : ""; }

Code infix(Op op, const Code& left, const Code& right) {
  const auto [sign, binding] = operators().at(op);
  const bool chains = left.binding == binding && binding != Binding::Equality && binding != Binding::Order;
  const Binding operand = operand_binding(binding);
  return {(chains ? left.text : left.at(operand)) + " " + std::string(sign) + " " + right.at(operand), binding};
}

Code integer_literal(Type type, const Integer& value) {
  Code digits = {value.get_str(), value < 0 ? Binding::Prefix : Binding::Atom};
  // The lowest value has no literal: its digits alone belong to a wider type.
  if (ir::bytes(type) >= 4 && value < 0 && value == ir::lowest(type)) {
    digits = {Integer(value + 1).get_str() + " - 1", Binding::Sum};
  }
  if (type == Type::U32 || type == Type::U64) digits.text += "u";
  return type == Type::I32 || type == Type::U32 ? digits : cast(type, digits);
}

Code widened(Type type, const Code& operand) {
  return is_half(type) ? call(type == Type::F16 ? "__half2float" : "__bfloat162float", {operand}) : operand;
}

Code narrowed(Type type, const Code& operand) {
  return is_half(type) ? call(type == Type::F16 ? "__float2half" : "__float2bfloat16", {operand}) : operand;
}

}  // namespace kv::cuda
