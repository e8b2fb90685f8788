#include "execute/interpreter/launch.hpp"

#include <fmt/format.h>

#include <cstring>

namespace kv::interpreter {
namespace {

Bits extended(ir::Type type, Bits bits) {
  const int spare = 64 - 8 * ir::bytes(type);
  if (type == ir::Type::Bool) return bits != 0 ? 1 : 0;
  return ir::is_signed(type) ? static_cast<Bits>(static_cast<int64_t>(bits << spare) >> spare) : bits << spare >> spare;
}

}  // namespace

Bits from_integer(ir::Type type, const Integer& value) {
  if (ir::is_float(type)) return ir::float_bits(type, value.get_d());
  const Bits magnitude = value.get_ui();
  return extended(type, value < 0 ? 0 - magnitude : magnitude);
}

Integer to_integer(ir::Type type, Bits bits) {
  return ir::is_signed(type) ? Integer(static_cast<long>(bits)) : Integer(static_cast<unsigned long>(bits));
}

std::string value_text(ir::Type type, Bits bits) {
  if (type == ir::Type::Bool) return bits != 0 ? "true" : "false";
  if (!ir::is_float(type)) return to_integer(type, bits).get_str();
  const double value = ir::float_value(type, bits);
  return type == ir::Type::F64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

Bits Contents::at(ir::Type type, int64_t offset) const {
  if (dense.empty()) {
    if (const auto found = cells.find(offset); found != cells.end()) return found->second;
    return fill ? fill(offset) : 0;
  }
  Bits bits = 0;
  const int size = ir::bytes(type);
  std::memcpy(&bits, dense.data() + offset * size, size);
  return extended(type, bits);
}

NamedValues named_sizes(const ir::Kernel& kernel, const Launch& launch) {
  NamedValues sizes;
  for (const auto& [id, bits] : launch.arguments) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (!ir::is_float(symbol.type)) sizes.emplace_back(symbol.name, to_integer(symbol.type, bits));
  }
  return sizes;
}

std::string values_text(const NamedValues& values) {
  std::string text;
  for (const auto& [name, value] : values) text += (text.empty() ? "" : ", ") + name + " = " + value.get_str();
  return text;
}

}  // namespace kv::interpreter
